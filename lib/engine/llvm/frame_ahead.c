/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stages of the llvm engine's look-ahead. Like frame.c, this is compiled to bitcode.
 *
 * At a site, the slice only leaves the key. A short loop then hashes the keys of the whole burst,
 * so that the CPU has many of them under way at once.
 */
#include "engine/llvm/frame_ahead.h"

#include "map/hash_replace.h"

/*
 * A CPU has few reads of memory under way, and a prefetch beyond them stalls it. So with several
 * sites, or lines that other cores must give up, the buckets of later packets wait for the turns of
 * the second stage, between which packets run.
 */
enum {
	EARLY_PACKETS = 20, /* whose buckets are prefetched at once */
	BUCKET_LEAD = 12,   /* in packets, of the other buckets over the second stage */
};

_Static_assert(BUCKET_LEAD <= EARLY_PACKETS, "no packet's bucket is left out");

/* What a map needs of look-ahead. */
enum need {
	NEED_NOTHING,
	NEED_BOTH_STAGES,
	NEED_BUCKET, /* the key is seldom there, so no element will be read */
	/* Several workers flood an LRU, and take its buckets from one another. */
	NEED_BUCKET_TO_WRITE,
};

/* Of a map that is far. */
static enum need
need_of(const struct xdpb_map *map, uint32_t cpu, bool seldom_finds)
{
	const struct xdpb_hash *hash = (const struct xdpb_hash *)map;

	if ((map->def.type == BPF_MAP_TYPE_LRU_HASH ||
	     map->def.type == BPF_MAP_TYPE_LRU_PERCPU_HASH) &&
	    hash->writers[cpu].shares_clock &&
	    (seldom_finds ||
	     hash->table.element_count * hash->table.element_size <= map->cache_size))
		return NEED_BUCKET_TO_WRITE;
	return seldom_finds ? NEED_BUCKET : NEED_BOTH_STAGES;
}

static bool
is_fetched(const struct xdpb_ahead *ahead, uint32_t site)
{
	return ((ahead->fetched_sites & xdpb_settings.leading_sites) >> site & 1) != 0;
}

uint32_t
xdpb_frame_is_far(struct xdpb_ahead *ahead, uint32_t lookup, const struct xdpb_map *map,
                  uint32_t seldom_finds)
{
	if (lookup < XDPB_MAX_SITES && is_fetched(ahead, lookup))
		return false;
	if (lookup < XDPB_MAX_SITES && xdpb_settings.sites[lookup].is_far)
		return true;
	if (lookup >= XDPB_MAX_SITES)
		lookup = XDPB_MAX_SITES + lookup % (XDPB_MAX_ASKED - XDPB_MAX_SITES);
	/* Asking costs much, so one far inner map stands for those of the later packets. */
	if (unlikely(ahead->needs[lookup] == NEED_NOTHING && ahead->asked[lookup] != map)) {
		ahead->asked[lookup] = map;
		if (xdpb_map_prefetch_pays(map))
			ahead->needs[lookup] = need_of(map, ahead->cpu, seldom_finds);
	}
	ahead->need = ahead->needs[lookup];
	return ahead->need != NEED_NOTHING;
}

void *
xdpb_frame_peek(const struct xdpb_ahead *ahead, struct xdpb_map *map,
                const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                uint32_t cpu, uint32_t site)
{
	struct xdpb_key words;

	if (key_size == 0)
		return map->lookup(map, key, cpu);
	table = xdpb_frame_table(map, table);
	if (site < XDPB_MAX_HINTED_SITES && xdpb_settings.sites[site].map != NULL &&
	    is_fetched(ahead, site) && (ahead->reached[site] >> ahead->packet & 1) != 0) {
		const uint32_t number = ahead->run->elements[site][ahead->packet];

		return number != 0 ? xdpb_hash_value(table, number, cpu) : NULL;
	}
	xdpb_key_init(&words, key, key_size);

	/* It trusts a matching tag without comparing keys, since any element is safe to read. */
	struct xdpb_probe probe = xdpb_hash_probe(table, &words);
	uint32_t matches = xdpb_bucket_match(probe.bucket, probe.tag);
	if (matches == 0)
		return NULL;
	return xdpb_hash_value(table, xdpb_slot_number(xdpb_bucket_first(probe.bucket, matches)),
	                       cpu);
}

