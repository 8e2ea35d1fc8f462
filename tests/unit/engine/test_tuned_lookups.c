/* SPDX-License-Identifier: BSD-3-Clause */
/* The hints, digests and look-ahead of tuned code, beside the interpreter. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "common/rcu.h"
#include "engine/llvm/recent.h"
#include "engine/look.h"
#include "engine/tune/value_use.h"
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
expect_flow_and_next_as_keys(const char *entry)
{
	const struct side *side = &sides[TUNED];

	open_flooded(entry);
	compare_with_digests(1);
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && side->run->digests[1].digests[0] == 0; i++)
		compare_bursts(1);
	for (uint32_t site = 0; site < 2; site++)
		for (uint32_t i = 0; i < BURST; i++)
			CU_ASSERT_EQUAL(side->run->digests[site].key_words[0][i],
			                side->frames[i].address.words[0] + site);
	close_sides();
}

static void
look_ahead_follows_keys_through_a_per_cpu_array(void)
{
	expect_flow_and_next_as_keys("track_through_scratch");
}

static void
look_ahead_follows_keys_through_rewritten_headers(void)
{
	expect_flow_and_next_as_keys("track_translated");
}

static void
look_ahead_follows_keys_from_value_to_value(void)
{
	const uint32_t step = 1000;
	const struct side *side = &sides[TUNED];
	uint32_t followed = 0;
	uint32_t sampled = 0;

	open_sides("follow_chain");
	xdpb_object_find_map(side->object, "flows")->cache_size = 0;
	flow_count = step;
	for (uint32_t key = 0; key < 2 * step + step / 2; key++)
		put("flows", key, key + step);
	tune();
	for (uint32_t i = 0; i < 6 * XDPB_LOOK_PERIOD; i++) {
		const struct xdpb_digests *last = &side->run->digests[0];

		compare_bursts(1);
		followed += last->digests[0] != 0 &&
		            last->key_words[0][0] == side->frames[0].address.words[0] + 2 * step;
		sampled += last->digests[0] != 0 &&
		           last->key_words[0][0] == last->key_words[0][1] &&
		           last->key_words[0][0] == last->key_words[0][2];
	}
	CU_ASSERT_NOT_EQUAL(followed, 0);
	CU_ASSERT_NOT_EQUAL(sampled, 0);
	flow_count = 3 * step;
	compare_bursts(6 * XDPB_LOOK_PERIOD);
	close_sides();
}

static void
no_digest_outlasts_the_pass_that_has_made_it(void)
{
	const struct xdpb_digests *digests;
	uint32_t deep_bursts = 0;

	open_sides("follow_or_fall_back");
	digests = sides[TUNED].run->digests;
	flow_count = 1000;
	for (uint32_t key = 0; key < flow_count; key += 2)
		put("flows", key, key / 2);
	for (uint32_t key = 0; key < flow_count; key++)
		put("kept", 3 * key, 0);
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	xdpb_object_find_map(sides[TUNED].object, "kept")->cache_size = 0;
	tune();
	for (uint32_t i = 0; i < 6 * XDPB_LOOK_PERIOD; i++) {
		uint32_t reached = 0;

		compare_bursts(1);
		for (uint32_t packet = 0; packet < BURST; packet++) {
			const uint32_t sites = (digests[1].digests[packet] != 0) |
			                       (digests[2].digests[packet] != 0) << 1;

			REQUIRE(sites != 3);
			reached |= sites;
		}
		deep_bursts += reached == 3;
	}
	CU_ASSERT_NOT_EQUAL(deep_bursts, 0);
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
	xdpb_map_allow_program_writes(map);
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
a_few_offsets_cover_what_is_used_of_a_value(void)
{
	static struct xdpb_ir ir;
	const struct xdpb_map_def def = {.value_size = 1024};
	const struct xdpb_ir_call lookup = {.shape = &def, .is_far = true};
	struct xdpb_number value = {.is_known = true,
	                            .base = XDPB_BASE_VALUE,
	                            .value_size = 1024,
	                            .use = xdpb_value_use_of(&ir, &lookup)};
	const struct xdpb_path path = {.cells = &value};
	const int16_t used[] = {208, 0, 12, 64, 72, -8, 1024, 1020};
	uint16_t offsets[8];

	CU_ASSERT_EQUAL(xdpb_value_use_offsets(&ir, &def, offsets, RTE_DIM(offsets)), 0);
	for (size_t i = 0; i < RTE_DIM(used); i++)
		xdpb_value_use_note(&ir,
		                    &(struct xdpb_ir_op){.code = XDPB_IR_LOAD,
		                                         .a = xdpb_ir_variable(0),
		                                         .offset = used[i]},
		                    &path);
	REQUIRE(xdpb_value_use_offsets(&ir, &def, offsets, RTE_DIM(offsets)) == 5);
	CU_ASSERT_EQUAL(memcmp(offsets, (uint16_t[]){0, 64, 72, 208, 1016}, 5 * sizeof(*offsets)),
	                0);
	CU_ASSERT_EQUAL(xdpb_value_use_offsets(&ir, &def, offsets, 2), 2);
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

/* Runs trials on a frame that fills a buffer between two pages that cannot be read. */
static void
unwrap_in_page(uint32_t *page, int32_t delta, uint8_t verdict)
{
	const struct xdpb_exec *exec = sides[TUNED].program->target.exec;
	const uint16_t length = (uint16_t)getpagesize();
	struct rte_mbuf mbufs[BURST];
	struct rte_mbuf *burst[BURST];

	page[1] = (uint32_t)delta;
	for (uint32_t i = 0; i < 2 * XDPB_LOOK_PERIOD; i++) {
		for (uint32_t packet = 0; packet < BURST; packet++) {
			mbufs[packet] = (struct rte_mbuf){
				.buf_addr = page, .buf_len = length, .data_len = length};
			burst[packet] = &mbufs[packet];
		}
		memset(sides[TUNED].run->heads, 0, sizeof(sides[TUNED].run->heads));
		exec->run_burst(exec, sides[TUNED].run, burst, sides[TUNED].verdicts, BURST);
		REQUIRE(sides[TUNED].verdicts[BURST - 1] == verdict);
	}
}

