/* SPDX-License-Identifier: BSD-3-Clause */
/* A heat is one job of an experiment, raced in all its ways and on all engines. */
#ifndef XDPBURST_APP_BENCH_HEAT_H
#define XDPBURST_APP_BENCH_HEAT_H

#include "experiments.h"
#include "race.h"
#include "subject.h"

#define HEAT_EGRESS_IFINDEX 2

/* What holds for every heat of a run. */
struct conditions {
	const struct shared_options *shared;
	uint32_t engines; /* A bit for each index into engine_names. */
	bool has_kernel;
	int second_core;    /* Or -1. */
	uint32_t max_flows; /* Larger jobs are left out. */
	struct race_rules rules;
};

/* Each has its own copy of the object, loaded and with its maps filled. */
struct entrant {
	const struct way *way;
	struct shared_options options;
	struct subject subject;
};

struct heat {
	const struct conditions *conditions;
	const struct experiment *experiment;
	const struct job *job;
	struct entrant *entrants;
	struct contender *contenders; /* One for each entrant. */
	size_t count;
	json_t *rows;
};

/* Runs the heat in a child process, and appends a row for each entrant. */
enum status heat_run(const struct conditions *conditions, const struct experiment *experiment,
                     const struct job *job, json_t *rows);

/* These open the contenders, call heat_race(), and close them. */
enum status heat_time_programs(struct heat *heat);
enum status heat_time_paths(struct heat *heat);

/* Every run is a multiple of `pass` packets. */
enum status heat_race(struct heat *heat, uint64_t pass);

#endif
