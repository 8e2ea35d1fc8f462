/* SPDX-License-Identifier: BSD-3-Clause */
/* Tuned code beside the interpreter, while the tables that it is specialised on change. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "../map/client.h"
#include "engine/llvm/recent.h"
#include "engine/look.h"
#include "sides.h"

static void
put_prefixes(const struct address *address, uint32_t length_v4, uint32_t length_v6, uint32_t value)
{
	put_bytes("prefixes_v4", &(struct prefix_v4){length_v4, address->words[0]},
	          sizeof(struct prefix_v4), value);
	put_bytes("prefixes_v6", &(struct prefix_v6){length_v6, *address}, sizeof(struct prefix_v6),
	          value);
}

static void
fill_tables(void)
{
	for (uint32_t i = 0; i < ADDRESSES; i += 2) {
		put_bytes("services", &addresses[i], sizeof(addresses[i]), i);
		put_prefixes(&addresses[i], 9 + roll(&dice, 24), 9 + roll(&dice, 120), i);
	}
	for (uint32_t i = 0; i < 10; i++)
		put("rules", i, 1U << i);
	put("settings", 0, 1);
	put("named", NAME, 2);
	put("first", 0, 3);
	put("second", 0, 4);
}

/* A failed guard hides those after it, so the tables change from the last to the first. */
static void
each_update_is_seen_by_the_next_packet(void)
{
	static const char *const uses[][2] = {
		{"rules", "values"},     {"settings", "values"},  {".bss", "values"},
		{"named", "values"},     {"empty", "no entries"}, {"services", "keys"},
		{"prefixes_v4", "keys"}, {"prefixes_v6", "keys"}, {"outer", "inner maps"},
	};
	const __u32 *found = sides[TUNED].frames[0].found;

	open_sides("tables");
	fill_tables();
	tune();
	for (size_t i = 0; i < RTE_DIM(uses); i++)
		CU_ASSERT_STRING_EQUAL(use_of(uses[i][0]), uses[i][1]);
	CU_ASSERT_EQUAL(found[FOUND_RULES], 1023);

	put("first", 0, 5);
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_INNER], 5);
	put_reference("outer", 0, "second");
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_INNER], 4);
	put_bytes("prefixes_v6", &(struct prefix_v6){0}, sizeof(struct prefix_v6), 6);
	compare_bursts(50);
	put_bytes("prefixes_v4", &(struct prefix_v4){0}, sizeof(struct prefix_v4), 7);
	compare_bursts(50);
	put_bytes("services", &addresses[1], sizeof(addresses[1]), 8);
	compare_bursts(50);
	put("empty", addresses[0].words[0], 9);
	compare_bursts(50);
	put("named", NAME, 10);
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_NAMED], 10);
	for (struct side *side = sides; side != sides + SIDES; side++)
		REQUIRE(xdpb_object_set_global(side->object, "global", "11") == 0);
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_GLOBAL], 11);
	put("settings", 0, 12);
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_SETTING], 12);
	put("rules", 10, 1024);
	compare_bursts(1);
	CU_ASSERT_EQUAL(found[FOUND_RULES], 2047);

	/* Now with a default route, and with one key in a hash that had none. */
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("empty"), "keys");
	close_sides();
}

/* Each round has other lengths, so that prefixes are alone, nested, or just past a node's end. */
static void
an_index_finds_the_longest_prefix(void)
{
	static const struct {
		uint32_t step; /* between the addresses that get a prefix */
		uint32_t shortest, spread_v4, spread_v6;
	} rounds[] = {{37, 24, 9, 41}, {2, 17, 16, 48}, {1, 0, 33, 129}};

	for (size_t round = 0; round < RTE_DIM(rounds); round++) {
		const uint32_t shortest = rounds[round].shortest;

		open_sides("tables");
		for (uint32_t i = 0; i < ADDRESSES; i += rounds[round].step)
			put_prefixes(&addresses[i], shortest + roll(&dice, rounds[round].spread_v4),
			             shortest + roll(&dice, rounds[round].spread_v6), i);
		tune();
		CU_ASSERT_STRING_EQUAL(use_of("prefixes_v4"), "keys");
		CU_ASSERT_STRING_EQUAL(use_of("prefixes_v6"), "keys");
		for (uint32_t turn = 0; turn < 128; turn++) {
			const uint32_t bit = 1U << turn % 32;

			for (uint32_t i = 0; i < ADDRESSES; i++)
				addresses[i].words[turn / 32] ^= bit;
			compare_bursts(20);
			for (uint32_t i = 0; i < ADDRESSES; i++)
				addresses[i].words[turn / 32] ^= bit;
		}
		close_sides();
	}
}

