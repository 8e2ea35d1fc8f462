/* SPDX-License-Identifier: BSD-3-Clause */
/* The victims of an LRU hash. */
#ifndef XDPB_MAP_HASH_CLOCK_H
#define XDPB_MAP_HASH_CLOCK_H

#include "map/hash_index.h"
#include "map/hash_pool.h"

enum {
	/* An insertion gives at most three times as many, even if every key is in use. */
	XDPB_HASH_SECOND_CHANCES = 4096
};

/*
 * Takes the LRU's next victim out of its bucket, for a new key in the `locked` one, and returns its
 * element. 0 if the map is no longer full.
 */
uint32_t xdpb_hash_evict(struct xdpb_hash *hash, struct xdpb_bucket *locked,
                         struct xdpb_hash_writer *writer);

/* Once the elements are counted. */
void xdpb_hash_clock_init(struct xdpb_hash *hash);

/* Gives a writer that has reached its `end` some more elements. */
void xdpb_hash_wind(struct xdpb_hash *hash, struct xdpb_hash_writer *writer);

/* Whether several writers have been evicting of late. */
bool xdpb_hash_clock_is_shared(const struct xdpb_hash *hash);

/* Where this CPU has put its last key, if it had to evict for it. Else any number. */
XDPB_INLINE uint32_t
xdpb_hash_last_victim(const struct xdpb_map *map, uint32_t cpu)
{
	return ((const struct xdpb_hash *)map)->writers[cpu].last_victim;
}

/* xdpb_hash_bucket() in an index that has stopped growing. */
XDPB_INLINE struct xdpb_bucket *
xdpb_hash_last_bucket(const struct xdpb_hash_table *table, uint32_t hash)
{
	return &table->buckets[(hash & table->last_extent.mask) * table->columns >>
	                       XDPB_HASH_COLUMN_BITS];
}

XDPB_INLINE uint32_t *
xdpb_hash_hand(struct xdpb_hash_writer *writer)
{
	return &writer->candidates[writer->ticks % XDPB_HASH_CANDIDATES];
}

/* Moves the hand past an element. `table` is the map's or a copy. */
XDPB_INLINE void
xdpb_hash_advance(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                  struct xdpb_hash_writer *writer)
{
	const uint32_t number = writer->next++;
	const struct xdpb_element *place = xdpb_hash_element(table, number);
	const struct xdpb_element coming = {
		.head = __atomic_load_n(&place->head, __ATOMIC_RELAXED)};

	xdpb_prefetch_to_write(xdpb_hash_element(table, number + XDPB_HASH_ELEMENTS_AHEAD));
	*xdpb_hash_hand(writer) = number;
	writer->ticks++;
	if (__builtin_expect(coming.idle != 0, true))
		xdpb_prefetch_to_write(xdpb_hash_last_bucket(table, coming.hash));
	if (__builtin_expect(writer->next == writer->end, false))
		xdpb_hash_wind(hash, writer);
}

/*
 * Moves the hand to an idle element, and makes idle those that it passes. Past `most` of them, it
 * makes the next one idle and stays. Returns how many it has passed.
 */
XDPB_INLINE uint32_t
xdpb_hash_give_second_chances(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                              struct xdpb_hash_writer *writer, uint32_t most)
{
	for (uint32_t given = 0;; given++) {
		struct xdpb_element *element = xdpb_hash_element(table, *xdpb_hash_hand(writer));

		if (__atomic_load_n(&element->idle, __ATOMIC_RELAXED) != 0)
			return given;
		__atomic_store_n(&element->idle, 1, __ATOMIC_RELAXED);
		if (given == most)
			return given;
		xdpb_hash_advance(hash, table, writer);
	}
}

XDPB_INLINE bool
xdpb_bucket_try_both(struct xdpb_bucket *one, struct xdpb_bucket *other)
{
	if (__builtin_expect(!xdpb_spin_try(&one->lock), false))
		return false;
	if (__builtin_expect(xdpb_spin_try(&other->lock), true))
		return true;
	xdpb_spin_unlock(&one->lock);
	return false;
}

/* Whether an update of a map without timers may try xdpb_hash_displace(). */
XDPB_INLINE bool
xdpb_hash_may_displace(const struct xdpb_hash *hash, uint64_t flags, uint32_t cpu)
{
	return hash->writers[cpu].displaces && flags <= BPF_NOEXIST && xdpb_hash_is_full(hash);
}

