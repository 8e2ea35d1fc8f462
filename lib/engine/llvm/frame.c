/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The burst loop and look-ahead of the llvm engine. This is compiled to bitcode, not into the
 * library: each program gets its own copy, with the settings as constants.
 */
#include "engine/llvm/frame.h"

#include <rte_mbuf.h>

#include "engine/backend.h"

enum {
	MAX_FETCHES = 4 * XDPB_MAX_BURST,
	FAR_SITES = 8,
	PART = 8, /* packets that run between two turns of the second stage */
};

/* What a map needs of look-ahead. */
enum need {
	NEED_NOTHING,
	NEED_BOTH_STAGES,
	NEED_BUCKET, /* the key is seldom there, so no element will be read */
	/* Several workers flood an LRU, and take its buckets from one another. */
	NEED_BUCKET_TO_WRITE,
};

/* What the first stage leaves for the second. */
struct found {
	/* The lookups that take a hint. */
	struct far_site {
		const struct xdpb_map *map;
		const struct xdpb_bucket *buckets[XDPB_MAX_BURST]; /* NULL if it was not reached */
		uint32_t tags[XDPB_MAX_BURST];
	} sites[XDPB_MAX_HINTED_SITES];

	/* All others. */
	struct fetch {
		const struct xdpb_map *map;
		uint64_t value;
	} fetches[MAX_FETCHES];
	uint32_t fetches_end[XDPB_MAX_BURST]; /* by packet */
};

/* Nothing in it has a variable index, so it can stay in registers. */
struct xdpb_ahead {
	struct found *found;
	uint32_t look;
	uint32_t cpu;
	uint32_t packet;    /* the slice's */
	uint32_t far_sites; /* by bit, those that have any buckets */
	uint32_t fetch_count;
	/* Each is an enum need. A map is asked once a burst. */
	const struct xdpb_map *asked[FAR_SITES];
	uint8_t needs[FAR_SITES];
	uint8_t need; /* of the map that is about to be fetched from */
};

uint64_t
xdpb_frame_fault(struct xdpb_run *run, uint64_t index, struct xdpb_site *site)
{
	run->index = (uint32_t)index;
	return xdpb_run_fault(run, site);
}

uint64_t
xdpb_frame_tail_call(struct xdpb_run *run, const struct xdpb_exec *target)
{
	return __atomic_load_n(&target->run_one, __ATOMIC_ACQUIRE)(target, run);
}

static enum need
need_of(const struct xdpb_map *map, uint32_t cpu, bool seldom_finds)
{
	const struct xdpb_hash *hash = (const struct xdpb_hash *)map;

	if (!xdpb_map_prefetch_pays(map))
		return NEED_NOTHING;
	if ((map->def.type == BPF_MAP_TYPE_LRU_HASH ||
	     map->def.type == BPF_MAP_TYPE_LRU_PERCPU_HASH) &&
	    hash->writers[cpu].shares_clock &&
	    (seldom_finds ||
	     hash->table.element_count * hash->table.element_size <= map->cache_size))
		return NEED_BUCKET_TO_WRITE;
	return seldom_finds ? NEED_BUCKET : NEED_BOTH_STAGES;
}

uint32_t
xdpb_frame_is_far(struct xdpb_ahead *ahead, uint32_t site, const struct xdpb_map *map,
                  uint32_t seldom_finds)
{
	site %= FAR_SITES;
	/* Asking costs much, so one far inner map stands for those of the later packets. */
	if (unlikely(ahead->needs[site] == NEED_NOTHING && ahead->asked[site] != map)) {
		ahead->asked[site] = map;
		ahead->needs[site] = need_of(map, ahead->cpu, seldom_finds);
	}
	ahead->need = ahead->needs[site];
	return ahead->need != NEED_NOTHING;
}

/* For the second stage. False if there is no room. */
static bool
add_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map, uint64_t value)
{
	if (unlikely(ahead->fetch_count == MAX_FETCHES))
		return false;
	ahead->found->fetches[ahead->fetch_count++] = (struct fetch){map, value};
	return true;
}

static bool
fetch_bucket(struct xdpb_ahead *ahead, const struct xdpb_map *map,
             const struct xdpb_hash_table *table, uint64_t digest, uint32_t site)
{
	const struct xdpb_probe probe = xdpb_hash_place(table, digest);

	if (site < XDPB_MAX_HINTED_SITES) {
		__builtin_prefetch(probe.bucket);
		ahead->far_sites |= 1U << site;
		ahead->found->sites[site].map = map;
		ahead->found->sites[site].buckets[ahead->packet] = probe.bucket;
		ahead->found->sites[site].tags[ahead->packet] = probe.tag;
		return true;
	}
	if (ahead->need == NEED_BUCKET_TO_WRITE) {
		xdpb_prefetch_to_write(probe.bucket);
		return true;
	}
	__builtin_prefetch(probe.bucket);
	return ahead->need == NEED_BUCKET || add_fetch(ahead, map, digest);
}

