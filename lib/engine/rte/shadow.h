/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A key may pass through a per-CPU array, metadata or rewritten headers, and a slice may write none
 * of them. The slices of this engine are compiled apart, so they find copies as they run.
 */
#ifndef XDPB_ENGINE_RTE_SHADOW_H
#define XDPB_ENGINE_RTE_SHADOW_H

#include "engine/ir/ir.h"

enum {
	XDPB_MAX_SHADOWS = 4,
	XDPB_SHADOW_HEAD_ROOM = 256,
	XDPB_SHADOW_FRAME_SIZE = 2048, /* a longer frame seems cut */
};

/* One pass's. Ready once the first two members are 0. */
struct xdpb_shadows {
	uint32_t count;
	uint32_t meta_packet; /* the index, plus 1, of the last packet whose slice has made metadata
	                       */
	uint32_t meta_length;
	const struct xdpb_map *maps[XDPB_MAX_SHADOWS];
	alignas(64) uint8_t frame[XDPB_SHADOW_HEAD_ROOM + XDPB_SHADOW_FRAME_SIZE];
	/* The last takes the stores for which there is no room. */
	uint8_t values[XDPB_MAX_SHADOWS + 1][XDPB_IR_MAX_SCRATCH];
};

/*
 * Replaces a slice by one that uses run->shadows, and moves only run->data. It needs releasing
 * after a failure too.
 */
int xdpb_rte_shadow(struct xdpb_ir *slice);

#endif
