/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An edge into the cold copy keeps alive whatever that copy might read, and the hot path pays for
 * it in registers. But until a packet has had an effect, running it again gives the same result,
 * and needs nothing. That is a function of its own, so LLVM shares no value between the two.
 */
#include "engine/tune/restart.h"

static bool
may_repeat(const struct xdpb_ir *ir, const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_SUM)
		return ir->sums[op->a.value].is_deferred;
	/* What a program stores in the struct xdpb_run is set again before it is read. */
	if (op->code == XDPB_IR_STORE)
		return op->space == XDPB_IR_SPACE_STACK || op->a.kind == XDPB_IR_IN_RUN;
	/* An LRU's element counts as used, but twice is the same as once. So with a clock. */
	if (op->code == XDPB_IR_CALL)
		return op->call->role == XDPB_IR_CALL_LOOKUP || op->call->is_pure ||
		       (op->call->helper != NULL && op->call->helper->likely_result != 0);
	return op->code != XDPB_IR_ATOMIC_ADD;
}

/* Marks the blocks at whose end a packet may have done what cannot be repeated. */
static void
find_committed(const struct xdpb_ir *ir, bool *committed)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		struct xdpb_ir_block *block = ir->blocks.items[i];

		block->id = i;
		committed[i] = block->is_cold;
		for (uint32_t op = 0; op < block->op_count; op++)
			committed[i] |= !may_repeat(ir, &ir->ops.items[block->first_op + op]);
	}
	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t i = 0; i < ir->blocks.count; i++) {
			const struct xdpb_ir_block *block = ir->blocks.items[i];

			for (unsigned int edge = 0;
			     committed[i] && edge < xdpb_ir_successors(block); edge++) {
				grew |= !committed[block->next[edge]->id];
				committed[block->next[edge]->id] = true;
			}
		}
	}
}

void
xdpb_restart_early_exits(struct xdpb_builder *builder, const struct xdpb_ir *original)
{
	struct xdpb_ir *ir = builder->ir;
	struct xdpb_ir_block *restart = xdpb_build_block(builder);

	xdpb_build_begin(builder, restart);
	restart->is_cold = true;
	xdpb_build_end(builder, XDPB_IR_RESTART, xdpb_ir_constant(0));

	bool *committed = XDPB_ARENA_NEW(&ir->arena, bool, ir->blocks.count);

	builder->failed |= committed == NULL;
	if (builder->failed)
		return;
	find_committed(ir, committed);
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		struct xdpb_ir_block *block = ir->blocks.items[i];

		for (unsigned int edge = 0; !committed[i] && edge < xdpb_ir_successors(block);
		     edge++) {
			if (block->next[edge]->is_cold) {
				block->next[edge] = restart;
				ir->original = original;
			}
		}
	}
}
