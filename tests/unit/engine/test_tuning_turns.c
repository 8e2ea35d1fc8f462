/* SPDX-License-Identifier: BSD-3-Clause */
/* When code is tuned, and what waits for that. */
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "engine/tune/profile.h"
#include "engine/tune/sampler.h"
#include "engine/tune/savings.h"
#include "engine/tune/thread.h"
#include "engine/tune/traffic.h"
#include "map/writes.h"
#include "runtime/bursts.h"
#include "sides.h"

/* A task whose first turn is one RCU section, longer than any burst may be. */
static struct {
	struct xdpb_task task;
	sem_t has_begun;
	bool has_ended;
} slow;

static void
take_slow_turn(struct xdpb_task *task __rte_unused, const struct xdpb_turn *turn)
{
	if (slow.has_ended)
		return;
	xdpb_section_enter(turn->reader);
	sem_post(&slow.has_begun);
	usleep((XDPB_BURST_WAIT_MS + 100) * 1000);
	slow.has_ended = true;
	xdpb_section_leave(turn->reader);
}

static void
begin_slow_turn(void)
{
	slow.task = (struct xdpb_task){.take_turn = take_slow_turn};
	slow.has_ended = false;
	REQUIRE(sem_init(&slow.has_begun, 0, 0) == 0 && xdpb_task_add(&slow.task) == 0);
	REQUIRE(sem_wait(&slow.has_begun) == 0);
}

static void
hold_after_slow_turn(struct xdpb_binding *binding __rte_unused, bool is_held __rte_unused)
{
	CU_ASSERT(slow.has_ended);
}

static bool
has_no_frames(struct xdpb_binding *binding __rte_unused, bool only_garbage __rte_unused,
              uint32_t *entered __rte_unused)
{
	return false;
}

static void
no_burst_is_held_for_a_step_of_tuning(void)
{
	struct xdpb_binding binding = {.hold_bursts = hold_after_slow_turn,
	                               .has_queued_frames = has_no_frames};
	struct xdpb_context context = {0};

	LIST_INSERT_HEAD(&context.bindings, &binding, link);
	begin_slow_turn();
	CU_ASSERT(xdpb_hold_bursts(&context));
	xdpb_release_bursts(&context);
	xdpb_task_remove(&slow.task);
}

static void
a_fork_waits_for_a_turn_that_does_not_compile(void)
{
	int status = -1;

	begin_slow_turn();

	const pid_t child = fork();
	if (child == 0)
		_exit(slow.task.is_mid_turn);
	REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
	CU_ASSERT_EQUAL(status, 0);
	xdpb_task_remove(&slow.task);
}

static void
a_table_settles_more_slowly_after_a_spell_of_writes(void)
{
	const uint64_t second = XDPB_NS_PER_SECOND;
	uint64_t writes;

	open_sides("writer");

	struct xdpb_map *map = xdpb_object_find_map(sides[TUNED].object, "named");
	CU_ASSERT_EQUAL(xdpb_map_get_activity(map, XDPB_MAP_WHOLE, &writes), XDPB_MAP_SETTLED);
	xdpb_map_begin_write(map);
	CU_ASSERT_EQUAL(xdpb_map_get_activity(map, XDPB_MAP_WHOLE, &writes),
	                XDPB_MAP_BEING_WRITTEN);
	xdpb_map_end_write(map);
	map->writes.last_ns -= 2 * second;
	map->writes.spell_start_ns -= 2 * second;
	CU_ASSERT_EQUAL(xdpb_map_get_activity(map, XDPB_MAP_WHOLE, &writes), XDPB_MAP_SETTLED);
	CU_ASSERT_EQUAL(writes, 1);
	map->writes.spell_start_ns -= 50 * second;
	CU_ASSERT_EQUAL(xdpb_map_get_activity(map, XDPB_MAP_WHOLE, &writes),
	                XDPB_MAP_LATELY_WRITTEN);
	CU_ASSERT_EQUAL(xdpb_map_get_activity(xdpb_object_find_map(sides[TUNED].object, "settings"),
	                                      XDPB_MAP_WHOLE, &writes),
	                XDPB_MAP_WRITTEN_BY_PROGRAMS);
	close_sides();
}

static void
look_ahead_leaves_a_table_out_only_while_it_is_small(void)
{
	struct xdpb_tables tables = {0};

	open_sides("track");

	struct xdpb_map *table = xdpb_object_find_map(sides[TUNED].object, "named");
	table->cache_size = 300;
	put("named", 0, 0);
	CU_ASSERT_FALSE(xdpb_tables_take_as_near(
		&tables, xdpb_object_find_map(sides[TUNED].object, "flows")));
	CU_ASSERT(xdpb_tables_take_as_near(&tables, table));
	CU_ASSERT_EQUAL(xdpb_tables_check(&tables), XDPB_TABLES_SAME);
	for (uint32_t key = 0; key < table->def.max_entries; key++)
		put("named", key, key);
	CU_ASSERT_EQUAL(xdpb_tables_check(&tables), XDPB_TABLES_COULD_GAIN);
	CU_ASSERT_FALSE(xdpb_tables_take_as_near(&(struct xdpb_tables){0}, table));
	close_sides();
}

static void
samples_are_spread_over_their_time(void)
{
	const uint64_t hour = 3600 * (uint64_t)XDPB_NS_PER_SECOND;
	struct xdpb_sampler sampler = {0};
	struct xdpb_run *run = xdpb_run_create(0, 1);

	REQUIRE(run != NULL);
	xdpb_sampler_ask(&sampler, 100, hour);
	for (int32_t quarters = 0; quarters <= 4; quarters++) {
		for (int burst = 0; burst < 200 && sampler.wanted > 0; burst++)
			xdpb_sample(&sampler, run, NULL, NULL, 1);
		CU_ASSERT_EQUAL(sampler.wanted, RTE_MAX(99 - 25 * quarters, 0));
		sampler.end_ns -= RTE_MIN(hour / 4, sampler.end_ns);
	}
	xdpb_run_destroy(run);
}

