/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tuned code sums what its packets add to a counter at a known address, and adds that once: before
 * the burst ends, and before any packet leaves the hot paths. No packet can tell, provided that
 * those paths only add to the counter, by its address or by an index, and call nothing that might
 * look at it.
 *
 * An atomic addition takes as long as dozens of instructions, so that pays for any such counter.
 * For the others it pays where nearly all packets count: see struct xdpb_ir_sum.
 */
#ifndef XDPB_ENGINE_TUNE_SUMS_H
#define XDPB_ENGINE_TUNE_SUMS_H

#include "engine/ir/builder.h"
#include "engine/tune/known.h"
#include "engine/tune/link.h"

/* What the hot paths do to maps. Ready with only `linked` set; free(accesses.items) releases it. */
struct xdpb_sums {
	const struct xdpb_linked *linked;
	XDPB_VECTOR(struct xdpb_map_access) accesses;
	uint32_t spoilt; /* the maps, as in an operation, that calls may look at */
	float share;     /* of the packets that reach the block which is being written */
};

/* Takes note of a hot operation that the builder is about to copy. */
void xdpb_sums_note(struct xdpb_sums *sums, const struct xdpb_ir_op *op,
                    struct xdpb_builder *builder, const struct xdpb_path *path);

/* Fills in the sums of `ir` and changes its operations, before it is pruned. */
void xdpb_sums_choose(struct xdpb_sums *sums, struct xdpb_ir *ir);

#endif
