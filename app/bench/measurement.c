/* SPDX-License-Identifier: BSD-3-Clause */
#include "measurement.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
add_variant(struct measurement *measurement, const struct way *way, unsigned int engine)
{
	measurement->variants = must(reallocarray(measurement->variants, measurement->count + 1,
	                                          sizeof(struct variant)));
	measurement->variants[measurement->count++] = (struct variant){
		.way = way,
		.options.prog = way->program != NULL ? way->program : measurement->job->program,
		.options.engine = engine,
		.options.burst =
			way->burst != 0 ? way->burst : measurement->conditions->shared->burst,
		.options.disabled = way->disabled,
	};
}

static bool
is_to_run(const struct measurement *measurement, const struct way *way)
{
	const struct conditions *conditions = measurement->conditions;

	return (way->runner != RUNNER_KERNEL || conditions->has_kernel) &&
	       (way->runner != RUNNER_CEILING || measurement->job->ceiling != NULL) &&
	       (way->second == SECOND_NONE || conditions->second_core >= 0) &&
	       (conditions->way == NULL || strstr(way->name, conditions->way) != NULL);
}

static void
choose_variants(struct measurement *measurement)
{
	for (const struct way *way = measurement->experiment->ways; way->name != NULL; way++) {
		uint32_t engines =
			is_to_run(measurement, way) ? measurement->conditions->engines : 0;

		for (; engines != 0; engines &= engines - 1) {
			add_variant(measurement, way, __builtin_ctz(engines));
			/* The others need an engine only to fill the maps. */
			if (way->runner != RUNNER_ENGINE)
				break;
		}
	}
}

/* Over the first way, on the same engine if that has one; NAN if it did not run. */
static double
speedup(const struct measurement *measurement, const struct variant *variant,
        const struct timing_result *result)
{
	for (size_t i = 0; i < measurement->count; i++) {
		const struct variant *other = &measurement->variants[i];

		if (other->way == measurement->experiment->ways &&
		    (other->way->runner != RUNNER_ENGINE ||
		     other->options.engine == variant->options.engine)) {
			const struct timing_result *base = &measurement->timings[i].result;
			uint32_t round = timing_typical_round(base, result);

			return base->net[round] / result->net[round];
		}
	}
	return NAN;
}

static json_t *
describe_result(const struct measurement *measurement, const char *job, size_t index)
{
	const struct variant *variant = &measurement->variants[index];
	const struct timing_result *result = &measurement->timings[index].result;
	bool has_engine = variant->way->runner == RUNNER_ENGINE;

	return json_pack(
		"{s:s, s:s, s:s?, s:o, s:o, s:o, s:o, s:o}", "job", job, "way", variant->way->name,
		"engine", has_engine ? engine_names[variant->options.engine] : NULL,
		"ns_per_packet", report_real(result->median), "fastest_round_ns",
		report_real(result->fastest), "slowest_round_ns", report_real(result->slowest),
		"speedup", report_real(speedup(measurement, variant, result)),
		"instructions_per_cycle", report_real(result->instructions_per_cycle));
}

enum status
measurement_warm_up(struct measurement *measurement, uint64_t pass)
{
	struct timing_rules rules = measurement->conditions->rules;
	/* No sooner, or the library's compiling thread would be bound to this CPU too. */
	enum status status = pin_to_cpu(first_allowed_cpu());

	rules.pass = pass;
	return status == STATUS_OK
	               ? timing_warm_up(measurement->timings, measurement->count, &rules)
	               : status;
}

enum status
measurement_take_turns(struct measurement *measurement, const char *job)
{
	enum status status = timing_take_turns(measurement->timings, measurement->count,
	                                       &measurement->conditions->rules);

	for (size_t i = 0; status == STATUS_OK && job != NULL && i < measurement->count; i++)
		json_array_append_new(measurement->rows, describe_result(measurement, job, i));
	return status;
}

enum status
measurement_time(struct measurement *measurement, uint64_t pass)
{
	enum status status = measurement_warm_up(measurement, pass);

	return status == STATUS_OK ? measurement_take_turns(measurement, measurement->job->name)
	                           : status;
}

static enum status
open_and_time(struct measurement *measurement)
{
	const struct job *job = measurement->job;
	struct memory_file object;
	struct memory_file maps;
	enum status status = write_inputs(job, &object, &maps);
	char *size = job->map_size != 0 ? format_string("%s=%u", job->map, job->map_size) : NULL;
	const char *sizes[] = {size, NULL};

	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++) {
		struct variant *variant = &measurement->variants[i];

		variant->options.maps = job->write_maps != NULL ? maps.path : NULL;
		variant->options.map_sizes = (struct string_list){sizes, size != NULL};
		status = subject_open(&variant->subject, object.path, &variant->options, 2);
		if (status == STATUS_OK)
			status = subject_load(&variant->subject);
	}
	if (status == STATUS_OK)
		status = measurement->experiment->time(measurement);
	for (size_t i = 0; i < measurement->count; i++)
		subject_close(&measurement->variants[i].subject);
	free(size);
	return status;
}

/* A child_job. It writes the rows as JSON. */
static enum status
run_in_child(const void *arg, FILE *out)
{
	struct measurement measurement = *(const struct measurement *)arg;
	enum status status = STATUS_OK;

	measurement.timings = must(calloc(measurement.count, sizeof(*measurement.timings)));
	measurement.rows = must(json_array());
	/* Before anything is opened, so that the two share nothing. */
	if (measurement.variants[measurement.count - 1].way->second == SECOND_PROCESS)
		status = second_fork(&measurement.second_process);
	if (status == STATUS_OK)
		status = open_and_time(&measurement);
	if (measurement.second_process.is_this_process)
		_exit(status);
	second_stop(&measurement.second_process);
	json_dumpf(measurement.rows, out, 0);
	json_decref(measurement.rows);
	free(measurement.timings);
	return status;
}

enum status
measurement_run(const struct conditions *conditions, const struct experiment *experiment,
                const struct job *job, json_t *rows)
{
	struct measurement measurement = {
		.conditions = conditions, .experiment = experiment, .job = job};
	void *text;
	size_t size;

	choose_variants(&measurement);
	if (measurement.count == 0)
		return STATUS_OK;

	enum status status = child_run(job->name, run_in_child, &measurement, &text, &size);

	if (status == STATUS_OK) {
		json_t *new_rows = must(json_loadb(text, size, 0, NULL));

		json_array_extend(rows, new_rows);
		json_decref(new_rows);
	}
	free(text);
	free(measurement.variants);
	return status;
}
