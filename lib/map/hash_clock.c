/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A full LRU evicts by the CLOCK algorithm, which costs lookups no list to update.
 *
 * Writers take turns at stretches of the clock's elements. Each so knows its next victims, and
 * fetches first their elements and then their buckets before it needs them.
 */
#include "map/hash_clock.h"

#include <rte_common.h>

#include "map/hash_index.h"
#include "map/hash_pool.h"
#include "map/type.h"

enum {
	STEP = 8, /* the elements that are prefetched together */
	MAX_STRETCH = 256,
	MIN_STRETCHES = 32,
	MAX_SECOND_CHANCES = 4096, /* bounds one insertion's time when every key is in use */
};

static struct xdpb_hash_range
claim_stretch(struct xdpb_hash *hash)
{
	uint32_t elements = hash->table.element_count;
	uint32_t length =
		RTE_MIN(elements / MIN_STRETCHES / STEP * STEP + STEP, (uint32_t)MAX_STRETCH);
	uint32_t stretches = (elements + length - 1) / length;
	uint32_t start = __atomic_fetch_add(&hash->clock, 1, __ATOMIC_RELAXED) % stretches * length;

	return (struct xdpb_hash_range){start, RTE_MIN(start + length, elements)};
}

static __rte_noinline void
step_on(struct xdpb_hash *hash, struct xdpb_hash_writer *writer)
{
	const struct xdpb_hash_table *table = &hash->table;
	union xdpb_hash_extent extent = xdpb_hash_extent(table);
	struct xdpb_hash_range *stretch = &writer->stretch;

	if (stretch->start == stretch->end)
		*stretch = claim_stretch(hash);
	writer->hand = writer->soon;
	writer->soon = writer->later;
	writer->later = (struct xdpb_hash_range){stretch->start,
	                                         RTE_MIN(stretch->start + STEP, stretch->end)};
	stretch->start = writer->later.end;
	for (uint32_t number = writer->later.start; number < writer->later.end; number++)
		xdpb_prefetch_to_write(xdpb_hash_element(table, number));
	for (uint32_t number = writer->soon.start; number < writer->soon.end; number++) {
		const struct xdpb_element *element = xdpb_hash_element(table, number);

		if (__atomic_load_n(&element->idle, __ATOMIC_RELAXED) != 0)
			xdpb_prefetch_to_write(xdpb_hash_bucket(
				table, extent, __atomic_load_n(&element->hash, __ATOMIC_RELAXED)));
	}
}

/* We hold one bucket already, so waiting for the victim's could deadlock. */
XDPB_INLINE bool
try_evict(const struct xdpb_hash_table *table, const struct xdpb_bucket *locked, uint32_t number)
{
	const struct xdpb_element *element = xdpb_hash_element(table, number);
	uint32_t hash = __atomic_load_n(&element->hash, __ATOMIC_RELAXED);
	union xdpb_hash_extent extent = xdpb_hash_extent(table);
	struct xdpb_bucket *bucket = xdpb_hash_bucket(table, extent, hash);

	if (hash == 0 || (bucket != locked && !xdpb_spin_try(&bucket->lock)))
		return false;

	bool still_there = __atomic_load_n(&element->hash, __ATOMIC_RELAXED) == hash &&
	                   !xdpb_hash_has_grown(table, extent);

	if (still_there)
		xdpb_hash_unlink(table, bucket, number);
	if (bucket != locked)
		xdpb_spin_unlock(&bucket->lock);
	return still_there;
}

uint32_t
xdpb_hash_evict(struct xdpb_hash *hash, struct xdpb_bucket *locked, struct xdpb_hash_writer *writer)
{
	for (uint64_t ticks = 0; xdpb_hash_is_full(hash); ticks++) {
		while (writer->hand.start == writer->hand.end)
			step_on(hash, writer);

		uint32_t number = writer->hand.start++;
		struct xdpb_element *element = xdpb_hash_element(&hash->table, number);

		if (__atomic_load_n(&element->idle, __ATOMIC_RELAXED) == 0 &&
		    ticks < MAX_SECOND_CHANCES) {
			__atomic_store_n(&element->idle, 1, __ATOMIC_RELAXED);
		} else if (try_evict(&hash->table, locked, number)) {
			xdpb_map_count_one(&writer->evictions);
			return number;
		}
	}
	return 0;
}
