/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings with one consumer, in ordinary memory: they need no name, and no memzone. */
#ifndef XDPB_DATAPATH_RING_H
#define XDPB_DATAPATH_RING_H

#include <stdbool.h>

#include <rte_ring.h>

/* Holds exactly `capacity` elements, each of which starts with an mbuf pointer. */
struct rte_ring *xdpb_ring_create(uint32_t capacity, uint32_t element_size, bool one_producer);

/* Frees the frames in it too. Accepts NULL. */
void xdpb_ring_destroy(struct rte_ring *ring, uint32_t element_size);

/* For any thread. rte_ring_count() and rte_ring_empty() read the indexes without atomics. */
static inline uint32_t
xdpb_ring_depth(const struct rte_ring *ring)
{
	/* In this order the difference is never negative. Pairs with the release of each tail. */
	uint32_t consumed = __atomic_load_n(&ring->cons.tail, __ATOMIC_ACQUIRE);
	uint32_t depth = __atomic_load_n(&ring->prod.tail, __ATOMIC_ACQUIRE) - consumed;

	return RTE_MIN(depth, ring->capacity);
}

#endif
