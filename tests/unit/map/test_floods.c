/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps under hostile traffic: results stay right, work stays bounded and the cause is counted. */
#include <endian.h>

#include <rte_common.h>

#include "fixture.h"
#include "map/hash_index.h"
#include "probe.h"

enum {
	MILLION = 1000000,
	COLLIDING = 400,
	/* A sound hash leaves a chain this long in fewer than one table of 10^9. */
	LONGEST_CHAIN = 24,
};

static uint32_t
longest_chain(const struct xdpb_map *map)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	uint32_t longest = 0;

	for (uint64_t i = 0; i < xdpb_hash_bucket_count(table); i++) {
		uint32_t length = 0;

		for (uint32_t number = table->buckets[i].overflow; number != 0; length++)
			number = table->links[number].next;
		longest = RTE_MAX(longest, length);
	}
	return longest;
}

/* Knowing the map's seed, which no sender does, finds keys that stay in its first bucket. */
static void
choose_colliding(const struct xdpb_map *map, uint32_t keys[COLLIDING])
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	const union xdpb_hash_extent two_rows = {.mask = (2 << XDPB_HASH_COLUMN_BITS) - 2,
	                                         .limit = 2 << XDPB_HASH_COLUMN_BITS};

	for (uint32_t candidate = 0, found = 0; found < COLLIDING; candidate++) {
		uint64_t digest = xdpb_hash_digest(table, &candidate, sizeof(candidate));

		if (xdpb_hash_bucket(table, two_rows, xdpb_digest_hash(digest)) == table->buckets)
			keys[found++] = candidate;
	}
}

static void
keys_that_collide_in_one_map_spread_in_another(void)
{
	const struct xdpb_map_def def = {DEF(HASH, 4, 8, COLLIDING), .flags = BPF_F_ZERO_SEED};
	struct xdpb_map *known = make_map(&def);
	struct xdpb_map *other = make_map(&def);
	uint32_t keys[COLLIDING];
	uint32_t wrong = 0;

	choose_colliding(known, keys);
	for (uint32_t i = 0; i < 2 * COLLIDING; i++)
		wrong += put(known, keys[i % COLLIDING], i, 0) != 0 ||
		         put(other, keys[i % COLLIDING], i, 0) != 0;
	CU_ASSERT_EQUAL(longest_chain(known), COLLIDING - XDPB_BUCKET_SLOTS);
	CU_ASSERT(longest_chain(other) < LONGEST_CHAIN);
	for (uint32_t i = 0; i < COLLIDING; i += 2)
		wrong += xdpb_map_program_delete(known, &keys[i]) != 0;
	for (uint32_t i = 0; i < COLLIDING; i++)
		wrong += i % 2 != 0 ? !holds(known, keys[i], i + COLLIDING, 0)
		                    : find(known, keys[i], 0) != NULL;
	CU_ASSERT_EQUAL(wrong, 0);
	xdpb_map_destroy(known);
	xdpb_map_destroy(other);
}

/* Each victim is then in the bucket that the insertion has locked. */
static void
an_lru_evicts_from_a_single_bucket(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, 50));
	uint32_t keys[COLLIDING];
	uint32_t wrong = 0;

	choose_colliding(map, keys);
	for (uint32_t i = 0; i < COLLIDING; i++)
		wrong += put(map, keys[i], i, i % CPUS) != 0 || !holds(map, keys[i], i, 0);
	CU_ASSERT(wrong == 0 && usage_is(map, 50, COLLIDING - 50, 0));
	xdpb_map_destroy(map);
}

/* Keys that collide under every seed of hashes that add, xor or take a CRC of their words. */
static void
keys_with_cancelling_differences_spread(void)
{
	const uint64_t crc32c_polynomial = 0x105ec76f1;
	const uint32_t count = 1 << 16;

	for (int family = 0; family < 4; family++) {
		struct xdpb_map *map = MAKE(DEF(HASH, 32, 8, count));

		for (uint64_t i = 0; i < count; i++) {
			uint64_t multiple = 0;

			for (int bit = 0; bit < 16; bit++)
				multiple ^= (i >> bit & 1) * (crc32c_polynomial << bit);

			const uint64_t keys[][4] = {{i, i}, {i, -i}, {i, 0, i}, {multiple}};

			map->update(map, keys[family], &i, BPF_NOEXIST, 0);
		}
		CU_ASSERT(usage_is(map, count, 0, 0) && longest_chain(map) < LONGEST_CHAIN);
		xdpb_map_destroy(map);
	}
}

static void
a_full_hash_refuses_new_keys_and_serves_the_old(void)
{
	const uint32_t size = 10000;
	struct xdpb_map *map = MAKE(DEF(HASH, 4, 8, size));
	uint32_t wrong = 0;

	for (uint32_t key = 0; key < size + MILLION; key++)
		wrong += put(map, key, key, key % CPUS) != (key < size ? 0 : -E2BIG);
	for (uint32_t key = 0; key < size; key++)
		wrong += !holds(map, key, key, 0) || store(map, key, 0, NULL) != 0;
	CU_ASSERT(wrong == 0 && usage_is(map, size, 0, MILLION));
	CU_ASSERT(xdpb_map_control_delete(map, &(uint32_t){0}) == 0 && put(map, size, 0, 0) == 0);
	xdpb_map_destroy(map);
}

