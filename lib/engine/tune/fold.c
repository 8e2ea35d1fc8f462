/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/fold.h"

#include <rte_common.h>

#include "engine/tune/profile.h"
#include "engine/tune/value_use.h"

enum {
	MAX_HEADER_OFFSET = 256,
	MAX_STACK_TURNS = 64, /* for each packet, of a loop that is unrolled over the stack */
	MAX_STACK_STEPS =
		1024, /* in all, since a loop that few packets enter may be of any length */
};

/* With the helper out of the way, LLVM knows where the frame starts and ends afterwards. */
static void
write_simple_case(struct xdpb_folder *folder, const struct xdpb_ir_op *op,
                  enum xdpb_ir_call_role role, struct xdpb_ir_operand amount)
{
	struct xdpb_builder *builder = &folder->builder;
	struct xdpb_ir_call call = *op->call;

	call.role = role;
	call.args[1] = amount;

	const struct xdpb_ir_operand has_failed = xdpb_build_call(builder, &call, 64);
	builder->block->weights[0] = XDPB_IR_CERTAIN;
	xdpb_build_jump_if(builder, has_failed, BPF_JNE, xdpb_ir_constant(0),
	                   xdpb_fold_way_out(folder));
	if (op->result != XDPB_IR_NO_VARIABLE)
		xdpb_build_assign(builder, op->result, xdpb_ir_constant(0));
	xdpb_path_apply(&folder->path, op, (struct xdpb_number){.is_known = true});
	folder->cost++;
}

/* By the profile's count of the next branch. */
static bool
is_in_long_loop(const struct xdpb_folder *folder)
{
	const struct xdpb_ir_block *block = folder->block;

	while (block->ending == XDPB_IR_JUMP && block->next[0]->id > block->id)
		block = block->next[0];
	return folder->shares == NULL || block->ending != XDPB_IR_BRANCH ||
	       folder->shares[2 * block->id] + folder->shares[2 * block->id + 1] > MAX_STACK_TURNS;
}

static struct xdpb_ir_op
with_known_place(struct xdpb_folder *folder, struct xdpb_ir_op op)
{
	const struct xdpb_number address = xdpb_path_operand(&folder->path, op.a);
	const uint64_t offset = address.value + (uint64_t)op.offset;

	if ((op.code != XDPB_IR_LOAD && op.code != XDPB_IR_STORE) || op.a.kind != XDPB_IR_VARIABLE)
		return op;
	if (address.base == XDPB_BASE_DATA && offset < MAX_HEADER_OFFSET &&
	    (op.space == XDPB_IR_SPACE_PACKET || op.space == XDPB_IR_SPACE_ANY)) {
		op.space = XDPB_IR_SPACE_PACKET;
		op.a = xdpb_build_load(&folder->builder, XDPB_RUN_MEMBER(data));
		op.offset = (int16_t)offset;
		op.is_at_data = true;
		return op;
	}
	op.a = xdpb_path_place(&folder->path, op.a, op.offset, op.width / 8);
	if (op.a.kind == XDPB_IR_IN_STACK) {
		op.offset = 0;
		op.space = XDPB_IR_SPACE_STACK;
		if (!is_in_long_loop(folder) && folder->stack_steps++ < MAX_STACK_STEPS)
			folder->addresses += op.a.value;
	}
	return op;
}

/* A branch may have shown a variable's value, and the slice may skip that branch. */
static struct xdpb_ir_op
with_constants(const struct xdpb_path *path, struct xdpb_ir_op op)
{
	const struct xdpb_number a = xdpb_path_operand(path, op.a);
	const struct xdpb_number b = xdpb_path_operand(path, op.b);

	if (xdpb_number_is_constant(a)) {
		op.a = xdpb_ir_constant(a.value + (uint64_t)op.offset);
		op.offset = 0;
	}
	if (xdpb_number_is_constant(b))
		op.b = xdpb_ir_constant(b.value);
	return op;
}

static void
write_operation(struct xdpb_folder *folder, const struct xdpb_ir_op *original)
{
	struct xdpb_ir_op placed =
		with_known_place(folder, with_constants(&folder->path, *original));
	struct xdpb_ir_op *op = &placed;
	const bool is_shared_load =
		op->code == XDPB_IR_LOAD && op->a.kind != XDPB_IR_IN_STACK &&
		(op->space == XDPB_IR_SPACE_MAP || op->space == XDPB_IR_SPACE_ANY);
	const struct xdpb_number result = is_shared_load ? xdpb_fold_shared_load(folder, op)
	                                                 : xdpb_path_evaluate(&folder->path, op);

	if (xdpb_number_is_constant(result)) {
		xdpb_build_assign(&folder->builder, op->result, xdpb_ir_constant(result.value));
	} else {
		xdpb_sums_note(&folder->sums, op, &folder->builder, &folder->path);
		xdpb_scratch_note(&folder->scratch, op, &folder->path, folder->builder.ir);
		xdpb_fold_note_keys(folder, op);
		xdpb_value_use_note(folder->builder.ir, op, &folder->path);
		xdpb_build_copy(&folder->builder, op);
	}
	if (!xdpb_number_is_constant(result) &&
	    ((is_shared_load && !op->reads_shadow) || op->code == XDPB_IR_CALL ||
	     op->code == XDPB_IR_ATOMIC_ADD))
		folder->guarded = 0;
	folder->cost += !result.is_known && op->space != XDPB_IR_SPACE_STACK;
	xdpb_path_apply(&folder->path, op, result);
}

