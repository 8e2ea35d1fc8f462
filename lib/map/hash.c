/* SPDX-License-Identifier: BSD-3-Clause */
/* HASH, PERCPU_HASH, LRU_HASH and LRU_PERCPU_HASH. hash_read.h explains who races with whom. */
#include "map/hash.h"

#include <rte_common.h>

#include "common/error.h"
#include "map/memory.h"
#include "map/type.h"
#include "map/value.h"

enum {
	MAX_ENTRIES = 1 << 27,
	KERNEL_ELEMENT_HEADER = 48,
	/* The cursor of bpf_for_each_map_elem() is the last element, then the next position. */
	CURSOR_NEXT = sizeof(uint32_t),
};

/* An update. The control plane's `cpu` is the map's `cpus`, and its value has every CPU's slot. */
struct update {
	const void *key;
	const void *value;
	uint64_t flags;
	uint32_t cpu;
};

static struct xdpb_hash *
hash_of(struct xdpb_map *map)
{
	return (struct xdpb_hash *)map;
}

static bool
version_changed(const struct xdpb_bucket *bucket, uint32_t version)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&bucket->version, __ATOMIC_RELAXED) != version;
}

/* The key's element, or 0. Without the lock, a miss counts only if the version is unchanged. */
XDPB_INLINE uint32_t
search(const struct xdpb_hash_table *table, struct xdpb_probe probe, const void *key,
       uint32_t key_size, uint32_t version)
{
	const struct xdpb_bucket *bucket = probe.bucket;
	uint32_t number;

	for (uint32_t left = xdpb_bucket_match(bucket, probe.tag); left != 0; left &= left - 1) {
		number = __atomic_load_n(&bucket->slots[__builtin_ctz(left)], __ATOMIC_ACQUIRE);
		if (xdpb_bytes_equal(xdpb_hash_element(table, number)->key, key, key_size))
			return number;
	}
	number = __atomic_load_n(&bucket->overflow, __ATOMIC_ACQUIRE);
	while (number != 0 && !version_changed(bucket, version)) {
		const struct xdpb_element *element = xdpb_hash_element(table, number);

		if (xdpb_bytes_equal(element->key, key, key_size))
			return number;
		number = __atomic_load_n(&element->next, __ATOMIC_ACQUIRE);
	}
	return 0;
}

void *
xdpb_hash_lookup_slowly(const struct xdpb_map *map, struct xdpb_probe probe, const void *key,
                        uint32_t cpu)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t version;
	uint32_t number;

	do {
		version = __atomic_load_n(&probe.bucket->version, __ATOMIC_ACQUIRE);
		number = search(table, probe, key, map->def.key_size, version);
	} while (number == 0 && version_changed(probe.bucket, version));
	if (number == 0)
		return NULL;
	xdpb_element_touch(xdpb_hash_element(table, number));
	return xdpb_hash_value(table, number, cpu);
}

/* Locks the key's bucket, and returns its element or 0. */
XDPB_INLINE uint32_t
lock_key(const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
         struct xdpb_probe *probe)
{
	*probe = xdpb_hash_probe(table, key, key_size);
	xdpb_spin_lock(&probe->bucket->lock);
	return search(table, *probe, key, key_size, probe->bucket->version);
}

/* A free slot keeps its number for readers that saw the tag, so only tagged slots count. */
static int
slot_of(const struct xdpb_bucket *bucket, uint32_t number)
{
	uint32_t matches = 0;

#pragma GCC unroll 11
	for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++)
		matches |= (uint32_t)(bucket->slots[slot] == number) << slot;
	return __builtin_ffs((int)(matches & ~xdpb_bucket_match(bucket, 0))) - 1;
}

static uint32_t *
chain_link_to(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t number)
{
	uint32_t *link = &bucket->overflow;

	while (*link != number)
		link = &xdpb_hash_element(table, *link)->next;
	return link;
}

