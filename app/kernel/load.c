/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the object with libbpf, makes it harmless to the machine, and loads it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "convert.h"
#include "kernel.h"
#include "libbpf_watch.h"
#include "report.h"

enum {
	LOG_SIZE = 16 << 20,
	LOG_TAIL_LINES = 6,
	/* From here on, mapping an array beats asking for each of its slots. */
	LARGE_ARRAY_ENTRIES = 1 << 20,
};

/* libbpf's callback takes no argument of ours. */
static char first_warning[512];

static __attribute__((format(printf, 2, 0))) int
keep_first_warning(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_WARN && first_warning[0] == '\0') {
		vsnprintf(first_warning, sizeof(first_warning), format, args);
		first_warning[strcspn(first_warning, "\n")] = '\0';
	}
	return 0;
}

/* What a name on our side is in that file; NULL if it is "STEM/name" for another file. */
static const char *
name_in_file(const struct kernel *kernel, uint32_t file, const char *name)
{
	const char *slash = strchr(name, '/');
	const char *base = basename(kernel->trial->files[file].path);
	size_t length = slash != NULL ? (size_t)(slash - name) : 0;

	if (slash == NULL)
		return name;
	return file != 0 && length == strcspn(base, ".") && strncmp(base, name, length) == 0
	               ? slash + 1
	               : NULL;
}

struct bpf_program *
kernel_find_program(const struct kernel *kernel, const char *name)
{
	struct bpf_program *program = NULL;

	for (uint32_t i = 0; program == NULL && i < kernel->object_count; i++) {
		const char *own = name_in_file(kernel, i, name);

		if (own != NULL)
			program = bpf_object__find_program_by_name(kernel->objects[i], own);
	}
	return program;
}

/* Returns the map's file, or NULL. */
static const struct bpf_object *
find_map(const struct kernel *kernel, const char *name, struct bpf_map **map)
{
	*map = NULL;
	for (uint32_t i = 0; i < kernel->object_count; i++) {
		const char *own = name_in_file(kernel, i, name);

		if (own != NULL)
			*map = bpf_object__find_map_by_name(kernel->objects[i], own);
		if (*map != NULL)
			return kernel->objects[i];
	}
	return NULL;
}

struct bpf_map *
kernel_find_map(const struct kernel *kernel, const char *name)
{
	struct bpf_map *map;

	find_map(kernel, name, &map);
	return map;
}

/* The section's name may be one that libbpf no longer knows, so the kind comes from our side. */
static void
prepare_program(const struct kernel *kernel, struct bpf_program *program, const json_t *description)
{
	const char *attach = json_string_value(json_object_get(description, "attach"));
	enum bpf_attach_type type = BPF_XDP;

	if (strcmp(attach, "devmap") == 0)
		type = BPF_XDP_DEVMAP;
	else if (strcmp(attach, "cpumap") == 0)
		type = BPF_XDP_CPUMAP;
	bpf_program__set_autoload(program, true);
	/* Not the object's log, which would also get what the kernel says of BTF. */
	bpf_program__set_log_buf(program, kernel->log, LOG_SIZE);
	if (bpf_program__type(program) != BPF_PROG_TYPE_XDP)
		bpf_program__set_type(program, BPF_PROG_TYPE_XDP);
	bpf_program__set_expected_attach_type(program, type);
	if (json_is_true(json_object_get(description, "frags")))
		bpf_program__set_flags(program, bpf_program__flags(program) | BPF_F_XDP_HAS_FRAGS);
}

static void
set_globals(struct bpf_map *map, const struct contents *initial)
{
	uint32_t size = initial->shape->value_size;
	void *value = must(calloc(1, size));

	if (initial->count > 0)
		memcpy(value, initial->values, size);
	bpf_map__set_initial_value(map, value, size);
	free(value);
}

/* An inner map must keep its template's flags, and only plain numbers can be mapped. */
static bool
can_be_mapped(const struct trial *trial, const struct map_shape *shape)
{
	return shape->info.type == BPF_MAP_TYPE_ARRAY && !trial_calls(trial, "bpf_spin_lock") &&
	       !trial_holds_map(trial, shape);
}

