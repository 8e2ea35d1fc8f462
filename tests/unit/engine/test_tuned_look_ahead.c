/* SPDX-License-Identifier: BSD-3-Clause */
/* What the slice of tuned code finds, and what it must not touch. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "engine/llvm/recent.h"
#include "engine/look.h"
#include "engine/tune/value_use.h"
#include "sides.h"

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

static void
an_update_of_a_rewritten_key_gets_its_own_digest(void)
{
	open_flooded("track_after_reply");
	compare_with_digests(1);
	close_sides();
}

static void
a_key_of_96_bytes_gets_a_digest(void)
{
	open_sides("track_long_key");
	xdpb_object_find_map(sides[TUNED].object, "long_flows")->cache_size = 0;
	flow_count = 400;
	tune();
	compare_with_digests(0);
	close_sides();
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(an_update_of_a_rewritten_key_gets_its_own_digest),
		UNIT_TEST(a_key_of_96_bytes_gets_a_digest),
		UNIT_TEST(look_ahead_gives_each_packet_its_element),
		UNIT_TEST(look_ahead_follows_keys_through_a_per_cpu_array),
		UNIT_TEST(look_ahead_follows_keys_through_rewritten_headers),
		UNIT_TEST(look_ahead_follows_keys_from_value_to_value),
		UNIT_TEST(no_digest_outlasts_the_pass_that_has_made_it),
		UNIT_TEST(a_few_offsets_cover_what_is_used_of_a_value),
		UNIT_TEST(look_ahead_reads_nothing_past_a_buffer),
		UNIT_TEST(look_ahead_follows_the_head_within_the_buffer),
		UNIT_TEST(look_ahead_follows_metadata_within_the_buffer),
		UNIT_TEST(look_ahead_knows_the_length_of_its_metadata_past_a_join),
		UNIT_TEST(look_ahead_skips_a_long_list),
		UNIT_TEST(look_ahead_skips_no_loop_that_leaves_a_pointer),
		UNIT_TEST(look_ahead_leaves_no_loop_by_the_exit_of_another_version),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("tuned look-ahead", tests);
}
