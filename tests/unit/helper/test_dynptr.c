/* SPDX-License-Identifier: BSD-3-Clause */
/* Dynptrs and bit iterators, also when a program misuses their handles. */
#include "fixture.h"
#include "helper/holdings.h"

static uint8_t *const first = test_stack;
static uint8_t *const second = test_stack + XDPB_HANDLE_SIZE;
static uint8_t *const buffer = test_stack + TEST_STACK_SIZE - 64;

static void
a_slice_is_in_place_unless_it_spans_segments(void)
{
	begin();

	struct rte_mbuf *packet = SET_PACKET({0, 20, 0}, {0, 20, 0});

	CU_ASSERT_EQUAL(CALL(dynptr_from_xdp, 0, first), 0);
	CU_ASSERT_PTR_EQUAL(CALL_FOR_POINTER(dynptr_slice_rdwr, first, 12, buffer, 8),
	                    test_run->data + 12);
	CU_ASSERT_PTR_EQUAL(CALL_FOR_POINTER(dynptr_slice_rdwr, first, 20, NULL, 20),
	                    packet->next->buf_addr);
	CU_ASSERT_EQUAL(CALL(dynptr_slice_rdwr, first, 13, NULL, 8), 0);
	CU_ASSERT_PTR_EQUAL(CALL_FOR_POINTER(dynptr_slice_rdwr, first, 13, buffer, 8), buffer);
	CU_ASSERT(buffer[0] == pattern(13) && buffer[7] == pattern(20));
	CU_ASSERT_EQUAL(CALL(dynptr_slice_rdwr, first, 33, buffer, 8), 0);
	CU_ASSERT_EQUAL(CALL(dynptr_data, first, 0, 1), 0);
}

static void
a_dynptr_does_not_reach_past_a_shrunken_packet(void)
{
	begin();
	SET_PACKET({0, 20, 0}, {0, 20, 0});
	CALL(dynptr_from_xdp, 0, first);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_tail, -22), 0);
	CU_ASSERT_EQUAL(CALL(dynptr_size, first), 40);
	CU_ASSERT_EQUAL(CALL(dynptr_read, buffer, 4, first, 14), 0);
	CU_ASSERT_EQUAL(CALL(dynptr_read, buffer, 4, first, 15), -EINVAL);
	CU_ASSERT_EQUAL(CALL(dynptr_write, first, 15, buffer, 4), -EINVAL);
	CU_ASSERT_EQUAL(CALL(dynptr_memset, first, 15, 4, 0), -EINVAL);
	CU_ASSERT_EQUAL(CALL(dynptr_copy, first, 0, first, 15, 4), -EINVAL);
	CU_ASSERT_EQUAL(CALL(dynptr_slice, first, 15, buffer, 4), 0);
}

static void
ranges_do_not_wrap(void)
{
	static const uint64_t far[] = {33, UINT32_MAX, UINT64_C(1) << 32, UINT64_MAX};

	begin();
	CALL(dynptr_from_mem, buffer, 32, 0, first);
	for (size_t i = 0; i < RTE_DIM(far); i++) {
		CU_ASSERT_EQUAL(CALL(dynptr_data, first, far[i], 1), 0);
		CU_ASSERT_EQUAL(CALL(dynptr_data, first, 1, far[i]), 0);
		CU_ASSERT_EQUAL(CALL(dynptr_slice, first, 1, NULL, far[i]), 0);
		CU_ASSERT_EQUAL(CALL(dynptr_memset, first, 1, far[i], 0), -E2BIG);
		CU_ASSERT_EQUAL(CALL(dynptr_copy, first, far[i], first, 0, 1), -E2BIG);
		CU_ASSERT_EQUAL(CALL(dynptr_adjust, first, 0, far[i]), -ERANGE);
	}
	CU_ASSERT_EQUAL(CALL(dynptr_adjust, first, 8, 32), 0);
	CU_ASSERT_PTR_EQUAL(CALL_FOR_POINTER(dynptr_data, first, 20, 4), buffer + 28);
	CU_ASSERT(!misused());
}

