/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters that tuned code adds to once a burst. */
#include "sides.h"

static uint64_t
read_counter(const struct side *side, const char *name, uint32_t key)
{
	struct xdpb_map *map = xdpb_object_find_map(side->object, name);
	uint64_t values[CPUS] = {0};

	REQUIRE(xdpb_map_lookup(map, &key, sizeof(key), values, xdpb_map_value_buffer_size(map),
	                        0) == 0);
	return values[0] << 32 ^ values[1] ^ values[0] >> 32;
}

static bool
counters_agree(void)
{
	static const char *const names[] = {"rules", "first", "totals"};
	bool agree = true;

	for (size_t i = 0; i < RTE_DIM(names); i++)
		agree &= read_counter(&sides[TUNED], names[i], 0) ==
		         read_counter(&sides[PLAIN], names[i], 0);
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
sums_when_tuned_for(enum look look)
{
	open_sides("count");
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
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_NOWHERE), 3);
}

static void
a_counter_that_a_hot_path_reads_is_not_summed(void)
{
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_AT_A_BYTE), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_BY_INDEX), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_AS_A_KEY), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_BY_FETCHING), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_AFTER_A_TAIL_CALL), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(LOOK_IN_THE_INNER_MAP), 0);
}

static void
a_counter_that_a_hot_path_changes_otherwise_is_not_summed(void)
{
	CU_ASSERT_EQUAL(sums_when_tuned_for(REPLACE_IT), 2);
	CU_ASSERT_EQUAL(sums_when_tuned_for(ADD_TO_A_HALF), 2);
}

static void
nothing_is_summed_beside_a_call_that_may_wake_a_reader(void)
{
	CU_ASSERT_EQUAL(sums_when_tuned_for(SEND_A_RECORD), 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(rare_packets_see_all_that_was_added),
		UNIT_TEST(a_counter_that_a_hot_path_reads_is_not_summed),
		UNIT_TEST(a_counter_that_a_hot_path_changes_otherwise_is_not_summed),
		UNIT_TEST(nothing_is_summed_beside_a_call_that_may_wake_a_reader),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("sums", tests);
}
