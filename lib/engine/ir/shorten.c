/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ir/shorten.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "engine/ir/live_stack.h"

enum {
	/* Each round removes one level of branches that no longer decide anything. */
	PRUNING_ROUNDS = 6,
	MAX_REMOVALS = 16,
};

static bool
leads_to_marked(const struct xdpb_ir_block *block, const bool *marks)
{
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		if (marks[block->next[edge]->id])
			return true;
	return false;
}

/* Marks all blocks that can reach a marked one. */
static void
mark_predecessors(const struct xdpb_ir *slice, bool *marks)
{
	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t i = slice->blocks.count; i-- > 0;)
			if (!marks[i] && leads_to_marked(slice->blocks.items[i], marks))
				grew = marks[i] = true;
	}
}

static bool
may_read_frame(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_CALL)
		return op->call->role == XDPB_IR_CALL_LOOKUP &&
		       op->call->args[op->call->key_arg].kind != XDPB_IR_IN_STACK;
	return op->code == XDPB_IR_LOAD &&
	       (op->space == XDPB_IR_SPACE_PACKET || op->space == XDPB_IR_SPACE_ANY);
}

/* A store into the frame costs the engine a copy of it. */
static void
remove_unread_stores(struct xdpb_ir *slice, bool *reads)
{
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		reads[i] = block->ending == XDPB_IR_TAIL_CALL;
		for (uint32_t at = 0; at < block->op_count; at++)
			reads[i] |= may_read_frame(&slice->ops.items[block->first_op + at]);
	}
	mark_predecessors(slice, reads);
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];
		bool is_read = block->ending == XDPB_IR_TAIL_CALL || leads_to_marked(block, reads);

		for (uint32_t at = block->op_count; at-- > 0 && !is_read;) {
			struct xdpb_ir_op *op = &slice->ops.items[block->first_op + at];

			is_read = may_read_frame(op);
			if (op->is_in_frame)
				xdpb_ir_make_constant(op, 0);
		}
	}
}

/* `useful` starts as the blocks with a far lookup, and ends as all that can reach one. */
static void
cut_off_the_rest(struct xdpb_ir *slice, bool *useful)
{
	struct xdpb_ir_block *end = NULL;

	mark_predecessors(slice, useful);
	for (uint32_t i = slice->blocks.count; i-- > 0;) {
		struct xdpb_ir_block *block = slice->blocks.items[i];

		if (useful[i])
			continue;
		block->op_count = 0;
		xdpb_ir_end_here(block);
		if (end != NULL)
			xdpb_ir_jump_to(block, end);
		else
			end = block;
	}
}

/* Whether it does no harm with any values in the variables, given the slice's reach. */
static bool
is_always_safe(const struct xdpb_ir *slice, const struct xdpb_ir_op *op)
{
	const bool is_checked = slice->checks_reads && xdpb_ir_can_check(op);

	if (op->code == XDPB_IR_CALL &&
	    (xdpb_ir_moves_head(op->call) || op->call->role == XDPB_IR_CALL_MAKE_META))
		return true;
	if (op->code == XDPB_IR_CALL)
		return op->call->role == XDPB_IR_CALL_LOOKUP &&
		       (op->call->has_cpu_map ||
		        (op->call->map != NULL &&
		         op->call->args[op->call->key_arg - 1].kind == XDPB_IR_CONSTANT)) &&
		       (is_checked || op->call->args[op->call->key_arg].kind == XDPB_IR_IN_STACK);
	if (op->code == XDPB_IR_LOAD || op->code == XDPB_IR_STORE)
		return is_checked || op->is_at_data || op->is_harmless ||
		       op->a.kind == XDPB_IR_IN_STACK || op->a.kind == XDPB_IR_IN_RUN;
	return slice->checks_reads || !xdpb_ir_needs_range(op);
}

/*
 * A branch that nearly always goes one way is needed only to protect what follows. Without it, all
 * that computed its condition may go too. True if one was removed.
 */
static bool
remove_rare_exits(struct xdpb_ir *slice, bool *safe)
{
	bool removed = false;

	memset(safe, 0, slice->blocks.count * sizeof(*safe));
	for (uint32_t i = slice->blocks.count; i-- > 0;) {
		struct xdpb_ir_block *block = slice->blocks.items[i];
		const unsigned int usual = block->weights[1] == XDPB_IR_CERTAIN;

		if (block->ending == XDPB_IR_BRANCH && !block->guards_lifetime &&
		    block->weights[usual] == XDPB_IR_CERTAIN && safe[block->next[usual]->id]) {
			xdpb_ir_jump_to(block, block->next[usual]);
			removed = true;
		}

		bool is_safe = xdpb_ir_successors(block) != 0 || block->ending == XDPB_IR_RETURN;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			is_safe &= safe[block->next[edge]->id];
		for (uint32_t op = 0; op < block->op_count; op++)
			is_safe &= is_always_safe(slice, &slice->ops.items[block->first_op + op]);
		safe[i] = is_safe;
	}
	return removed;
}

