/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The buckets of a hash grow in number with its keys, in place and one at a time: linear hashing.
 *
 * They lie in rows. A hash value's low bits pick the column, and as many of the others as there is
 * use for pick the row. The rows double in the course of time, as each bucket in turn is split: the
 * keys that have the next bit set go to a new bucket at the end. A row's length is chosen so that
 * the last doubling ends near the size that the full map needs.
 *
 * A split fills the new bucket, publishes the new extent, and only then takes keys out of the old
 * one. So a reader that finds its key gone also finds the extent changed, and looks again.
 */
#include "map/hash_index.h"

#include <rte_bitops.h>
#include <rte_common.h>

enum {
	/* When full. The map is then smaller than the kernel's, and one bucket in 50 overflows. */
	KEYS_PER_BUCKET = 6,
	LRU_KEYS_PER_BUCKET = 5, /* one in 200: full is the usual state here */
	/* Until then. Buckets whose split is still to come hold up to twice as many. */
	GROWING_KEYS_PER_BUCKET = 3,
	/*
	 * A small LRU goes on to a bucket for each key. Workers that flood it then less often take
	 * a bucket that another has prefetched, or read another's element for a tag that matches.
	 */
	MAX_SPARSE_BUCKETS = 16384,
	MAX_COLUMNS = 64, /* the first row is at most a page */
	ALL_SLOTS = (1 << XDPB_BUCKET_SLOTS) - 1,
};

static union xdpb_hash_extent
extent_of(const struct xdpb_hash_table *table, uint64_t buckets)
{
	uint32_t limit = ((buckets << XDPB_HASH_COLUMN_BITS) + table->columns - 1) / table->columns;

	return (union xdpb_hash_extent){.mask = rte_align32pow2(limit) - 2, .limit = limit};
}

static uint32_t
buckets_in(const struct xdpb_hash_table *table, union xdpb_hash_extent extent)
{
	return extent.limit * table->columns >> XDPB_HASH_COLUMN_BITS;
}

uint32_t
xdpb_hash_bucket_count(const struct xdpb_hash_table *table)
{
	return buckets_in(table, xdpb_hash_extent(table));
}

static void
publish(struct xdpb_hash *hash, union xdpb_hash_extent extent)
{
	uint32_t buckets = buckets_in(&hash->table, extent);
	uint32_t room = RTE_MIN(buckets * GROWING_KEYS_PER_BUCKET, hash->map.def.max_entries - 1);

	__atomic_store_n(&hash->grow_above, buckets < hash->max_buckets ? room : UINT32_MAX,
	                 __ATOMIC_RELAXED);
	__atomic_store_n(&hash->extent.word, extent.word, __ATOMIC_RELEASE);
}

static uint32_t
buckets_when_full(const struct xdpb_hash *hash)
{
	uint32_t keys = hash->map.def.max_entries;

	if (!hash->lru)
		return keys / KEYS_PER_BUCKET + 1;

	uint32_t sparse = RTE_MIN(keys, (uint32_t)MAX_SPARSE_BUCKETS);

	return RTE_MAX(keys / LRU_KEYS_PER_BUCKET, sparse) + 1;
}

void
xdpb_hash_index_init(struct xdpb_hash *hash)
{
	struct xdpb_hash_table *table = &hash->table;
	uint32_t needed = buckets_when_full(hash);
	uint32_t rows = rte_align32pow2((needed + MAX_COLUMNS - 1) / MAX_COLUMNS);

	table->extent = &hash->extent;
	table->columns = (needed + rows - 1) / rows;
	hash->max_buckets = rows * table->columns;
	table->last_extent = extent_of(table, hash->max_buckets);
	publish(hash, extent_of(table, table->columns));
}

/* Moves keys from the chain to free slots. Each is in its slot before it leaves the chain. */
static void
shorten_chain(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket)
{
	for (uint32_t free = xdpb_bucket_match(bucket, 0); free != 0 && bucket->overflow != 0;
	     free &= free - 1) {
		uint32_t number = bucket->overflow;
		struct xdpb_element *element = xdpb_hash_element(table, number);

		xdpb_element_set_slot(element, xdpb_lowest_bit(free));
		xdpb_bucket_set_slot(bucket, element->slot, number, element->tag);
		xdpb_bucket_bump(bucket);
		__atomic_store_n(&bucket->overflow, table->links[number].next, __ATOMIC_RELEASE);
	}
}

