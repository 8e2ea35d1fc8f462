/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs pass a parsed packet to the next in a per-CPU array or in metadata, and build large keys
 * there. The slice writes neither, so it gets a shadow of such values in its stack. The program is
 * unchanged.
 */
#ifndef XDPB_ENGINE_TUNE_SCRATCH_H
#define XDPB_ENGINE_TUNE_SCRATCH_H

#include "engine/tune/known.h"
#include "engine/tune/link.h"

enum {
	XDPB_MAX_SCRATCH_VALUES = 16
};

/* Ready with only `linked` set. */
struct xdpb_scratch {
	const struct xdpb_linked *linked;
	struct xdpb_shadowed {
		uint64_t address; /* of the first CPU's value, or of metadata if the frame were at 0
		                   */
		uint32_t start;   /* in the shadow */
		uint32_t size;
	} values[XDPB_MAX_SCRATCH_VALUES];
	uint32_t count;
	uint32_t size;
	uint64_t written; /* by bit, the shadow's slots that this path may have written */
};

/* Sets the `shadow` of a hot operation that is about to be added to `ir`. */
void xdpb_scratch_note(struct xdpb_scratch *scratch, struct xdpb_ir_op *op,
                       const struct xdpb_path *path, struct xdpb_ir *ir);

#endif