/* Puts `successor` in the place of an element, or nothing if it is 0. */
XDPB_INLINE void
supplant(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t number,
         uint32_t successor)
{
	struct xdpb_element *element = xdpb_hash_element(table, number);
	int slot = slot_of(bucket, number);

	if (slot >= 0 && successor != 0) {
		__atomic_store_n(&bucket->slots[slot], successor, __ATOMIC_RELEASE);
	} else if (slot >= 0) {
		__atomic_store_n(&bucket->tags[slot], 0, __ATOMIC_RELAXED);
	} else {
		if (successor != 0)
			__atomic_store_n(&xdpb_hash_element(table, successor)->next, element->next,
			                 __ATOMIC_RELEASE);
		__atomic_store_n(chain_link_to(table, bucket, number),
		                 successor != 0 ? successor : element->next, __ATOMIC_RELEASE);
	}
	__atomic_store_n(&element->home, 0, __ATOMIC_RELEASE);
	__atomic_store_n(&bucket->version, bucket->version + 1, __ATOMIC_RELEASE);
	/* Pairs with version_changed(): whoever sees the element reused sees the new version. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

void
xdpb_hash_unlink(struct xdpb_hash *hash, struct xdpb_bucket *bucket, uint32_t number)
{
	supplant(&hash->head.table, bucket, number, 0);
}

static void
link_element(const struct xdpb_hash_table *table, struct xdpb_probe probe, uint32_t number)
{
	struct xdpb_bucket *bucket = probe.bucket;
	uint32_t free_slots = xdpb_bucket_match(bucket, 0);

	if (free_slots != 0) {
		int slot = __builtin_ctz(free_slots);

		__atomic_store_n(&bucket->slots[slot], number, __ATOMIC_RELEASE);
		__atomic_store_n(&bucket->tags[slot], probe.tag, __ATOMIC_RELEASE);
	} else {
		__atomic_store_n(&xdpb_hash_element(table, number)->next, bucket->overflow,
		                 __ATOMIC_RELEASE);
		__atomic_store_n(&bucket->overflow, number, __ATOMIC_RELEASE);
	}
}

XDPB_INLINE void
store_value(const struct xdpb_hash *hash, uint32_t number, const struct update *update)
{
	const struct xdpb_map *map = &hash->head.map;
	const struct xdpb_hash_table *table = &hash->head.table;

	if (update->cpu == map->cpus || (update->flags & BPF_F_LOCK) != 0)
		xdpb_value_write(map, xdpb_hash_value(table, number, 0), table->values.cpu_stride,
		                 update->value, update->flags);
	else
		xdpb_copy(xdpb_hash_value(table, number, update->cpu), update->value,
		          map->def.value_size);
}

/* Fills an element that is about to enter the bucket. */
XDPB_INLINE struct xdpb_element *
fill(const struct xdpb_hash *hash, const struct xdpb_bucket *bucket, uint32_t number,
     const struct update *update, bool idle)
{
	const struct xdpb_hash_table *table = &hash->head.table;
	struct xdpb_element *element = xdpb_hash_element(table, number);

	xdpb_copy(element->key, update->key, hash->head.map.def.key_size);
	store_value(hash, number, update);
	__atomic_store_n(&element->idle, idle, __ATOMIC_RELAXED);
	__atomic_store_n(&element->home, bucket - table->buckets + 1, __ATOMIC_RELEASE);
	return element;
}

static int
insert(struct xdpb_hash *hash, struct xdpb_probe probe, const struct update *update)
{
	const struct xdpb_map *map = &hash->head.map;
	const struct xdpb_hash_table *table = &hash->head.table;
	uint32_t number = xdpb_hash_pool_get(hash, probe.bucket, &hash->writers[update->cpu]);

	if (number == 0)
		return -E2BIG;
	fill(hash, probe.bucket, number, update, hash->lru);
	if (hash->per_cpu && update->cpu != map->cpus) {
		for (uint32_t cpu = 0; cpu < map->cpus; cpu++) {
			if (cpu != update->cpu)
				memset(xdpb_hash_value(table, number, cpu), 0,
				       table->values.stride);
		}
	}
	link_element(table, probe, number);
	return 0;
}

/* As in the kernel, the key moves to a new element and older pointers keep the old value. */
static void
replace(struct xdpb_hash *hash, struct xdpb_bucket *bucket, uint32_t old,
        const struct update *update)
{
	const struct xdpb_hash_table *table = &hash->head.table;
	struct xdpb_hash_writer *writer = &hash->writers[update->cpu];
	uint32_t number = writer->spare != 0 ? writer->spare : 1 + update->cpu;
	uint32_t position = xdpb_hash_element(table, old)->position;

	fill(hash, bucket, number, update, false)->position = position;
	__atomic_store_n(&hash->order[position], number, __ATOMIC_RELEASE);
	supplant(table, bucket, old, number);
	writer->spare = old;
}

XDPB_INLINE int
update_sized(struct xdpb_hash *hash, const struct update *update, uint32_t key_size)
{
	const struct xdpb_hash_table *table = &hash->head.table;
	struct xdpb_probe probe;

	if (!xdpb_value_flags_valid(&hash->head.map, update->flags))
		return -EINVAL;

	uint32_t number = lock_key(table, update->key, key_size, &probe);
	int error = xdpb_map_check_presence(update->flags, number != 0);

	if (error == 0 && number == 0) {
		error = insert(hash, probe, update);
	} else if (error == 0 && (hash->per_cpu || (update->flags & BPF_F_LOCK) != 0)) {
		store_value(hash, number, update);
		xdpb_element_touch(xdpb_hash_element(table, number));
	} else if (error == 0) {
		replace(hash, probe.bucket, number, update);
	}
	xdpb_spin_unlock(&probe.bucket->lock);
	return error;
}

/* A lookup and an update for one key size. */
#define DEFINE_SIZED(name, key_size)                                                        \
	static void *lookup_##name(struct xdpb_map *map, const void *key, uint32_t cpu)     \
	{                                                                                   \
		return xdpb_hash_lookup(map, key, key_size, cpu);                           \
	}                                                                                   \
	static int update_##name(struct xdpb_map *map, const void *key, const void *value,  \
	                         uint64_t flags, uint32_t cpu)                              \
	{                                                                                   \
		return update_sized(hash_of(map), &(struct update){key, value, flags, cpu}, \
		                    key_size);                                              \
	}

