/* SPDX-License-Identifier: BSD-3-Clause */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#include "file.h"

/* `id` is that of a program of `object`, which has the names of the subject's. */
static void
add_program(struct trial *trial, struct xdpb_object *object, uint32_t id)
{
	struct xdpb_program *program = NULL;

	while (id != 0 && (program = xdpb_object_next_program(object, program)) != NULL) {
		const char *name = xdpb_program_name(program);

		if (xdpb_program_id(program) == id)
			json_object_set_new_nocheck(trial->programs, name,
			                            describe_program(xdpb_object_find_program(
							    trial->subject->object, name)));
	}
}

static void
add_held_programs(struct trial *trial, struct xdpb_object *object, const struct contents *contents)
{
	for (size_t i = 0; i < contents->count; i++)
		add_program(trial, object,
		            map_value_program(contents->shape, contents_value(contents, i)));
}

/* libbpf stores these at load, so the kernel needs them even if a map file has replaced them. */
static enum status
add_built_in_programs(struct trial *trial)
{
	struct xdpb_object *object = NULL;
	enum status status = STATUS_OK;

	for (uint32_t i = 0; status == STATUS_OK && i < trial->map_count; i++) {
		const struct map_shape *filled = &trial->maps[i].shape;

		if (filled->kind != KIND_PROGRAMS)
			continue;
		if (object == NULL)
			status = subject_open_unfilled(trial->subject, &object);

		struct xdpb_map *map = status == STATUS_OK
		                               ? xdpb_object_find_map(object, filled->info.name)
		                               : NULL;

		if (map == NULL)
			continue;

		struct map_shape shape = map_shape_of(map, trial->cpus);
		struct contents contents = {.shape = &shape};

		status = contents_read(&contents);
		add_held_programs(trial, object, &contents);
		contents_free(&contents);
	}
	xdpb_object_close(object);
	return status;
}

static enum status
add_map(struct trial *trial, struct xdpb_map *map)
{
	struct map_shape shape = map_shape_of(map, trial->cpus);

	/* No program reaches an unsupported map, and each side describes its own kernel. */
	if (shape.info.unsupported != NULL || strcmp(basename(shape.info.name), ".kconfig") == 0)
		return STATUS_OK;
	if (shape.kind == KIND_UNKNOWN)
		return FAIL(STATUS_MACHINE, "map '%s': a %s cannot be copied to the kernel",
		            shape.info.name, shape.info.type_name);

	struct trial_map *added = &trial->maps[trial->map_count++];

	*added = (struct trial_map){.shape = shape, .initial.shape = &added->shape};

	enum status status = contents_read(&added->initial);

	add_held_programs(trial, trial->subject->object, &added->initial);
	if (status == STATUS_OK && shape.kind == KIND_BLOOM &&
	    trial->subject->options->maps != NULL)
		status = contents_read_file(&added->initial, trial->subject->object,
		                            trial->subject->options->maps);
	return status;
}

static enum status
read_file(struct trial *trial, const char *path)
{
	struct trial_file *file = &trial->files[trial->file_count++];
	enum status status = file_read_path(&xdpb_object_file, path, &file->bytes, &file->size);

	file->path = path;
	if (status == STATUS_OK && file->size == 0)
		return FAIL(STATUS_USAGE, "%s: the object is read twice, so it cannot be a pipe",
		            path);
	return status;
}

enum status
trial_open(struct trial *trial, const struct subject *subject, struct xdpb_program *program,
           uint32_t cpus)
{
	struct xdpb_map *map = NULL;
	const struct string_list *added = &subject->options->added_files;
	size_t map_count = 0;

	while ((map = xdpb_object_next_map(subject->object, map)) != NULL)
		map_count++;
	*trial = (struct trial){
		.subject = subject,
		.program = program,
		.files = must(calloc(added->count + 1, sizeof(*trial->files))),
		.cpus = cpus,
		.maps = must(calloc(map_count + 1, sizeof(*trial->maps))),
		.programs = must(json_object()),
	};
	add_program(trial, subject->object, xdpb_program_id(program));

	enum status status = read_file(trial, subject->path);

	for (size_t i = 0; status == STATUS_OK && i < added->count; i++)
		status = read_file(trial, added->items[i]);
	while (status == STATUS_OK && (map = xdpb_object_next_map(subject->object, map)) != NULL)
		status = add_map(trial, map);
	return status == STATUS_OK ? add_built_in_programs(trial) : status;
}

void
trial_close(struct trial *trial)
{
	for (uint32_t i = 0; i < trial->map_count; i++)
		contents_free(&trial->maps[i].initial);
	free(trial->maps);
	for (uint32_t i = 0; i < trial->file_count; i++)
		free(trial->files[i].bytes);
	free(trial->files);
	json_decref(trial->programs);
	packet_list_free(&trial->capture);
	*trial = (struct trial){0};
}

const struct trial_map *
trial_find_map(const struct trial *trial, const char *name)
{
	for (uint32_t i = 0; i < trial->map_count; i++) {
		if (strcmp(trial->maps[i].shape.info.name, name) == 0)
			return &trial->maps[i];
	}
	return NULL;
}

const struct trial_map *
trial_map_by_id(const struct trial *trial, uint32_t id)
{
	for (uint32_t i = 0; i < trial->map_count; i++) {
		if (trial->maps[i].shape.info.id == id)
			return &trial->maps[i];
	}
	return NULL;
}

const char *
trial_program_name(const struct trial *trial, uint32_t id)
{
	const char *name;
	json_t *program;

	json_object_foreach(trial->programs, name, program) {
		if (json_integer_value(json_object_get(program, "id")) == id)
			return name;
	}
	return "";
}

bool
trial_calls(const struct trial *trial, const char *name_or_flag)
{
	const char *program_name;
	json_t *program;

	json_object_foreach(trial->programs, program_name, program) {
		json_t *helpers = json_object_get(program, "helpers");
		json_t *helper;
		size_t i;

		json_array_foreach(helpers, i, helper) {
			const char *name = json_string_value(json_object_get(helper, "name"));

			if (strcmp(name, name_or_flag) == 0 ||
			    json_is_true(json_object_get(helper, name_or_flag)))
				return true;
		}
	}
	return false;
}

bool
trial_holds_map(const struct trial *trial, const struct map_shape *shape)
{
	const uint32_t id = shape->info.id;

	for (uint32_t i = 0; i < trial->map_count; i++) {
		const struct contents *outer = &trial->maps[i].initial;

		for (size_t j = 0; outer->shape->kind == KIND_MAPS && j < outer->count; j++) {
			if (memcmp(contents_value(outer, j), &id, sizeof(id)) == 0)
				return true;
		}
	}
	return false;
}

bool
trial_uses_map(const struct trial *trial, const struct map_shape *shape)
{
	const char *program_name;
	json_t *program;

	json_object_foreach(trial->programs, program_name, program) {
		json_t *names = json_object_get(program, "maps");
		json_t *name;
		size_t i;

		json_array_foreach(names, i, name) {
			if (strcmp(json_string_value(name), shape->info.name) == 0)
				return true;
		}
	}
	return trial_holds_map(trial, shape);
}

bool
trial_has_second_programs(const struct trial *trial)
{
	const char *name;
	json_t *program;

	json_object_foreach(trial->programs, name, program) {
		if (strcmp(json_string_value(json_object_get(program, "attach")), "port") != 0)
			return true;
	}
	return false;
}
