/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding an object's programs. */
#include "common/error.h"
#include "runtime/choices.h"
#include "runtime/runtime.h"

static struct xdpb_program *
next_program(const struct xdpb_object *object, const struct xdpb_program *previous)
{
	/* A program's id is the index of the next one. */
	for (uint32_t i = previous != NULL ? previous->target.id : 0;
	     i < object->image->program_count; i++)
		if (object->programs[i].def->is_xdp)
			return &object->programs[i];
	return NULL;
}

struct xdpb_program *
xdpb_object_next_program(struct xdpb_object *object, struct xdpb_program *previous)
{
	return next_program(object, previous);
}

struct xdpb_program *
xdpb_object_program_by_id(const struct xdpb_object *object, uint32_t id)
{
	return id != 0 && id <= object->image->program_count ? &object->programs[id - 1] : NULL;
}

struct xdpb_program *
xdpb_object_need_program(const struct xdpb_object *object, const char *name)
{
	uint32_t id = xdpb_names_find(&object->image->program_names, name);

	if (id != 0 && object->programs[id - 1].def->is_xdp)
		return &object->programs[id - 1];

	struct xdpb_choices choices = {.wanted = name};
	for (uint32_t i = 0; i < object->image->program_count; i++) {
		const struct xdpb_image_program *def = object->programs[i].def;

		if (!xdpb_name_matches(def->name, name))
			continue;
		if (def->is_xdp)
			return &object->programs[i];
		xdpb_set_error(ENOENT, "program '%s' is not an XDP program: its section is '%s'",
		               name, def->section);
		return NULL;
	}
	for (struct xdpb_program *each = NULL; (each = next_program(object, each)) != NULL;)
		xdpb_choices_add(&choices, each->def->name);
	xdpb_set_error(ENOENT, "no XDP program is named '%s': %s", name,
	               xdpb_choices_hint(&choices));
	return NULL;
}

static void
explain_no_port_program(const struct xdpb_object *object)
{
	const struct xdpb_image_program *first = object->image->programs;
	const struct xdpb_program *second_stage = next_program(object, NULL);

	if (second_stage != NULL)
		xdpb_set_error(ENOENT,
		               "no XDP program can attach to a port: '%s' is in section '%s'",
		               second_stage->def->name, second_stage->def->section);
	else if (object->image->program_count != 0)
		xdpb_set_error(ENOENT, "the object has no XDP program: '%s' is in section '%s'",
		               first->name, first->section);
	else
		xdpb_set_error(ENOENT, "the object has no XDP program");
}

static struct xdpb_program *
only_port_program(const struct xdpb_object *object)
{
	struct xdpb_choices choices = {0};
	struct xdpb_program *found = NULL;

	for (struct xdpb_program *each = NULL; (each = next_program(object, each)) != NULL;) {
		if (each->def->attach == XDPB_ATTACH_PORT) {
			xdpb_choices_add(&choices, each->def->name);
			found = each;
		}
	}
	if (choices.count == 1)
		return found;
	if (choices.count == 0)
		explain_no_port_program(object);
	else
		xdpb_set_error(EINVAL, "the object has several XDP programs: %s",
		               xdpb_choices_hint(&choices));
	return NULL;
}

struct xdpb_program *
xdpb_object_find_program(struct xdpb_object *object, const char *name)
{
	struct xdpb_program *program =
		name != NULL ? xdpb_object_need_program(object, name) : only_port_program(object);

	if (program == NULL)
		xdpb_object_blame(object, -errno);
	return program;
}

const char *
xdpb_program_name(const struct xdpb_program *program)
{
	return program->def->name;
}

struct xdpb_object *
xdpb_program_object(const struct xdpb_program *program)
{
	return program->object;
}

uint32_t
xdpb_program_id(const struct xdpb_program *program)
{
	return program->target.id;
}
