/* SPDX-License-Identifier: BSD-3-Clause */
/* Resizing, copying and summing, above all on mbufs shaped as drivers leave them. */
#include <stdlib.h>

#include "fixture.h"

static void
the_head_grows_by_216_bytes_whatever_the_headroom(void)
{
	static const uint16_t headrooms[] = {0, 128, 216, 512};

	begin();
	for (size_t i = 0; i < RTE_DIM(headrooms); i++) {
		struct rte_mbuf *packet = SET_PACKET({headrooms[i], 64, 216});

		CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -217), -EINVAL);
		CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -100), 0);
		CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -116), 0);
		CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -1), -EINVAL);
		CU_ASSERT(packet->pkt_len == 280 && packet_has_pattern(216, 0, 64));
	}
}

static void
a_full_mbuf_gives_the_room_that_it_has(void)
{
	begin();
	SET_PACKET({128, 64, 10});
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -139), -EINVAL);
	CU_ASSERT(packet_has_pattern(0, 0, 64));
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -138), 0);
	CU_ASSERT(packet_has_pattern(138, 0, 64));
}

static void
a_removed_header_can_be_taken_back(void)
{
	begin();
	SET_PACKET({16, 64, 512}, {0, 100, 0});
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, 51), -EINVAL);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, UINT64_C(7) << 32 | 50), 0);
	CU_ASSERT(packet_has_pattern(0, 50, 114));
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -250), 0);
	CU_ASSERT(packet_has_pattern(200, 0, 164));
}

static void
metadata_has_the_kernels_rules(void)
{
	begin();
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, 4), -EINVAL);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -6), -EACCES);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -218), -EINVAL);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -216), 0);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -1), -EINVAL);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, 40), 0);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -40), -EACCES);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -36), 0);
	CU_ASSERT_EQUAL(test_run->heads[TEST_INDEX].meta_length, 252);
	CU_ASSERT_EQUAL(CALL(xdp_get_buff_len), 24);
}

static void
metadata_follows_the_data(void)
{
	begin();
	SET_PACKET({4, 64, 212}, {0, 400, 0});
	CU_ASSERT_EQUAL(CALL(xdp_adjust_meta, -8), 0);
	memcpy(test_run->data - 8, "metadata", 8);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, -200), 0);
	CU_ASSERT_NSTRING_EQUAL(test_run->data - 8, "metadata", 8);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_head, 203), 0);
	CU_ASSERT_EQUAL(CALL(xdp_pull_data, 200), 0);
	CU_ASSERT_NSTRING_EQUAL(test_run->data - 8, "metadata", 8);
	CU_ASSERT(packet_has_pattern(0, 3, 461));
}

static void
the_tail_grows_with_zeroes_in_the_last_segment(void)
{
	static const uint8_t zeroes[30];

	begin();
	SET_PACKET({0, 64, 500}, {0, 100, 30});
	CU_ASSERT_EQUAL(CALL(xdp_adjust_tail, 31), -EINVAL);
	CU_ASSERT_EQUAL(CALL(xdp_adjust_tail, 30), 0);
	memset(test_stack, 1, sizeof(zeroes));
	CU_ASSERT_EQUAL(CALL(xdp_load_bytes, 164, test_stack, sizeof(zeroes)), 0);
	CU_ASSERT(memcmp(test_stack, zeroes, sizeof(zeroes)) == 0);
}

static void
a_shrinking_tail_frees_segments(void)
{
	begin();
	SET_PACKET({0, 64, 0}, {0, 100, 0}, {0, 100, 0}, {0, 100, 0});
	CU_ASSERT(CALL(xdp_adjust_tail, -99) == 0 && freed_segments() == 0);
	CU_ASSERT(CALL(xdp_adjust_tail, -1) == 0 && freed_segments() == 1);
	CU_ASSERT(CALL(xdp_adjust_tail, -251) == -EINVAL && freed_segments() == 1);
	CU_ASSERT(CALL(xdp_adjust_tail, -250) == 0 && freed_segments() == 3);
	CU_ASSERT(CALL(xdp_get_buff_len) == 14 && packet_has_pattern(0, 0, 14));
}

static void
pulling_uses_tailroom_and_then_headroom(void)
{
	begin();

	struct rte_mbuf *packet = SET_PACKET({128, 64, 50}, {0, 50, 0}, {0, 0, 8}, {0, 500, 0});

	CU_ASSERT(CALL(xdp_pull_data, 10) == 0 && packet->data_len == 64);
	CU_ASSERT(CALL(xdp_pull_data, 114) == 0 && packet->data_off == 128);
	CU_ASSERT_EQUAL(freed_segments(), 1);
	CU_ASSERT_EQUAL(CALL(xdp_pull_data, 114 + 129), -EINVAL);
	CU_ASSERT(CALL(xdp_pull_data, 114 + 128) == 0 && packet->data_len == 242);
	CU_ASSERT(packet_has_pattern(0, 0, 614));

	SET_PACKET({0, 64, 2000}, {0, 50, 0});
	CU_ASSERT_EQUAL(CALL(xdp_pull_data, 115), -EINVAL);
}

