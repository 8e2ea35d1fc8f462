/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program made of instructions rather than read from an object: printing and editing it. The
 * programs that its tail calls reach follow it, each with functions of its own.
 */
#ifndef XDPB_TEST_PROGRAM_H
#define XDPB_TEST_PROGRAM_H

#include "object/code.h"

enum {
	MAX_LENGTH = 32000, /* so that every jump's distance fits */
	MAX_PROGRAMS = 4,
	MAX_FUNCTIONS = 48, /* of them all */

	/* What <linux/bpf.h> may be too old for. */
	MODE_SIGNED = 0x80,
	LOAD_ACQUIRE = 0x100,
	STORE_RELEASE = 0x110,
	MAY_GOTO = BPF_JMP | 0xe0,

	WIDE_LOAD = BPF_LD | BPF_IMM | BPF_DW,
	CALL = BPF_JMP | BPF_CALL,
	EXIT = BPF_JMP | BPF_EXIT,
	LONG_JUMP = BPF_JMP32 | BPF_JA,
};

/* The imm of a BPF_PSEUDO_KFUNC_CALL. */
enum kfunc {
	KFUNC_DYNPTR_FROM_XDP,
	KFUNC_DYNPTR_SLICE,
	KFUNC_DYNPTR_SLICE_RDWR,
	KFUNC_DYNPTR_ADJUST,
	KFUNC_DYNPTR_SIZE,
	KFUNC_DYNPTR_CLONE,
	KFUNC_COUNT,
};

extern const char *const kfunc_names[KFUNC_COUNT];

struct program {
	struct bpf_insn insns[MAX_LENGTH];
	uint64_t tags[MAX_LENGTH]; /* an instruction keeps its tag when others are left out */
	uint32_t length;
	struct xdpb_function functions[MAX_FUNCTIONS];
	uint32_t function_count;
	/* The functions, by bit, that tail calls reach. Each begins a program, as the first does.
	 */
	uint64_t targets;
};

/* The programs one by one, as a loader takes them. It points into itself and into the program. */
struct parts {
	struct part {
		struct xdpb_code code;
		uint32_t start; /* its first instruction, in the whole */
		bool is_target;
	} of[MAX_PROGRAMS];
	uint32_t count;
	struct xdpb_function functions[MAX_FUNCTIONS];
};

static inline bool
insn_is_jump(const struct bpf_insn *insn)
{
	return (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	       insn->code != CALL && insn->code != EXIT;
}

static inline bool
insn_names_function(const struct bpf_insn *insn)
{
	return (insn->code == CALL && insn->src_reg == BPF_PSEUDO_CALL) ||
	       (insn->code == WIDE_LOAD && insn->src_reg == BPF_PSEUDO_FUNC);
}

/* For jumps and references to functions, from the next instruction. */
static inline int32_t
insn_distance(const struct bpf_insn *insn)
{
	return insn->code == LONG_JUMP || insn_names_function(insn) ? insn->imm : insn->off;
}

static inline void
insn_set_distance(struct bpf_insn *insn, int32_t distance)
{
	if (insn->code == LONG_JUMP || insn_names_function(insn))
		insn->imm = distance;
	else
		insn->off = (int16_t)distance;
}

static inline unsigned int
insn_width(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_JMP32 ? 32 : 64;
}

static inline unsigned int
insn_bytes(const struct bpf_insn *insn)
{
	return (const unsigned int[]){4, 2, 1, 8}[BPF_SIZE(insn->code) >> 3];
}

void program_split(const struct program *program, struct parts *parts);

/* The part that a value in the table of MAP_PROGRAMS stands for, or -1 if none is a target. */
int program_target(const struct parts *parts, const uint8_t *value);

void program_print(const struct program *program);

/* Removes an instruction. False if it is the last of its function, or half of one. */
bool program_remove(struct program *program, uint32_t at);

/* Puts instructions before `at`, where jumps to it then lead. They must fit. */
void program_insert(struct program *program, uint32_t at, const struct bpf_insn *insns,
                    uint32_t count);

/* Changes the instruction with that tag, if there is one, in a way that the tag decides. */
void program_mutate(struct program *program, uint64_t tag);

#endif
