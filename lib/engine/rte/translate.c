/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Blocks are translated in order, so all ways into one are known when its turn comes. It keeps
 * the registers that they agree on, and each of them saves the rest before it jumps.
 */
#include "engine/rte/translate.h"

#include <stdlib.h>

#include "common/error.h"

enum {
	NO_PIECE,
	/* The x86 JIT turns further exits into jumps back to the first, and can misaim those. */
	ONLY_EXIT,
};

/* A block, or the code on an edge that leaves the region. */
struct xdpb_piece {
	struct xdpb_registers registers; /* on entry until it is translated, then at its end */
	uint32_t first_insn;
	uint32_t insn_count;
	uint16_t to_save;
	struct bpf_insn branch;
	uint32_t next[2];
	uint32_t first_way_in; /* a piece, times two, plus its edge */
	uint32_t next_way_in[2];
	uint32_t position;
	uint32_t branch_position;
	uint32_t jump_position;
	bool cold;
};

static struct xdpb_piece *
piece(struct xdpb_translator *translator, uint32_t index)
{
	return &translator->pieces.items[index];
}

static uint32_t
add_piece(struct xdpb_translator *translator)
{
	if (XDPB_PUSH(&translator->pieces, (struct xdpb_piece){.next = {ONLY_EXIT}}))
		return translator->pieces.count - 1;
	translator->emitter.failed = true;
	return NO_PIECE;
}

static bool
leaves_region(const struct xdpb_translator *translator, const struct xdpb_ir_block *block)
{
	return translator->partition->region_at[block->id] != XDPB_NO_REGION ||
	       xdpb_block_is_tail(translator->emitter.ir, block);
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void
gather_blocks(struct xdpb_translator *translator, const struct xdpb_ir_block *start)
{
	struct xdpb_emitter *emitter = &translator->emitter;

	emitter->failed |= !XDPB_PUSH(&translator->blocks, start->id);
	translator->piece_at[start->id] = add_piece(translator);
	for (uint32_t i = 0; i < translator->blocks.count && !emitter->failed; i++) {
		const struct xdpb_ir_block *block =
			emitter->ir->blocks.items[translator->blocks.items[i]];

		for (uint32_t op = 0; op < block->op_count; op++)
			emitter->has_calls |=
				emitter->ir->ops.items[block->first_op + op].code == XDPB_IR_CALL;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			uint32_t next = block->next[edge]->id;

			if (leaves_region(translator, block->next[edge]) ||
			    translator->piece_at[next] != NO_PIECE)
				continue;
			translator->piece_at[next] = add_piece(translator);
			emitter->failed |= !XDPB_PUSH(&translator->blocks, next);
		}
	}
	if (!emitter->failed)
		qsort(translator->blocks.items, translator->blocks.count, sizeof(uint32_t),
		      compare_ids);
}

static void
emit_exit(struct xdpb_translator *translator, uint32_t target)
{
	struct xdpb_region *region = translator->region;
	uint32_t index = 0;

	while (index < region->exits.count && region->exits.items[index] != target)
		index++;
	if (index == region->exits.count)
		translator->emitter.failed |= !XDPB_PUSH(&region->exits, target);
	xdpb_register_fill(&translator->emitter, BPF_REG_0, xdpb_ir_constant(~(uint64_t)index));
}

/* All of a block but a jump or a branch at its end. */
static void
emit_body(struct xdpb_translator *translator, const struct xdpb_ir_block *block)
{
	struct xdpb_emitter *emitter = &translator->emitter;

	for (uint32_t i = 0; i < block->op_count; i++)
		xdpb_emit_operation(emitter, &emitter->ir->ops.items[block->first_op + i]);
	if (block->ending == XDPB_IR_RETURN) {
		translator->region->returns = true;
		xdpb_register_fill(emitter, BPF_REG_0, block->a);
	} else if (xdpb_ir_successors(block) == 0) {
		xdpb_emit_operation(emitter,
		                    &(struct xdpb_ir_op){.code = XDPB_IR_STORE,
		                                         .width = 64,
		                                         .result = XDPB_IR_NO_VARIABLE,
		                                         .a = xdpb_ir_in_run(emitter->exit_word),
		                                         .b = block->a});
		emit_exit(translator,
		          block->ending == XDPB_IR_FAULT ? XDPB_EXIT_FAULT : XDPB_EXIT_TAIL_CALL);
	}
}

