/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows a lookup's result to its test for NULL. */
#include "engine/ir/ir.h"

enum {
	/* In operations and blocks, from a lookup to its test for NULL. */
	MAX_DISTANCE = 400,
	MAX_COPIES = 8,
};

/* The variables and stack slots that a lookup's result is in. */
struct copies {
	struct xdpb_ir_operand places[MAX_COPIES];
	uint32_t count;
};

static uint32_t
index_of(const struct copies *copies, struct xdpb_ir_operand place)
{
	uint32_t i = 0;

	while (i < copies->count &&
	       (copies->places[i].kind != place.kind || copies->places[i].value != place.value))
		i++;
	return i;
}

static bool
is_copy(const struct copies *copies, struct xdpb_ir_operand place)
{
	return index_of(copies, place) < copies->count;
}

static void
follow_copies(struct copies *copies, const struct xdpb_ir_op *op)
{
	const bool spills = op->code == XDPB_IR_STORE && op->a.kind == XDPB_IR_IN_STACK;
	const bool reloads = op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_STACK;
	const bool writes_copy =
		spills ? is_copy(copies, op->b)
		       : (reloads || op->code == XDPB_IR_MOVE) && is_copy(copies, op->a);
	const struct xdpb_ir_operand written = spills ? op->a : xdpb_ir_variable(op->result);
	const uint32_t index = index_of(copies, written);

	if (index < copies->count)
		copies->places[index] = copies->places[--copies->count];
	if (writes_copy && copies->count < MAX_COPIES)
		copies->places[copies->count++] = written;
}

static bool
tests_null(const struct xdpb_ir_block *block, const struct copies *copies)
{
	return block->ending == XDPB_IR_BRANCH && is_copy(copies, block->a) &&
	       block->b.kind == XDPB_IR_CONSTANT && block->b.value == 0 &&
	       (block->condition == BPF_JEQ || block->condition == BPF_JNE);
}

const struct xdpb_ir_block *
xdpb_ir_find_null_test(const struct xdpb_ir *ir, const float *shares,
                       const struct xdpb_ir_block *block, uint32_t at)
{
	struct copies copies = {{xdpb_ir_variable(ir->ops.items[block->first_op + at++].result)},
	                        1};

	for (uint32_t distance = 0; distance < MAX_DISTANCE; distance++) {
		if (at < block->op_count) {
			follow_copies(&copies, &ir->ops.items[block->first_op + at++]);
			continue;
		}
		if (tests_null(block, &copies))
			return block;
		if (block->ending == XDPB_IR_JUMP)
			block = block->next[0];
		else if (block->ending == XDPB_IR_BRANCH && shares != NULL)
			block = block->next[shares[(size_t)2 * block->id + 1] >
			                    shares[(size_t)2 * block->id]];
		else
			break;
		at = 0;
	}
	return NULL;
}
