/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Blocks are translated in order, so all forward edges into one are known when its turn comes. It
 * expects the registers as one of them has them, and code on the others makes up the difference.
 *
 * A loop's head should expect what its back edge has, which comes later. So a program with loops
 * is translated twice.
 */
#include "engine/rte/translate.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

enum {
	NO_WAY = UINT32_MAX
};

/* A way is an edge: its block's id, times two, plus its index. */
struct junction {
	struct xdpb_registers at_end;
	struct xdpb_registers on_back_edge;
	uint32_t first_way_in;
	uint32_t next_way_in[2];
	bool has_back_edge;
};

struct translator {
	struct xdpb_translation *translation;
	struct xdpb_emitter *emitter;
	const struct xdpb_ir *ir;
	const struct xdpb_partition *partition;
	struct junction *junctions; /* by block */
	bool has_loops;
};

static struct xdpb_piece *
piece(const struct translator *translator, uint32_t index)
{
	return &translator->translation->pieces.items[index];
}

static uint32_t
next_way(const struct translator *translator, uint32_t way)
{
	return translator->junctions[way / 2].next_way_in[way % 2];
}

static const struct xdpb_registers *
registers_on(const struct translator *translator, uint32_t way)
{
	return &translator->junctions[way / 2].at_end;
}

/* All of a block but a jump or a branch at its end. Returns its exit, if it has one. */
static uint32_t
emit_body(struct xdpb_emitter *emitter, const struct xdpb_ir_block *block)
{
	for (uint32_t i = 0; i < block->op_count; i++)
		xdpb_emit_operation(emitter, &emitter->ir->ops.items[block->first_op + i]);
	if (xdpb_ir_successors(block) != 0)
		return XDPB_NO_PIECE;
	if (block->ending == XDPB_IR_RETURN) {
		xdpb_register_fill(emitter, BPF_REG_0, block->a);
		return XDPB_EXIT_RETURN;
	}
	xdpb_emit_operation(emitter, &(struct xdpb_ir_op){.code = XDPB_IR_STORE,
	                                                  .width = 64,
	                                                  .result = XDPB_IR_NO_VARIABLE,
	                                                  .a = xdpb_ir_in_run(emitter->exit_word),
	                                                  .b = block->a});
	return block->ending == XDPB_IR_FAULT ? XDPB_EXIT_FAULT : XDPB_EXIT_TAIL_CALL;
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

/* Emits the code on an edge, whose target is a tail or has its registers chosen. */
static void
connect(struct translator *translator, uint32_t way)
{
	struct xdpb_emitter *emitter = translator->emitter;
	const struct xdpb_ir_block *target = translator->ir->blocks.items[way / 2]->next[way % 2];
	struct xdpb_piece edge = {.first_insn = emitter->insns.count, .next = {target->id}};

	emitter->registers = *registers_on(translator, way);
	xdpb_registers_keep(&emitter->registers, target->live);
	if (xdpb_block_is_tail(translator->ir, target))
		edge.next[0] = emit_body(emitter, target);
	else
		xdpb_registers_conform(emitter, &piece(translator, target->id)->registers);
	edge.insn_count = emitter->insns.count - edge.first_insn;

	piece(translator, way / 2)->next[way % 2] = edge.next[0];
	if (edge.insn_count == 0 || emitter->failed)
		return;
	piece(translator, way / 2)->next[way % 2] = translator->translation->pieces.count;
	emitter->failed |= !XDPB_PUSH(&translator->translation->pieces, edge);
}

/* The way whose registers the block adopts. Code on a taken branch would need a detour. */
static uint32_t
leading_way(const struct translator *translator, const struct junction *junction)
{
	uint32_t leading = junction->first_way_in;

	for (uint32_t way = leading; way != NO_WAY; way = next_way(translator, way))
		if (way % 2 == 1)
			leading = way;
	return leading;
}

/* Has the block expect the variable in the register, unless a third of the ways must load it. */
static void
expect(const struct translator *translator, const struct xdpb_ir_block *block, unsigned int reg,
       uint32_t variable)
{
	struct xdpb_registers *expected = &piece(translator, block->id)->registers;
	uint32_t having = 0;
	uint32_t lacking = 0;
	unsigned int dirty = 0;
	unsigned int typed = 1;

	for (uint32_t way = translator->junctions[block->id].first_way_in; way != NO_WAY;
	     way = next_way(translator, way)) {
		const struct xdpb_registers *registers = registers_on(translator, way);
		unsigned int holder = xdpb_registers_find(registers, variable);

		having += holder != XDPB_NO_REGISTER;
		lacking += holder == XDPB_NO_REGISTER;
		dirty |= registers->dirty >> holder & 1;
		typed &= holder == reg ? registers->typed >> reg : 0;
	}
	if (having <= 2 * lacking)
		return;
	expected->holds[reg] = variable;
	expected->dirty |= (uint16_t)(dirty << reg);
	expected->typed |= (uint16_t)(typed << reg);
}

static void
choose_registers(const struct translator *translator, const struct xdpb_ir_block *block)
{
	const struct junction *junction = &translator->junctions[block->id];
	struct xdpb_registers *expected = &piece(translator, block->id)->registers;
	uint32_t leading = leading_way(translator, junction);

	xdpb_registers_clear(expected);
	if (junction->has_back_edge) {
		*expected = junction->on_back_edge;
		return;
	}
	for (unsigned int reg = 0; reg < BPF_REG_10 && leading != NO_WAY; reg++) {
		uint32_t variable = registers_on(translator, leading)->holds[reg];

		if (variable != XDPB_IR_NO_VARIABLE && xdpb_bit_is_set(block->live, variable))
			expect(translator, block, reg, variable);
	}
}

static void
follow(struct translator *translator, const struct xdpb_ir_block *block, unsigned int edge)
{
	const struct xdpb_ir_block *target = block->next[edge];
	struct junction *junction = &translator->junctions[target->id];
	uint32_t way = 2 * block->id + edge;

	if (xdpb_block_is_tail(translator->ir, target)) {
		connect(translator, way);
	} else if (target->id > block->id) {
		translator->junctions[block->id].next_way_in[edge] = junction->first_way_in;
		junction->first_way_in = way;
	} else {
		connect(translator, way);
		junction->on_back_edge = *registers_on(translator, way);
		xdpb_registers_keep(&junction->on_back_edge, target->live);
		junction->has_back_edge = translator->has_loops = true;
	}
}

static void
translate_block(struct translator *translator, const struct xdpb_ir_block *block)
{
	struct xdpb_emitter *emitter = translator->emitter;
	struct junction *junction = &translator->junctions[block->id];

	choose_registers(translator, block);
	for (uint32_t way = junction->first_way_in; way != NO_WAY; way = next_way(translator, way))
		connect(translator, way);

	struct xdpb_piece *translated = piece(translator, block->id);
	/* To the validator a region's registers come from memory. */
	if (translator->partition->region_at[block->id] != XDPB_NO_REGION)
		translated->registers.typed = 0;
	xdpb_registers_resume(emitter, &translated->registers);
	translated->first_insn = emitter->insns.count;
	translated->next[0] = emit_body(emitter, block);
	if (block->ending == XDPB_IR_BRANCH)
		translated->branch = prepare_branch(emitter, block);
	translated->insn_count = emitter->insns.count - translated->first_insn;
	junction->at_end = emitter->registers;
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		follow(translator, block, edge);
}

static void
translate_blocks(struct translator *translator)
{
	struct xdpb_emitter *emitter = translator->emitter;
	const struct xdpb_ir *ir = translator->ir;

	emitter->insns.count = emitter->notes.count = translator->translation->pieces.count = 0;
	memset(emitter->last_needed, 0, sizeof(emitter->last_needed));
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		translator->junctions[i].first_way_in = NO_WAY;
		emitter->failed |=
			!XDPB_PUSH(&translator->translation->pieces, (struct xdpb_piece){0});
	}
	for (uint32_t i = 0; i < ir->blocks.count && !emitter->failed; i++)
		if (i == 0 || !xdpb_block_is_tail(ir, ir->blocks.items[i]))
			translate_block(translator, ir->blocks.items[i]);
}

