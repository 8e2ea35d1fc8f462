/* SPDX-License-Identifier: BSD-3-Clause */
#include "heat.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "embedded.h"
#include "machine.h"
#include "report.h"
#include "trial/child.h"

/* A file in memory, so that the suite's inputs take the same way as a user's. */
struct memory_file {
	FILE *stream;
	char path[32];
};

static enum status
memory_file_open(struct memory_file *file)
{
	int fd = memfd_create("xdpburst", MFD_CLOEXEC);

	if (fd < 0)
		return FAIL(STATUS_MACHINE, "cannot make a file in memory: %s", strerror(errno));
	file->stream = must(fdopen(fd, "w"));
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", fd);
	return STATUS_OK;
}

static enum status
write_inputs(const struct job *job, struct memory_file *object, struct memory_file *maps)
{
	const struct embedded *file = embedded_find(job->object);

	if (memory_file_open(object) != STATUS_OK || memory_file_open(maps) != STATUS_OK)
		return STATUS_MACHINE;
	fwrite(file->bytes, 1, file->size, object->stream);
	if (job->write_maps != NULL)
		job->write_maps(maps->stream);
	if (fflush(object->stream) != 0 || fflush(maps->stream) != 0)
		out_of_memory();
	return STATUS_OK;
}

static void
add_entrant(struct heat *heat, const struct way *way, unsigned int engine, const char *maps)
{
	heat->entrants =
		must(reallocarray(heat->entrants, heat->count + 1, sizeof(struct entrant)));
	heat->entrants[heat->count++] = (struct entrant){
		.way = way,
		.options.prog = heat->job->program,
		.options.engine = engine,
		.options.maps = heat->job->write_maps != NULL ? maps : NULL,
		.options.burst = way->burst != 0 ? way->burst : heat->conditions->shared->burst,
		.options.disabled = way->disabled,
	};
}

static void
choose_entrants(struct heat *heat, const char *maps)
{
	const struct conditions *conditions = heat->conditions;

	for (const struct way *way = heat->experiment->ways; way->name != NULL; way++) {
		if ((way->runner == RUNNER_KERNEL && !conditions->has_kernel) ||
		    (way->second_worker && conditions->second_core < 0))
			continue;
		for (uint32_t left = conditions->engines; left != 0; left &= left - 1) {
			add_entrant(heat, way, __builtin_ctz(left), maps);
			/* The others need an engine only to get at the maps. */
			if (way->runner != RUNNER_ENGINE)
				break;
		}
	}
	heat->contenders = must(calloc(heat->count + 1, sizeof(*heat->contenders)));
}

/* Over the first way, on the same engine if that has one; NAN if it did not run. */
static double
speedup(const struct heat *heat, const struct entrant *entrant, const struct race_result *result)
{
	for (size_t i = 0; i < heat->count; i++) {
		const struct entrant *other = &heat->entrants[i];

		if (other->way == heat->experiment->ways &&
		    (other->way->runner != RUNNER_ENGINE ||
		     other->options.engine == entrant->options.engine)) {
			const struct race_result *base = &heat->contenders[i].result;
			uint32_t round = race_typical_round(base, result);

			return base->net[round] / result->net[round];
		}
	}
	return NAN;
}

static json_t *
describe_result(const struct heat *heat, size_t index)
{
	const struct entrant *entrant = &heat->entrants[index];
	const struct race_result *result = &heat->contenders[index].result;
	bool has_engine = entrant->way->runner == RUNNER_ENGINE;

	return json_pack("{s:s, s:s, s:s?, s:o, s:o, s:o, s:o, s:o}", "job", heat->job->name, "way",
	                 entrant->way->name, "engine",
	                 has_engine ? engine_names[entrant->options.engine] : NULL, "ns_per_packet",
	                 report_real(result->median), "fastest_round_ns",
	                 report_real(result->fastest), "slowest_round_ns",
	                 report_real(result->slowest), "speedup",
	                 report_real(speedup(heat, entrant, result)), "instructions_per_cycle",
	                 report_real(result->instructions_per_cycle));
}

enum status
heat_race(struct heat *heat, uint64_t pass)
{
	struct race_rules rules = heat->conditions->rules;

	rules.pass = pass;

	enum status status = race_run(heat->contenders, heat->count, &rules);

	for (size_t i = 0; status == STATUS_OK && i < heat->count; i++)
		json_array_append_new(heat->rows, describe_result(heat, i));
	return status;
}

/* A child_job. It writes the rows as JSON. */
static enum status
run_in_child(const void *arg, FILE *out)
{
	struct heat heat = *(const struct heat *)arg;
	struct memory_file object;
	struct memory_file maps;
	enum status status = pin_to_cpu(first_allowed_cpu());

	if (status == STATUS_OK)
		status = write_inputs(heat.job, &object, &maps);
	if (status != STATUS_OK)
		return status;
	heat.rows = must(json_array());
	choose_entrants(&heat, maps.path);
	for (size_t i = 0; status == STATUS_OK && i < heat.count; i++) {
		struct entrant *entrant = &heat.entrants[i];

		status = subject_open(&entrant->subject, object.path, &entrant->options, 2);
		if (status == STATUS_OK)
			status = subject_load(&entrant->subject);
	}
	if (status == STATUS_OK)
		status = heat.experiment->time(&heat);
	json_dumpf(heat.rows, out, 0);
	json_decref(heat.rows);
	for (size_t i = 0; i < heat.count; i++)
		subject_close(&heat.entrants[i].subject);
	free(heat.entrants);
	free(heat.contenders);
	return status;
}

enum status
heat_run(const struct conditions *conditions, const struct experiment *experiment,
         const struct job *job, json_t *rows)
{
	const struct heat heat = {.conditions = conditions, .experiment = experiment, .job = job};
	void *text;
	size_t size;
	enum status status = child_run(job->name, run_in_child, &heat, &text, &size);

	if (status == STATUS_OK) {
		json_t *new_rows = must(json_loadb(text, size, 0, NULL));

		json_array_extend(rows, new_rows);
		json_decref(new_rows);
	}
	free(text);
	return status;
}
