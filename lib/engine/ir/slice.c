/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The slice is the program without its effects, ending wherever no far lookup can follow. It stays
 * safe because it accesses memory only on paths that the analysis allowed for: the analysis knows
 * nothing of what packets and maps hold, and a helper that is left out yields a result that it
 * could have had.
 */
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/ir/ir.h"

enum {
	/* Each round removes one level of branches that no longer decide anything. */
	PRUNING_ROUNDS = 6,
	MAX_REMOVALS = 16,
	/* Near the middle of 32 bits, and so are its remainders by 100, 256, 1,000 and 1,024. */
	ORDINARY_NUMBER = 0x7655a599,
};

static bool
is_far(const struct xdpb_ir_op *op)
{
	return op->call != NULL && op->call->is_far;
}

static bool
only_reads(const struct xdpb_ir_call *call)
{
	return call->helper->intrinsic == XDPB_INTRINSIC_PACKET_LENGTH ||
	       (call->helper->intrinsic == XDPB_INTRINSIC_LOAD_BYTES &&
	        call->args[2].kind == XDPB_IR_IN_STACK);
}

static void
make_constant(struct xdpb_ir_op *op, uint64_t value)
{
	*op = (struct xdpb_ir_op){.code = XDPB_IR_MOVE,
	                          .width = 64,
	                          .result = op->result,
	                          .a = xdpb_ir_constant(value)};
}

/*
 * The result must be a likely one, or the slice takes another way than the packet will. A time of
 * 0 would seem to be past every timeout, and a random number of 0 would have every packet sampled.
 */
static void
guess_result(struct xdpb_ir_op *op)
{
	const struct xdpb_helper *helper = op->call->helper;

	if (helper->last_result != 0 && op->result != XDPB_IR_NO_VARIABLE)
		*op = (struct xdpb_ir_op){.code = XDPB_IR_LOAD,
		                          .width = 64,
		                          .space = XDPB_IR_SPACE_RUN,
		                          .result = op->result,
		                          .a = xdpb_ir_in_run(helper->last_result)};
	else if (helper->flags & XDPB_HELPER_USES_RANDOM)
		make_constant(op, ORDINARY_NUMBER);
	else
		make_constant(
			op, (uint64_t)RTE_MIN(RTE_MAX(helper->result.min, 0), helper->result.max));
}

static bool
looks_up(const struct xdpb_ir *ir, const struct xdpb_map *map)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		for (uint32_t at = 0; !block->is_cold && at < block->op_count; at++) {
			const struct xdpb_ir_call *call = ir->ops.items[block->first_op + at].call;

			if (call != NULL && call->role == XDPB_IR_CALL_LOOKUP && call->map == map)
				return true;
		}
	}
	return false;
}

/* Its key is probably that of a lookup, if the program has any in the map. Else it becomes one. */
static bool
prefetch_for_update(const struct xdpb_ir *program, struct xdpb_ir_call *call)
{
	if (call->role != XDPB_IR_CALL_UPDATE || !call->is_far || call->update_shape == NULL ||
	    (!call->owns_site &&
	     (xdpb_ir_site_of(call) != XDPB_MAX_SITES || looks_up(program, call->map))))
		return false;
	call->role = XDPB_IR_CALL_LOOKUP;
	call->shape = call->update_shape;
	call->arg_count = call->key_arg + 1;
	call->read_size[call->key_arg + 1] = 0;
	call->supposes_miss = true; /* which reads as an update's success */
	return true;
}

/* False if the slice cannot go past the call. */
static bool
disarm_call(const struct xdpb_ir *program, struct xdpb_ir_op *op, bool is_chained)
{
	const struct xdpb_ir_call *call = op->call;

	/* It finds the target, and only counts in the struct xdpb_run. */
	if (call->helper != NULL && call->helper->intrinsic == XDPB_INTRINSIC_TAIL_CALL)
		return is_chained;
	if (call->role == XDPB_IR_CALL_ADJUST_META && is_chained)
		return true;
	if (xdpb_ir_moves_head(call) || call->role == XDPB_IR_CALL_MAKE_META ||
	    prefetch_for_update(program, op->call))
		return true;
	if (call->role == XDPB_IR_CALL_FETCH_ADD) {
		make_constant(op, 0);
		return true;
	}
	if (call->role == XDPB_IR_CALL_LOOKUP) {
		/* An LRU's own lookup would count as a use. */
		if (call->shape == NULL &&
		    (call->map == NULL || xdpb_map_type_has(call->map->def.type, XDPB_MAP_LRU)))
			return false;
		op->call->is_pure = !call->is_far;
		return true;
	}
	if (call->helper == NULL || call->returns_pointer)
		return false;
	if (call->helper->expect != NULL) {
		op->call->function = (uintptr_t)call->helper->expect;
		op->call->is_far = true;
	} else if (!only_reads(call)) {
		guess_result(op);
	}
	return true;
}

