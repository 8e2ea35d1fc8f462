/* SPDX-License-Identifier: BSD-3-Clause */
/* Tuned code beside the interpreter, while the tables that it is specialised on change. */
#include <sys/mman.h>

#include <rte_ether.h>

#include "../map/client.h"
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

/* By their lengths, prefixes are alone, nested, just past a node's end, or around a stem. */
static void
an_index_finds_the_longest_prefix(void)
{
	static const struct {
		uint32_t step; /* between the addresses that get a prefix */
		uint32_t shortest, spread_v4, spread_v6;
		uint32_t stems[4]; /* the bytes that each quarter of the addresses has in common */
	} rounds[] = {
		{37, 24, 9, 41, {0}},           {2, 17, 16, 48, {0}},
		{1, 0, 33, 129, {0}},           {1, 0, 33, 129, {12, 12, 9, 14}},
		{3, 24, 9, 105, {3, 4, 13, 0}}, {7, 32, 1, 97, {5, 8, 11, 12}},
	};

	for (size_t round = 0; round < RTE_DIM(rounds); round++) {
		const uint32_t shortest = rounds[round].shortest;

		open_sides("tables");
		for (uint32_t i = 4; i < ADDRESSES; i++)
			memcpy(&addresses[i], &addresses[i % 4], rounds[round].stems[i % 4]);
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
a_hash_of_maps_is_indexed_and_its_changes_are_seen(void)
{
	open_sides("by_tenant");
	flow_count = 4;
	put("first", 0, 3);
	put("second", 0, 4);
	put("flows", 4, 5);
	put_reference("tenants", 0, "first");
	put_reference("tenants", 1, "second");
	put_reference("tenants", 2, "first");
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("tenants"), "keys");
	compare_bursts(200);
	put_reference("tenants", 2, "second");
	put_reference("tenants", 3, "first");
	compare_bursts(200);
	close_sides();
}

/* The last round has no prefix as short as a key. */
static void
a_shorter_key_matches_no_longer_prefix(void)
{
	for (uint32_t shortest = 0; shortest <= 80; shortest += 40) {
		open_sides("shorter_keys");
		for (uint32_t i = 0; i < ADDRESSES; i += 2)
			put_prefixes(&addresses[i], 32, shortest + roll(&dice, 129 - shortest), i);
		tune();
		CU_ASSERT_STRING_EQUAL(use_of("prefixes_v6"), "keys");
		close_sides();
	}
}

static void
values_behind_a_stem_count_among_all_values(void)
{
	open_sides("tables");
	for (uint32_t i = 0; i < ADDRESSES; i++) {
		const bool has_stem = i < ADDRESSES / 4;

		if (has_stem)
			addresses[i] = (struct address){{0, 0, 0, i}};
		else
			addresses[i].words[0] |= 1;
		put_bytes("prefixes_v6", &(struct prefix_v6){128, addresses[i]},
		          sizeof(struct prefix_v6), 1 + has_stem);
	}
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("prefixes_v6"), "keys");
	compare_bursts(100);
	close_sides();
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

static void
tuned_code_is_right_on_each_cpu(void)
{
	open_sides("cut_the_cpu");
	fill_tables();
	tune();
	sides[TUNED].run->cpu = sides[PLAIN].run->cpu = 0;
	compare_bursts(1);
	CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[0], 1);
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

enum {
	BUDGET = 100
};

static void
restart_near_the_budget(const char *entry, uint32_t first_budget)
{
	uint32_t aborted = 0;

	open_sides_with_budget(entry, first_budget);
	put_reference("chain", 3, "walk");
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{10}};
	tune();
	for (struct side *side = sides; side != sides + SIDES; side++)
		side->program->origin->budget.turns = BUDGET;
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{BUDGET - 5 + i % 10, i % 3 == 0}};
	compare_bursts(20);
	for (uint32_t i = 0; i < BURST; i++)
		aborted += sides[TUNED].verdicts[i] != XDP_TX;
	CU_ASSERT(aborted > 0 && aborted < BURST);
	close_sides();
}

static void
a_restart_gets_the_whole_loop_budget(void)
{
	restart_near_the_budget("walk", BUDGET);
	restart_near_the_budget("root", BUDGET);
}

static void
tuned_code_keeps_to_a_reduced_budget(void)
{
	restart_near_the_budget("walk", 0);
	restart_near_the_budget("root", 0);
}

