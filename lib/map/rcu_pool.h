/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbered items that are reused only after a grace period. The caller serialises all calls.
 *
 * Programs free items from inside their own RCU section and so can never wait. Freed items gather
 * in a batch, which takes a token, and fresh items serve until that has passed.
 */
#ifndef XDPB_MAP_RCU_POOL_H
#define XDPB_MAP_RCU_POOL_H

#include <stdint.h>

/* Ready when `links` and `capacity` are set and the rest is zero. */
struct xdpb_rcu_pool {
	uint32_t *links;   /* by item: the next on its list; the caller's while it is in use */
	uint32_t capacity; /* items are numbered 1 to capacity - 1 */
	uint32_t used;
	uint32_t free;
	uint32_t waiting; /* for `token` */
	uint32_t retired;
	uint32_t retired_count;
	uint64_t token;
};

/* An item, or 0 if all are in use or wait for a grace period. */
uint32_t xdpb_rcu_pool_get(struct xdpb_rcu_pool *pool);

/* The item must already be out of reach of new readers. */
void xdpb_rcu_pool_put(struct xdpb_rcu_pool *pool, uint32_t item);

#endif