static void
end_here(struct xdpb_ir_block *block)
{
	block->ending = XDPB_IR_RETURN;
	block->a = block->b = xdpb_ir_constant(0);
}

static void
use_shadow(const struct xdpb_ir *slice, struct xdpb_ir_op *op)
{
	const uint32_t offset = op->shadow - 1U;

	if (op->shadow == 0 || (slice->read_shadow >> offset / 8 & 1) == 0)
		return;

	const struct xdpb_ir_operand place =
		xdpb_ir_in_stack(slice->stack_size - xdpb_ir_shadow_size(slice) + offset);
	if (op->code == XDPB_IR_CALL) {
		op->call->args[op->call->key_arg] = place;
		op->call->read_size[op->call->key_arg] = (uint16_t)op->call->shape->key_size;
	} else {
		op->a = place;
		op->offset = 0;
		op->space = XDPB_IR_SPACE_STACK;
	}
}

/* Whether the block has loaded what it stores there. No key is likely to come from a counter. */
static bool
is_counter(const struct xdpb_ir_op *first, const struct xdpb_ir_op *store)
{
	for (const struct xdpb_ir_op *op = first; op != store; op++)
		if (op->code == XDPB_IR_LOAD && op->scratch != NULL &&
		    op->scratch == store->scratch && op->a.kind == store->a.kind &&
		    op->a.value == store->a.value && op->offset == store->offset)
			return true;
	return false;
}

static bool
keeps_store(const struct xdpb_ir_op *first, const struct xdpb_ir_op *store, bool is_chained)
{
	return store->space == XDPB_IR_SPACE_STACK ||
	       (is_chained &&
	        (store->is_in_frame || (store->scratch != NULL && !is_counter(first, store))));
}

/* True if the block has a far lookup, or a tail call that is kept. */
static bool
disarm(const struct xdpb_ir *program, struct xdpb_ir *slice, struct xdpb_ir_block *block,
       bool is_chained)
{
	bool has_far = false;

	if (block->is_cold) {
		block->op_count = 0;
		end_here(block);
	}
	for (uint32_t i = 0; i < block->op_count; i++) {
		struct xdpb_ir_op *op = &slice->ops.items[block->first_op + i];

		use_shadow(slice, op);
		/* Where a store may go to the stack or elsewhere, the analysis allows for either.
		 */
		if (op->code == XDPB_IR_ATOMIC_ADD || op->code == XDPB_IR_SUM ||
		    (op->code == XDPB_IR_STORE && !keeps_store(op - i, op, is_chained))) {
			make_constant(op, 0);
		} else if (op->code == XDPB_IR_CALL && !disarm_call(program, op, is_chained)) {
			block->op_count = i;
			end_here(block);
			if (op->call->role == XDPB_IR_CALL_NESTED) {
				block->ending = XDPB_IR_TAIL_CALL;
				block->a = op->call->args[1];
			}
			break;
		}
		has_far |= is_far(op);
	}
	if (block->ending == XDPB_IR_TAIL_CALL && is_chained)
		return true;
	if (xdpb_ir_successors(block) == 0)
		end_here(block);
	return has_far;
}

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
				make_constant(op, 0);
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
		end_here(block);
		if (end != NULL) {
			block->ending = XDPB_IR_JUMP;
			block->next[0] = end;
		} else {
			end = block;
		}
	}
}

/* Whether it does no harm with any values in the variables, given the slice's reach. */
static bool
is_always_safe(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_CALL &&
	    (xdpb_ir_moves_head(op->call) || op->call->role == XDPB_IR_CALL_MAKE_META))
		return true;
	if (op->code == XDPB_IR_CALL)
		return op->call->role == XDPB_IR_CALL_LOOKUP &&
		       (op->call->has_cpu_map ||
		        (op->call->map != NULL &&
		         op->call->args[op->call->key_arg - 1].kind == XDPB_IR_CONSTANT)) &&
		       op->call->args[op->call->key_arg].kind == XDPB_IR_IN_STACK;
	if (op->code == XDPB_IR_LOAD || op->code == XDPB_IR_STORE)
		return op->is_at_data || op->is_harmless || op->a.kind == XDPB_IR_IN_STACK ||
		       op->a.kind == XDPB_IR_IN_RUN;
	return op->b.kind == XDPB_IR_CONSTANT ||
	       (op->code != XDPB_IR_DIV && op->code != XDPB_IR_MOD && op->code != XDPB_IR_LSH &&
	        op->code != XDPB_IR_RSH && op->code != XDPB_IR_ARSH);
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
			block->ending = XDPB_IR_JUMP;
			block->next[0] = block->next[usual];
			block->a = block->b = xdpb_ir_constant(0);
			removed = true;
		}

		bool is_safe = xdpb_ir_successors(block) != 0 || block->ending == XDPB_IR_RETURN;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			is_safe &= safe[block->next[edge]->id];
		for (uint32_t op = 0; op < block->op_count; op++)
			is_safe &= is_always_safe(&slice->ops.items[block->first_op + op]);
		safe[i] = is_safe;
	}
	return removed;
}

