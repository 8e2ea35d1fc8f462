/* SPDX-License-Identifier: BSD-3-Clause */
/* The table, and the state of a run. */
#include <time.h>

#include <rte_cycles.h>

#include "common/clock.h"
#include "fixture.h"
#include "helper/table.h"

static void
helpers_go_by_number_and_kfuncs_by_name(void)
{
	const struct xdpb_helper *helper;

	for (size_t position = 0; (helper = xdpb_helper_at(position)) != NULL; position++) {
		int32_t id = xdpb_helper_id(helper);

		CU_ASSERT_PTR_EQUAL(xdpb_helper_by_id(id), id != 0 ? helper : NULL);
		CU_ASSERT_PTR_EQUAL(xdpb_kfunc_by_name(helper->name), id != 0 ? NULL : helper);
		CU_ASSERT(id != 0 || (helper->flags & XDPB_HELPER_GPL_ONLY) != 0);
	}
	CU_ASSERT_STRING_EQUAL(xdpb_helper_by_id(44)->name, "bpf_xdp_adjust_head");
}

static void
missing_helpers_have_names(void)
{
	CU_ASSERT_PTR_NULL(xdpb_helper_by_id(BPF_FUNC_sk_lookup_tcp));
	CU_ASSERT_STRING_EQUAL(xdpb_helper_name(BPF_FUNC_sk_lookup_tcp), "bpf_sk_lookup_tcp");
	CU_ASSERT_STRING_EQUAL(xdpb_helper_name(211), "bpf_cgrp_storage_delete");
	CU_ASSERT(xdpb_helper_name(0) == NULL && xdpb_helper_name(212) == NULL);
	CU_ASSERT(xdpb_helper_name(-1) == NULL && xdpb_helper_by_id(INT32_MAX) == NULL);
	CU_ASSERT_PTR_NULL(xdpb_kfunc_by_name("bpf_xdp_ct_lookup"));
}

static void
rows_are_well_formed(void)
{
	const struct xdpb_helper *helper;

	for (size_t position = 0; (helper = xdpb_helper_at(position)) != NULL; position++) {
		bool takes_map = false;

		for (size_t i = 0; i < XDPB_MAX_ARGS; i++) {
			const struct xdpb_arg *arg = &helper->args[i];

			takes_map |= arg->kind == XDPB_ARG_MAP;
			if (arg->kind == XDPB_ARG_KEY || arg->kind == XDPB_ARG_VALUE)
				CU_ASSERT(takes_map);
			if (arg->kind == XDPB_ARG_BYTES)
				CU_ASSERT(arg->size != 0 || arg->size_arg != 0);
			if (arg->size_arg != 0)
				CU_ASSERT_EQUAL(helper->args[arg->size_arg - 1].kind,
				                XDPB_ARG_NUMBER);
		}
		CU_ASSERT_EQUAL(takes_map, helper->map_types != 0);
		CU_ASSERT_EQUAL(helper->fn == NULL, helper->intrinsic >= XDPB_INTRINSIC_THROW);
	}
}

static int64_t
now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void
clocks_are_the_systems_unless_packets_have_times(void)
{
	static const struct {
		const char *name;
		clockid_t clock;
		int64_t tick;
	} clocks[] = {
		{"bpf_ktime_get_ns", CLOCK_MONOTONIC, 1},
		{"bpf_ktime_get_boot_ns", CLOCK_BOOTTIME, 1},
		{"bpf_ktime_get_coarse_ns", CLOCK_MONOTONIC_COARSE, 1},
		{"bpf_ktime_get_tai_ns", CLOCK_TAI, 1},
		{"bpf_jiffies64", CLOCK_MONOTONIC_COARSE, 1000000},
	};
	static const uint64_t times[] = {[TEST_INDEX] = 7000000123};
	static const uint64_t no_args[XDPB_MAX_ARGS];

	for (size_t i = 0; i < RTE_DIM(clocks); i++) {
		begin();

		int64_t before = now(clocks[i].clock) / clocks[i].tick;
		int64_t read = call_helper(clocks[i].name, no_args);

		/* After a suspension, the boot clock lags by the time between two readings. */
		before -= clocks[i].clock == CLOCK_BOOTTIME ? 1000000 : 0;
		CU_ASSERT(before <= read && read <= now(clocks[i].clock) / clocks[i].tick);
		test_run->packet_times = times;
		CU_ASSERT_EQUAL(call_helper(clocks[i].name, no_args), 7000000123 / clocks[i].tick);
	}
}

static void
the_fast_boot_clock_follows_its_offset_and_the_other_clock(void)
{
	const uint64_t slack_ns = 1000000;
	struct xdpb_fast_clock clock = {0};
	uint64_t previous = 0;
	uint64_t wrong = 0;

	for (uint32_t i = 0; i < 200000; i++) {
		if (i == 50000 || i == 100000)
			xdpb_program_clock_advance(i == 50000 ? CLOCK_BOOTTIME : CLOCK_MONOTONIC,
			                           (uint64_t)i * XDPB_NS_PER_SECOND);
		if (i % 50000 == 0)
			xdpb_fast_clock_anchor(&clock, rte_rdtsc());

		const uint64_t before = xdpb_program_clock(CLOCK_BOOTTIME);
		const uint64_t read = xdpb_fast_clock_read_boot(&clock, rte_rdtsc_precise());

		wrong += read < previous || read > xdpb_program_clock(CLOCK_BOOTTIME) ||
		         read + slack_ns < before;
		previous = read;
	}
	CU_ASSERT_EQUAL(wrong, 0);
}

