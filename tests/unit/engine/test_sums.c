/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters that tuned code adds to once a burst. */
#include <string.h>

#include "sides.h"

static bool
counters_agree(void)
{
	static const char *const names[] = {"rules", "first", "totals", "tallies"};
	const uint32_t key = 0;
	bool agree = true;

	for (size_t i = 0; i < RTE_DIM(names); i++) {
		struct tally values[SIDES][CPUS] = {0};

		for (int side = 0; side < SIDES; side++) {
			struct xdpb_map *map = xdpb_object_find_map(sides[side].object, names[i]);

			REQUIRE(xdpb_map_lookup(map, &key, sizeof(key), values[side],
			                        xdpb_map_value_buffer_size(map), 0) == 0);
		}
		agree &= memcmp(values[TUNED], values[PLAIN], sizeof(values[0])) == 0;
	}
	return agree;
}

/* Code takes from the run only the sums that it has. This leaves the counters wrong. */
static uint32_t
count_sums(void)
{
	struct xdpb_run *run = sides[TUNED].run;
	uint32_t count = 0;

	for (uint32_t i = 0; i < XDPB_MAX_SUMS; i++) {
		REQUIRE(run->sums[i] == 0);
		run->sums[i] = 1;
	}
	run_side(&sides[TUNED], sides[TUNED].program);
	for (uint32_t i = 0; i < XDPB_MAX_SUMS; i++)
		count += run->sums[i] == 0;
	return count;
}

static void
choose_for_all(enum look look)
{
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[1] = look;
}

/* Tunes for packets of which half take one look, and then adds packets that take any. */
static uint32_t
sums_of(const char *entry, enum look look)
{
	open_sides(entry);
	put_reference("chain", 0, "read_totals");
	choose_for_all(LOOK_NOWHERE);
	for (uint32_t i = 0; i < ADDRESSES; i += 2)
		addresses[i].words[1] = look;
	tune();
	CU_ASSERT(counters_agree());
	for (uint32_t i = 0; i < ADDRESSES; i += 3)
		addresses[i].words[1] = i / 3 % LOOKS;
	for (uint32_t i = 0; i < 50; i++) {
		compare_bursts(1);
		CU_ASSERT(counters_agree());
	}

	const uint32_t count = count_sums();
	close_sides();
	return count;
}

static void
rare_packets_see_all_that_was_added(void)
{
	CU_ASSERT_EQUAL(sums_of("count", LOOK_NOWHERE), 3);
}

static void
a_counter_that_a_hot_path_reads_is_not_summed(void)
{
	CU_ASSERT_EQUAL(sums_of("count", LOOK_AT_A_BYTE), 2);
	CU_ASSERT_EQUAL(sums_of("count", LOOK_BY_INDEX), 2);
	CU_ASSERT_EQUAL(sums_of("count", LOOK_AS_A_KEY), 2);
	CU_ASSERT_EQUAL(sums_of("count", LOOK_BY_FETCHING), 2);
	CU_ASSERT_EQUAL(sums_of("count", LOOK_AFTER_A_TAIL_CALL), 2);
	CU_ASSERT_EQUAL(sums_of("count", LOOK_IN_THE_INNER_MAP), 0);
}

static void
a_counter_that_a_hot_path_changes_otherwise_is_not_summed(void)
{
	CU_ASSERT_EQUAL(sums_of("count", REPLACE_IT), 2);
	CU_ASSERT_EQUAL(sums_of("count", ADD_TO_A_HALF), 2);
}

static void
nothing_is_summed_beside_a_call_that_may_wake_a_reader(void)
{
	CU_ASSERT_EQUAL(sums_of("count", SEND_A_RECORD), 0);
	CU_ASSERT_EQUAL(sums_of("count", TAKE_A_LOCK), 0);
}

static void
a_counter_for_each_outcome_of_a_lookup_is_summed(void)
{
	open_sides("count_by_outcome");
	put("flows", 1, 1);
	tune();
	CU_ASSERT(counters_agree());
	CU_ASSERT_EQUAL(count_sums(), 2);
	close_sides();
}

static void
plain_counts_survive_restarts_and_repeats(void)
{
	CU_ASSERT_EQUAL(sums_of("count_plainly", LOOK_NOWHERE), 4);
	CU_ASSERT_EQUAL(sums_of("count_plainly", COUNT_AGAIN), 4);
}

static void
a_load_and_a_store_that_do_more_than_add_are_not_summed(void)
{
	CU_ASSERT_EQUAL(sums_of("count_plainly", KEEP_THE_OLD_COUNT), 3);
	CU_ASSERT_EQUAL(sums_of("count_plainly", KEEP_THE_NEW_COUNT), 3);
	CU_ASSERT_EQUAL(sums_of("count_plainly", DOUBLE_IT), 3);
	CU_ASSERT_EQUAL(sums_of("count_plainly", LOSE_A_COUNT), 3);
	CU_ASSERT_EQUAL(sums_of("count_plainly", LOSE_AN_ATOMIC_COUNT), 1);
}

static void
a_workers_own_counter_is_summed_beside_additions_by_index(void)
{
	CU_ASSERT_EQUAL(sums_of("count_plainly", ADD_BY_INDEX), 2);
}

/* Another worker's addition could undo a whole sum. */
static void
a_shared_counter_is_not_summed_beside_them(void)
{
	CU_ASSERT_EQUAL(sums_of("count", ADD_BY_INDEX), 2);
	CU_ASSERT_EQUAL(sums_of("count_by_cpu", LOOK_NOWHERE), 1);
	CU_ASSERT_EQUAL(sums_of("count_by_cpu", ADD_BY_INDEX), 0);
}

static void
nothing_is_summed_beside_other_changes_by_index(void)
{
	CU_ASSERT_EQUAL(sums_of("count_plainly", ADD_ACROSS_WORDS), 0);
	CU_ASSERT_EQUAL(sums_of("count_plainly", MOVE_A_COUNT), 0);
	CU_ASSERT_EQUAL(sums_of("count_plainly", LOSE_A_COUNT_BY_INDEX), 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(rare_packets_see_all_that_was_added),
		UNIT_TEST(a_counter_that_a_hot_path_reads_is_not_summed),
		UNIT_TEST(a_counter_that_a_hot_path_changes_otherwise_is_not_summed),
		UNIT_TEST(nothing_is_summed_beside_a_call_that_may_wake_a_reader),
		UNIT_TEST(a_counter_for_each_outcome_of_a_lookup_is_summed),
		UNIT_TEST(plain_counts_survive_restarts_and_repeats),
		UNIT_TEST(a_load_and_a_store_that_do_more_than_add_are_not_summed),
		UNIT_TEST(a_workers_own_counter_is_summed_beside_additions_by_index),
		UNIT_TEST(a_shared_counter_is_not_summed_beside_them),
		UNIT_TEST(nothing_is_summed_beside_other_changes_by_index),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("sums", tests);
}
