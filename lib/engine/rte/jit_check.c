/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/jit_check.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/isa.h"
#include "engine/rte/jit_layout.h"

enum {
	LONGEST_INSTRUCTION = 15,
	RETURN = 0xc3,
	ESCAPE = 0x0f,
};

struct decoded {
	unsigned int length; /* 0 if it is unknown */
	bool transfers;      /* a jump or a return */
	int32_t distance;
};

/* A jump or a return in the native code. */
struct transfer {
	uint32_t end;
	int64_t target;
};

/* The ModRM byte and what follows from it. 0 for the forms that the JIT does not use. */
static unsigned int
operand_length(uint8_t modrm)
{
	static const uint8_t lengths[] = {0, 2, 5, 1};
	unsigned int mode = modrm >> 6;

	return mode == 0 ? 0 : lengths[mode] + (mode != 3 && (modrm & 7) == 4);
}

/* The immediate bytes of an opcode that has a ModRM byte, or -1. */
static int
immediate_length(const uint8_t *opcode, bool is_16_bits)
{
	static const uint8_t plain[] = {0x01, 0x09, 0x21, 0x29, 0x31, 0x39, 0x85,
	                                0x87, 0x88, 0x89, 0x8b, 0xd3, 0xff};

	if (memchr(plain, *opcode, sizeof(plain)) != NULL ||
	    (*opcode == 0xf7 && (opcode[1] & 0x38) != 0))
		return 0;
	if (*opcode == 0x83 || *opcode == 0xc1 || *opcode == 0xc6)
		return 1;
	if (*opcode == 0x81 || *opcode == 0xc7 || *opcode == 0xf7)
		return is_16_bits ? 2 : 4;
	return -1;
}

static struct decoded
long_jump(const uint8_t *bytes, unsigned int opcode_length)
{
	struct decoded jump = {opcode_length + 4, true, 0};

	memcpy(&jump.distance, bytes + opcode_length, sizeof(jump.distance));
	return jump;
}

static struct decoded
decode(const uint8_t *bytes)
{
	const uint8_t *opcode = bytes + (*bytes == 0x66 || *bytes == 0xf0);
	bool is_64_bits = (*opcode & 0xf8) == 0x48;

	if (*bytes == RETURN)
		return (struct decoded){1, true, -1};
	if (*bytes == 0xeb || (*bytes & 0xf0) == 0x70)
		return (struct decoded){2, true, (int32_t)xdpb_sign_extend(bytes[1], 8)};
	if (*bytes == 0xe9 || (*bytes == ESCAPE && (bytes[1] & 0xf0) == 0x80))
		return long_jump(bytes, *bytes == ESCAPE ? 2 : 1);

	opcode += (*opcode & 0xf0) == 0x40;
	unsigned int length = (unsigned int)(opcode - bytes) + 1;
	if ((*opcode & 0xf8) == 0xb8)
		return (struct decoded){.length = length + (is_64_bits ? 8 : 4)};
	if (*opcode == ESCAPE && (opcode[1] & 0xf8) == 0xc8)
		return (struct decoded){.length = length + 1};

	bool escaped =
		*opcode == ESCAPE && ((opcode[1] & 0xfe) == 0xb6 || (opcode[1] & 0xf0) == 0x40);
	int immediate = escaped ? 0 : immediate_length(opcode, *bytes == 0x66);
	unsigned int operand = operand_length(opcode[1 + escaped]);
	if (immediate < 0 || operand == 0)
		return (struct decoded){0};
	return (struct decoded){.length = length + escaped + operand + (unsigned int)immediate};
}

/* An instruction that would run past the end is unknown. */
static struct decoded
decode_at(const uint8_t *code, size_t size, size_t at)
{
	uint8_t bytes[LONGEST_INSTRUCTION] = {0};

	if (size - at >= sizeof(bytes))
		return decode(code + at);
	memcpy(bytes, code + at, size - at);

	struct decoded decoded = decode(bytes);
	return decoded.length <= size - at ? decoded : (struct decoded){0};
}

/* A division by a register starts with a jump, for a zero. */
static bool
makes_transfer(const struct bpf_insn *insn)
{
	if (BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64)
		return BPF_SRC(insn->code) == BPF_X &&
		       (BPF_OP(insn->code) == BPF_DIV || BPF_OP(insn->code) == BPF_MOD);
	return BPF_CLASS(insn->code) == BPF_JMP && insn->code != XDPB_CODE_CALL;
}

/* Gives each instruction its transfer, and marks where native instructions start. */
static bool
match(const struct bpf_insn *insns, uint32_t insn_count, const uint8_t *code, size_t size,
      struct transfer *transfers, bool *starts)
{
	uint32_t index = 0;
	size_t at = 0;

	while (at < size) {
		struct decoded decoded = decode_at(code, size, at);

		starts[at] = true;
		at += decoded.length;
		if (decoded.length == 0)
			return false;
		if (!decoded.transfers)
			continue;
		while (index < insn_count && !makes_transfer(&insns[index]))
			index++;
		if (index == insn_count)
			return false;
		transfers[index++] =
			(struct transfer){(uint32_t)at, (int64_t)at + decoded.distance};
	}
	return at == size && index == insn_count;
}

