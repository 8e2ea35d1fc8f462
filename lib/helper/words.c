/* SPDX-License-Identifier: BSD-3-Clause */
/* The sum that stands for many turns of a program's own checksum loop. */
#include <string.h>

#include "helper/table.h"

typedef uint64_t lanes __attribute__((vector_size(32)));

#define EVEN_BYTES UINT64_C(0x00ff00ff00ff00ff)
#define EVEN_PAIRS UINT64_C(0x0000ffff0000ffff)

/* For a number or for each lane: neighbouring parts are exchanged, or added. */
#define EXCHANGE(x, even, bits) (((x) & (even)) << (bits) | ((x) >> (bits) & (even)))
#define ADD_UP(x, even, bits) (((x) & (even)) + ((x) >> (bits) & (even)))
#define ADD_WORDS_IN(x, size, swaps)                       \
	do {                                               \
		if ((swaps) && (size) >= 2)                \
			(x) = EXCHANGE(x, EVEN_BYTES, 8);  \
		if ((swaps) && (size) == 4)                \
			(x) = EXCHANGE(x, EVEN_PAIRS, 16); \
		if ((size) == 1)                           \
			(x) = ADD_UP(x, EVEN_BYTES, 8);    \
		if ((size) <= 2)                           \
			(x) = ADD_UP(x, EVEN_PAIRS, 16);   \
		(x) = ADD_UP(x, UINT32_MAX, 32);           \
	} while (0)

static __rte_always_inline uint64_t
add_in_lanes(const uint8_t *bytes, uint64_t length, uint64_t size, bool swaps)
{
	const uint8_t *end = bytes + length;
	lanes sums = {0};
	uint64_t words;

	for (lanes more; end - bytes >= (ptrdiff_t)sizeof(more); bytes += sizeof(more)) {
		memcpy(&more, bytes, sizeof(more));
		ADD_WORDS_IN(more, size, swaps);
		sums += more;
	}

	uint64_t sum = sums[0] + sums[1] + sums[2] + sums[3];
	for (; end - bytes >= (ptrdiff_t)sizeof(words); bytes += sizeof(words)) {
		memcpy(&words, bytes, sizeof(words));
		ADD_WORDS_IN(words, size, swaps);
		sum += words;
	}
	/* The last eight bytes, without those that have been added. */
	memcpy(&words, end - sizeof(words), sizeof(words));
	words &= ~(UINT64_MAX >> 8 * (end - bytes));
	ADD_WORDS_IN(words, size, swaps);
	return sum + words;
}

HELPER(add_words, address, length, size, swaps)
{
	/* The usual case gets a loop of its own where they are no constants. */
	if (size == 2 && !swaps)
		return add_in_lanes(as_pointer(address), length, 2, false);
	return add_in_lanes(as_pointer(address), length, size, swaps);
}

const struct xdpb_helper xdpb_helper_add_words = {.name = "a sum of words", INLINED(add_words)};
