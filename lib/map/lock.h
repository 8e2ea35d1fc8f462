/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The locks behind bpf_spin_lock() and BPF_F_LOCK.
 *
 * A program could overwrite the word in its value, so that word is never used: its address picks
 * a lock from a table. Values share locks, so a thread must hold at most one, and must not write
 * to a map while it does.
 */
#ifndef XDPB_MAP_LOCK_H
#define XDPB_MAP_LOCK_H

#include <stdalign.h>

#include "map/spin.h"

enum {
	XDPB_STRIPE_BITS = 10,
};

struct xdpb_stripe {
	alignas(64) struct xdpb_spin spin;
};

extern struct xdpb_stripe xdpb_stripes[1 << XDPB_STRIPE_BITS];

/* Fibonacci hashing spreads values of any stride. */
XDPB_INLINE uint64_t
xdpb_stripe_index(const void *field)
{
	return (uintptr_t)field * UINT64_C(0x9e3779b97f4a7c15) >> (64 - XDPB_STRIPE_BITS);
}

/* `field` is the address of the value's struct bpf_spin_lock. */
XDPB_INLINE void
xdpb_value_lock(const void *field)
{
	xdpb_spin_lock(&xdpb_stripes[xdpb_stripe_index(field)].spin);
}

XDPB_INLINE void
xdpb_value_unlock(const void *field)
{
	xdpb_spin_unlock(&xdpb_stripes[xdpb_stripe_index(field)].spin);
}

#endif