void
xdpb_hash_unlink_slowly(const struct xdpb_hash_table *table, struct xdpb_bucket *bucket,
                        uint32_t number)
{
	uint32_t slot = xdpb_hash_element(table, number)->slot;
	uint32_t *link = &bucket->overflow;

	if (slot < XDPB_BUCKET_SLOTS) {
		xdpb_bucket_clear_slot(bucket, slot);
		shorten_chain(table, bucket);
		return;
	}
	while (*link != number)
		link = &table->links[*link].next;
	__atomic_store_n(link, table->links[number].next, __ATOMIC_RELEASE);
}

/* Two locked buckets, and the bit of a hash value that chooses between them. */
struct split {
	struct xdpb_bucket *halves[2];
	uint32_t bit;
};

static bool
half_of(const struct xdpb_hash_table *table, const struct split *split, uint32_t number)
{
	return (__atomic_load_n(&xdpb_hash_element(table, number)->hash, __ATOMIC_RELAXED) &
	        split->bit) != 0;
}

/* The halves begin with one chain, and each drops the other's keys from it. */
static void
part_chain(const struct xdpb_hash_table *table, const struct split *split)
{
	uint32_t *ends[] = {&split->halves[0]->overflow, &split->halves[1]->overflow};

	while (*ends[0] != 0) {
		uint32_t *next = &table->links[*ends[0]].next;
		bool half = half_of(table, split, *ends[0]);

		__atomic_store_n(ends[!half], *next, __ATOMIC_RELEASE);
		xdpb_bucket_bump(split->halves[!half]);
		ends[half] = next;
	}
	shorten_chain(table, split->halves[0]);
	shorten_chain(table, split->halves[1]);
}

static void
split_bucket(struct xdpb_hash *hash, const struct split *split, union xdpb_hash_extent extent)
{
	const struct xdpb_hash_table *table = &hash->table;
	struct xdpb_bucket *old = split->halves[0];
	uint32_t moving = 0;

	for (uint32_t left = xdpb_bucket_match(old, 0) ^ ALL_SLOTS; left != 0; left &= left - 1)
		moving |= half_of(table, split, xdpb_slot_number(xdpb_bucket_first(old, left)))
		          << xdpb_lowest_bit(left);
	for (uint32_t left = moving; left != 0; left &= left - 1) {
		uint32_t slot = xdpb_lowest_bit(left);
		uint32_t number = xdpb_slot_number(old->slots[slot]);

		xdpb_bucket_set_slot(split->halves[1], slot, number,
		                     xdpb_hash_element(table, number)->tag);
	}
	split->halves[1]->overflow = old->overflow;
	publish(hash, extent);
	xdpb_bucket_bump(old);
	for (uint32_t left = moving; left != 0; left &= left - 1)
		xdpb_bucket_clear_slot(old, xdpb_lowest_bit(left));
	if (old->overflow != 0)
		part_chain(table, split);
}

/* A split reads the element of each key in the bucket. */
static void
prefetch_elements(const struct xdpb_hash_table *table, const struct xdpb_bucket *bucket)
{
	for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++)
		__builtin_prefetch(xdpb_hash_element(
			table,
			xdpb_slot_number(__atomic_load_n(&bucket->slots[slot], __ATOMIC_RELAXED))));
}

void
xdpb_hash_grow(struct xdpb_hash *hash)
{
	const struct xdpb_hash_table *table = &hash->table;
	union xdpb_hash_extent before = xdpb_hash_extent(table);
	uint32_t buckets = buckets_in(table, before);

	if (buckets == hash->max_buckets)
		return;

	union xdpb_hash_extent after = extent_of(table, buckets + 1);
	uint32_t bit = rte_align32pow2(after.limit) / 2;
	uint32_t old = buckets - (bit * table->columns >> XDPB_HASH_COLUMN_BITS);
	const struct split split = {{&table->buckets[old], &table->buckets[buckets]}, bit};

	/* Who holds the old bucket is the only one that can add the new. */
	if (!xdpb_spin_try(&split.halves[0]->lock))
		return;
	if (!xdpb_hash_has_grown(table, before)) {
		xdpb_spin_lock(&split.halves[1]->lock);
		split_bucket(hash, &split, after);
		xdpb_spin_unlock(&split.halves[1]->lock);
	}
	xdpb_spin_unlock(&split.halves[0]->lock);
	prefetch_elements(table, split.halves[0] + 1);
}