void *
xdpb_frame_sample(const struct xdpb_ahead *ahead, uint32_t site)
{
	if (site >= XDPB_MAX_HINTED_SITES || xdpb_settings.sites[site].map == NULL ||
	    ahead->look != XDPB_LOOK_BY_SAMPLES)
		return NULL;

	/* The burst before has left it, which may have been another program's. */
	return xdpb_hash_value_or_null(&xdpb_settings.sites[site].table,
	                               ahead->run->elements[site][0], ahead->cpu);
}

/* For the second stage. False if there is no room. */
static bool
add_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map, uint64_t value)
{
	if (unlikely(ahead->fetch_count == XDPB_MAX_FETCHES))
		return false;
	ahead->found->fetches[ahead->fetch_count++] = (struct xdpb_fetch){map, value};
	return true;
}

static bool
fetch_bucket(struct xdpb_ahead *ahead, const struct xdpb_map *map,
             const struct xdpb_hash_table *table, uint64_t digest)
{
	const struct xdpb_bucket *bucket = xdpb_hash_place(table, digest).bucket;

	if (ahead->need == NEED_BUCKET_TO_WRITE) {
		xdpb_prefetch_to_write(bucket);
		return true;
	}
	__builtin_prefetch(bucket);
	return ahead->need == NEED_BUCKET || add_fetch(ahead, map, digest);
}

static struct xdpb_digests *
digests_of(const struct xdpb_ahead *ahead, uint32_t site)
{
	return site < XDPB_MAX_HINTED_SITES ? &ahead->found->digests[site]
	                                    : &ahead->run->digests[site - XDPB_MAX_HINTED_SITES];
}

static void
leave_key(struct xdpb_ahead *ahead, uint32_t site, const struct xdpb_map *map, const void *key)
{
	struct xdpb_digests *digests = digests_of(ahead, site);
	struct xdpb_key words;

	xdpb_key_init(&words, key, xdpb_settings.sites[site].key_size);
#pragma unroll
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		if (i < words.word_count)
			digests->key_words[i][ahead->packet] = words.words[i];
	if (xdpb_settings.sites[site].map == NULL)
		digests->maps[xdpb_frame_map_index(site, ahead->packet)] = map;
	ahead->reached[site] |= UINT64_C(1) << ahead->packet;
}

uint32_t
xdpb_frame_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map,
                 const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                 uint32_t cpu, uint32_t lookup)
{
	bool has_room = true;

	if (lookup < XDPB_MAX_SITES) {
		leave_key(ahead, lookup, map, key);
	} else if (key_size == 0) {
		has_room = add_fetch(ahead, map, map->prefetch(map, key, cpu));
	} else {
		table = xdpb_frame_table(map, table);
		has_room = fetch_bucket(ahead, map, table, xdpb_hash_digest(table, key, key_size));
	}
	return !has_room || ahead->look == XDPB_LOOK_TO_FIRST ||
	       (ahead->look == XDPB_LOOK_IN_DEPTH && lookup < XDPB_MAX_SITES &&
	        (xdpb_settings.leading_sites >> lookup & 1) != 0);
}

