/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All jumps go forward, and there is one exit instruction, at the end: the x86 JIT turns further
 * ones into jumps back to the first, and can misaim those.
 */
#include "engine/rte/bytecode.h"

#include <errno.h>
#include <stdlib.h>

enum {
	GATHERED = UINT32_MAX /* as a position */
};

struct xdpb_jump {
	uint32_t position;
	uint32_t target; /* a piece or an exit */
};

static const struct xdpb_piece *
piece(const struct xdpb_bytecode *bytecode, uint32_t index)
{
	return &bytecode->translation->pieces.items[index];
}

/* Whether the block or exit that an edge leads to is outside the region. */
static bool
is_outside(const struct xdpb_bytecode *bytecode, uint32_t next)
{
	return xdpb_is_exit(next) || (!xdpb_is_edge(bytecode->translation, next) &&
	                              bytecode->partition->region_at[next] != XDPB_NO_REGION);
}

static uint32_t
past_edge(const struct xdpb_bytecode *bytecode, uint32_t next)
{
	return xdpb_is_edge(bytecode->translation, next) ? piece(bytecode, next)->next[0] : next;
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void
gather_blocks(struct xdpb_bytecode *bytecode, uint32_t start)
{
	bool *failed = &bytecode->emitter.failed;

	*failed |= !XDPB_PUSH(&bytecode->blocks, start);
	for (uint32_t i = 0; i < bytecode->blocks.count; i++) {
		for (unsigned int edge = 0; edge < 2; edge++) {
			uint32_t next = past_edge(
				bytecode, piece(bytecode, bytecode->blocks.items[i])->next[edge]);

			if (next == XDPB_NO_PIECE || is_outside(bytecode, next) ||
			    bytecode->positions[next] == GATHERED)
				continue;
			bytecode->positions[next] = GATHERED;
			*failed |= !XDPB_PUSH(&bytecode->blocks, next);
		}
	}
	if (!*failed)
		qsort(bytecode->blocks.items, bytecode->blocks.count, sizeof(uint32_t),
		      compare_ids);
}

static void
add_if_edge(struct xdpb_bytecode *bytecode, uint32_t next)
{
	if (xdpb_is_edge(bytecode->translation, next))
		bytecode->emitter.failed |= !XDPB_PUSH(&bytecode->pieces, next);
}

/* The code on a branch that leaves the region goes behind the blocks. */
static void
order_pieces(struct xdpb_bytecode *bytecode)
{
	for (uint32_t i = 0; i < bytecode->blocks.count; i++) {
		const uint32_t *next = piece(bytecode, bytecode->blocks.items[i])->next;

		bytecode->emitter.failed |=
			!XDPB_PUSH(&bytecode->pieces, bytecode->blocks.items[i]);
		if (!is_outside(bytecode, past_edge(bytecode, next[1])))
			add_if_edge(bytecode, next[1]);
		add_if_edge(bytecode, next[0]);
	}
	for (uint32_t i = 0; i < bytecode->blocks.count; i++) {
		const uint32_t *next = piece(bytecode, bytecode->blocks.items[i])->next;

		if (is_outside(bytecode, past_edge(bytecode, next[1])))
			add_if_edge(bytecode, next[1]);
	}
}

/* The x86 JIT leaves the C stack aligned for calls only if it saves an odd number of registers. */
static bool
would_misalign_calls(const struct xdpb_bytecode *bytecode, const struct xdpb_registers *on_entry)
{
	const struct bpf_insn *insns = bytecode->translation->emitter.insns.items;
	unsigned int used = 1U << XDPB_RUN_REGISTER;
	bool has_calls = false;

	for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
		used |= (unsigned int)(on_entry->holds[reg] != XDPB_IR_NO_VARIABLE) << reg;
	for (uint32_t i = 0; i < bytecode->pieces.count; i++) {
		const struct xdpb_piece *each = piece(bytecode, bytecode->pieces.items[i]);

		for (uint32_t at = each->first_insn; at < each->first_insn + each->insn_count;
		     at++) {
			used |= 1U << insns[at].dst_reg;
			has_calls |= insns[at].code == XDPB_CODE_CALL;
		}
	}
	return has_calls && __builtin_popcount(used & XDPB_CALLEE_SAVED) % 2 == 0;
}

static void
write_entry(struct xdpb_bytecode *bytecode, const struct xdpb_registers *expected)
{
	struct xdpb_emitter *emitter = &bytecode->emitter;

	xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, XDPB_RUN_REGISTER, BPF_REG_1, 0, 0);
	if (would_misalign_calls(bytecode, expected))
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_10, 0, 0);
	xdpb_registers_clear(&emitter->registers);
	xdpb_registers_conform(emitter, expected);
}

static void
write_jump(struct xdpb_bytecode *bytecode, struct bpf_insn jump, uint32_t target)
{
	struct xdpb_emitter *emitter = &bytecode->emitter;

	emitter->failed |=
		!XDPB_PUSH(&bytecode->jumps, (struct xdpb_jump){emitter->insns.count, target});
	xdpb_emit(emitter, jump.code, jump.dst_reg, jump.src_reg, 0, jump.imm);
}

static void
write_instructions(struct xdpb_bytecode *bytecode, const struct xdpb_piece *written)
{
	const struct xdpb_emitter *whole = &bytecode->translation->emitter;
	struct xdpb_emitter *emitter = &bytecode->emitter;

	for (uint32_t at = written->first_insn; at < written->first_insn + written->insn_count;
	     at++) {
		const struct bpf_insn *insn = &whole->insns.items[at];
		int32_t imm = insn->imm;

		if (insn->code == XDPB_CODE_CALL)
			imm = (int32_t)xdpb_emit_symbol(emitter, whole->symbols.items[imm]);
		else if (whole->notes.items[at] & XDPB_NOTE_ADDRESS)
			xdpb_emit_symbol(emitter,
			                 (struct xdpb_host_symbol){
						 .address = (uint64_t)(uint32_t)insn[1].imm << 32 |
			                                    (uint32_t)imm});
		xdpb_emit(emitter, insn->code, insn->dst_reg, insn->src_reg, insn->off, imm);
	}
}