/* The simple case is the first metadata, of a constant length for which a driver leaves room. */
static void
write_meta_change(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	const struct xdpb_number delta = xdpb_path_operand(&folder->path, op->call->args[1]);
	const int64_t length = -(int64_t)(int32_t)delta.value;

	folder->has_metadata = true;
	if (!xdpb_number_is_constant(delta) || xdpb_path_meta_length(&folder->path)->is_known ||
	    folder->has_other_metadata || length <= 0 ||
	    length > RTE_MIN(RTE_PKTMBUF_HEADROOM, XDPB_HEAD_ROOM) ||
	    length % XDPB_META_ALIGNMENT != 0) {
		folder->has_other_metadata = true;
		write_operation(folder, op);
		return;
	}
	write_simple_case(folder, op, XDPB_IR_CALL_MAKE_META, xdpb_ir_constant((uint64_t)length));
	*xdpb_path_meta_length(&folder->path) =
		(struct xdpb_number){.value = (uint64_t)length, .is_known = true};
}

/* The simple case is a slice of the headers, in the first segment of nearly every packet. */
static void
write_dynptr_slice(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_builder *builder = &folder->builder;
	const struct xdpb_number whole = *xdpb_path_packet_dynptr(&folder->path);
	const struct xdpb_number dynptr = xdpb_path_operand(&folder->path, op->call->args[1]);
	const struct xdpb_number offset = xdpb_path_operand(&folder->path, op->call->args[2]);
	const struct xdpb_number length = xdpb_path_operand(&folder->path, op->call->args[4]);

	if (!whole.is_known || dynptr.base != XDPB_BASE_STACK || dynptr.value != whole.value ||
	    !xdpb_number_is_constant(offset) || offset.value >= MAX_HEADER_OFFSET ||
	    !xdpb_number_is_constant(length) || length.value - 1 >= MAX_HEADER_OFFSET ||
	    op->result == XDPB_IR_NO_VARIABLE ||
	    (folder->shares != NULL &&
	     xdpb_profile_is_hot(1 - xdpb_fold_call_shares(folder).found))) {
		write_operation(folder, op);
		return;
	}

	const struct xdpb_ir_operand start =
		xdpb_build_with(builder, xdpb_build_load(builder, XDPB_RUN_MEMBER(data)),
	                        XDPB_IR_ADD, offset.value);
	const struct xdpb_ir_operand end =
		xdpb_build_with(builder, start, XDPB_IR_ADD, length.value);
	const struct xdpb_ir_operand data_end = xdpb_build_load(builder, XDPB_RUN_MEMBER(data_end));

	builder->block->weights[0] = XDPB_IR_CERTAIN;
	xdpb_build_jump_if(builder, end, BPF_JGT, data_end, xdpb_fold_way_out(folder));
	xdpb_build_assign(builder, op->result, start);
	folder->path.cells[op->result] = (struct xdpb_number){
		.value = offset.value, .is_known = true, .base = XDPB_BASE_DATA};
	folder->cost++;
}

void
xdpb_fold_block(struct xdpb_folder *folder, const struct xdpb_ir_block *block)
{
	folder->block = block;
	for (folder->at = 0; folder->at < block->op_count; folder->at++) {
		const struct xdpb_ir_op *op =
			&folder->linked->ir.ops.items[block->first_op + folder->at];
		const uint8_t role = op->code == XDPB_IR_CALL ? op->call->role : XDPB_IR_CALL_OTHER;

		folder->builder.temporaries_used = 0;
		if (xdpb_ir_moves_packet(op))
			folder->scratch.stored.headers = 0;
		if (role == XDPB_IR_CALL_LOOKUP || role == XDPB_IR_CALL_UPDATE)
			xdpb_fold_map_call(folder, op);
		else if (role == XDPB_IR_CALL_ADJUST_HEAD && !folder->has_metadata)
			write_simple_case(folder, op, XDPB_IR_CALL_MOVE_HEAD, op->call->args[1]);
		else if (role == XDPB_IR_CALL_ADJUST_META)
			write_meta_change(folder, op);
		else if (xdpb_ir_has_intrinsic(op, XDPB_INTRINSIC_DYNPTR_SLICE))
			write_dynptr_slice(folder, op);
		else
			write_operation(folder, op);
	}
}
