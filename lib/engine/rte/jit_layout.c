/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/jit_layout.h"

#include <stdlib.h>
#include <string.h>

#include <rte_version.h>

#include "common/error.h"

/* 23.11.7, 24.11.5 and 25.11.1 align the stack too, and can be installed without a rebuild. */
#define ALWAYS_ALIGNS_STACK (RTE_VERSION >= RTE_VERSION_NUM(26, 3, 0, 0))

enum {
	/* BPF registers by bit, as the JIT assigns them. */
	NEEDS_REX = 1 << BPF_REG_5 | 1 << BPF_REG_7 | 1 << BPF_REG_8 | 1 << BPF_REG_9,
	IN_RAX = BPF_REG_0,
	IN_RDX = BPF_REG_3,
	IN_RCX = BPF_REG_4,

	MOVE_SIZE = 3,
	SHORT_JUMP_SIZE = 2,
	LONG_JUMP_SIZE = 5, /* one more with a condition */
	MAX_PASSES = 64,
	MAX_NO_OPS = 700, /* a region's jumps must still fit in 16 bits */
	SETTLED = -1,
};

/* An instruction's native code: `before` bytes, perhaps a jump, and `after` bytes. */
struct extent {
	uint32_t position;
	uint32_t target; /* an instruction, or 0 if there is no jump */
	uint8_t before;
	uint8_t jump;
	uint8_t long_jump;
	uint8_t after;
};

static unsigned int
number_size(int64_t number)
{
	return number == (int8_t)number ? 1 : 4;
}

static unsigned int
rex_size(bool is_wide, unsigned int a, unsigned int b)
{
	return is_wide || ((1U << a | 1U << b) & NEEDS_REX) != 0;
}

static unsigned int
constant_size(unsigned int rex, int32_t imm)
{
	return rex + (imm == 0 ? 2 : 6);
}

/* These go through rax and rdx, which are saved and restored. */
static unsigned int
product_size(const struct bpf_insn *insn)
{
	bool is_wide = xdpb_insn_width(insn) == 64;
	bool by_register = BPF_SRC(insn->code) == BPF_X;
	unsigned int spares_rax = insn->dst_reg != IN_RAX;
	unsigned int spares_rdx = insn->dst_reg != IN_RDX;
	unsigned int size = by_register ? 0 : constant_size(1, insn->imm);

	if (BPF_OP(insn->code) == BPF_MUL)
		return size + is_wide + 2 +
		       MOVE_SIZE * (2 + 3 * spares_rax + spares_rdx +
		                    (by_register && insn->src_reg != IN_RDX));

	bool divisor_moves = !by_register || insn->src_reg == IN_RAX || insn->src_reg == IN_RDX;
	size += constant_size(1, 0) + rex_size(is_wide || divisor_moves, insn->src_reg, 0) + 2;
	return size + MOVE_SIZE * (3 * spares_rax + 2 * spares_rdx +
	                           (BPF_OP(insn->code) == BPF_DIV ? spares_rax : spares_rdx));
}

static unsigned int
alu_size(const struct bpf_insn *insn)
{
	bool is_wide = xdpb_insn_width(insn) == 64;
	bool by_register = BPF_SRC(insn->code) == BPF_X;
	unsigned int rex = rex_size(is_wide, insn->dst_reg, insn->src_reg);
	bool shifts_in_source = by_register && insn->dst_reg == IN_RCX;

	switch (BPF_OP(insn->code)) {
	case BPF_END:
		return insn->imm == 16 ? 2 * rex + 7 : (rex | (insn->imm == 64)) + 2;
	case BPF_MUL:
	case BPF_DIV:
	case BPF_MOD:
		return product_size(insn);
	case BPF_LSH:
	case BPF_RSH:
	case BPF_ARSH:
		rex = rex_size(is_wide, shifts_in_source ? insn->src_reg : insn->dst_reg, 0);
		if (!by_register)
			return rex + 3;
		return rex + 2 + (insn->src_reg != IN_RCX ? 2 * MOVE_SIZE : 0);
	case BPF_MOV:
		if (!by_register)
			return constant_size(rex, insn->imm);
		return is_wide && insn->dst_reg == insn->src_reg ? 0 : rex + 2;
	default:
		return rex + 2 + (by_register ? 0 : number_size(insn->imm));
	}
}