static uint64_t
leave_digest(const struct xdpb_hash_table *table, const struct xdpb_key *key,
             struct xdpb_digests *digests, uint32_t packet)
{
	const uint64_t digest = xdpb_digest(&table->seed, key);

	if (digests == NULL)
		return digest;
#pragma unroll
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		if (i < key->word_count)
			digests->key_words[i][packet] = key->words[i];
	return digests->digests[packet] = digest;
}

uint32_t
xdpb_frame_fetch(struct xdpb_ahead *ahead, const struct xdpb_map *map,
                 const struct xdpb_hash_table *table, const void *key, uint32_t key_size,
                 uint32_t cpu, uint32_t site, struct xdpb_digests *digests)
{
	struct xdpb_key words;
	bool has_room;

	if (key_size == 0) {
		has_room = add_fetch(ahead, map, map->prefetch(map, key, cpu));
	} else {
		if (table == NULL && digests != NULL)
			digests->maps[ahead->packet] = map;
		table = xdpb_frame_table(map, table);
		xdpb_key_init(&words, key, key_size);
		has_room = fetch_bucket(ahead, map, table,
		                        leave_digest(table, &words, digests, ahead->packet), site);
	}
	return !has_room || ahead->look == XDPB_LOOK_TO_FIRST;
}

uint32_t
xdpb_frame_fetch_element(const struct xdpb_ahead *ahead, const void *element)
{
	__builtin_prefetch(element);
	return ahead->look == XDPB_LOOK_TO_FIRST;
}

static void
prefetch_packets(struct rte_mbuf *const *mbufs, size_t first, size_t end)
{
#pragma nounroll
	for (size_t i = first; xdpb_settings.prefetch && i < end; i++)
		__builtin_prefetch(rte_pktmbuf_mtod(mbufs[i], void *));
}

static const uint32_t slice_loop_budget = XDPB_LOOK_LOOP_BUDGET;

static struct xdpb_ends
set_up(struct xdpb_run *run, const struct rte_mbuf *mbuf, const uint32_t *loop_budget)
{
	struct xdpb_ends ends = {0};

	if (xdpb_settings.needs & XDPB_IR_NEEDS_DATA) {
		ends.data = (uintptr_t)mbuf->buf_addr + mbuf->data_off;
		ends.data_end = ends.data + mbuf->data_len;
		/* Then no sum wraps, and a check of bounds is one of the length. */
		__builtin_assume(ends.data >> 62 == 0);
	}
	if (xdpb_settings.needs & XDPB_IR_NEEDS_BUDGET)
		run->loop_turns_left = __atomic_load_n(loop_budget, __ATOMIC_RELAXED);
	if (xdpb_settings.needs & XDPB_IR_NEEDS_TAIL_CALLS)
		run->tail_calls = 0;
	return ends;
}

/* The second stage, for the fetches from `first` up to the packet's last. Returns their end. */
static uint32_t
follow_fetches(const struct found *found, uint32_t first, uint32_t packet, uint32_t cpu)
{
	for (const uint32_t end = found->fetches_end[packet]; first < end; first++) {
		const struct fetch *fetch = &found->fetches[first];

		fetch->map->prefetch_value(fetch->map, fetch->value, cpu);
	}
	return first;
}

/* Likewise for a lookup that takes a hint, and for the packets from `first` to before `end`. */
static void
follow_site(const struct far_site *site, uint32_t *elements, size_t first, size_t end, uint32_t cpu)
{
	/* A copy stays in registers. Where packets chose other inner maps, prefetches go astray. */
	const struct xdpb_hash_table table = *xdpb_hash_table_of(site->map);

#pragma nounroll
	for (size_t i = first; i < end; i++)
		if (likely(site->buckets[i] != NULL))
			elements[i] = xdpb_hash_prefetch_match(&table, site->buckets[i],
			                                       site->tags[i], cpu);
}

/* The first stage, for the whole burst. */
static void
look_ahead(struct xdpb_ahead *ahead, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
           uint32_t count)
{
	prefetch_packets(mbufs, 1, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct xdpb_ends ends = set_up(run, mbufs[i], &slice_loop_budget);

		ahead->packet = i;
		for (uint32_t site = 0; site < xdpb_settings.hinted_sites; site++)
			ahead->found->sites[site].buckets[i] = NULL;
		if (xdpb_mbuf_reaches(mbufs[i], xdpb_settings.slice_reach))
			xdpb_program_slice(run, &mbufs[i], i, ahead->cpu, ends.data, ends.data_end,
			                   ahead);
		ahead->found->fetches_end[i] = ahead->fetch_count;
	}
	if (run->routes.count != 0)
		xdpb_net_fetch(&run->routes);
}