static uint32_t *
map_lone_page(void)
{
	const size_t page = getpagesize();
	uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
	return (uint32_t *)(pages + page);
}

static void
unmap_lone_page(uint32_t *words)
{
	munmap((uint8_t *)words - getpagesize(), 3 * (size_t)getpagesize());
}

static void
look_ahead_follows_the_head_within_the_buffer(void)
{
	const int page = getpagesize();
	uint32_t *words = map_lone_page();

	open_sides("track_unwrapped");
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i].words[1] = 0;
	tune();
	unwrap_in_page(words, -8, XDP_ABORTED);
	unwrap_in_page(words, page - RTE_ETHER_HDR_LEN, XDP_DROP);
	unwrap_in_page(words, page, XDP_ABORTED);
	close_sides();
	unmap_lone_page(words);
}

static void
look_ahead_follows_metadata_within_the_buffer(void)
{
	const struct xdpb_digests *digests;
	uint32_t *words = map_lone_page();

	open_sides("track_through_metadata");
	digests = &sides[TUNED].run->digests[0];
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{2 * i, 16, 1, 1}};
	tune();
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && digests->digests[0] == 0; i++)
		compare_bursts(1);
	for (uint32_t i = 0; i < BURST; i++)
		CU_ASSERT_EQUAL(digests->key_words[0][i],
		                sides[TUNED].frames[i].address.words[0] + 1);
	CU_ASSERT_EQUAL(sides[TUNED].verdicts[0], XDP_TX);

	flow_count = FLOWS;
	compare_bursts(2 * XDPB_LOOK_PERIOD);
	unwrap_in_page(words, 8, XDP_DROP);
	close_sides();
	unmap_lone_page(words);
}

