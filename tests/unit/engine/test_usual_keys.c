/* SPDX-License-Identifier: BSD-3-Clause */
/* Code for the key that nearly all packets look up, and when it is made. */
#include "engine/tune/traffic.h"
#include "sides.h"

static struct address all_addresses[ADDRESSES];

/* One packet in `others` keeps its own address; none with 0. */
static void
aim_at(uint32_t target, uint32_t others)
{
	for (uint32_t i = 0; i < ADDRESSES; i++)
		addresses[i] = all_addresses[others != 0 && i % others == 0 ? i : target];
}

static void
open_aimed(const char *entry)
{
	open_sides(entry);
	memcpy(all_addresses, addresses, sizeof(addresses));
}

static void
open_services(uint32_t target, uint32_t others)
{
	open_aimed("tables");
	for (uint32_t i = 0; i < ADDRESSES; i += 2) {
		put_bytes("services", &addresses[i], sizeof(addresses[i]), i);
		put_bytes("prefixes_v6", &(struct prefix_v6){100, addresses[i]},
		          sizeof(struct prefix_v6), i);
	}
	aim_at(target, others);
	tune();
}

static void
the_usual_keys_value_is_a_constant_until_it_changes(void)
{
	open_services(2, 100);
	CU_ASSERT_STRING_EQUAL(use_of("services"), "values");
	CU_ASSERT_STRING_EQUAL(use_of("prefixes_v6"), "values");
	put_bytes("prefixes_v6", &(struct prefix_v6){120, all_addresses[2]},
	          sizeof(struct prefix_v6), 7);
	compare_bursts(20);
	put_bytes("services", &all_addresses[2], sizeof(struct address), 8);
	compare_bursts(20);
	close_sides();
}

static void
each_byte_of_the_key_is_compared(void)
{
	open_services(2, 0);
	for (uint32_t i = 0; i < ADDRESSES; i++)
		((uint8_t *)&addresses[i])[i % sizeof(struct address)] ^= 0x80;
	compare_bursts(100);
	aim_at(4, 2);
	compare_bursts(100);
	close_sides();
}

static void
the_usual_key_may_be_missing_until_it_is_added(void)
{
	open_services(3, 0);
	CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[FOUND_SERVICE], MISSING);
	put_bytes("services", &all_addresses[3], sizeof(struct address), 8);
	compare_bursts(1);
	CU_ASSERT_EQUAL(sides[TUNED].frames[0].found[FOUND_SERVICE], 8);
	close_sides();
}

static void
a_key_that_only_most_packets_have_is_not_usual(void)
{
	open_services(2, 8);
	CU_ASSERT_STRING_EQUAL(use_of("services"), "keys");
	close_sides();
}

static void
each_cpu_counts_in_its_own_value_of_the_usual_key(void)
{
	open_aimed("count_by_key");
	for (uint32_t i = 0; i < 20; i++) {
		put("counted", addresses[i].words[0], 0);
		put_bytes("counted_per_cpu", &addresses[i], sizeof(addresses[i]), 0);
	}
	aim_at(2, 100);
	tune();
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		sides[TUNED].run->cpu = sides[PLAIN].run->cpu = cpu;
		compare_bursts(50);
	}
	put("counted", all_addresses[2].words[0], 0);
	compare_bursts(50);
	close_sides();
}

static enum xdpb_lookups_fit
end_window(struct xdpb_usual_keys *keys, uint64_t leader, uint32_t others)
{
	keys->items[0].leader.words[0] = leader;
	keys->items[0].lookups = XDPB_WINDOW_PACKETS;
	keys->items[0].others = others;
	return xdpb_usual_keys_read(keys, XDPB_WINDOW_PACKETS);
}

static void
each_key_that_does_not_stay_lengthens_the_wait_for_the_next(void)
{
	static struct xdpb_usual_keys keys = {.count = 1};
	const uint32_t waits[] = {2, 8, 32, 128, 128};

	for (uint64_t key = 0; key < RTE_DIM(waits); key++) {
		uint32_t windows = 1;

		while (end_window(&keys, key, 0) != XDPB_LOOKUPS_COULD_GAIN)
			windows++;
		CU_ASSERT_EQUAL(windows, waits[key]);
		xdpb_usual_keys_adopt(&keys, true);
		CU_ASSERT_PTR_NULL(xdpb_usual_keys_find(&keys, NULL));
		xdpb_usual_keys_adopt(&keys, false);
		CU_ASSERT_EQUAL(xdpb_usual_keys_find(&keys, NULL)->words[0], key);
		CU_ASSERT_EQUAL(end_window(&keys, key, XDPB_WINDOW_PACKETS / 20), XDPB_LOOKUPS_FIT);
		CU_ASSERT_EQUAL(end_window(&keys, key + 100, 0), XDPB_LOOKUPS_MISFIT);
		CU_ASSERT_EQUAL(end_window(&keys, key, XDPB_WINDOW_PACKETS / 10),
		                XDPB_LOOKUPS_MISFIT);
		xdpb_usual_keys_adopt(&keys, false);
	}
}

/* One other key is enough to take its packet off the hot path. */
static void
no_key_is_usual_in_a_loop_that_also_brings_others(void)
{
	static struct xdpb_usual_keys keys = {.count = 1};

	for (int window = 0; window < 10; window++) {
		keys.items[0].lookups = 64 * XDPB_WINDOW_PACKETS;
		keys.items[0].others = XDPB_WINDOW_PACKETS;
		CU_ASSERT_EQUAL(xdpb_usual_keys_read(&keys, XDPB_WINDOW_PACKETS), XDPB_LOOKUPS_FIT);
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_usual_keys_value_is_a_constant_until_it_changes),
		UNIT_TEST(each_byte_of_the_key_is_compared),
		UNIT_TEST(the_usual_key_may_be_missing_until_it_is_added),
		UNIT_TEST(a_key_that_only_most_packets_have_is_not_usual),
		UNIT_TEST(each_cpu_counts_in_its_own_value_of_the_usual_key),
		UNIT_TEST(each_key_that_does_not_stay_lengthens_the_wait_for_the_next),
		UNIT_TEST(no_key_is_usual_in_a_loop_that_also_brings_others),
	};

	if (xdpb_engine_find("llvm") == NULL)
		return unit_skip(xdpb_last_error());
	return UNIT_RUN("usual keys", tests);
}
