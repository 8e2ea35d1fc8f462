/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The elements of a hash: first those that were freed, then fresh ones in order, so that memory is
 * touched densely.
 */
#include "map/hash_pool.h"

#include <rte_common.h>

#include "map/hash_clock.h"
#include "map/hash_direct.h"
#include "map/hash_index.h"
#include "map/memory.h"

enum {
	/* The index stays on small pages up to this size, which the TLB covers with ease. */
	SMALL_INDEX = 256 << 10,
	FIRST_POSITION_STEPS = 64,
};

/* Elements that nearly fill whole cache lines would mostly reach into one more. */
static uint64_t
padded(uint64_t size)
{
	const uint64_t lines = RTE_ALIGN_CEIL(size, RTE_CACHE_LINE_SIZE);

	return lines - size <= size / 4 && lines <= 2 * RTE_CACHE_LINE_SIZE ? lines : size;
}

/* A lookup reads an element's key, and the program then at least the start of its value. */
static void
plan_prefetch(struct xdpb_hash *hash, uint64_t value_offset)
{
	struct xdpb_hash_table *table = &hash->table;
	const uint64_t reach = RTE_MIN(table->element_size - 1, (uint64_t)RTE_CACHE_LINE_SIZE);

	table->prefetch_reach = RTE_CACHE_LINE_SIZE % table->element_size != 0 ? reach : 0;
	table->prefetch_value_apart = hash->per_cpu || value_offset > reach;
	table->has_lock = hash->map.def.has_lock;
	table->lock_offset = hash->map.def.lock_offset;
}

int
xdpb_hash_pool_init(struct xdpb_hash *hash)
{
	struct xdpb_map *map = &hash->map;
	struct xdpb_hash_table *table = &hash->table;
	uint64_t value_offset = sizeof(struct xdpb_element) + xdpb_round8(map->def.key_size);
	uint64_t value_size = xdpb_round8(map->def.value_size);
	uint32_t spans = hash->per_cpu ? map->cpus : 0;
	uint32_t direct_bits =
		rte_log2_u32(RTE_MIN(map->def.max_entries, (uint32_t)XDPB_DIRECT_MAX_KEYS) *
	                     XDPB_DIRECT_PLACES_PER_KEY);
	uint64_t total = 0;

	hash->spares = hash->per_cpu ? 0 : map->cpus + 1;
	table->element_count = 1 + hash->spares + map->def.max_entries;
	xdpb_hash_index_init(hash);
	xdpb_hash_clock_init(hash);
	table->element_size = padded(value_offset + (hash->per_cpu ? 0 : value_size));

	uint64_t span = xdpb_memory_span(table->element_count, value_size);
	uint64_t buckets = xdpb_memory_place(&total, hash->max_buckets, sizeof(struct xdpb_bucket));
	uint64_t writers =
		xdpb_memory_place(&total, map->cpus + 1, sizeof(struct xdpb_hash_writer));
	uint64_t direct =
		xdpb_memory_place(&total, hash->lru ? 0 : 1 << direct_bits, sizeof(*hash->direct));
	uint64_t elements = xdpb_memory_place(&total, table->element_count, table->element_size);
	uint64_t links = xdpb_memory_place(&total, table->element_count, sizeof(*table->links));
	uint64_t order = xdpb_memory_place(&total, map->def.max_entries, sizeof(uint32_t));
	uint64_t values = xdpb_memory_place(&total, spans, span);
	int err = xdpb_memory_reserve_growing(map, total, SMALL_INDEX, writers);

	if (err != 0)
		return err;
	table->buckets = (struct xdpb_bucket *)(map->memory + buckets);
	hash->writers = (struct xdpb_hash_writer *)(map->memory + writers);
	hash->direct = hash->lru ? NULL : (uint16_t *)(map->memory + direct);
	hash->direct_shift = 64 - direct_bits;
	table->elements = map->memory + elements;
	table->links = (struct xdpb_element_links *)(map->memory + links);
	hash->order = (uint32_t *)(map->memory + order);
	if (hash->per_cpu)
		table->values = (struct xdpb_array_layout){map->memory + values, value_size, span};
	else
		table->values = (struct xdpb_array_layout){table->elements + value_offset,
		                                           table->element_size, 0};
	plan_prefetch(hash, value_offset);

	xdpb_memory_expect_dense(table->elements, links - elements);
	xdpb_memory_expect_dense(map->memory + links, order - links);
	xdpb_memory_expect_dense(map->memory + order, values - order);
	for (uint32_t cpu = 0; cpu < spans; cpu++)
		xdpb_memory_expect_dense(xdpb_hash_value(table, 0, cpu), span);
	return 0;
}

uint32_t
xdpb_hash_pool_get(struct xdpb_hash *hash)
{
	xdpb_spin_lock(&hash->pool_lock);
	if (hash->count == hash->map.def.max_entries) {
		xdpb_spin_unlock(&hash->pool_lock);
		return 0;
	}

	bool fresh = hash->free_list == 0;
	uint32_t number = fresh ? 1 + hash->spares + hash->positions : hash->free_list;
	struct xdpb_element_links *links = &hash->table.links[number];

	if (fresh) {
		links->position = hash->positions;
		__atomic_store_n(&hash->positions, hash->positions + 1, __ATOMIC_RELAXED);
	} else {
		hash->free_list = links->next;
	}
	__atomic_store_n(&hash->order[links->position], XDPB_HASH_IN_TRANSIT, __ATOMIC_RELAXED);
	/* Pairs with xdpb_hash_refuses(). */
	__atomic_store_n(&hash->count, hash->count + 1, __ATOMIC_RELEASE);
	hash->first_position = RTE_MIN(hash->first_position, links->position);
	xdpb_spin_unlock(&hash->pool_lock);
	return number;
}

void
xdpb_hash_pool_put(struct xdpb_hash *hash, uint32_t number)
{
	struct xdpb_element_links *links = &hash->table.links[number];

	xdpb_spin_lock(&hash->pool_lock);
	__atomic_store_n(&hash->order[links->position], 0, __ATOMIC_RELAXED);
	__atomic_store_n(&links->next, hash->free_list, __ATOMIC_RELEASE);
	hash->free_list = number;
	__atomic_store_n(&hash->count, hash->count - 1, __ATOMIC_RELAXED);
	xdpb_spin_unlock(&hash->pool_lock);
}

uint32_t
xdpb_hash_pool_first(struct xdpb_hash *hash)
{
	xdpb_spin_lock(&hash->pool_lock);

	/* A few steps a call keep "delete the first key until none is left" linear. */
	uint32_t first = hash->first_position;
	uint32_t end = RTE_MIN(hash->positions, first + FIRST_POSITION_STEPS);

	while (first < end && __atomic_load_n(&hash->order[first], __ATOMIC_RELAXED) == 0)
		first++;
	hash->first_position = first;
	xdpb_spin_unlock(&hash->pool_lock);
	return first;
}
