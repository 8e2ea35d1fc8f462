/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times several ways of doing the same work. They take turns, round after round, so that whatever
 * else the machine does falls on all of them alike.
 */
#ifndef XDPBURST_APP_RACE_H
#define XDPBURST_APP_RACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "message.h"

enum {
	RACE_MAX_ROUNDS = 63
};

/* Runs that many packets. Returns the nanoseconds for each, or prints why not and returns < 0. */
typedef double (*race_run_fn)(void *arg, uint64_t packets);

/* Nanoseconds a packet. All but `overhead` are net of their own round's overhead. */
struct race_result {
	uint32_t rounds;
	double net[RACE_MAX_ROUNDS];
	double overhead[RACE_MAX_ROUNDS];
	double fastest;
	double median;
	double slowest;
	double instructions_per_cycle; /* NAN where they cannot be counted. */
};

struct contender {
	race_run_fn run;
	race_run_fn run_overhead; /* The part of `run` that is not to count; may be NULL. */
	void (*close)(void *arg); /* May be NULL. */
	void *arg;
	bool off_thread; /* The work is done where this thread's counters do not see it. */
	struct race_result result;
};

struct race_rules {
	uint32_t rounds; /* Work that is very slow gets fewer. */
	uint64_t round_ns;
	uint64_t pass; /* Every run is a multiple of this many packets. */
};

/* Warms the contenders up, times them, and sets their results. */
enum status race_run(struct contender *contenders, size_t count, const struct race_rules *rules);

/*
 * The round with the median ratio of two contenders' times. A shared machine changes its speed from
 * moment to moment, so only times of the same round can be compared.
 */
uint32_t race_typical_round(const struct race_result *first, const struct race_result *second);

/* Takes a contender that is all zeroes too. */
void contender_close(struct contender *contender);

#endif