/* By the profile, if there is one, that is not what most packets do. */
static bool
ends_when_found(const struct xdpb_ir_block *test)
{
	const unsigned int found = test->condition == BPF_JNE;

	return xdpb_ir_is_end(test->next[found]) && test->weights[found] <= test->weights[!found];
}

/* Without a profile, takes the exits from a test for NULL on, up to the first fork, as rare. */
static void
suppose_hit(struct xdpb_ir *slice, const struct xdpb_ir_block *test)
{
	struct xdpb_ir_block *block = slice->blocks.items[test->id];

	while (block->ending == XDPB_IR_BRANCH &&
	       xdpb_ir_is_end(block->next[0]) != xdpb_ir_is_end(block->next[1])) {
		const unsigned int onward = xdpb_ir_is_end(block->next[0]);

		if (block->next[onward]->id <= block->id)
			break;
		block->weights[onward] = XDPB_IR_CERTAIN;
		block = block->next[onward];
	}
}

/* A lookup in a blocklist, or in a list of services, costs more than the prefetches it spares. */
static void
suppose_outcomes(struct xdpb_ir *slice, bool is_chained)
{
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (uint32_t at = 0; at < block->op_count; at++) {
			struct xdpb_ir_op *op = &slice->ops.items[block->first_op + at];

			if (op->code != XDPB_IR_CALL || op->call->role != XDPB_IR_CALL_LOOKUP)
				continue;

			const struct xdpb_ir_block *test =
				xdpb_ir_find_null_test(slice, NULL, block, at);
			if (test == NULL)
				continue;
			if (ends_when_found(test) && op->call->is_far)
				op->call->supposes_miss = true;
			else if (ends_when_found(test))
				xdpb_ir_make_constant(op, 0);
			else if (is_chained && !op->call->is_far)
				suppose_hit(slice, test);
		}
	}
}

/* Returns 1 if a branch or a loop has gone, 0 if at most stores have, or -ENOMEM. */
static int
remove_more(struct xdpb_ir *slice, bool *safe, bool may_skip)
{
	struct xdpb_arena arena = {0};
	uint64_t *live_stack = xdpb_live_stack_find(slice, &arena);
	bool *marks = XDPB_ARENA_NEW(&arena, bool, (size_t)2 * slice->blocks.count);
	int result = -ENOMEM;

	if (live_stack != NULL && marks != NULL) {
		xdpb_live_stack_drop_stores(slice, live_stack);
		result = may_skip && (remove_rare_exits(slice, safe) ||
		                      xdpb_ir_skip_list(slice, safe, live_stack, marks));
	}
	xdpb_arena_free(&arena);
	return result;
}

static uint32_t
reach_of(const struct xdpb_ir *slice)
{
	uint32_t reach = 0;

	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			if (slice->ops.items[at].is_at_data)
				reach = RTE_MAX(reach, slice->ops.items[at].offset +
				                               slice->ops.items[at].width / 8U);
	}
	return reach;
}

int
xdpb_ir_shorten_slice(struct xdpb_ir *slice, bool *useful, bool is_chained)
{
	unsigned int removals = 0;
	int err = 0;

	slice->checks_reads = !is_chained;
	cut_off_the_rest(slice, useful);
	if (!useful[0]) {
		slice->blocks.count = 0;
		return 0;
	}
	for (unsigned int round = 0;; round++) {
		slice->blocks.items[0]->op_count = 0;
		err = xdpb_ir_prune(slice);
		if (err != 0 || round + 1 == PRUNING_ROUNDS)
			break;
		if (round == 0)
			suppose_outcomes(slice, is_chained);
		if (is_chained)
			remove_unread_stores(slice, useful);

		const int removed = remove_more(slice, useful, removals < MAX_REMOVALS);
		if (removed < 0)
			return removed;
		if (removed != 0) {
			removals++;
			round = 0;
		}
	}
	slice->checks_reads &= removals != 0;
	slice->reach = reach_of(slice);
	return err;
}
