/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/ring.h"

#include <limits.h>
#include <unistd.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "common/clock.h"
#include "common/error.h"
#include "map/bytes.h"
#include "map/memory.h"

#define HEADER_BUSY ((uint32_t)BPF_RINGBUF_BUSY_BIT)
#define HEADER_DISCARDED ((uint32_t)BPF_RINGBUF_DISCARD_BIT)
#define MAX_RECORD (HEADER_DISCARDED - 1)
#define COMMIT_WAIT_NS (XDPB_NS_PER_SECOND / 10000)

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
	int err = xdpb_memory_reserve_pages(map, total);

	if (err != 0)
		return err;
	owner->rings = (struct xdpb_ring *)(map->memory + rings);
	owner->ring_count = ring_count;
	/* Much of the reservation is never touched, such as the rings of CPUs with no worker. */
	map->promised = ring_size;
	for (uint64_t i = 0; i < ring_count; i++) {
		struct xdpb_ring *ring = &owner->rings[i];

		ring->size = ring_size;
		ring->consumed = &ring->private_consumed;
		ring->data = map->memory + data + i * 2 * ring_size;
		ring->headers = (uint32_t *)(map->memory + headers) + i * header_count;
		xdpb_memory_expect_dense(ring->data, ring_size);
	}
	return 0;
}

/* The kernel's header, which lies before each record of a ring that is mapped. */
static uint32_t *
shown_header(const struct xdpb_ring *ring, uint64_t offset)
{
	return (uint32_t *)(ring->data + offset - BPF_RINGBUF_HDR_SZ);
}

XDPB_INLINE void *
reserve(struct xdpb_ring *ring, uint64_t size, const uint64_t *consumed)
{
	/* Pairs with the consumer's release: it has finished with the bytes that we hand out. */
	const uint64_t used = ring->produced - __atomic_load_n(consumed, __ATOMIC_ACQUIRE);
	const uint64_t offset = ring->produced & (ring->size - 1);

	if (size > MAX_RECORD || used >= ring->size || used + footprint(size) >= ring->size) {
		__atomic_store_n(&ring->lost, ring->lost + 1, __ATOMIC_RELAXED);
		return NULL;
	}
	__atomic_store_n(header_at(ring, offset), size | HEADER_BUSY, __ATOMIC_RELAXED);
	__atomic_store_n(&ring->produced, ring->produced + footprint(size), __ATOMIC_RELEASE);
	return ring->data + offset;
}

static __rte_noinline void *
reserve_in_view(struct xdpb_ring *ring, uint64_t size)
{
	uint8_t *record = reserve(ring, size, ring->consumed);

	if (record != NULL) {
		__atomic_store_n(shown_header(ring, record - ring->data), size | HEADER_BUSY,
		                 __ATOMIC_RELAXED);
		__atomic_store_n(ring->view->produced, ring->produced, __ATOMIC_RELEASE);
	}
	return record;
}

void *
xdpb_ring_reserve(struct xdpb_ring *ring, uint64_t size)
{
	xdpb_spin_lock(&ring->lock);

	void *record = unlikely(ring->view != NULL) ? reserve_in_view(ring, size)
	                                            : reserve(ring, size, &ring->private_consumed);
	xdpb_spin_unlock(&ring->lock);
	return record;
}

/*
 * The kernel maps the data twice, which one file cannot do. Readers look for what has wrapped in
 * either half, so it is copied.
 */
static void
show(const struct xdpb_ring *ring, uint64_t offset, uint32_t header)
{
	uint8_t *start = ring->data - BPF_RINGBUF_HDR_SZ;
	const uint64_t end = offset + footprint(header & MAX_RECORD);

	if (end > ring->size)
		memcpy(start, start + ring->size, end - ring->size);
	/* Either a reader that has caught up sees this, or we see its position. */
	__atomic_store_n(shown_header(ring, offset), header, __ATOMIC_SEQ_CST);
}

static bool
wants_wakeup(const struct xdpb_ring *ring, uint64_t offset, uint64_t flags)
{
	if ((flags & (BPF_RB_FORCE_WAKEUP | BPF_RB_NO_WAKEUP)) != 0)
		return (flags & BPF_RB_FORCE_WAKEUP) != 0;
	return (__atomic_load_n(ring->consumed, __ATOMIC_SEQ_CST) & (ring->size - 1)) == offset;
}

static __rte_noinline void
commit_in_view(const struct xdpb_ring *ring, uint64_t offset, uint32_t header, uint64_t flags)
{
	show(ring, offset, header);
	if (wants_wakeup(ring, offset, flags))
		xdpb_wakeup_request(&ring->view->wakeup);
}

void
xdpb_ring_commit(struct xdpb_ring *ring, void *record, bool discard, uint64_t wakeup_flags)
{
	const uint64_t offset = (uint8_t *)record - ring->data;
	const bool is_mapped = ring->view != NULL;
	uint32_t header = __atomic_load_n(header_at(ring, offset), __ATOMIC_RELAXED) & MAX_RECORD;

	if (discard)
		header |= HEADER_DISCARDED;
	__atomic_store_n(header_at(ring, offset), header, __ATOMIC_RELEASE);
	if (unlikely(is_mapped))
		commit_in_view(ring, offset, header, wakeup_flags);
}

