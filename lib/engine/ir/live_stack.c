/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ir/live_stack.h"

#include <string.h>

#include "engine/ir/shorten.h"

static size_t
word_count(const struct xdpb_ir *ir)
{
	return (ir->stack_size + 63) / 64;
}

static bool
is_in_stack(const struct xdpb_ir *ir, struct xdpb_ir_operand place, uint32_t bytes)
{
	return place.kind == XDPB_IR_IN_STACK && xdpb_ir_is_in_stack(ir, place.value, bytes);
}

static void
mark(const struct xdpb_ir *ir, uint64_t *bits, struct xdpb_ir_operand place, uint32_t bytes,
     bool live)
{
	if (!is_in_stack(ir, place, bytes))
		return;
	for (uint64_t at = place.value; at < place.value + bytes; at++)
		bits[at / 64] = (bits[at / 64] & ~(UINT64_C(1) << at % 64)) | (uint64_t)live
		                                                                      << at % 64;
}

/* Where all is exposed, keeping track of a whole stack is not worth it. */
static void
mark_exposed(const struct xdpb_ir *ir, uint64_t *bits, const struct xdpb_ir_op *op)
{
	const bool is_lookup = op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP &&
	                       op->call->read_size[op->call->key_arg] == 0;
	const bool is_load = op->code == XDPB_IR_LOAD && op->space == XDPB_IR_SPACE_STACK &&
	                     op->a.kind == XDPB_IR_VARIABLE;

	if ((!is_lookup && !is_load) || ir->exposes_all)
		return;
	for (uint32_t slot = 0; slot < ir->stack_size / 8; slot++)
		if (xdpb_ir_is_exposed(ir, slot))
			bits[slot / 8] |= UINT64_C(0xff) << slot % 8 * 8;
}

static void
step_back(const struct xdpb_ir *ir, uint64_t *live, const struct xdpb_ir_op *op)
{
	mark_exposed(ir, live, op);
	if (op->code == XDPB_IR_LOAD || op->code == XDPB_IR_STORE)
		mark(ir, live, op->a, op->width / 8, op->code == XDPB_IR_LOAD);
	for (unsigned int arg = 0; op->code == XDPB_IR_CALL && arg < XDPB_MAX_ARGS; arg++)
		mark(ir, live, op->call->args[arg], op->call->read_size[arg], true);
}

const uint64_t *
xdpb_live_stack_at(const struct xdpb_ir *ir, const uint64_t *all, const struct xdpb_ir_block *block)
{
	return &all[block->id * word_count(ir)];
}

/* Gives those where the block ends, in a spare row after the blocks' own. */
static uint64_t *
find_at_end(const struct xdpb_ir *ir, uint64_t *all, const struct xdpb_ir_block *block)
{
	uint64_t *live = &all[ir->blocks.count * word_count(ir)];

	memset(live, 0, word_count(ir) * sizeof(*live));
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		for (size_t i = 0; i < word_count(ir); i++)
			live[i] |= xdpb_live_stack_at(ir, all, block->next[edge])[i];
	return live;
}

uint64_t *
xdpb_live_stack_find(const struct xdpb_ir *ir, struct xdpb_arena *arena)
{
	const size_t words = word_count(ir);
	uint64_t *all = XDPB_ARENA_NEW(arena, uint64_t, (ir->blocks.count + 1) * words);

	for (bool grew = all != NULL; grew;) {
		grew = false;
		for (uint32_t i = ir->blocks.count; i-- > 0;) {
			const struct xdpb_ir_block *block = ir->blocks.items[i];
			uint64_t *live = find_at_end(ir, all, block);

			for (uint32_t at = block->op_count; at-- > 0;)
				step_back(ir, live, &ir->ops.items[block->first_op + at]);
			grew |= memcmp(&all[i * words], live, words * sizeof(*live)) != 0;
			memcpy(&all[i * words], live, words * sizeof(*live));
		}
	}
	return all;
}

bool
xdpb_live_stack_meets(const struct xdpb_ir *ir, const uint64_t *live,
                      const struct xdpb_ir_op *store)
{
	bool meets = !is_in_stack(ir, store->a, store->width / 8);

	for (uint32_t i = 0; !meets && i < store->width / 8U; i++)
		meets = xdpb_bit_is_set(live, (uint32_t)store->a.value + i);
	return meets;
}

void
xdpb_live_stack_drop_stores(struct xdpb_ir *ir, uint64_t *all)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];
		uint64_t *live = find_at_end(ir, all, block);

		for (uint32_t at = block->op_count; at-- > 0;) {
			struct xdpb_ir_op *op = &ir->ops.items[block->first_op + at];

			if (op->code == XDPB_IR_STORE && !xdpb_live_stack_meets(ir, live, op) &&
			    !xdpb_ir_is_exposed(ir, op->a.value / 8))
				xdpb_ir_make_constant(op, 0);
			step_back(ir, live, op);
		}
	}
}