/* Ports, addresses, prefixes and flows, for IPv4 and IPv6. */
#define COMMON_KEY_SIZES(X) X(2) X(4) X(6) X(8) X(12) X(16) X(20) X(24) X(32) X(36) X(40)
#define DEFINE_COMMON(size) DEFINE_SIZED(size, size)
#define LIST_COMMON(size) [size] = {lookup_##size, update_##size},

DEFINE_SIZED(any, map->def.key_size)
COMMON_KEY_SIZES(DEFINE_COMMON)

static const struct {
	xdpb_map_lookup_fn lookup;
	xdpb_map_update_fn update;
} by_key_size[] = {COMMON_KEY_SIZES(LIST_COMMON)};

static int
hash_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
           const void *referent)
{
	(void)referent;
	return map->update(map, key, value, flags, map->cpus);
}

/* A control lookup is no use of the key, and gives no value of a key that took its element. */
static int
hash_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_probe probe = xdpb_hash_probe(table, key, map->def.key_size);
	uint32_t version;
	uint32_t number;

	do {
		version = __atomic_load_n(&probe.bucket->version, __ATOMIC_ACQUIRE);
		number = search(table, probe, key, map->def.key_size, version);
		if (number != 0)
			xdpb_value_read(map, xdpb_hash_value(table, number, 0),
			                table->values.cpu_stride, value, flags);
	} while (version_changed(probe.bucket, version));
	return number != 0 ? 0 : -ENOENT;
}

static int
hash_take(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_probe probe;
	uint32_t number = lock_key(table, key, map->def.key_size, &probe);

	if (number != 0) {
		if (value != NULL)
			xdpb_value_read(map, xdpb_hash_value(table, number, 0),
			                table->values.cpu_stride, value, flags);
		xdpb_hash_unlink(hash_of(map), probe.bucket, number);
		xdpb_hash_pool_put(hash_of(map), number);
	}
	xdpb_spin_unlock(&probe.bucket->lock);
	return number != 0 ? 0 : -ENOENT;
}

static int
hash_remove(struct xdpb_map *map, const void *key)
{
	return hash_take(map, key, NULL, 0);
}

/* The first element in a bucket at or after `*position`, which is moved to it. 0 for none. */
static uint32_t
element_from(const struct xdpb_hash *hash, uint32_t *position, uint32_t *home)
{
	while (*position < __atomic_load_n(&hash->positions, __ATOMIC_RELAXED)) {
		uint32_t number = __atomic_load_n(&hash->order[*position], __ATOMIC_ACQUIRE);

		*home = __atomic_load_n(&xdpb_hash_element(&hash->head.table, number)->home,
		                        __ATOMIC_ACQUIRE);
		if (*home != 0)
			return number;
		/* If the key was replaced just now, its new element is there already. */
		if (__atomic_load_n(&hash->order[*position], __ATOMIC_ACQUIRE) == number)
			++*position;
	}
	return 0;
}

