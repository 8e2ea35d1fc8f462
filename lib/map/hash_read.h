/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The layout of every kind of hash, and how it is searched.
 *
 * A bucket is one cache line of tags and element numbers; the few keys that do not fit hang on its
 * overflow chain. Writers hold the bucket's lock. Readers hold nothing, and an element may be
 * reused under them at once, as in the kernel. So a writer bumps the bucket's version between
 * unlinking an element and reusing it, and a reader that met a wrong key checks the version before
 * it reports a miss. hash_index.c tells how the buckets grow in number under those readers.
 */
#ifndef XDPB_MAP_HASH_READ_H
#define XDPB_MAP_HASH_READ_H

#include <stdalign.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "common/sanitizer.h"
#include "map/digest.h"
#include "map/map.h"
#include "map/spin.h"

enum {
	XDPB_BUCKET_SLOTS = 11,
	XDPB_SLOT_NUMBER_BITS = 28, /* the rest of a slot is the end of its tag */
	XDPB_TAG_END_SHIFT = 12,
	XDPB_HASH_COLUMN_BITS = 12, /* of a hash value: they pick the bucket within a row */
};

struct xdpb_bucket {
	alignas(64) uint32_t version;
	/* Before the tags: a load of them that covered it would wait for the store that took it. */
	struct xdpb_spin lock;
	uint8_t tags[XDPB_BUCKET_SLOTS]; /* their low bytes; 0 where the slot is free */
	union {
		struct {
			uint32_t slots[XDPB_BUCKET_SLOTS]; /* elements are numbered from 1 */
			uint32_t overflow;
		};
		uint32_t numbers[XDPB_BUCKET_SLOTS + 1];
	};
};

/* Unless the map is per-CPU, the value follows the key. */
struct xdpb_element {
	union {
		struct {
			uint32_t hash; /* of its key; not 0 only while it is in a bucket */
			uint8_t idle;  /* LRU only: unused since the clock hand passed */
			uint8_t slot;  /* XDPB_BUCKET_SLOTS on the chain */
			uint16_t tag;  /* this and the slot change only under the bucket's lock */
		};
		uint64_t head;
	};
	uint64_t key[];
};

/* What few lookups need of an element is kept apart, so that most find the rest in one line. */
struct xdpb_element_links {
	uint32_t next;     /* on the overflow chain or the free list */
	uint32_t position; /* in the order of iteration */
};

/* How far the index has grown. It is loaded and stored whole, and never repeats. */
union xdpb_hash_extent {
	struct {
		uint32_t mask;  /* the bits of a hash value that are in use; never the lowest */
		uint32_t limit; /* from here on, such bits name buckets that do not exist yet */
	};
	uint64_t word;
};

/* Nothing in it changes while the map lives, so a copy is as good. */
struct xdpb_hash_table {
	struct xdpb_digest_seed seed;
	const union xdpb_hash_extent *extent;
	union xdpb_hash_extent last_extent;
	struct xdpb_bucket *buckets;
	uint64_t columns; /* the buckets in a row */
	uint8_t *elements;
	uint64_t element_size;
	struct xdpb_array_layout values; /* by element number */
	uint32_t element_count;          /* with the spares and the unused number 0 */
	uint32_t prefetch_reach;         /* from an element to a byte in the second cache line worth
	                                    fetching; 0 if each element is within one */
	bool prefetch_value_apart;       /* those two lines do not hold the value's start */
	struct xdpb_element_links *links; /* by element number */
	bool has_lock;
	uint32_t lock_offset;
};

/* Where a key belongs, for as long as the index has this extent. */
struct xdpb_probe {
	struct xdpb_bucket *bucket;
	union xdpb_hash_extent extent;
	uint32_t tag;
};

/* An element, and the slot or chain link that holds its number. */
struct xdpb_found {
	uint32_t number; /* 0 if there is none */
	uint32_t *link;
};

