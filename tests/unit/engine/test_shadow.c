/* SPDX-License-Identifier: BSD-3-Clause */
/* Tuned code reads a per-CPU value's shadow only while that is as the value is. */
#include "engine/look.h"
#include "shadow.h"
#include "sides.h"

static void
use_changes(uint32_t first, uint32_t count)
{
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){
			{roll(&dice, UINT32_MAX), roll(&dice, 50) << 16 | 1, first + i % count}};
}

static void
each_change_shows_in_the_loads(void)
{
	for (uint32_t change = 0; change < CHANGES; change++) {
		open_sides("read_back");
		use_changes(change, 1);
		tune();
		use_changes(0, CHANGES);
		compare_bursts(50);
		close_sides();
	}
}

static void
changes_show_where_paths_join(void)
{
	open_sides("read_back");
	use_changes(0, CHANGES);
	tune();
	close_sides();
}

static void
look_ahead_finds_a_key_that_a_branch_has_picked(void)
{
	const struct side *side = &sides[TUNED];

	open_flooded("track_either_key");
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && side->run->digests[0].digests[0] == 0; i++)
		compare_bursts(1);
	for (uint32_t i = 0; i < BURST; i++) {
		const uint32_t flow = side->frames[i].address.words[0];

		CU_ASSERT_EQUAL(side->run->digests[0].key_words[0][i], flow + flow % 2);
	}
	close_sides();
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(each_change_shows_in_the_loads),
		UNIT_TEST(changes_show_where_paths_join),
		UNIT_TEST(look_ahead_finds_a_key_that_a_branch_has_picked),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("shadow", tests);
}
