/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/lock.h"

#include <sched.h>
#include <stdalign.h>

#include <rte_pause.h>

#include "map/spin.h"

enum {
	STRIPE_BITS = 10,
	SPINS_BEFORE_YIELD = 512,
};

static struct {
	alignas(RTE_CACHE_LINE_SIZE) struct xdpb_spin spin;
} stripes[1 << STRIPE_BITS];

void
xdpb_spin_wait(struct xdpb_spin *spin)
{
	for (uint64_t spins = 0;; spins++) {
		if (__atomic_load_n(&spin->held, __ATOMIC_RELAXED) == 0 && xdpb_spin_try(spin))
			return;
		if (spins < SPINS_BEFORE_YIELD)
			rte_pause();
		else
			sched_yield();
	}
}

static struct xdpb_spin *
stripe_of(const void *field)
{
	/* Fibonacci hashing spreads values of any stride. */
	uint64_t mixed = (uintptr_t)field * UINT64_C(0x9e3779b97f4a7c15);

	return &stripes[mixed >> (64 - STRIPE_BITS)].spin;
}

void
xdpb_value_lock(const void *field)
{
	xdpb_spin_lock(stripe_of(field));
}

void
xdpb_value_unlock(const void *field)
{
	xdpb_spin_unlock(stripe_of(field));
}
