/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ring of records, with the capacity and the positions of the kernel's ring buffer.
 *
 * Producers reserve under a lock and commit without one; there is one consumer at a time. Lengths
 * and states are kept apart from the records, so no bytes that a program writes can mislead the
 * consumer. A record that would wrap runs on into a second half instead.
 */
#ifndef XDPB_MAP_RING_H
#define XDPB_MAP_RING_H

#include <stdalign.h>

#include "map/events.h"
#include "map/spin.h"

struct xdpb_ring {
	alignas(64) struct xdpb_spin lock;
	uint64_t produced;
	uint64_t lost;
	uint64_t size; /* a power of two */
	uint8_t *data;
	uint32_t *headers; /* one for each 8 bytes of data */
	alignas(64) uint64_t consumed;
	uint64_t lost_reported;
};

void *xdpb_ring_reserve(struct xdpb_ring *ring, uint64_t size);
void xdpb_ring_commit(struct xdpb_ring *ring, const void *record, bool discard);

/* A map with rings. A ring buffer has one, and a perf array one for each slot that a CPU owns. */
struct xdpb_ring_map {
	struct xdpb_map map;
	struct xdpb_ring *rings;
	uint32_t ring_count;
	uint32_t next_ring; /* where the consumer starts, so that a busy ring starves no other */
};

int xdpb_ring_map_init(struct xdpb_map *map, uint32_t ring_count, uint64_t ring_size);

#endif