uint32_t
xdpb_frame_fetch_element(const struct xdpb_ahead *ahead, const void *element)
{
	__builtin_prefetch(element);
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

static const struct xdpb_map *
map_at(const struct xdpb_ahead *ahead, uint32_t site, size_t packet)
{
	return xdpb_settings.sites[site].map
	               ?: digests_of(ahead, site)->maps[xdpb_frame_map_index(site, packet)];
}

static const struct xdpb_hash_table *
table_at(const struct xdpb_ahead *ahead, uint32_t site, size_t packet)
{
	const struct xdpb_site_settings *settings = &xdpb_settings.sites[site];

	return xdpb_frame_table(map_at(ahead, site, packet),
	                        settings->map != NULL ? &settings->table : NULL);
}

XDPB_INLINE void
prefetch_bucket(const struct xdpb_bucket *bucket, bool to_write)
{
	if (to_write)
		xdpb_prefetch_to_write(bucket);
	else
		__builtin_prefetch(bucket);
}

XDPB_INLINE void
hash_keys(const struct xdpb_ahead *ahead, uint32_t site, bool to_write)
{
	const struct xdpb_site_settings *settings = &xdpb_settings.sites[site];
	struct xdpb_digests *digests = digests_of(ahead, site);
	const size_t prefetch_end = ahead->spreads_buckets ? EARLY_PACKETS : XDPB_MAX_BURST;
	const bool has_one_map = settings->map != NULL || settings->has_cpu_map;
	struct xdpb_hash_table table;
	union xdpb_hash_extent extent = {0};

	if (has_one_map) {
		table = *table_at(ahead, site, 0);
		extent = xdpb_hash_extent(&table);
	}
#pragma nounroll
	for (uint64_t left = ahead->reached[site]; left != 0; left &= left - 1) {
		const size_t packet = __builtin_ctzll(left);
		struct xdpb_key key = {.word_count = (settings->key_size + 7) / 8};

#pragma unroll
		for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
			if (i < key.word_count)
				key.words[i] = digests->key_words[i][packet];

		if (!has_one_map) {
			table = *table_at(ahead, site, packet);
			extent = xdpb_hash_extent(&table);
		}

		const uint64_t digest = xdpb_digest_by_aes(&table.seed, &key);
		struct xdpb_bucket *bucket = xdpb_hash_bucket(&table, extent, digest >> 32);
		if (packet < prefetch_end)
			prefetch_bucket(bucket, to_write);
		digests->digests[packet] = digest;
		digests->buckets[packet] = bucket;
		if (site >= XDPB_MAX_HINTED_SITES)
			digests->extents[packet] = extent.word;
	}
}

XDPB_INLINE bool
is_to_write(const struct xdpb_ahead *ahead, uint32_t site)
{
	return site >= XDPB_MAX_HINTED_SITES && ahead->needs[site] == NEED_BUCKET_TO_WRITE;
}

XDPB_INLINE bool
awaits_stages(const struct xdpb_ahead *ahead, uint32_t site)
{
	return xdpb_settings.sites[site].key_size != 0 && ahead->reached[site] != 0 &&
	       !is_fetched(ahead, site);
}

void
xdpb_ahead_fetch_buckets(struct xdpb_ahead *ahead)
{
	uint32_t site_count = 0;
	bool writes = false;

#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++) {
		const struct xdpb_site_settings *settings = &xdpb_settings.sites[site];

		if (!awaits_stages(ahead, site))
			continue;
		if (settings->is_far)
			ahead->needs[site] =
				need_of(settings->map, ahead->cpu, settings->seldom_finds);
		if (site < XDPB_MAX_HINTED_SITES ||
		    (ahead->needs[site] == NEED_BOTH_STAGES && ahead->look != XDPB_LOOK_TO_BUCKETS))
			ahead->far_sites |= 1U << site;
		if (settings->may_swap &&
		    xdpb_hash_swaps_often(
			    map_at(ahead, site, __builtin_ctzll(ahead->reached[site])), ahead->cpu))
			ahead->swapping_sites |= 1U << site;
		site_count++;
		writes |= is_to_write(ahead, site);
	}
	ahead->spreads_buckets = (writes || (site_count > 1 && ahead->far_sites != 0)) &&
	                         ahead->look != XDPB_LOOK_IN_DEPTH;
#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++) {
		if (!awaits_stages(ahead, site))
			continue;
		if (is_to_write(ahead, site))
			hash_keys(ahead, site, true);
		else
			hash_keys(ahead, site, false);
	}
}

XDPB_INLINE void
fetch_later_buckets(const struct xdpb_ahead *ahead, uint32_t site, uint64_t packets)
{
#pragma nounroll
	for (uint64_t left = ahead->reached[site] & packets; left != 0; left &= left - 1)
		prefetch_bucket(digests_of(ahead, site)->buckets[__builtin_ctzll(left)],
		                is_to_write(ahead, site));
}

/* Returns the number of the likely element, or 0. */
XDPB_INLINE uint32_t
fetch_element(const struct xdpb_ahead *ahead, uint32_t site, size_t packet,
              const struct xdpb_bucket *bucket)
{
	const struct xdpb_site_settings *settings = &xdpb_settings.sites[site];
	const struct xdpb_hash_table *table = table_at(ahead, site, packet);
	const uint32_t tag = xdpb_digest_tag(digests_of(ahead, site)->digests[packet]);

	if (settings->offset_count == 0)
		return xdpb_hash_prefetch_match(table, bucket, tag, ahead->cpu);

	const uint32_t number = xdpb_hash_prefetch_start(table, bucket, tag);

	__builtin_prefetch(&xdpb_hash_element(table, number)->key[(settings->key_size - 1) / 8]);
#pragma unroll
	for (uint32_t i = 0; i < XDPB_MAX_VALUE_OFFSETS; i++)
		if (i < settings->offset_count)
			__builtin_prefetch(xdpb_hash_value(table, number, ahead->cpu) +
			                   settings->offsets[i]);
	return number;
}

