/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times each map type's lookup and update here and in the kernel, on random keys of a full map and
 * net of the loop around them. Usage: bench_maps probe.bpf.o [TYPE...]
 *
 * Each row that is slower than the kernel is marked. It fails the benchmark unless it is one of
 * those that doc/performance.md shows as slower, and has not fallen much further.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <rte_common.h>

#include "common/clock.h"
#include "fixture.h"
#include "kernel.h"
#include "map/bytes.h"
#include "map/redirect_read.h"

enum {
	RUNS = 400, /* of PROBE_TURNS calls */
	ROUNDS = 5,
	FILL_BATCH = 1 << 16,
	EVICTING_KEYS = 1 << 30,
};

struct subject {
	struct xdpb_map_def def;
	enum probe_operation lookup;
	enum probe_operation update; /* PROBE_NOTHING if programs have none */
	bool lookup_is_slower;
};

struct pair {
	struct xdpb_map *ours;
	int theirs;
};

static const struct xdpb_map_def inner = {DEF(ARRAY, 4, 8, 1)};

static const struct subject subjects[] = {
	{{DEF(ARRAY, 4, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, true},
	{{DEF(PERCPU_ARRAY, 4, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(HASH, 16, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(PERCPU_HASH, 16, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(LRU_HASH, 16, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(LRU_PERCPU_HASH, 16, 8, 0)}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(LPM_TRIE, 8, 8, 0), .flags = BPF_F_NO_PREALLOC}, PROBE_LOOKUP, PROBE_UPDATE, false},
	{{DEF(QUEUE, 0, 8, 0)}, PROBE_PEEK, PROBE_PUSH, false},
	{{DEF(STACK, 0, 8, 0)}, PROBE_PEEK, PROBE_PUSH, false},
	{{DEF(BLOOM_FILTER, 0, 8, 0)}, PROBE_PEEK, PROBE_PUSH, false},
	{{DEF(ARRAY_OF_MAPS, 4, 4, 0), .inner = &inner}, PROBE_LOOKUP, PROBE_NOTHING, true},
	{{DEF(HASH_OF_MAPS, 16, 4, 0), .inner = &inner}, PROBE_LOOKUP, PROBE_NOTHING, false},
	{{DEF(DEVMAP, 4, 4, 0)}, PROBE_LOOKUP, PROBE_NOTHING, false},
	{{DEF(DEVMAP_HASH, 4, 4, 0)}, PROBE_LOOKUP, PROBE_NOTHING, false},
};

static const char *probe_path;

static void
require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "cannot %s: %s\n", what, strerror(errno));
		exit(EXIT_FAILURE);
	}
}

/* Engines look arrays and devmaps up inline; all else is a call. */
enum way {
	BY_CALL,
	IN_ARRAY,
	IN_DEVMAP,
};

XDPB_INLINE const void *
devmap_entry(struct xdpb_redirect_layout layout, uint32_t key)
{
	uint64_t state = __atomic_load_n(&layout.states[key], __ATOMIC_ACQUIRE);

	if (!xdpb_slot_is_set(state))
		return NULL;
	return layout.values + key * sizeof(struct xdpb_redirect_slot) +
	       (state & XDPB_SLOT_STEP) * (sizeof(struct xdpb_stored_entry) / XDPB_SLOT_STEP);
}

XDPB_INLINE double
our_loop(struct xdpb_map *map, uint32_t key_count, uint64_t flags, enum probe_operation operation,
         enum way way)
{
	static __u64 saved_state;
	const struct xdpb_array_layout array = map->array;
	const struct xdpb_redirect_layout devmap = xdpb_redirect_layout_of(map);
	const struct xdpb_map_def def = map->def;
	uint32_t cpu = sched_getcpu();
	__u64 state = saved_state;
	uint64_t start = xdpb_clock_ns();

	for (uint32_t turn = 0; turn < RUNS * PROBE_TURNS; turn++) {
		const void *found = NULL;
		uint32_t key[4];

		probe_make_key(key, def.type, probe_draw(&state, key_count),
		               operation == PROBE_LOOKUP);
		__asm__ volatile("" : : "r"(key) : "memory");
		if (way == IN_ARRAY && key[0] < def.max_entries)
			found = array.values + cpu * array.cpu_stride + key[0] * array.stride;
		else if (way == IN_DEVMAP && key[0] < def.max_entries)
			found = devmap_entry(devmap, key[0]);
		else if (operation == PROBE_LOOKUP && way == BY_CALL)
			found = map->lookup(map, key, cpu);
		else if (operation == PROBE_UPDATE)
			map->update(map, key, key, flags, cpu);
		else if (operation == PROBE_PUSH)
			xdpb_map_program_push(map, key, flags);
		else if (operation == PROBE_PEEK)
			xdpb_map_program_peek(map, key);
		__asm__ volatile("" : : "r"(found));
	}
	saved_state = state;
	return (double)(xdpb_clock_ns() - start) / (RUNS * PROBE_TURNS);
}

static double
our_time(struct xdpb_map *map, uint32_t key_count, uint64_t flags, enum probe_operation operation)
{
	if (operation == PROBE_NOTHING)
		return our_loop(map, key_count, flags, PROBE_NOTHING, BY_CALL);
	if (operation == PROBE_LOOKUP && map->array.values != NULL)
		return our_loop(map, key_count, flags, PROBE_LOOKUP, IN_ARRAY);
	if (operation == PROBE_LOOKUP && xdpb_redirect_layout_of(map).states != NULL)
		return our_loop(map, key_count, flags, PROBE_LOOKUP, IN_DEVMAP);
	return our_loop(map, key_count, flags, operation, BY_CALL);
}

/* Prints the best of interleaved rounds, and returns whether ours was fast enough. */
static bool
compare(struct pair pair, const char *label, enum probe_operation operation, uint32_t key_count,
        bool known_slower)
{
	const struct xdpb_map_def *def = &pair.ours->def;
	uint64_t flags =
		def->type == BPF_MAP_TYPE_QUEUE || def->type == BPF_MAP_TYPE_STACK ? BPF_EXIST : 0;
	const enum probe_operation operations[] = {PROBE_NOTHING, operation};
	struct kernel_probe probes[2];
	double ours[] = {1e9, 1e9};
	double theirs[] = {1e9, 1e9};

	for (int i = 0; i < 2; i++) {
		const struct probe_config config = {operations[i], def->type, 0, key_count};

		require(kernel_probe_open(&probes[i], probe_path, pair.theirs, &config),
		        "load the probe");
		probes[i].call->flags = flags;
	}
	for (int round = 0; round < 2 * ROUNDS; round++) {
		int i = round % 2;
		int64_t run = kernel_probe_run(&probes[i], RUNS);

		require(run >= 0, "run the probe");
		theirs[i] = RTE_MIN(theirs[i], (double)run / PROBE_TURNS);
		ours[i] = RTE_MIN(ours[i], our_time(pair.ours, key_count, flags, operations[i]));
	}
	kernel_probe_close(&probes[0]);
	kernel_probe_close(&probes[1]);

	/* Below this, a difference of two loops is noise. */
	const double resolution = 0.5;
	double our_net = RTE_MAX(ours[1] - ours[0], resolution);
	double their_net = RTE_MAX(theirs[1] - theirs[0], resolution);
	bool slower = our_net > their_net + resolution;
	/* A known one may cost twice as much, or 3 ns more where both are near the resolution. */
	bool excused = known_slower && our_net <= RTE_MAX(2 * their_net, their_net + 3);
	const char *mark = excused ? "  slower, as published" : "  slower: FAILS";

	printf("%-16s %8u %-7s %9.1f %9.1f %7.2f%s\n", xdpb_map_type_name(def->type),
	       def->max_entries, label, our_net, their_net, their_net / our_net,
	       slower ? mark : "");
	return !slower || excused;
}

/* The kernel waits for a grace period on each write to a map of maps, but once for a batch. */
static void
fill(struct pair pair, struct pair inner_pair)
{
	static uint8_t keys[FILL_BATCH * 16];
	static int values[FILL_BATCH];
	static uint32_t value[2 * XDPB_MAP_MAX_CPUS] = {1};
	const struct xdpb_map_def *def = &pair.ours->def;
	uint32_t batched = 0;

	for (uint32_t index = 0; index < def->max_entries; index++) {
		uint32_t key[4];
		const void *stored = def->key_size != 0 ? value : key;

		probe_make_key(key, def->type, index, false);
		require(xdpb_map_control_update(pair.ours, key, stored, 0, inner_pair.ours) == 0,
		        "fill our map");
		if (def->inner == NULL) {
			require(bpf_map_update_elem(pair.theirs, def->key_size != 0 ? key : NULL,
			                            stored, 0) == 0,
			        "fill the kernel's map");
			continue;
		}
		memcpy(keys + batched * def->key_size, key, def->key_size);
		values[batched++] = inner_pair.theirs;
		if (batched == FILL_BATCH || index + 1 == def->max_entries) {
			require(bpf_map_update_batch(pair.theirs, keys, values, &batched, NULL) ==
			                0,
			        "fill the kernel's map");
			batched = 0;
		}
	}
}

static struct pair
open_pair(const struct xdpb_map_def *def)
{
	struct pair pair = {xdpb_map_create(def, libbpf_num_possible_cpus()),
	                    kernel_map_create(def)};

	require(pair.ours != NULL && pair.theirs >= 0, "create a map");
	return pair;
}

static void
close_pair(struct pair pair)
{
	xdpb_map_destroy(pair.ours);
	close(pair.theirs);
}

static bool
measure(const struct subject *subject, uint32_t entries)
{
	struct xdpb_map_def def = subject->def;

	def.max_entries = entries;

	struct pair pair = open_pair(&def);
	struct pair inner_pair = open_pair(&inner);

	fill(pair, inner_pair);

	bool passed = compare(pair, "lookup", subject->lookup, entries, subject->lookup_is_slower);

	if (subject->update != PROBE_NOTHING)
		passed &= compare(pair, "update", subject->update, entries, false);
	if (def.type == BPF_MAP_TYPE_LRU_HASH || def.type == BPF_MAP_TYPE_LRU_PERCPU_HASH)
		passed &= compare(pair, "evict", subject->update, EVICTING_KEYS, false);
	close_pair(pair);
	close_pair(inner_pair);
	return passed;
}

static const struct subject *
find_subject(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(subjects); i++) {
		if (strcmp(name, xdpb_map_type_name(subjects[i].def.type)) == 0)
			return &subjects[i];
	}
	fprintf(stderr, "no benchmark for the map type '%s'\n", name);
	exit(2);
}

int
main(int argc, char **argv)
{
	const char *obstacle = kernel_enter();
	size_t count = argc > 2 ? (size_t)argc - 2 : RTE_DIM(subjects);
	bool passed = true;

	if (obstacle != NULL)
		return unit_skip(obstacle);
	probe_path = argv[1];
	printf("%-16s %8s %-7s %9s %9s %7s\n", "type", "entries", "call", "ours ns", "kernel ns",
	       "ratio");
	for (size_t i = 0; i < count; i++) {
		const struct subject *subject = argc > 2 ? find_subject(argv[i + 2]) : &subjects[i];

		passed &= measure(subject, 1000);
		passed &= measure(subject, 1000000);
	}
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