/* Fills in the hints of packets, except at the sites that look-ahead has served. */
static __rte_noinline void
recall(struct xdpb_run *run, struct rte_mbuf *const *mbufs, size_t first, size_t end,
       uint32_t far_sites)
{
	bool has_places = false;

	for (uint32_t site = 0; site < xdpb_settings.hinted_sites; site++) {
		struct xdpb_recent *recent = xdpb_frame_recent(run->cpu, site);
		const bool is_far = (far_sites >> site & 1) != 0;

		run->hint_ways[site] =
			is_far ? XDPB_RECENT_UNUSED : xdpb_recent_choose(recent, end - first);
		if (run->hint_ways[site] != XDPB_RECENT_BY_FLOW) {
			if (!is_far)
				memset(run->elements[site], 0, sizeof(run->elements[site]));
			continue;
		}
#pragma nounroll
		for (size_t i = first; i < end; i++) {
			if (!has_places)
				run->flow_places[i] = xdpb_recent_flow_place(mbufs[i]);
			run->elements[site][i] = recent->numbers[run->flow_places[i]];
		}
		has_places = true;
	}
	if (!has_places && far_sites == 0)
		prefetch_packets(mbufs, first, end);
}

/* Runs the packets from `first` to before `end`. All else stays out of this loop, for speed. */
static __rte_noinline void
run_part(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, size_t first,
         size_t end)
{
	uint32_t cpu = run->cpu;

#pragma nounroll
	for (size_t i = first; i < end; i++) {
		const struct xdpb_ends ends = set_up(run, mbufs[i], xdpb_settings.loop_budget);
		uint64_t result =
			xdpb_program_run(run, &mbufs[i], i, cpu, ends.data, ends.data_end);
		if (unlikely(result > XDP_REDIRECT))
			result = result == XDPB_RESULT_FAULT ? XDPB_VERDICT_FAULT
			                                     : XDPB_VERDICT_INVALID;
		verdicts[i] = (uint8_t)result;
	}
}

/* Without look-ahead. With hints, recall() reaches each frame in time. */
static void
run_from(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t first,
         uint32_t count, bool prefetch)
{
	if (xdpb_settings.hinted_sites != 0)
		recall(run, mbufs, first, count, 0);
	else if (prefetch)
		prefetch_packets(mbufs, first + 1, count);
	run_part(run, mbufs, verdicts, first, count);
}

static __rte_noinline void
run_looking_ahead(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts,
                  uint32_t count, enum xdpb_look look)
{
	struct found found;
	struct xdpb_ahead ahead = {.found = &found, .look = look, .cpu = run->cpu};
	uint32_t followed = 0;

	look_ahead(&ahead, run, mbufs, count);
	if (xdpb_settings.hinted_sites != 0)
		recall(run, mbufs, 0, count, ahead.far_sites);
	if (ahead.fetch_count == 0 && ahead.far_sites == 0) {
		run_part(run, mbufs, verdicts, 0, count);
		return;
	}
	for (uint32_t first = 0, ready = 0; first < count; first += PART) {
		const uint32_t end = RTE_MIN(count, first + PART + XDPB_PREFETCH_DISTANCE);

		for (uint32_t site = 0; site < xdpb_settings.hinted_sites; site++)
			if ((ahead.far_sites >> site & 1) != 0)
				follow_site(&found.sites[site], run->elements[site], ready, end,
				            run->cpu);
		followed = follow_fetches(&found, followed, end - 1, run->cpu);
		ready = end;
		run_part(run, mbufs, verdicts, first, RTE_MIN(count, first + PART));
	}
}

static void
run_burst(struct xdpb_run *run, struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	struct xdpb_sampler *sampler = xdpb_settings.sampler;

	if (sampler != NULL && unlikely(__atomic_load_n(&sampler->wanted, __ATOMIC_RELAXED) > 0)) {
		uint32_t sampled = xdpb_sample(sampler, run, mbufs, verdicts, count);

		if (sampled != 0) {
			run_from(run, mbufs, verdicts, sampled, count, true);
			return;
		}
	}
	if (xdpb_settings.choices == NULL || count < XDPB_LOOK_MIN_BURST) {
		run_from(run, mbufs, verdicts, 0, count, true);
		return;
	}

	struct xdpb_look_choice *choice = &xdpb_settings.choices[run->cpu];
	/* The last choice is not even to prefetch frames, which pays where they are in the cache.
	 */
	const uint32_t look = xdpb_look_begin(choice, xdpb_settings.looks + xdpb_settings.prefetch);
	if (look != XDPB_LOOK_NOWHERE && look < xdpb_settings.looks)
		run_looking_ahead(run, mbufs, verdicts, count, look);
	else
		run_from(run, mbufs, verdicts, 0, count, look == XDPB_LOOK_NOWHERE);
	xdpb_look_end(choice, count);
}

void
xdpb_frame_burst(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run,
                 struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count)
{
	/* They may be another program's, for other maps. */
	for (uint32_t site = 0; site < xdpb_settings.digest_sites; site++)
		__builtin_memset_inline(run->digests[site].digests, 0,
		                        sizeof(run->digests[site].digests));
	run_burst(run, mbufs, verdicts, count);
	if (xdpb_settings.sum_count != 0)
		xdpb_frame_add_sums(run);
}

uint64_t
xdpb_frame_one(const struct xdpb_exec *exec __rte_unused, struct xdpb_run *run)
{
	return xdpb_program_run(run, &run->mbuf, run->index, run->cpu, (uintptr_t)run->data,
	                        (uintptr_t)run->data_end);
}
