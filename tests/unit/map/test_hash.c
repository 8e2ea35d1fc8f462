/* SPDX-License-Identifier: BSD-3-Clause */
#include <string.h>

#include "fixture.h"
#include "map/hash_clock.h"
#include "map/hash_direct.h"
#include "map/hash_pool.h"
#include "probe.h"

enum {
	MANY = 20000
};

static void
exactly_max_entries_fit(void)
{
	struct xdpb_map *map = MAKE(DEF(HASH, 4, 8, MANY));
	uint32_t wrong = 0;

	for (uint32_t round = 0; round < 3; round++) {
		for (uint32_t i = 0; i < 2 * MANY; i++)
			wrong += put(map, i % MANY + round, i, i % CPUS) != 0;
		CU_ASSERT_EQUAL(put(map, UINT32_MAX, 0, 0), -E2BIG);
		CU_ASSERT_EQUAL(xdpb_map_element_count(map), MANY);
		for (uint32_t key = round; key < MANY + round; key++) {
			wrong += !holds(map, key, key - round + MANY, 0);
			wrong += xdpb_map_program_delete(map, &key) != 0 ||
			         find(map, key, 0) != NULL;
		}
	}
	CU_ASSERT_EQUAL(wrong, 0);
	xdpb_map_destroy(map);
}

static void
every_byte_of_every_key_size_counts(void)
{
	for (uint32_t size = 1; size <= 70; size++) {
		struct xdpb_map *map = MAKE(DEF(HASH, size, 8, size));
		uint8_t bytes[72] = {0};
		uint8_t *key = bytes + 1;

		for (uint64_t i = 0; i < 2 * size; i++) {
			key[i % size] = 1;

			const uint64_t *found = map->lookup(map, key, 0);

			if (i < size)
				CU_ASSERT(found == NULL &&
				          map->update(map, key, &i, BPF_NOEXIST, 0) == 0)
			else
				CU_ASSERT(found != NULL && *found == i - size)
			key[i % size] = 0;
		}
		xdpb_map_destroy(map);
	}
}

static void
an_older_pointer_keeps_the_old_value(void)
{
	struct xdpb_map *map = MAKE(DEF(HASH, 4, 8, 1));

	put(map, 1, 10, 0);

	const uint64_t *old = find(map, 1, 0);

	put(map, 1, 20, 0);
	CU_ASSERT(*old == 10 && holds(map, 1, 20, 0));
	CU_ASSERT_EQUAL(map->update(map, &(uint32_t){1}, old, BPF_EXIST, 0), 0);
	CU_ASSERT(holds(map, 1, 10, 0));
	CU_ASSERT(xdpb_map_owns(map, old, 8) && !xdpb_map_owns(map, old, 9));
	xdpb_map_destroy(map);
}

static void
a_new_key_zeroes_the_other_cpus(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_PERCPU_HASH, 4, 8, 1));

	put(map, 1, 10, 0);
	put(map, 2, 20, 1);
	CU_ASSERT(find(map, 1, 0) == NULL && holds(map, 2, 0, 0) && holds(map, 2, 20, 1));
	CU_ASSERT_PTR_NULL(xdpb_map_program_lookup_cpu(map, &(uint32_t){2}, CPUS));
	xdpb_map_destroy(map);
}

static void
an_lru_keeps_the_keys_in_use(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, 1000));
	uint32_t wrong = 0;

	for (uint32_t key = 0; key < MANY; key++) {
		wrong += put(map, key, key, 0) != 0 || find(map, key % 200, 0) == NULL;
		wrong += xdpb_map_element_count(map) != (key < 1000 ? key + 1 : 1000);
	}
	CU_ASSERT_EQUAL(wrong, 0);
	CU_ASSERT(find(map, 500, 0) == NULL && holds(map, MANY - 1, MANY - 1, 0));
	xdpb_map_destroy(map);
}

/* Each CPU's replacement leaves an idle element without a key, which cannot be the victim. */
static void
an_insertion_passes_few_of_the_keys_in_use(void)
{
	const uint32_t apart = XDPB_HASH_SECOND_CHANCES - 100;
	const uint32_t keys = (CPUS + 2) * apart;
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, keys));

	for (uint32_t key = 0; key < keys; key++)
		put(map, key, key, 0);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		put(map, (cpu + 1) * apart, 0, cpu);
	for (uint32_t key = 0; key < keys; key++)
		find(map, key, 0);
	CU_ASSERT_EQUAL(put(map, keys, 0, 0), 0);
	CU_ASSERT(xdpb_hash_of(map)->writers[0].ticks < 2 * XDPB_HASH_SECOND_CHANCES);
	xdpb_map_destroy(map);
}

