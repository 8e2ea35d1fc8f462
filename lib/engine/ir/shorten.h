/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes out of a slice what does not lead to a far lookup's key. */
#ifndef XDPB_ENGINE_IR_SHORTEN_H
#define XDPB_ENGINE_IR_SHORTEN_H

#include "engine/ir/ir.h"

/*
 * `useful` marks the blocks with a far lookup or a tail call, and is overwritten. No block is left
 * if the entry leads to none of them. Errors: ENOMEM.
 */
int xdpb_ir_shorten_slice(struct xdpb_ir *slice, bool *useful, bool is_chained);

static inline void
xdpb_ir_make_constant(struct xdpb_ir_op *op, uint64_t value)
{
	*op = (struct xdpb_ir_op){.code = XDPB_IR_MOVE,
	                          .width = 64,
	                          .result = op->result,
	                          .a = xdpb_ir_constant(value)};
}

static inline void
xdpb_ir_end_here(struct xdpb_ir_block *block)
{
	block->ending = XDPB_IR_RETURN;
	block->a = block->b = xdpb_ir_constant(0);
}

static inline bool
xdpb_ir_is_end(const struct xdpb_ir_block *block)
{
	return block->op_count == 0 && block->ending == XDPB_IR_RETURN;
}

static inline void
xdpb_ir_jump_to(struct xdpb_ir_block *block, struct xdpb_ir_block *target)
{
	block->ending = XDPB_IR_JUMP;
	block->next[0] = target;
	block->a = block->b = xdpb_ir_constant(0);
}

/*
 * Leaves out one loop over a list, or returns false. `safe` marks the blocks from which a pruned
 * slice may run without the branches before them. `marks` is room for two on each block.
 */
bool xdpb_ir_skip_list(struct xdpb_ir *slice, const bool *safe, const uint64_t *live_stack,
                       bool *marks);

#endif