static uint32_t
position_after(struct xdpb_hash *hash, const void *key)
{
	const struct xdpb_hash_table *table = &hash->head.table;
	struct xdpb_probe probe;
	uint32_t position = 0;

	if (key != NULL) {
		uint32_t number = lock_key(table, key, hash->head.map.def.key_size, &probe);

		if (number != 0)
			position = xdpb_hash_element(table, number)->position + 1;
		xdpb_spin_unlock(&probe.bucket->lock);
	}
	return position != 0 ? position : xdpb_hash_pool_first(hash);
}

static int
hash_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t position = position_after(hash_of(map), key);
	bool copied = false;

	while (!copied) {
		uint32_t home;
		uint32_t number = element_from(hash_of(map), &position, &home);

		if (number == 0)
			return -ENOENT;

		const struct xdpb_element *element = xdpb_hash_element(table, number);

		xdpb_spin_lock(&table->buckets[home - 1].lock);
		copied = __atomic_load_n(&element->home, __ATOMIC_RELAXED) == home &&
		         element->position == position;
		if (copied)
			memcpy(next_key, element->key, map->def.key_size);
		xdpb_spin_unlock(&table->buckets[home - 1].lock);
	}
	return 0;
}

static void *
hash_next_value(struct xdpb_map *map, void *cursor, uint32_t cpu)
{
	uint32_t position = xdpb_load32((uint8_t *)cursor + CURSOR_NEXT);
	uint32_t home;
	uint32_t number = element_from(hash_of(map), &position, &home);

	if (number == 0)
		return NULL;
	xdpb_store32(cursor, number);
	xdpb_store32((uint8_t *)cursor + CURSOR_NEXT, position + 1);
	return xdpb_hash_value(xdpb_hash_table_of(map), number, cpu);
}

static const void *
hash_cursor_key(const struct xdpb_map *map, const void *cursor)
{
	const struct xdpb_hash *hash = (const struct xdpb_hash *)map;
	uint32_t number = xdpb_load32(cursor);

	return xdpb_hash_element(&hash->head.table, number < hash->element_count ? number : 0)->key;
}

static uint64_t
hash_count(const struct xdpb_map *map)
{
	return __atomic_load_n(&((const struct xdpb_hash *)map)->count, __ATOMIC_RELAXED);
}

static void
hash_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	(void)cpu;
	__builtin_prefetch(xdpb_hash_probe(xdpb_hash_table_of(map), key, map->def.key_size).bucket);
}

static bool
hash_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	const struct xdpb_hash *hash = (const struct xdpb_hash *)map;
	const struct xdpb_hash_table *table = &hash->head.table;
	const struct xdpb_memory_items keys = {
		.start = table->elements,
		.count = hash->element_count,
		.stride = table->element_size,
		.from = sizeof(struct xdpb_element),
		.to = sizeof(struct xdpb_element) + map->def.key_size,
	};

	return xdpb_memory_within(&keys, address, size) ||
	       xdpb_value_within(map, &table->values, hash->element_count, address, size);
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
	struct xdpb_hash *hash = hash_of(map);
	uint32_t key_size = map->def.key_size;
	bool common = key_size < RTE_DIM(by_key_size) && by_key_size[key_size].lookup != NULL;
	int error = xdpb_digest_seed_init(&hash->head.table.seed,
	                                  (map->def.flags & BPF_F_ZERO_SEED) != 0);

	if (error != 0)
		return error;
	if ((map->def.flags & BPF_F_NO_COMMON_LRU) != 0)
		map->def.max_entries = RTE_ALIGN_MUL_CEIL(map->def.max_entries, map->cpus);
	hash->per_cpu = xdpb_map_has(map, XDPB_MAP_PER_CPU);
	hash->lru = xdpb_map_has(map, XDPB_MAP_LRU);
	map->lookup = common ? by_key_size[key_size].lookup : lookup_any;
	map->update = common ? by_key_size[key_size].update : update_any;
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
	.prefetch = hash_prefetch,
	.owns = hash_owns,
	.read = hash_read,
	.write = hash_write,
	.take = hash_take,
	.next_key = hash_next_key,
};
