/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tables of timers, and the way to them from the address of a value.
 *
 * The process has one sorted list of the maps with timers. Control threads change it under a lock.
 * Workers search it without one, and search again if its version has changed meanwhile.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/error.h"
#include "common/rcu.h"
#include "map/hash.h"
#include "map/memory.h"
#include "map/timer_queue.h"
#include "map/type.h"
#include "map/writes.h"

enum {
	MAX_TABLES = 1 << 18
};

struct range {
	uintptr_t start;
	uintptr_t end;
	struct xdpb_timers *timers;
};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct range *ranges; /* falling, as the addresses of new mappings do; never moved */
static uint32_t range_count;
static uint32_t version; /* odd during a change */

static void *
reserve(uint64_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memory != MAP_FAILED ? memory : NULL;
}

/* The position of the first range that starts at or below the address. */
static uint32_t
search(uintptr_t address, uint32_t count)
{
	uint32_t low = 0;

	while (low < count) {
		const uint32_t middle = (low + count) / 2;

		if (__atomic_load_n(&ranges[middle].start, __ATOMIC_ACQUIRE) <= address)
			count = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct xdpb_timers *
table_around(uintptr_t address)
{
	for (;; sched_yield()) {
		const uint32_t before = __atomic_load_n(&version, __ATOMIC_ACQUIRE);
		const uint32_t count = __atomic_load_n(&range_count, __ATOMIC_ACQUIRE);
		const uint32_t at = search(address, count);
		struct xdpb_timers *timers = NULL;

		if (at < count && address < __atomic_load_n(&ranges[at].end, __ATOMIC_ACQUIRE))
			timers = __atomic_load_n(&ranges[at].timers, __ATOMIC_ACQUIRE);
		if (before % 2 == 0 && __atomic_load_n(&version, __ATOMIC_RELAXED) == before)
			return timers;
	}
}

struct xdpb_timer_ref
xdpb_timer_find(const void *field)
{
	struct xdpb_timers *timers = table_around((uintptr_t)field);

	if (timers == NULL)
		return (struct xdpb_timer_ref){0};

	const uint64_t offset = (uint64_t)((const uint8_t *)field - timers->values);

	if (offset % timers->stride != timers->map->def.timer_offset)
		return (struct xdpb_timer_ref){0};
	return (struct xdpb_timer_ref){timers, (uint32_t)(offset / timers->stride)};
}

/* A worker that sees one of these stores also sees the odd version before it. */
static void
store_range(uint32_t position, struct range range)
{
	__atomic_store_n(&ranges[position].start, range.start, __ATOMIC_RELEASE);
	__atomic_store_n(&ranges[position].end, range.end, __ATOMIC_RELEASE);
	__atomic_store_n(&ranges[position].timers, range.timers, __ATOMIC_RELEASE);
}

static void
next_version(void)
{
	__atomic_store_n(&version, version + 1, __ATOMIC_RELEASE);
}

static bool
add_to_list(struct xdpb_timers *timers)
{
	const uintptr_t start = (uintptr_t)timers->values;

	pthread_mutex_lock(&list_lock);
	if (ranges == NULL)
		ranges = reserve(MAX_TABLES * sizeof(*ranges));

	const bool has_room = ranges != NULL && range_count < MAX_TABLES;

	if (has_room) {
		const uint32_t at = search(start, range_count);

		next_version();
		for (uint32_t i = range_count; i > at; i--)
			store_range(i, ranges[i - 1]);
		store_range(at, (struct range){start, start + (timers->count * timers->stride),
		                               timers});
		__atomic_store_n(&range_count, range_count + 1, __ATOMIC_RELEASE);
		next_version();
	}
	pthread_mutex_unlock(&list_lock);
	return has_room;
}

static void
remove_from_list(const struct xdpb_timers *timers)
{
	pthread_mutex_lock(&list_lock);
	next_version();
	for (uint32_t i = search((uintptr_t)timers->values, range_count); i + 1 < range_count; i++)
		store_range(i, ranges[i + 1]);
	__atomic_store_n(&range_count, range_count - 1, __ATOMIC_RELEASE);
	next_version();
	pthread_mutex_unlock(&list_lock);
}

static uint64_t
size_of(const struct xdpb_timers *timers)
{
	return (uint64_t)timers->count * sizeof(*timers->items);
}

static void
free_table(struct xdpb_timers *timers)
{
	if (timers->items != NULL)
		munmap(timers->items, size_of(timers));
	free(timers);
}

int
xdpb_timers_create(struct xdpb_map *map)
{
	const bool is_hash = xdpb_map_has(map, XDPB_MAP_HASH);
	const struct xdpb_array_layout *layout =
		is_hash ? &xdpb_hash_table_of(map)->values : &map->array;
	struct xdpb_timers *timers = malloc(sizeof(*timers));

	if (timers == NULL)
		return xdpb_fail_memory();
	*timers = (struct xdpb_timers){
		.map = map,
		.values = layout->values,
		.stride = layout->stride,
		.count = is_hash ? xdpb_hash_table_of(map)->element_count : map->def.max_entries,
	};
	timers->items = reserve(size_of(timers));
	if (timers->items == NULL || !add_to_list(timers)) {
		free_table(timers);
		return xdpb_fail(ENOMEM, "there is no memory for its timers");
	}
	madvise(timers->items, size_of(timers), MADV_NOHUGEPAGE);
	if (is_hash)
		xdpb_memory_expect_dense((uint8_t *)timers->items, size_of(timers));
	if ((map->def.flags & BPF_F_NO_PREALLOC) == 0)
		map->promised += size_of(timers);
	map->timers = timers;
	xdpb_map_allow_program_writes(map, XDPB_MAP_VALUES);
	return 0;
}

/* With NULL, whichever queue has them. */
static void
leave_queue(struct xdpb_timers *timers, const struct xdpb_timer_queue *queue)
{
	for (uint32_t i = 0; (i = xdpb_timers_next(timers, i, UINT32_MAX)) != UINT32_MAX; i++) {
		struct xdpb_timer *timer = &timers->items[i];

		xdpb_spin_lock(&timer->lock);
		if (queue == NULL || timer->queue == queue) {
			xdpb_timer_dequeue(timer);
			timer->queue = NULL;
		}
		xdpb_spin_unlock(&timer->lock);
	}
}

void
xdpb_timers_leave_queue(struct xdpb_timer_queue *queue)
{
	pthread_mutex_lock(&list_lock);
	for (uint32_t i = 0; i < range_count; i++)
		leave_queue(ranges[i].timers, queue);
	pthread_mutex_unlock(&list_lock);
}

void
xdpb_timer_queue_release(struct xdpb_timer_queue *queue)
{
	xdpb_timers_leave_queue(queue);
	free(queue->heap.items);
}

void
xdpb_timers_destroy(struct xdpb_timers *timers)
{
	if (timers == NULL)
		return;
	if (__atomic_load_n(&timers->used, __ATOMIC_RELAXED) != 0) {
		/* No packet can reach the map, but a callback that has started can. */
		xdpb_timers_stop(timers->map);
		xdpb_rcu_synchronize();
		leave_queue(timers, NULL);
	}
	remove_from_list(timers);
	xdpb_timers_free_names(timers);
	free_table(timers);
}
