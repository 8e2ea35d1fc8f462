/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An atomic addition takes as long as dozens of instructions, and far longer if workers share the
 * counter. So tuned code sums what its packets add to a counter at a known address, and adds that
 * once. It does so before the burst ends, and before any packet leaves the hot paths. No packet can
 * tell, provided that those paths only add to the counter and call nothing that might look at it.
 */
#ifndef XDPB_ENGINE_TUNE_SUMS_H
#define XDPB_ENGINE_TUNE_SUMS_H

#include "engine/tune/known.h"

/* What the hot paths do to maps. Ready when zeroed; free(accesses.items) releases it. */
struct xdpb_sums {
	XDPB_VECTOR(struct xdpb_known_access) accesses;
	uint32_t spoilt_32; /* the maps, as in an operation, that can have no sum of 32 bits */
	uint32_t spoilt_64;
};

/* Takes note of a hot operation, whose copy will have this index. False without memory. */
bool xdpb_sums_note(struct xdpb_sums *sums, const struct xdpb_ir_op *op, uint32_t index,
                    const struct xdpb_path *path);

/* Fills in the sums of `ir` and of its operations, before it is pruned. */
void xdpb_sums_choose(struct xdpb_sums *sums, struct xdpb_ir *ir);

#endif
