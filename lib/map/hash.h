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
#include "map/lock.h"

/* In `order`: the position is taken, but its key is still on the way in. */
#define XDPB_HASH_IN_TRANSIT UINT32_MAX

enum {
	XDPB_HASH_CANDIDATES = 8,
	XDPB_HASH_ELEMENTS_AHEAD = 16, /* beyond those, the ones that are prefetched */
};

/* One for each CPU, and a last one for the control plane. */
struct xdpb_hash_writer {
	/* LRU: the next elements under our hand, from `ticks` on. Their buckets are prefetched. */
	alignas(64) uint32_t candidates[XDPB_HASH_CANDIDATES];
	uint64_t ticks;
	uint64_t evictions;
	uint32_t next; /* from here to `end`, the elements that follow the candidates */
	uint32_t end;  /* 0 until the first eviction */
	uint32_t stretch_end;
	uint32_t last_victim;
	bool displaces;    /* a worker that has evicted since the index stopped growing */
	bool shares_clock; /* others were evicting too, at its last turn */
	uint64_t turn;     /* the clock just after that turn */
	uint64_t refusals;
	uint32_t spare;        /* takes the new value when a key is replaced */
	uint32_t recent_swaps; /* of the spare; look-ahead lets the count fade */
};

typedef uint64_t (*xdpb_hash_digest_fn)(const struct xdpb_map *map, const void *key);
/* map->lookup, which first tries the element `number`. That may be any number at all. */
typedef void *(*xdpb_hash_lookup_fn)(struct xdpb_map *map, const void *key, uint32_t cpu,
                                     uint32_t number);
typedef int (*xdpb_hash_update_fn)(struct xdpb_map *map, const void *key, const void *value,
                                   uint64_t flags, uint32_t cpu, uint64_t digest);

struct xdpb_hash {
	struct xdpb_map map;
	alignas(64) struct xdpb_hash_table table;
	xdpb_hash_digest_fn digest;
	xdpb_hash_lookup_fn lookup_by_hint;
	xdpb_hash_update_fn update_by_digest;
	struct xdpb_hash_writer *writers;
	uint32_t *order;  /* by position: the key's element, IN_TRANSIT, or 0 if free */
	uint16_t *direct; /* see hash_direct.h; NULL in an LRU, and once the keys are too many */
	uint32_t spares;
	uint32_t max_buckets;
	uint32_t stretches; /* LRU: the parts into which the clock divides the elements */
	uint32_t stretch_length;
	uint8_t direct_shift;
	bool per_cpu;
	bool lru;

	alignas(64) union xdpb_hash_extent extent;

	alignas(64) struct xdpb_spin pool_lock;
	uint32_t count;
	uint32_t grow_above; /* the count that the index is large enough for */
	uint32_t free_list;
	uint32_t positions;      /* given out so far, each with a fresh element */
	uint32_t first_position; /* none before it is in use */

	alignas(64) uint64_t clock; /* LRU: the stretches of elements handed to writers so far */
	uint64_t shared_until;      /* the clock until which several writers count as evicting */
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

/* Locks the key's bucket, and returns its element or 0. */
uint32_t xdpb_hash_lock_key(const struct xdpb_map *map, const void *bytes,
                            struct xdpb_bucket **bucket);

/* The whole lookup, for the few keys that the first matching tag does not settle. */
void *xdpb_hash_lookup_slowly(const struct xdpb_map *map, uint64_t digest, const void *bytes,
                              uint32_t cpu);

/*
 * The calls for programs. `table` is the map's or a copy of it. A digest stays the same for the
 * map's life, but differs between maps.
 */

XDPB_INLINE uint64_t
xdpb_hash_digest(const struct xdpb_hash_table *table, const void *bytes, uint32_t key_size)
{
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, key_size);
	return xdpb_digest(&table->seed, &key);
}

/* The reverse of xdpb_hash_value(). Any other pointer gives some number. */
XDPB_INLINE uint32_t
xdpb_hash_number_of(const struct xdpb_hash_table *table, const void *value, uint32_t cpu)
{
	return ((uintptr_t)value - (uintptr_t)xdpb_hash_value(table, 0, cpu)) /
	       table->values.stride;
}