static void
a_trie_that_is_too_large_to_index_is_not_relied_on(void)
{
	open_sides("tables");
	fill_tables();
	/* Each of these takes a node for every byte after its second. */
	for (uint32_t i = 0; i < 1500; i++)
		put_bytes("prefixes_v6", &(struct prefix_v6){128, {{i}}}, sizeof(struct prefix_v6),
		          i);
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("prefixes_v4"), "keys");
	CU_ASSERT_STRING_EQUAL(use_of("prefixes_v6"), "");
	close_sides();
}

static int
change_setting_in_fifth_packet(void *run, uint32_t ifindex __rte_unused)
{
	if (run != NULL && ((struct xdpb_run *)run)->index == 4)
		put("settings", 0, 2);
	return RTE_ETHER_MTU;
}

static void
an_update_shows_in_the_middle_of_a_packet(void)
{
	struct xdpb_services services = {.device_mtu = change_setting_in_fifth_packet};
	struct side *side = &sides[TUNED];

	open_sides("interrupted");
	side->run->services = sides[PLAIN].run->services = &services;
	put("settings", 0, 1);
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("settings"), "values");
	services.context = side->run;
	run_side(side, side->program);
	for (uint32_t i = 0; i < BURST; i++) {
		CU_ASSERT_EQUAL(side->frames[i].found[0], i <= 4 ? 1 : 2);
		CU_ASSERT_EQUAL(side->frames[i].found[1], i < 4 ? 1 : 2);
	}
	close_sides();
}

static void
a_program_that_is_loaded_later_may_write_a_table(void)
{
	open_sides("tables");
	fill_tables();
	tune();
	for (struct side *side = sides; side != sides + SIDES; side++) {
		struct xdpb_program *writer = xdpb_object_find_program(side->object, "writer");

		REQUIRE(xdpb_program_load(writer) == 0);
		run_side(side, writer);
	}
	compare_bursts(1);
	CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[FOUND_SETTING], 1 + BURST);
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("settings"), "");
	CU_ASSERT_STRING_EQUAL(use_of("rules"), "values");
	close_sides();
}

static void
a_table_that_a_client_maps_is_not_relied_on(void)
{
	open_sides("tables");
	fill_tables();
	tune();
	CU_ASSERT_STRING_EQUAL(use_of(".bss"), "values");
	for (uint32_t value = 7; value < 9; value++) {
		for (struct side *side = sides; side != sides + SIDES; side++) {
			uint32_t *global = map_as_client(xdpb_object_find_map(side->object, ".bss"),
			                                 0, 4, READ_WRITE);

			*global = value;
			munmap(global, 4);
		}
		compare_bursts(1);
		CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[FOUND_GLOBAL], value);
		tune();
		CU_ASSERT_STRING_EQUAL(use_of(".bss"), "");
	}
	close_sides();
}

static void
a_root_follows_its_program_array(void)
{
	open_sides("root");
	flow_count = 100;
	put_reference("chain", 2, "track");
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("chain"), "programs");

	/* The old code's places of faults are freed, and the root's copy must not outlive them. */
	struct xdpb_map *chain = xdpb_object_find_map(sides[TUNED].object, "chain");
	const uint64_t writes = chain->writes.begun;
	REQUIRE(xdpb_program_compile(xdpb_object_find_program(sides[TUNED].object, "track"),
	                             NULL) == 0);
	CU_ASSERT_NOT_EQUAL(chain->writes.begun, writes);
	compare_bursts(10);

	tune();
	put_reference("chain", 1, "writer");
	compare_bursts(1);
	CU_ASSERT_EQUAL(sides[TUNED].verdicts[0], XDP_DROP);

	/* A circle ends at the limit of tail calls. */
	put_reference("chain", 0, "root");
	tune();
	CU_ASSERT_EQUAL(sides[TUNED].verdicts[0], XDP_REDIRECT);
	close_sides();
}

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
open_flooded(const char *entry)
{
	open_sides(entry);
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	flow_count = 4 * FLOWS;
	tune();
}

static void
compare_with_digests(uint32_t site)
{
	uint32_t handed_over = 0;

	for (uint32_t i = 0; i < 3000; i++) {
		compare_bursts(1);
		handed_over += sides[TUNED].run->digests[site].digests[0] != 0;
	}
	CU_ASSERT_NOT_EQUAL(handed_over, 0);
}

