/* SPDX-License-Identifier: BSD-3-Clause */
/* Which vector instructions a data path uses. Code branches on it, and makes no indirect call. */
#ifndef XDPB_DATAPATH_SIMD_H
#define XDPB_DATAPATH_SIMD_H

#include <rte_vect.h>

/* Each includes those before it. */
enum xdpb_simd {
	XDPB_SIMD_NONE,
	XDPB_SIMD_SSE2,
	XDPB_SIMD_AVX2,
};

/* The best that the CPU has, within the EAL's --force-max-simd-bitwidth. */
enum xdpb_simd xdpb_simd_choose(void);

#endif