static void
the_fast_clock_stays_just_behind_the_real_one(void)
{
	const uint64_t longest_span_ns = 10000;
	struct xdpb_fast_clock clock = {0};
	uint64_t start = xdpb_clock_ns();
	uint64_t previous = 0;
	uint64_t wrong = 0;

	/* Long enough for the counter's rate to be measured twice. */
	for (uint64_t after = start; after - start < 30000000 || clock.span == 0;) {
		uint64_t before = after;
		uint64_t read = xdpb_fast_clock_read(&clock, rte_rdtsc_precise());

		after = xdpb_clock_ns();
		wrong += read < previous || read > after || read + 2 * longest_span_ns < before;
		previous = read;
	}
	CU_ASSERT_EQUAL(wrong, 0);

	/* A counter that jumps back, as on another CPU, leads to a real reading. */
	uint64_t before = xdpb_clock_ns();
	CU_ASSERT(xdpb_fast_clock_read(&clock, clock.anchor.cycles - 1) >= before);

	/* Neither way of reading goes back behind an earlier result. */
	const uint64_t later = clock.last_ns += XDPB_NS_PER_SECOND;
	CU_ASSERT_EQUAL(xdpb_fast_clock_read(&clock, clock.anchor.cycles + 1), later);
	CU_ASSERT_EQUAL(xdpb_fast_clock_read(&clock, clock.anchor.cycles - 1), later);
}

static void
random_numbers_follow_the_seed(void)
{
	unsigned int ones[32] = {0};

	begin();

	int64_t first = CALL(get_prandom_u32);

	for (int draw = 0; draw < 4096; draw++) {
		int64_t number = CALL(get_prandom_u32);

		for (size_t bit = 0; bit < RTE_DIM(ones); bit++)
			ones[bit] += number >> bit & 1;
	}
	for (size_t bit = 0; bit < RTE_DIM(ones); bit++)
		CU_ASSERT(ones[bit] > 1900 && ones[bit] < 2200);
	begin();
	CU_ASSERT_EQUAL(CALL(get_prandom_u32), first);
	CU_ASSERT_EQUAL(CALL(get_smp_processor_id), TEST_CPU);
}

static void
a_run_owns_only_the_programs_memory(void)
{
	static const uint32_t key = 1;

	begin();

	struct rte_mbuf *packet = SET_PACKET({64, 64, 64}, {8, 32, 8});
	uint8_t *fragment = rte_pktmbuf_mtod(packet->next, uint8_t *);
	uint8_t *value =
		CALL_FOR_POINTER(map_lookup_elem, add_map(BPF_MAP_TYPE_ARRAY, 4, 16, 2), &key);
	uint8_t *record =
		CALL_FOR_POINTER(ringbuf_reserve, add_map(BPF_MAP_TYPE_RINGBUF, 0, 0, 4096), 24);
	const struct {
		const uint8_t *start;
		uint64_t size;
	} owned[] = {
		{test_stack, TEST_STACK_SIZE},
		{test_run->data - 8, 72},
		{fragment, 32},
		{value, 16},
		{record, 24},
	};

	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -8), 0);
	for (size_t i = 0; i < RTE_DIM(owned); i++) {
		CU_ASSERT(xdpb_run_owns(test_run, owned[i].start, owned[i].size));
		CU_ASSERT(!xdpb_run_owns(test_run, owned[i].start + 1, owned[i].size));
		CU_ASSERT(!xdpb_run_owns(test_run, owned[i].start + 1, UINT64_MAX));
	}
	CU_ASSERT(!xdpb_run_owns(test_run, test_run->data - 9, 1));
	CU_ASSERT(!xdpb_run_owns(test_run, test_run, 1) && !xdpb_run_owns(test_run, NULL, 1));
	CALL(ringbuf_submit, record);
	CU_ASSERT(!xdpb_run_owns(test_run, record, 1));
}

static void
a_fault_is_counted_and_releases(void)
{
	struct xdpb_site site = {0};

	begin();
	CALL(spin_lock, test_stack);
	test_run->misuse = 1;
	CU_ASSERT_EQUAL(xdpb_run_fault(test_run, &site), XDPB_RESULT_FAULT);
	CU_ASSERT(site.failures == 1 && test_run->faults[TEST_INDEX] == &site);
	CU_ASSERT(test_run->misuse == 0 && test_run->lock == NULL);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(helpers_go_by_number_and_kfuncs_by_name),
		UNIT_TEST(missing_helpers_have_names),
		UNIT_TEST(rows_are_well_formed),
		UNIT_TEST(clocks_are_the_systems_unless_packets_have_times),
		UNIT_TEST(the_fast_clock_stays_just_behind_the_real_one),
		UNIT_TEST(random_numbers_follow_the_seed),
		UNIT_TEST(a_run_owns_only_the_programs_memory),
		UNIT_TEST(a_fault_is_counted_and_releases),
		/* Last, since it moves the clocks of the process. */
		UNIT_TEST(the_fast_boot_clock_follows_its_offset_and_the_other_clock),
	};

	return UNIT_RUN("helper table", tests);
}
