/* SPDX-License-Identifier: BSD-3-Clause */
/* Tries that are large enough for direct tables, beside a list of their prefixes. */
#include "dice.h"
#include "fixture.h"
#include "map/lpm.h"

enum {
	ENTRIES = XDPB_LPM_DIRECT_ENTRIES + 500,
	CHANGES = 4 * ENTRIES,
};

#define STEM UINT64_C(0x8000000700000000)

struct prefix {
	uint64_t address; /* from the top of the word down */
	uint32_t length;
	uint64_t value;
};

static struct prefix listed[ENTRIES];
static uint32_t count;
static struct dice dice;

struct key {
	uint32_t length;
	uint8_t bits[sizeof(uint64_t)];
};

static struct key
key_of(struct prefix prefix)
{
	struct key key = {.length = prefix.length};

	for (uint32_t i = 0; i < sizeof(key.bits); i++)
		key.bits[i] = (uint8_t)(prefix.address >> (56 - 8 * i));
	return key;
}

static bool
covers(struct prefix shorter, struct prefix longer)
{
	return shorter.length <= longer.length &&
	       (shorter.length == 0 ||
	        (shorter.address ^ longer.address) >> (64 - shorter.length) == 0);
}

static struct prefix *
longest_match(struct prefix key)
{
	struct prefix *longest = NULL;

	for (struct prefix *each = listed; each != listed + count; each++)
		if (covers(*each, key) && (longest == NULL || each->length > longest->length))
			longest = each;
	return longest;
}

/* It leaves a listed address at some bit, so that nodes are both deep and sparse. */
static uint64_t
near_address(void)
{
	const uint64_t noise = (uint64_t)roll(&dice, UINT32_MAX) << 32 | roll(&dice, UINT32_MAX);

	return count == 0 ? noise : listed[roll(&dice, count)].address ^ noise >> roll(&dice, 50);
}

static void
add(struct xdpb_map *map, struct prefix prefix)
{
	const struct key key = key_of(prefix);
	struct prefix *same = longest_match(prefix);

	/* A program fills the tables bit by bit, and the control plane at once. */
	REQUIRE((prefix.value % 700 != 0
	                 ? map->update(map, &key, &prefix.value, BPF_ANY, 0)
	                 : xdpb_map_control_update(map, &key, &prefix.value, BPF_ANY, NULL)) == 0);
	*(same != NULL && same->length == prefix.length ? same : &listed[count++]) = prefix;
}

static struct prefix
remove_any(struct xdpb_map *map)
{
	struct prefix *place = &listed[roll(&dice, count)];
	const struct prefix removed = *place;
	const struct key key = key_of(removed);

	REQUIRE(xdpb_map_control_delete(map, &key) == 0);
	*place = listed[--count];
	return removed;
}

static void
compare(struct xdpb_map *map, uint64_t address, uint32_t length)
{
	const struct prefix prefix = {.address = address, .length = length};
	const struct key key = key_of(prefix);
	const struct prefix *expected = longest_match(prefix);
	const uint64_t *found = map->lookup(map, &key, 0);

	map->prefetch_value(map, map->prefetch(map, &key, 0), 0);
	REQUIRE(expected != NULL ? found != NULL && *found == expected->value : found == NULL);
}

static void
compare_after(struct xdpb_map *map, struct prefix changed, uint32_t bits)
{
	compare(map, changed.address, bits);
	compare(map, near_address(), bits);
	compare(map, near_address(), roll(&dice, bits + 1));
}

static void
fill_and_empty(uint32_t bits, bool has_stem)
{
	struct xdpb_map *map =
		MAKE(DEF(LPM_TRIE, 4 + bits / 8, 8, ENTRIES), .flags = BPF_F_NO_PREALLOC);

	for (uint32_t i = 0; i < CHANGES; i++) {
		struct prefix prefix = {near_address(), roll(&dice, bits + 1), i};

		/* The tables are in use before the stem is common. */
		if (has_stem && count > XDPB_LPM_DIRECT_ENTRIES / 2 && chance(&dice, 95))
			prefix = (struct prefix){STEM | (uint32_t)prefix.address,
			                         32 + roll(&dice, bits - 31), i};

		if (count == ENTRIES || (count != 0 && chance(&dice, 10)))
			compare_after(map, remove_any(map), bits);
		add(map, prefix);
		compare_after(map, prefix, bits);
	}
	CU_ASSERT_EQUAL(((struct xdpb_lpm *)map)->sequence % 2, 1);
	CU_ASSERT_EQUAL(((struct xdpb_lpm *)map)->stem_words, has_stem);
	while (count != 0)
		compare_after(map, remove_any(map), bits);
	xdpb_map_destroy(map);
}

static void
each_change_shows_in_the_direct_tables(void)
{
	fill_and_empty(16, false);
	fill_and_empty(24, false);
	fill_and_empty(32, false);
	fill_and_empty(64, false);
}

static void
the_tables_move_behind_a_stem_that_becomes_common(void)
{
	fill_and_empty(48, true);
	fill_and_empty(64, true);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(each_change_shows_in_the_direct_tables),
		UNIT_TEST(the_tables_move_behind_a_stem_that_becomes_common),
	};

	return UNIT_RUN("large tries", tests);
}
