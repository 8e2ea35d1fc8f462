/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_bpf refuses loops, and its validator walks every path. So the program is cut into regions:
 * each starts at one block, has no cycle and few paths, and is an rte_bpf program of its own.
 */
#ifndef XDPB_ENGINE_RTE_PARTITION_H
#define XDPB_ENGINE_RTE_PARTITION_H

#include "engine/ir/ir.h"

enum {
	XDPB_NO_REGION = UINT32_MAX
};

struct xdpb_partition {
	uint32_t *region_at; /* by block: the region that starts there, or XDPB_NO_REGION */
	uint32_t region_count;
};

/* A short block that ends the program. It is copied onto every edge that leads to it. */
bool xdpb_block_is_tail(const struct xdpb_ir *ir, const struct xdpb_ir_block *block);

/*
 * Every edge that does not go forward leads to a tail or to the start of a region. Regions that
 * `will_be_linked` cost nothing to enter, so they are only as large as loads fastest.
 */
int xdpb_partition(struct xdpb_ir *ir, bool will_be_linked, struct xdpb_partition *partition);

#endif
