/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/verdicts.h"

#ifdef RTE_ARCH_X86_64
__attribute__((target("avx2"))) void
xdpb_planes_avx2(struct xdpb_planes *planes, const struct xdpb_verdicts *verdicts)
{
	__m256i low = _mm256_load_si256((const __m256i *)verdicts->of);
	__m256i high = _mm256_load_si256((const __m256i *)verdicts->of + 1);

#pragma GCC unroll 3
	for (int n = 0; n < 3; n++)
		planes->bit[n] = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(low, 7 - n)) |
		                 (uint64_t)_mm256_movemask_epi8(_mm256_slli_epi16(high, 7 - n))
		                         << 32;
}
#endif