/* Only what the object leaves to its loader is taken from our side. */
static void
complete_sizes(struct bpf_map *map, const struct map_shape *shape)
{
	/* The value type of these two describes their events. */
	bool has_events = shape->kind == KIND_PERF || shape->kind == KIND_RING;

	if (bpf_map__key_size(map) == 0)
		bpf_map__set_key_size(map, shape->info.key_size);
	if (bpf_map__value_size(map) == 0 || has_events)
		bpf_map__set_value_size(map, shape->info.value_size);
	if (bpf_map__max_entries(map) == 0 && shape->kind != KIND_PERF)
		bpf_map__set_max_entries(map, shape->info.max_entries);
}

static int
apply_change(struct bpf_map *map, const struct map_change *change)
{
	const struct inner_shape *inner = &change->inner;

	if (change->max_entries != 0)
		bpf_map__set_max_entries(map, change->max_entries);
	if (change->has_flags)
		bpf_map__set_map_flags(map, change->flags);
	if (inner->type == 0)
		return 0;

	LIBBPF_OPTS(bpf_map_create_opts, opts, .map_flags = inner->flags);
	int fd = bpf_map_create(inner->type, NULL, inner->key_size, inner->value_size,
	                        inner->max_entries, &opts);

	return fd < 0 ? fd : bpf_map__set_inner_map_fd(map, fd);
}

static int
prepare_map(const struct kernel *kernel, struct bpf_map *map, const struct trial_map *ours)
{
	const struct map_shape *shape = &ours->shape;
	const struct map_change *change =
		map_changes_find(&kernel->trial->subject->changes, shape->info.name);
	int err = change != NULL ? apply_change(map, change) : 0;
	/* These two restrict only the system call, by which the map is filled and read. */
	uint32_t flags = bpf_map__map_flags(map) & ~(BPF_F_RDONLY | BPF_F_WRONLY);

	bpf_map__set_autocreate(map, true);
	if (bpf_map__is_internal(map)) {
		set_globals(map, &ours->initial);
		return err;
	}
	complete_sizes(map, shape);
	if (kernel->maps_for_scan && shape->info.max_entries >= LARGE_ARRAY_ENTRIES &&
	    can_be_mapped(kernel->trial, shape))
		flags |= BPF_F_MMAPABLE;
	bpf_map__set_map_flags(map, flags);
	return err;
}

/* Starts with nothing to load. */
static int
open_file(struct kernel *kernel, const struct trial_file *file, void **converted)
{
	LIBBPF_OPTS(bpf_object_open_opts, opts, .object_name = "compare");
	size_t size = 0;
	struct bpf_program *program;
	struct bpf_map *map;

	*converted = convert_object(file->bytes, file->size, &size);

	struct bpf_object *object = *converted != NULL
	                                    ? bpf_object__open_mem(*converted, size, &opts)
	                                    : bpf_object__open_mem(file->bytes, file->size, &opts);

	if (object == NULL)
		return -errno;
	kernel->objects[kernel->object_count++] = object;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
	bpf_object__for_each_map(map, object) {
		bpf_map__set_pin_path(map, NULL);
		if (!bpf_map__is_internal(map) && kernel->only_known_maps)
			bpf_map__set_autocreate(map, false);
	}
	return 0;
}

/* Gives a later file the maps of --share-map that an earlier one has created. */
static int
share_maps(const struct kernel *kernel, const struct bpf_object *object)
{
	const struct string_list *names = &kernel->trial->subject->options->shared_maps;
	int err = 0;

	for (size_t i = 0; err == 0 && i < names->count; i++) {
		struct bpf_map *first = kernel_find_map(kernel, names->items[i]);
		struct bpf_map *map = bpf_object__find_map_by_name(object, names->items[i]);

		if (map == NULL || map == first || !bpf_map__autocreate(first))
			continue;
		bpf_map__set_autocreate(map, true);
		err = bpf_map__reuse_fd(map, bpf_map__fd(first));
	}
	return err;
}

