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

/* Bytes past the burst's end are read, and ignored. */
struct xdpb_verdicts {
	alignas(XDPB_MAX_BURST) uint8_t of[XDPB_MAX_BURST];
};

/* Verdicts have three bits. bit[N] is the set of packets whose verdict has bit N. */
struct xdpb_planes {
	uint64_t bit[3];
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
	return UINT64_MAX >> (XDPB_MAX_BURST - count);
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

static inline struct xdpb_planes
xdpb_planes_portable(const struct xdpb_verdicts *verdicts, uint32_t count)
{
	const uint64_t low_bits = 0x0101010101010101;
	const uint64_t to_top_byte = 0x0102040810204080;
	struct xdpb_planes planes = {{0}};

	for (uint32_t i = 0; i < count; i += sizeof(uint64_t)) {
		uint64_t bytes;

		memcpy(&bytes, &verdicts->of[i], sizeof(bytes));
		for (int n = 0; n < 3; n++)
			planes.bit[n] |= ((le64toh(bytes) >> n & low_bits) * to_top_byte >> 56)
			                 << i;
	}
	return planes;
}

#ifdef RTE_ARCH_X86_64
static inline struct xdpb_planes
xdpb_planes_sse2(const struct xdpb_verdicts *verdicts, uint32_t count)
{
	struct xdpb_planes planes = {{0}};

	for (uint32_t i = 0; i < count; i += sizeof(__m128i)) {
		__m128i bytes = _mm_load_si128((const __m128i *)&verdicts->of[i]);

		planes.bit[0] |= (uint64_t)_mm_movemask_epi8(_mm_slli_epi16(bytes, 7)) << i;
		planes.bit[1] |= (uint64_t)_mm_movemask_epi8(_mm_slli_epi16(bytes, 6)) << i;
		planes.bit[2] |= (uint64_t)_mm_movemask_epi8(_mm_slli_epi16(bytes, 5)) << i;
	}
	return planes;
}

void xdpb_planes_avx2(struct xdpb_planes *planes, const struct xdpb_verdicts *verdicts);
#endif

static __rte_always_inline struct xdpb_planes
xdpb_planes(enum xdpb_simd simd __rte_unused, const struct xdpb_verdicts *verdicts, uint32_t count)
{
#ifdef RTE_ARCH_X86_64
	/* It cannot be inlined, and the call pays only for a long burst. */
	if (simd == XDPB_SIMD_AVX2 && count > XDPB_MAX_BURST / 2) {
		struct xdpb_planes planes;

		xdpb_planes_avx2(&planes, verdicts);
		return planes;
	}
	if (likely(simd != XDPB_SIMD_NONE))
		return xdpb_planes_sse2(verdicts, count);
#endif
	return xdpb_planes_portable(verdicts, count);
}

/* Packets in none of the sets were aborted, one way or another. */
static __rte_always_inline struct xdpb_sorted
xdpb_sort_verdicts(enum xdpb_simd simd, const struct xdpb_verdicts *verdicts, uint32_t count)
{
	struct xdpb_planes planes = xdpb_planes(simd, verdicts, count);
	uint64_t below_four = ~planes.bit[2] & xdpb_set_all(count);

	return (struct xdpb_sorted){
		.drop = below_four & ~planes.bit[1] & planes.bit[0],
		.pass = below_four & planes.bit[1] & ~planes.bit[0],
		.tx = below_four & planes.bit[1] & planes.bit[0],
		.redirect = planes.bit[2] & ~planes.bit[1] & ~planes.bit[0] & xdpb_set_all(count),
	};
}

#endif
