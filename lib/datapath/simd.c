/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK 22.11 still marks rte_vect_get_max_simd_bitwidth() as experimental. */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif

#include "datapath/simd.h"

enum xdpb_simd
xdpb_simd_choose(void)
{
#ifdef RTE_ARCH_X86_64
	uint16_t width = rte_vect_get_max_simd_bitwidth();

	if (width >= RTE_VECT_SIMD_256 && __builtin_cpu_supports("avx2"))
		return XDPB_SIMD_AVX2;
	if (width >= RTE_VECT_SIMD_128)
		return XDPB_SIMD_SSE2;
#endif
	return XDPB_SIMD_NONE;
}
