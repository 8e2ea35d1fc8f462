/* SPDX-License-Identifier: BSD-3-Clause */
#include "helper/fast_clock.h"

#include <rte_cycles.h>

#include "common/clock.h"

enum {
	SPAN_NS = 10 * 1000,
	RATE_WINDOW_NS = 10 * 1000 * 1000,
	/* The rate is taken this part too low, which is more than NTP can slew the clock. */
	RATE_MARGIN = 512,
};

/* The window's cycles enclose its nanoseconds, so an interruption can only lower the rate. */
static void
measure_rate(struct xdpb_fast_clock *clock)
{
	const struct xdpb_reading *start = &clock->rate_start;
	const struct xdpb_reading *end = &clock->anchor;

	clock->span = 0;
	if (start->ns != 0 && end->cycles > start->cycles) {
		uint64_t rate = (uint64_t)(((unsigned __int128)(end->ns - start->ns) << 32) /
		                           (end->cycles - start->cycles));

		clock->ns_per_cycle = rate - rate / RATE_MARGIN;
		clock->span = rate != 0 ? ((uint64_t)SPAN_NS << 32) / rate : 0;
	}
	clock->rate_start.cycles = rte_rdtsc_precise();
	clock->rate_start.ns = xdpb_clock_ns();
}

uint64_t
xdpb_fast_clock_anchor(struct xdpb_fast_clock *clock, uint64_t cycles)
{
	clock->anchor.ns = xdpb_clock_ns();
	clock->anchor.cycles = rte_rdtsc();
	if (clock->anchor.ns - clock->rate_start.ns >= RATE_WINDOW_NS)
		measure_rate(clock);
	/* After an interruption the two readings do not belong together. */
	if (clock->anchor.cycles - cycles > clock->span / 16)
		clock->anchor.cycles -= clock->span;
	return clock->anchor.ns;
}
