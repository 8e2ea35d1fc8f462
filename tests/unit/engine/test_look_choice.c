/* SPDX-License-Identifier: BSD-3-Clause */
/* How a worker chooses how far to look ahead, with made-up times. */
#include "engine/look.h"
#include "harness.h"

enum {
	CHOICES = 3,
	BURSTS = 2 * CHOICES * XDPB_LOOK_LONG_TRIAL_PERIODS * XDPB_LOOK_PERIOD,
	WARMING_BURSTS = 300,
};

/* Real time is nothing beside this. */
#define UNIT UINT64_C(100000000000)

/* In units for a burst: until it has been chosen for a while, and then. */
struct pace {
	uint64_t cold;
	uint64_t warm;
};

struct outcome {
	uint32_t look;
	uint32_t bursts[CHOICES];
};

static struct outcome
choose_among(const struct pace *paces)
{
	struct xdpb_look_choice choice = {0};
	struct outcome outcome = {0};
	uint32_t warmth[CHOICES] = {0};

	for (uint32_t burst = 0; burst < BURSTS; burst++) {
		const uint32_t look = xdpb_look_begin(&choice, CHOICES);
		const bool is_interrupted = burst % 101 == 0;
		const uint64_t units =
			warmth[look] < WARMING_BURSTS ? paces[look].cold : paces[look].warm;

		choice.start -= UNIT * units * (is_interrupted ? 50 : 1);
		xdpb_look_end(&choice, XDPB_MAX_BURST);
		outcome.bursts[look]++;
		for (uint32_t i = 0; i < CHOICES; i++)
			warmth[i] = i == look ? RTE_MIN(warmth[i] + 1, 2U * WARMING_BURSTS)
			                      : warmth[i] - (warmth[i] != 0);
	}
	outcome.look = choice.look;
	return outcome;
}

static void
the_fastest_is_chosen_and_slow_ones_are_seldom_tried(void)
{
	const struct outcome outcome =
		choose_among((struct pace[]){{300, 300}, {100, 100}, {110, 110}});

	CU_ASSERT_EQUAL(outcome.look, 1);
	CU_ASSERT(outcome.bursts[0] < BURSTS / 500);
	CU_ASSERT(outcome.bursts[2] < BURSTS / 50);
}

static void
a_choice_that_is_fastest_only_after_a_while_is_found(void)
{
	CU_ASSERT_EQUAL(choose_among((struct pace[]){{100, 100}, {200, 200}, {120, 80}}).look, 2);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_fastest_is_chosen_and_slow_ones_are_seldom_tried),
		UNIT_TEST(a_choice_that_is_fastest_only_after_a_while_is_found),
	};

	return UNIT_RUN("look choice", tests);
}
