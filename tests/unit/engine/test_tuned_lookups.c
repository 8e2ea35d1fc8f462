/* SPDX-License-Identifier: BSD-3-Clause */
/* The hints and digests of tuned code, beside the interpreter. */
#include <pthread.h>
#include <unistd.h>

#include "common/rcu.h"
#include "engine/llvm/recent.h"
#include "engine/look.h"
#include "map/writes.h"
#include "sides.h"

/* A hint that led to a deleted element, or that counted as a use, would soon change a count. */
static void
hints_and_inlined_updates_change_no_eviction(void)
{
	open_sides("track");
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	flow_count = 1000;
	compare_bursts(200);
	tune();
	flow_count = FLOWS + FLOWS / 8;
	compare_bursts(6000);
	flow_count = 100 * FLOWS;
	tune();
	compare_bursts(2000);
	close_sides();
}

static void
a_digest_serves_only_its_own_key(void)
{
	open_flooded("track_rewritten");
	compare_with_digests(0);
	close_sides();
}

static void
an_update_without_a_lookup_has_its_own_digest(void)
{
	open_flooded("learn");
	compare_with_digests(0);
	close_sides();
}

static void
compare_walks(const char *name)
{
	uint32_t keys[SIDES];
	int ended[SIDES];

	for (bool is_first = true; is_first || ended[TUNED] == 0; is_first = false) {
		for (size_t side = 0; side < SIDES; side++)
			ended[side] = xdpb_map_control_next_key(
				xdpb_object_find_map(sides[side].object, name),
				is_first ? NULL : &keys[side], &keys[side]);
		REQUIRE(ended[TUNED] == ended[PLAIN] &&
		        (ended[TUNED] != 0 || keys[TUNED] == keys[PLAIN]));
	}
}

/* The code is tuned for lookups that nearly all find their keys, and then for half of them. */
static void
an_inlined_replacement_keeps_old_values_and_the_order(void)
{
	static const char *const names[] = {"flows", "kept", "per_cpu"};
	static const uint32_t counts[] = {20, 1000, FLOWS, 2 * FLOWS};
	char entry[32];

	for (size_t i = 0; i < RTE_DIM(names); i++) {
		snprintf(entry, sizeof(entry), "replace_%s", names[i]);
		open_sides(entry);
		xdpb_object_find_map(sides[TUNED].object, names[i])->cache_size = 0;
		for (size_t step = 0; step < RTE_DIM(counts); step++) {
			flow_count = counts[step];
			sides[TUNED].run->cpu = sides[PLAIN].run->cpu = step % CPUS;
			compare_bursts(3000);
			if (step % 3 == 0)
				tune();
		}
		compare_bursts(3000);
		compare_walks(names[i]);
		close_sides();
	}
}

static void
several_lookups_in_one_map_have_their_own_digests(void)
{
	open_flooded("track_neighbours");
	compare_with_digests(XDPB_MAX_DIGEST_SITES - 1);
	close_sides();
}

static void
a_digest_serves_only_its_own_inner_map(void)
{
	open_sides("find_in_either");
	flow_count = 128;
	xdpb_object_find_map(sides[TUNED].object, "odd")->cache_size = 0;
	xdpb_object_find_map(sides[TUNED].object, "even")->cache_size = 0;
	tune();
	compare_with_digests(0);
	close_sides();
}

enum {
	ALIKE = 7 << 16 /* in the value of each service */
};

static void
open_balancer(void)
{
	open_sides("balance");
	for (uint32_t i = 0; i < ADDRESSES; i++) {
		put_bytes("services", &addresses[i], sizeof(addresses[i]), ALIKE | i % 200);
		put("flows", addresses[i].words[0], i % 7);
	}
	for (uint32_t key = 0; key < 200; key += 5) {
		put("even", key, key);
		put("odd", key + 1, key);
	}
	xdpb_object_find_map(sides[TUNED].object, "odd")->cache_size = 0;
	xdpb_object_find_map(sides[TUNED].object, "even")->cache_size = 0;
	tune();
}

static void
bytes_that_all_values_share_are_constants(void)
{
	struct side *side = &sides[TUNED];

	open_balancer();

	/* No writer goes past the map like this. */
	struct xdpb_map *services = xdpb_object_find_map(side->object, "services");
	uint8_t *value = services->lookup(services, &side->frames[0].address, 0);
	value[2]++;
	run_side(side, side->program);
	CU_ASSERT_EQUAL(side->frames[0].found[1], ALIKE >> 16);
	value[2]--;

	put_bytes("services", &addresses[1], sizeof(addresses[1]), ALIKE | 1 << 24);
	compare_bursts(200);
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("services"), "keys");
	compare_bursts(200);
	close_sides();
}

static bool may_write;

static void *
allow_writes(void *map)
{
	xdpb_map_allow_program_writes(map, XDPB_MAP_VALUES);
	__atomic_store_n(&may_write, true, __ATOMIC_RELEASE);
	return NULL;
}

