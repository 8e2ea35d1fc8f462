/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorts a burst's verdict bytes into sets of packets: bit N of a set stands for packet N. */
#ifndef XDPB_DATAPATH_VERDICTS_H
#define XDPB_DATAPATH_VERDICTS_H

#include <endian.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>

#include <xdpburst/datapath.h>

#include "datapath/simd.h"

/* Verdicts have three bits. Bytes past the burst's end are read, and ignored. */
struct xdpb_verdicts {
	alignas(XDPB_MAX_BURST) uint8_t of[XDPB_MAX_BURST];
};

struct xdpb_sorted {
	uint64_t drop; /* XDP_DROP alone */
	uint64_t pass;
	uint64_t tx;
	uint64_t redirect;
};

static inline enum xdpb_action
xdpb_action_of(uint8_t verdict)
{
	return verdict <= XDPB_REDIRECT ? verdict : XDPB_ABORTED;
}

/* The set of a whole burst of 1 to XDPB_MAX_BURST packets. */
static inline uint64_t
xdpb_set_all(uint32_t count)
{
	return UINT64_MAX >> (XDPB_MAX_BURST - count) % XDPB_MAX_BURST;
}

static inline uint32_t
xdpb_set_size(uint64_t set)
{
	return __builtin_popcountll(set);
}

/* Removes the first packet from a set that is not empty, and returns it. */
static inline uint32_t
xdpb_set_take(uint64_t *set)
{
	uint32_t first = __builtin_ctzll(*set);

	*set &= *set - 1;
	return first;
}

static inline uint64_t
xdpb_select_portable(const struct xdpb_verdicts *verdicts, uint32_t count, uint8_t verdict)
{
	const uint64_t low_bits = 0x0101010101010101;
	const uint64_t to_top_byte = 0x0102040810204080;
	uint64_t set = 0;

	for (uint32_t i = 0; i < count; i += sizeof(uint64_t)) {
		uint64_t bytes;

		memcpy(&bytes, &verdicts->of[i], sizeof(bytes));
		bytes = le64toh(bytes) ^ verdict * low_bits;
		set |= ((~(bytes | bytes >> 1 | bytes >> 2) & low_bits) * to_top_byte >> 56) << i;
	}
	return set;
}

#ifdef RTE_ARCH_X86_64
static __rte_always_inline uint64_t
xdpb_select_sse2(const struct xdpb_verdicts *verdicts, uint8_t verdict)
{
	uint64_t set = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < XDPB_MAX_BURST; i += sizeof(__m128i)) {
		__m128i bytes = _mm_load_si128((const __m128i *)&verdicts->of[i]);

		set |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(verdict)))
		       << i;
	}
	return set;
}
#endif

/* The set of packets with one verdict. It is too short to be worth a call to wider code. */
static __rte_always_inline uint64_t
xdpb_select(enum xdpb_simd simd __rte_unused, const struct xdpb_verdicts *verdicts, uint32_t count,
            uint8_t verdict)
{
#ifdef RTE_ARCH_X86_64
	if (likely(simd != XDPB_SIMD_NONE))
		return xdpb_select_sse2(verdicts, verdict) & xdpb_set_all(count);
#endif
	return xdpb_select_portable(verdicts, count, verdict) & xdpb_set_all(count);
}

/* Packets in none of the sets were aborted, one way or another. */
struct xdpb_sorted xdpb_sort_verdicts(enum xdpb_simd simd, const struct xdpb_verdicts *verdicts,
                                      uint32_t count);

#endif