static struct bpf_insn
prepare_branch(struct xdpb_emitter *emitter, const struct xdpb_ir_block *block)
{
	struct bpf_insn branch = {.code = BPF_JMP | block->condition};
	bool immediate = xdpb_fits_immediate(block->b, 64);
	bool tests_null = immediate && block->b.value == 0 &&
	                  (block->condition == BPF_JEQ || block->condition == BPF_JNE);

	branch.dst_reg = xdpb_register_read(emitter, block->a) & 0xf;
	if (immediate) {
		branch.imm = (int32_t)block->b.value;
	} else {
		branch.code |= BPF_X;
		branch.src_reg = xdpb_register_read(emitter, block->b) & 0xf;
	}
	/* The validator would take what it learns of an address for knowledge of an offset. */
	if (!tests_null)
		emitter->registers.typed &= (uint16_t)~emitter->pinned;
	emitter->pinned = 0;
	return branch;
}

static void
begin_piece(struct xdpb_translator *translator, uint32_t index)
{
	translator->emitter.failed |= !XDPB_PUSH(&translator->order, index);
	piece(translator, index)->first_insn = translator->emitter.insns.count;
}

static void
end_piece(struct xdpb_translator *translator, uint32_t index)
{
	struct xdpb_piece *ended = piece(translator, index);

	ended->insn_count = translator->emitter.insns.count - ended->first_insn;
	ended->registers = translator->emitter.registers;
}

static void
follow(struct xdpb_translator *translator, uint32_t from, unsigned int edge,
       const struct xdpb_ir_block *target)
{
	struct xdpb_emitter *emitter = &translator->emitter;
	uint32_t index = leaves_region(translator, target) ? add_piece(translator)
	                                                   : translator->piece_at[target->id];
	struct xdpb_piece *next = piece(translator, index);

	piece(translator, from)->next[edge] = index;
	emitter->registers = piece(translator, from)->registers;
	xdpb_registers_keep(&emitter->registers, target->live);
	if (!leaves_region(translator, target)) {
		if (next->first_way_in == 0)
			next->registers = emitter->registers;
		xdpb_registers_meet(&next->registers, &emitter->registers);
		piece(translator, from)->next_way_in[edge] = next->first_way_in;
		next->first_way_in = 2 * from + edge;
		return;
	}

	next->cold = edge == 1;
	begin_piece(translator, index);
	if (xdpb_block_is_tail(emitter->ir, target)) {
		emit_body(translator, target);
	} else {
		xdpb_registers_save(emitter, UINT16_MAX);
		emit_exit(translator, translator->partition->region_at[target->id]);
	}
	end_piece(translator, index);
	if (piece(translator, index)->insn_count == 0 && !emitter->failed) {
		piece(translator, from)->next[edge] = ONLY_EXIT;
		translator->order.count--;
	}
}

static void
translate_block(struct xdpb_translator *translator, const struct xdpb_ir_block *block)
{
	struct xdpb_emitter *emitter = &translator->emitter;
	uint32_t index = translator->piece_at[block->id];

	emitter->registers = piece(translator, index)->registers;
	for (uint32_t way = piece(translator, index)->first_way_in; way != 0;) {
		struct xdpb_piece *from = piece(translator, way / 2);

		for (unsigned int reg = 0; reg < BPF_REG_10; reg++)
			if (from->registers.holds[reg] != emitter->registers.holds[reg] &&
			    (from->registers.dirty >> reg & 1) &&
			    xdpb_bit_is_set(block->live, from->registers.holds[reg]))
				from->to_save |= (uint16_t)(1U << reg);
		way = from->next_way_in[way % 2];
	}

	begin_piece(translator, index);
	emit_body(translator, block);
	if (block->ending == XDPB_IR_BRANCH)
		piece(translator, index)->branch = prepare_branch(emitter, block);
	end_piece(translator, index);
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		follow(translator, index, edge, block->next[edge]);
}

static void
emit_prologue(struct xdpb_emitter *emitter)
{
	if (!emitter->has_calls)
		return;
	xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, emitter->run, BPF_REG_1, 0, 0);
	/* The x86 JIT leaves the C stack aligned for calls only if it saves an odd number of
	 * registers. */
	if (__builtin_popcount((emitter->used | 1U << emitter->run) & XDPB_CALLEE_SAVED) % 2 == 0)
		xdpb_emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_10, 0, 0);
}

