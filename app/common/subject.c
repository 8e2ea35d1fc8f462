/* SPDX-License-Identifier: BSD-3-Clause */
#include "subject.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <xdpburst_internal.h>

#include "report.h"

/* The exit status for a library call that has just failed with `error` on the user's input. */
static enum status
input_status(int error)
{
	return error == ENOMEM ? STATUS_MACHINE : STATUS_USAGE;
}

static enum status
open_object(struct subject *subject, uint32_t cpus)
{
	const struct xdpb_object_opts opts = {
		.size = sizeof(opts),
		.engine = engine_names[subject->options->engine],
		.cpus = cpus,
		.auto_llvm = subject->options->auto_llvm,
	};

	xdpb_object_close(subject->object);
	subject->cpus = cpus;
	subject->object = xdpb_object_open(subject->path, &opts);
	if (subject->object == NULL) {
		enum status status = errno == ENOTSUP ? STATUS_MACHINE : input_status(errno);

		return FAIL_LIBRARY(status);
	}
	xdpb_object_disable(subject->object, subject->options->disabled);
	if (subject->options->keep_code)
		xdpb_object_keep_code(subject->object);
	return STATUS_OK;
}

struct map_file {
	const char *path; /* NULL for none. */
	struct xdpb_mapfile *contents;
};

/* Reads the file, and opens the object again if it lacks a CPU that the file names. */
static enum status
read_map_file(struct subject *subject, struct map_file *file)
{
	if (file->path == NULL)
		return STATUS_OK;
	file->contents =
		xdpb_mapfile_open(strcmp(file->path, "-") == 0 ? "/dev/stdin" : file->path);
	if (file->contents == NULL) {
		enum status status = input_status(errno);

		return FAIL_LIBRARY(status);
	}

	/* Which keys are CPUs depends on the object's maps, so only an open object can tell. */
	uint32_t cpus = xdpb_mapfile_cpus(file->contents, subject->object);
	if (cpus > subject->cpus && open_object(subject, cpus) != STATUS_OK)
		return FAIL(STATUS_USAGE, "%s names CPU %u", file->path, cpus - 1);
	return STATUS_OK;
}

static enum status
fill_maps(struct subject *subject)
{
	const char *state = subject->options->state;
	bool has_state = state != NULL && (access(state, F_OK) == 0 || errno != ENOENT);
	struct map_file given = {.path = subject->options->maps};
	struct map_file saved = {.path = has_state ? state : NULL};
	enum status status = read_map_file(subject, &given) ?: read_map_file(subject, &saved);
	int error = 0;

	if (status == STATUS_OK && given.contents != NULL)
		error = xdpb_mapfile_apply_except(given.contents, subject->object, saved.contents);
	if (status == STATUS_OK && error == 0 && saved.contents != NULL)
		error = xdpb_mapfile_apply(saved.contents, subject->object);
	if (error < 0)
		status = FAIL_LIBRARY(input_status(-error));
	if (status == STATUS_OK && given.contents != NULL && saved.contents != NULL)
		message_notice("the maps in %s are restored from there, not from %s; "
		               "'xdpburst ctl map load' adds a file's entries",
		               saved.path, given.path);
	xdpb_mapfile_close(given.contents);
	xdpb_mapfile_close(saved.contents);
	return status;
}

static enum status
set_global(struct xdpb_object *object, const char *assignment)
{
	const char *equals = strchr(assignment, '=');

	if (equals == NULL || equals == assignment)
		return FAIL(STATUS_USAGE, "--set takes GLOBAL=VALUE, not '%s'", assignment);

	char *name = must(strndup(assignment, equals - assignment));
	int error = xdpb_object_set_global(object, name, equals + 1);
	free(name);
	return error < 0 ? FAIL_LIBRARY(input_status(-error)) : STATUS_OK;
}

enum status
subject_open(struct subject *subject, const char *path, const struct shared_options *options,
             uint32_t min_cpus)
{
	long machine_cpus = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);

	*subject = (struct subject){.path = path, .options = options};
	if (options->only_maps.count > 0 && options->dump_maps == NULL)
		return FAIL(STATUS_USAGE, "--only-map needs --dump-maps");

	enum status status = open_object(subject, MAX((uint32_t)machine_cpus, min_cpus));
	if (status == STATUS_OK)
		status = fill_maps(subject);
	/* After the map file, so that --set wins over a dumped data section. */
	for (size_t i = 0; status == STATUS_OK && i < options->globals.count; i++)
		status = set_global(subject->object, options->globals.items[i]);
	for (size_t i = 0; status == STATUS_OK && i < options->only_maps.count; i++) {
		if (xdpb_object_find_map(subject->object, options->only_maps.items[i]) == NULL)
			status = FAIL_LIBRARY(STATUS_USAGE);
	}
	return status;
}

enum status
subject_refusal(int error)
{
	return FAIL_LIBRARY(error == -ENOMEM || error == -EIO ? STATUS_MACHINE : STATUS_NO);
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

	int error = xdpb_program_load(program);
	if (error < 0)
		return subject_refusal(error);
	subject->program = program;
	return STATUS_OK;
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
	outputs_protect(outputs, subject->options->maps);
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

	int error = xdpb_object_dump_maps(subject->object, subject->dump, &opts);
	if (error < 0)
		return FAIL(input_status(-error), "%s: %s", subject->options->dump_maps,
		            xdpb_last_error());
	return STATUS_OK;
}

void
subject_close(struct subject *subject)
{
	xdpb_object_close(subject->object);
	*subject = (struct subject){0};
}
