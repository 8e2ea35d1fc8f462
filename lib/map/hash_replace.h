/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The update of a key that a hash already has. As in the kernel, the key moves to a new element and
 * older pointers keep the old value, unless the map is per-CPU.
 */
#ifndef XDPB_MAP_HASH_REPLACE_H
#define XDPB_MAP_HASH_REPLACE_H

#include "map/hash_clock.h"
#include "map/hash_direct.h"

/* The element that takes the writer's next replacement. */
XDPB_INLINE uint32_t
xdpb_hash_spare(const struct xdpb_hash *hash, uint32_t cpu)
{
	return hash->writers[cpu].spare ?: 1 + cpu;
}

/* The writer's spare, with its key and value filled in, changes places with an element. */
XDPB_INLINE void
xdpb_hash_swap_spare(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                     struct xdpb_bucket *locked, struct xdpb_found found, uint32_t cpu)
{
	struct xdpb_hash_writer *writer = &hash->writers[cpu];
	const uint32_t number = xdpb_hash_spare(hash, cpu);
	struct xdpb_element *old = xdpb_hash_element(table, found.number);
	struct xdpb_element new = {.head = __atomic_load_n(&old->head, __ATOMIC_RELAXED)};
	const uint32_t position = table->links[found.number].position;

	new.idle = 0;
	table->links[number].position = position;
	if (new.slot == XDPB_BUCKET_SLOTS)
		__atomic_store_n(&table->links[number].next, table->links[found.number].next,
		                 __ATOMIC_RELEASE);
	xdpb_element_set_hash(old, 0);
	__atomic_store_n(&hash->order[position], number, __ATOMIC_RELEASE);
	__atomic_store_n(found.link,
	                 new.slot < XDPB_BUCKET_SLOTS ? xdpb_slot_word(number, new.tag) : number,
	                 __ATOMIC_RELEASE);
	/* As xdpb_element_set_hash(). */
	__atomic_store_n(&xdpb_hash_element(table, number)->head, new.head, __ATOMIC_RELEASE);
	xdpb_bucket_bump(locked);
	writer->spare = found.number;
	writer->recent_swaps++;
}

/* Where an element probably is. It must be one of the map's. */
XDPB_INLINE struct xdpb_bucket *
xdpb_hash_likely_bucket(const struct xdpb_hash_table *table, uint32_t number)
{
	return xdpb_hash_bucket(
		table, xdpb_hash_extent(table),
		__atomic_load_n(&xdpb_hash_element(table, number)->hash, __ATOMIC_RELAXED));
}

/*
 * An update of a map without timers, if the element `number` has the key and is in that bucket. The
 * entry needs no digest. Returns the key's element afterwards. If anything is otherwise, it changes
 * nothing and returns 0, and a full update must follow.
 */
XDPB_INLINE uint32_t
xdpb_hash_try_replace(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                      struct xdpb_bucket *bucket, uint32_t number, struct xdpb_hash_entry entry,
                      uint32_t cpu)
{
	struct xdpb_element *element = xdpb_hash_element(table, number);
	const uint32_t slot = __atomic_load_n(&element->slot, __ATOMIC_RELAXED);

	if (__builtin_expect(slot == XDPB_BUCKET_SLOTS || !xdpb_spin_try(&bucket->lock), false))
		return 0;
	if (__builtin_expect(bucket->tags[slot] == 0 ||
	                             xdpb_slot_number(bucket->slots[slot]) != number ||
	                             !xdpb_key_equals(entry.key, element->key),
	                     false)) {
		xdpb_spin_unlock(&bucket->lock);
		return 0;
	}
	if (entry.per_cpu) {
		xdpb_hash_put_value(xdpb_hash_value(table, number, cpu), entry.value);
		xdpb_element_touch(element);
	} else {
		const struct xdpb_found found = {number, &bucket->slots[slot]};

		number = xdpb_hash_spare(hash, cpu);
		element = xdpb_hash_element(table, number);
		xdpb_direct_note(hash, entry.key, number);
		xdpb_key_store(entry.key, element->key);
		xdpb_hash_put_value(&element->key[entry.key->word_count], entry.value);
		xdpb_hash_swap_spare(hash, table, bucket, found, cpu);
	}
	xdpb_spin_unlock(&bucket->lock);
	return number;
}

/* For look-ahead, once a burst: whether to prefetch an element's links and its place in `order`. */
XDPB_INLINE bool
xdpb_hash_swaps_often(const struct xdpb_map *map, uint32_t cpu)
{
	enum {
		OFTEN = 8
	};
	struct xdpb_hash_writer *writer = &((const struct xdpb_hash *)map)->writers[cpu];
	const uint32_t swaps = writer->recent_swaps;

	writer->recent_swaps = swaps / 2;
	return swaps >= OFTEN;
}

#endif
