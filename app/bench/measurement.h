/* SPDX-License-Identifier: BSD-3-Clause */
/* Measuring one job of an experiment, in all its ways and on all engines. */
#ifndef XDPBURST_APP_BENCH_MEASUREMENT_H
#define XDPBURST_APP_BENCH_MEASUREMENT_H

#include "experiments.h"
#include "subject.h"
#include "timing.h"

#define BENCH_EGRESS_IFINDEX 2

/* What holds for every measurement of a run. */
struct conditions {
	const struct shared_options *shared;
	uint32_t engines; /* A bit for each index into engine_names. */
	bool has_kernel;
	int second_core;    /* Or -1. */
	uint32_t max_flows; /* Larger jobs are left out. */
	struct timing_rules rules;
};

/* Each has its own copy of the object, loaded and with its maps filled. */
struct variant {
	const struct way *way;
	struct shared_options options;
	struct subject subject;
};

struct measurement {
	const struct conditions *conditions;
	const struct experiment *experiment;
	const struct job *job;
	struct variant *variants;
	struct timing *timings; /* One for each variant. */
	size_t count;
	json_t *rows;
};

/* Runs the measurement in a child process, and appends a row for each variant. */
enum status measurement_run(const struct conditions *conditions,
                            const struct experiment *experiment, const struct job *job,
                            json_t *rows);

/* These open the timings, call measurement_time(), and close them. */
enum status measure_programs(struct measurement *measurement);
enum status measure_paths(struct measurement *measurement);

/* Every run is a multiple of `pass` packets. */
enum status measurement_time(struct measurement *measurement, uint64_t pass);

#endif
