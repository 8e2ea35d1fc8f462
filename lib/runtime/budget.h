/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop turns that an object's packets start with.
 *
 * With the whole budget, a program that spins takes many seconds for a burst, and far longer for
 * a cpumap ring. So an object that is on its way out and takes too long is hurried: its packets
 * start with a small budget. One that loops for longer is aborted and counted as usual.
 */
#ifndef XDPB_RUNTIME_BUDGET_H
#define XDPB_RUNTIME_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct xdpb_budget {
	uint32_t turns; /* which generated code reads; relaxed atomic, as it orders nothing */
	uint32_t whole;
	uint32_t hurries;
};

/* From any thread. A hurry lasts until each call with true has had its call with false. */
void xdpb_budget_hurry(struct xdpb_budget *budget, bool hurry);

/* Whether a wait that began at that xdpb_clock_ns() has lasted long enough to hurry. */
bool xdpb_patience_is_over(uint64_t start_ns);

/* xdpb_rcu_synchronize(), with a hurry if it takes long. */
void xdpb_budgets_wait_for_bursts(struct xdpb_budget *const *budgets, uint32_t count);

static inline void
xdpb_budget_wait_for_bursts(struct xdpb_budget *budget)
{
	xdpb_budgets_wait_for_bursts(&budget, 1);
}

#endif
