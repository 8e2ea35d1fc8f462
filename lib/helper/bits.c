/* SPDX-License-Identifier: BSD-3-Clause */
/* The iterator over the set bits of a copy of some memory. */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include "helper/holdings.h"

enum {
	WORD_BITS = 64
};

HELPER(bits_new, place, words, word_count_arg)
{
	struct xdpb_holdings *held = run->holdings;
	uint32_t word_count = (uint32_t)word_count_arg;
	size_t size = word_count * sizeof(uint64_t);
	int slot = xdpb_handle_open(run, &held->iterator_handles, XDPB_MAX_BIT_ITERATORS,
	                            as_pointer(place));

	if (slot < 0)
		return 0;

	struct xdpb_bit_iterator *iterator = &held->iterators[slot];

	iterator->bit_count = 0;
	iterator->next_bit = 0;
	if (words == 0 || word_count == 0)
		return from_signed(-EINVAL);
	if (word_count > XDPB_MAX_BIT_WORDS)
		return from_signed(-E2BIG);
	if (!xdpb_run_owns(run, as_pointer(words), size))
		return from_signed(-EFAULT);
	memcpy(iterator->words, as_pointer(words), size);
	iterator->bit_count = word_count * WORD_BITS;
	return 0;
}

HELPER(bits_next, place)
{
	struct xdpb_holdings *held = run->holdings;
	int slot = xdpb_handle_slot(run, &held->iterator_handles, as_pointer(place));

	if (slot < 0)
		return 0;

	struct xdpb_bit_iterator *iterator = &held->iterators[slot];

	while (iterator->next_bit < iterator->bit_count) {
		uint32_t bit = iterator->next_bit;
		uint64_t rest = iterator->words[bit / WORD_BITS] >> (bit % WORD_BITS);

		if (rest != 0) {
			bit += (uint32_t)__builtin_ctzll(rest);
			iterator->next_bit = bit + 1;
			held->current_bits[slot] = (int32_t)bit;
			return from_pointer(&held->current_bits[slot]);
		}
		iterator->next_bit = bit - bit % WORD_BITS + WORD_BITS;
	}
	return 0;
}

HELPER(bits_destroy, place)
{
	struct xdpb_handles *handles = &run->holdings->iterator_handles;
	int slot = xdpb_handle_slot(run, handles, as_pointer(place));

	if (slot >= 0)
		handles->places[slot] = NULL;
	return 0;
}

const struct xdpb_helper xdpb_bits_helpers[] = {
	{
		.name = "bpf_iter_bits_new",
		.fn = bits_new,
		.args = {ARG_FIXED(XDPB_HANDLE_SIZE, XDPB_ARG_ON_STACK | XDPB_ARG_WRITTEN),
                         ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_MAY_FAULT | XDPB_HELPER_ACQUIRES |
                         XDPB_HELPER_SCOPED | XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_iter_bits_next",
		.fn = bits_next,
		.args = {ARG_FIXED(XDPB_HANDLE_SIZE, XDPB_ARG_ON_STACK)},
		.result = {.kind = XDPB_RESULT_BORROWED, .writable = true, .size = sizeof(int32_t)},
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_MAY_FAULT,
	},
	{
		.name = "bpf_iter_bits_destroy",
		.fn = bits_destroy,
		.args = {ARG_FIXED(XDPB_HANDLE_SIZE, XDPB_ARG_ON_STACK)},
		.result = RETURNS(VOID),
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_MAY_FAULT,
	},
	{0},
};