/* The wait is short, since a program may need the lock again before it commits. */
static bool
wait_for_commits(const struct xdpb_ring *ring)
{
	const uint64_t deadline_ns = xdpb_clock_ns() + COMMIT_WAIT_NS;

	for (uint64_t position = *ring->consumed; position < ring->produced;) {
		const uint32_t header = __atomic_load_n(
			header_at(ring, position & (ring->size - 1)), __ATOMIC_ACQUIRE);

		if ((header & HEADER_BUSY) == 0)
			position += footprint(header & MAX_RECORD);
		else if (xdpb_clock_ns() > deadline_ns)
			return false;
	}
	return true;
}

static void
move_records(struct xdpb_ring *ring, uint8_t *file, struct xdpb_ring_view *view)
{
	const uint64_t page = getpagesize();
	const uint8_t *old = ring->data;

	ring->view = view;
	ring->data = file + (2 * page) + BPF_RINGBUF_HDR_SZ;
	for (uint64_t position = ring->private_consumed; position < ring->produced;) {
		const uint64_t offset = position & (ring->size - 1);
		const uint32_t header = *header_at(ring, offset);

		memcpy(ring->data + offset, old + offset, header & MAX_RECORD);
		show(ring, offset, header);
		position += footprint(header & MAX_RECORD);
	}
	view->produced = (uint64_t *)(file + page);
	*view->produced = ring->produced;
	*(uint64_t *)file = ring->private_consumed;
	/* Pairs with xdpb_ringbuf_query(), which takes no lock. */
	__atomic_store_n(&ring->consumed, (uint64_t *)file, __ATOMIC_RELEASE);
	view->wakeup.consumed = ring->consumed;
	view->wakeup.produced = &ring->produced;
}

bool
xdpb_ring_move(struct xdpb_ring *ring, uint8_t *file, struct xdpb_ring_view *view)
{
	xdpb_spin_lock(&ring->lock);

	const bool is_idle = wait_for_commits(ring);
	if (is_idle)
		move_records(ring, file, view);
	xdpb_spin_unlock(&ring->lock);
	return is_idle;
}

/* Then its producer has yet to write to the ring, which must not come round to there. */
static bool
is_being_shown(const struct xdpb_ring *ring, uint64_t offset)
{
	return (__atomic_load_n(shown_header(ring, offset), __ATOMIC_ACQUIRE) & HEADER_BUSY) != 0;
}

static uint32_t
consume_ring(struct xdpb_ring *ring, uint32_t slot, xdpb_record_fn fn, void *context,
             uint32_t limit)
{
	const uint64_t end = __atomic_load_n(&ring->produced, __ATOMIC_ACQUIRE);
	const bool is_mapped = ring->view != NULL;
	uint32_t records = 0;

	while (ring->private_consumed < end && records < limit) {
		uint64_t offset = ring->private_consumed & (ring->size - 1);
		uint32_t header = __atomic_load_n(header_at(ring, offset), __ATOMIC_ACQUIRE);
		uint64_t next = ring->private_consumed + footprint(header & MAX_RECORD);

		if ((header & HEADER_BUSY) != 0 ||
		    (unlikely(is_mapped) && is_being_shown(ring, offset)))
			break;
		if ((header & HEADER_DISCARDED) == 0) {
			fn(context, slot, ring->data + offset, header);
			records++;
		}
		__atomic_store_n(&ring->private_consumed, next, __ATOMIC_RELEASE);
		if (unlikely(is_mapped))
			__atomic_store_n(ring->consumed, next, __ATOMIC_RELEASE);
	}
	return records;
}

/* A client's position counts only if it is where a record starts. Otherwise all are dropped. */
void
xdpb_ring_take_back(struct xdpb_ring *ring)
{
	const uint64_t given = __atomic_load_n(ring->consumed, __ATOMIC_ACQUIRE);
	const uint64_t end = __atomic_load_n(&ring->produced, __ATOMIC_ACQUIRE);
	uint64_t position = end - given < ring->size && given % 8 == 0 ? given : end + 1;

	while (position < end)
		position += footprint(__atomic_load_n(header_at(ring, position & (ring->size - 1)),
		                                      __ATOMIC_RELAXED) &
		                      MAX_RECORD);
	ring->private_consumed = position == end ? given : end;
	__atomic_store_n(ring->consumed, ring->private_consumed, __ATOMIC_RELEASE);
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

	if (!holds_events(map))
		return 0;

	uint64_t lost = __atomic_load_n(&owner->lost_by_clients, __ATOMIC_RELAXED);
	for (uint32_t i = 0; i < owner->ring_count; i++)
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

	for (uint32_t i = 0; !owner->is_lent && i < owner->ring_count; i++) {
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