/* Prepares what the newest file has of the trial's programs and maps. */
static int
prepare_object(const struct kernel *kernel)
{
	const struct trial *trial = kernel->trial;
	const struct bpf_object *object = kernel->objects[kernel->object_count - 1];
	const char *name;
	json_t *description;
	int err = 0;

	json_object_foreach(trial->programs, name, description) {
		struct bpf_program *program = kernel_find_program(kernel, name);

		if (program != NULL && bpf_program__fd(program) < 0)
			prepare_program(kernel, program, description);
	}
	for (uint32_t i = 0; err == 0 && i < trial->map_count; i++) {
		struct bpf_map *map;

		name = trial->maps[i].shape.info.name;
		if (find_map(kernel, name, &map) == object)
			err = prepare_map(kernel, map, &trial->maps[i]);
	}
	return err != 0 ? err : share_maps(kernel, object);
}

static int
load_file(struct kernel *kernel, const struct trial_file *file)
{
	void *converted;

	first_warning[0] = '\0';
	libbpf_watch_start(file->path, file->size);

	int err = open_file(kernel, file, &converted);

	if (err == 0) {
		err = prepare_object(kernel);
		first_warning[0] = '\0';
	}
	if (err == 0)
		err = bpf_object__load(kernel->objects[kernel->object_count - 1]);
	free(converted);
	libbpf_watch_stop();
	return err;
}

/* libbpf passes over what it does not take for a program, such as a symbol without a type. */
static enum kernel_answer
check_all_loaded(struct kernel *kernel)
{
	const char *name;
	json_t *description;

	json_object_foreach(kernel->trial->programs, name, description) {
		if (kernel_program_fd(kernel, name) < 0) {
			kernel->reason = format_string("libbpf finds no program '%s' in it", name);
			return KERNEL_UNKNOWN;
		}
	}
	return KERNEL_ACCEPTED;
}

/* libbpf tells only an error number, and "Permission denied" would seem to ask for privileges. */
static void
add_verifiers_words(struct kernel *kernel)
{
	json_t *lines = kernel_log_tail(kernel);
	const size_t count = json_array_size(lines);

	/* The last line has statistics. */
	if (count >= 2) {
		char *reason = format_string("%s; the verifier says: %s", kernel->reason,
		                             json_string_value(json_array_get(lines, count - 2)));

		free(kernel->reason);
		kernel->reason = reason;
	}
	json_decref(lines);
}

enum kernel_answer
kernel_load(struct kernel *kernel)
{
	const struct trial *trial = kernel->trial;
	libbpf_print_fn_t old_print = libbpf_set_print(keep_first_warning);
	int err = 0;

	kernel->log = must(calloc(1, LOG_SIZE));
	kernel->objects = must(calloc(trial->file_count, sizeof(struct bpf_object *)));
	for (uint32_t i = 0; err == 0 && i < trial->file_count; i++)
		err = load_file(kernel, &trial->files[i]);
	libbpf_set_print(old_print);
	if (err == 0)
		return check_all_loaded(kernel);
	kernel->reason = first_warning[0] != '\0' ? format_string("%s", first_warning)
	                                          : format_string("libbpf: %s", strerror(-err));
	add_verifiers_words(kernel);
	return kernel->log[0] != '\0' && err != -ENOMEM ? KERNEL_REFUSED : KERNEL_UNKNOWN;
}

void
kernel_report_unknown(const char *path, const char *reason)
{
	message_error("%s: the kernel's verifier gave no answer: %s", path, reason);
}

json_t *
kernel_log_tail(const struct kernel *kernel)
{
	json_t *lines = must(json_array());
	char *copy = must(strdup(kernel->log));
	char *state;

	for (char *line = strtok_r(copy, "\n", &state); line != NULL;
	     line = strtok_r(NULL, "\n", &state)) {
		if (json_array_size(lines) == LOG_TAIL_LINES)
			json_array_remove(lines, 0);
		json_array_append_new(lines, report_string(line));
	}
	free(copy);
	return lines;
}

int
kernel_program_fd(const struct kernel *kernel, const char *name)
{
	const struct bpf_program *program = kernel_find_program(kernel, name);

	return program != NULL ? bpf_program__fd(program) : -ENOENT;
}

void
kernel_close(struct kernel *kernel)
{
	for (uint32_t i = 0; i < kernel->object_count; i++)
		bpf_object__close(kernel->objects[i]);
	free((void *)kernel->objects);
	free(kernel->map_fds);
	free(kernel->log);
	free(kernel->reason);
	*kernel = (struct kernel){0};
}
