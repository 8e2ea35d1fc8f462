/* SPDX-License-Identifier: BSD-3-Clause */
/* HASH, PERCPU_HASH, LRU_HASH and LRU_PERCPU_HASH. hash_read.h explains who races with whom. */
#include <sched.h>

#include <rte_common.h>

#include "common/error.h"
#include "map/contents.h"
#include "map/hash_write.h"
#include "map/memory.h"

enum {
	MAX_ENTRIES = 1 << 27,
	KERNEL_ELEMENT_HEADER = 48,
	/* The cursor of bpf_for_each_map_elem() is the last element, then the next position. */
	CURSOR_NEXT = sizeof(uint32_t),
	/* A reader that writers have overtaken this often takes the bucket's lock. */
	UNLOCKED_TRIES = 8,
};

_Static_assert(MAX_ENTRIES + XDPB_MAP_MAX_CPUS + 2 <= 1 << XDPB_SLOT_NUMBER_BITS,
               "a slot holds the number of any element");

/* A search of one bucket by a reader. */
struct reading {
	struct xdpb_bucket *bucket;
	uint32_t version;
	bool locked;
};

static struct reading
begin_read(const struct xdpb_hash_table *table, uint32_t hash, bool lock)
{
	if (lock) {
		struct xdpb_bucket *bucket = xdpb_hash_lock(table, hash);

		return (struct reading){bucket, bucket->version, true};
	}
	for (;;) {
		union xdpb_hash_extent extent = xdpb_hash_extent(table);
		struct xdpb_bucket *bucket = xdpb_hash_bucket(table, extent, hash);
		uint32_t version = __atomic_load_n(&bucket->version, __ATOMIC_ACQUIRE);

		/* A later split changes the version. */
		if (xdpb_hash_bucket(table, xdpb_hash_extent(table), hash) == bucket)
			return (struct reading){bucket, version, false};
	}
}

/* Whether no element has left the bucket since begin_read(). */
static bool
end_read(struct reading reading)
{
	bool steady = !xdpb_bucket_changed(reading.bucket, reading.version);

	if (reading.locked)
		xdpb_spin_unlock(&reading.bucket->lock);
	return steady;
}

void *
xdpb_hash_lookup_slowly(const struct xdpb_map *map, uint64_t digest, const void *bytes,
                        uint32_t cpu)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, map->def.key_size);
	for (;;) {
		struct reading reading = begin_read(table, xdpb_digest_hash(digest), false);
		struct xdpb_found found = xdpb_hash_search(
			table, reading.bucket, xdpb_digest_tag(digest), &key, reading.version);

		if (found.number != 0)
			return xdpb_hash_use(table, found.number, &key, cpu);
		if (end_read(reading))
			return NULL;
	}
}

uint32_t
xdpb_hash_lock_key(const struct xdpb_map *map, const void *bytes, struct xdpb_bucket **bucket)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, map->def.key_size);

	uint64_t digest = xdpb_digest(&table->seed, &key);

	*bucket = xdpb_hash_lock(table, xdpb_digest_hash(digest));
	return xdpb_hash_search(table, *bucket, xdpb_digest_tag(digest), &key, (*bucket)->version)
	        .number;
}

static int
hash_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
           const void *referent)
{
	(void)referent;
	return map->update(map, key, value, flags, map->cpus);
}

/* It does not refresh an LRU entry, and never gives the value of a key that reused the element. */
static int
hash_read(struct xdpb_map *map, const void *bytes, void *value, uint64_t flags)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, map->def.key_size);

	uint64_t digest = xdpb_digest(&table->seed, &key);

	for (uint32_t tries = 0;; tries++) {
		struct reading reading =
			begin_read(table, xdpb_digest_hash(digest), tries >= UNLOCKED_TRIES);
		struct xdpb_found found = xdpb_hash_search(
			table, reading.bucket, xdpb_digest_tag(digest), &key, reading.version);

		if (found.number != 0)
			xdpb_value_read(map, xdpb_hash_value(table, found.number, 0),
			                table->values.cpu_stride, value, flags);
		if (end_read(reading))
			return found.number != 0 ? 0 : -ENOENT;
	}
}

