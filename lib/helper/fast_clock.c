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

static uint64_t monotonic_offset;
static uint64_t boot_offset;

static uint64_t *
offset_of(clockid_t clock)
{
	return clock == CLOCK_BOOTTIME ? &boot_offset : &monotonic_offset;
}

uint64_t
xdpb_program_clock_offset(clockid_t clock)
{
	return clock == CLOCK_TAI || clock == CLOCK_REALTIME
	               ? 0
	               : __atomic_load_n(offset_of(clock), __ATOMIC_RELAXED);
}

uint64_t
xdpb_program_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return xdpb_timespec_ns(now) + xdpb_program_clock_offset(clock);
}

void
xdpb_program_clock_advance(clockid_t clock, uint64_t offset_ns)
{
	uint64_t seen = xdpb_program_clock_offset(clock);

	while (seen < offset_ns &&
	       !__atomic_compare_exchange_n(offset_of(clock), &seen, offset_ns, false,
	                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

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
	/* Last, so that a change of the offset is not taken for a change of the rate. */
	clock->offset = xdpb_program_clock_offset(CLOCK_MONOTONIC);
	clock->anchor.ns += clock->offset;
	return clock->last_ns = RTE_MAX(clock->last_ns, clock->anchor.ns);
}

/* The lead never shrinks, and no reading makes it seem larger. So the largest so far is the best.
 */
void
xdpb_fast_clock_measure_boot(struct xdpb_fast_clock *clock)
{
	const uint64_t before = xdpb_clock_ns();
	struct timespec boot;

	clock_gettime(CLOCK_BOOTTIME, &boot);

	int64_t lead = (int64_t)(xdpb_timespec_ns(boot) - xdpb_clock_ns());
	/* It is exactly 0 until the first suspension. */
	if (xdpb_timespec_ns(boot) >= before)
		lead = RTE_MAX(lead, 0);
	if (clock->boot_cycles == 0 || lead > clock->real_boot_lead)
		clock->real_boot_lead = lead;
	clock->boot_lead = (uint64_t)clock->real_boot_lead +
	                   xdpb_program_clock_offset(CLOCK_BOOTTIME) - clock->offset;
	clock->boot_cycles = clock->anchor.cycles;
}