/* xdpb_hash_value(), in fewer steps where the key's size is a constant. */
XDPB_INLINE void *
xdpb_hash_value_in(const struct xdpb_hash_table *table, uint32_t number, const struct xdpb_key *key,
                   uint32_t cpu)
{
	if (table->values.cpu_stride != 0)
		return xdpb_hash_value(table, number, cpu);
	return &xdpb_hash_element(table, number)->key[key->word_count];
}

/* The end of a lookup that has found its key. */
XDPB_INLINE void *
xdpb_hash_use(const struct xdpb_hash_table *table, uint32_t number, const struct xdpb_key *key,
              uint32_t cpu)
{
	xdpb_element_touch(xdpb_hash_element(table, number));
	return xdpb_hash_value_in(table, number, key, cpu);
}

/* `probe` is what xdpb_hash_place() has given for the digest, however long ago. */
XDPB_INLINE void *
xdpb_hash_find_at(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                  const struct xdpb_key *key, uint32_t cpu, uint64_t digest,
                  struct xdpb_probe probe)
{
	/* Not 0 if only a full search can tell. Before the tags, since a key can move from the
	 * chain to a slot. */
	uint32_t elsewhere = __atomic_load_n(&probe.bucket->overflow, __ATOMIC_ACQUIRE);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);

	if (matches != 0) {
		const uint32_t word = xdpb_bucket_first(probe.bucket, matches);
		const uint32_t number = xdpb_slot_number(word);

		if (!xdpb_slot_ends_tag(word, probe.tag))
			elsewhere |= matches & (matches - 1);
		else if (__builtin_expect(
				 xdpb_key_equals(key, xdpb_hash_element(table, number)->key), true))
			return xdpb_hash_use(table, number, key, cpu);
		else
			elsewhere = 1;
	}
	if (__builtin_expect(elsewhere == 0 && !xdpb_hash_has_grown(table, probe.extent), true))
		return NULL;
#ifdef XDPB_BITCODE
	/* Inlined into a program, the key may be only in registers until here. */
	uint64_t copy[XDPB_KEY_HELD_WORDS];

	xdpb_key_store(key, copy);
	return xdpb_hash_lookup_slowly(map, digest, copy, cpu);
#else
	return xdpb_hash_lookup_slowly(map, digest, key->bytes, cpu);
#endif
}

XDPB_INLINE void *
xdpb_hash_find(const struct xdpb_map *map, const struct xdpb_hash_table *table,
               const struct xdpb_key *key, uint32_t cpu, uint64_t digest)
{
	return xdpb_hash_find_at(map, table, key, cpu, digest, xdpb_hash_place(table, digest));
}

XDPB_INLINE void *
xdpb_hash_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table, const void *bytes,
                 uint32_t key_size, uint32_t cpu)
{
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, key_size);
	return xdpb_hash_find(map, table, &key, cpu, xdpb_digest(&table->seed, &key));
}

/* map->update. `digest` is no hint: it must be what xdpb_hash_digest() gives for this key. */
XDPB_INLINE int
xdpb_hash_update_by_digest(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                           uint32_t cpu, uint64_t digest)
{
	return xdpb_hash_of(map)->update_by_digest(map, key, value, flags, cpu, digest);
}

/* Look-ahead's first stage. Returns the digest, as the hint for map->prefetch_value. */
XDPB_INLINE uint64_t
xdpb_hash_prefetch(const struct xdpb_hash_table *table, const void *bytes, uint32_t key_size)
{
	uint64_t digest = xdpb_hash_digest(table, bytes, key_size);

	__builtin_prefetch(xdpb_hash_place(table, digest).bucket);
	return digest;
}

/*
 * Either stage, for a key that is about to be inserted. It takes the bucket from other cores, which
 * slows their lookups if no insertion follows.
 */
XDPB_INLINE void
xdpb_hash_prefetch_to_insert(const struct xdpb_hash_table *table, uint64_t digest)
{
	xdpb_prefetch_to_write(xdpb_hash_place(table, digest).bucket);
}