static void
only_a_real_change_of_traffic_is_a_shift(void)
{
	const float one_way[] = {1, 0, 1, 0};
	const float both_ways[] = {1, 0, 0.5F, 0.5F};

	CU_ASSERT_FALSE(xdpb_profile_has_shifted(one_way, (const float[]){1, 0, 0.99F, 0.01F}, 4));
	CU_ASSERT(xdpb_profile_has_shifted(one_way, (const float[]){1, 0, 0.9F, 0.1F}, 4));
	CU_ASSERT_FALSE(xdpb_profile_has_shifted(both_ways, (const float[]){1, 0, 0.6F, 0.4F}, 4));
	CU_ASSERT(xdpb_profile_has_shifted(both_ways, one_way, 4));
}

static void
each_gain_lengthens_the_wait_for_the_next(void)
{
	struct xdpb_traffic traffic = {.tuned_for = (float[]){1}};
	const uint32_t waits[] = {2, 8, 32, 128, 128};

	for (size_t i = 0; i < RTE_DIM(waits); i++) {
		while (!xdpb_traffic_could_gain(&traffic))
			traffic.gaining_windows++;
		CU_ASSERT_EQUAL(traffic.gaining_windows, waits[i]);
		xdpb_traffic_adopt(&traffic, 0);
	}
}

static void
the_first_tuning_is_no_gain(void)
{
	struct xdpb_traffic traffic = {.tuned_for = (float[]){0}, .gaining_windows = 2};

	xdpb_traffic_adopt(&traffic, 0);
	CU_ASSERT_EQUAL(traffic.gains, 0);
}

/* Ends a window in which so many quarters of the packets take the one branch's second edge. */
static bool
settles_after(struct xdpb_traffic *traffic, uint64_t quarters)
{
	traffic->counts[0] += XDPB_WINDOW_PACKETS;
	traffic->counts[2] += (4 - quarters) * XDPB_WINDOW_PACKETS / 4;
	traffic->counts[3] += quarters * XDPB_WINDOW_PACKETS / 4;
	xdpb_traffic_read(traffic);
	return xdpb_traffic_has_settled(traffic);
}

static void
no_window_that_spans_a_shift_is_tuned_for(void)
{
	struct xdpb_ir_block block = {0};
	struct xdpb_traffic traffic = {
		.linked.ir.blocks = {.items = (struct xdpb_ir_block *[]){&block, &block},
	                             .count = 2},
		.counts = (uint64_t[4]){0},
		.counts_before = (uint64_t[4]){0},
		.last = (float[4]){0},
		.recent = (float[4]){0},
		.tuned_for = (float[4]){0},
	};

	CU_ASSERT(settles_after(&traffic, 0));
	CU_ASSERT_FALSE(settles_after(&traffic, 3));
	CU_ASSERT_FALSE(settles_after(&traffic, 4));
	CU_ASSERT(settles_after(&traffic, 4));
	CU_ASSERT_EQUAL(xdpb_traffic_adopt(&traffic, 0)[2], 0);
	/* Traffic that never rests is tuned for all the same. */
	CU_ASSERT_FALSE(settles_after(&traffic, 0));
	CU_ASSERT_FALSE(settles_after(&traffic, 4));
	CU_ASSERT(settles_after(&traffic, 0));
}

static void
five_short_compilations_can_be_saved_up(void)
{
	const uint64_t second = XDPB_NS_PER_SECOND;
	struct xdpb_savings savings = {0};

	for (int i = 0; i < 5; i++) {
		CU_ASSERT(xdpb_savings_allow(&savings, second));
		CU_ASSERT_EQUAL(xdpb_savings_are_drained(&savings, second), i >= 3);
		xdpb_savings_charge(&savings, second, 1);
	}
	CU_ASSERT_FALSE(xdpb_savings_allow(&savings, 8 * second));
	CU_ASSERT(xdpb_savings_allow(&savings, 9 * second));
}

static void
one_long_compilation_does_not_drain_the_savings(void)
{
	const uint64_t second = XDPB_NS_PER_SECOND;
	struct xdpb_savings savings = {0};

	for (uint64_t start = 0; start < 400 * second; start += 100 * second) {
		xdpb_savings_charge(&savings, start, 5 * second);
		CU_ASSERT_FALSE(xdpb_savings_allow(&savings, start + 17 * second));
		CU_ASSERT(xdpb_savings_allow(&savings, start + 18 * second));
		CU_ASSERT_FALSE(xdpb_savings_are_drained(&savings, start + 18 * second));
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(no_burst_is_held_for_a_step_of_tuning),
		UNIT_TEST(a_fork_waits_for_a_turn_that_does_not_compile),
		UNIT_TEST(a_table_settles_more_slowly_after_a_spell_of_writes),
		UNIT_TEST(look_ahead_leaves_a_table_out_only_while_it_is_small),
		UNIT_TEST(samples_are_spread_over_their_time),
		UNIT_TEST(only_a_real_change_of_traffic_is_a_shift),
		UNIT_TEST(each_gain_lengthens_the_wait_for_the_next),
		UNIT_TEST(the_first_tuning_is_no_gain),
		UNIT_TEST(no_window_that_spans_a_shift_is_tuned_for),
		UNIT_TEST(five_short_compilations_can_be_saved_up),
		UNIT_TEST(one_long_compilation_does_not_drain_the_savings),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuning_turns", tests);
}