static unsigned int
access_size(const struct bpf_insn *insn)
{
	unsigned int bytes = xdpb_insn_bytes(insn);
	unsigned int size = 2 + number_size(insn->off);

	if (BPF_CLASS(insn->code) == BPF_LDX)
		return size + (bytes < 4) + rex_size(bytes != 4, insn->dst_reg, insn->src_reg);

	bool byte_needs_rex =
		bytes == 1 && (insn->src_reg == BPF_REG_1 || insn->src_reg == BPF_REG_2);
	size += rex_size(bytes == 8 || byte_needs_rex, insn->dst_reg, insn->src_reg);
	size += bytes == 2 || BPF_MODE(insn->code) == BPF_ATOMIC;
	if (BPF_CLASS(insn->code) == BPF_ST)
		size += bytes < 4 ? bytes : 4;
	return size;
}

static unsigned int
wide_load_size(unsigned int reg, bool has_upper_half)
{
	return rex_size(has_upper_half, reg, 0) + (has_upper_half ? 9 : 5);
}

static struct extent
measure(const struct xdpb_emitter *emitter, uint32_t at)
{
	const struct bpf_insn *insn = &emitter->insns.items[at];
	unsigned int op = BPF_OP(insn->code);
	struct extent extent = {.position = INT32_MAX, .long_jump = LONG_JUMP_SIZE + 1};

	if (insn->code == XDPB_CODE_WIDE_LOAD) {
		extent.after = wide_load_size(insn->dst_reg, insn[1].imm != 0);
	} else if (insn->code == XDPB_CODE_CALL) {
		extent.after = wide_load_size(IN_RAX, emitter->symbols.items[insn->imm].address >
		                                              UINT32_MAX) +
		               2;
	} else if (xdpb_insn_is_jump(insn)) {
		extent.target = (uint32_t)xdpb_insn_jump_target(insn, at);
		if (op == BPF_JA)
			extent.long_jump = LONG_JUMP_SIZE;
		else
			extent.before =
				3 + (BPF_SRC(insn->code) == BPF_K ? number_size(insn->imm) : 0);
	} else if (BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64) {
		extent.after = alu_size(insn);
		/* A zero divisor leads to the exit. */
		if ((op == BPF_DIV || op == BPF_MOD) && BPF_SRC(insn->code) == BPF_X) {
			extent.before =
				2 * rex_size(xdpb_insn_width(insn) == 64, insn->src_reg, 0) + 5;
			extent.target = emitter->insns.count - 1;
		}
	} else if (insn->code != 0 && insn->code != XDPB_CODE_EXIT) {
		extent.after = access_size(insn);
	}
	return extent;
}

struct xdpb_jit_shape
xdpb_jit_shape_of(const struct xdpb_emitter *emitter, uint32_t at)
{
	struct extent extent = measure(emitter, at);

	return (struct xdpb_jit_shape){extent.before, extent.target != 0, extent.after};
}

/*
 * The code that saves registers. The first pass finds out which, and so lacks it. A JIT that
 * `aligns_stack` makes a frame for every call, and rounds the frame down.
 */
static uint32_t
prologue_size(const struct xdpb_emitter *emitter, bool aligns_stack)
{
	unsigned int used = 0;

	for (uint32_t at = 0; at < emitter->insns.count; at++) {
		const struct bpf_insn *insn = &emitter->insns.items[at];

		used |= 1U << insn->dst_reg | 1U << insn->src_reg;
		if (aligns_stack && insn->code == XDPB_CODE_CALL)
			used |= 1U << BPF_REG_10;
	}

	unsigned int saved = __builtin_popcount(used >> BPF_REG_6);
	unsigned int frame = used >> BPF_REG_10 != 0 ? 7 + 4 * aligns_stack : 0;
	return saved != 0 ? 4 + 5 * saved + frame : 0;
}