/* The part of a digest that picks the bucket, as an element keeps it. */
XDPB_INLINE uint32_t
xdpb_digest_hash(uint64_t digest)
{
	return (uint32_t)(digest >> 32) | 1;
}

/*
 * A low byte from 1 to 255, and an end of four more bits. With the byte alone, one lookup in 50 of
 * a missing key would wait for another's element. Tags are passed as words: gcc may spill a narrow
 * one and load it wider, which stalls.
 */
XDPB_INLINE uint32_t
xdpb_digest_tag(uint64_t digest)
{
	uint32_t tag = digest & (UINT8_MAX | 0xf << XDPB_TAG_END_SHIFT);

	return tag + ((uint8_t)tag == 0);
}

XDPB_INLINE uint32_t
xdpb_slot_word(uint32_t number, uint32_t tag)
{
	return number | tag >> XDPB_TAG_END_SHIFT << XDPB_SLOT_NUMBER_BITS;
}

/* A chain's link is such a word too. */
XDPB_INLINE uint32_t
xdpb_slot_number(uint32_t word)
{
	return word & ((1U << XDPB_SLOT_NUMBER_BITS) - 1);
}

XDPB_INLINE bool
xdpb_slot_ends_tag(uint32_t word, uint32_t tag)
{
	return word >> XDPB_SLOT_NUMBER_BITS == tag >> XDPB_TAG_END_SHIFT;
}

/* Pairs with the release that publishes a new bucket. */
XDPB_INLINE union xdpb_hash_extent
xdpb_hash_extent(const struct xdpb_hash_table *table)
{
	return (union xdpb_hash_extent){
		.word = __atomic_load_n(&table->extent->word, __ATOMIC_ACQUIRE)};
}

XDPB_INLINE bool
xdpb_hash_has_grown(const struct xdpb_hash_table *table, union xdpb_hash_extent since)
{
	return xdpb_hash_extent(table).word != since.word;
}

XDPB_INLINE struct xdpb_bucket *
xdpb_hash_bucket(const struct xdpb_hash_table *table, union xdpb_hash_extent extent, uint32_t hash)
{
	uint32_t bits = hash & extent.mask;
	uint32_t fewer = bits & extent.mask >> 1;

	bits = bits < extent.limit ? bits : fewer;
	return &table->buckets[bits * table->columns >> XDPB_HASH_COLUMN_BITS];
}

XDPB_INLINE struct xdpb_probe
xdpb_hash_place(const struct xdpb_hash_table *table, uint64_t digest)
{
	union xdpb_hash_extent extent = xdpb_hash_extent(table);

	return (struct xdpb_probe){
		.bucket = xdpb_hash_bucket(table, extent, digest >> 32),
		.extent = extent,
		.tag = xdpb_digest_tag(digest),
	};
}

XDPB_INLINE struct xdpb_probe
xdpb_hash_probe(const struct xdpb_hash_table *table, const struct xdpb_key *key)
{
	return xdpb_hash_place(table, xdpb_digest(&table->seed, key));
}

XDPB_INLINE uint32_t
xdpb_bucket_match_portable(const struct xdpb_bucket *bucket, uint32_t tag)
{
	uint32_t matches = 0;

	/* Pairs with the release of a tag, which follows that of its slot. */
	for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++)
		matches |= (uint32_t)(__atomic_load_n(&bucket->tags[slot], __ATOMIC_ACQUIRE) ==
		                      (uint8_t)tag)
		           << slot;
	return matches;
}

