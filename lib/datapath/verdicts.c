/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/verdicts.h"

#ifdef RTE_ARCH_X86_64
#include <immintrin.h>

static inline __attribute__((target("avx2"))) uint64_t
select_avx2(const struct xdpb_verdicts *verdicts, uint8_t verdict)
{
	const __m256i *halves = (const __m256i *)verdicts->of;
	__m256i wanted = _mm256_set1_epi8(verdict);
	uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(halves[0], wanted));
	uint32_t high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(halves[1], wanted));

	return (uint64_t)high << 32 | low;
}

static __attribute__((target("avx2"))) struct xdpb_sorted
sort_avx2(const struct xdpb_verdicts *verdicts, uint64_t all)
{
	return (struct xdpb_sorted){
		.drop = select_avx2(verdicts, XDPB_DROP) & all,
		.pass = select_avx2(verdicts, XDPB_PASS) & all,
		.tx = select_avx2(verdicts, XDPB_TX) & all,
		.redirect = select_avx2(verdicts, XDPB_REDIRECT) & all,
	};
}
#endif

struct xdpb_sorted
xdpb_sort_verdicts(enum xdpb_simd simd, const struct xdpb_verdicts *verdicts, uint32_t count)
{
#ifdef RTE_ARCH_X86_64
	if (simd == XDPB_SIMD_AVX2)
		return sort_avx2(verdicts, xdpb_set_all(count));
#endif
	return (struct xdpb_sorted){
		.drop = xdpb_select(simd, verdicts, count, XDPB_DROP),
		.pass = xdpb_select(simd, verdicts, count, XDPB_PASS),
		.tx = xdpb_select(simd, verdicts, count, XDPB_TX),
		.redirect = xdpb_select(simd, verdicts, count, XDPB_REDIRECT),
	};
}
