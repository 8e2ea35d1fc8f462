/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing the instructions that take the place of a helper call. */
#ifndef XDPBURST_APP_KERNEL_EMIT_H
#define XDPBURST_APP_KERNEL_EMIT_H

#include <stdint.h>

#include <linux/bpf.h>

enum {
	MAX_REPLACEMENT = 1024
};

/* The value of an array that both the programs and this process see. */
struct shared_state {
	uint64_t time_ns;
	uint64_t jiffies;
	uint64_t random;
	/* The programs' own, since a replacement has no stack. */
	struct cookie_scratch {
		uint64_t ip;
		uint64_t tcp;
		uint64_t result;
		uint64_t addresses[4];
		uint32_t ports;
		uint32_t sequence;
		uint32_t acknowledgement;
		uint32_t stamp;
	} cookie;
};

/* Like the call, it may change r0 to r5. */
struct code {
	int state_fd;
	uint32_t count;
	struct bpf_insn insns[MAX_REPLACEMENT];
};

/* Returns the instruction, for its offset. */
static inline struct bpf_insn *
emit(struct code *code, uint8_t opcode, uint8_t dst, uint8_t src, int32_t imm)
{
	code->insns[code->count] =
		(struct bpf_insn){.code = opcode, .dst_reg = dst, .src_reg = src, .imm = imm};
	return &code->insns[code->count++];
}

static inline void
emit_wide(struct code *code, uint8_t dst, uint8_t kind, uint64_t value)
{
	emit(code, BPF_LD | BPF_DW, dst, kind, (int32_t)value);
	emit(code, 0, 0, 0, (int32_t)(value >> 32));
}

/* The address of a member of the shared state. */
static inline void
emit_address(struct code *code, uint8_t dst, uint64_t offset)
{
	emit_wide(code, dst, BPF_PSEUDO_MAP_VALUE, offset << 32 | (uint32_t)code->state_fd);
}

/* substitute_cookie.c */
void emit_generate_ipv4(struct code *code);
void emit_generate_ipv6(struct code *code);
void emit_check_ipv4(struct code *code);
void emit_check_ipv6(struct code *code);

#endif
