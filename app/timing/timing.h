/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times several ways of doing the same work. They take turns, round after round, so that whatever
 * else the machine does falls on all of them alike.
 */
#ifndef XDPBURST_APP_TIMING_H
#define XDPBURST_APP_TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "message.h"

struct xdpb_program;

enum {
	TIMING_MAX_ROUNDS = 63
};

/* Runs that many packets. Returns the nanoseconds for each, or prints why not and returns < 0. */
typedef double (*timing_fn)(void *arg, uint64_t packets);

/* Nanoseconds a packet. All but `overhead` are net of their own round's overhead. */
struct timing_result {
	uint32_t rounds;
	double net[TIMING_MAX_ROUNDS];
	double overhead[TIMING_MAX_ROUNDS];
	double fastest;
	double median;
	double slowest;
	double instructions_per_cycle; /* NAN where they cannot be counted. */
};

struct timing {
	timing_fn run;
	timing_fn run_overhead;   /* The part of `run` that is not to count; may be NULL. */
	void (*close)(void *arg); /* May be NULL. */
	void *arg;
	struct xdpb_program *program; /* That `run` runs, to be tuned for it first; may be NULL. */
	bool off_thread;  /* The work is done where this thread's counters do not see it. */
	uint64_t packets; /* In a round. */
	struct timing_result result;
};

struct timing_rules {
	uint32_t rounds; /* Work that is very slow gets fewer. */
	uint64_t round_ns;
	uint64_t pass; /* Every run is a multiple of this many packets. */
};

/* Runs each until it is ready to be timed, and sets its `packets`. */
enum status timing_warm_up(struct timing *timings, size_t count, const struct timing_rules *rules);

/* Sets their results. It may be called again, to see how those change. */
enum status timing_take_turns(struct timing *timings, size_t count,
                              const struct timing_rules *rules);

/*
 * The round with the median ratio of two timings' times. A shared machine changes its speed from
 * moment to moment, so only times of the same round can be compared.
 */
uint32_t timing_typical_round(const struct timing_result *first,
                              const struct timing_result *second);

/* Takes a timing that is all zeroes too. */
void timing_close(struct timing *timing);

#endif
