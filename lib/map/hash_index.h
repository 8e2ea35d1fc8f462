/* SPDX-License-Identifier: BSD-3-Clause */
/* What the writers of a hash do to its buckets, whatever the size of its keys. */
#ifndef XDPB_MAP_HASH_INDEX_H
#define XDPB_MAP_HASH_INDEX_H

#include "map/hash.h"

/* Sets the index's first and last size. */
void xdpb_hash_index_init(struct xdpb_hash *hash);

/* The buckets that are in use now. */
uint32_t xdpb_hash_bucket_count(const struct xdpb_hash_table *table);

/* Adds one bucket, unless that would mean waiting. The caller holds no bucket. */
void xdpb_hash_grow(struct xdpb_hash *hash);

/* xdpb_hash_unlink() for a bucket that has a chain. */
void xdpb_hash_unlink_slowly(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket,
                             uint32_t number);

XDPB_INLINE bool
xdpb_hash_is_crowded(const struct xdpb_hash *hash)
{
	return __atomic_load_n(&hash->count, __ATOMIC_RELAXED) >
	       __atomic_load_n(&hash->grow_above, __ATOMIC_RELAXED);
}

/* Locks the bucket of a hash value. Keys leave a bucket only under its lock. */
XDPB_INLINE struct xdpb_bucket *
xdpb_hash_lock(const struct xdpb_hash_table *table, uint32_t hash)
{
	for (;;) {
		union xdpb_hash_extent extent = xdpb_hash_extent(table);
		struct xdpb_bucket *bucket = xdpb_hash_bucket(table, extent, hash);

		/* Taking the lock waits for earlier stores, and the bucket can arrive meanwhile. */
		xdpb_prefetch_to_write(bucket);
		xdpb_spin_lock(&bucket->lock);
		if (__builtin_expect(!xdpb_hash_has_grown(table, extent), true) ||
		    xdpb_hash_bucket(table, xdpb_hash_extent(table), hash) == bucket)
			return bucket;
		xdpb_spin_unlock(&bucket->lock);
	}
}

/* Between taking an element out of the locked bucket and changing it. */
XDPB_INLINE void
xdpb_bucket_bump(struct xdpb_bucket *bucket)
{
	__atomic_store_n(&bucket->version, bucket->version + 1, __ATOMIC_RELEASE);
	/* Pairs with xdpb_bucket_changed(): who sees what follows sees the new version. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

/* Last on the way into a bucket, and first on the way out: a hint finds no more than a search. */
XDPB_INLINE void
xdpb_element_set_hash(struct xdpb_element *element, uint32_t hash)
{
	__atomic_store_n(&element->hash, hash, __ATOMIC_RELEASE);
}

XDPB_INLINE void
xdpb_element_set_slot(struct xdpb_element *element, uint32_t slot)
{
	__atomic_store_n(&element->slot, slot, __ATOMIC_RELAXED);
}

XDPB_INLINE void
xdpb_element_set_tag(struct xdpb_element *element, uint32_t tag)
{
	__atomic_store_n(&element->tag, tag, __ATOMIC_RELAXED);
}

XDPB_INLINE void
xdpb_bucket_set_slot(struct xdpb_bucket *bucket, uint32_t slot, uint32_t number, uint32_t tag)
{
	__atomic_store_n(&bucket->slots[slot], xdpb_slot_word(number, tag), __ATOMIC_RELEASE);
	__atomic_store_n(&bucket->tags[slot], (uint8_t)tag, __ATOMIC_RELEASE);
}

/* The slot keeps its number, for readers that saw the tag. */
XDPB_INLINE void
xdpb_bucket_clear_slot(struct xdpb_bucket *bucket, uint32_t slot)
{
	__atomic_store_n(&bucket->tags[slot], 0, __ATOMIC_RELEASE);
}

/* Puts a filled element into its locked bucket. */
XDPB_INLINE void
xdpb_hash_link(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t number,
               uint64_t digest)
{
	struct xdpb_element *element = xdpb_hash_element(table, number);
	uint32_t slot = xdpb_lowest_bit(xdpb_bucket_match(bucket, 0) | 1U << XDPB_BUCKET_SLOTS);

	xdpb_element_set_slot(element, slot);
	xdpb_element_set_tag(element, xdpb_digest_tag(digest));
	if (__builtin_expect(slot < XDPB_BUCKET_SLOTS, true)) {
		xdpb_bucket_set_slot(bucket, slot, number, xdpb_digest_tag(digest));
	} else {
		__atomic_store_n(&table->links[number].next, bucket->overflow, __ATOMIC_RELEASE);
		__atomic_store_n(&bucket->overflow, number, __ATOMIC_RELEASE);
	}
	xdpb_element_set_hash(element, xdpb_digest_hash(digest));
}

/* Takes an element out of its locked bucket. */
XDPB_INLINE void
xdpb_hash_unlink(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket, uint32_t number)
{
	struct xdpb_element *element = xdpb_hash_element(table, number);

	xdpb_element_set_hash(element, 0);
	if (__builtin_expect(bucket->overflow == 0, true))
		xdpb_bucket_clear_slot(bucket, element->slot);
	else
		xdpb_hash_unlink_slowly(table, bucket, number);
	xdpb_bucket_bump(bucket);
}

#endif
