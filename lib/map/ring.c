/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/ring.h"

#include <limits.h>

#include <rte_common.h>

#include "common/error.h"
#include "map/bytes.h"
#include "map/memory.h"

#define HEADER_BUSY (UINT32_C(1) << 31)
#define HEADER_DISCARDED (UINT32_C(1) << 30)
#define MAX_RECORD (HEADER_DISCARDED - 1)

/* The room that a record takes, with that of the kernel's header. */
static uint64_t
footprint(uint64_t size)
{
	return xdpb_round8(size) + BPF_RINGBUF_HDR_SZ;
}

static uint32_t *
header_at(const struct xdpb_ring *ring, uint64_t offset)
{
	return &ring->headers[offset / BPF_RINGBUF_HDR_SZ];
}

int
xdpb_ring_map_init(struct xdpb_map *map, uint32_t ring_count, uint64_t ring_size)
{
	struct xdpb_ring_map *owner = (struct xdpb_ring_map *)map;
	uint64_t header_count = ring_size / BPF_RINGBUF_HDR_SZ;
	uint64_t total = 0;
	uint64_t data = xdpb_memory_place(&total, ring_count, 2 * ring_size);
	uint64_t headers = xdpb_memory_place(&total, ring_count * header_count, sizeof(uint32_t));
	uint64_t rings = xdpb_memory_place(&total, ring_count, sizeof(struct xdpb_ring));
	int err = xdpb_memory_reserve(map, total);

	if (err != 0)
		return err;
	owner->rings = (struct xdpb_ring *)(map->memory + rings);
	owner->ring_count = ring_count;
	/* Much of the reservation is never touched, such as the rings of CPUs with no worker. */
	map->promised = ring_size;
	for (uint64_t i = 0; i < ring_count; i++) {
		struct xdpb_ring *ring = &owner->rings[i];

		ring->size = ring_size;
		ring->data = map->memory + data + i * 2 * ring_size;
		ring->headers = (uint32_t *)(map->memory + headers) + i * header_count;
		xdpb_memory_expect_dense(ring->data, ring_size);
	}
	return 0;
}

void *
xdpb_ring_reserve(struct xdpb_ring *ring, uint64_t size)
{
	xdpb_spin_lock(&ring->lock);

	/* Pairs with the consumer's release: it has finished with the bytes that we hand out. */
	uint64_t used = ring->produced - __atomic_load_n(&ring->consumed, __ATOMIC_ACQUIRE);
	uint64_t offset = ring->produced & (ring->size - 1);
	bool fits = size <= MAX_RECORD && used + footprint(size) < ring->size;

	if (fits) {
		__atomic_store_n(header_at(ring, offset), size | HEADER_BUSY, __ATOMIC_RELAXED);
		__atomic_store_n(&ring->produced, ring->produced + footprint(size),
		                 __ATOMIC_RELEASE);
	} else {
		__atomic_store_n(&ring->lost, ring->lost + 1, __ATOMIC_RELAXED);
	}
	xdpb_spin_unlock(&ring->lock);
	return fits ? ring->data + offset : NULL;
}

void
xdpb_ring_commit(struct xdpb_ring *ring, const void *record, bool discard)
{
	uint32_t *header = header_at(ring, (const uint8_t *)record - ring->data);
	uint32_t size = __atomic_load_n(header, __ATOMIC_RELAXED) & MAX_RECORD;

	__atomic_store_n(header, discard ? size | HEADER_DISCARDED : size, __ATOMIC_RELEASE);
}

static uint32_t
consume_ring(struct xdpb_ring *ring, uint32_t slot, xdpb_record_fn fn, void *context,
             uint32_t limit)
{
	uint64_t end = __atomic_load_n(&ring->produced, __ATOMIC_ACQUIRE);
	uint32_t records = 0;

	while (ring->consumed < end && records < limit) {
		uint64_t offset = ring->consumed & (ring->size - 1);
		uint32_t header = __atomic_load_n(header_at(ring, offset), __ATOMIC_ACQUIRE);

		if ((header & HEADER_BUSY) != 0)
			break;
		if ((header & HEADER_DISCARDED) == 0) {
			fn(context, slot, ring->data + offset, header);
			records++;
		}
		__atomic_store_n(&ring->consumed, ring->consumed + footprint(header & MAX_RECORD),
		                 __ATOMIC_RELEASE);
	}
	return records;
}

static bool
holds_events(const struct xdpb_map *map)
{
	return map->unsupported == NULL && (map->def.type == BPF_MAP_TYPE_RINGBUF ||
	                                    map->def.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY);
}

uint64_t
xdpb_events_lost(const struct xdpb_map *map)
{
	const struct xdpb_ring_map *owner = (const struct xdpb_ring_map *)map;
	uint64_t lost = 0;

	for (uint32_t i = 0; holds_events(map) && i < owner->ring_count; i++)
		lost += __atomic_load_n(&owner->rings[i].lost, __ATOMIC_RELAXED);
	return lost;
}

int
xdpb_events_consume(struct xdpb_map *map, xdpb_record_fn fn, void *context, uint32_t limit,
                    uint64_t *lost)
{
	struct xdpb_ring_map *owner = (struct xdpb_ring_map *)map;
	uint32_t records = 0;

	*lost = 0;
	if (!holds_events(map))
		return xdpb_fail(EINVAL, "map '%s' holds no events", map->def.name);

	limit = RTE_MIN(limit, (uint32_t)INT_MAX);
	pthread_mutex_lock(&map->control_lock);

	uint32_t first = owner->next_ring;

	for (uint32_t i = 0; i < owner->ring_count; i++) {
		uint32_t slot = (first + i) % owner->ring_count;
		struct xdpb_ring *ring = &owner->rings[slot];
		uint64_t ever_lost = __atomic_load_n(&ring->lost, __ATOMIC_RELAXED);
		uint32_t taken = consume_ring(ring, slot, fn, context, limit - records);

		records += taken;
		if (taken != 0 && records == limit)
			owner->next_ring = (slot + 1) % owner->ring_count;
		*lost += ever_lost - ring->lost_reported;
		ring->lost_reported = ever_lost;
	}
	pthread_mutex_unlock(&map->control_lock);
	return (int)records;
}
