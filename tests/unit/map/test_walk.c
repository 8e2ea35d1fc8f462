/* SPDX-License-Identifier: BSD-3-Clause */
/* A walk gives each entry that stays in the map exactly once, whatever happens to the others. */
#include <string.h>

#include <xdpburst/map.h>

#include "common/rcu.h"
#include "fixture.h"
#include "map/lock.h"
#include "probe.h"

enum {
	STEADY = 16, /* keys 0 to 15 are replaced, but never deleted */
	PASSING = 48,
	ENTRIES = STEADY + PASSING,
	WALKS = 4000,
	STEPS = 100000, /* that a writer makes during the walks, at least */
	WRITERS = 2,
	FULL_PREFIX = 32,
};

/* Map types with 4-byte keys take only the index. */
struct key {
	uint32_t length;
	uint32_t index;
};

struct writer {
	pthread_t handle;
	struct xdpb_map *map;
	void (*step)(struct xdpb_map *map, uint32_t cpu, uint32_t random);
	uint32_t cpu;
	uint32_t steps;
	bool stop;
};

struct tally {
	struct xdpb_map *map;
	uint32_t seen[ENTRIES];
	uint32_t visits;
	uint32_t wrong;
	uint64_t last;
};

static struct xdpb_map *inner_map;

static void *
run_writer(void *argument)
{
	struct writer *writer = argument;
	struct xdpb_rcu_reader reader = {0};
	bool is_worker = !xdpb_map_type_has(writer->map->def.type, XDPB_MAP_CONTROL_WRITES);
	__u64 state = writer->cpu;

	if (xdpb_rcu_register(&reader) != 0) {
		__atomic_store_n(&writer->steps, STEPS, __ATOMIC_RELAXED);
		return writer;
	}
	while (!__atomic_load_n(&writer->stop, __ATOMIC_RELAXED)) {
		if (is_worker)
			xdpb_rcu_enter(&reader);
		writer->step(writer->map, writer->cpu, probe_draw(&state, UINT32_MAX));
		xdpb_rcu_leave(&reader);
		__atomic_store_n(&writer->steps, writer->steps + 1, __ATOMIC_RELAXED);
	}
	xdpb_rcu_unregister(&reader);
	return NULL;
}

/* Returns how many walks were wrong. */
static uint32_t
walk_beside(struct writer model, bool (*walk_once)(struct xdpb_map *map))
{
	struct writer writers[WRITERS];
	uint32_t wrong = 0;

	for (uint32_t cpu = 0; cpu < WRITERS; cpu++) {
		writers[cpu] = model;
		writers[cpu].cpu = cpu;
		REQUIRE(pthread_create(&writers[cpu].handle, NULL, run_writer, &writers[cpu]) == 0);
	}
	for (uint32_t i = 0;
	     i < WALKS || __atomic_load_n(&writers[0].steps, __ATOMIC_RELAXED) < STEPS; i++)
		wrong += !walk_once(model.map);
	for (uint32_t cpu = 0; cpu < WRITERS; cpu++) {
		void *failed;

		__atomic_store_n(&writers[cpu].stop, true, __ATOMIC_RELAXED);
		pthread_join(writers[cpu].handle, &failed);
		CU_ASSERT_PTR_NULL(failed);
	}
	return wrong;
}

static const void *
key_for(const struct xdpb_map *map, const struct key *key)
{
	return map->def.key_size == sizeof(*key) ? (const void *)key : &key->index;
}

/* A key's value is its index plus 1, on every CPU. */
static int
set(struct xdpb_map *map, uint32_t index)
{
	const struct key key = {FULL_PREFIX, index};
	const uint64_t values[CPUS] = {index + 1, index + 1, index + 1};

	return xdpb_map_control_update(map, key_for(map, &key), values, BPF_ANY, inner_map);
}

static void
churn(struct xdpb_map *map, uint32_t cpu, uint32_t random)
{
	const struct key key = {FULL_PREFIX, random % ENTRIES};
	const uint64_t value = key.index + 1;
	bool by_program = !xdpb_map_type_has(map->def.type, XDPB_MAP_CONTROL_WRITES);
	bool deletes = key.index >= STEADY && (random & 1 << 20) != 0;

	if (deletes && by_program)
		xdpb_map_program_delete(map, key_for(map, &key));
	else if (deletes)
		xdpb_map_control_delete(map, key_for(map, &key));
	else if (by_program)
		map->update(map, key_for(map, &key), &value, BPF_ANY, cpu);
	else
		set(map, key.index);
}

