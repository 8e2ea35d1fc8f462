/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stands for a NIC and its driver. Every buffer of its pool already holds a 64-byte frame, as after
 * DMA, so receiving only takes mbufs and sets their fields.
 */
#ifndef XDPBURST_APP_BENCH_WIRE_H
#define XDPBURST_APP_BENCH_WIRE_H

#include <rte_mbuf.h>

#include "message.h"

struct wire {
	struct rte_mempool *pool;
	uint32_t frame_length;
	struct rte_mbuf **ring;
	uint32_t ring_slots;
	uint32_t next;
};

/*
 * Mbufs wait in a ring of `ring_slots`, a power of two. With 0 they come straight from the pool's
 * cache, and two threads may receive at once. Call wire_close() even on failure.
 */
enum status wire_open(struct wire *wire, uint32_t ring_slots);
void wire_close(struct wire *wire);

void wire_receive(struct wire *wire, struct rte_mbuf **mbufs, uint32_t count);

/* As a driver with fast free does after sending. */
static inline void
wire_release(const struct wire *wire, struct rte_mbuf **mbufs, uint32_t count)
{
	rte_mempool_put_bulk(wire->pool, (void **)mbufs, count);
}

/* Gives each frame a random source address. */
void wire_spoof(struct rte_mbuf *const *mbufs, uint32_t count, uint64_t *state);

#endif
