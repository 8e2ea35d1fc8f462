/* SPDX-License-Identifier: BSD-3-Clause */
/* Measuring one job of an experiment, in all its ways and on all engines. */
#ifndef XDPBURST_APP_BENCH_MEASUREMENT_H
#define XDPBURST_APP_BENCH_MEASUREMENT_H

#include "experiments.h"
#include "second.h"
#include "subject.h"
#include "timing.h"

/* What holds for every measurement of a run. */
struct conditions {
	const struct shared_options *shared;
	uint32_t engines; /* A bit for each index into engine_names. */
	bool has_kernel;
	int second_core; /* Or -1. */
	bool quick;
	const char *way; /* If set, only the ways with this in their names run. */
	struct timing_rules rules;
};

/* Each has its own copy of the object, loaded and with its maps filled. */
struct variant {
	const struct way *way;
	struct shared_options options;
	struct subject subject;
	struct ceiling_state ceiling;
};

struct measurement {
	const struct conditions *conditions;
	const struct experiment *experiment;
	const struct job *job;
	struct variant *variants;
	struct timing *timings; /* One for each variant. */
	size_t count;
	json_t *rows;
	struct second second_process; /* It opens the same variants for itself. */
};

/* Runs the measurement in a child process, and appends a row for each variant. */
enum status measurement_run(const struct conditions *conditions,
                            const struct experiment *experiment, const struct job *job,
                            json_t *rows);

/* These open the timings, call measurement_time(), and close them. */
enum status measure_programs(struct measurement *measurement);
enum status measure_floods(struct measurement *measurement);
enum status measure_shift(struct measurement *measurement);
enum status measure_updates(struct measurement *measurement);
enum status measure_paths(struct measurement *measurement);

/* Takes the two steps below. Every run is a multiple of `pass` packets. */
enum status measurement_time(struct measurement *measurement, uint64_t pass);

enum status measurement_warm_up(struct measurement *measurement, uint64_t pass);

/* Adds a row for each variant under the name `job`, unless that is NULL. */
enum status measurement_take_turns(struct measurement *measurement, const char *job);

#endif
