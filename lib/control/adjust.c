/* SPDX-License-Identifier: BSD-3-Clause */
/* The parameters of prog.load that shape an object before its maps are created. */
#include <string.h>

#include "common/error.h"
#include "control/request.h"
#include "mapfile/scalar.h"
#include "runtime/object.h"

enum {
	MAX_MAP_TYPE = 64
};

static int
read_number(struct xdpb_json given, const char *name, uint32_t *number)
{
	if (given.start == NULL || xdpb_number_read_u32(given, number))
		return 0;

	int err = xdpb_json_expected("a 32-bit number", given);
	return xdpb_fail(-err, "%s: %s", name, xdpb_last_error());
}

static int
read_flags(struct xdpb_json given, struct xdpb_map_opts *opts)
{
	int err = read_number(given, "flags", &opts->flags);

	opts->clear_flags = given.start != NULL ? ~opts->flags : 0;
	return err;
}

static int
read_type(struct xdpb_request *request, struct xdpb_json given, uint32_t *type)
{
	const char *name = NULL;
	int err = given.start != NULL ? xdpb_request_decode(request, given, &name) : 0;

	if (err != 0 || name == NULL)
		return err;
	for (*type = 1; *type < MAX_MAP_TYPE; ++*type)
		if (strcmp(xdpb_map_type_name(*type), name) == 0)
			return 0;
	return xdpb_fail(EINVAL, "no type of map is named '%s'", name);
}

static int
read_inner(struct xdpb_request *request, struct xdpb_json given, struct xdpb_map_opts *opts)
{
	static const char *const names[] = {"type", "key_size", "value_size", "max_entries",
	                                    "flags"};
	uint32_t *const numbers[] = {NULL, &opts->key_size, &opts->value_size, &opts->max_entries};
	struct xdpb_json fields[RTE_DIM(names)];
	int err = xdpb_json_split(given, names, RTE_DIM(names), fields);

	if (err == 0)
		err = read_type(request, fields[0], &opts->type);
	for (size_t i = 1; err == 0 && i < RTE_DIM(numbers); i++)
		err = read_number(fields[i], names[i], numbers[i]);
	return err != 0 ? err : read_flags(fields[RTE_DIM(numbers)], opts);
}

static int
adjust_map(struct xdpb_request *request, struct xdpb_object *object, struct xdpb_json key,
           struct xdpb_json given)
{
	static const char *const names[] = {"max_entries", "flags", "inner"};
	struct xdpb_json fields[RTE_DIM(names)];
	struct xdpb_map_opts opts = {.size = sizeof(opts)};
	struct xdpb_map_opts inner = {.size = sizeof(inner)};
	const char *name = NULL;
	int err = xdpb_request_decode(request, key, &name);

	if (err == 0)
		err = xdpb_json_split(given, names, RTE_DIM(names), fields);
	if (err == 0)
		err = read_number(fields[0], names[0], &opts.max_entries);
	if (err == 0)
		err = read_flags(fields[1], &opts);
	if (err == 0 && fields[2].start != NULL) {
		opts.inner = &inner;
		err = read_inner(request, fields[2], &inner);
	}
	if (err != 0)
		return xdpb_param_blame(XDPB_PARAM_ADJUST, err);
	return xdpb_object_adjust_map(object, name, &opts);
}

static int
adjust_maps(struct xdpb_request *request, struct xdpb_object *object)
{
	struct xdpb_json given = request->params[XDPB_PARAM_ADJUST];
	struct xdpb_json name = {0};
	struct xdpb_json value = {0};
	int err = 0;

	if (given.start == NULL)
		return 0;
	if (xdpb_json_kind(given) != XDPB_JSON_OBJECT)
		return xdpb_param_blame(XDPB_PARAM_ADJUST,
		                        xdpb_json_expected("{MAP: {...}, ...}", given));
	while (err == 0 && xdpb_json_next_member(given, &name, &value))
		err = adjust_map(request, object, name, value);
	return err;
}

static bool
is_among(const struct xdpb_running *running, const struct xdpb_object *object)
{
	for (uint32_t i = 0; i < running->count; i++)
		if (running->objects[i] == object)
			return true;
	return false;
}

/* The maps of the objects that it replaces are carried over, and need no sharing. */
static int
share_map(struct xdpb_control *control, struct xdpb_object *object, const struct xdpb_running *old,
          const char *name)
{
	if (xdpb_object_need_entry(object, name) == NULL)
		return xdpb_object_blame(object, -ENOENT);
	XDPB_FOR_EACH_PORT(port, control) {
		const struct xdpb_program *program = xdpb_port_program(port);

		if (program == NULL || is_among(old, program->object))
			continue;

		struct xdpb_map *map = xdpb_object_map_by_name(program->object, name);
		if (map != NULL)
			return xdpb_object_share_map(object, map);
	}
	return 0;
}

int
xdpb_request_adjust(struct xdpb_request *request, struct xdpb_object *object,
                    const struct xdpb_running *old)
{
	const char **shared = NULL;
	int err = xdpb_request_list(request, XDPB_PARAM_SHARE, &shared);
	const struct xdpb_file_opts opts = {.size = sizeof(opts), .shared_maps = shared};

	for (uint32_t i = 0; err == 0 && i < request->added_count; i++) {
		const struct xdpb_attachment *file = &request->added_files[i];

		err = xdpb_object_add_memory(object, file->name, file->bytes, file->size, &opts);
	}
	if (err == 0)
		err = adjust_maps(request, object);
	for (; err == 0 && shared != NULL && *shared != NULL; shared++)
		err = share_map(request->control, object, old, *shared);
	return err;
}
