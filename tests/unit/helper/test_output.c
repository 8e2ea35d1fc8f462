/* SPDX-License-Identifier: BSD-3-Clause */
/* Ring buffer records and perf samples. */
#include "fixture.h"
#include "helper/holdings.h"

static struct xdpb_map *
begin_with_ring(void)
{
	begin();
	return add_map(BPF_MAP_TYPE_RINGBUF, 0, 0, 16384);
}

static void
records_come_in_the_order_of_reservation(void)
{
	struct xdpb_map *ring = begin_with_ring();
	char *first = CALL_FOR_POINTER(ringbuf_reserve, ring, 3);
	char *second = CALL_FOR_POINTER(ringbuf_reserve, ring, 7);
	char *third = CALL_FOR_POINTER(ringbuf_reserve, ring, 0);

	REQUIRE(first != NULL && second != NULL && third != NULL);
	memcpy(second, "second", 7);
	CALL(ringbuf_submit, second);
	CALL(ringbuf_discard, third);
	CU_ASSERT_EQUAL(take_records(ring).count, 0);
	CALL(ringbuf_submit, first);

	struct records records = take_records(ring);

	CU_ASSERT(records.count == 2 && strcmp((char *)records.data, "second") == 0);
	CU_ASSERT(!misused() && !xdpb_run_release(test_run));
}

static void
only_a_held_record_can_be_committed(void)
{
	struct xdpb_map *ring = begin_with_ring();
	char *record = CALL_FOR_POINTER(ringbuf_reserve, ring, 64);

	CALL(ringbuf_submit, NULL);
	CU_ASSERT(misused());
	CALL(ringbuf_submit, record + 8);
	CU_ASSERT(misused());
	CALL(ringbuf_submit, record);
	CU_ASSERT(!misused());
	CALL(ringbuf_discard, record);
	CU_ASSERT(misused());
	CU_ASSERT_EQUAL(take_records(ring).count, 1);
}

static void
leaked_records_do_not_block_the_ring(void)
{
	struct xdpb_map *ring = begin_with_ring();

	CU_ASSERT_EQUAL(CALL(ringbuf_reserve, ring, UINT64_C(1) << 32 | 8), 0);
	CU_ASSERT_EQUAL(CALL(ringbuf_reserve, ring, UINT64_MAX), 0);
	for (int i = 0; i < XDPB_MAX_RECORDS; i++)
		CU_ASSERT_NOT_EQUAL(CALL(ringbuf_reserve, ring, 8), 0);
	CU_ASSERT_EQUAL(CALL(ringbuf_reserve, ring, 8), 0);
	CU_ASSERT_EQUAL(CALL(ringbuf_output, ring, "after", 5), 0);
	CU_ASSERT(xdpb_run_release(test_run));

	struct records records = take_records(ring);

	CU_ASSERT(records.count == 1 && records.size == 5);
}

static void
a_sample_is_the_data_and_then_the_packet(void)
{
	const uint64_t here = BPF_F_CURRENT_CPU;

	begin();
	SET_PACKET({0, 20, 0}, {0, 20, 0});

	struct xdpb_map *events = add_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, TEST_CPUS);

	CU_ASSERT_EQUAL(CALL(perf_event_output, events, here | UINT64_C(41) << 32, "ab", 2),
	                -EFAULT);
	CU_ASSERT_EQUAL(CALL(perf_event_output, events, here | UINT64_C(1) << 52, "ab", 2),
	                -EINVAL);
	CU_ASSERT_EQUAL(CALL(perf_event_output, events, TEST_CPUS, "ab", 2), -E2BIG);
	CU_ASSERT_EQUAL(CALL(perf_event_output, events, TEST_CPU + 1, "ab", 2), -EOPNOTSUPP);
	CU_ASSERT_EQUAL(CALL(perf_event_output, events, TEST_CPU, "ab", 2), 0);
	CU_ASSERT_EQUAL(CALL(perf_event_output, events, here | UINT64_C(40) << 32, "ab", 2), 0);

	struct records records = take_records(events);

	CU_ASSERT(records.count == 2 && records.size == 42 && records.data[1] == 'b');
	CU_ASSERT(records.data[2] == pattern(0) && records.data[41] == pattern(39));
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(records_come_in_the_order_of_reservation),
		UNIT_TEST(only_a_held_record_can_be_committed),
		UNIT_TEST(leaked_records_do_not_block_the_ring),
		UNIT_TEST(a_sample_is_the_data_and_then_the_packet),
	};

	return UNIT_RUN("output helpers", tests);
}