static void
write_piece(struct xdpb_bytecode *bytecode, uint32_t index, uint32_t following)
{
	const struct xdpb_piece *written = piece(bytecode, index);
	struct bpf_insn branch = written->branch;
	bool negate = written->next[1] != XDPB_NO_PIECE && written->next[1] == following;

	bytecode->positions[index] = bytecode->emitter.insns.count;
	write_instructions(bytecode, written);
	if (negate)
		branch.code = (uint8_t)((branch.code & ~0xf0U) |
		                        xdpb_condition_negate(BPF_OP(branch.code)));
	if (written->next[1] != XDPB_NO_PIECE)
		write_jump(bytecode, branch, written->next[!negate]);
	if (written->next[negate] != following)
		write_jump(bytecode, (struct bpf_insn){.code = BPF_JMP | BPF_JA},
		           written->next[negate]);
}

/* The index of the exit that leads to the piece, or the number of exits. */
static uint32_t
find_exit(const struct xdpb_bytecode *bytecode, uint32_t target)
{
	uint32_t index = 0;

	while (index < bytecode->exit_pieces.count && bytecode->exit_pieces.items[index] != target)
		index++;
	return index;
}

static void
find_exits(struct xdpb_bytecode *bytecode)
{
	for (uint32_t i = 0; i < 2 * bytecode->pieces.count; i++) {
		uint32_t next = piece(bytecode, bytecode->pieces.items[i / 2])->next[i % 2];

		if (next == XDPB_EXIT_RETURN)
			bytecode->exits->returns = true;
		else if (next != XDPB_NO_PIECE && is_outside(bytecode, next) &&
		         find_exit(bytecode, next) == bytecode->exit_pieces.count)
			bytecode->emitter.failed |= !XDPB_PUSH(&bytecode->exit_pieces, next);
	}
}

static void
write_exit(struct xdpb_bytecode *bytecode, uint32_t index)
{
	struct xdpb_emitter *emitter = &bytecode->emitter;
	uint32_t target = bytecode->exit_pieces.items[index];

	emitter->failed |= !XDPB_PUSH(&bytecode->exit_positions, emitter->insns.count);
	if (!xdpb_is_exit(target)) {
		emitter->registers = piece(bytecode, target)->registers;
		xdpb_registers_save(emitter, UINT16_MAX);
		target = bytecode->partition->region_at[target];
	}
	emitter->failed |= !XDPB_PUSH(&bytecode->exits->targets, target);
	xdpb_register_fill(emitter, BPF_REG_0, xdpb_ir_constant(~(uint64_t)index));
	if (index + 1 < bytecode->exit_pieces.count)
		write_jump(bytecode, (struct bpf_insn){.code = BPF_JMP | BPF_JA}, XDPB_EXIT_RETURN);
}

static uint32_t
position_of(const struct xdpb_bytecode *bytecode, uint32_t target)
{
	if (target == XDPB_EXIT_RETURN)
		return bytecode->emitter.insns.count - 1;
	if (is_outside(bytecode, target))
		return bytecode->exit_positions.items[find_exit(bytecode, target)];
	return bytecode->positions[target];
}

int
xdpb_bytecode_write(struct xdpb_bytecode *bytecode, uint32_t start, struct xdpb_exits *exits)
{
	struct xdpb_emitter *emitter = &bytecode->emitter;

	bytecode->exits = exits;
	bytecode->blocks.count = bytecode->pieces.count = bytecode->jumps.count = 0;
	bytecode->exit_pieces.count = bytecode->exit_positions.count = 0;
	emitter->insns.count = emitter->notes.count = emitter->symbols.count = 0;
	emitter->exit_word = bytecode->translation->emitter.exit_word;
	gather_blocks(bytecode, start);
	order_pieces(bytecode);
	find_exits(bytecode);

	uint32_t after_pieces = bytecode->exit_pieces.count != 0 ? bytecode->exit_pieces.items[0]
	                                                         : XDPB_EXIT_RETURN;
	write_entry(bytecode, &piece(bytecode, start)->registers);
	for (uint32_t i = 0; i < bytecode->pieces.count; i++)
		write_piece(bytecode, bytecode->pieces.items[i],
		            i + 1 < bytecode->pieces.count ? bytecode->pieces.items[i + 1]
		                                           : after_pieces);
	for (uint32_t i = 0; i < bytecode->exit_pieces.count; i++)
		write_exit(bytecode, i);
	xdpb_emit(emitter, XDPB_CODE_EXIT, 0, 0, 0, 0);

	for (uint32_t i = 0; i < bytecode->jumps.count && !emitter->failed; i++) {
		const struct xdpb_jump *jump = &bytecode->jumps.items[i];

		emitter->insns.items[jump->position].off =
			(int16_t)(position_of(bytecode, jump->target) - jump->position - 1);
	}
	return emitter->failed ? -ENOMEM : 0;
}

void
xdpb_bytecode_release(struct xdpb_bytecode *bytecode)
{
	xdpb_emitter_release(&bytecode->emitter);
	free(bytecode->pieces.items);
	free(bytecode->blocks.items);
	free(bytecode->exit_positions.items);
	free(bytecode->exit_pieces.items);
	free(bytecode->jumps.items);
}