static void
place_piece(struct xdpb_translator *translator, struct xdpb_piece *placed, uint32_t following)
{
	struct xdpb_emitter *emitter = &translator->emitter;

	placed->position = emitter->insns.count;
	for (uint32_t i = 0; i < placed->insn_count; i++)
		emitter->failed |= !XDPB_PUSH(&emitter->insns,
		                              translator->bodies.items[placed->first_insn + i]);
	emitter->registers = placed->registers;
	xdpb_registers_save(emitter, placed->to_save);

	if (placed->next[1] != NO_PIECE && placed->next[1] == following) {
		placed->next[1] = placed->next[0];
		placed->next[0] = following;
		placed->branch.code = (uint8_t)((placed->branch.code & ~0xf0U) |
		                                xdpb_condition_negate(BPF_OP(placed->branch.code)));
	}
	placed->branch_position = emitter->insns.count;
	if (placed->next[1] != NO_PIECE)
		emitter->failed |= !XDPB_PUSH(&emitter->insns, placed->branch);
	placed->jump_position = emitter->insns.count;
	if (placed->next[0] == following)
		placed->next[0] = NO_PIECE;
	if (placed->next[0] != NO_PIECE)
		xdpb_emit(emitter, BPF_JMP | BPF_JA, 0, 0, 0, 0);
}

static void
lay_out(struct xdpb_translator *translator)
{
	struct xdpb_emitter *emitter = &translator->emitter;
	__typeof__(translator->bodies) spare = translator->bodies;
	uint32_t previous = NO_PIECE;

	translator->bodies = (__typeof__(spare)){emitter->insns.items, emitter->insns.count,
	                                         emitter->insns.capacity};
	emitter->insns = (__typeof__(emitter->insns)){spare.items, 0, spare.capacity};
	emit_prologue(emitter);
	for (unsigned int cold = 0; cold <= 1; cold++) {
		for (uint32_t i = 0; i < translator->order.count; i++) {
			uint32_t index = translator->order.items[i];

			if (piece(translator, index)->cold != cold)
				continue;
			if (previous != NO_PIECE)
				place_piece(translator, piece(translator, previous), index);
			previous = index;
		}
	}
	place_piece(translator, piece(translator, previous), ONLY_EXIT);
	piece(translator, ONLY_EXIT)->position = emitter->insns.count;
	xdpb_emit(emitter, XDPB_CODE_EXIT, 0, 0, 0, 0);

	for (uint32_t i = 0; i < translator->order.count && !emitter->failed; i++) {
		const struct xdpb_piece *from = piece(translator, translator->order.items[i]);

		for (unsigned int edge = 0; edge < 2; edge++) {
			uint32_t at = edge == 0 ? from->jump_position : from->branch_position;

			if (from->next[edge] != NO_PIECE)
				emitter->insns.items[at].off =
					(int16_t)(piece(translator, from->next[edge])->position -
				                  at - 1);
		}
	}
}

int
xdpb_translate(struct xdpb_translator *translator, const struct xdpb_ir_block *start,
               struct xdpb_region *region)
{
	struct xdpb_emitter *emitter = &translator->emitter;

	translator->region = region;
	translator->pieces.count = translator->blocks.count = translator->order.count = 0;
	emitter->insns.count = emitter->symbols.count = 0;
	emitter->used = 0;
	emitter->has_calls = false;
	while (translator->pieces.count <= ONLY_EXIT && !emitter->failed)
		add_piece(translator);
	gather_blocks(translator, start);
	if (emitter->failed)
		return -ENOMEM;

	emitter->run = emitter->has_calls ? BPF_REG_6 : BPF_REG_1;
	xdpb_registers_clear(&piece(translator, translator->piece_at[start->id])->registers);
	for (uint32_t i = 0; i < translator->blocks.count && !emitter->failed; i++)
		translate_block(translator, emitter->ir->blocks.items[translator->blocks.items[i]]);
	for (uint32_t i = 0; i < translator->blocks.count; i++)
		translator->piece_at[translator->blocks.items[i]] = NO_PIECE;
	if (!emitter->failed)
		lay_out(translator);
	return emitter->failed ? -ENOMEM : 0;
}

void
xdpb_translator_release(struct xdpb_translator *translator)
{
	free(translator->emitter.insns.items);
	free(translator->emitter.symbols.items);
	free(translator->pieces.items);
	free(translator->blocks.items);
	free(translator->order.items);
	free(translator->bodies.items);
}
