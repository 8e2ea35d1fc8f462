/* SPDX-License-Identifier: BSD-3-Clause */
/* The index of a hash grows with its keys, and nobody can tell. Clean under ThreadSanitizer. */
#include <string.h>

#include <rte_common.h>

#include <xdpburst/map.h>

#include "fixture.h"
#include "map/hash_index.h"
#include "probe.h"

enum {
	MILLION = 1000000,
	/* The race: keys that are replaced but stay, and those that each writer adds. */
	STEADY = 96,
	ADDED = 1000,
	WRITERS = 2,
	RACED_ENTRIES = STEADY + WRITERS * ADDED,
	FIRST_ADDED = 1 << 30,
	ROUNDS = 200,
};

static uint32_t
buckets_of(const struct xdpb_map *map)
{
	return xdpb_hash_bucket_count(xdpb_hash_table_of(map));
}

static bool
belongs(const struct xdpb_map *map, const struct xdpb_bucket *bucket, uint32_t slot,
        uint32_t number)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	const struct xdpb_element *element = xdpb_hash_element(table, number);
	uint64_t digest = xdpb_hash_digest(table, element->key, map->def.key_size);
	struct xdpb_probe probe = xdpb_hash_place(table, digest);

	return probe.bucket == bucket && element->hash == xdpb_digest_hash(digest) &&
	       element->slot == slot && element->tag == probe.tag &&
	       (slot == XDPB_BUCKET_SLOTS ||
	        (bucket->tags[slot] == (uint8_t)probe.tag &&
	         bucket->slots[slot] == xdpb_slot_word(number, probe.tag)));
}

/* Each key is in its own bucket and in no other, and only a full bucket has a chain. */
static bool
is_sound(const struct xdpb_map *map)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint64_t keys = 0;
	bool sound = true;

	for (uint32_t i = 0; i < buckets_of(map); i++) {
		const struct xdpb_bucket *bucket = &table->buckets[i];

		for (uint32_t slot = 0; slot < XDPB_BUCKET_SLOTS; slot++) {
			keys += bucket->tags[slot] != 0;
			sound &= bucket->tags[slot] != 0
			                 ? belongs(map, bucket, slot,
			                           xdpb_slot_number(bucket->slots[slot]))
			                 : bucket->overflow == 0;
		}
		for (uint32_t number = bucket->overflow; number != 0; keys++) {
			sound &= belongs(map, bucket, XDPB_BUCKET_SLOTS, number);
			number = table->links[number].next;
		}
	}
	return sound && keys == xdpb_map_element_count(map);
}

static void
few_keys_in_a_large_map_take_few_pages(void)
{
	const uint32_t sizes[] = {2 * MILLION, 1 << 27};

	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, sizes[i]));

		for (uint32_t key = 0; key < 1024; key++)
			put(map, key, key, 0);
		CU_ASSERT(buckets_of(map) * sizeof(struct xdpb_bucket) <= 6 * 4096);
		CU_ASSERT(is_sound(map) && !xdpb_map_prefetch_pays(map));
		xdpb_map_destroy(map);
	}
}

static void
fill_and_check(const struct xdpb_map_def *def)
{
	struct xdpb_map *map = make_map(def);
	uint64_t **values = calloc(def->max_entries, sizeof(*values));
	uint64_t cursor = 0;
	uint32_t wrong = 0;

	REQUIRE(values != NULL);
	for (uint32_t key = 0; key < def->max_entries; key++) {
		uint32_t before = buckets_of(map);

		wrong += put(map, key, key, 1) != 0 || buckets_of(map) - before > 1;
		values[key] = find(map, key, 1);
		if (key % (def->max_entries / 8 + 1) == 0)
			wrong += !is_sound(map);
	}
	for (uint32_t key = 0; key < def->max_entries; key++)
		wrong += !holds(map, key, key, 1) || find(map, key, 1) != values[key] ||
		         xdpb_map_next_value(map, &cursor, 1) != values[key];
	CU_ASSERT(wrong == 0 && is_sound(map));
	/* An LRU's last buckets come with its first evictions. */
	for (uint32_t key = 0; xdpb_hash_of(map)->lru && key < def->max_entries; key++)
		wrong += put(map, def->max_entries + key, key, 1) != 0;
	CU_ASSERT(wrong == 0 && is_sound(map));
	CU_ASSERT_EQUAL(buckets_of(map), xdpb_hash_of(map)->max_buckets);
	free((void *)values);
	xdpb_map_destroy(map);
}