static void
order_and_victims_do_not_depend_on_the_seed(void)
{
	struct xdpb_map *maps[] = {MAKE(DEF(LRU_HASH, 4, 8, 300)), MAKE(DEF(LRU_HASH, 4, 8, 300))};
	uint8_t cursor[9] = {0};
	uint32_t walked = 0;
	uint32_t key;

	for (uint32_t i = 0; i < MANY; i++) {
		key = i / 2 * (i / 2) % 997;
		if (i / 2 % 7 == 0)
			xdpb_map_program_delete(maps[i % 2], &key);
		else
			put(maps[i % 2], key, key, i / 2 % CPUS);
	}
	/* Replacing each key on the way must not disturb a walk. */
	while (xdpb_map_control_next_key(maps[0], walked != 0 ? &key : NULL, &key) == 0) {
		const uint64_t *value = xdpb_map_next_value(maps[1], cursor + 1, 0);

		REQUIRE(value != NULL && *value == key && store(maps[0], key, 0, NULL) == 0);
		CU_ASSERT_EQUAL(memcmp(xdpb_map_cursor_key(maps[1], cursor + 1), &key, 4), 0);
		walked++;
	}
	CU_ASSERT(walked > 200 && walked == xdpb_map_element_count(maps[0]));
	memset(cursor, 0xff, sizeof(cursor));
	CU_ASSERT_PTR_NULL(xdpb_map_next_value(maps[1], cursor, 0));
	CU_ASSERT(xdpb_map_owns(maps[1], xdpb_map_cursor_key(maps[1], cursor), 4));
	xdpb_map_destroy(maps[0]);
	xdpb_map_destroy(maps[1]);
}

static void *
by_hint(struct xdpb_map *map, uint32_t key, uint32_t number)
{
	return xdpb_hash_lookup_by_hint(xdpb_hash_table_of(map), &key, sizeof(key), 1, number);
}

static uint32_t
hint_for(struct xdpb_map *map, uint32_t key)
{
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);

	return xdpb_hash_prefetch_element(table, xdpb_hash_prefetch(table, &key, sizeof(key)), 1);
}

/* Elements that are unused, spare or freed hold the key 0 or one that has left. */
static void
only_the_right_hint_finds_a_key(void)
{
	const struct xdpb_map_def defs[] = {
		{DEF(HASH, 4, 8, 8)},
		{DEF(LRU_HASH, 4, 8, 8)},
		{DEF(LRU_PERCPU_HASH, 4, 8, 8)},
	};

	for (size_t i = 0; i < sizeof(defs) / sizeof(defs[0]); i++) {
		struct xdpb_map *map = make_map(&defs[i]);
		uint32_t wrong = 0;

		for (uint32_t turn = 0; turn < 500; turn++) {
			uint32_t key = turn * turn % 23;

			if (turn % 5 == 0)
				xdpb_map_program_delete(map, &key);
			else
				put(map, key, turn, turn % CPUS);
			for (key = 0; key < 23; key++) {
				void *value = find(map, key, 1);
				uint32_t finds = 0;

				for (uint32_t number = -8; number != 32; number++) {
					void *found = by_hint(map, key, number);

					finds += found != NULL;
					wrong += found != NULL && found != value;
				}
				wrong += finds != (value != NULL);
			}
		}
		CU_ASSERT_EQUAL(wrong, 0);
		xdpb_map_destroy(map);
	}
}

static void
a_lookup_by_hint_counts_as_a_use(void)
{
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, 2));

	CU_ASSERT_EQUAL(hint_for(map, 1), 0);
	put(map, 1, 10, 0);

	uint32_t hint = hint_for(map, 1);

	put(map, 2, 20, 0);
	CU_ASSERT_PTR_NOT_NULL(by_hint(map, 1, hint));
	put(map, 3, 30, 0);
	CU_ASSERT(holds(map, 1, 10, 0) && find(map, 2, 0) == NULL);
	xdpb_map_destroy(map);
}

static void
calls_by_digest_equal_those_by_key(void)
{
	for (uint32_t size = 4; size <= 64; size += 3) {
		struct xdpb_map *map = MAKE(DEF(LRU_HASH, size, 8, 500));
		const struct xdpb_hash_table copy = *xdpb_hash_table_of(map);
		uint32_t wrong = 0;

		for (uint64_t i = 0; i < 1000; i++) {
			const uint64_t key[8] = {i};
			uint64_t digest = xdpb_hash_digest(&copy, key, size);
			struct xdpb_key words;

			xdpb_key_init(&words, key, size);
			wrong += xdpb_hash_find(map, &copy, &words, 0, digest) != NULL;
			wrong += xdpb_hash_update_by_digest(map, key, &i, BPF_NOEXIST, 0, digest) !=
			         0;

			const uint64_t *value = map->lookup(map, key, 0);

			wrong += value == NULL || *value != i ||
			         xdpb_hash_find(map, &copy, &words, 0, digest) != value;
		}
		CU_ASSERT(wrong == 0 && usage_is(map, 500, 500, 0));
		xdpb_map_destroy(map);
	}
}