bool
xdpb_translation_fits(const struct xdpb_ir *ir)
{
	return offsetof(struct xdpb_run, engine_area) + ir->stack_size +
	               (ir->variable_count + 1) * sizeof(uint64_t) <=
	       INT16_MAX;
}

int
xdpb_translate(struct xdpb_translation *translation, struct xdpb_ir *ir,
               const struct xdpb_partition *partition)
{
	struct xdpb_emitter *emitter = &translation->emitter;
	struct translator translator = {translation, emitter, ir, partition, NULL, false};

	*translation = (struct xdpb_translation){
		.emitter.ir = ir,
		.emitter.exit_word = offsetof(struct xdpb_run, engine_area) + ir->stack_size,
		.block_count = ir->blocks.count,
	};
	if (!xdpb_translation_fits(ir))
		return xdpb_fail(E2BIG,
		                 "its stack and the origins of its pointers need more than 32 KB");

	emitter->favourite = XDPB_ARENA_NEW(&ir->arena, uint8_t, ir->variable_count);
	translator.junctions = calloc(ir->blocks.count, sizeof(struct junction));
	emitter->failed = emitter->favourite == NULL || translator.junctions == NULL;
	if (!emitter->failed)
		translate_blocks(&translator);
	if (!emitter->failed && translator.has_loops)
		translate_blocks(&translator);
	free(translator.junctions);
	return emitter->failed ? xdpb_fail_memory() : 0;
}

void
xdpb_translation_release(struct xdpb_translation *translation)
{
	xdpb_emitter_release(&translation->emitter);
	free(translation->pieces.items);
	*translation = (struct xdpb_translation){0};
}
