/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/look_ahead.h"

#include "engine/rte/shadow.h"
#include "map/hash.h"

enum {
	MAX_HINTS = 4 * XDPB_MAX_BURST,
	MAX_ASKED = 8,
	MAX_SAMPLES = 16,
	MAX_SAMPLE_MISSES = 4, /* after which the whole burst is supposed to miss */
	MAX_PASSES = 3,
	/* A prefetch far away holds up the slice, and so many together hardly longer than one. */
	PREFETCHED_TOGETHER = 8,
};

struct hint {
	const struct xdpb_map *map;
	uint64_t value;
	uint32_t *element; /* takes what the second stage finds; NULL without a site */
};

struct xdpb_hints {
	uint64_t after_fetch; /* XDPB_SLICE_STOP, or a miss */
	bool is_in_depth;
	bool is_by_samples;
	bool has_stopped; /* for a value, in this pass */
	/* By site and bit, the packets whose elements an earlier pass has found, and this one. */
	uint64_t fetched[XDPB_MAX_HINTED_SITES];
	uint64_t reached[XDPB_MAX_HINTED_SITES];
	uint32_t count;
	uint32_t prefetched; /* until here, the buckets of those with a site have been */
	/* xdpb_map_prefetch_pays(), asked once a burst. */
	uint32_t asked_count;
	const struct xdpb_map *asked[MAX_ASKED];
	bool pays[MAX_ASKED];
	/* By a map's id: a value that this burst has found in it. Any is safe to read. */
	struct sample {
		const struct xdpb_map *map;
		uint64_t value;
		uint32_t searches;
	} samples[MAX_SAMPLES];
	struct hint items[MAX_HINTS];
};

static bool
prefetch_pays(struct xdpb_hints *hints, const struct xdpb_map *map)
{
	for (uint32_t i = 0; i < hints->asked_count; i++)
		if (hints->asked[i] == map)
			return hints->pays[i];

	bool pays = xdpb_map_prefetch_pays(map);
	if (hints->asked_count < MAX_ASKED) {
		hints->asked[hints->asked_count] = map;
		hints->pays[hints->asked_count++] = pays;
	}
	return pays;
}

static void
prefetch_buckets(struct xdpb_hints *hints)
{
	for (uint32_t i = hints->prefetched; i < hints->count; i++) {
		const struct hint *hint = &hints->items[i];

		if (hint->element != NULL)
			__builtin_prefetch(
				xdpb_hash_place(xdpb_hash_table_of(hint->map), hint->value).bucket);
	}
	hints->prefetched = hints->count;
}

/* The programs of a chain share their sites, so the number may be another map's. */
static uint64_t
value_of(const struct xdpb_run *run, const struct xdpb_map *map, uint32_t number)
{
	return (uintptr_t)xdpb_hash_value_or_null(xdpb_hash_table_of(map), number, run->cpu);
}

static uint64_t
search(const struct xdpb_run *run, struct xdpb_map *map, const void *key)
{
	if (!xdpb_map_type_has(map->def.type, XDPB_MAP_LRU))
		return (uintptr_t)map->lookup(map, key, run->cpu);

	/* It trusts the likely element without comparing keys, since any is safe to read. */
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t number =
		xdpb_hash_prefetch_element(table, map->prefetch(map, key, run->cpu), run->cpu);

	return value_of(run, map, number);
}

uint64_t
xdpb_slice_peek(struct xdpb_run *run, struct xdpb_map *map, const void *key)
{
	struct sample *sample = &run->hints->samples[map->id % MAX_SAMPLES];

	if (!run->hints->is_by_samples)
		return search(run, map, key);
	if (sample->map != map)
		*sample = (struct sample){.map = map};
	if (sample->value == 0 && sample->searches++ < MAX_SAMPLE_MISSES)
		sample->value = search(run, map, key);
	return sample->value;
}

uint64_t
xdpb_slice_fetch(struct xdpb_run *run, struct xdpb_map *map, const void *key, uint64_t site,
                 uint64_t needs_value)
{
	struct xdpb_hints *hints = run->hints;

	if (!prefetch_pays(hints, map) ||
	    (site == 0 && hints->is_by_samples && !xdpb_map_type_has(map->def.type, XDPB_MAP_HASH)))
		return needs_value ? xdpb_slice_peek(run, map, key) : 0;
	if (hints->count == MAX_HINTS)
		return XDPB_SLICE_STOP;
	if (site == 0) {
		hints->items[hints->count++] =
			(struct hint){map, map->prefetch(map, key, run->cpu), NULL};
		return needs_value && hints->is_by_samples ? xdpb_slice_peek(run, map, key)
		                                           : hints->after_fetch;
	}

	uint32_t *element = &run->elements[site - 1][run->index];
	if (hints->is_in_depth) {
		const uint64_t packet = UINT64_C(1) << run->index;

		if (hints->fetched[site - 1] & packet)
			return needs_value ? value_of(run, map, *element) : 0;
		hints->reached[site - 1] |= packet;
	}
	hints->items[hints->count++] =
		(struct hint){map, xdpb_hash_of(map)->digest(map, key), element};
	if (hints->count - hints->prefetched >= PREFETCHED_TOGETHER)
		prefetch_buckets(hints);
	if (needs_value && hints->is_by_samples)
		return xdpb_slice_peek(run, map, key);
	if (!needs_value || !hints->is_in_depth)
		return hints->after_fetch;
	hints->has_stopped = true;
	return XDPB_SLICE_STOP;
}

uint64_t
xdpb_slice_fetch_element(struct xdpb_run *run, const void *element)
{
	__builtin_prefetch(element);
	return run->hints->after_fetch;
}

static void
fetch_elements(struct xdpb_run *run, struct xdpb_hints *hints)
{
	prefetch_buckets(hints);
	if (run->routes.count != 0)
		xdpb_net_fetch(&run->routes);
	for (const struct hint *hint = hints->items; hint < hints->items + hints->count; hint++) {
		const uint32_t number = hint->map->prefetch_value(hint->map, hint->value, run->cpu);

		if (hint->element != NULL)
			*hint->element = number;
	}
}

void
xdpb_look_ahead(const struct xdpb_wrapper *slice, enum xdpb_look look, struct xdpb_run *run,
                struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct xdpb_hints hints;
	struct xdpb_shadows shadows;
	uint8_t verdicts[XDPB_MAX_BURST];
	uint32_t passes = 0;

	hints.after_fetch = look == XDPB_LOOK_TO_FIRST ? XDPB_SLICE_STOP : 0;
	hints.is_in_depth = look == XDPB_LOOK_IN_DEPTH;
	hints.is_by_samples = look == XDPB_LOOK_BY_SAMPLES;
	if (hints.is_by_samples)
		memset(hints.samples, 0, sizeof(hints.samples));
	hints.asked_count = 0;
	memset(hints.reached, 0, sizeof(hints.reached));
	run->hints = &hints;
	run->shadows = &shadows;
	do {
		memcpy(hints.fetched, hints.reached, sizeof(hints.fetched));
		hints.count = hints.prefetched = 0;
		hints.has_stopped = false;
		shadows.count = shadows.meta_packet = 0;
		slice->run_burst(NULL, run, mbufs, verdicts, count);
		fetch_elements(run, &hints);
	} while (hints.has_stopped && ++passes < MAX_PASSES);
	run->hints = NULL;
	run->shadows = NULL;
}
