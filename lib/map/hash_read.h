/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The layout of every kind of hash, and all of a lookup's fast path.
 *
 * A bucket is one cache line of tags and element numbers; the few keys that do not fit hang on its
 * overflow chain. Writers hold the bucket's lock. Readers hold nothing, and an element may be
 * reused under them at once, as in the kernel. So a writer bumps the bucket's version between
 * unlinking an element and reusing it, and a reader that met a wrong key checks the version before
 * it reports a miss.
 */
#ifndef XDPB_MAP_HASH_READ_H
#define XDPB_MAP_HASH_READ_H

#include <stdalign.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "map/digest.h"
#include "map/map.h"
#include "map/spin.h"

enum {
	XDPB_BUCKET_SLOTS = 11
};

struct xdpb_bucket {
	alignas(64) uint8_t tags[XDPB_BUCKET_SLOTS]; /* 0 where the slot is free */
	struct xdpb_spin lock;
	uint32_t version;
	uint32_t slots[XDPB_BUCKET_SLOTS]; /* elements are numbered from 1 */
	uint32_t overflow;
};

/* Unless the map is per-CPU, the value follows the key, 8-aligned. */
struct xdpb_element {
	uint32_t next;     /* on the overflow chain or the free list */
	uint32_t home;     /* the bucket's number plus 1, or 0 while in none */
	uint32_t position; /* in the order of iteration */
	uint32_t idle;     /* LRU only: unused since the clock hand passed */
	uint8_t key[];
};

struct xdpb_hash_table {
	struct xdpb_digest_seed seed;
	struct xdpb_bucket *buckets;
	uint64_t bucket_count;
	uint8_t *elements;
	uint64_t element_size;
	struct xdpb_array_layout values; /* by element number */
};

/* Every kind of hash begins like this. */
struct xdpb_hash_head {
	struct xdpb_map map;
	alignas(64) struct xdpb_hash_table table;
};

/* Where a key belongs. */
struct xdpb_probe {
	struct xdpb_bucket *bucket;
	uint8_t tag;
};

XDPB_INLINE const struct xdpb_hash_table *
xdpb_hash_table_of(const struct xdpb_map *map)
{
	return &((const struct xdpb_hash_head *)map)->table;
}

XDPB_INLINE struct xdpb_probe
xdpb_hash_probe(const struct xdpb_hash_table *table, const void *key, uint32_t key_size)
{
	uint64_t digest = xdpb_digest(&table->seed, key, key_size);
	uint8_t tag = (uint8_t)digest;

	return (struct xdpb_probe){
		.bucket = &table->buckets[((digest >> 32) * table->bucket_count) >> 32],
		.tag = tag + (tag == 0),
	};
}

XDPB_INLINE uint32_t
xdpb_bucket_match_portable(const struct xdpb_bucket *bucket, uint8_t tag)
{
	uint32_t matches = 0;

	for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++)
		matches |= (uint32_t)(bucket->tags[slot] == tag) << slot;
	return matches;
}

/* A bit for each slot with the tag. */
XDPB_INLINE uint32_t
xdpb_bucket_match(const struct xdpb_bucket *bucket, uint8_t tag)
{
#ifdef __SSE2__
	__m128i tags = _mm_load_si128((const __m128i *)bucket);
	uint32_t matches = _mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8((char)tag))) &
	                   ((1U << XDPB_BUCKET_SLOTS) - 1);
#else
	uint32_t matches = xdpb_bucket_match_portable(bucket, tag);
#endif
	/* Pairs with the release of a tag, which follows that of its slot. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return matches;
}

XDPB_INLINE struct xdpb_element *
xdpb_hash_element(const struct xdpb_hash_table *table, uint32_t number)
{
	return (struct xdpb_element *)(table->elements + number * table->element_size);
}

XDPB_INLINE uint8_t *
xdpb_hash_value(const struct xdpb_hash_table *table, uint32_t number, uint32_t cpu)
{
	return table->values.values + cpu * table->values.cpu_stride +
	       number * table->values.stride;
}

/* Writes only once for each turn of the LRU clock, so hot keys stay shared between caches. */
XDPB_INLINE void
xdpb_element_touch(struct xdpb_element *element)
{
	if (__builtin_expect(__atomic_load_n(&element->idle, __ATOMIC_RELAXED) != 0, false))
		__atomic_store_n(&element->idle, 0, __ATOMIC_RELAXED);
}

/* The whole lookup, for the few keys that the first matching tag does not settle. */
void *xdpb_hash_lookup_slowly(const struct xdpb_map *map, struct xdpb_probe probe, const void *key,
                              uint32_t cpu);

/* bpf_map_lookup_elem(). `key_size` is the map's: pass a constant. */
XDPB_INLINE void *
xdpb_hash_lookup(const struct xdpb_map *map, const void *key, uint32_t key_size, uint32_t cpu)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_probe probe = xdpb_hash_probe(table, key, key_size);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);

	if (matches != 0) {
		uint32_t number = __atomic_load_n(&probe.bucket->slots[__builtin_ctz(matches)],
		                                  __ATOMIC_ACQUIRE);
		struct xdpb_element *element = xdpb_hash_element(table, number);

		if (__builtin_expect(xdpb_bytes_equal(element->key, key, key_size), true)) {
			xdpb_element_touch(element);
			return xdpb_hash_value(table, number, cpu);
		}
	} else if (__atomic_load_n(&probe.bucket->overflow, __ATOMIC_RELAXED) == 0) {
		return NULL;
	}
	return xdpb_hash_lookup_slowly(map, probe, key, cpu);
}

#endif