static int
hash_take(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_bucket *bucket;
	uint32_t number = xdpb_hash_lock_key(map, key, &bucket);

	if (number != 0) {
		if (value != NULL)
			xdpb_value_read(map, xdpb_hash_value(table, number, 0),
			                table->values.cpu_stride, value, flags);
		xdpb_hash_unlink(table, bucket, number);
		if (map->timers != NULL)
			xdpb_timer_reset(map->timers, number);
		xdpb_hash_pool_put(xdpb_hash_of(map), number);
	}
	xdpb_spin_unlock(&bucket->lock);
	return number != 0 ? 0 : -ENOENT;
}

static int
hash_remove(struct xdpb_map *map, const void *key)
{
	return hash_take(map, key, NULL, 0);
}

/* The element of the key that has this position, or 0. */
static uint32_t
element_at(const struct xdpb_hash *hash, uint32_t position)
{
	uint32_t number = __atomic_load_n(&hash->order[position], __ATOMIC_ACQUIRE);

	return number != XDPB_HASH_IN_TRANSIT ? number : 0;
}

static uint32_t
hash_in(const struct xdpb_hash *hash, uint32_t number)
{
	return __atomic_load_n(&xdpb_hash_element(&hash->table, number)->hash, __ATOMIC_ACQUIRE);
}

/* False if no key has the position. Any element may be reused for another key as it is read. */
static bool
copy_key_at(const struct xdpb_hash *hash, uint32_t position, void *key)
{
	for (uint32_t tries = 0;; tries++) {
		uint32_t number = element_at(hash, position);

		if (number == 0)
			return false;

		uint32_t hash_value = hash_in(hash, number);

		/* A writer is in the midst of a change, and may have been preempted. */
		if (hash_value == 0) {
			if (tries >= UNLOCKED_TRIES)
				sched_yield();
			continue;
		}

		struct reading reading =
			begin_read(&hash->table, hash_value, tries >= UNLOCKED_TRIES);

		number = element_at(hash, position);

		bool in_bucket = hash_in(hash, number) == hash_value;

		xdpb_copy_torn(key, xdpb_hash_element(&hash->table, number)->key,
		               hash->map.def.key_size);

		bool in_place = element_at(hash, position) == number;

		if (end_read(reading) && in_bucket && in_place)
			return true;
	}
}

static bool
has_position(const struct xdpb_hash *hash, uint32_t position)
{
	return position < __atomic_load_n(&hash->positions, __ATOMIC_RELAXED);
}

static int
hash_scan(struct xdpb_map *map, uint32_t *position, void *key)
{
	while (has_position(xdpb_hash_of(map), *position))
		if (copy_key_at(xdpb_hash_of(map), (*position)++, key))
			return 0;
	return -ENOENT;
}

bool
xdpb_hash_peek(struct xdpb_map *map, uint32_t *position, void *key, void *value)
{
	const struct xdpb_hash *hash = xdpb_hash_of(map);
	uint32_t number = 0;

	while (number == 0 && has_position(hash, *position))
		number = element_at(hash, (*position)++);
	if (number == 0)
		return false;
	xdpb_copy_torn(key, xdpb_hash_element(&hash->table, number)->key, map->def.key_size);
	xdpb_value_read(map, xdpb_hash_value(&hash->table, number, 0),
	                hash->table.values.cpu_stride, value, 0);
	return true;
}

static uint32_t
position_after(struct xdpb_hash *hash, const void *key)
{
	const struct xdpb_hash_table *table = &hash->table;
	struct xdpb_bucket *bucket;
	uint32_t position = 0;

	if (key != NULL) {
		uint32_t number = xdpb_hash_lock_key(&hash->map, key, &bucket);

		if (number != 0)
			position = table->links[number].position + 1;
		xdpb_spin_unlock(&bucket->lock);
	}
	return position != 0 ? position : xdpb_hash_pool_first(hash);
}

static int
hash_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	uint32_t position = position_after(xdpb_hash_of(map), key);

	return hash_scan(map, &position, next_key);
}

