/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls on hashes that the llvm engine inlines. Like frame.c, this is compiled to bitcode. */
#include "engine/llvm/frame.h"
#include "map/hash_replace.h"

void *
xdpb_frame_lookup(const struct xdpb_map *map, const struct xdpb_hash_table *table, const void *key,
                  uint32_t key_size, uint32_t cpu)
{
	return xdpb_hash_lookup(map, xdpb_frame_table(map, table), key, key_size, cpu);
}

/*
 * For a lookup that mostly finds its key. Going straight to the element spares the digest and the
 * bucket, which the rest of the packet would wait for.
 */
void *
xdpb_frame_lookup_hinted(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                         const void *key, uint32_t key_size, uint32_t cpu,
                         const struct xdpb_run *run, uint64_t index, uint32_t site)
{
	/* Else LLVM makes one load of the two, and keeps this one's address in a register. */
	uint32_t number = *(const volatile uint32_t *)&run->elements[site][index];

	table = xdpb_frame_table(map, table);
	__builtin_prefetch(
		xdpb_hash_element(table, run->elements[site][index + XDPB_HINT_DISTANCE]));

	uint8_t *value = xdpb_hash_lookup_by_hint(table, key, key_size, cpu, number);
	if (likely(value != NULL))
		return value;

	uint16_t place = run->flow_places[index];
	if (run->hint_ways[site] == XDPB_RECENT_BY_KEY) {
		place = xdpb_recent_key_place(key, key_size);
		value = xdpb_hash_lookup_by_hint(table, key, key_size, cpu,
		                                 *xdpb_frame_hint(cpu, site, place));
		if (likely(value != NULL))
			return value;
	}
	value = xdpb_hash_lookup(map, table, key, key_size, cpu);
	if (value == NULL || run->hint_ways[site] == XDPB_RECENT_UNUSED)
		return value;
	*xdpb_frame_hint(cpu, site, place) = xdpb_hash_number_of(table, value, cpu);
	xdpb_frame_recent(cpu)->sites[site].misses++;
	return value;
}

/* For a call that look-ahead may have reached, with the same key and map or with others. */
void
xdpb_frame_take_digest(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                       const void *key, uint32_t key_size, const struct xdpb_run *run,
                       uint64_t index, uint32_t site, struct xdpb_digested *last)
{
	const struct xdpb_digests *digests = &run->digests[site];
	const size_t map_index = xdpb_frame_map_index(XDPB_MAX_HINTED_SITES + site, index);
	uint64_t digest = digests->digests[index];
	uint64_t difference =
		table == NULL ? (uintptr_t)digests->maps[map_index] ^ (uintptr_t)map : 0;
	struct xdpb_key words;

	table = xdpb_frame_table(map, table);
	xdpb_key_init(&words, key, key_size);
	xdpb_key_store(&words, last->words);
#pragma unroll
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		if (i < words.word_count)
			difference |= digests->key_words[i][index] ^ words.words[i];

	struct xdpb_probe probe;
	if (digest == 0 || unlikely(difference != 0)) {
		digest = xdpb_digest(&table->seed, &words);
		probe = xdpb_hash_place(table, digest);
	} else {
		probe.bucket = digests->buckets[index];
		probe.extent.word = digests->extents[index];
	}
	probe.tag = xdpb_digest_tag(digest);
	last->digest = digest;
	last->probe = probe;
	last->map = map;
}

void *
xdpb_frame_lookup_digested(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                           const void *key, uint32_t key_size, uint32_t cpu,
                           const struct xdpb_run *run, uint64_t index, uint32_t site,
                           struct xdpb_digested *last)
{
	struct xdpb_key words;

	xdpb_frame_take_digest(map, table, key, key_size, run, index, site, last);
	xdpb_key_init(&words, last->words, key_size);
	return xdpb_hash_find_at(map, xdpb_frame_table(map, table), &words, cpu, last->digest,
	                         last->probe);
}

/* A key that a flood has just inserted is in a bucket whose stores are still on their way. */
void *
xdpb_frame_lookup_inserted(const struct xdpb_map *map, const struct xdpb_hash_table *table,
                           const void *key, uint32_t key_size, uint32_t cpu)
{
	table = xdpb_frame_table(map, table);

	void *value = xdpb_hash_lookup_by_hint(table, key, key_size, cpu,
	                                       xdpb_hash_last_victim(map, cpu));
	return likely(value != NULL) ? value : xdpb_hash_lookup(map, table, key, key_size, cpu);
}

/*
 * Replaces what a hinted lookup has found, and tells the flow's next packet where the key has gone.
 * Later packets wait until the lock's address is known, which the element gives sooner than a
 * digest.
 */
