/* SPDX-License-Identifier: BSD-3-Clause */
/* Each instruction on its own: the encodings that the kernel accepts, and no others. */
#include "analysis/routine.h"
#include "common/error.h"

static const char unknown_opcode[] = "unknown opcode";
static const char reserved_field[] = "a reserved field is set";
static const char writes_r10[] = "r10 is read-only";

static bool
alu_offset_is_valid(const struct bpf_insn *insn)
{
	unsigned int op = BPF_OP(insn->code);

	if (op == BPF_DIV || op == BPF_MOD)
		return insn->off == 0 || insn->off == 1;
	if (op == BPF_MOV && BPF_SRC(insn->code) == BPF_X && insn->off != 0)
		return insn->off == 8 || insn->off == 16 ||
		       (insn->off == 32 && xdpb_insn_width(insn) == 64);
	return insn->off == 0;
}

static bool
unused_operand_is_set(const struct bpf_insn *insn)
{
	return BPF_SRC(insn->code) == BPF_X ? insn->imm != 0 : insn->src_reg != 0;
}

static const char *
check_alu(const struct bpf_insn *insn)
{
	unsigned int op = BPF_OP(insn->code);
	bool immediate = BPF_SRC(insn->code) == BPF_K;

	if (op > BPF_END || (op == BPF_NEG && !immediate) ||
	    (op == BPF_END && !immediate && xdpb_insn_width(insn) == 64))
		return unknown_opcode;
	if (insn->dst_reg == BPF_REG_10)
		return writes_r10;
	if (!alu_offset_is_valid(insn))
		return reserved_field;
	if (op == BPF_END) {
		bool known_width = insn->imm == 16 || insn->imm == 32 || insn->imm == 64;

		return known_width && insn->src_reg == 0 ? NULL : reserved_field;
	}
	if (unused_operand_is_set(insn) || (op == BPF_NEG && insn->imm != 0))
		return reserved_field;
	if (immediate && (op == BPF_DIV || op == BPF_MOD) && insn->imm == 0)
		return "division by zero";
	if (immediate && (op == BPF_LSH || op == BPF_RSH || op == BPF_ARSH) &&
	    (uint32_t)insn->imm >= xdpb_insn_width(insn))
		return "shift count out of range";
	return NULL;
}

static const char *
check_atomic(const struct bpf_insn *insn)
{
	int32_t op = insn->imm & ~BPF_FETCH;

	if (insn->imm == XDPB_ATOMIC_LOAD)
		return insn->dst_reg == BPF_REG_10 ? writes_r10 : NULL;
	if (insn->imm == XDPB_ATOMIC_STORE)
		return NULL;
	if (xdpb_insn_bytes(insn) < 4)
		return "an atomic operation takes 4 or 8 bytes";
	if (op != BPF_ADD && op != BPF_AND && op != BPF_OR && op != BPF_XOR &&
	    insn->imm != BPF_XCHG && insn->imm != BPF_CMPXCHG)
		return "unknown atomic operation";
	if ((insn->imm & BPF_FETCH) && insn->imm != BPF_CMPXCHG && insn->src_reg == BPF_REG_10)
		return writes_r10;
	return NULL;
}

static const char *
check_memory(const struct bpf_insn *insn)
{
	unsigned int class = BPF_CLASS(insn->code);
	unsigned int mode = BPF_MODE(insn->code);

	if (class == BPF_STX && mode == BPF_ATOMIC)
		return check_atomic(insn);
	if (mode != BPF_MEM &&
	    !(class == BPF_LDX && mode == XDPB_MODE_MEMSX && xdpb_insn_bytes(insn) < 8))
		return unknown_opcode;
	if (class == BPF_LDX && insn->dst_reg == BPF_REG_10)
		return writes_r10;

	int32_t unused = class == BPF_ST ? insn->src_reg : insn->imm;
	return unused != 0 ? reserved_field : NULL;
}