static void
values_and_their_order_stay_as_buckets_are_added(void)
{
	const uint32_t types[] = {BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_PERCPU_HASH,
	                          BPF_MAP_TYPE_LRU_HASH, BPF_MAP_TYPE_LRU_PERCPU_HASH};
	const uint32_t sizes[] = {1, 319, 320, 383, 384, 1000, 5119, 5120, 50000};

	for (size_t i = 0; i < RTE_DIM(types) * RTE_DIM(sizes); i++) {
		struct xdpb_map_def def = {DEF(HASH, 4, 8, sizes[i / RTE_DIM(types)])};

		def.type = types[i % RTE_DIM(types)];
		fill_and_check(&def);
	}
}

static void
only_a_small_lru_that_is_full_gets_a_sparse_index(void)
{
	const struct {
		uint32_t max_entries, keys, least_buckets, most_buckets;
	} cases[] = {
		{10000, 9999, 3333, 3334},
		{10000, 20000, 10000, 10400},
		{200000, 400000, 40000, 41000},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, cases[i].max_entries));

		for (uint32_t key = 0; key < cases[i].keys; key++)
			REQUIRE(put(map, key, key, 0) == 0);
		CU_ASSERT(buckets_of(map) >= cases[i].least_buckets);
		CU_ASSERT(buckets_of(map) <= cases[i].most_buckets);
		xdpb_map_destroy(map);
	}
}

/* The LRU fills up and evicts while the bucket that is next to be split is locked. */
static void
growth_waits_for_no_lock_and_catches_up(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, 2000));
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t first_size = buckets_of(map);
	uint32_t key = 0;

	xdpb_spin_lock(&table->buckets->lock);
	for (; key < 3000; key++) {
		uint64_t digest = xdpb_hash_digest(table, &key, sizeof(key));

		if (xdpb_hash_place(table, digest).bucket != table->buckets)
			REQUIRE(put(map, key, key, 0) == 0);
	}
	xdpb_spin_unlock(&table->buckets->lock);
	CU_ASSERT(buckets_of(map) == first_size && is_sound(map));
	for (; key < 5100; key++)
		REQUIRE(put(map, key, key, 0) == 0 && is_sound(map));
	CU_ASSERT_EQUAL(buckets_of(map), xdpb_hash_of(map)->max_buckets);
	xdpb_map_destroy(map);
}

struct race {
	struct xdpb_map *map;
	uint32_t steady[STEADY];
	uint32_t writing;
	pthread_barrier_t barrier;
};

struct racer {
	pthread_t handle;
	struct race *race;
	uint32_t id;
	uint32_t wrong;
};

/* They start on one long chain, which every doubling parts. */
static void
add_steady_keys(struct race *race)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(race->map);

	for (uint32_t key = 0, found = 0; found < STEADY; key++) {
		uint64_t digest = xdpb_hash_digest(table, &key, sizeof(key));

		if (xdpb_hash_place(table, digest).bucket == table->buckets)
			race->steady[found++] = key;
	}
	for (uint32_t i = 0; i < STEADY; i++)
		REQUIRE(store(race->map, race->steady[i], race->steady[i], NULL) == 0);
}

static uint32_t
write_keys(struct race *race, uint32_t cpu)
{
	struct xdpb_map *map = race->map;
	uint32_t wrong = 0;

	for (uint32_t i = 0; i < ADDED; i++) {
		uint32_t key = FIRST_ADDED + cpu * ADDED + i;
		uint32_t steady = race->steady[i % STEADY];

		wrong += map->update(map, &key, &(uint64_t){key}, BPF_NOEXIST, cpu) != 0;
		if (i % 4 == 1)
			wrong +=
				map->update(map, &steady, &(uint64_t){steady}, BPF_EXIST, cpu) != 0;
		if (i % 4 == 3)
			wrong += xdpb_map_program_delete(map, &(uint32_t){key - 3}) != 0;
	}
	__atomic_fetch_sub(&race->writing, 1, __ATOMIC_RELAXED);
	return wrong;
}

static uint32_t
look_up_keys(struct race *race)
{
	uint32_t wrong = 0;

	for (uint32_t i = 0; i < STEADY; i++)
		wrong += find(race->map, race->steady[i], WRITERS) == NULL;
	return wrong;
}

static int
count_steady(const void *key, const void *value, void *arg)
{
	uint32_t number;

	memcpy(&number, key, sizeof(number));
	*(uint32_t *)arg += number < FIRST_ADDED;
	return memcmp(key, value, sizeof(number)) != 0;
}

static uint32_t
walk_keys(struct race *race)
{
	uint32_t dumped = 0;
	uint32_t walked = 0;
	uint32_t key;

	/* The steady keys came first, so they come first. */
	while (walked < STEADY &&
	       xdpb_map_control_next_key(race->map, walked != 0 ? &key : NULL, &key) == 0 &&
	       key == race->steady[walked])
		walked++;
	return walked != STEADY || xdpb_map_for_each(race->map, count_steady, &dumped) != 0 ||
	       dumped != STEADY;
}

