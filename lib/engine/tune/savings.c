/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/savings.h"

#include <rte_common.h>

#include "common/clock.h"

#define MIN_PRICE_NS (8 * (uint64_t)XDPB_NS_PER_SECOND)
#define MAX_SAVINGS_NS (4 * MIN_PRICE_NS)

enum {
	PRICE_FACTOR = 10,
	SEVERAL = 3,
};

/* The clock may have started a moment ago, so the savings are added to it. */
bool
xdpb_savings_allow(const struct xdpb_savings *savings, uint64_t now_ns)
{
	return savings->paid_until_ns <= now_ns + MAX_SAVINGS_NS;
}

bool
xdpb_savings_are_drained(const struct xdpb_savings *savings, uint64_t now_ns)
{
	return savings->compilations >= SEVERAL &&
	       savings->paid_until_ns > now_ns + MAX_SAVINGS_NS / 2;
}

void
xdpb_savings_charge(struct xdpb_savings *savings, uint64_t start_ns, uint64_t cpu_ns)
{
	if (savings->paid_until_ns <= start_ns)
		*savings = (struct xdpb_savings){.paid_until_ns = start_ns};
	savings->paid_until_ns += RTE_MAX(MIN_PRICE_NS, PRICE_FACTOR * cpu_ns);
	savings->compilations++;
}
