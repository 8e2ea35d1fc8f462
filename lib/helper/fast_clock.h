/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CLOCK_MONOTONIC for one thread, at a third of the cost: for 10 microseconds after each real
 * reading, it goes by the CPU's cycle counter. It runs a little slow in between, so it never
 * gets ahead of the real clock. It lags by some tens of nanoseconds, and never goes back.
 */
#ifndef XDPB_HELPER_FAST_CLOCK_H
#define XDPB_HELPER_FAST_CLOCK_H

#include <stdint.h>

struct xdpb_reading {
	uint64_t cycles;
	uint64_t ns;
};

/* Ready when zeroed. */
struct xdpb_fast_clock {
	struct xdpb_reading anchor;
	uint64_t span;         /* in cycles; 0 until the counter's rate is known */
	uint64_t ns_per_cycle; /* times 2^32 */
	uint64_t last_ns;
	struct xdpb_reading rate_start;
};

/* Reads the real clock. `cycles` is the counter, just read. */
uint64_t xdpb_fast_clock_anchor(struct xdpb_fast_clock *clock, uint64_t cycles);

static inline uint64_t
xdpb_fast_clock_read(struct xdpb_fast_clock *clock, uint64_t cycles)
{
	uint64_t elapsed = cycles - clock->anchor.cycles;
	uint64_t now = __builtin_expect(elapsed < clock->span, 1)
	                       ? clock->anchor.ns + (elapsed * clock->ns_per_cycle >> 32)
	                       : xdpb_fast_clock_anchor(clock, cycles);

	if (now > clock->last_ns)
		clock->last_ns = now;
	return clock->last_ns;
}

#endif
