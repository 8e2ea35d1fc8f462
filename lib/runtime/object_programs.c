/* SPDX-License-Identifier: BSD-3-Clause */
/* The programs that an object lists. */
#include <search.h>

#include "common/error.h"
#include "runtime/choices.h"
#include "runtime/object.h"

static int
compare_names(const void *first, const void *second)
{
	return strcmp(((const struct xdpb_program *)first)->def.name,
	              ((const struct xdpb_program *)second)->def.name);
}

int
xdpb_object_list_program(struct xdpb_object *object, struct xdpb_program *program)
{
	if (!XDPB_PUSH(&object->programs, program)) {
		xdpb_program_put(program);
		return -ENOMEM;
	}
	if (program->object == NULL) {
		program->object = object;
		program->position = object->programs.count - 1;
	}
	return tsearch(program, &object->programs_by_name, compare_names) != NULL
	               ? 0
	               : xdpb_fail_memory();
}

int
xdpb_object_share_program(struct xdpb_object *object, struct xdpb_program *program)
{
	int err;

	xdpb_context_lock(object->context);
	if (program->context != object->context)
		err = xdpb_fail(EXDEV, "program %s is of another context", program->name);
	else if (xdpb_object_program_by_name(object, program->name) != NULL)
		err = xdpb_fail(EEXIST, "it has a program %s already", program->name);
	else
		err = xdpb_object_list_program(object, xdpb_program_get(program));
	xdpb_context_unlock(object->context);
	return xdpb_object_blame(object, err);
}

struct xdpb_program *
xdpb_object_next_program(struct xdpb_object *object, struct xdpb_program *previous)
{
	uint32_t i = previous != NULL && previous->object == object ? previous->position : 0;

	while (previous != NULL && i < object->programs.count &&
	       object->programs.items[i++] != previous)
		continue;
	for (; i < object->programs.count; i++)
		if (object->programs.items[i]->def.is_xdp)
			return object->programs.items[i];
	return NULL;
}

struct xdpb_program *
xdpb_object_program_by_name(const struct xdpb_object *object, const char *name)
{
	const struct xdpb_program wanted = {.def.name = name};
	struct xdpb_program *const *place =
		tfind(&wanted, &object->programs_by_name, compare_names);

	return place != NULL ? *place : NULL;
}

struct xdpb_program *
xdpb_object_need_program(const struct xdpb_object *object, const char *name)
{
	struct xdpb_program *program = xdpb_object_program_by_name(object, name);

	if (program != NULL && program->def.is_xdp)
		return program;

	struct xdpb_choices choices = {.wanted = name};
	for (uint32_t i = 0; i < object->programs.count; i++) {
		program = object->programs.items[i];
		if (program->def.is_xdp)
			xdpb_choices_add(&choices, program->name);
		if (!xdpb_name_matches(program->name, name))
			continue;
		if (program->def.is_xdp)
			return program;
		xdpb_set_error(ENOENT, "program '%s' is not an XDP program: its section is '%s'",
		               name, program->def.section);
		return NULL;
	}
	xdpb_set_error(ENOENT, "no XDP program is named '%s': %s", name,
	               xdpb_choices_hint(&choices));
	return NULL;
}

static void
explain_no_port_program(struct xdpb_object *object)
{
	const struct xdpb_program *second_stage = xdpb_object_next_program(object, NULL);

	if (second_stage != NULL)
		xdpb_set_error(ENOENT,
		               "no XDP program can attach to a port: '%s' is in section '%s'",
		               second_stage->def.name, second_stage->def.section);
	else if (object->programs.count != 0)
		xdpb_set_error(ENOENT, "the object has no XDP program: '%s' is in section '%s'",
		               object->programs.items[0]->name,
		               object->programs.items[0]->def.section);
	else
		xdpb_set_error(ENOENT, "the object has no XDP program");
}

/* The programs of further files are there to be called. */
static struct xdpb_program *
only_port_program(struct xdpb_object *object)
{
	struct xdpb_choices choices = {0};
	struct xdpb_program *found = NULL;

	for (struct xdpb_program *each = NULL;
	     (each = xdpb_object_next_program(object, each)) != NULL;) {
		if (each->def.attach == XDPB_ATTACH_PORT &&
		    (object->files.count == 0 || each->file == object->files.items[0])) {
			xdpb_choices_add(&choices, each->def.name);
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
