/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The clocks that programs read: the machine's, moved ahead where restored maps hold later times.
 *
 * The fast clock is CLOCK_MONOTONIC for one thread, at a third of the cost: for 10 microseconds
 * after each real reading, it goes by the CPU's cycle counter. It runs a little slow in between, so
 * it never gets ahead of the real clock. It lags by some tens of nanoseconds, and never goes back.
 */
#ifndef XDPB_HELPER_FAST_CLOCK_H
#define XDPB_HELPER_FAST_CLOCK_H

#include <stdint.h>
#include <time.h>

/* In nanoseconds. CLOCK_MONOTONIC and its coarse form share one offset; wall clocks have none. */
uint64_t xdpb_program_clock(clockid_t clock);
uint64_t xdpb_program_clock_offset(clockid_t clock);

/*
 * Raises the offset of CLOCK_MONOTONIC or CLOCK_BOOTTIME to at least this. It is the process's,
 * since objects pass their maps on to one another.
 */
void xdpb_program_clock_advance(clockid_t clock, uint64_t offset_ns);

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
	uint64_t offset; /* that the anchor includes */
	struct xdpb_reading rate_start;
	/* CLOCK_BOOTTIME's lead, with the offsets and without, as of the anchor with these cycles.
	 */
	uint64_t boot_cycles;
	uint64_t boot_lead;
	int64_t real_boot_lead;
};

/* xdpb_fast_clock_read() by the real clock. `cycles` is the counter, just read. */
uint64_t xdpb_fast_clock_anchor(struct xdpb_fast_clock *clock, uint64_t cycles);

static inline uint64_t
xdpb_fast_clock_read(struct xdpb_fast_clock *clock, uint64_t cycles)
{
	const uint64_t elapsed = cycles - clock->anchor.cycles;
	/* The same within the span, but the CPU has it sooner. */
	const uint32_t low_half = (uint32_t)cycles - (uint32_t)clock->anchor.cycles;
	const uint64_t now = clock->anchor.ns + (low_half * clock->ns_per_cycle >> 32);

	if (__builtin_expect(elapsed >= clock->span, 0) ||
	    __builtin_expect(now < clock->last_ns, 0))
		return xdpb_fast_clock_anchor(clock, cycles);
	return clock->last_ns = now;
}

void xdpb_fast_clock_measure_boot(struct xdpb_fast_clock *clock);

/* CLOCK_BOOTTIME, which differs only by the time that the machine has been suspended. */
static inline uint64_t
xdpb_fast_clock_read_boot(struct xdpb_fast_clock *clock, uint64_t cycles)
{
	const uint64_t now = xdpb_fast_clock_read(clock, cycles);

	if (__builtin_expect(clock->boot_cycles != clock->anchor.cycles, 0))
		xdpb_fast_clock_measure_boot(clock);
	return now + clock->boot_lead;
}

#endif