/* The first threads write. The last looks keys up, or in every fourth round walks them. */
static void *
run_racer(void *argument)
{
	struct racer *racer = argument;
	struct race *race = racer->race;

	for (uint32_t round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&race->barrier);
		if (racer->id < WRITERS)
			racer->wrong += write_keys(race, racer->id);
		while (racer->id == WRITERS &&
		       __atomic_load_n(&race->writing, __ATOMIC_RELAXED) != 0)
			racer->wrong += round % 4 == 0 ? walk_keys(race) : look_up_keys(race);
		pthread_barrier_wait(&race->barrier);
	}
	return NULL;
}

static void
no_key_is_missed_while_the_index_grows(void)
{
	struct racer racers[WRITERS + 1];
	struct race race;
	uint32_t wrong = 0;

	REQUIRE(pthread_barrier_init(&race.barrier, NULL, RTE_DIM(racers) + 1) == 0);
	for (uint32_t id = 0; id < RTE_DIM(racers); id++) {
		racers[id] = (struct racer){.race = &race, .id = id};
		REQUIRE(pthread_create(&racers[id].handle, NULL, run_racer, &racers[id]) == 0);
	}
	for (uint32_t round = 0; round < ROUNDS; round++) {
		race.map = round % 3 == 0 ? MAKE(DEF(LRU_HASH, 4, 8, MILLION))
		                          : MAKE(DEF(HASH, 4, 8, RACED_ENTRIES));
		race.writing = WRITERS;
		add_steady_keys(&race);
		pthread_barrier_wait(&race.barrier);
		pthread_barrier_wait(&race.barrier);
		wrong += !is_sound(race.map) ||
		         !usage_is(race.map, RACED_ENTRIES - WRITERS * ADDED / 4, 0, 0);
		xdpb_map_destroy(race.map);
	}
	for (uint32_t id = 0; id < RTE_DIM(racers); id++) {
		pthread_join(racers[id].handle, NULL);
		CU_ASSERT_EQUAL(racers[id].wrong, 0);
	}
	CU_ASSERT_EQUAL(wrong, 0);
	pthread_barrier_destroy(&race.barrier);
}

/* Both writers insert the same keys, of which each may enter the map only once. */
static void *
flood(void *argument)
{
	struct racer *racer = argument;
	struct xdpb_map *map = racer->race->map;
	__u64 state = racer->id;

	for (uint32_t turn = 0; turn < 200000; turn++) {
		uint32_t key = probe_draw(&state, 20 * map->def.max_entries);
		uint64_t value = key;

		if (racer->id < WRITERS)
			racer->wrong += put(map, key, value, racer->id) != 0;
		else if (turn % 2 == 0)
			xdpb_map_program_delete(map, &key);
		else if (xdpb_map_control_lookup(map, &key, &value, 0) == 0)
			racer->wrong += value != key;
	}
	return NULL;
}

static void
a_flood_from_several_writers_leaves_the_index_sound(void)
{
	struct race race = {.map = MAKE(DEF(LRU_HASH, 4, 8, 400))};
	struct racer racers[WRITERS + 1];
	uint32_t wrong = 0;

	for (uint32_t id = 0; id < RTE_DIM(racers); id++) {
		racers[id] = (struct racer){.race = &race, .id = id};
		REQUIRE(pthread_create(&racers[id].handle, NULL, flood, &racers[id]) == 0);
	}
	for (uint32_t id = 0; id < RTE_DIM(racers); id++) {
		pthread_join(racers[id].handle, NULL);
		wrong += racers[id].wrong;
	}
	CU_ASSERT(wrong == 0 && is_sound(race.map));
	for (uint32_t key = 0; key < 20 * race.map->def.max_entries; key++)
		xdpb_map_program_delete(race.map, &key);
	CU_ASSERT_EQUAL(xdpb_map_element_count(race.map), 0);
	xdpb_map_destroy(race.map);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(few_keys_in_a_large_map_take_few_pages),
		UNIT_TEST(values_and_their_order_stay_as_buckets_are_added),
		UNIT_TEST(only_a_small_lru_that_is_full_gets_a_sparse_index),
		UNIT_TEST(growth_waits_for_no_lock_and_catches_up),
		UNIT_TEST(no_key_is_missed_while_the_index_grows),
		UNIT_TEST(a_flood_from_several_writers_leaves_the_index_sound),
	};

	return UNIT_RUN("growing hashes", tests);
}
