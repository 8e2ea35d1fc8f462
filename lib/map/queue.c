/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * QUEUE and STACK: one ring, popped from either end.
 *
 * Pushes and pops hold the lock. A peek holds none: the ring has a slot to spare, so a push never
 * writes a value that is in it, and the peek tries again if the contents changed meanwhile.
 */

#include <rte_common.h>

#include "common/error.h"
#include "map/contents.h"
#include "map/memory.h"
#include "map/spin.h"
#include "map/torn.h"
#include "map/type.h"

struct contents {
	_Alignas(uint64_t) uint32_t oldest;
	uint32_t count;
};

struct queue {
	struct xdpb_map map;
	_Alignas(64) struct xdpb_spin lock;
	struct contents contents;
	uint64_t version;
	uint64_t departed; /* values that have left at the oldest end, and so the oldest's number */
	uint64_t evictions;
	uint64_t refusals;
};

/* The slot `steps` after the oldest, for at most one turn of the ring. */
static uint32_t
slot_after(const struct xdpb_map *map, struct contents contents, uint32_t steps)
{
	uint64_t slot = (uint64_t)contents.oldest + steps;

	return slot > map->def.max_entries ? slot - map->def.max_entries - 1 : slot;
}

static uint8_t *
value_at(const struct xdpb_map *map, uint64_t slot)
{
	return map->memory + slot * map->def.value_size;
}

static void
drop_oldest(struct queue *queue, struct contents *contents)
{
	contents->oldest = slot_after(&queue->map, *contents, 1);
	queue->departed++;
}

static void
publish(struct queue *queue, struct contents contents)
{
	__atomic_store(&queue->contents, &contents, __ATOMIC_RELEASE);
	__atomic_store_n(&queue->version, queue->version + 1, __ATOMIC_RELEASE);
	/* Pairs with the fence in queue_peek(): the next push's bytes follow the version. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

XDPB_INLINE int
copy_next(const struct xdpb_map *map, struct contents contents, void *value)
{
	uint32_t steps = map->def.type == BPF_MAP_TYPE_STACK ? contents.count - 1 : 0;

	if (contents.count == 0) {
		memset(value, 0, map->def.value_size);
		return -ENOENT;
	}
	xdpb_copy(value, value_at(map, slot_after(map, contents, steps)), map->def.value_size);
	return 0;
}

static int
queue_push(struct xdpb_map *map, const void *value, uint64_t flags)
{
	struct queue *queue = (struct queue *)map;

	if (flags != BPF_ANY && flags != BPF_EXIST)
		return -EINVAL;
	xdpb_spin_lock(&queue->lock);

	struct contents contents = queue->contents;
	bool full = contents.count == map->def.max_entries;

	if (full)
		xdpb_map_count_one(flags == BPF_EXIST ? &queue->evictions : &queue->refusals);
	if (full && flags != BPF_EXIST) {
		xdpb_spin_unlock(&queue->lock);
		return -E2BIG;
	}
	xdpb_copy(value_at(map, slot_after(map, contents, contents.count)), value,
	          map->def.value_size);
	if (full)
		drop_oldest(queue, &contents);
	else
		contents.count++;
	publish(queue, contents);
	xdpb_spin_unlock(&queue->lock);
	return 0;
}

static int
queue_pop(struct xdpb_map *map, void *value)
{
	struct queue *queue = (struct queue *)map;

	xdpb_spin_lock(&queue->lock);

	struct contents contents = queue->contents;
	int err = copy_next(map, contents, value);

	if (err == 0) {
		if (map->def.type == BPF_MAP_TYPE_QUEUE)
			drop_oldest(queue, &contents);
		contents.count--;
		publish(queue, contents);
	}
	xdpb_spin_unlock(&queue->lock);
	return err;
}

static int
queue_peek(struct xdpb_map *map, void *value)
{
	struct queue *queue = (struct queue *)map;
	struct contents contents;
	uint64_t version;
	int err;

	do {
		version = __atomic_load_n(&queue->version, __ATOMIC_ACQUIRE);
		__atomic_load(&queue->contents, &contents, __ATOMIC_ACQUIRE);
		XDPB_MAY_TEAR(err = copy_next(map, contents, value));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (__atomic_load_n(&queue->version, __ATOMIC_RELAXED) != version);
	return err;
}

bool
xdpb_queue_read(struct xdpb_map *map, struct xdpb_queue_cursor *cursor, void *value)
{
	struct queue *queue = (struct queue *)map;

	xdpb_spin_lock(&queue->lock);

	uint64_t end = queue->departed + queue->contents.count;

	cursor->end = cursor->started ? RTE_MIN(cursor->end, end) : end;
	cursor->next = RTE_MAX(cursor->next, queue->departed);
	cursor->started = true;

	bool present = cursor->next < cursor->end;

	if (present) {
		uint32_t steps = (uint32_t)(cursor->next++ - queue->departed);

		xdpb_copy(value, value_at(map, slot_after(map, queue->contents, steps)),
		          map->def.value_size);
	}
	xdpb_spin_unlock(&queue->lock);
	return present;
}

static struct xdpb_map_usage
queue_usage(const struct xdpb_map *map)
{
	const struct queue *queue = (const struct queue *)map;
	struct contents contents;

	__atomic_load(&queue->contents, &contents, __ATOMIC_RELAXED);
	return (struct xdpb_map_usage){
		.entries = contents.count,
		.evictions = __atomic_load_n(&queue->evictions, __ATOMIC_RELAXED),
		.refusals = __atomic_load_n(&queue->refusals, __ATOMIC_RELAXED),
	};
}

static int
queue_check(const struct xdpb_map_def *def)
{
	if (def->value_size > XDPB_KMALLOC_MAX)
		return xdpb_fail(E2BIG, "a value can have at most %u bytes", XDPB_KMALLOC_MAX);
	return 0;
}

static int
queue_init(struct xdpb_map *map)
{
	uint64_t size = xdpb_memory_span((uint64_t)map->def.max_entries + 1, map->def.value_size);
	int err = xdpb_memory_reserve(map, size);

	if (err == 0)
		xdpb_memory_expect_dense(map->memory, size);
	return err;
}

const struct xdpb_map_ops xdpb_queue_ops = {
	.size = sizeof(struct queue),
	.check = queue_check,
	.init = queue_init,
	.push = queue_push,
	.pop = queue_pop,
	.peek = queue_peek,
	.usage = queue_usage,
	.refusal = EINVAL,
};