static void *
hash_next_value(struct xdpb_map *map, void *cursor, uint32_t cpu)
{
	uint32_t position = xdpb_load32((uint8_t *)cursor + CURSOR_NEXT);
	uint32_t number = 0;

	while (number == 0 && has_position(xdpb_hash_of(map), position))
		number = element_at(xdpb_hash_of(map), position++);
	if (number == 0)
		return NULL;
	xdpb_store32(cursor, number);
	xdpb_store32((uint8_t *)cursor + CURSOR_NEXT, position);
	return xdpb_hash_value(xdpb_hash_table_of(map), number, cpu);
}

static const void *
hash_cursor_key(const struct xdpb_map *map, const void *cursor)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t number = xdpb_load32(cursor);

	return xdpb_hash_element(table, number < table->element_count ? number : 0)->key;
}

static uint64_t
hash_count(const struct xdpb_map *map)
{
	return __atomic_load_n(&((const struct xdpb_hash *)map)->count, __ATOMIC_RELAXED);
}

static struct xdpb_map_usage
hash_usage(const struct xdpb_map *map)
{
	const struct xdpb_hash_writer *writers = ((const struct xdpb_hash *)map)->writers;
	struct xdpb_map_usage usage = {.entries = hash_count(map)};

	for (uint32_t i = 0; i <= map->cpus; i++) {
		usage.evictions += __atomic_load_n(&writers[i].evictions, __ATOMIC_RELAXED);
		usage.refusals += __atomic_load_n(&writers[i].refusals, __ATOMIC_RELAXED);
	}
	return usage;
}

static uint64_t
hash_footprint(const struct xdpb_map *map)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint64_t keys = hash_count(map);
	uint64_t apart = table->values.cpu_stride != 0 ? table->values.stride : 0;

	/* However few the buckets are, they are then in other cores' caches. */
	if (xdpb_hash_clock_is_shared((const struct xdpb_hash *)map))
		return UINT64_MAX;
	return RTE_MIN(keys, xdpb_hash_bucket_count(table)) * sizeof(struct xdpb_bucket) +
	       keys * (table->element_size + apart);
}

static bool
hash_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	const struct xdpb_memory_items keys = {
		.start = table->elements,
		.count = table->element_count,
		.stride = table->element_size,
		.from = sizeof(struct xdpb_element),
		.to = sizeof(struct xdpb_element) + map->def.key_size,
	};

	return xdpb_memory_within(&keys, address, size) ||
	       xdpb_value_within(map, &table->values, table->element_count, address, size);
}

static int
hash_check(const struct xdpb_map_def *def)
{
	uint32_t size_limit = XDPB_KMALLOC_MAX - KERNEL_ELEMENT_HEADER - 1;

	if ((uint64_t)def->key_size + def->value_size > size_limit)
		return xdpb_fail(E2BIG, "a key and its value can have at most %u bytes",
		                 size_limit);
	if (def->max_entries > MAX_ENTRIES)
		return xdpb_fail(E2BIG, "max_entries is %u, and can be at most %d",
		                 def->max_entries, MAX_ENTRIES);
	return 0;
}

static int
hash_init(struct xdpb_map *map)
{
	struct xdpb_hash *hash = xdpb_hash_of(map);
	/* No result depends on the seed, so it stays random even with BPF_F_ZERO_SEED. */
	int err = xdpb_digest_seed_init(&hash->table.seed);

	if (err != 0)
		return err;
	if ((map->def.flags & BPF_F_NO_COMMON_LRU) != 0)
		map->def.max_entries = RTE_ALIGN_MUL_CEIL(map->def.max_entries, map->cpus);
	hash->per_cpu = xdpb_map_has(map, XDPB_MAP_PER_CPU);
	hash->lru = xdpb_map_has(map, XDPB_MAP_LRU);
	xdpb_hash_choose_calls(map);
	return xdpb_hash_pool_init(hash);
}

const struct xdpb_map_ops xdpb_hash_ops = {
	.size = sizeof(struct xdpb_hash),
	.check = hash_check,
	.init = hash_init,
	.remove = hash_remove,
	.next_value = hash_next_value,
	.cursor_key = hash_cursor_key,
	.count = hash_count,
	.footprint = hash_footprint,
	.owns = hash_owns,
	.read = hash_read,
	.write = hash_write,
	.take = hash_take,
	.next_key = hash_next_key,
	.scan = hash_scan,
	.usage = hash_usage,
};