XDPB_INLINE void
follow_site(const struct xdpb_ahead *ahead, uint32_t site, uint64_t packets)
{
#pragma nounroll
	for (uint64_t left = ahead->reached[site] & packets; left != 0; left &= left - 1) {
		const size_t packet = __builtin_ctzll(left);
		const struct xdpb_bucket *bucket = digests_of(ahead, site)->buckets[packet];
		const uint32_t number = fetch_element(ahead, site, packet, bucket);
		const struct xdpb_hash *hash =
			(const struct xdpb_hash *)map_at(ahead, site, packet);

		if (xdpb_settings.sites[site].may_swap &&
		    (ahead->swapping_sites >> site & 1) != 0) {
			ahead->found->links[site][packet] =
				&table_at(ahead, site, packet)->links[number];
			__builtin_prefetch(ahead->found->links[site][packet]);
		}
		if (site < XDPB_MAX_HINTED_SITES)
			ahead->run->elements[site][packet] = number;
		else if (hash->writers[ahead->cpu].shares_clock && number == 0)
			xdpb_prefetch_to_write(bucket);
	}
}

bool
xdpb_ahead_go_deeper(struct xdpb_ahead *ahead)
{
	const uint32_t sites =
		ahead->far_sites & xdpb_settings.leading_sites & ~ahead->fetched_sites;

	if (sites == 0)
		return false;
	ahead->far_sites = ahead->fetched_sites |= sites;
	ahead->fetch_count = 0;
#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++) {
		if (is_fetched(ahead, site)) {
			if ((sites >> site & 1) != 0)
				follow_site(ahead, site, UINT64_MAX);
		} else if (awaits_stages(ahead, site)) {
			/* The next pass may give the whole burst another map. */
			memset(digests_of(ahead, site)->digests, 0,
			       sizeof(digests_of(ahead, site)->digests));
			ahead->reached[site] = 0;
		}
	}
	return true;
}

static uint64_t
packets_from(uint32_t first, uint32_t end)
{
	return UINT64_MAX >> (64 - (end - first)) << first;
}

void
xdpb_ahead_fetch_elements(struct xdpb_ahead *ahead, uint32_t first, uint32_t end)
{
	if (first == end)
		return;

	const uint64_t packets = packets_from(first, end);
#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++)
		if (xdpb_settings.sites[site].key_size != 0 && !is_fetched(ahead, site) &&
		    !xdpb_settings.sites[site].seldom_finds && (ahead->far_sites >> site & 1) != 0)
			follow_site(ahead, site, packets);

	const uint64_t later = packets << BUCKET_LEAD & UINT64_MAX << EARLY_PACKETS;
#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++)
		if (xdpb_settings.sites[site].key_size != 0 && ahead->spreads_buckets)
			fetch_later_buckets(ahead, site, later);
	while (xdpb_settings.has_fetches && ahead->followed < ahead->found->fetches_end[end - 1]) {
		const struct xdpb_fetch *fetch = &ahead->found->fetches[ahead->followed++];

		fetch->map->prefetch_value(fetch->map, fetch->value, ahead->cpu);
	}
}

XDPB_INLINE void
follow_links(const struct xdpb_ahead *ahead, uint32_t site, uint64_t packets)
{
#pragma nounroll
	for (uint64_t left = ahead->reached[site] & packets; left != 0; left &= left - 1) {
		const size_t packet = __builtin_ctzll(left);
		const struct xdpb_hash *hash =
			(const struct xdpb_hash *)map_at(ahead, site, packet);

		xdpb_prefetch_to_write(&hash->order[__atomic_load_n(
			&ahead->found->links[site][packet]->position, __ATOMIC_RELAXED)]);
	}
}

void
xdpb_ahead_fetch_positions(const struct xdpb_ahead *ahead, uint32_t first, uint32_t end)
{
#pragma unroll
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++)
		if (xdpb_settings.sites[site].may_swap &&
		    ((ahead->swapping_sites & ahead->far_sites) >> site & 1) != 0)
			follow_links(ahead, site, packets_from(first, end));
}
