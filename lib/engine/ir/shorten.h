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

#endif
