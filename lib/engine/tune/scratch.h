/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs pass a parsed packet to the next in a per-CPU array or in metadata, build large keys
 * there, and rewrite headers before they look them up. The slice writes none of these, so it gets a
 * shadow of them in its stack.
 *
 * The program gets a shadow of the per-CPU arrays too, and reads from it what the packet has stored
 * itself. LLVM can then keep that in registers, which it may not do with a map.
 */
#ifndef XDPB_ENGINE_TUNE_SCRATCH_H
#define XDPB_ENGINE_TUNE_SCRATCH_H

#include "engine/tune/known.h"
#include "engine/tune/link.h"

enum {
	XDPB_MAX_SCRATCH_VALUES = 16
};

/* What a path has stored in the shadow. Ready when zeroed. */
struct xdpb_stored {
	uint64_t slots;   /* by bit, those that it may have written */
	uint64_t headers; /* likewise the frame's first bytes that it has certainly written */
	/* By slot and bit, the bytes of per-CPU values that are certain to be as in the shadow. */
	uint8_t current[XDPB_IR_MAX_SHADOW / 8];
};

/* Leaves in `own` what holds after either. */
static inline void
xdpb_stored_join(struct xdpb_stored *own, struct xdpb_stored other)
{
	own->slots |= other.slots;
	own->headers &= other.headers;
	for (size_t slot = 0; slot < sizeof(own->current); slot++)
		own->current[slot] &= other.current[slot];
}

/* Whether code that was written after `own` is right after `other`. */
static inline bool
xdpb_stored_holds(const struct xdpb_stored *own, const struct xdpb_stored *other)
{
	for (size_t slot = 0; slot < sizeof(own->current); slot++)
		if ((own->current[slot] & ~other->current[slot]) != 0)
			return false;
	return true;
}

/* Ready with only `linked` set. */
struct xdpb_scratch {
	const struct xdpb_linked *linked;
	struct xdpb_shadowed {
		uint64_t address; /* of the first CPU's value, or in the packet if the frame were at
		                   * 0
		                   */
		uint32_t start;   /* in the shadow */
		uint32_t size;
		const struct xdpb_map *map; /* NULL in the packet */
	} values[XDPB_MAX_SCRATCH_VALUES];
	uint32_t count;
	uint32_t size;
	struct xdpb_stored stored;
};

/* Sets `shadow` and `reads_shadow`. It must see each hot operation that may write a map. */
void xdpb_scratch_note(struct xdpb_scratch *scratch, struct xdpb_ir_op *op,
                       const struct xdpb_path *path, struct xdpb_ir *ir);

#endif