static const char *
check_wide_load(const struct xdpb_code *code, uint32_t at, uint32_t end)
{
	const struct bpf_insn *insn = &code->insns[at];

	if (BPF_MODE(insn->code) == BPF_ABS || BPF_MODE(insn->code) == BPF_IND)
		return "XDP programs cannot use the legacy packet loads";
	if (insn->code != XDPB_CODE_WIDE_LOAD)
		return unknown_opcode;
	if (at + 1 == end || insn[1].code != 0)
		return "a 64-bit load lacks its second half";
	if (insn->off != 0 || insn[1].dst_reg != 0 || insn[1].src_reg != 0 || insn[1].off != 0)
		return reserved_field;
	if (insn->dst_reg == BPF_REG_10)
		return writes_r10;

	switch (insn->src_reg) {
	case 0:
	case BPF_PSEUDO_MAP_IDX:
	case BPF_PSEUDO_MAP_IDX_VALUE:
		return NULL;
	case BPF_PSEUDO_FUNC:
		return xdpb_code_callee(code, at) < 0 ? "the callback is no function" : NULL;
	case BPF_PSEUDO_BTF_ID:
		return (uint32_t)insn->imm >= code->name_count ? "unknown extern" : NULL;
	default:
		return "unknown kind of 64-bit load";
	}
}

static const char *
check_call(const struct xdpb_code *code, uint32_t at)
{
	const struct bpf_insn *insn = &code->insns[at];

	if (insn->code != XDPB_CODE_CALL)
		return "indirect calls are not allowed; clang makes them of helper calls without -O2";
	if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL || insn->src_reg == XDPB_PSEUDO_UNRESOLVED)
		return (uint32_t)insn->imm >= code->name_count ? "unknown extern" : NULL;
	if (insn->dst_reg != 0 || insn->off != 0 || insn->src_reg > BPF_PSEUDO_CALL)
		return reserved_field;
	if (insn->src_reg == BPF_PSEUDO_CALL && xdpb_code_callee(code, at) < 0)
		return "the call's target is no function";
	return NULL;
}

static const char *
check_jump_fields(const struct bpf_insn *insn)
{
	unsigned int op = BPF_OP(insn->code);

	if (op != BPF_JA && op != BPF_EXIT && op < XDPB_OP_MAY_GOTO)
		return unused_operand_is_set(insn) ? reserved_field : NULL;
	if (op > XDPB_OP_MAY_GOTO || BPF_SRC(insn->code) == BPF_X ||
	    (op != BPF_JA && xdpb_insn_width(insn) == 32))
		return unknown_opcode;
	if (insn->dst_reg != 0 || insn->src_reg != 0 || (op == BPF_EXIT && insn->off != 0))
		return reserved_field;
	return (insn->code == XDPB_CODE_LONG_JUMP ? insn->off : insn->imm) != 0 ? reserved_field
	                                                                        : NULL;
}

static const char *
check_jump(const struct xdpb_code *code, const struct xdpb_function *function, uint32_t at)
{
	const struct bpf_insn *insn = &code->insns[at];
	const char *problem = check_jump_fields(insn);

	if (problem != NULL || insn->code == XDPB_CODE_EXIT)
		return problem;

	int64_t target = xdpb_insn_jump_target(insn, at);
	if (target < function->start || target >= (int64_t)function->start + function->length)
		return "the jump leaves its function";
	return code->insns[target].code == 0 ? "the jump lands inside an instruction" : NULL;
}

static const char *
check_insn(const struct xdpb_code *code, const struct xdpb_function *function, uint32_t at)
{
	const struct bpf_insn *insn = &code->insns[at];
	bool is_call = (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	               BPF_OP(insn->code) == BPF_CALL;

	if (is_call)
		return check_call(code, at);
	if (insn->dst_reg >= XDPB_REGISTERS || insn->src_reg >= XDPB_REGISTERS)
		return "no such register";

	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		return check_alu(insn);
	case BPF_JMP:
	case BPF_JMP32:
		return check_jump(code, function, at);
	case BPF_LD:
		return check_wide_load(code, at, function->start + function->length);
	default:
		return check_memory(insn);
	}
}

int
xdpb_check_syntax(const struct xdpb_code *code)
{
	for (uint32_t i = 0; i < code->function_count; i++) {
		const struct xdpb_function *function = &code->functions[i];

		if (function->length == 0)
			return xdpb_fail(EINVAL, "function %s is empty", function->name);
		for (uint32_t at = function->start; at < function->start + function->length;
		     at += xdpb_insn_slots(&code->insns[at])) {
			const char *problem = check_insn(code, function, at);

			if (problem != NULL)
				return xdpb_refuse_at(EINVAL, code, at, "%s (opcode 0x%02x)",
				                      problem, code->insns[at].code);
		}
	}
	return 0;
}
