/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/checksum.h"

/*
 * Adds up 64-bit lanes, `width` bytes at a time. `all` wraps around, but with the sum of the upper
 * halves known, that of the lower halves follows from it: three operations for each vector.
 */
#define SUM_LANES(width, bytes, count)                                                        \
	({                                                                                    \
		typedef uint64_t lanes __attribute__((vector_size(width), aligned(1)));       \
		const lanes *next = (const lanes *)(bytes);                                   \
		lanes all = {0};                                                              \
		lanes upper = {0};                                                            \
		uint64_t total = 0;                                                           \
                                                                                              \
		for (uint32_t block = 0; block < (count); block++) {                          \
			_Pragma("GCC unroll 8") for (int i = 0; i < XDPB_SUM_BLOCK / (width); \
			                             i++, next++)                             \
			{                                                                     \
				all += *next;                                                 \
				upper += *next >> 32;                                         \
			}                                                                     \
		}                                                                             \
		all += upper - (upper << 32);                                                 \
		for (size_t i = 0; i < (width) / sizeof(total); i++)                          \
			total += all[i];                                                      \
		total;                                                                        \
	})

#ifdef RTE_ARCH_X86_64
static __attribute__((target("avx2"))) uint64_t
sum_avx2(const uint8_t *bytes, uint32_t count)
{
	return SUM_LANES(32, bytes, count);
}
#endif

uint64_t
xdpb_sum_blocks(enum xdpb_simd simd __rte_unused, const uint8_t *bytes, uint32_t count)
{
#ifdef RTE_ARCH_X86_64
	if (simd == XDPB_SIMD_AVX2)
		return sum_avx2(bytes, count);
	if (simd == XDPB_SIMD_NONE)
		return SUM_LANES(8, bytes, count);
#endif
	/* The compiler lowers this to what every CPU of the architecture has. */
	return SUM_LANES(16, bytes, count);
}