static void
a_loop_over_a_key_in_the_stack_gives_its_hash(void)
{
	open_sides("hash_key");
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[3] = sizeof(struct address);
	tune();
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[3] = i;
	compare_bursts(100);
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
a_slice_is_the_frames_only_while_its_dynptr_is(void)
{
	for (uint32_t change = 0; change < DYNPTR_CHANGES; change++) {
		open_sides("count_in_slice");
		put("settings", 0, change);
		tune();
		compare_bursts(10);
		CU_ASSERT_EQUAL(sides[TUNED].verdicts[0] == XDPB_VERDICT_FAULT,
		                change == DYNPTR_GARBLED);
		close_sides();
	}
}

/* The values of the prefixes are still alike. Few packets are blocked. */
static void
open_counted(void)
{
	static const char *const names[] = {"counted", "counted_per_cpu", "counted_prefixes",
	                                    "blocked", "blocked_addresses"};

	open_sides("count_by_key");
	put("counted", NAME, 0);
	for (uint32_t i = 0; i < ADDRESSES; i += 2) {
		put("counted", addresses[i].words[0], 0);
		put_bytes("counted_per_cpu", &addresses[i], sizeof(addresses[i]), 0);
		put_bytes("counted_prefixes", &(struct prefix_v4){24, addresses[i].words[0]},
		          sizeof(struct prefix_v4), 0);
	}
	for (uint32_t i = 0; i < 3000; i++) {
		const struct address unused = {{~i, i}};

		put("blocked", i < 1 ? addresses[i].words[0] : unused.words[0], 0);
		put_bytes("blocked_addresses", i < 2 ? &addresses[i] : &unused, sizeof(unused), 0);
	}
	tune();
	for (size_t i = 0; i < RTE_DIM(names); i++)
		CU_ASSERT_STRING_EQUAL(use_of(names[i]), "keys");
}

static void
keys_are_relied_on_where_programs_write_only_values(void)
{
	open_counted();
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		sides[TUNED].run->cpu = sides[PLAIN].run->cpu = cpu;
		compare_bursts(200);
	}
	addresses[4].words[2] |= LATE_BIT;
	compare_bursts(200);
	put_bytes("blocked_addresses", &addresses[3], sizeof(addresses[3]), 0);
	compare_bursts(200);
	put("blocked", addresses[5].words[0], 0);
	compare_bursts(200);
	put_bytes("counted_per_cpu", &addresses[1], sizeof(addresses[1]), 0);
	compare_bursts(200);
	put("counted", NAME, 0);
	compare_bursts(200);
	close_sides();
}

static void
a_bloom_filter_lets_every_key_pass(void)
{
	open_counted();
	for (uint32_t first = 2; first < 3000; first += ADDRESSES) {
		for (uint32_t i = 0; i < ADDRESSES; i++)
			addresses[i] = (struct address){{~(first + i), first + i}};
		compare_bursts(100);
	}
	close_sides();
}

static void
a_program_that_is_loaded_later_may_change_the_keys(void)
{
	open_counted();
	for (struct side *side = sides; side != sides + SIDES; side++) {
		struct xdpb_program *writer = xdpb_object_find_program(side->object, "change_keys");

		REQUIRE(xdpb_program_load(writer) == 0);
		run_side(side, writer);
	}
	compare_bursts(200);
	tune();
	CU_ASSERT_STRING_EQUAL(use_of("counted"), "");
	CU_ASSERT_STRING_EQUAL(use_of("blocked"), "");
	CU_ASSERT_STRING_EQUAL(use_of("counted_per_cpu"), "keys");
	close_sides();
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(each_update_is_seen_by_the_next_packet),
		UNIT_TEST(an_index_finds_the_longest_prefix),
		UNIT_TEST(a_hash_of_maps_is_indexed_and_its_changes_are_seen),
		UNIT_TEST(a_shorter_key_matches_no_longer_prefix),
		UNIT_TEST(values_behind_a_stem_count_among_all_values),
		UNIT_TEST(a_trie_that_is_too_large_to_index_is_not_relied_on),
		UNIT_TEST(tuned_code_is_right_on_each_cpu),
		UNIT_TEST(an_update_shows_in_the_middle_of_a_packet),
		UNIT_TEST(a_program_that_is_loaded_later_may_write_a_table),
		UNIT_TEST(keys_are_relied_on_where_programs_write_only_values),
		UNIT_TEST(a_bloom_filter_lets_every_key_pass),
		UNIT_TEST(a_program_that_is_loaded_later_may_change_the_keys),
		UNIT_TEST(a_table_that_a_client_maps_is_not_relied_on),
		UNIT_TEST(a_root_follows_its_program_array),
		UNIT_TEST(a_wrong_guess_of_a_header_length_repeats_no_effect),
		UNIT_TEST(a_restart_gets_the_whole_loop_budget),
		UNIT_TEST(tuned_code_keeps_to_a_reduced_budget),
		UNIT_TEST(a_loop_over_a_key_in_the_stack_gives_its_hash),
		UNIT_TEST(a_slice_is_the_frames_only_while_its_dynptr_is),
		UNIT_TEST(a_program_that_is_too_large_to_tune_keeps_its_code),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuning", tests);
}