static void
a_digest_serves_only_its_own_key(void)
{
	open_flooded("track_rewritten");
	compare_with_digests(0);
	close_sides();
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

/* A slice does without the program's checks of the length. */
static void
look_ahead_reads_nothing_past_a_buffer(void)
{
	const size_t page = getpagesize();
	uint8_t *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rte_mbuf mbuf = {
		.buf_addr = pages, .buf_len = page, .data_off = page - 3, .data_len = 3};
	struct rte_mbuf *burst[BURST];
	struct side *side = &sides[TUNED];

	REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
	open_flooded("track");
	for (uint32_t i = 0; i < BURST; i++)
		burst[i] = &mbuf;

	const struct xdpb_exec *exec = side->program->target.exec;
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD; i++) {
		exec->run_burst(exec, side->run, burst, side->verdicts, BURST);
		REQUIRE(side->verdicts[BURST - 1] == XDP_ABORTED);
	}
	close_sides();
	munmap(pages, 2 * page);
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

/* A wrong first guess restarts the packet, and a wrong second one must not. */
static void
a_wrong_guess_of_a_header_length_repeats_no_effect(void)
{
	open_sides("lengths");
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[0] = 0x4545;
	tune();
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[0] += roll(&dice, 2) + (roll(&dice, 2) << 8);
	compare_bursts(100);
	close_sides();
}

static void
a_restart_gets_the_whole_loop_budget(void)
{
	enum {
		BUDGET = 100
	};
	uint32_t aborted = 0;

	open_sides("walk");
	for (struct side *side = sides; side != sides + SIDES; side++)
		side->program->origin->budget.turns = BUDGET;
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{10}};
	tune();
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{BUDGET - 5 + i % 10, 1}};
	compare_bursts(20);
	for (uint32_t i = 0; i < BURST; i++)
		aborted += sides[TUNED].verdicts[i] != XDP_TX;
	CU_ASSERT(aborted > 0 && aborted < BURST);
	close_sides();
}

static void
a_program_that_is_too_large_to_tune_keeps_its_code(void)
{
	struct xdpb_tuning_report report;

	open_sides("large");

	const struct xdpb_exec *before = sides[TUNED].program->target.exec;
	tune();
	xdpb_compiled_report_tuning(sides[TUNED].program->compiled, &report);
	CU_ASSERT_FALSE(report.is_tuned);
	CU_ASSERT_PTR_EQUAL(sides[TUNED].program->target.exec, before);
	CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[0],
	                sides[TUNED].frames[0].address.words[0] + 13000);
	close_sides();
}

static void
look_ahead_gives_each_packet_its_element(void)
{
	struct xdpb_run *run;
	uint32_t served = 0;
	uint32_t hinted = 0;

	open_sides("track");
	run = sides[TUNED].run;
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	flow_count = 1000;
	compare_bursts(200);
	tune();
	for (uint32_t i = 0; i < XDPB_LOOK_PERIOD * 4; i++) {
		memset(run->elements, 0, sizeof(run->elements));
		compare_bursts(1);
		if (run->hint_ways[0] != XDPB_RECENT_UNUSED)
			continue;
		served++;
		for (uint32_t packet = 0; packet < BURST; packet++)
			hinted += run->elements[0][packet] != 0;
	}
	/* One packet in 50 deletes its flow. */
	CU_ASSERT(hinted > served * BURST * 9 / 10);
	close_sides();
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(each_update_is_seen_by_the_next_packet),
		UNIT_TEST(an_index_finds_the_longest_prefix),
		UNIT_TEST(a_trie_that_is_too_large_to_index_is_not_relied_on),
		UNIT_TEST(an_update_shows_in_the_middle_of_a_packet),
		UNIT_TEST(a_program_that_is_loaded_later_may_write_a_table),
		UNIT_TEST(a_table_that_a_client_maps_is_not_relied_on),
		UNIT_TEST(a_root_follows_its_program_array),
		UNIT_TEST(hints_and_inlined_updates_change_no_eviction),
		UNIT_TEST(look_ahead_gives_each_packet_its_element),
		UNIT_TEST(a_digest_serves_only_its_own_key),
		UNIT_TEST(several_lookups_in_one_map_have_their_own_digests),
		UNIT_TEST(a_digest_serves_only_its_own_inner_map),
		UNIT_TEST(a_lookup_is_judged_by_its_own_test),
		UNIT_TEST(a_digest_that_another_program_has_left_is_not_used),
		UNIT_TEST(look_ahead_reads_nothing_past_a_buffer),
		UNIT_TEST(hints_go_by_the_key_where_the_flow_does_not_tell_it),
		UNIT_TEST(hints_that_keep_missing_rest_and_are_tried_again),
		UNIT_TEST(a_wrong_guess_of_a_header_length_repeats_no_effect),
		UNIT_TEST(a_restart_gets_the_whole_loop_budget),
		UNIT_TEST(a_program_that_is_too_large_to_tune_keeps_its_code),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuning", tests);
}