static void
only_a_live_handle_in_its_place_works(void)
{
	begin();
	CALL(dynptr_size, first);
	CU_ASSERT(misused());
	CALL(dynptr_from_mem, buffer, 32, 0, first);
	memcpy(second, first, XDPB_HANDLE_SIZE);
	CU_ASSERT(CALL(dynptr_data, second, 0, 1) == 0 && misused());
	for (size_t i = 0; i < XDPB_HANDLE_SIZE; i++) {
		first[i] ^= 1;
		CU_ASSERT(CALL(dynptr_data, first, 0, 1) == 0 && misused());
		first[i] ^= 1;
	}
	CU_ASSERT(CALL(dynptr_data, first, 0, 1) != 0 && !misused());
	CALL(iter_bits_next, first);
	CU_ASSERT(misused());
	CALL(ringbuf_submit_dynptr, first);
	CU_ASSERT(misused());

	/* The next packet finds the same bytes on the stack. */
	CU_ASSERT(!xdpb_run_release(test_run));
	CU_ASSERT(CALL(dynptr_data, first, 0, 1) == 0 && misused());
}

static void
clones_end_with_their_record(void)
{
	begin();

	struct xdpb_map *ring = add_map(BPF_MAP_TYPE_RINGBUF, 0, 0, 4096);

	CU_ASSERT_EQUAL(CALL(ringbuf_reserve_dynptr, ring, 6, 0, first), 0);
	CU_ASSERT_EQUAL(CALL(dynptr_clone, first, second), 0);
	CU_ASSERT_EQUAL(CALL(dynptr_write, second, 0, "hello", 6), 0);
	CALL(dynptr_adjust, second, 2, 4);
	CALL(ringbuf_submit_dynptr, second);
	CU_ASSERT(!misused());
	CU_ASSERT(CALL(dynptr_write, first, 0, "late", 5) != 0 && misused());
	CALL(ringbuf_discard_dynptr, first);
	CU_ASSERT(misused());

	struct records records = take_records(ring);

	CU_ASSERT(records.count == 1 && strcmp((char *)records.data, "hello") == 0);
}

static void
handles_run_out_only_by_place(void)
{
	begin();
	for (size_t i = 0; i < 4 * XDPB_MAX_DYNPTRS; i++)
		CALL(dynptr_from_xdp, 0, test_stack + i % XDPB_MAX_DYNPTRS * XDPB_HANDLE_SIZE);
	CU_ASSERT(!misused());
	CALL(dynptr_from_xdp, 0, buffer);
	CU_ASSERT(misused());

	for (size_t i = 0; i < XDPB_MAX_BIT_ITERATORS; i++)
		CALL(iter_bits_new, test_stack + i * XDPB_HANDLE_SIZE, buffer, 1);
	CU_ASSERT(!misused());
	CALL(iter_bits_new, buffer, buffer, 1);
	CU_ASSERT(misused());
	CALL(iter_bits_destroy, second);
	CU_ASSERT(CALL(iter_bits_new, buffer, buffer, 1) == 0 && !misused());
}

static void
bits_are_read_only_from_the_programs_memory(void)
{
	static const uint64_t words[] = {UINT64_C(1) << 63 | 1, 0, 2};
	static const int32_t bits[] = {0, 63, 129};

	begin();
	CU_ASSERT_EQUAL(CALL(iter_bits_new, first, words, 3), -EFAULT);
	CU_ASSERT_EQUAL(CALL(iter_bits_next, first), 0);
	CU_ASSERT_EQUAL(CALL(iter_bits_new, first, buffer, 9), -EFAULT);
	CU_ASSERT_EQUAL(CALL(iter_bits_new, first, memcpy(buffer, words, sizeof(words)), 3), 0);
	for (size_t i = 0; i < RTE_DIM(bits); i++) {
		int32_t *bit = CALL_FOR_POINTER(iter_bits_next, first);

		REQUIRE(bit != NULL);
		CU_ASSERT_EQUAL(*bit, bits[i]);
		*bit = INT32_MIN; /* must not steer the iterator */
	}
	CU_ASSERT_EQUAL(CALL(iter_bits_next, first), 0);
	CALL(iter_bits_destroy, first);
	CU_ASSERT(!misused());
	CU_ASSERT(CALL(iter_bits_next, first) == 0 && misused());
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_slice_is_in_place_unless_it_spans_segments),
		UNIT_TEST(a_dynptr_does_not_reach_past_a_shrunken_packet),
		UNIT_TEST(ranges_do_not_wrap),
		UNIT_TEST(only_a_live_handle_in_its_place_works),
		UNIT_TEST(clones_end_with_their_record),
		UNIT_TEST(handles_run_out_only_by_place),
		UNIT_TEST(bits_are_read_only_from_the_programs_memory),
	};

	return UNIT_RUN("dynptr helpers", tests);
}
