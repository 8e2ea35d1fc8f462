/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A loop over rules or options may take more turns than a slice has, and decides only whether the
 * packet goes on. So the slice supposes that it does, and leaves the loop out.
 */
#include <string.h>

#include "engine/ir/live_stack.h"
#include "engine/ir/shorten.h"

/* The blocks from `head` to `latch` that are marked. */
struct loop {
	uint32_t head;
	uint32_t latch;
	bool *members;
};

static bool
is_member(const struct loop *loop, const struct xdpb_ir_block *block)
{
	return block->id >= loop->head && block->id <= loop->latch && loop->members[block->id];
}

/* Marks the blocks that lead back to the head. */
static void
find_members(const struct xdpb_ir *slice, const struct loop *loop)
{
	for (uint32_t i = loop->latch + 1; i-- > loop->head;) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		loop->members[i] = false;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			loop->members[i] |=
				block->next[edge]->id == loop->head ||
				(block->next[edge]->id > i && is_member(loop, block->next[edge]));
	}
}

/*
 * In tuned code an edge may go back to another version of its loop, which never leads to it again.
 * What follows such blocks relies on constants that the head does not have.
 */
static void
keep_those_reached(const struct xdpb_ir *slice, const struct loop *loop, bool *reached)
{
	memset(&reached[loop->head], 0, (loop->latch + 1 - loop->head) * sizeof(*reached));
	reached[loop->head] = true;
	for (uint32_t i = loop->head; i <= loop->latch; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		loop->members[i] &= reached[i];
		for (unsigned int edge = 0; loop->members[i] && edge < xdpb_ir_successors(block);
		     edge++)
			reached[block->next[edge]->id] = true;
	}
}

/* Later code may be safe only with what the operation leaves, such as a pointer that it spills. */
static bool
is_needed(const struct xdpb_ir *slice, const struct xdpb_ir_op *op, const uint64_t *live_stack,
          const struct xdpb_ir_block *after)
{
	if (op->call != NULL && (op->call->is_far || xdpb_ir_moves_packet(op)))
		return true;
	if (op->code != XDPB_IR_STORE || op->a.kind != XDPB_IR_IN_STACK)
		return op->result != XDPB_IR_NO_VARIABLE &&
		       xdpb_bit_is_set(after->live, op->result);
	return xdpb_live_stack_meets(slice, xdpb_live_stack_at(slice, live_stack, after), op);
}

/* Whether it gives nothing to the block after it or to look-ahead. */
static bool
only_walks(const struct xdpb_ir *slice, const struct loop *loop, const uint64_t *live_stack,
           const struct xdpb_ir_block *after)
{
	for (uint32_t i = loop->head; i <= loop->latch; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		if (!loop->members[i])
			continue;
		if (block->guards_lifetime)
			return false;
		for (uint32_t at = 0; at < block->op_count; at++) {
			const struct xdpb_ir_op *op = &slice->ops.items[block->first_op + at];

			if (is_needed(slice, op, live_stack, after))
				return false;
		}
	}
	return true;
}

/* Where the last of its ways out leads that does not end the slice, or NULL. */
static struct xdpb_ir_block *
find_usual_exit(const struct xdpb_ir *slice, const struct loop *loop)
{
	for (uint32_t i = loop->latch + 1; i-- > loop->head;) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (unsigned int edge = 0; loop->members[i] && edge < xdpb_ir_successors(block);
		     edge++)
			if (block->next[edge]->id > i && !is_member(loop, block->next[edge]) &&
			    !xdpb_ir_is_end(block->next[edge]))
				return block->next[edge];
	}
	return NULL;
}

bool
xdpb_ir_skip_list(struct xdpb_ir *slice, const bool *safe, const uint64_t *live_stack, bool *marks)
{
	for (uint32_t i = slice->blocks.count; i-- > 0;) {
		const struct xdpb_ir_block *latch = slice->blocks.items[i];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(latch); edge++) {
			struct xdpb_ir_block *head = latch->next[edge];
			const struct loop loop = {head->id, i, marks};

			if (head->id > i)
				continue;
			find_members(slice, &loop);
			keep_those_reached(slice, &loop, &marks[slice->blocks.count]);

			struct xdpb_ir_block *after = find_usual_exit(slice, &loop);
			if (after != NULL && safe[after->id] &&
			    only_walks(slice, &loop, live_stack, after)) {
				head->op_count = 0;
				xdpb_ir_jump_to(head, after);
				return true;
			}
		}
	}
	return false;
}
