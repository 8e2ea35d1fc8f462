/* SPDX-License-Identifier: BSD-3-Clause */
/* A slice of tuned code skips rare branches, and checks for itself what those made safe. */
#include "engine/look.h"
#include "sides.h"

static void
use_words(uint32_t second, uint32_t third)
{
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = (struct address){{roll(&dice, UINT32_MAX), second, third}};
}

static void
try_program(const char *entry)
{
	static const uint32_t wrong[] = {0, 9, 1 << 12, 1 << 20, 1 << 28, UINT32_MAX};

	open_sides(entry);
	xdpb_object_find_map(sides[TUNED].object, "flows")->cache_size = 0;
	put("flows", 0, 0);
	use_words(1, 0);
	compare_bursts(1);
	tune();

	bool has_skipped = false;
	use_words(1, 1);
	for (uint32_t i = 0; i < 4 * XDPB_LOOK_PERIOD && !has_skipped; i++) {
		compare_bursts(1);
		has_skipped = sides[TUNED].run->digests[0].digests[0] != 0;
	}
	CU_ASSERT(has_skipped);

	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		use_words(wrong[i], 0);
		compare_bursts(4 * XDPB_LOOK_PERIOD);
	}
	close_sides();
}

static void
reads_stay_within_their_memory(void)
{
	try_program("read_frame");
	try_program("read_array");
	try_program("read_hash");
	try_program("key_in_frame");
}

static void
arithmetic_stays_in_range(void)
{
	try_program("divide");
	try_program("shift");
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(reads_stay_within_their_memory),
		UNIT_TEST(arithmetic_stays_in_range),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("slice checks", tests);
}
