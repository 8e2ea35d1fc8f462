/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A hash of any kind: its buckets, and the pool of elements that fill them.
 *
 * Which element a key gets, its position in the order of iteration and the LRU's victims all follow
 * from the sequence of operations alone, never from the seed. Locks nest: bucket, then pool or
 * value.
 *
 * A key keeps its position for as long as it is in the map, also when it moves to another element.
 * So a walk by position meets it, whatever happens to other keys.
 */
#ifndef XDPB_MAP_HASH_H
#define XDPB_MAP_HASH_H

#include "map/hash_read.h"

/* In `order`: the position is taken, but its key is on the way in or out. */
#define XDPB_HASH_IN_TRANSIT UINT32_MAX

/* One for each CPU, and a last one for the control plane. */
struct xdpb_hash_writer {
	alignas(64) uint32_t spare; /* takes the new value when a key is replaced */
	uint32_t hand;              /* LRU: the elements [hand, hand_end) are ours to look at */
	uint32_t hand_end;
	uint64_t evictions;
	uint64_t refusals;
};

struct xdpb_hash {
	struct xdpb_map map;
	alignas(64) struct xdpb_hash_table table;
	struct xdpb_hash_writer *writers;
	uint32_t *order; /* by position: an element that is in a bucket, IN_TRANSIT, or 0 if free */
	uint32_t spares;
	uint32_t element_count; /* with the spares and the unused number 0 */
	bool per_cpu;
	bool lru;

	alignas(64) struct xdpb_spin pool_lock;
	uint32_t count;
	uint32_t free_list;
	uint32_t positions;      /* given out so far, each with a fresh element */
	uint32_t first_position; /* none before it is in use */

	alignas(64) uint64_t clock; /* LRU: the stretches of elements handed to writers so far */
};

XDPB_INLINE struct xdpb_hash *
xdpb_hash_of(struct xdpb_map *map)
{
	return (struct xdpb_hash *)map;
}

XDPB_INLINE const struct xdpb_hash_table *
xdpb_hash_table_of(const struct xdpb_map *map)
{
	return &((const struct xdpb_hash *)map)->table;
}

/* Sets the map's function pointers for its key size. */
void xdpb_hash_choose_calls(struct xdpb_map *map);

/* The whole lookup, for the few keys that the first matching tag does not settle. */
void *xdpb_hash_lookup_slowly(const struct xdpb_map *map, struct xdpb_probe probe,
                              const void *bytes, uint32_t cpu);

/* `table` is the map's, or a copy: it never changes. */
XDPB_INLINE void *
xdpb_hash_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table, const void *bytes,
                 uint32_t key_size, uint32_t cpu)
{
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, key_size);

	struct xdpb_probe probe = xdpb_hash_probe(table, &key);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);

	if (matches != 0) {
		uint32_t number = __atomic_load_n(&probe.bucket->slots[__builtin_ctz(matches)],
		                                  __ATOMIC_ACQUIRE);
		struct xdpb_element *element = xdpb_hash_element(table, number);

		if (__builtin_expect(xdpb_key_equals(&key, element->key), true)) {
			xdpb_element_touch(element);
			if (table->values.cpu_stride != 0)
				return xdpb_hash_value(table, number, cpu);
			return &element->key[key.word_count];
		}
	} else if (__builtin_expect(__atomic_load_n(&probe.bucket->overflow, __ATOMIC_RELAXED) == 0,
	                            true)) {
		return NULL;
	}
#ifdef XDPB_BITCODE
	/* Inlined into a program, the key may be only in registers until here. */
	uint64_t copy[XDPB_KEY_HELD_WORDS];

	xdpb_key_store(&key, copy);
	bytes = copy;
#endif
	return xdpb_hash_lookup_slowly(map, probe, bytes, cpu);
}

/* Returns the digest, as the hint for map->prefetch_value. */
XDPB_INLINE uint64_t
xdpb_hash_prefetch(const struct xdpb_hash_table *table, const void *bytes, uint32_t key_size)
{
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, key_size);

	uint64_t digest = xdpb_digest(&table->seed, &key);

	__builtin_prefetch(xdpb_hash_place(table, digest).bucket);
	return digest;
}

/* Lays out the map's memory. */
int xdpb_hash_pool_init(struct xdpb_hash *hash);

/* An element for a new key in the locked bucket, by eviction if need be. 0 if the map is full. */
uint32_t xdpb_hash_pool_get(struct xdpb_hash *hash, struct xdpb_bucket *locked,
                            struct xdpb_hash_writer *writer);

void xdpb_hash_pool_put(struct xdpb_hash *hash, uint32_t number);

/* Where iteration can start. */
uint32_t xdpb_hash_pool_first(struct xdpb_hash *hash);

/* Puts an element that `cpu` has filled into its locked bucket, and zeroes other CPUs' values. */
void xdpb_hash_link(struct xdpb_hash *hash, struct xdpb_probe probe, uint32_t number, uint32_t cpu);

/* Takes an element out of its locked bucket. */
void xdpb_hash_unlink(struct xdpb_hash *hash, struct xdpb_bucket *bucket, uint32_t number);

/* Between taking an element out of its bucket and reusing it. */
XDPB_INLINE void
xdpb_hash_retire(struct xdpb_bucket *bucket, struct xdpb_element *element)
{
	__atomic_store_n(&element->home, 0, __ATOMIC_RELEASE);
	__atomic_store_n(&bucket->version, bucket->version + 1, __ATOMIC_RELEASE);
	/* Pairs with xdpb_bucket_changed(): who sees the element reused sees the new version. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

#endif
