/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A full LRU evicts by the CLOCK algorithm, which costs lookups no list to update.
 *
 * Writers take turns at stretches of the clock's elements. Each so knows its next victims, and
 * fetches their buckets before it needs them.
 */
#include "map/hash_clock.h"

#include <rte_common.h>

#include "map/type.h"

enum {
	/* Longer stretches pass fewer cache lines between writers, but the clock needs enough. */
	MIN_STRETCH = 8,
	MAX_STRETCH = 1024,
	STRETCHES_PER_WRITER = 4,
	STEP = 32,        /* in elements, after which a writer looks how far the clock has gone */
	SMALL_MAP = 4096, /* the clock may go round within a slow writer's step */
	SMALL_MAP_STRETCHES = 32,
	SHARED_TURNS = 16,
};

void
xdpb_hash_clock_init(struct xdpb_hash *hash)
{
	const uint32_t elements = hash->table.element_count;
	const uint32_t fewest = elements < SMALL_MAP ? SMALL_MAP_STRETCHES : 1;
	const uint32_t length =
		elements / RTE_MAX(STRETCHES_PER_WRITER * (hash->map.cpus + 1), fewest);

	hash->stretch_length =
		RTE_MIN(RTE_MAX(length, (uint32_t)MIN_STRETCH), (uint32_t)MAX_STRETCH);
	hash->stretches = (elements + hash->stretch_length - 1) / hash->stretch_length;
}

static void
claim_stretch(struct xdpb_hash *hash, struct xdpb_hash_writer *writer)
{
	uint64_t turn = __atomic_fetch_add(&hash->clock, 1, __ATOMIC_RELAXED);
	uint32_t start = turn % hash->stretches * hash->stretch_length;

	for (uint32_t i = 0; i < RTE_MIN(hash->stretch_length, (uint32_t)XDPB_HASH_ELEMENTS_AHEAD);
	     i++)
		xdpb_prefetch_to_write(xdpb_hash_element(&hash->table, start + i));
	if (turn != writer->turn)
		__atomic_store_n(&hash->shared_until, turn + SHARED_TURNS, __ATOMIC_RELAXED);
	writer->turn = turn + 1;
	writer->shares_clock = xdpb_hash_clock_is_shared(hash);
	writer->next = start;
	writer->stretch_end = RTE_MIN(start + hash->stretch_length, hash->table.element_count);
}

void
xdpb_hash_wind(struct xdpb_hash *hash, struct xdpb_hash_writer *writer)
{
	/* Else a slow writer and the one that comes round would evict each other's newest keys. */
	if (writer->next == writer->stretch_end ||
	    __atomic_load_n(&hash->clock, __ATOMIC_RELAXED) - writer->turn > hash->stretches / 2)
		claim_stretch(hash, writer);
	writer->end = writer->shares_clock ? RTE_MIN(writer->next + STEP, writer->stretch_end)
	                                   : writer->stretch_end;
}

bool
xdpb_hash_clock_is_shared(const struct xdpb_hash *hash)
{
	return __atomic_load_n(&hash->clock, __ATOMIC_RELAXED) <
	       __atomic_load_n(&hash->shared_until, __ATOMIC_RELAXED);
}

static void
start_hand(struct xdpb_hash *hash, struct xdpb_hash_writer *writer)
{
	xdpb_hash_wind(hash, writer);
	for (uint32_t i = 0; i < XDPB_HASH_CANDIDATES; i++)
		xdpb_hash_advance(hash, &hash->table, writer);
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
	if (writer->end == 0)
		start_hand(hash, writer);
	writer->displaces = writer != &hash->writers[hash->map.cpus] &&
	                    xdpb_hash_extent(&hash->table).word == hash->table.last_extent.word;
	/* These are counted apart, since xdpb_hash_displace() may have given them. */
	xdpb_hash_give_second_chances(hash, &hash->table, writer, XDPB_HASH_SECOND_CHANCES);
	for (uint32_t left = XDPB_HASH_SECOND_CHANCES; xdpb_hash_is_full(hash);) {
		left -= xdpb_hash_give_second_chances(hash, &hash->table, writer, left);

		const uint32_t number = *xdpb_hash_hand(writer);

		xdpb_hash_advance(hash, &hash->table, writer);
		if (try_evict(&hash->table, locked, number)) {
			xdpb_map_count_one(&writer->evictions);
			writer->last_victim = number;
			return number;
		}
	}
	return 0;
}
