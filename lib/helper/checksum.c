/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bpf_csum_diff(), as Linux has it since 6.13: any sizes, and a result folded to 16 bits.
 *
 * Ones' complement has two zeros. Sums are kept at 32 bits until the end, as in the kernel, since
 * that decides whether 0 or 0xffff comes out.
 */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

static inline uint32_t
add32(uint32_t a, uint32_t b)
{
	uint32_t sum = a + b;

	return sum + (sum < a);
}

static inline uint64_t
word_at(const uint8_t *bytes, size_t index)
{
	uint32_t word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

/* Carries gather in the upper half of the sum, which no 32-bit length can overflow. */
static inline uint32_t
add_bytes(uint64_t seed, const uint8_t *bytes, uint32_t length)
{
	uint64_t sum = seed;

	for (; length >= 16; length -= 16, bytes += 16)
		sum += word_at(bytes, 0) + word_at(bytes, 1) + word_at(bytes, 2) +
		       word_at(bytes, 3);
	for (; length >= 4; length -= 4, bytes += 4)
		sum += word_at(bytes, 0);
	for (uint32_t i = 0; i < length; i++)
		sum += (uint32_t)bytes[i] << (8 * i);
	return add32((uint32_t)sum, (uint32_t)(sum >> 32));
}

HELPER(csum_diff, from, from_size_arg, to, to_size_arg)
{
	uint32_t from_size = (uint32_t)from_size_arg;
	uint32_t to_size = (uint32_t)to_size_arg;
	uint32_t sum = (uint32_t)run->fifth_arg;

	if ((from == 0 && from_size != 0) || (to == 0 && to_size != 0))
		return from_signed(-EINVAL);
	if (to_size == 0) {
		sum = ~add_bytes(~sum, as_pointer(from), from_size);
	} else {
		const uint32_t old =
			from_size != 0 ? ~add_bytes(0, as_pointer(from), from_size) : 0;

		sum = add_bytes((uint64_t)sum + old, as_pointer(to), to_size);
	}
	return (sum + (sum << 16 | sum >> 16)) >> 16;
}

const struct xdpb_helper xdpb_checksum_helpers[] = {
	{
		.name = "bpf_csum_diff",
		INLINED(csum_diff),
		.args = {ARG_SIZED_BY(2, XDPB_ARG_OR_NULL), ARG(NUMBER),
                         ARG_SIZED_BY(4, XDPB_ARG_OR_NULL), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_UP_TO(UINT16_MAX),
	},
	{0},
};