/* With and without AES, counters at any place in a key spread over buckets and tags. */
static void
digests_spread_regular_keys(void)
{
	struct xdpb_digest_seed seed;

	REQUIRE(xdpb_digest_seed_init(&seed) == 0);
	memcpy(seed.keys, xdpb_digest_fixed_seed.keys, sizeof(seed.keys));
	for (uint32_t variant = 0; variant < 2 * 38; variant++) {
		uint32_t loads[2][256] = {0};
		uint8_t key[40] = {0};
		bool even = true;

		seed.aes &= variant < 38;
		for (uint32_t i = 0; i < 256 * 100; i++) {
			struct xdpb_key words;

			memcpy(key + variant % 38, &i, 2);
			xdpb_key_init(&words, key, variant % 38 + 2);

			uint64_t digest = xdpb_digest(&seed, &words);

			even &= ++loads[0][digest >> 56] < 160 && ++loads[1][digest & 255] < 160;
		}
		CU_ASSERT(even);
	}
}

static void
vector_and_portable_tag_matches_agree(void)
{
	struct xdpb_bucket bucket = {.tags = {1, 0, 255, 1, 128, 0, 7, 7, 7, 0, 1}, .lock = {1}};

	for (uint32_t tag = 0; tag < 256; tag++)
		CU_ASSERT_EQUAL(xdpb_bucket_match(&bucket, tag),
		                xdpb_bucket_match_portable(&bucket, tag));
	CU_ASSERT_EQUAL(xdpb_bucket_match(&bucket, 1), 1 << 0 | 1 << 3 | 1 << 10);
}

static uint32_t
next_key_at(const struct xdpb_hash *hash, uint32_t place, uint32_t key)
{
	struct xdpb_key words;

	do {
		key++;
		xdpb_key_init(&words, &key, sizeof(key));
	} while (xdpb_direct_place(hash, &words) != place);
	return key;
}

/* Eight keys share each place, and come, change and go. At last there are too many. */
static void
the_direct_index_changes_no_result(void)
{
	enum {
		KEYS = 2 * XDPB_DIRECT_MAX_KEYS
	};
	const struct xdpb_map_def defs[] = {{DEF(HASH, 4, 8, KEYS)},
	                                    {DEF(PERCPU_HASH, 4, 8, KEYS)}};

	for (size_t kind = 0; kind < sizeof(defs) / sizeof(defs[0]); kind++) {
		struct xdpb_map *map = make_map(&defs[kind]);
		const struct xdpb_hash *hash = xdpb_hash_of(map);
		uint64_t values[KEYS] = {0};
		uint32_t keys[KEYS];
		uint32_t wrong = 0;
		__u64 state = 1;

		for (uint32_t i = 0; i < KEYS; i++)
			keys[i] = next_key_at(hash, i / 8, i % 8 != 0 ? keys[i - 1] : 0);
		for (uint32_t turn = 1; turn < 8000; turn++) {
			const uint32_t i =
				probe_draw(&state, turn < 6000 ? XDPB_DIRECT_MAX_KEYS : KEYS);

			wrong += turn <= 6000 && hash->direct == NULL;
			values[i] = turn % 4 != 0 ? turn : 0;
			if (values[i] != 0)
				put(map, keys[i], turn, 1);
			else
				xdpb_map_program_delete(map, &keys[i]);
			for (uint32_t j = 0; j < KEYS; j++)
				wrong += values[j] != 0 ? !holds(map, keys[j], values[j], 1)
				                        : find(map, keys[j], 1) != NULL;
		}
		CU_ASSERT(wrong == 0 && hash->direct == NULL);
		xdpb_map_destroy(map);
	}
}

/* Look-ahead chooses a key's bucket some packets before the lookup, and the index may grow between.
 */
