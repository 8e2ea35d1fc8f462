/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The elements of a hash: first those that were freed, then fresh ones in order, so that memory is
 * touched densely. A full LRU evicts by the CLOCK algorithm, which costs lookups no list to update.
 */
#include <rte_common.h>

#include "map/hash.h"
#include "map/memory.h"
#include "map/type.h"

enum {
	/* When full. The map is then smaller than the kernel's, and one bucket in 50 overflows. */
	KEYS_PER_BUCKET = 6,
	LRU_KEYS_PER_BUCKET = 5, /* one in 200: full is the usual state here */
	KEYS_PER_PROMOTION = 64, /* spreads the pauses that moving to huge pages costs */
	PAGES_PER_KEY = 8,       /* of buckets, when that starts */
	CLOCK_STRETCH = 16,
	MAX_SECOND_CHANCES = 4096, /* bounds one insertion's time when every key is in use */
	FIRST_POSITION_STEPS = 64,
};

/* A lookup reads an element's key, and the program then at least the start of its value. */
static void
plan_prefetch(struct xdpb_hash *hash, uint64_t value_offset)
{
	struct xdpb_hash_table *table = &hash->table;

	table->prefetch_reach = RTE_MIN(table->element_size - 1, (uint64_t)RTE_CACHE_LINE_SIZE);
	table->prefetch_value_apart = hash->per_cpu || value_offset > table->prefetch_reach;
}

int
xdpb_hash_pool_init(struct xdpb_hash *hash)
{
	struct xdpb_map *map = &hash->map;
	struct xdpb_hash_table *table = &hash->table;
	uint64_t value_offset = sizeof(struct xdpb_element) + xdpb_round8(map->def.key_size);
	uint64_t value_size = xdpb_round8(map->def.value_size);
	uint32_t spans = hash->per_cpu ? map->cpus : 0;
	uint64_t total = 0;

	hash->spares = hash->per_cpu ? 0 : map->cpus + 1;
	hash->element_count = 1 + hash->spares + map->def.max_entries;
	table->bucket_count =
		map->def.max_entries / (hash->lru ? LRU_KEYS_PER_BUCKET : KEYS_PER_BUCKET) + 1;
	table->element_size = value_offset + (hash->per_cpu ? 0 : value_size);

	uint64_t span = xdpb_memory_span(hash->element_count, value_size);
	uint64_t buckets =
		xdpb_memory_place(&total, table->bucket_count, sizeof(struct xdpb_bucket));
	uint64_t writers =
		xdpb_memory_place(&total, map->cpus + 1, sizeof(struct xdpb_hash_writer));
	uint64_t elements = xdpb_memory_place(&total, hash->element_count, table->element_size);
	uint64_t links = xdpb_memory_place(&total, hash->element_count, sizeof(*table->links));
	uint64_t order = xdpb_memory_place(&total, map->def.max_entries, sizeof(uint32_t));
	uint64_t values = xdpb_memory_place(&total, spans, span);
	int err = xdpb_memory_reserve(map, total);

	if (err != 0)
		return err;
	table->buckets = (struct xdpb_bucket *)(map->memory + buckets);
	hash->writers = (struct xdpb_hash_writer *)(map->memory + writers);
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

/*
 * Keys scatter over the buckets, each on a page of its own while they are few, and then cost a TLB
 * miss each. So huge pages come early, at up to eight times the buckets' memory until then.
 */
static void
promote_buckets(const struct xdpb_hash *hash, uint64_t keys)
{
	uint64_t size = hash->table.bucket_count * sizeof(struct xdpb_bucket);
	uint64_t enough = size / XDPB_SMALL_PAGE / PAGES_PER_KEY;

	if (keys < enough || (keys - enough) % KEYS_PER_PROMOTION != 0)
		return;

	uint64_t offset = (keys - enough) / KEYS_PER_PROMOTION * XDPB_HUGE_PAGE;

	if (offset + XDPB_HUGE_PAGE <= size)
		xdpb_memory_promote(&hash->map, offset, 2 * PAGES_PER_KEY);
}

static uint32_t
get_unused(struct xdpb_hash *hash)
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
	__atomic_store_n(&hash->count, hash->count + 1, __ATOMIC_RELAXED);
	hash->first_position = RTE_MIN(hash->first_position, links->position);
	xdpb_spin_unlock(&hash->pool_lock);
	if (fresh)
		promote_buckets(hash, links->position);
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

/* Each writer takes a range of the LRU clock, and prefetches the buckets of its victims. */
static void
claim_stretch(struct xdpb_hash *hash, struct xdpb_hash_writer *writer)
{
	const struct xdpb_hash_table *table = &hash->table;
	uint32_t stretches = (hash->element_count + CLOCK_STRETCH - 1) / CLOCK_STRETCH;

	writer->hand =
		__atomic_fetch_add(&hash->clock, 1, __ATOMIC_RELAXED) % stretches * CLOCK_STRETCH;
	writer->hand_end = RTE_MIN(writer->hand + CLOCK_STRETCH, hash->element_count);
	for (uint32_t number = writer->hand; number < writer->hand_end; number++) {
		const struct xdpb_element *element = xdpb_hash_element(table, number);
		uint32_t home = __atomic_load_n(&element->home, __ATOMIC_RELAXED);

		if (home != 0 && __atomic_load_n(&element->idle, __ATOMIC_RELAXED) != 0)
			__builtin_prefetch(&table->buckets[home - 1], 1);
	}
}

/* We hold one bucket already, so waiting for the victim's could deadlock. */
static bool
try_evict(struct xdpb_hash *hash, const struct xdpb_bucket *locked, uint32_t number)
{
	const struct xdpb_element *element = xdpb_hash_element(&hash->table, number);
	uint32_t home = __atomic_load_n(&element->home, __ATOMIC_RELAXED);

	if (home == 0)
		return false;

	struct xdpb_bucket *bucket = &hash->table.buckets[home - 1];

	if (bucket != locked && !xdpb_spin_try(&bucket->lock))
		return false;

	bool still_there = __atomic_load_n(&element->home, __ATOMIC_RELAXED) == home;

	if (still_there)
		xdpb_hash_unlink(hash, bucket, number);
	if (bucket != locked)
		xdpb_spin_unlock(&bucket->lock);
	return still_there;
}

/* Moves the hand by one element. Returns that element if it was evicted, else 0. */
static uint32_t
tick(struct xdpb_hash *hash, const struct xdpb_bucket *locked, struct xdpb_hash_writer *writer,
     bool second_chance)
{
	if (writer->hand == writer->hand_end)
		claim_stretch(hash, writer);

	uint32_t number = writer->hand++;
	struct xdpb_element *element = xdpb_hash_element(&hash->table, number);

	if (second_chance && __atomic_load_n(&element->idle, __ATOMIC_RELAXED) == 0) {
		__atomic_store_n(&element->idle, 1, __ATOMIC_RELAXED);
		return 0;
	}
	if (!try_evict(hash, locked, number))
		return 0;
	xdpb_map_count_one(&writer->evictions);
	return number;
}

uint32_t
xdpb_hash_pool_get(struct xdpb_hash *hash, struct xdpb_bucket *locked,
                   struct xdpb_hash_writer *writer)
{
	for (uint64_t ticks = 0;; ticks++) {
		uint32_t number = 0;

		if (__atomic_load_n(&hash->count, __ATOMIC_RELAXED) < hash->map.def.max_entries)
			number = get_unused(hash);
		else if (hash->lru)
			number = tick(hash, locked, writer, ticks < MAX_SECOND_CHANCES);
		if (number != 0 || !hash->lru)
			return number;
	}
}
