/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A way out of waiting for programs that spin. With its whole loop budget, one burst can take
 * minutes. While anyone in the process is in a hurry, packets start with a small budget instead:
 * one that loops for longer is aborted and counted as usual, and the others notice nothing.
 */
#ifndef XDPB_COMMON_HURRY_H
#define XDPB_COMMON_HURRY_H

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

enum {
	XDPB_HURRIED_LOOP_BUDGET = 1 << 14 /* more turns than a jumbo frame has bytes */
};

/* How many are in a hurry. Relaxed atomic: it orders nothing. */
extern uint32_t xdpb_hurries;

/* Starts or ends the caller's hurry. `*current` is the caller's, and false at first. */
void xdpb_hurry(bool *current, bool wanted);

/* Whether a wait that began at that xdpb_clock_ns() has lasted long enough to hurry. */
static inline bool
xdpb_patience_is_over(uint64_t start_ns)
{
	return xdpb_clock_ns() - start_ns > XDPB_NS_PER_SECOND / 2;
}

#endif