static void
no_program_may_write_those_bytes_until_packets_have_ended(void)
{
	struct xdpb_rcu_reader worker = {0};
	pthread_t loader;

	open_balancer();
	REQUIRE(xdpb_rcu_register(&worker) == 0);
	xdpb_rcu_enter(&worker);
	REQUIRE(pthread_create(&loader, NULL, allow_writes,
	                       xdpb_object_find_map(sides[TUNED].object, "services")) == 0);
	usleep(100 * 1000);
	CU_ASSERT_FALSE(__atomic_load_n(&may_write, __ATOMIC_ACQUIRE));
	xdpb_rcu_leave(&worker);
	pthread_join(loader, NULL);
	xdpb_rcu_unregister(&worker);
	close_sides();
}

static void
a_digest_serves_only_its_own_cpus_map(void)
{
	open_balancer();
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		sides[TUNED].run->cpu = sides[PLAIN].run->cpu = cpu;
		compare_with_digests(0);
	}
	close_sides();
}

/* Such packets end early, so only a slice that skips those tests leaves digests for them. */
static void
look_ahead_skips_rare_tests_but_follows_no_null(void)
{
	open_balancer();
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[3] = MISSING;
	compare_with_digests(0);

	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{i % 2 != 0 ? addresses[i].words[0] : MISSING, i}};
	compare_bursts(2 * XDPB_LOOK_PERIOD);
	for (struct side *side = sides; side != sides + SIDES; side++)
		REQUIRE(xdpb_map_delete(xdpb_object_find_map(side->object, "hashes"),
		                        &side->run->cpu, sizeof(side->run->cpu)) == 0);
	compare_bursts(2 * XDPB_LOOK_PERIOD);
	close_sides();
}

static void
a_lookup_is_judged_by_its_own_test(void)
{
	open_sides("test_later");
	flow_count = 1;
	put("flows", 0, 1);
	tune();
	/* Only a lookup with hints is given a way to find them. */
	sides[TUNED].run->hint_ways[0] = UINT8_MAX;
	compare_bursts(1);
	CU_ASSERT_NOT_EQUAL(sides[TUNED].run->hint_ways[0], UINT8_MAX);
	close_sides();
}

static void
a_digest_that_another_program_has_left_is_not_used(void)
{
	open_flooded("track");
	flow_count = 1;
	for (uint32_t i = 0; i < 3000; i++) {
		sides[TUNED].run->digests[0] = (struct xdpb_digests){.digests = {i}};
		compare_bursts(1);
	}
	close_sides();
}

/* These frames are no IP, so their flow tells nothing. */
static void
hints_go_by_the_key_where_the_flow_does_not_tell_it(void)
{
	open_sides("track");
	flow_count = 1000;
	compare_bursts(200);
	tune();
	CU_ASSERT_EQUAL(sides[TUNED].run->hint_ways[0], XDPB_RECENT_BY_FLOW);
	compare_bursts(XDPB_RECENT_PERIOD / BURST + 200);
	CU_ASSERT_EQUAL(sides[TUNED].run->hint_ways[0], XDPB_RECENT_BY_KEY);
	close_sides();
}

static void
hints_that_keep_missing_rest_and_are_tried_again(void)
{
	static struct xdpb_recent recent;

	CU_ASSERT_EQUAL(xdpb_recent_choose(&recent, XDPB_RECENT_PERIOD), XDPB_RECENT_BY_FLOW);
	recent.misses = XDPB_RECENT_PERIOD / 2;
	CU_ASSERT_EQUAL(xdpb_recent_choose(&recent, XDPB_RECENT_PERIOD), XDPB_RECENT_BY_KEY);
	recent.misses = XDPB_RECENT_PERIOD / 2;
	while (recent.periods + 1 < XDPB_RECENT_RETRY)
		CU_ASSERT_EQUAL(xdpb_recent_choose(&recent, XDPB_RECENT_PERIOD),
		                XDPB_RECENT_UNUSED);
	CU_ASSERT_EQUAL(xdpb_recent_choose(&recent, XDPB_RECENT_PERIOD), XDPB_RECENT_BY_FLOW);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(hints_and_inlined_updates_change_no_eviction),
		UNIT_TEST(a_digest_serves_only_its_own_key),
		UNIT_TEST(an_update_without_a_lookup_has_its_own_digest),
		UNIT_TEST(an_inlined_replacement_keeps_old_values_and_the_order),
		UNIT_TEST(several_lookups_in_one_map_have_their_own_digests),
		UNIT_TEST(a_digest_serves_only_its_own_inner_map),
		UNIT_TEST(a_digest_serves_only_its_own_cpus_map),
		UNIT_TEST(look_ahead_skips_rare_tests_but_follows_no_null),
		UNIT_TEST(bytes_that_all_values_share_are_constants),
		UNIT_TEST(no_program_may_write_those_bytes_until_packets_have_ended),
		UNIT_TEST(a_lookup_is_judged_by_its_own_test),
		UNIT_TEST(a_digest_that_another_program_has_left_is_not_used),
		UNIT_TEST(hints_go_by_the_key_where_the_flow_does_not_tell_it),
		UNIT_TEST(hints_that_keep_missing_rest_and_are_tried_again),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuned lookups", tests);
}