/*
 * The second stage, without the value. Prefetches the likely element's start and its lock, and
 * returns its number, or 0. No branch depends on the bucket: without a matching tag, the overflow
 * chain's head is taken.
 */
XDPB_INLINE uint32_t
xdpb_hash_prefetch_start(const struct xdpb_hash_table *table, const struct xdpb_bucket *bucket,
                         uint32_t tag)
{
	uint32_t slot = xdpb_lowest_bit(xdpb_bucket_match(bucket, tag) | 1U << XDPB_BUCKET_SLOTS);
	uint32_t number =
		xdpb_slot_number(__atomic_load_n(&bucket->numbers[slot], __ATOMIC_RELAXED));

	__builtin_prefetch(xdpb_hash_element(table, number));
	if (table->has_lock)
		xdpb_prefetch_to_write(&xdpb_stripes[xdpb_stripe_index(
			xdpb_hash_value(table, number, 0) + table->lock_offset)]);
	return number;
}

/* The whole second stage, for a program that uses the start of the value. */
XDPB_INLINE uint32_t
xdpb_hash_prefetch_match(const struct xdpb_hash_table *table, const struct xdpb_bucket *bucket,
                         uint32_t tag, uint32_t cpu)
{
	const uint32_t number = xdpb_hash_prefetch_start(table, bucket, tag);

	if (table->prefetch_reach != 0)
		__builtin_prefetch((const uint8_t *)xdpb_hash_element(table, number) +
		                   table->prefetch_reach);
	if (table->prefetch_value_apart)
		__builtin_prefetch(xdpb_hash_value(table, number, cpu));
	return number;
}

/* Likewise, for any digest. */
XDPB_INLINE uint32_t
xdpb_hash_prefetch_element(const struct xdpb_hash_table *table, uint64_t digest, uint32_t cpu)
{
	struct xdpb_probe probe = xdpb_hash_place(table, digest);

	return xdpb_hash_prefetch_match(table, probe.bucket, probe.tag, cpu);
}

/*
 * A load that stays before later loads of maps. The llvm engine is for x86 only, and its programs'
 * loads are volatile too. An atomic load would make LLVM read all else from memory again.
 */
#ifdef XDPB_BITCODE
#define XDPB_LOAD_IN_ORDER(place) (*(const volatile __typeof__(place) *)&(place))
#else
#define XDPB_LOAD_IN_ORDER(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#endif

/* A lookup that tries only one element. NULL means only that a full lookup must tell. */
XDPB_INLINE void *
xdpb_hash_try_element(const struct xdpb_hash_table *table, const struct xdpb_key *key, uint32_t cpu,
                      uint32_t number)
{
	struct xdpb_element *element = xdpb_hash_element(table, number);
	const uint32_t hash = XDPB_LOAD_IN_ORDER(element->hash);

	if (__builtin_expect(hash == 0, false))
		return NULL;
#pragma GCC unroll 12
	for (uint32_t i = 0; i < xdpb_key_loop_end(key); i++)
		if (i < key->word_count &&
		    __builtin_expect(XDPB_LOAD_IN_ORDER(element->key[i]) != xdpb_key_word(key, i),
		                     false))
			return NULL;
	/* The key may be one that a writer is filling in, ahead of its value. */
	if (__builtin_expect(XDPB_LOAD_IN_ORDER(element->hash) != hash, false))
		return NULL;
	if (__builtin_expect(XDPB_LOAD_IN_ORDER(element->idle) != 0, false))
		xdpb_element_touch(element);
	return xdpb_hash_value_in(table, number, key, cpu);
}

/* Likewise, where `number` may be any number at all. */
XDPB_INLINE void *
xdpb_hash_lookup_by_hint(const struct xdpb_hash_table *table, const void *bytes, uint32_t key_size,
                         uint32_t cpu, uint32_t number)
{
	struct xdpb_key key;

	if (__builtin_expect(number >= table->element_count, false))
		return NULL;
	xdpb_key_init(&key, bytes, key_size);
	return xdpb_hash_try_element(table, &key, cpu, number);
}

#endif
