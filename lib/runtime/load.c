/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/load.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/error.h"
#include "runtime/holder.h"

static int
compile(struct xdpb_program *program)
{
	const struct xdpb_object *object = program->object;
	uint64_t start = xdpb_clock_ns();

	program->code = xdpb_image_link(object->image, (uint32_t)(program - object->programs));
	if (program->code == NULL)
		return -errno;
	program->compiled = xdpb_compile(&(struct xdpb_compile_input){
		.engine = object->engine,
		.code = program->code,
		.maps = object->maps.items,
		.map_count = object->image->map_count,
		.log = object->log,
		.loop_budget = &object->budget.turns,
		.disabled = object->disabled,
		.auto_llvm = object->auto_llvm,
		.keep_code = object->keep_code,
	});
	if (program->compiled == NULL)
		return -errno;
	program->load_nanoseconds = xdpb_clock_ns() - start;
	return 0;
}

void
xdpb_program_unload(struct xdpb_program *program)
{
	if (program->compiled != NULL)
		xdpb_compiled_free(program->compiled);
	if (program->code != NULL)
		xdpb_code_free(program->code);
	program->compiled = NULL;
	program->code = NULL;
}

static int
add_program(struct xdpb_reach *reach, struct xdpb_program *program, const struct xdpb_map *holder)
{
	for (uint32_t i = 0; i < reach->programs.count; i++)
		if (reach->programs.items[i].program == program)
			return 0;
	return XDPB_PUSH(&reach->programs, (struct xdpb_reached_program){program, holder})
	               ? 0
	               : -ENOMEM;
}

/* Adds a map that `user` can reach, unless it cannot hold programs. */
static int
add_map(struct xdpb_reach *reach, struct xdpb_map *map, const struct xdpb_program *user)
{
	const struct xdpb_program *first = xdpb_map_tie(map)->user;
	bool known = false;

	if (!xdpb_holder_leads_to_programs(&map->def))
		return 0;
	for (uint32_t i = 0; i < reach->maps.count && !known; i++) {
		known = reach->maps.items[i].map == map;
		if (known)
			first = reach->maps.items[i].user;
	}
	if (first == NULL)
		first = user;

	int err = xdpb_holder_check_pair(map, first, user);
	if (err != 0 || known)
		return err;
	return XDPB_PUSH(&reach->maps, (struct xdpb_reached_map){map, first}) ? 0 : -ENOMEM;
}

static int
visit_program(struct xdpb_reach *reach, struct xdpb_reached_program found)
{
	struct xdpb_program *program = found.program;
	int err = program->compiled == NULL ? compile(program) : 0;

	if (err != 0 && found.holder != NULL)
		return xdpb_fail(-err, "through map '%s': %s", found.holder->def.name,
		                 xdpb_last_error());
	for (uint32_t i = 0; err == 0 && i < program->compiled->scope.map_count; i++)
		err = add_map(reach, program->compiled->scope.maps[i], program);
	return err;
}

struct map_visit {
	struct xdpb_reach *reach;
	struct xdpb_reached_map holder;
};

static int
visit_held(void *context, uint32_t id)
{
	const struct map_visit *visit = context;
	const struct xdpb_program *user = visit->holder.user;
	const struct xdpb_map *map = visit->holder.map;

	if (map->def.inner != NULL)
		return add_map(visit->reach, xdpb_object_map_by_id(user->object, id), user);

	struct xdpb_program *program = xdpb_object_program_by_id(user->object, id);
	int err = xdpb_holder_check_program(map, user, program);
	return err != 0 ? err : add_program(visit->reach, program, map);
}

static int
visit_map(struct xdpb_reach *reach, struct xdpb_reached_map holder)
{
	return xdpb_holder_walk(holder.map, visit_held, &(struct map_visit){reach, holder});
}

/* Extends `reach` until nothing new is found, compiling programs on the way. */
static int
complete(struct xdpb_reach *reach)
{
	uint32_t programs_done = 0;
	uint32_t maps_done = 0;
	int err = 0;

	while (err == 0) {
		if (programs_done < reach->programs.count)
			err = visit_program(reach, reach->programs.items[programs_done++]);
		else if (maps_done < reach->maps.count)
			err = visit_map(reach, reach->maps.items[maps_done++]);
		else
			break;
	}
	return err;
}

int
xdpb_program_reach(struct xdpb_program *program, struct xdpb_reach *reach)
{
	int err = add_program(reach, program, NULL);

	return err != 0 ? err : complete(reach);
}

void
xdpb_reach_free(struct xdpb_reach *reach)
{
	free(reach->programs.items);
	free(reach->maps.items);
}

/* Completes `reach` and publishes all of it, or none. Frees `reach`. */
static int
load(struct xdpb_reach *reach)
{
	int err = complete(reach);

	for (uint32_t i = 0; i < reach->programs.count; i++) {
		struct xdpb_program *program = reach->programs.items[i].program;

		if (program->target.exec != NULL)
			continue;
		if (err == 0) /* pairs with the workers' loads of `exec` */
			__atomic_store_n(&program->target.exec, program->compiled->exec,
			                 __ATOMIC_RELEASE);
		else
			xdpb_program_unload(program);
	}
	for (uint32_t i = 0; err == 0 && i < reach->maps.count; i++)
		xdpb_map_tie(reach->maps.items[i].map)->user = reach->maps.items[i].user;
	xdpb_reach_free(reach);
	return err;
}

static int
load_program(struct xdpb_program *program, const struct xdpb_map *holder)
{
	struct xdpb_reach reach = {0};

	if (program->target.exec != NULL)
		return 0;

	int err = add_program(&reach, program, holder);
	return err != 0 ? err : load(&reach);
}

int
xdpb_admit_program(const struct xdpb_map *holder, struct xdpb_program *program)
{
	const struct xdpb_program *user = xdpb_map_tie(holder)->user;
	int err = xdpb_holder_check_program(holder, user, program);

	return err != 0 || user == NULL ? err : load_program(program, holder);
}

int
xdpb_admit_inner_map(const struct xdpb_map *holder, struct xdpb_map *inner)
{
	const struct xdpb_program *user = xdpb_map_tie(holder)->user;
	struct xdpb_reach reach = {0};

	if (user == NULL)
		return 0;

	int err = add_map(&reach, inner, user);
	return err != 0 ? err : load(&reach);
}

/* Constants are frozen exactly while code exists that may have folded them. */
static void
freeze_constants(struct xdpb_object *object, bool frozen)
{
	for (uint32_t i = 0; i < object->image->map_count; i++)
		if (object->image->maps[i].read_only)
			object->maps.items[i]->frozen = frozen;
}

static bool
has_loaded_program(const struct xdpb_object *object)
{
	for (uint32_t i = 0; i < object->image->program_count; i++)
		if (object->programs[i].target.exec != NULL)
			return true;
	return false;
}

int
xdpb_program_load(struct xdpb_program *program)
{
	struct xdpb_object *object = program->object;

	pthread_mutex_lock(&object->lock);
	bool first = !has_loaded_program(object);
	if (first)
		freeze_constants(object, true);
	int err = load_program(program, NULL);
	if (first && err != 0)
		freeze_constants(object, false);
	pthread_mutex_unlock(&object->lock);
	return xdpb_object_blame(object, err);
}
