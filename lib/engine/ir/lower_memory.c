/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads, stores and atomic operations. */
#include "engine/ir/lower.h"
#include "engine/support.h"

/* Emits the access's guards, and gives its place. */
static struct xdpb_place
guarded_place(struct xdpb_lowering *lowering, unsigned int reg, const struct xdpb_known *known)
{
	const struct xdpb_fact *fact = lowering->fact;
	unsigned int bytes = xdpb_insn_bytes(&fact->insn);
	bool in_one_slot = known->form == XDPB_FORM_STACK &&
	                   BPF_MODE(fact->insn.code) != BPF_ATOMIC &&
	                   (known->value + (uint64_t)fact->insn.off) % 8 + bytes <= 8;

	xdpb_lower_guards(lowering, &fact->check, reg, known, fact->insn.off);
	xdpb_lower_note_access(lowering, &fact->check, !in_one_slot);
	return (struct xdpb_place){xdpb_lower_read(lowering, reg, known), fact->insn.off,
	                           (uint8_t)(8 * bytes), xdpb_lower_space(fact->check.kinds)};
}

static struct xdpb_ir_operand
address_of(struct xdpb_lowering *lowering, struct xdpb_place place)
{
	return xdpb_build_with(&lowering->builder, place.base, XDPB_IR_ADD, (uint64_t)place.offset);
}

static struct xdpb_ir_operand
call_atomic(struct xdpb_lowering *lowering, struct xdpb_place place, struct xdpb_ir_operand value)
{
	int32_t imm = lowering->fact->insn.imm;
	struct xdpb_ir_call call = {
		.function = (uintptr_t)xdpb_support_atomic,
		.args = {address_of(lowering, place), value, xdpb_ir_constant((uint64_t)imm),
	                 xdpb_ir_constant(place.width / 8)},
		.arg_count = XDPB_MAX_ARGS,
		.role = (imm & ~BPF_FETCH) == BPF_ADD ? XDPB_IR_CALL_FETCH_ADD : XDPB_IR_CALL_OTHER,
	};

	if (imm == BPF_CMPXCHG)
		call.args[4] =
			xdpb_ir_variable(xdpb_lower_register(lowering, BPF_REG_0, XDPB_PART_VALUE));
	return xdpb_build_call(&lowering->builder, &call, place.width);
}

static void
finish_load(struct xdpb_lowering *lowering, struct xdpb_ir_operand value)
{
	const struct bpf_insn *insn = &lowering->fact->insn;

	if (BPF_CLASS(insn->code) == BPF_LDX && BPF_MODE(insn->code) == XDPB_MODE_MEMSX)
		value = xdpb_build_sign_extend(&lowering->builder, value,
		                               8 * xdpb_insn_bytes(insn));
	xdpb_lower_write(lowering, insn->dst_reg, value);
}

static void
load_from_context(struct xdpb_lowering *lowering)
{
	const struct bpf_insn *insn = &lowering->fact->insn;
	uint64_t tag = 0;

	if (insn->off == offsetof(struct xdp_md, data))
		tag = XDPB_KIND_PACKET | XDPB_TAG_WRITABLE;
	else if (insn->off == offsetof(struct xdp_md, data_meta))
		tag = XDPB_KIND_META | XDPB_TAG_WRITABLE;
	xdpb_origin_set_tag(lowering, insn->dst_reg, tag);
	finish_load(lowering, xdpb_lower_context_member(lowering, (size_t)insn->off));
}

static struct xdpb_ir_operand
read_place(struct xdpb_lowering *lowering, struct xdpb_place place)
{
	const struct xdpb_fact *fact = lowering->fact;
	uint32_t bytes = place.width / 8;

	if (BPF_MODE(fact->insn.code) == BPF_ATOMIC)
		return call_atomic(lowering, place, xdpb_ir_constant(0));
	if (place.base.kind != XDPB_IR_IN_STACK || fact->result.may_point ||
	    fact->stack_offset == XDPB_NOT_ON_STACK || (uint32_t)fact->stack_offset % bytes != 0) {
		const struct xdpb_ir_operand value = xdpb_build_load(&lowering->builder, place);

		xdpb_build_last(&lowering->builder)->is_own_load = true;
		xdpb_lower_note_memory(lowering, &fact->check);
		return value;
	}
	return xdpb_lower_load_pieces(lowering, (uint32_t)fact->stack_offset, bytes);
}

static void
load_from_memory(struct xdpb_lowering *lowering)
{
	const struct xdpb_fact *fact = lowering->fact;
	struct xdpb_place place = guarded_place(lowering, fact->insn.src_reg, &fact->src);

	xdpb_origin_load(lowering, address_of(lowering, place));
	finish_load(lowering, read_place(lowering, place));
}

static void
load(struct xdpb_lowering *lowering)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_fact *fact = lowering->fact;

	if (fact->check.kinds == XDPB_KIND_CONTEXT) {
		xdpb_lower_guards(lowering, &fact->check, fact->insn.src_reg, &fact->src, 0);
		load_from_context(lowering);
	} else if (fact->check.or_context) {
		struct xdpb_ir_block *context = xdpb_build_block(builder);
		struct xdpb_ir_block *done = xdpb_build_block(builder);

		xdpb_build_jump_if(builder,
		                   xdpb_lower_read(lowering, fact->insn.src_reg, &fact->src),
		                   BPF_JEQ, xdpb_ir_in_run(0), context);
		load_from_memory(lowering);
		xdpb_build_jump(builder, done);
		xdpb_build_begin(builder, context);
		load_from_context(lowering);
		xdpb_build_join(builder, done);
	} else {
		load_from_memory(lowering);
	}
}

void
xdpb_lower_memory(struct xdpb_lowering *lowering)
{
	const struct xdpb_fact *fact = lowering->fact;
	const struct bpf_insn *insn = &fact->insn;
	bool atomic = BPF_MODE(insn->code) == BPF_ATOMIC;

	if (BPF_CLASS(insn->code) == BPF_LDX || (atomic && insn->imm == XDPB_ATOMIC_LOAD)) {
		load(lowering);
		return;
	}

	struct xdpb_place place = guarded_place(lowering, insn->dst_reg, &fact->dst);
	struct xdpb_ir_operand value = xdpb_lower_read(lowering, insn->src_reg, &fact->src);

	xdpb_origin_store(lowering, address_of(lowering, place));
	if (!atomic) {
		if (fact->check.is_aligned)
			xdpb_build_aligned_store(&lowering->builder, place, value);
		else
			xdpb_build_store(&lowering->builder, place, value);
		xdpb_lower_note_memory(lowering, &fact->check);
		return;
	}
	value = call_atomic(lowering, place, value);
	if (insn->imm & BPF_FETCH)
		xdpb_lower_write(lowering, insn->imm == BPF_CMPXCHG ? BPF_REG_0 : insn->src_reg,
		                 value);
}
