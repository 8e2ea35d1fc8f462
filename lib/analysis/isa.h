/* SPDX-License-Identifier: BSD-3-Clause */
/* The BPF instruction set (RFC 9669), where <linux/bpf.h> may be too old or says too little. */
#ifndef XDPB_ANALYSIS_ISA_H
#define XDPB_ANALYSIS_ISA_H

#include <stdbool.h>
#include <stdint.h>

#include <linux/bpf.h>

enum {
	XDPB_MODE_MEMSX = 0x80,
	XDPB_ATOMIC_LOAD = 0x100,
	XDPB_ATOMIC_STORE = 0x110,
	XDPB_OP_MAY_GOTO = 0xe0,
	/* No instruction has it: the opposite of BPF_JSET. */
	XDPB_OP_JCLEAR = 0xf0,

	XDPB_CODE_WIDE_LOAD = BPF_LD | BPF_IMM | BPF_DW,
	XDPB_CODE_CALL = BPF_JMP | BPF_CALL,
	/* A call of the callback in dst_reg. Only built-in functions have it. */
	XDPB_CODE_CALLBACK = BPF_JMP | BPF_CALL | BPF_X,
	XDPB_CODE_EXIT = BPF_JMP | BPF_EXIT,
	XDPB_CODE_LONG_JUMP = BPF_JMP32 | BPF_JA,

	XDPB_REGISTERS = 11,
	XDPB_STACK_SIZE = 512,
	XDPB_STACK_SLOTS = XDPB_STACK_SIZE / 8,
	/* Linux 6.12 allows 8, and a built-in function can stand between any two of those. */
	XDPB_MAX_FRAMES = 16,
	/* What bpf_loop() may be asked for, and how often may_goto falls through. */
	XDPB_MAX_LOOPS = 1 << 23,
};

static inline bool
xdpb_insn_is_jump(const struct bpf_insn *insn)
{
	return (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	       BPF_OP(insn->code) != BPF_CALL && BPF_OP(insn->code) != BPF_EXIT;
}

/* Where the jump at index `at` goes. */
static inline int64_t
xdpb_insn_jump_target(const struct bpf_insn *insn, uint32_t at)
{
	return (int64_t)at + 1 + (insn->code == XDPB_CODE_LONG_JUMP ? insn->imm : insn->off);
}

static inline uint32_t
xdpb_insn_slots(const struct bpf_insn *insn)
{
	return insn->code == XDPB_CODE_WIDE_LOAD ? 2 : 1;
}

/* The bits that an arithmetic instruction or a jump works on. */
static inline unsigned int
xdpb_insn_width(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_JMP32 ? 32 : 64;
}

/* The bytes that a load or a store moves. */
static inline unsigned int
xdpb_insn_bytes(const struct bpf_insn *insn)
{
	static const uint8_t bytes[] = {4, 2, 1, 8};

	return bytes[BPF_SIZE(insn->code) >> 3];
}

/* Whether a BPF_END instruction reverses bytes on this little-endian host, or only truncates. */
static inline bool
xdpb_insn_swaps(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU64 || BPF_SRC(insn->code) == BPF_TO_BE;
}

static inline unsigned int
xdpb_condition_negate(unsigned int condition)
{
	static const uint8_t opposite[16] = {
		[BPF_JEQ >> 4] = BPF_JNE,         [BPF_JNE >> 4] = BPF_JEQ,
		[BPF_JGT >> 4] = BPF_JLE,         [BPF_JLE >> 4] = BPF_JGT,
		[BPF_JGE >> 4] = BPF_JLT,         [BPF_JLT >> 4] = BPF_JGE,
		[BPF_JSGT >> 4] = BPF_JSLE,       [BPF_JSLE >> 4] = BPF_JSGT,
		[BPF_JSGE >> 4] = BPF_JSLT,       [BPF_JSLT >> 4] = BPF_JSGE,
		[BPF_JSET >> 4] = XDPB_OP_JCLEAR, [XDPB_OP_JCLEAR >> 4] = BPF_JSET,
	};

	return opposite[condition >> 4];
}

/* The condition that holds with the operands exchanged. */
static inline unsigned int
xdpb_condition_mirror(unsigned int condition)
{
	static const uint8_t mirrored[16] = {
		[BPF_JGT >> 4] = BPF_JLT,   [BPF_JLT >> 4] = BPF_JGT,   [BPF_JGE >> 4] = BPF_JLE,
		[BPF_JLE >> 4] = BPF_JGE,   [BPF_JSGT >> 4] = BPF_JSLT, [BPF_JSLT >> 4] = BPF_JSGT,
		[BPF_JSGE >> 4] = BPF_JSLE, [BPF_JSLE >> 4] = BPF_JSGE,
	};

	return mirrored[condition >> 4] != 0 ? mirrored[condition >> 4] : condition;
}

static inline bool
xdpb_condition_is_signed(unsigned int condition)
{
	return condition == BPF_JSGT || condition == BPF_JSGE || condition == BPF_JSLT ||
	       condition == BPF_JSLE;
}

static inline uint64_t
xdpb_low_bits(unsigned int width)
{
	return width >= 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

static inline int64_t
xdpb_sign_extend(uint64_t value, unsigned int width)
{
	return (int64_t)(value << (64 - width)) >> (64 - width);
}

#endif