static void
an_old_probe_misleads_no_lookup_or_insertion(void)
{
	enum {
		PROBES = 1000
	};
	struct xdpb_map *map = MAKE(DEF(LRU_HASH, 4, 8, MANY));
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	struct xdpb_probe probes[PROBES];
	uint32_t wrong = 0;
	struct xdpb_key words;

	for (uint32_t key = 0; key < PROBES; key++)
		probes[key] = xdpb_hash_place(table, xdpb_hash_digest(table, &key, sizeof(key)));
	for (uint32_t key = 0; key < MANY; key++)
		put(map, key, key, 0);
	for (uint32_t key = 0; key < PROBES; key++) {
		xdpb_key_init(&words, &key, sizeof(key));

		const uint64_t *value = xdpb_hash_find_at(
			map, table, &words, 0, xdpb_digest(&table->seed, &words), probes[key]);
		wrong += value == NULL || *value != key;
	}
	for (uint32_t key = MANY; key < 4 * MANY; key++)
		put(map, key, key, 0);
	REQUIRE(xdpb_hash_may_displace(xdpb_hash_of(map), BPF_ANY, 0));
	for (uint32_t key = 0; key < PROBES; key++) {
		xdpb_key_init(&words, &key, sizeof(key));
		wrong += xdpb_hash_displace(
			xdpb_hash_of(map), table,
			(struct xdpb_hash_entry){&words, &words, false,
		                                 xdpb_digest(&table->seed, &words), probes[key]},
			0);
	}
	CU_ASSERT_EQUAL(wrong, 0);
	xdpb_map_destroy(map);
}

static void
a_tag_is_lacking_only_if_no_slot_has_all_of_it(void)
{
	const uint32_t tags[] = {0x1007, 0x2007, 0x3007, 0x1008};
	struct xdpb_bucket bucket = {0};

	xdpb_bucket_set_slot(&bucket, 2, 1 << 27, tags[0]);
	CU_ASSERT_EQUAL(xdpb_slot_number(bucket.slots[2]), 1 << 27);
	for (size_t i = 0; i < 4; i++)
		CU_ASSERT_EQUAL(xdpb_bucket_lacks(&bucket, tags[i]), i != 0);
	xdpb_bucket_set_slot(&bucket, 5, 1, tags[1]);
	CU_ASSERT(!xdpb_bucket_lacks(&bucket, tags[0]) && !xdpb_bucket_lacks(&bucket, tags[1]));
}

/* As when a worker that inserts the key has taken the last element, and not yet linked it. */
static void
a_full_hash_refuses_no_key_whose_bucket_is_being_written(void)
{
	struct xdpb_map *map = xdpb_map_create(&(struct xdpb_map_def){.type = BPF_MAP_TYPE_HASH,
	                                                              .key_size = 4,
	                                                              .value_size = 8,
	                                                              .max_entries = 1},
	                                       2);
	const uint32_t key = 7;
	struct xdpb_bucket *bucket;

	REQUIRE(map != NULL);

	struct xdpb_hash *hash = xdpb_hash_of(map);
	const struct xdpb_probe probe = xdpb_hash_place(&hash->table, hash->digest(map, &key));

	REQUIRE(xdpb_hash_lock_key(map, &key, &bucket) == 0 && xdpb_hash_pool_get(hash) != 0);
	CU_ASSERT_FALSE(xdpb_hash_refuses(hash, &hash->table, probe, BPF_ANY, 1));
	xdpb_spin_unlock(&bucket->lock);
	CU_ASSERT(xdpb_hash_refuses(hash, &hash->table, probe, BPF_ANY, 1));
	CU_ASSERT_FALSE(xdpb_hash_refuses(hash, &hash->table, probe, BPF_EXIST, 1));
	xdpb_map_destroy(map);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_full_hash_refuses_no_key_whose_bucket_is_being_written),
		UNIT_TEST(exactly_max_entries_fit),
		UNIT_TEST(every_byte_of_every_key_size_counts),
		UNIT_TEST(an_older_pointer_keeps_the_old_value),
		UNIT_TEST(a_new_key_zeroes_the_other_cpus),
		UNIT_TEST(an_lru_keeps_the_keys_in_use),
		UNIT_TEST(an_insertion_passes_few_of_the_keys_in_use),
		UNIT_TEST(order_and_victims_do_not_depend_on_the_seed),
		UNIT_TEST(only_the_right_hint_finds_a_key),
		UNIT_TEST(a_lookup_by_hint_counts_as_a_use),
		UNIT_TEST(calls_by_digest_equal_those_by_key),
		UNIT_TEST(digests_spread_regular_keys),
		UNIT_TEST(vector_and_portable_tag_matches_agree),
		UNIT_TEST(the_direct_index_changes_no_result),
		UNIT_TEST(an_old_probe_misleads_no_lookup_or_insertion),
		UNIT_TEST(a_tag_is_lacking_only_if_no_slot_has_all_of_it),
	};

	return UNIT_RUN("hash maps", tests);
}