static int
count_entry(const void *key, const void *value, void *arg)
{
	struct tally *tally = arg;
	uint32_t index;
	uint32_t number;

	memcpy(&index, (const uint8_t *)key + tally->map->def.key_size - sizeof(index),
	       sizeof(index));
	memcpy(&number, value, sizeof(number));
	tally->visits++;
	if (index >= ENTRIES || tally->seen[index]++ != 0)
		tally->wrong++;
	/* Another CPU may have made the entry. */
	if (number != index + 1 && !(index >= STEADY && xdpb_map_is_per_cpu(tally->map)))
		tally->wrong++;
	return 0;
}

static bool
has_steady_keys(const struct tally *tally)
{
	for (uint32_t index = 0; index < STEADY; index++)
		if (tally->seen[index] != 1)
			return false;
	return tally->wrong == 0;
}

static bool
walk_keys(struct xdpb_map *map)
{
	struct tally tally = {.map = map};

	return xdpb_map_for_each(map, count_entry, &tally) == 0 && has_steady_keys(&tally);
}

/* The steady keys lie between passing ones, in every order of iteration. */
static struct xdpb_map *
make_filled(const struct xdpb_map_def *def)
{
	struct xdpb_map *map = make_map(def);

	for (uint32_t i = 0; i < ENTRIES; i++)
		REQUIRE(set(map, (ENTRIES - 1) - (i * 5 % ENTRIES)) == 0);
	return map;
}

static void
keyed_maps_under_churn(void)
{
	const struct xdpb_map_def model = {DEF(ARRAY, 4, 8, 1)};
	const struct xdpb_map_def defs[] = {
		{DEF(HASH, 8, 8, ENTRIES)},
		{DEF(LRU_HASH, 8, 8, 2 * ENTRIES)},
		{DEF(PERCPU_HASH, 8, 8, ENTRIES)},
		{DEF(LRU_PERCPU_HASH, 8, 8, 2 * ENTRIES)},
		{DEF(LPM_TRIE, 8, 8, ENTRIES), .flags = BPF_F_NO_PREALLOC},
		{DEF(HASH_OF_MAPS, 8, 4, ENTRIES), .inner = &model},
		{DEF(DEVMAP_HASH, 4, 4, ENTRIES)},
	};

	inner_map = make_map(&model);
	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		struct xdpb_map *map = make_filled(&defs[i]);

		CU_ASSERT_EQUAL(walk_beside((struct writer){.map = map, .step = churn}, walk_keys),
		                0);
		xdpb_map_destroy(map);
	}
	xdpb_map_destroy(inner_map);
	inner_map = NULL;
}

static void
replace(struct xdpb_map *map, uint32_t cpu, uint32_t random)
{
	put(map, cpu, random, cpu);
}

/* As bpf_for_each_map_elem() does. */
static bool
count_values(struct xdpb_map *map)
{
	uint32_t count = 0;

	for (int round = 0; round < 100; round++)
		for (uint64_t cursor = 0; xdpb_map_next_value(map, &cursor, WRITERS) != NULL;)
			count++;
	return count == 100 * WRITERS;
}

/* Each writer's key swings between two elements. */
static void
a_program_meets_keys_that_are_being_replaced(void)
{
	struct xdpb_map *map = MAKE(DEF(HASH, 4, 8, WRITERS));

	for (uint32_t cpu = 0; cpu < WRITERS; cpu++)
		REQUIRE(put(map, cpu, 0, cpu) == 0);
	CU_ASSERT_EQUAL(walk_beside((struct writer){.map = map, .step = replace}, count_values), 0);
	xdpb_map_destroy(map);
}

static void
flood(struct xdpb_map *map, uint32_t cpu, uint32_t random)
{
	put(map, random, random, cpu);
}

static int
check_ascending(const void *key, const void *value, void *arg)
{
	struct tally *tally = arg;
	uint32_t index;

	memcpy(&index, key, sizeof(index));
	tally->wrong += (tally->visits++ != 0 && index <= tally->last) ||
	                memcmp(key, value, sizeof(index)) != 0;
	tally->last = index;
	return 0;
}

static bool
walk_flooded(struct xdpb_map *map)
{
	struct tally tally = {0};

	return xdpb_map_for_each(map, check_ascending, &tally) == 0 && tally.wrong == 0 &&
	       tally.visits <= map->def.max_entries;
}