/* Where the target follows a jump its place is known exactly, and most targets do. */
static bool
jumps_land_well(const struct bpf_insn *insns, uint32_t insn_count, size_t size,
                const struct transfer *transfers, const bool *starts)
{
	for (uint32_t i = 0; i < insn_count; i++) {
		int64_t target = transfers[i].target;

		if (!xdpb_insn_is_jump(&insns[i]))
			continue;
		if (target < transfers[i].end || target >= (int64_t)size || !starts[target])
			return false;

		int64_t before = xdpb_insn_jump_target(&insns[i], i) - 1;
		if (BPF_CLASS(insns[before].code) == BPF_JMP && makes_transfer(&insns[before]) &&
		    target != transfers[before].end)
			return false;
	}
	return true;
}

enum xdpb_jit_finding
xdpb_jit_check(const struct bpf_insn *insns, uint32_t insn_count, const uint8_t *code, size_t size)
{
	struct transfer *transfers = calloc(insn_count, sizeof(*transfers));
	bool *starts = calloc(size, sizeof(*starts));
	enum xdpb_jit_finding finding = XDPB_JIT_UNKNOWN;

	if (transfers == NULL || starts == NULL)
		finding = XDPB_JIT_NO_MEMORY;
	else if (match(insns, insn_count, code, size, transfers, starts))
		finding = jumps_land_well(insns, insn_count, size, transfers, starts)
		                  ? XDPB_JIT_SOUND
		                  : XDPB_JIT_MISAIMED;
	free(transfers);
	free(starts);
	return finding;
}

/* Moves *at past `length` bytes. False unless they are whole instructions, and none a jump. */
static bool
pass_over(const uint8_t *code, size_t size, size_t *at, size_t length)
{
	size_t end = *at + length;

	while (*at < end) {
		struct decoded decoded = decode_at(code, size, *at);

		if (decoded.length == 0 || decoded.transfers)
			return false;
		*at += decoded.length;
	}
	return *at == end;
}

/*
 * Every region starts with `r6 = r1`, which also shows that r6 is rbx. The prologue before it saves
 * each register that the region uses and its caller keeps, and r12 must not be one.
 */
static bool
pass_prologue(const uint8_t *code, size_t size, size_t *at)
{
	static const uint8_t move_rdi_to_rbx[] = {0x48, 0x89, 0xfb};
	static const uint8_t save_r12[] = {0x4c, 0x89, 0x64, 0x24};
	const uint8_t *first = memmem(code, size, move_rdi_to_rbx, sizeof(move_rdi_to_rbx));

	return first != NULL && pass_over(code, size, at, (size_t)(first - code)) &&
	       memmem(code, *at, save_r12, sizeof(save_r12)) == NULL;
}

/* Its first instruction shows that nothing of the region is left over. */
static bool
has_epilogue(const uint8_t *code, size_t size, size_t at)
{
	static const uint8_t move_rbp_to_rsp[] = {0x48, 0x89, 0xec};
	static const uint8_t restore_rbx[] = {0x48, 0x8b, 0x5c};

	return size - at > sizeof(restore_rbx) &&
	       (memcmp(code + at, move_rbp_to_rsp, sizeof(move_rbp_to_rsp)) == 0 ||
	        memcmp(code + at, restore_rbx, sizeof(restore_rbx)) == 0) &&
	       pass_over(code, size, &at, size - at - 1) && code[at] == RETURN;
}

enum xdpb_jit_finding
xdpb_jit_locate(const struct xdpb_emitter *emitter, const uint8_t *code, size_t size,
                struct xdpb_jit_span *spans)
{
	size_t at = 0;

	if (!pass_prologue(code, size, &at))
		return XDPB_JIT_UNKNOWN;
	for (uint32_t i = 0; i < emitter->insns.count; i++) {
		const struct bpf_insn *insn = &emitter->insns.items[i];
		struct xdpb_jit_shape shape = xdpb_jit_shape_of(emitter, i);
		struct xdpb_jit_span before = {(uint32_t)at, shape.before};

		if (!pass_over(code, size, &at, shape.before))
			return XDPB_JIT_UNKNOWN;
		if (shape.jumps) {
			struct decoded jump = decode_at(code, size, at);

			if (!jump.transfers || code[at] == RETURN)
				return XDPB_JIT_UNKNOWN;
			at += jump.length;
		}

		/* A division's jump is for a divisor of zero, which the IR never has. */
		struct xdpb_jit_span after = {(uint32_t)at, shape.after};
		if (!pass_over(code, size, &at, shape.after))
			return XDPB_JIT_UNKNOWN;
		if (!xdpb_jit_is_no_op(insn))
			*spans++ = xdpb_insn_is_jump(insn) ? before : after;
	}
	return has_epilogue(code, size, at) ? XDPB_JIT_SOUND : XDPB_JIT_UNKNOWN;
}
