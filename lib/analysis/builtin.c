/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Helpers that call back or keep a counter, written as BPF functions. They are analysed, inlined
 * and guarded like the program's own.
 */
#include <errno.h>

#include "analysis/routine.h"

#define INSN(code, dst, src, off, imm) {code, dst, src, off, imm}
#define MOV(dst, src) INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0)
#define MOV32(dst, src) INSN(BPF_ALU | BPF_MOV | BPF_X, dst, src, 0, 0)
#define MOV_SIGNED32(dst, src) INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 32, 0)
#define SET(dst, imm) INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, imm)
#define ADD(dst, imm) INSN(BPF_ALU64 | BPF_ADD | BPF_K, dst, 0, 0, imm)
#define ADD32(dst, imm) INSN(BPF_ALU | BPF_ADD | BPF_K, dst, 0, 0, imm)
#define SUB(dst, src) INSN(BPF_ALU64 | BPF_SUB | BPF_X, dst, src, 0, 0)
#define LOAD(size, dst, base, off) INSN(BPF_LDX | BPF_MEM | (size), dst, base, off, 0)
#define STORE(size, base, off, src) INSN(BPF_STX | BPF_MEM | (size), base, src, off, 0)
#define CLEAR(base, off) INSN(BPF_ST | BPF_MEM | BPF_DW, base, 0, off, 0)
#define SKIP_IF(op, dst, imm, count) INSN(BPF_JMP | (op) | BPF_K, dst, 0, count, imm)
#define SKIP_IF_REG(class_op, dst, src, count) INSN((class_op) | BPF_X, dst, src, count, 0)
#define CALL(builtin) INSN(XDPB_CODE_CALL, 0, XDPB_PSEUDO_BUILTIN, 0, builtin)
#define CALL_BACK(reg) INSN(XDPB_CODE_CALLBACK, reg, 0, 0, 0)
#define EXIT INSN(XDPB_CODE_EXIT, 0, 0, 0, 0)

/* clang-format off */

/* bpf_loop(count, callback, context, flags) */
static const struct bpf_insn loop[] = {
	SET(0, -EINVAL),
	SKIP_IF(BPF_JNE, 4, 0, 13),
	SET(0, -E2BIG),
	MOV32(6, 1),
	SKIP_IF(BPF_JGT, 6, XDPB_MAX_LOOPS, 10),
	MOV(7, 2), MOV(8, 3), SET(9, 0),
	SKIP_IF_REG(BPF_JMP | BPF_JGE, 9, 6, 5),
	MOV(1, 9), MOV(2, 8), CALL_BACK(7),
	ADD(9, 1),
	SKIP_IF(BPF_JEQ, 0, 0, -6),
	MOV(0, 9),
	EXIT,
};

/* bpf_for_each_map_elem(map, callback, context, flags), with a cursor and a count on its stack */
static const struct bpf_insn for_each[] = {
	SET(0, -EINVAL),
	SKIP_IF(BPF_JNE, 4, 0, 26),
	MOV(6, 1), MOV(7, 2), MOV(8, 3),
	CLEAR(10, -8), CLEAR(10, -16),
	MOV(1, 6), MOV(2, 10), ADD(2, -8), CALL(XDPB_BUILTIN_FOR_EACH_NEXT),
	SKIP_IF(BPF_JEQ, 0, 0, 15),
	MOV(9, 0),
	MOV(1, 6), MOV(2, 10), ADD(2, -8), MOV(3, 9), CALL(XDPB_BUILTIN_FOR_EACH_KEY),
	MOV(1, 6), MOV(2, 0), MOV(3, 9), MOV(4, 8), CALL_BACK(7),
	LOAD(BPF_DW, 1, 10, -16), ADD(1, 1), STORE(BPF_DW, 10, -16, 1),
	SKIP_IF(BPF_JEQ, 0, 0, -20),
	LOAD(BPF_DW, 0, 10, -16),
	EXIT,
};

/* bpf_iter_num_new(iterator, start, end). An iterator is two ints: the last number, and the end. */
static const struct bpf_insn iter_num_new[] = {
	CLEAR(1, 0),
	MOV_SIGNED32(2, 2), MOV_SIGNED32(3, 3),
	SET(0, -EINVAL),
	SKIP_IF_REG(BPF_JMP | BPF_JSGT, 2, 3, 8),
	SET(0, -E2BIG),
	MOV(4, 3), SUB(4, 2),
	SKIP_IF(BPF_JSGT, 4, XDPB_MAX_LOOPS, 4),
	ADD(2, -1), STORE(BPF_W, 1, 0, 2), STORE(BPF_W, 1, 4, 3),
	SET(0, 0),
	EXIT,
};

static const struct bpf_insn iter_num_next[] = {
	LOAD(BPF_W, 2, 1, 0), ADD32(2, 1), LOAD(BPF_W, 3, 1, 4),
	SKIP_IF_REG(BPF_JMP32 | BPF_JSGE, 2, 3, 3),
	STORE(BPF_W, 1, 0, 2), MOV(0, 1), EXIT,
	CLEAR(1, 0), SET(0, 0), EXIT,
};

static const struct bpf_insn iter_num_destroy[] = {CLEAR(1, 0), EXIT};

/* bpf_throw(cookie). Returning from these ends the program. */
static const struct bpf_insn throw_cookie[] = {MOV(0, 1), EXIT};
static const struct bpf_insn throw_to_callback[] = {CALL(XDPB_BUILTIN_EXCEPTION_CALLBACK), EXIT};

/* clang-format on */

#define BODY(insns) {insns, sizeof(insns) / sizeof((insns)[0])}

bool
xdpb_builtin_routine(const struct xdpb_code *code, enum xdpb_intrinsic intrinsic,
                     struct xdpb_routine *routine)
{
	static const struct body {
		const struct bpf_insn *insns;
		uint32_t length;
	} bodies[] = {
		[XDPB_INTRINSIC_THROW] = BODY(throw_cookie),
		[XDPB_INTRINSIC_LOOP] = BODY(loop),
		[XDPB_INTRINSIC_FOR_EACH] = BODY(for_each),
		[XDPB_INTRINSIC_ITER_NUM_NEW] = BODY(iter_num_new),
		[XDPB_INTRINSIC_ITER_NUM_NEXT] = BODY(iter_num_next),
		[XDPB_INTRINSIC_ITER_NUM_DESTROY] = BODY(iter_num_destroy),
	};
	struct body body = bodies[intrinsic];

	if (intrinsic == XDPB_INTRINSIC_THROW && code->exception_callback != 0)
		body = (struct body)BODY(throw_to_callback);
	routine->insns = body.insns;
	routine->length = body.length;
	return body.insns != NULL;
}