/* One packet in four belongs to a lasting flow, and the rest to sources that never return. */
static void
spoofed_sources_do_not_push_live_flows_out_of_an_lru(void)
{
	const uint32_t size = 1024;
	const uint32_t live = 128;
	const uint32_t spoofed = 3 * MILLION;
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, size));
	uint32_t wrong = 0;

	for (uint32_t key = 0; key < live; key++)
		put(map, key, key, 0);
	for (uint32_t i = 0; i < spoofed; i++) {
		wrong += put(map, live + i, 0, i % CPUS) != 0;
		if (i % 3 == 0)
			wrong += !holds(map, i / 3 % live, i / 3 % live, 0);
	}
	CU_ASSERT(wrong == 0 && usage_is(map, size, live + spoofed - size, 0));
	CU_ASSERT(longest_chain(map) < LONGEST_CHAIN);
	xdpb_map_destroy(map);
}

/* The slow worker is still in its stretch of the clock when the fast one comes round. */
static void
workers_of_uneven_speed_spare_new_keys(void)
{
	const uint32_t size = 8192;
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, size));
	uint32_t lost = 0;
	uint64_t value;

	for (uint32_t key = 0; key < MILLION; key++) {
		put(map, key, 0, key / 8 % 16 == 0);
		if (key >= size)
			lost += xdpb_map_control_lookup(map, &(uint32_t){key - size / 8}, &value,
			                                0) != 0;
	}
	CU_ASSERT_EQUAL(lost, 0);
	xdpb_map_destroy(map);
}

/* Whether an update takes the short way depends on tags, and so on the seed. */
static void
a_flood_has_the_same_victims_under_every_seed(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(LRU_HASH, 4, 8, 2000)},
		{DEF(LRU_PERCPU_HASH, 4, 8, 2000)},
	};

	for (size_t kind = 0; kind < RTE_DIM(defs); kind++) {
		struct xdpb_map *maps[] = {make_map(&defs[kind]), make_map(&defs[kind])};
		uint32_t wrong = 0;
		__u64 state = 1;

		for (uint32_t turn = 0; turn < 100000; turn++) {
			uint32_t key = probe_draw(&state, turn % 4 == 0 ? 1000 : 20000);
			uint32_t cpu = probe_draw(&state, CPUS);
			bool present = find(maps[0], key, cpu) != NULL;

			wrong += present != (find(maps[1], key, cpu) != NULL);
			for (size_t i = 0; i < RTE_DIM(maps); i++) {
				wrong += maps[i]->update(maps[i], &key, &state, BPF_NOEXIST, cpu) !=
				         (present ? -EEXIST : 0);
				/* Most new keys go unused, so that they are evicted in a row. */
				if (!present && turn % 8 == 1)
					wrong += !holds(maps[i], key, state, cpu) ||
					         !holds(maps[i], key, kind == 0 ? state : 0,
					                (cpu + 1) % CPUS);
				if (turn % 1000 == 0)
					xdpb_map_program_delete(maps[i], &key);
			}
		}
		CU_ASSERT_EQUAL(wrong, 0);
		xdpb_map_destroy(maps[0]);
		xdpb_map_destroy(maps[1]);
	}
}

static void
look_ahead_pays_while_workers_share_a_flood(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, 1000));
	uint32_t key = 0;

	for (uint32_t round = 0; round < 5; round++) {
		uint32_t workers = 1 + round % 2;

		for (uint32_t i = 0; i < 2000; i++, key++)
			put(map, key, 0, key % workers);
		CU_ASSERT_EQUAL(xdpb_map_prefetch_pays(map), workers > 1);
	}
	xdpb_map_destroy(map);
}

static void
make_prefix(uint32_t key[2], uint32_t length, uint32_t address)
{
	key[0] = length;
	key[1] = htobe32(address);
}

/* A different /24 for each index below 2^24. */
static uint32_t
network(uint32_t index)
{
	return index * 2654435761U << 8;
}

static void
a_trie_holds_a_million_prefixes(void)
{
	struct xdpb_map *map = MAKE(DEF(LPM_TRIE, 8, 4, MILLION), .flags = BPF_F_NO_PREALLOC);
	uint32_t walked = 0;
	uint32_t wrong = 0;
	uint32_t key[2];

	/* Entry 0 is the default route, and the others are /24 to /31. */
	for (uint32_t i = 0; i <= MILLION; i++) {
		make_prefix(key, i != 0 ? 24 + i % 8 : 0, network(i));
		wrong += map->update(map, key, &i, BPF_NOEXIST, 0) != (i < MILLION ? 0 : -ENOSPC);
	}
	CU_ASSERT(usage_is(map, MILLION, 0, 1));
	for (uint32_t i = 1; i < 2 * MILLION; i += 7) {
		make_prefix(key, 32, network(i) | 1);

		const uint32_t *value = map->lookup(map, key, 0);

		wrong += value == NULL || *value != (i < MILLION ? i : 0);
	}
	while (xdpb_map_control_next_key(map, walked != 0 ? key : NULL, key) == 0)
		walked++;
	CU_ASSERT(wrong == 0 && walked == MILLION && key[0] == 0);
	xdpb_map_destroy(map);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(keys_that_collide_in_one_map_spread_in_another),
		UNIT_TEST(an_lru_evicts_from_a_single_bucket),
		UNIT_TEST(keys_with_cancelling_differences_spread),
		UNIT_TEST(a_full_hash_refuses_new_keys_and_serves_the_old),
		UNIT_TEST(spoofed_sources_do_not_push_live_flows_out_of_an_lru),
		UNIT_TEST(workers_of_uneven_speed_spare_new_keys),
		UNIT_TEST(a_flood_has_the_same_victims_under_every_seed),
		UNIT_TEST(look_ahead_pays_while_workers_share_a_flood),
		UNIT_TEST(a_trie_holds_a_million_prefixes),
	};

	return UNIT_RUN("maps under floods", tests);
}
