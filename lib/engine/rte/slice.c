/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/slice.h"

#include "common/error.h"
#include "engine/compiled.h"
#include "engine/rte/look_ahead.h"
#include "engine/rte/shadow.h"

static const uint32_t loop_budget = XDPB_LOOK_LOOP_BUDGET;

/* A lookup in a map. A helper that looks ahead for itself needs nothing more. */
static bool
is_far(const struct xdpb_ir_op *op)
{
	return op->call != NULL && op->call->is_far &&
	       (op->call->helper == NULL || op->call->helper->expect == NULL);
}

static void
redirect_lookup(struct xdpb_ir_call *call, bool needs_value)
{
	struct xdpb_ir_operand map = call->args[call->key_arg - 1];
	struct xdpb_ir_operand key = call->args[call->key_arg];

	*call = (struct xdpb_ir_call){
		.function = call->is_far ? (uintptr_t)xdpb_slice_fetch : (uintptr_t)xdpb_slice_peek,
		.args = {xdpb_ir_in_run(0), map, key, xdpb_ir_constant(call->hinted_site),
	                 xdpb_ir_constant(needs_value && !call->supposes_miss)},
		.arg_count = call->is_far ? 5 : 3,
		.returns_pointer = true,
		.is_far = call->is_far,
		.report = call->report,
	};
}

static void
redirect_element(struct xdpb_ir_op *op)
{
	op->call->function = (uintptr_t)xdpb_slice_fetch_element;
	op->call->args[0] = xdpb_ir_in_run(0);
	op->call->args[1] = op->a;
	op->call->arg_count = 2;
	*op = (struct xdpb_ir_op){
		.code = XDPB_IR_CALL, .width = 64, .result = XDPB_IR_NO_VARIABLE, .call = op->call};
}

/* Ends the block with its first `op_count` operations, and returns one with the rest. */
static struct xdpb_ir_block *
split(struct xdpb_ir *slice, struct xdpb_ir_block *block, uint32_t op_count,
      struct xdpb_ir_block *stop)
{
	struct xdpb_ir_block *rest = XDPB_ARENA_NEW(&slice->arena, struct xdpb_ir_block, 1);

	if (rest == NULL || !XDPB_PUSH(&slice->blocks, rest))
		return NULL;
	*rest = *block;
	rest->first_op += op_count;
	rest->op_count -= op_count;
	*block = (struct xdpb_ir_block){
		.first_op = block->first_op,
		.op_count = op_count,
		.ending = XDPB_IR_BRANCH,
		.condition = BPF_JEQ,
		.a = xdpb_ir_variable(slice->ops.items[rest->first_op - 1].result),
		.b = xdpb_ir_constant(XDPB_SLICE_STOP),
		.next = {rest, stop},
	};
	return rest;
}

/* Appends the block, with a branch to `stop` after each far lookup. */
static bool
add_block(struct xdpb_ir *slice, struct xdpb_ir_block *block, struct xdpb_ir_block *stop)
{
	uint32_t end = block->first_op + block->op_count;

	if (!XDPB_PUSH(&slice->blocks, block))
		return false;
	for (uint32_t i = block->first_op; i < end && block != NULL; i++) {
		struct xdpb_ir_op *op = &slice->ops.items[i];

		if (op->code == XDPB_IR_FAR_ELEMENT)
			redirect_element(op);
		else if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP)
			redirect_lookup(op->call, op->result != XDPB_IR_NO_VARIABLE);
		if (!is_far(op))
			continue;
		if (op->result == XDPB_IR_NO_VARIABLE)
			op->result = slice->variable_count - 1;
		block = split(slice, block, i + 1 - block->first_op, stop);
	}
	return block != NULL;
}

int
xdpb_rte_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice)
{
	int err = xdpb_ir_chained_slice(ir, slice);

	if (err != 0 || slice->blocks.count == 0)
		return err;
	err = xdpb_rte_shadow(slice);
	if (err != 0)
		return err;
	slice->loop_budget = &loop_budget;
	slice->variable_count++; /* for results that only say whether to stop */

	struct xdpb_ir_block *stop = XDPB_ARENA_NEW(&slice->arena, struct xdpb_ir_block, 1);
	__typeof__(slice->blocks) blocks = slice->blocks;
	bool added = stop != NULL;

	slice->blocks = (__typeof__(blocks)){0};
	for (uint32_t i = 0; i < blocks.count && added; i++)
		added = add_block(slice, blocks.items[i], stop);
	free((void *)blocks.items);
	if (!added || !XDPB_PUSH(&slice->blocks, stop))
		return -ENOMEM;
	stop->ending = XDPB_IR_RETURN;
	slice->blocks.items[0]->op_count = 0; /* pruning fills it anew */
	return xdpb_ir_prune(slice);
}

void
xdpb_rte_slice_report(const struct xdpb_ir *slice)
{
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (uint32_t op = block->first_op; op < block->first_op + block->op_count; op++)
			if (is_far(&slice->ops.items[op]) &&
			    slice->ops.items[op].call->report != NULL)
				slice->ops.items[op].call->report->prefetched_by_rte = true;
	}
}
