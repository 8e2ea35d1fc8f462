/* SPDX-License-Identifier: BSD-3-Clause */
#include "subject.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include <xdpburst_internal.h>

#include <rte_common.h>

#include "network_source.h"
#include "report.h"

/* The exit status for a library call that has just failed with `error` on the user's input. */
static enum status
input_status(int err)
{
	return err == ENOMEM ? STATUS_MACHINE : STATUS_USAGE;
}

static int
add_files(struct xdpb_object *object, const struct shared_options *options)
{
	const struct xdpb_file_opts opts = {.size = sizeof(opts),
	                                    .shared_maps = options->shared_maps.items};
	int err = 0;

	for (size_t i = 0; err == 0 && i < options->added_files.count; i++)
		err = xdpb_object_add_file(object, options->added_files.items[i], &opts);
	return err;
}

static int
adjust_map(struct xdpb_object *object, const struct map_change *change)
{
	const struct xdpb_map_opts inner = {
		.size = sizeof(inner),
		.type = change->inner.type,
		.key_size = change->inner.key_size,
		.value_size = change->inner.value_size,
		.max_entries = change->inner.max_entries,
		.flags = change->inner.flags,
		.clear_flags = ~change->inner.flags,
	};
	const struct xdpb_map_opts opts = {
		.size = sizeof(opts),
		.inner = inner.type != 0 ? &inner : NULL,
		.max_entries = change->max_entries,
		.flags = change->flags,
		.clear_flags = change->has_flags ? ~change->flags : 0,
	};

	return xdpb_object_adjust_map(object, change->name, &opts);
}

static int
share_map(struct xdpb_object *object, const char *name, struct xdpb_object *const *others)
{
	/* An adjustment that changes nothing tells whether the object declares the map. */
	int err = xdpb_object_adjust_map(object, name, NULL);

	for (; err == 0 && others != NULL && *others != NULL; others++) {
		struct xdpb_map *map = xdpb_object_find_map(*others, name);

		if (map != NULL)
			return xdpb_object_share_map(object, map);
	}
	return err;
}

static int
create_maps(const struct subject *subject, struct xdpb_object *object)
{
	const struct shared_options *options = subject->options;
	const int ignored = options->other_objects != NULL ? -ENOENT : 0;
	int err = add_files(object, options);

	for (size_t i = 0; err == 0 && i < subject->changes.count; i++) {
		err = adjust_map(object, &subject->changes.items[i]);
		err = err == ignored ? 0 : err;
	}
	for (size_t i = 0; err == 0 && i < options->shared_maps.count; i++) {
		err = share_map(object, options->shared_maps.items[i], options->other_objects);
		err = err == ignored ? 0 : err;
	}
	return err ?: xdpb_object_suggest_options(object, xdpb_object_create_maps(object));
}

static int
open_with_cpus(const struct subject *subject, uint32_t cpus, struct xdpb_object **object)
{
	const struct xdpb_object_opts opts = {
		.size = sizeof(opts),
		.engine = engine_names[subject->options->engine],
		.cpus = cpus,
		.auto_llvm = subject->options->auto_llvm,
		.flags = XDPB_OBJECT_DEFER_MAPS,
	};

	xdpb_object_close(*object);
	*object = xdpb_object_open(subject->path, &opts);
	return *object != NULL ? create_maps(subject, *object) : -errno;
}

static enum status
fail_to_open(int err)
{
	return FAIL_LIBRARY(err == -ENOTSUP ? STATUS_MACHINE : input_status(-err));
}

enum status
subject_open_unfilled(const struct subject *subject, struct xdpb_object **object)
{
	*object = NULL;

	int err = open_with_cpus(subject, subject->cpus, object);

	return err == 0 ? STATUS_OK : fail_to_open(err);
}

