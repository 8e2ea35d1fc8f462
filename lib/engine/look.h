/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How far a worker looks ahead. Whether that pays depends on the traffic, so it is measured: now
 * and then a trial alternates bursts of the worker's choice with those of a challenger.
 *
 * A challenger may need thousands of packets to reach its speed. So one that has lost narrowly
 * sometimes gets a long trial too: many bursts of the worker's choice, and then more of its own.
 */
#ifndef XDPB_ENGINE_LOOK_H
#define XDPB_ENGINE_LOOK_H

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>

#include "helper/run.h"

/* How far the slice goes. */
enum xdpb_look {
	XDPB_LOOK_NOWHERE,
	XDPB_LOOK_TO_FIRST,   /* far lookup */
	XDPB_LOOK_TO_ALL,     /* supposing that the far ones miss */
	XDPB_LOOK_TO_BUCKETS, /* on llvm: without the elements of lookups that often miss */
	XDPB_LOOK_IN_DEPTH,   /* to the first that may lead further, and on once it is fetched */
	/* To all, where a lookup gives the whole burst a value that one packet has found. */
	XDPB_LOOK_BY_SAMPLES,
};

enum {
	/* Cache misses cannot overlap in a shorter burst. */
	XDPB_LOOK_MIN_BURST = 4,
	/* A longer loop in the slice would cost more than the cache miss behind it. */
	XDPB_LOOK_LOOP_BUDGET = 16,

	XDPB_LOOK_TRIAL_BURSTS = 2 * 12,
	XDPB_LOOK_MAX_LOSSES = 3,
	XDPB_LOOK_PERIOD = 2048,
	/* The first periods are only their trials, so that the choice is soon made. */
	XDPB_LOOK_SHORT_PERIODS = 8,

	XDPB_LOOK_CHALLENGER_START = XDPB_LOOK_TRIAL_BURSTS + 64,
	XDPB_LOOK_LONG_TRIAL_END = XDPB_LOOK_CHALLENGER_START + 512,
	XDPB_LOOK_LONG_TRIAL_PERIODS = 13, /* a prime, so that each challenger has its turn */
};

/* One worker's. Starts as zeros. */
struct xdpb_look_choice {
	alignas(64) uint32_t bursts; /* in this period */
	uint32_t periods;
	uint32_t look;
	uint32_t challenger;
	uint32_t losses; /* the challenger's */
	bool was_close;  /* in one of its bursts */
	bool is_in_long_trial;
	uint64_t start; /* of a burst in a trial */
	/* For a full burst, at the pace of the trial's last one, or of a long trial's last few. */
	uint64_t cycles;
	uint64_t cycles_to_beat;
};

/* One for each CPU, to be given to free(). NULL without memory. */
static inline struct xdpb_look_choice *
xdpb_look_choices_create(uint32_t cpus)
{
	size_t size = cpus * sizeof(struct xdpb_look_choice);
	struct xdpb_look_choice *choices = aligned_alloc(alignof(struct xdpb_look_choice), size);

	return choices != NULL ? memset(choices, 0, size) : NULL;
}

static inline uint64_t
xdpb_look_clock(void)
{
#ifdef XDPB_BITCODE
	return __builtin_readcyclecounter(); /* DPDK's is in assembly */
#else
	return rte_rdtsc();
#endif
}

static inline bool
xdpb_look_is_in_trial(const struct xdpb_look_choice *choice)
{
	return choice->bursts < XDPB_LOOK_TRIAL_BURSTS || choice->is_in_long_trial;
}

/*
 * What to do in a burst of at least XDPB_LOOK_MIN_BURST: one of so many choices, of which the first
 * is XDPB_LOOK_NOWHERE. xdpb_look_end() must follow it.
 */
static inline uint32_t
xdpb_look_begin(struct xdpb_look_choice *choice, uint32_t choices)
{
	if (!xdpb_look_is_in_trial(choice))
		return choice->look;
	choice->start = xdpb_look_clock();
	if (choice->is_in_long_trial)
		return choice->bursts < XDPB_LOOK_CHALLENGER_START ? choice->look
		                                                   : choice->challenger;
	/* In turn, whatever has won meanwhile. */
	choice->challenger = (choice->periods + 1) % choices;
	if (choice->challenger == choice->look)
		choice->challenger = (choice->look + 1) % choices;
	return choice->bursts % 2 != 0 ? choice->challenger : choice->look;
}

/*
 * Counting wins rather than cycles keeps an interrupt from deciding. A wrong choice can take ten
 * times as long, so a trial that is lost ends at once, and a loss by half counts twice.
 */
static inline void
xdpb_look_judge(struct xdpb_look_choice *choice, uint64_t cycles)
{
	const bool is_settled = choice->periods >= XDPB_LOOK_SHORT_PERIODS;

	if (choice->bursts % 2 != 0) {
		choice->losses += (cycles >= choice->cycles) + (cycles >= 2 * choice->cycles);
		choice->was_close |= cycles < choice->cycles + choice->cycles / 3;
	}
	choice->cycles = cycles;
	if (choice->losses > XDPB_LOOK_MAX_LOSSES && is_settled)
		choice->bursts = XDPB_LOOK_TRIAL_BURSTS - 1;
	if (choice->bursts + 1 < XDPB_LOOK_TRIAL_BURSTS)
		return;
	if (choice->losses <= XDPB_LOOK_MAX_LOSSES)
		choice->look = choice->challenger;
	else
		choice->is_in_long_trial = choice->was_close && is_settled &&
		                           choice->periods % XDPB_LOOK_LONG_TRIAL_PERIODS == 0;
	choice->losses = 0;
	choice->was_close = false;
}

/* The averages are of about 16 bursts, and an interrupted one counts as two at most. */
static inline void
xdpb_look_judge_at_length(struct xdpb_look_choice *choice, uint64_t cycles)
{
	if (choice->bursts == XDPB_LOOK_CHALLENGER_START)
		choice->cycles_to_beat = choice->cycles - choice->cycles / 16;
	choice->cycles = (15 * choice->cycles +
	                  (cycles < 2 * choice->cycles ? cycles : 2 * choice->cycles)) /
	                 16;
	if (choice->bursts + 1 < XDPB_LOOK_LONG_TRIAL_END)
		return;
	if (choice->cycles < choice->cycles_to_beat)
		choice->look = choice->challenger;
	choice->is_in_long_trial = false;
}

static inline void
xdpb_look_end(struct xdpb_look_choice *choice, uint32_t packets)
{
	bool is_short = choice->periods < XDPB_LOOK_SHORT_PERIODS;

	if (xdpb_look_is_in_trial(choice)) {
		const uint64_t cycles =
			(xdpb_look_clock() - choice->start) * XDPB_MAX_BURST / packets;

		if (choice->is_in_long_trial)
			xdpb_look_judge_at_length(choice, cycles);
		else
			xdpb_look_judge(choice, cycles);
	}
	if (++choice->bursts == (is_short ? XDPB_LOOK_TRIAL_BURSTS : XDPB_LOOK_PERIOD)) {
		choice->bursts = 0;
		choice->periods++;
	}
}

#endif
