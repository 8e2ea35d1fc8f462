/* SPDX-License-Identifier: BSD-3-Clause */
/* One region's blocks as an rte_bpf program. */
#ifndef XDPB_ENGINE_RTE_TRANSLATE_H
#define XDPB_ENGINE_RTE_TRANSLATE_H

#include "engine/rte/registers.h"

/* Ready for any number of regions once `emitter`, `partition` and `piece_at` are set. */
struct xdpb_translator {
	struct xdpb_emitter emitter; /* the result is its `insns` and `symbols` */
	const struct xdpb_partition *partition;
	uint32_t *piece_at; /* by block; all zero between regions */

	struct xdpb_region *region;
	XDPB_VECTOR(struct xdpb_piece) pieces;
	XDPB_VECTOR(uint32_t) blocks;
	XDPB_VECTOR(uint32_t) order;
	XDPB_VECTOR(struct bpf_insn) bodies;
};

/* Fills in the region's exits. */
int xdpb_translate(struct xdpb_translator *translator, const struct xdpb_ir_block *start,
                   struct xdpb_region *region);
void xdpb_translator_release(struct xdpb_translator *translator);

#endif
