/* SPDX-License-Identifier: BSD-3-Clause */
/* The IR's operations as instructions that rte_bpf's validator accepts and its JIT gets right. */
#include "engine/rte/registers.h"

static bool
is_typed(const struct xdpb_emitter *emitter, unsigned int reg)
{
	return emitter->registers.typed >> reg & 1;
}

static void
finish(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op, unsigned int result, bool typed)
{
	xdpb_registers_release(emitter, op->a);
	xdpb_registers_release(emitter, op->b);
	if (op->result != XDPB_IR_NO_VARIABLE)
		xdpb_register_bind(emitter, result, op->result, typed);
}

static void
emit_binary(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	static const uint8_t codes[] = {
		[XDPB_IR_ADD] = BPF_ADD, [XDPB_IR_SUB] = BPF_SUB,   [XDPB_IR_MUL] = BPF_MUL,
		[XDPB_IR_DIV] = BPF_DIV, [XDPB_IR_MOD] = BPF_MOD,   [XDPB_IR_OR] = BPF_OR,
		[XDPB_IR_AND] = BPF_AND, [XDPB_IR_XOR] = BPF_XOR,   [XDPB_IR_LSH] = BPF_LSH,
		[XDPB_IR_RSH] = BPF_RSH, [XDPB_IR_ARSH] = BPF_ARSH,
	};
	unsigned int code = (op->width == 64 ? BPF_ALU64 : BPF_ALU) | codes[op->code];
	bool divides = op->code == XDPB_IR_DIV || op->code == XDPB_IR_MOD;

	if (xdpb_fits_immediate(op->b, op->width) && (!divides || op->b.value - 1 < INT32_MAX)) {
		unsigned int dst = xdpb_register_copy(emitter, op->a, op->result);

		xdpb_emit(emitter, code | BPF_K, dst, 0, 0, (int32_t)op->b.value);
		finish(emitter, op, dst,
		       code == (BPF_ALU64 | BPF_ADD) && op->b.value <= INT32_MAX &&
		               is_typed(emitter, dst));
		return;
	}

	/* The two registers always differ, which the JIT's shifts and divisions need. */
	unsigned int src = xdpb_register_read(emitter, op->b);
	unsigned int dst = xdpb_register_copy(emitter, op->a, op->result);
	/* The validator refuses a divisor that it believes zero on some path, possible or not. */
	if (divides)
		xdpb_register_obscure(emitter, src);
	/* The x86 JIT's test for a zero divisor of 32 bits clears the upper half of r0. */
	if (divides && op->width == 32)
		xdpb_register_vacate(emitter, BPF_REG_0);
	xdpb_emit(emitter, code | BPF_X, dst, src, 0, 0);
	finish(emitter, op, dst, false);
}

static void
emit_unary(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_MOVE && op->width == 32) {
		unsigned int src = xdpb_register_read(emitter, op->a);
		unsigned int dst = op->a.last_use ? src : xdpb_register_take(emitter, op->result);

		xdpb_emit(emitter, BPF_ALU | BPF_MOV | BPF_X, dst, src, 0, 0);
		finish(emitter, op, dst, false);
		return;
	}

	unsigned int dst = xdpb_register_copy(emitter, op->a, op->result);
	if (op->code == XDPB_IR_SWAP_BYTES)
		xdpb_emit(emitter, BPF_ALU | BPF_END | BPF_TO_BE, dst, 0, 0, op->width);
	finish(emitter, op, dst, op->code == XDPB_IR_MOVE && is_typed(emitter, dst));
}

/* A register that the validator lets the operation go through, with *offset. */
static unsigned int
read_address(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op, int32_t *offset)
{
	unsigned int reg;

	*offset = 0;
	if (op->a.kind == XDPB_IR_IN_STACK || op->a.kind == XDPB_IR_IN_RUN) {
		*offset = xdpb_run_offset(op->a);
		return XDPB_RUN_REGISTER;
	}
	if (op->a.kind == XDPB_IR_CONSTANT) {
		reg = xdpb_register_take(emitter, XDPB_IR_NO_VARIABLE);
		xdpb_emit_address(emitter, reg, op->a.value);
		return reg;
	}

	if (op->offset >= 0) {
		reg = xdpb_register_read(emitter, op->a);
		*offset = op->offset;
	} else {
		reg = xdpb_register_copy(emitter, op->a, XDPB_IR_NO_VARIABLE);
		xdpb_emit(emitter, BPF_ALU64 | BPF_ADD, reg, 0, 0, op->offset);
		emitter->registers.typed &= (uint16_t)~(1U << reg);
	}
	xdpb_register_retype(emitter, reg);
	return reg;
}

static unsigned int
size_code(unsigned int width)
{
	static const uint8_t sizes[] = {[1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW};

	return sizes[width / 8];
}

static void
emit_load(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	int32_t offset;
	unsigned int base = read_address(emitter, op, &offset);

	xdpb_registers_release(emitter, op->a);

	/* Even if it evicts the base, that register is intact until the load has read it. */
	unsigned int dst = xdpb_register_take(emitter, op->result);
	xdpb_emit(emitter, BPF_LDX | BPF_MEM | size_code(op->width), dst, base, offset, 0);
	xdpb_register_bind(emitter, dst, op->result, false);
}

static void
emit_store(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	unsigned int mode = op->code == XDPB_IR_ATOMIC_ADD ? BPF_ATOMIC : BPF_MEM;
	bool immediate = mode == BPF_MEM && xdpb_fits_immediate(op->b, op->width);
	unsigned int src = immediate ? 0 : xdpb_register_read(emitter, op->b);
	int32_t offset;
	unsigned int base = read_address(emitter, op, &offset);

	xdpb_emit(emitter, (immediate ? BPF_ST : BPF_STX) | mode | size_code(op->width), base, src,
	          offset, immediate ? (int32_t)op->b.value : 0);
	finish(emitter, op, 0, false);
}

static void
emit_call(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	struct xdpb_ir_call call = *op->call;
	struct xdpb_host_symbol function = {call.function, true, call.returns_pointer,
	                                    call.arg_count};

	if (call.role == XDPB_IR_CALL_NESTED)
		call.args[2] =
			xdpb_ir_constant(emitter->ir->stack_size +
		                         (emitter->ir->variable_count + 1) * sizeof(uint64_t));
	xdpb_registers_prepare_call(emitter, &call);
	xdpb_emit(emitter, XDPB_CODE_CALL, 0, 0, 0, (int32_t)xdpb_emit_symbol(emitter, function));
	finish(emitter, op, BPF_REG_0, call.returns_pointer);
}

void
xdpb_emit_operation(struct xdpb_emitter *emitter, const struct xdpb_ir_op *op)
{
	switch (op->code) {
	case XDPB_IR_MOVE:
	case XDPB_IR_SWAP_BYTES:
		emit_unary(emitter, op);
		break;
	case XDPB_IR_LOAD:
		emit_load(emitter, op);
		break;
	case XDPB_IR_STORE:
	case XDPB_IR_ATOMIC_ADD:
		emit_store(emitter, op);
		break;
	case XDPB_IR_CALL:
		emit_call(emitter, op);
		break;
	case XDPB_IR_FAR_ELEMENT:
		finish(emitter, op, 0, false);
		break;
	default:
		emit_binary(emitter, op);
	}
}