/* Returns the first jump whose size has changed, or SETTLED. *size starts as the prologue's. */
static int32_t
run_pass(struct extent *extents, uint32_t count, uint32_t *size)
{
	int32_t changed = SETTLED;

	for (uint32_t at = 0; at < count; at++) {
		struct extent *extent = &extents[at];

		extent->position = *size;
		*size += extent->before;
		if (extent->target != 0) {
			int64_t distance = (int64_t)extents[extent->target].position - *size;
			bool is_short =
				distance >= INT8_MIN && distance + extent->long_jump <= INT8_MAX;
			uint8_t jump = is_short ? SHORT_JUMP_SIZE : extent->long_jump;

			if (jump != extent->jump && changed == SETTLED)
				changed = (int32_t)at;
			extent->jump = jump;
		}
		*size += extent->jump + extent->after;
	}
	return changed;
}

static int32_t
find_unsteady_jump(const struct xdpb_emitter *emitter, struct extent *extents, bool aligns_stack)
{
	uint32_t prologue = prologue_size(emitter, aligns_stack);
	uint32_t count = emitter->insns.count;
	uint32_t previous_size = 0;
	int32_t changed = SETTLED;

	for (uint32_t at = 0; at < count; at++)
		extents[at] = measure(emitter, at);
	for (unsigned int pass = 0; pass < MAX_PASSES; pass++) {
		uint32_t size = pass == 0 ? 0 : prologue;

		changed = run_pass(extents, count, &size);
		/* The JIT takes this for the end, and writes the code in one more pass. */
		if (size == previous_size)
			return run_pass(extents, count, &prologue);
		previous_size = size;
	}
	return changed;
}

/* Nothing else computes in that register. */
bool
xdpb_jit_is_no_op(const struct bpf_insn *insn)
{
	return insn->code == (BPF_ALU64 | BPF_ADD) && insn->dst_reg == XDPB_RUN_REGISTER;
}

/* Lengthens the jump. What led to the instruction after it now leads to the no-op. */
static bool
add_no_op(struct xdpb_emitter *emitter, uint32_t jump)
{
	xdpb_emit(emitter, BPF_ALU64 | BPF_ADD, XDPB_RUN_REGISTER, 0, 0, 0);
	if (emitter->failed)
		return false;

	struct bpf_insn *insns = emitter->insns.items;
	struct bpf_insn no_op = insns[emitter->insns.count - 1];
	for (uint32_t at = 0; at <= jump; at++)
		if (xdpb_insn_is_jump(&insns[at]) &&
		    (at == jump || xdpb_insn_jump_target(&insns[at], at) > jump + 1))
			insns[at].off++;
	memmove(&insns[jump + 2], &insns[jump + 1],
	        (emitter->insns.count - jump - 2) * sizeof(no_op));
	insns[jump + 1] = no_op;
	return true;
}

int
xdpb_jit_steady(struct xdpb_emitter *emitter)
{
	struct extent *extents = calloc(emitter->insns.count + MAX_NO_OPS, sizeof(*extents));
	int err = extents != NULL ? -EAGAIN : xdpb_fail_memory();

	for (unsigned int added = 0; err == -EAGAIN; added++) {
		int32_t jump =
			ALWAYS_ALIGNS_STACK ? SETTLED : find_unsteady_jump(emitter, extents, false);

		if (jump == SETTLED)
			jump = find_unsteady_jump(emitter, extents, true);
		if (jump == SETTLED)
			err = 0;
		else if (added == MAX_NO_OPS)
			err = xdpb_fail(EIO,
			                "rte_bpf's JIT would not settle on the sizes of its jumps");
		else if (!add_no_op(emitter, (uint32_t)jump))
			err = -ENOMEM;
	}
	free(extents);
	return err;
}