static void
a_flooded_lru_gives_true_entries_and_no_more_than_fit(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, ENTRIES));

	CU_ASSERT_EQUAL(walk_beside((struct writer){.map = map, .step = flood}, walk_flooded), 0);
	xdpb_map_destroy(map);
}

static int
delete_the_longer_prefix(const void *key, const void *value, void *arg)
{
	struct tally *tally = arg;

	(void)key;
	(void)value;
	tally->visits++;
	xdpb_map_program_delete(tally->map, &(struct key){FULL_PREFIX, 1});
	return 0;
}

static void
a_deleted_prefix_does_not_take_the_value_of_a_shorter_one(void)
{
	struct xdpb_map *map = MAKE(DEF(LPM_TRIE, 8, 8, 2), .flags = BPF_F_NO_PREALLOC);
	struct tally tally = {.map = map};

	REQUIRE(map->update(map, &(struct key){0, 0}, &(uint64_t){7}, BPF_ANY, 0) == 0);
	REQUIRE(set(map, 1) == 0);
	CU_ASSERT_EQUAL(xdpb_map_for_each(map, delete_the_longer_prefix, &tally), 0);
	CU_ASSERT_EQUAL(tally.visits, 1);
	xdpb_map_destroy(map);
}

static void
push(struct xdpb_map *map, uint64_t value)
{
	REQUIRE(xdpb_map_program_push(map, &value, BPF_EXIST) == 0);
}

/* Each visit takes away the oldest value, which has been seen, and adds a new one. */
static int
shift(const void *key, const void *value, void *arg)
{
	struct tally *tally = arg;
	uint64_t number;

	(void)key;
	memcpy(&number, value, sizeof(number));
	tally->wrong += number != tally->visits++;
	if (tally->map->def.type == BPF_MAP_TYPE_QUEUE && number % 2 == 0)
		xdpb_map_program_pop(tally->map, &number);
	push(tally->map, UINT64_MAX);
	return 0;
}

static void
values_keep_their_turn_as_older_ones_leave(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(QUEUE, 0, 8, STEADY)},
		{DEF(STACK, 0, 8, STEADY)},
	};

	for (size_t i = 0; i < RTE_DIM(defs); i++) {
		struct tally tally = {.map = make_map(&defs[i])};

		for (uint64_t value = 0; value < STEADY; value++)
			push(tally.map, value);
		CU_ASSERT_EQUAL(xdpb_map_for_each(tally.map, shift, &tally), 0);
		CU_ASSERT_EQUAL(tally.visits, STEADY);
		CU_ASSERT_EQUAL(tally.wrong, 0);
		xdpb_map_destroy(tally.map);
	}
}

struct guarded {
	uint64_t lock;
	uint64_t pair[2];
};

static void
change_pair(struct xdpb_map *map, uint32_t cpu, uint32_t random)
{
	struct guarded *value = (struct guarded *)find(map, 0, cpu);

	xdpb_value_lock(value);
	for (size_t i = 0; i < RTE_DIM(value->pair); i++)
		__atomic_store_n(&value->pair[i], random | 1, __ATOMIC_SEQ_CST);
	xdpb_value_unlock(value);
}

static int
is_torn(const void *key, const void *value, void *arg)
{
	const struct guarded *copy = value;

	(void)key;
	(void)arg;
	return copy->pair[0] != copy->pair[1];
}

static bool
walk_pairs(struct xdpb_map *map)
{
	return xdpb_map_for_each(map, is_torn, NULL) == 0;
}

static void
a_value_is_copied_under_its_lock(void)
{
	struct xdpb_map *map = MAKE(DEF(HASH, 4, sizeof(struct guarded), 1), .has_lock = true);

	REQUIRE(map->update(map, &(uint32_t){0}, &(struct guarded){0}, BPF_ANY, 0) == 0);
	CU_ASSERT_EQUAL(walk_beside((struct writer){.map = map, .step = change_pair}, walk_pairs),
	                0);
	xdpb_map_destroy(map);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(keyed_maps_under_churn),
		UNIT_TEST(a_program_meets_keys_that_are_being_replaced),
		UNIT_TEST(a_flooded_lru_gives_true_entries_and_no_more_than_fit),
		UNIT_TEST(a_deleted_prefix_does_not_take_the_value_of_a_shorter_one),
		UNIT_TEST(values_keep_their_turn_as_older_ones_leave),
		UNIT_TEST(a_value_is_copied_under_its_lock),
	};

	return UNIT_RUN("walking live maps", tests);
}