/* A bit for each slot with the tag's low byte. */
XDPB_INLINE uint32_t
xdpb_bucket_match(const struct xdpb_bucket *bucket, uint32_t tag)
{
	/* On x86 one vector load does what those atomic loads do, but C has no way to say so. */
#if defined(__SSE2__) && !defined(XDPB_THREAD_SANITIZER)
	__m128i tags = _mm_loadu_si128(
		(const __m128i *)((const uint8_t *)bucket + offsetof(struct xdpb_bucket, tags)));
#ifdef XDPB_BITCODE
	const __m128i wanted = _mm_set1_epi8((char)tag);
#else
	const __m128i wanted =
		_mm_set1_epi32((int)((tag & UINT8_MAX) * 0x01010101)); /* quicker without AVX2 */
#endif
	uint32_t matches = _mm_movemask_epi8(_mm_cmpeq_epi8(tags, wanted));

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return matches & ((1U << XDPB_BUCKET_SLOTS) - 1);
#else
	return xdpb_bucket_match_portable(bucket, tag);
#endif
}

/* The word of the first of some matching slots. */
XDPB_INLINE uint32_t
xdpb_bucket_first(const struct xdpb_bucket *bucket, uint32_t matches)
{
	return __atomic_load_n(&bucket->slots[xdpb_lowest_bit(matches)], __ATOMIC_ACQUIRE);
}

/* The element in the first slot with the tag's low byte, if it has the whole tag. Else 0. */
XDPB_INLINE uint32_t
xdpb_bucket_likely_number(const struct xdpb_bucket *bucket, uint32_t tag)
{
	const uint32_t matches = xdpb_bucket_match(bucket, tag);
	const uint32_t word = matches != 0 ? xdpb_bucket_first(bucket, matches) : 0;

	return xdpb_slot_ends_tag(word, tag) ? xdpb_slot_number(word) : 0;
}

/* True only if no slot has the whole tag, and nearly always then. */
XDPB_INLINE bool
xdpb_bucket_lacks(const struct xdpb_bucket *bucket, uint32_t tag)
{
	const uint32_t matches = xdpb_bucket_match(bucket, tag);

	return __builtin_expect(matches == 0, true) ||
	       ((matches & (matches - 1)) == 0 &&
	        !xdpb_slot_ends_tag(xdpb_bucket_first(bucket, matches), tag));
}

XDPB_INLINE bool
xdpb_bucket_changed(const struct xdpb_bucket *bucket, uint32_t version)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&bucket->version, __ATOMIC_RELAXED) != version;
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

/* For a number that may be 0, or another map's: NULL unless it is an element's here. */
XDPB_INLINE uint8_t *
xdpb_hash_value_or_null(const struct xdpb_hash_table *table, uint32_t number, uint32_t cpu)
{
	return number != 0 && number < table->element_count ? xdpb_hash_value(table, number, cpu)
	                                                    : NULL;
}

/* Writes only once for each turn of the LRU clock, so hot keys stay shared between caches. */
XDPB_INLINE void
xdpb_element_touch(struct xdpb_element *element)
{
	if (__builtin_expect(__atomic_load_n(&element->idle, __ATOMIC_RELAXED) != 0, false))
		__atomic_store_n(&element->idle, 0, __ATOMIC_RELAXED);
}

/* Without the lock, a miss counts only if the bucket's version is unchanged. */
XDPB_INLINE struct xdpb_found
xdpb_hash_search(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t tag,
                 const struct xdpb_key *key, uint32_t version)
{
	struct xdpb_found found;

	for (uint32_t left = xdpb_bucket_match(bucket, tag); left != 0; left &= left - 1) {
		const uint32_t word = xdpb_bucket_first(bucket, left);

		found = (struct xdpb_found){xdpb_slot_number(word),
		                            &bucket->slots[xdpb_lowest_bit(left)]};
		if (xdpb_slot_ends_tag(word, tag) &&
		    xdpb_key_equals(key, xdpb_hash_element(table, found.number)->key))
			return found;
	}
	for (found.link = &bucket->overflow;;) {
		found.number = __atomic_load_n(found.link, __ATOMIC_ACQUIRE);
		if (found.number == 0 || xdpb_bucket_changed(bucket, version))
			return (struct xdpb_found){0};
		if (xdpb_key_equals(key, xdpb_hash_element(table, found.number)->key))
			return found;
		found.link = &table->links[found.number].next;
	}
}

#endif
