/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a map's two stages of prefetching gain or cost. Each packet of a burst looks up a random key
 * of a full map and counts in its value, amid as many other instructions as a small program has.
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>

#include "common/clock.h"
#include "fixture.h"
#include "probe.h"

enum {
	BURST = 32,
	BURSTS = 5000,
	ROUNDS = 5,
	VALUE_DISTANCE = 8,
	KEY_WORDS = 10,
};

static void
run_program(struct xdpb_map *map, const uint32_t *key)
{
	uint64_t *value = map->lookup(map, key, 0);

	if (value == NULL)
		abort();
	++*value;
	__asm__ volatile(".rept 200\n\tnop\n\t.endr");
}

static void
run_burst(struct xdpb_map *map, uint32_t keys[BURST][KEY_WORDS], int stages)
{
	uint64_t hints[BURST];

	for (int i = 0; stages > 0 && i < BURST; i++)
		hints[i] = map->prefetch(map, keys[i], 0);
	for (int i = stages == 2 ? -VALUE_DISTANCE : 0; i < BURST; i++) {
		if (stages == 2 && i + VALUE_DISTANCE < BURST)
			map->prefetch_value(map, hints[i + VALUE_DISTANCE], 0);
		if (i >= 0)
			run_program(map, keys[i]);
	}
}

static double
time_packet(struct xdpb_map *map, int stages)
{
	static uint32_t keys[BURST][KEY_WORDS];
	static __u64 state;
	uint64_t start = xdpb_clock_ns();

	for (int burst = 0; burst < BURSTS; burst++) {
		for (int i = 0; i < BURST; i++)
			probe_make_key(keys[i], map->def.type,
			               probe_draw(&state, map->def.max_entries), true);
		run_burst(map, keys, stages);
	}
	return (double)(xdpb_clock_ns() - start) / (BURSTS * BURST);
}

static void
measure(struct xdpb_map_def def, uint32_t entries)
{
	double best[] = {1e9, 1e9, 1e9};

	def.max_entries = entries;

	struct xdpb_map *map = xdpb_map_create(&def, 1);

	if (map == NULL) {
		perror("cannot create a map");
		exit(EXIT_FAILURE);
	}
	for (uint32_t index = 0; index < entries; index++) {
		uint32_t key[KEY_WORDS] = {0};

		probe_make_key(key, def.type, index, false);
		map->update(map, key, key, BPF_ANY, 0);
	}
	for (int round = 0; round < 3 * ROUNDS; round++)
		best[round % 3] = RTE_MIN(best[round % 3], time_packet(map, round % 3));
	printf("%-12s %4u %8u %9.1f %9.1f %9.1f %7.2f  %s\n", xdpb_map_type_name(def.type),
	       def.key_size, entries, best[0], best[1], best[2], best[0] / best[2],
	       xdpb_map_prefetch_pays(map) ? "yes" : "no");
	xdpb_map_destroy(map);
}

int
main(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(LRU_HASH, 40, 16, 0)},
		{DEF(PERCPU_HASH, 4, 8, 0)},
		{DEF(LPM_TRIE, 8, 8, 0), .flags = BPF_F_NO_PREALLOC},
	};
	const uint32_t sizes[] = {1000, 10000, 30000, 100000, 1000000};

	printf("%-12s %4s %8s %9s %9s %9s %7s  %s\n", "type", "key", "entries", "plain ns",
	       "1 stage", "2 stages", "ratio", "advised");
	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		for (size_t size = 0; size < RTE_DIM(sizes); size++)
			measure(defs[i], sizes[size]);
	}
	return EXIT_SUCCESS;
}