/* It gets `wanted_cpus` instead if those are more, and there is memory for them. */
static enum status
open_object(struct subject *subject, uint32_t cpus, uint32_t wanted_cpus)
{
	subject->cpus = RTE_MAX(cpus, wanted_cpus);

	int err = open_with_cpus(subject, subject->cpus, &subject->object);

	if (err == -ENOMEM && wanted_cpus > cpus) {
		subject->cpus = cpus;
		err = open_with_cpus(subject, cpus, &subject->object);
	}
	if (err != 0)
		return fail_to_open(err);
	xdpb_object_disable(subject->object, subject->options->disabled);
	if (subject->options->keep_code)
		xdpb_object_keep_code(subject->object);
	return STATUS_OK;
}

/* Reads the file, and opens the object again if it lacks a CPU that the file names. */
static enum status
read_map_file(struct subject *subject, struct xdpb_mapfile **file)
{
	const char *path = subject->options->maps;

	if (path == NULL)
		return STATUS_OK;
	*file = xdpb_mapfile_open(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
	if (*file == NULL) {
		enum status status = input_status(errno);

		return FAIL_LIBRARY(status);
	}

	/* Which keys are CPUs depends on the object's maps, so only an open object can tell. */
	uint32_t cpus = xdpb_mapfile_cpus(*file, subject->object);
	if (cpus > subject->cpus && open_object(subject, cpus, 0) != STATUS_OK)
		return FAIL(STATUS_USAGE, "%s names CPU %u", path, cpus - 1);
	return STATUS_OK;
}

static enum status
check_options(const struct shared_options *options)
{
	if (options->only_maps.count > 0 && options->dump_maps == NULL)
		return FAIL(STATUS_USAGE, "--only-map needs --dump-maps");
	for (size_t i = 0; i < options->globals.count; i++) {
		const char *assignment = options->globals.items[i];

		if (assignment[0] == '=' || strchr(assignment, '=') == NULL)
			return FAIL(STATUS_USAGE, "--set takes GLOBAL=VALUE, not '%s'", assignment);
	}
	return STATUS_OK;
}

static int
fill_afresh(const struct subject *subject, const struct xdpb_mapfile *maps)
{
	const struct string_list *globals = &subject->options->globals;
	int err = maps != NULL ? xdpb_mapfile_apply(maps, subject->object) : 0;

	/* After the map file, so that --set wins over a dumped data section. */
	for (size_t i = 0; err == 0 && i < globals->count; i++) {
		size_t length = strcspn(globals->items[i], "=");
		char *name = must(strndup(globals->items[i], length));

		err = xdpb_object_set_global(subject->object, name, globals->items[i] + length + 1);
		free(name);
	}
	return err;
}

static enum status
fill(struct subject *subject, struct xdpb_statefile *state, struct xdpb_restore_opts opts)
{
	struct xdpb_mapfile *maps = NULL;
	enum status status = read_map_file(subject, &maps);
	int err = 0;

	opts.maps = maps;
	opts.globals = subject->options->globals.items;
	if (status == STATUS_OK)
		err = state != NULL ? xdpb_statefile_restore(state, subject->object, &opts)
		                    : fill_afresh(subject, maps);
	if (err < 0)
		status = FAIL_LIBRARY(input_status(-err));
	xdpb_mapfile_close(maps);
	return status;
}

enum status
subject_restore(struct subject *subject, const char *path, const struct shared_options *options,
                uint32_t min_cpus, struct xdpb_statefile *state,
                const struct xdpb_restore_opts *opts)
{
	uint32_t cpus = RTE_MAX((uint32_t)get_nprocs_conf(), min_cpus);

	*subject = (struct subject){.path = path, .options = options};

	enum status status = check_options(options);
	if (status == STATUS_OK)
		status = map_changes_parse(&subject->changes, options);
	if (status == STATUS_OK)
		status = open_object(subject, cpus,
		                     state != NULL ? xdpb_statefile_cpus(state, opts) : 0);
	if (status == STATUS_OK)
		status = fill(subject, state, *opts);
	for (size_t i = 0; status == STATUS_OK && i < options->only_maps.count; i++) {
		if (xdpb_object_find_map(subject->object, options->only_maps.items[i]) == NULL)
			status = FAIL_LIBRARY(STATUS_USAGE);
	}
	return status;
}

enum status
subject_open(struct subject *subject, const char *path, const struct shared_options *options,
             uint32_t min_cpus)
{
	return subject_restore(subject, path, options, min_cpus, NULL,
	                       &(struct xdpb_restore_opts){0});
}

enum status
subject_refusal(int err)
{
	return FAIL_LIBRARY(err == -ENOMEM || err == -EIO ? STATUS_MACHINE : STATUS_NO);
}

enum status
subject_load(struct subject *subject)
{
	struct xdpb_program *program =
		xdpb_object_find_program(subject->object, subject->options->prog);

	if (program == NULL) {
		bool must_choose = errno == EINVAL;

		return FAIL(STATUS_USAGE, "%s%s", xdpb_last_error(),
		            must_choose ? "; choose one with --prog" : "");
	}

	int err = xdpb_program_load(program);
	if (err < 0)
		return subject_refusal(err);
	subject->program = program;
	return STATUS_OK;
}

/* A file is read even for a program that has no use for it, so that a mistake shows. */
enum status
subject_open_network(struct subject *subject, const char *by_default)
{
	const char *source = subject->options->network ?: by_default;
	const bool is_used = network_is_used();
	struct xdpb_network *network = NULL;
	enum status status = STATUS_OK;

	if (is_used || network_source_file(source) != NULL)
		status = network_source_open(source, &network);
	if (!is_used)
		xdpb_network_put(network);
	else
		subject->network = network;
	if (status == STATUS_OK && is_used && network == NULL && subject->options->network == NULL)
		message_warning(
			"with no network, a call of bpf_fib_lookup() aborts its packet; give "
			"--network linux, or a file from 'xdpburst save-network'");
	return status;
}

json_t *
describe_program(const struct xdpb_program *program)
{
	char *text = must(xdpb_program_describe(program));
	json_t *description = must(json_loads(text, 0, NULL));

	free(text);
	return description;
}

json_t *
subject_report(const struct subject *subject)
{
	json_t *description = describe_program(subject->program);
	json_t *report = json_pack("{s:o, s:O, s:O}", "object", report_string(subject->path),
	                           "program", json_object_get(description, "name"), "engine",
	                           json_object_get(description, "engine"));

	json_decref(description);
	return must(report);
}

void
subject_protect_inputs(const struct subject *subject, struct outputs *outputs)
{
	outputs_protect(outputs, subject->path);
	for (size_t i = 0; i < subject->options->added_files.count; i++)
		outputs_protect(outputs, subject->options->added_files.items[i]);
	outputs_protect(outputs, subject->options->maps);
	outputs_protect(outputs, network_source_file(subject->options->network));
	outputs_protect(outputs, subject->options->state);
}

enum status
subject_open_dump(struct subject *subject, struct outputs *outputs)
{
	const struct shared_options *options = subject->options;

	if (options->dump_maps == NULL)
		return STATUS_OK;
	/* A dump of all maps has what the map file had, so it may take its place. */
	subject->dump = outputs_open_update(outputs, options->dump_maps,
	                                    options->only_maps.count == 0 ? options->maps : NULL);
	return subject->dump != NULL ? STATUS_OK : STATUS_USAGE;
}

enum status
subject_write_dump(const struct subject *subject)
{
	const struct xdpb_dump_opts opts = {
		.size = sizeof(opts),
		.only = subject->options->only_maps.items,
	};

	if (subject->dump == NULL)
		return STATUS_OK;

	int err = xdpb_object_dump_maps(subject->object, subject->dump, &opts);
	if (err < 0)
		return FAIL(input_status(-err), "%s: %s", subject->options->dump_maps,
		            xdpb_last_error());
	return STATUS_OK;
}

void
subject_close(struct subject *subject)
{
	xdpb_object_close(subject->object);
	xdpb_network_put(subject->network);
	map_changes_free(&subject->changes);
	*subject = (struct subject){0};
}