static void
copies_cross_segments(void)
{
	begin();
	SET_PACKET({0, 20, 0}, {3, 1, 3}, {1, 0, 1}, {0, 19, 0});
	for (uint32_t offset = 0; offset < 40; offset++) {
		CU_ASSERT_EQUAL(CALL(xdp_load_bytes, offset, test_stack, 41 - offset), -EINVAL);
		CU_ASSERT_EQUAL(CALL(xdp_load_bytes, offset, test_stack, 40 - offset), 0);
		CU_ASSERT(test_stack[0] == pattern(offset) &&
		          test_stack[39 - offset] == pattern(39));
	}
	CU_ASSERT_EQUAL(CALL(xdp_load_bytes, 0, test_stack, 10), 0);
	CU_ASSERT_EQUAL(CALL(xdp_store_bytes, 15, test_stack, 10), 0);
	CU_ASSERT(packet_has_pattern(15, 0, 10) && packet_has_pattern(25, 25, 15));
	CU_ASSERT_EQUAL(CALL(xdp_store_bytes, 65536, test_stack, 1), -EFAULT);
	CU_ASSERT_EQUAL(CALL(xdp_store_bytes, UINT32_MAX, test_stack, 2), -EFAULT);
}

/* The fixture checks the chain after every call, and the sanitizers every access. */
static void
any_sequence_of_resizes_leaves_a_sound_chain(void)
{
	static const char *const names[] = {"bpf_xdp_adjust_head", "bpf_xdp_adjust_meta",
	                                    "bpf_xdp_adjust_tail", "bpf_xdp_pull_data"};
	static const int32_t extremes[] = {INT32_MIN, -65536, 65535, 65536, INT32_MAX};
	unsigned int seed = 1;
	unsigned int successes = 0;

	begin();
	for (int round = 0; round < 2000; round++) {
		SET_PACKET({rand_r(&seed) % 300, 14 + rand_r(&seed) % 200, rand_r(&seed) % 300},
		           {0, 1 + rand_r(&seed) % 100, 0}, {0, 1 + rand_r(&seed) % 100, 50});
		for (int step = 0; step < 16; step++) {
			const struct xdpb_head *head = &test_run->heads[TEST_INDEX];
			int32_t delta = step == 8 ? extremes[rand_r(&seed) % RTE_DIM(extremes)]
			                          : rand_r(&seed) % 600 - 250;
			const uint64_t args[XDPB_MAX_ARGS] = {(uint64_t)delta};

			successes += call_helper(names[rand_r(&seed) % RTE_DIM(names)], args) == 0;
			CU_ASSERT(head->growth + (int32_t)head->meta_length <= XDPB_HEAD_ROOM);
			CU_ASSERT(test_run->mbuf->data_len >= 14);
		}
	}
	CU_ASSERT(successes > 5000);
}

static int64_t
sum_by_bytes(const uint8_t *bytes, uint32_t length)
{
	int64_t sum = 0;

	for (uint32_t i = 0; i < length; i++)
		sum += bytes[i] << (i % 2 * 8);
	return sum;
}

static void
checksums_take_any_length_and_alignment(void)
{
	begin();
	for (uint32_t i = 0; i < TEST_STACK_SIZE; i++)
		test_stack[i] = (uint8_t)~pattern(i * i);
	for (uint32_t length = 0; length < 1600; length += length < 70 ? 1 : 153) {
		const uint8_t *from = test_stack + length % 7;
		const uint8_t *to = test_stack + 4001;
		int64_t difference = 77 + sum_by_bytes(to, 33) - sum_by_bytes(from, length);

		CU_ASSERT_EQUAL((CALL(csum_diff, from, length, to, 33, 77) - difference) % 0xffff,
		                0);
	}
	CU_ASSERT_EQUAL(CALL(csum_diff, NULL, 0, NULL, 0, 0x12345), 0x2346);
	CU_ASSERT_EQUAL(CALL(csum_diff, NULL, 4, test_stack, 4), -EINVAL);
	CU_ASSERT_EQUAL(CALL(csum_diff, test_stack, 4, NULL, 4), -EINVAL);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_head_grows_by_216_bytes_whatever_the_headroom),
		UNIT_TEST(a_full_mbuf_gives_the_room_that_it_has),
		UNIT_TEST(a_removed_header_can_be_taken_back),
		UNIT_TEST(metadata_has_the_kernels_rules),
		UNIT_TEST(metadata_follows_the_data),
		UNIT_TEST(the_tail_grows_with_zeroes_in_the_last_segment),
		UNIT_TEST(a_shrinking_tail_frees_segments),
		UNIT_TEST(pulling_uses_tailroom_and_then_headroom),
		UNIT_TEST(copies_cross_segments),
		UNIT_TEST(any_sequence_of_resizes_leaves_a_sound_chain),
		UNIT_TEST(checksums_take_any_length_and_alignment),
	};

	return UNIT_RUN("packet helpers", tests);
}