static bool
replace_hinted(const struct xdpb_run *run, struct xdpb_hash *hash,
               const struct xdpb_hash_table *table, struct xdpb_hash_entry entry, uint32_t cpu,
               uint64_t index, uint32_t site, const void *found)
{
	uint32_t number = xdpb_hash_number_of(table, found, cpu);

	if (unlikely(number >= table->element_count))
		return false;
	number = xdpb_hash_try_replace(hash, table, xdpb_hash_likely_bucket(table, number), number,
	                               entry, cpu);
	if (unlikely(number == 0) || entry.per_cpu)
		return number != 0;
	if (run->hint_ways[site] == XDPB_RECENT_BY_FLOW)
		*xdpb_frame_hint(cpu, site, run->flow_places[index]) = number;
	else if (run->hint_ways[site] == XDPB_RECENT_BY_KEY)
		*xdpb_frame_hint(cpu, site,
		                 xdpb_recent_key_place(entry.key->bytes, entry.key->size)) = number;
	return true;
}

static bool
replace_in_bucket(struct xdpb_hash *hash, const struct xdpb_hash_table *table,
                  struct xdpb_hash_entry entry, uint32_t cpu)
{
	const uint32_t number = xdpb_bucket_likely_number(entry.probe.bucket, entry.probe.tag);

	return number != 0 && likely(xdpb_hash_try_replace(hash, table, entry.probe.bucket, number,
	                                                   entry, cpu) != 0);
}

uint64_t
xdpb_frame_update(struct xdpb_run *run, struct xdpb_map *map, const struct xdpb_hash_table *table,
                  const void *key, uint32_t key_size, const void *value, uint32_t value_size,
                  uint32_t per_cpu, uint64_t flags, uint32_t cpu, const struct xdpb_digested *last,
                  uint64_t index, uint32_t site, const void *found)
{
	struct xdpb_hash *hash = xdpb_hash_of(map);
	uint64_t copy[XDPB_KEY_HELD_WORDS];
	uint64_t value_copy[XDPB_KEY_HELD_WORDS];
	struct xdpb_key words;
	struct xdpb_key value_words;

	/* As the helper does. */
	if (unlikely(run->lock != NULL)) {
		run->misuse = 1;
		return 0;
	}
	/* The key is read once, since it may lie where another thread writes. */
	xdpb_key_init(&words, key, key_size);
	xdpb_key_init(&value_words, value, value_size);

	const bool is_digested =
		last != NULL && likely(last->digest != 0 && (table != NULL || last->map == map) &&
	                               xdpb_key_equals(&words, last->words));
	table = xdpb_frame_table(map, table);

	struct xdpb_hash_entry entry = {.key = &words, .value = &value_words, .per_cpu = per_cpu};
	const bool may_replace = (flags == BPF_ANY || flags == BPF_EXIST) &&
	                         (found != NULL || site == XDPB_MAX_SITES);
	const bool is_hinted = site < XDPB_MAX_HINTED_SITES;

	if (may_replace && is_hinted &&
	    likely(replace_hinted(run, hash, table, entry, cpu, index, site, found)))
		return 0;
	entry.digest = is_digested ? last->digest : xdpb_digest(&table->seed, &words);
	entry.probe = is_digested ? last->probe : xdpb_hash_place(table, entry.digest);
	if (may_replace && !is_hinted && replace_in_bucket(hash, table, entry, cpu))
		return 0;
	if (found == NULL && xdpb_hash_may_displace(hash, flags, cpu) &&
	    likely(xdpb_hash_displace(hash, table, entry, cpu)))
		return 0;
	if (found == NULL && xdpb_hash_refuses(hash, table, entry.probe, flags, cpu))
		return (uint64_t)-E2BIG;
	/* Until here, both may be only in registers. */
	xdpb_key_store(&words, copy);
	if (value_size <= sizeof(value_copy)) {
		xdpb_key_store(&value_words, value_copy);
		value = value_copy;
	}
	return (uint64_t)(int64_t)xdpb_hash_update_by_digest(map, copy, value, flags, cpu,
	                                                     entry.digest);
}

static void
add_sum(const struct xdpb_ir_sum *sum, uint32_t cpu, uint64_t number)
{
	void *word = (void *)(sum->word.address + cpu * sum->word.per_cpu);

	if (sum->is_atomic && sum->word.bytes == sizeof(uint32_t))
		__atomic_fetch_add((uint32_t *)word, number, __ATOMIC_SEQ_CST);
	else if (sum->is_atomic)
		__atomic_fetch_add((uint64_t *)word, number, __ATOMIC_SEQ_CST);
	else if (sum->word.bytes == sizeof(uint32_t))
		*(volatile uint32_t *)word += number;
	else
		*(volatile uint64_t *)word += number;
}

/* Leaders come last. A counter that no packet has added to may be gone with its program. */
__rte_noinline void
xdpb_frame_add_sums(struct xdpb_run *run)
{
	const uint32_t cpu = run->cpu;

	/* Clang does not unroll it with the decrement in the condition. */
#pragma unroll
	for (int i = XDPB_MAX_SUMS - 1; i >= 0; i--) {
		const struct xdpb_ir_sum *sum = &xdpb_settings.sums[i];

		if (i >= (int)xdpb_settings.sum_count)
			continue;

		const uint64_t number =
			run->sums[i] + (sum->leader != 0 ? run->sums[sum->leader - 1] : 0);
		if (number != 0)
			add_sum(sum, cpu, number);
		run->sums[i] = 0;
	}
}
