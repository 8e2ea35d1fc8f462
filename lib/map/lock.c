/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/lock.h"

#include <stdalign.h>

#include <rte_common.h>

#include "map/spin.h"

enum {
	STRIPE_BITS = 10,
};

static struct {
	alignas(RTE_CACHE_LINE_SIZE) struct xdpb_spin spin;
} stripes[1 << STRIPE_BITS];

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