/* A program has just built the value field by field, so a short one is read as a key is. */
struct xdpb_hash_entry {
	const struct xdpb_key *key;
	const struct xdpb_key *value;
	bool per_cpu;
	uint64_t digest;
	struct xdpb_probe probe; /* as for xdpb_hash_find_at() */
};

XDPB_INLINE void
xdpb_hash_put_value(void *to, const struct xdpb_key *value)
{
	if (value->size > sizeof(value->words))
		xdpb_copy_torn(to, value->bytes, value->size);
	else
		XDPB_MAY_TEAR(xdpb_key_store(value, to));
}

/*
 * The update that a flood makes for each packet: a new key takes the place of the one under the
 * hand. If anything is otherwise, it returns false, and a full update must follow and ends as if
 * it had not been tried. An engine can inline it with a copy of the table.
 *
 * Both slots are chosen before the locks are taken, and only checked under them. The stores then
 * know their addresses early, and hold up no later load.
 */
XDPB_INLINE bool
xdpb_hash_displace(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                   struct xdpb_hash_entry entry, uint32_t cpu)
{
	struct xdpb_hash_writer *writer = &hash->writers[cpu];
	struct xdpb_bucket *to = entry.probe.bucket;
	const uint32_t free_slots = xdpb_bucket_match(to, 0);

	if (__builtin_expect(
		    entry.probe.extent.limit != table->last_extent.limit || free_slots == 0, false))
		return false;

	uint32_t number = *xdpb_hash_hand(writer);
	struct xdpb_element *element = xdpb_hash_element(table, number);
	struct xdpb_element old = {.head = __atomic_load_n(&element->head, __ATOMIC_RELAXED)};

	if (__builtin_expect(old.idle == 0, false)) {
		/* The hand may move only for a key that is certain to be new. */
		if (!xdpb_bucket_lacks(to, entry.probe.tag))
			return false;
		xdpb_hash_give_second_chances(hash, table, writer, XDPB_HASH_SECOND_CHANCES);
		number = *xdpb_hash_hand(writer);
		element = xdpb_hash_element(table, number);
		old.head = __atomic_load_n(&element->head, __ATOMIC_RELAXED);
	}

	struct xdpb_bucket *from = xdpb_hash_last_bucket(table, old.hash);
	if (__builtin_expect(old.hash == 0, false) || !xdpb_bucket_try_both(to, from))
		return false;

	const struct xdpb_element new = {
		.hash = xdpb_digest_hash(entry.digest),
		.idle = 1,
		.tag = entry.probe.tag,
		.slot = xdpb_lowest_bit(free_slots),
	};
	/* A bucket with a free slot has no chain. */
	if (__builtin_expect(to->tags[new.slot] != 0 || !xdpb_bucket_lacks(to, new.tag) ||
	                             from->overflow != 0 ||
	                             __atomic_load_n(&element->head, __ATOMIC_RELAXED) != old.head,
	                     false)) {
		xdpb_spin_unlock(&from->lock);
		xdpb_spin_unlock(&to->lock);
		return false;
	}
	xdpb_element_set_hash(element, 0);
	xdpb_bucket_clear_slot(from, old.slot);
	xdpb_bucket_bump(from);
	xdpb_spin_unlock(&from->lock);

	xdpb_key_store(entry.key, element->key);
	xdpb_hash_put_value(entry.per_cpu ? xdpb_hash_value(table, number, cpu)
	                                  : (void *)&element->key[entry.key->word_count],
	                    entry.value);
	if (entry.per_cpu)
		xdpb_hash_zero_other_cpus(hash, table, number, cpu);
	xdpb_bucket_set_slot(to, new.slot, number, new.tag);
	/* As xdpb_element_set_hash(). */
	__atomic_store_n(&element->head, new.head, __ATOMIC_RELEASE);
	xdpb_spin_unlock(&to->lock);
	__atomic_store_n(&writer->evictions, writer->evictions + 1, __ATOMIC_RELAXED);
	writer->last_victim = number;
	xdpb_hash_advance(hash, table, writer);
	return true;
}

#endif
