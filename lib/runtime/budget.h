/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop turns that an object's packets start with.
 *
 * With the whole budget, a program that spins takes many seconds for a burst, and far longer for
 * a cpumap ring. So if an object that is on its way out takes too long, its packets start with a
 * reduced budget. One that loops for longer is aborted and counted as usual.
 */
#ifndef XDPB_RUNTIME_BUDGET_H
#define XDPB_RUNTIME_BUDGET_H

#include <xdpburst_internal.h>

#include "common/clock.h"

#define XDPB_BURST_WAIT_NS (XDPB_BURST_WAIT_MS * (XDPB_NS_PER_SECOND / 1000))

struct xdpb_budget {
	uint32_t turns; /* which generated code reads; relaxed atomic, as it orders nothing */
	uint32_t whole;
	uint32_t reductions;
};

/* From any thread. It stays reduced until each call with true has had its call with false. */
void xdpb_budget_reduce(struct xdpb_budget *budget, bool reduce);

/* Whether a wait that began at that xdpb_clock_ns() has lasted so long that budgets are reduced. */
bool xdpb_wait_is_overdue(uint64_t start_ns);

/* xdpb_rcu_synchronize(), which reduces the budgets if it takes long. */
void xdpb_budgets_wait_for_bursts(struct xdpb_budget *const *budgets, uint32_t count);

static inline void
xdpb_budget_wait_for_bursts(struct xdpb_budget *budget)
{
	xdpb_budgets_wait_for_bursts(&budget, 1);
}

#endif