static void
look_ahead_knows_the_length_of_its_metadata_past_a_join(void)
{
	const struct xdpb_digests *digests;

	open_sides("track_either_metadata");
	put("flows", 1, 1);
	digests = &sides[TUNED].run->digests[0];
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{i, 36}};
	tune();
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && digests->digests[0] == 0; i++)
		compare_bursts(1);
	for (uint32_t i = 0; i < BURST; i++)
		CU_ASSERT_NOT_EQUAL(digests->digests[i], 0);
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

static void
look_ahead_skips_a_long_list(void)
{
	open_flooded("track_behind_rules");
	compare_with_digests(0);
	close_sides();
}

static void
look_ahead_skips_no_loop_that_leaves_a_pointer(void)
{
	open_sides("track_last_rule");

	const struct xdpb_digests *digests = &sides[TUNED].run->digests[0];
	const uint32_t *flow = &sides[TUNED].frames[0].address.words[0];

	for (uint32_t name = 0; name < 16; name++)
		put("named", name, name);
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	flow_count = 4 * FLOWS;
	tune();
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && digests->digests[0] == 0; i++)
		compare_bursts(1);
	CU_ASSERT_EQUAL(digests->key_words[0][0], *flow + (*flow + 7) % 16);
	close_sides();
}

static void
look_ahead_leaves_no_loop_by_the_exit_of_another_version(void)
{
	open_flooded("track_in_zone");
	compare_with_digests(0);
	close_sides();
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(hints_and_inlined_updates_change_no_eviction),
		UNIT_TEST(look_ahead_gives_each_packet_its_element),
		UNIT_TEST(a_digest_serves_only_its_own_key),
		UNIT_TEST(an_update_without_a_lookup_has_its_own_digest),
		UNIT_TEST(an_inlined_replacement_keeps_old_values_and_the_order),
		UNIT_TEST(look_ahead_follows_keys_through_a_per_cpu_array),
		UNIT_TEST(look_ahead_follows_keys_through_rewritten_headers),
		UNIT_TEST(look_ahead_follows_keys_from_value_to_value),
		UNIT_TEST(no_digest_outlasts_the_pass_that_has_made_it),
		UNIT_TEST(several_lookups_in_one_map_have_their_own_digests),
		UNIT_TEST(a_digest_serves_only_its_own_inner_map),
		UNIT_TEST(a_digest_serves_only_its_own_cpus_map),
		UNIT_TEST(look_ahead_skips_rare_tests_but_follows_no_null),
		UNIT_TEST(bytes_that_all_values_share_are_constants),
		UNIT_TEST(no_program_may_write_those_bytes_until_packets_have_ended),
		UNIT_TEST(a_few_offsets_cover_what_is_used_of_a_value),
		UNIT_TEST(a_lookup_is_judged_by_its_own_test),
		UNIT_TEST(a_digest_that_another_program_has_left_is_not_used),
		UNIT_TEST(look_ahead_reads_nothing_past_a_buffer),
		UNIT_TEST(look_ahead_follows_the_head_within_the_buffer),
		UNIT_TEST(look_ahead_follows_metadata_within_the_buffer),
		UNIT_TEST(look_ahead_knows_the_length_of_its_metadata_past_a_join),
		UNIT_TEST(look_ahead_skips_a_long_list),
		UNIT_TEST(look_ahead_skips_no_loop_that_leaves_a_pointer),
		UNIT_TEST(look_ahead_leaves_no_loop_by_the_exit_of_another_version),
		UNIT_TEST(a_slice_is_the_frames_only_while_its_dynptr_is),
		UNIT_TEST(hints_go_by_the_key_where_the_flow_does_not_tell_it),
		UNIT_TEST(hints_that_keep_missing_rest_and_are_tried_again),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuned lookups", tests);
}
