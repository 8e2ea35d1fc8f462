/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/look_ahead.h"

#include "map/hash.h"

enum {
	MAX_HINTS = 4 * XDPB_MAX_BURST,
	MAX_ASKED = 8,
};

struct hint {
	const struct xdpb_map *map;
	uint64_t value;
	uint32_t *element; /* takes what the second stage finds */
};

struct xdpb_hints {
	uint64_t after_fetch; /* XDPB_SLICE_STOP, or a miss */
	uint32_t count;
	uint32_t unused_element;
	/* xdpb_map_prefetch_pays(), asked once a burst. */
	uint32_t asked_count;
	const struct xdpb_map *asked[MAX_ASKED];
	bool pays[MAX_ASKED];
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

uint64_t
xdpb_slice_peek(struct xdpb_run *run, struct xdpb_map *map, const void *key)
{
	if (!xdpb_map_type_has(map->def.type, XDPB_MAP_LRU))
		return (uintptr_t)map->lookup(map, key, run->cpu);

	/* It trusts the likely element without comparing keys, since any is safe to read. */
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t number =
		xdpb_hash_prefetch_element(table, map->prefetch(map, key, run->cpu), run->cpu);

	return number != 0 ? (uintptr_t)xdpb_hash_value(table, number, run->cpu) : 0;
}

uint64_t
xdpb_slice_fetch(struct xdpb_run *run, struct xdpb_map *map, const void *key, uint64_t site)
{
	struct xdpb_hints *hints = run->hints;

	if (!prefetch_pays(hints, map))
		return xdpb_slice_peek(run, map, key);
	if (hints->count == MAX_HINTS)
		return XDPB_SLICE_STOP;
	hints->items[hints->count++] = (struct hint){
		map, map->prefetch(map, key, run->cpu),
		site != 0 ? &run->elements[site - 1][run->index] : &hints->unused_element};
	return hints->after_fetch;
}

uint64_t
xdpb_slice_fetch_element(struct xdpb_run *run, const void *element)
{
	__builtin_prefetch(element);
	return run->hints->after_fetch;
}

void
xdpb_look_ahead(const struct xdpb_wrapper *slice, enum xdpb_look look, struct xdpb_run *run,
                struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct xdpb_hints hints;
	uint8_t verdicts[XDPB_MAX_BURST];

	hints.after_fetch = look == XDPB_LOOK_TO_FIRST ? XDPB_SLICE_STOP : 0;
	hints.count = hints.asked_count = 0;
	run->hints = &hints;
	slice->run_burst(NULL, run, mbufs, verdicts, count);
	run->hints = NULL;
	if (run->routes.count != 0)
		xdpb_net_fetch(&run->routes);
	for (const struct hint *hint = hints.items; hint < hints.items + hints.count; hint++)
		*hint->element = hint->map->prefetch_value(hint->map, hint->value, run->cpu);
}
