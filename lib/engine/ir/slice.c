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
#include "engine/ir/shorten.h"

enum {
	/* Near the middle of 32 bits, and so are its remainders by 100, 256, 1,000 and 1,024. */
	ORDINARY_NUMBER = 0x7655a599,
};

struct slicing {
	const struct xdpb_ir *program;
	uint32_t block; /* that is being disarmed */
	uint32_t at;    /* likewise its operation */
	bool is_chained;
	bool *marks; /* room for one for each block */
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

static bool
can_guess(const struct xdpb_ir_call *call)
{
	return call->helper->guess != NULL &&
	       ((call->helper->args[0].flags & XDPB_ARG_WRITTEN) == 0 ||
	        call->args[1].kind == XDPB_IR_IN_STACK);
}

/*
 * The result must be a likely one, or the slice takes another way than the packet will. A time of
 * 0 would seem to be past every timeout, and a random number of 0 would have every packet sampled.
 */
static void
guess_result(struct xdpb_ir_op *op)
{
	const struct xdpb_helper *helper = op->call->helper;

	if (helper->likely_result != 0 && op->result != XDPB_IR_NO_VARIABLE)
		*op = (struct xdpb_ir_op){.code = XDPB_IR_LOAD,
		                          .width = 64,
		                          .space = XDPB_IR_SPACE_RUN,
		                          .result = op->result,
		                          .a = xdpb_ir_in_run(helper->likely_result)};
	else if (helper->flags & XDPB_HELPER_USES_RANDOM)
		xdpb_ir_make_constant(op, ORDINARY_NUMBER);
	else
		xdpb_ir_make_constant(
			op, (uint64_t)RTE_MIN(RTE_MAX(helper->result.min, 0), helper->result.max));
}

/* Whether some way leads to the update from a lookup in its map, without a store into its key. */
static bool
follows_lookup(const struct slicing *slicing, const struct xdpb_ir_call *update)
{
	const struct xdpb_ir *ir = slicing->program;
	bool *leads = slicing->marks; /* from the block's start */

	for (uint32_t i = slicing->block + 1; i-- > 0;) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		leads[i] = i == slicing->block;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			leads[i] |= block->next[edge]->id > i &&
			            block->next[edge]->id <= slicing->block &&
			            leads[block->next[edge]->id];
		for (uint32_t at = i == slicing->block ? slicing->at : block->op_count;
		     leads[i] && at-- > 0;) {
			const struct xdpb_ir_op *op = &ir->ops.items[block->first_op + at];

			if (op->call != NULL && op->call->role == XDPB_IR_CALL_LOOKUP &&
			    op->call->map == update->map)
				return true;
			leads[i] = !xdpb_ir_writes_key(op, update->args[update->key_arg],
			                               update->update_shape->key_size);
		}
	}
	return false;
}

/* It becomes a lookup, unless its key is probably that of one. */
static bool
prefetch_for_update(const struct slicing *slicing, struct xdpb_ir_call *call)
{
	if (call->role != XDPB_IR_CALL_UPDATE || !call->is_far || call->update_shape == NULL ||
	    (!call->owns_site &&
	     (xdpb_ir_site_of(call) != XDPB_MAX_SITES || follows_lookup(slicing, call))))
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
disarm_call(const struct slicing *slicing, struct xdpb_ir_op *op)
{
	const bool is_chained = slicing->is_chained;
	const struct xdpb_ir_call *call = op->call;

	/* It finds the target, and only counts in the struct xdpb_run. */
	if (call->helper != NULL && call->helper->intrinsic == XDPB_INTRINSIC_TAIL_CALL)
		return is_chained;
	if (call->role == XDPB_IR_CALL_ADJUST_META && is_chained)
		return true;
	if (xdpb_ir_moves_head(call) || call->role == XDPB_IR_CALL_MAKE_META ||
	    prefetch_for_update(slicing, op->call))
		return true;
	if (call->role == XDPB_IR_CALL_FETCH_ADD) {
		xdpb_ir_make_constant(op, 0);
		return true;
	}
	if (call->role == XDPB_IR_CALL_LOOKUP) {
		/* An LRU's own lookup would count as a use. */
		if (call->shape == NULL && !call->is_in_array &&
		    (call->map == NULL || xdpb_map_type_has(call->map->def.type, XDPB_MAP_LRU)))
			return false;
		op->call->is_pure = !call->is_far;
		return true;
	}
	if (call->helper != NULL && can_guess(call)) {
		op->call->function = (uintptr_t)call->helper->guess;
		op->call->is_pure = call->returns_pointer;
		return true;
	}
	if (call->helper == NULL || call->returns_pointer)
		return false;
	if (call->helper->expect != NULL &&
	    (call->map == NULL || xdpb_map_prefetch_pays(call->map))) {
		op->call->function = (uintptr_t)call->helper->expect;
		op->call->is_far = true;
	} else if (!only_reads(call)) {
		guess_result(op);
	}
	return true;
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
disarm(struct slicing *slicing, struct xdpb_ir *slice)
{
	struct xdpb_ir_block *block = slice->blocks.items[slicing->block];
	const bool is_chained = slicing->is_chained;
	bool has_far = false;

	if (block->is_cold) {
		block->op_count = 0;
		xdpb_ir_end_here(block);
	}
	if (block->guards_budget)
		xdpb_ir_jump_to(block, block->next[0]);
	for (uint32_t i = 0; i < block->op_count; i++) {
		struct xdpb_ir_op *op = &slice->ops.items[block->first_op + i];

		slicing->at = i;
		use_shadow(slice, op);
		/* Where a store may go to the stack or elsewhere, the analysis allows for either.
		 */
		if (op->code == XDPB_IR_ATOMIC_ADD || op->code == XDPB_IR_SUM ||
		    (op->code == XDPB_IR_STORE && !keeps_store(op - i, op, is_chained))) {
			xdpb_ir_make_constant(op, 0);
		} else if (op->code == XDPB_IR_CALL && !disarm_call(slicing, op)) {
			block->op_count = i;
			xdpb_ir_end_here(block);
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
		xdpb_ir_end_here(block);
	return has_far;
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

	bool *useful = XDPB_ARENA_NEW(&slice->arena, bool, (size_t)2 * ir->blocks.count);
	int err = useful != NULL ? copy(ir, slice) : -ENOMEM;
	if (err != 0)
		return err;
	for (uint32_t i = 0; i < slice->blocks.count; i++)
		useful[i] = disarm(
			&(struct slicing){ir, i, 0, is_chained, &useful[ir->blocks.count]}, slice);
	return xdpb_ir_shorten_slice(slice, useful, is_chained);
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
