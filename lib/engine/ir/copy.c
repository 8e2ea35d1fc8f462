/* SPDX-License-Identifier: BSD-3-Clause */
/* Building one IR from the parts of another. */
#include <stdlib.h>

#include "common/error.h"
#include "engine/ir/builder.h"

void
xdpb_build_start(struct xdpb_builder *builder, struct xdpb_ir *ir, const struct xdpb_ir *like)
{
	*ir = *like;
	ir->blocks = (__typeof__(ir->blocks)){0};
	ir->ops = (__typeof__(ir->ops)){0};
	ir->arena = (struct xdpb_arena){0};
	/* Callers use the original's run_one(). */
	ir->may_follow_tail_call = false;
	builder->ir = ir;
	xdpb_build_begin(builder, xdpb_build_block(builder));
}

int
xdpb_build_finish(struct xdpb_builder *builder)
{
	free(builder->temporaries.items);
	return builder->failed ? xdpb_fail_memory() : xdpb_ir_prune(builder->ir);
}

struct xdpb_ir_block *
xdpb_build_blocks(struct xdpb_builder *builder, uint32_t count)
{
	struct xdpb_ir_block *blocks =
		XDPB_ARENA_NEW(&builder->ir->arena, struct xdpb_ir_block, count);

	builder->failed |= blocks == NULL;
	return blocks;
}

void
xdpb_build_move_in(struct xdpb_builder *builder, const struct xdpb_ir_op *op)
{
	struct xdpb_ir_op copy = *op;

	if (op->call != NULL) {
		copy.call = XDPB_ARENA_NEW(&builder->ir->arena, struct xdpb_ir_call, 1);
		builder->failed |= copy.call == NULL;
		if (copy.call == NULL)
			return;
		*copy.call = *op->call;
	}
	xdpb_build_append(builder, copy);
}

void
xdpb_build_copy(struct xdpb_builder *builder, const struct xdpb_ir_op *op)
{
	xdpb_build_move_in(builder, op);
	if (op->call != NULL && !builder->failed)
		xdpb_build_last(builder)->call->report = NULL;
}

void
xdpb_build_copy_ending(struct xdpb_builder *builder, const struct xdpb_ir_block *block,
                       struct xdpb_ir_block *blocks)
{
	struct xdpb_ir_block *copy = builder->block;

	copy->ending = block->ending;
	copy->guards_lifetime = block->guards_lifetime;
	copy->condition = block->condition;
	copy->a = block->a;
	copy->b = block->b;
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
		copy->next[edge] = &blocks[block->next[edge]->id];
		copy->weights[edge] = block->weights[edge];
	}
}

void
xdpb_build_copy_rest(struct xdpb_builder *builder, const struct xdpb_ir *ir,
                     const struct xdpb_ir_block *block, uint32_t first,
                     struct xdpb_ir_block *blocks)
{
	for (uint32_t i = first; i < block->op_count; i++)
		xdpb_build_copy(builder, &ir->ops.items[block->first_op + i]);
	xdpb_build_copy_ending(builder, block, blocks);
}

int
xdpb_ir_copy(const struct xdpb_ir *ir, struct xdpb_ir *copy)
{
	struct xdpb_builder builder = {0};

	xdpb_build_start(&builder, copy, ir);

	struct xdpb_ir_block *blocks = xdpb_build_blocks(&builder, ir->blocks.count);
	xdpb_build_jump(&builder, blocks);
	for (uint32_t i = 0; blocks != NULL && i < ir->blocks.count; i++) {
		xdpb_build_begin(&builder, &blocks[i]);
		xdpb_build_copy_rest(&builder, ir, ir->blocks.items[i], 0, blocks);
	}
	return xdpb_build_finish(&builder);
}