static bool
is_end(const struct xdpb_ir_block *block)
{
	return block->op_count == 0 && block->ending == XDPB_IR_RETURN;
}

/* By the profile, if there is one, that is not what most packets do. */
static bool
ends_when_found(const struct xdpb_ir_block *test)
{
	const unsigned int found = test->condition == BPF_JNE;

	return is_end(test->next[found]) && test->weights[found] <= test->weights[!found];
}

/* Without a profile, takes the exits from a test for NULL on, up to the first fork, as rare. */
static void
suppose_hit(struct xdpb_ir *slice, const struct xdpb_ir_block *test)
{
	struct xdpb_ir_block *block = slice->blocks.items[test->id];

	while (block->ending == XDPB_IR_BRANCH &&
	       is_end(block->next[0]) != is_end(block->next[1])) {
		const unsigned int onward = is_end(block->next[0]);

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
				make_constant(op, 0);
			else if (is_chained && !op->call->is_far)
				suppose_hit(slice, test);
		}
	}
}

static int
copy(const struct xdpb_ir *ir, struct xdpb_ir *slice)
{
	struct xdpb_ir_block *blocks =
		XDPB_ARENA_NEW(&slice->arena, struct xdpb_ir_block, ir->blocks.count);

	if (blocks == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		blocks[i] = *ir->blocks.items[i];
		for (unsigned int edge = 0; edge < xdpb_ir_successors(&blocks[i]); edge++)
			blocks[i].next[edge] = &blocks[blocks[i].next[edge]->id];
		if (!XDPB_PUSH(&slice->blocks, &blocks[i]))
			return -ENOMEM;
	}
	for (uint32_t i = 0; i < ir->ops.count; i++) {
		struct xdpb_ir_op op = ir->ops.items[i];

		/* Pruning writes into calls, and another engine may yet need the program's. */
		if (op.call != NULL) {
			op.call = XDPB_ARENA_NEW(&slice->arena, struct xdpb_ir_call, 1);
			if (op.call == NULL)
				return -ENOMEM;
			*op.call = *ir->ops.items[i].call;
		}
		if (!XDPB_PUSH(&slice->ops, op))
			return -ENOMEM;
	}
	return 0;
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

static int
make_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice, bool is_chained)
{
	*slice = (struct xdpb_ir){
		.name = ir->name,
		.variable_count = ir->variable_count,
		.stack_size = ir->stack_size + xdpb_ir_shadow_size(ir),
		.read_shadow = ir->read_shadow,
		.exposes_all = ir->exposes_all,
		.zeroes_stack = ir->zeroes_stack,
		.needs = ir->needs,
	};
	memcpy(slice->exposed, ir->exposed, sizeof(slice->exposed));

	bool *useful = XDPB_ARENA_NEW(&slice->arena, bool, ir->blocks.count);
	int err = useful != NULL ? copy(ir, slice) : -ENOMEM;
	if (err != 0)
		return err;
	for (uint32_t i = 0; i < slice->blocks.count; i++)
		useful[i] = disarm(ir, slice, slice->blocks.items[i], is_chained);
	cut_off_the_rest(slice, useful);
	if (!useful[0]) {
		slice->blocks.count = 0;
		return 0;
	}
	for (unsigned int round = 0, removals = 0; round < PRUNING_ROUNDS && err == 0; round++) {
		slice->blocks.items[0]->op_count = 0;
		err = xdpb_ir_prune(slice);
		if (err == 0 && round == 0)
			suppose_outcomes(slice, is_chained);
		if (err == 0 && is_chained && round + 1 < PRUNING_ROUNDS)
			remove_unread_stores(slice, useful);
		if (err == 0 && removals < MAX_REMOVALS && round + 1 < PRUNING_ROUNDS &&
		    remove_rare_exits(slice, useful)) {
			removals++;
			round = 0;
		}
	}
	slice->reach = reach_of(slice);
	return err;
}

int
xdpb_ir_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice)
{
	return make_slice(ir, slice, false);
}

int
xdpb_ir_chained_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice)
{
	return make_slice(ir, slice, true);
}
