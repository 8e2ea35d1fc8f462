/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs pass a parsed packet to the next in a per-CPU array or in metadata, and a slice may
 * write neither. The slices of this engine are compiled apart, so they find copies of both as they
 * run.
 */
#ifndef XDPB_ENGINE_RTE_SHADOW_H
#define XDPB_ENGINE_RTE_SHADOW_H

#include "engine/ir/ir.h"

enum {
	XDPB_MAX_SHADOWS = 4
};

/* One burst's. Ready once the first two members are 0. */
struct xdpb_shadows {
	uint32_t count;
	uint32_t meta_packet; /* the index, plus 1, of the last packet whose slice has made metadata
	                       */
	uint32_t meta_length;
	const struct xdpb_map *maps[XDPB_MAX_SHADOWS];
	alignas(8) uint8_t meta[UINT8_MAX + 1];
	/* The last takes the stores for which there is no room. */
	uint8_t values[XDPB_MAX_SHADOWS + 1][XDPB_IR_MAX_SCRATCH];
};

/* Replaces a slice by one that uses run->shadows. It needs releasing after a failure too. */
int xdpb_rte_shadow(struct xdpb_ir *slice);

/* Of the current packet, as its slice sees it. */
uint64_t xdpb_slice_meta_length(const struct xdpb_run *run);

#endif
