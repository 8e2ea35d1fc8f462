/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A checksum of a payload is a loop that tests the frame's end for each word. Code in front of such
 * a loop does all its turns but the last one or two at once. The loop itself stays as it is.
 */
#include <errno.h>

#include "engine/ir/turns.h"
#include "helper/table.h"

enum {
	MIN_BYTES = 24, /* the loop is as quick for an IP header */
};

/*
 * Any way round will do, since only the turns that take it are done at once. `before` has for each
 * block one that leads to it from earlier in the order, or NULL.
 */
static bool
find_loop(const struct xdpb_ir *ir, struct xdpb_ir_block *const *before, struct xdpb_ir_block *head,
          struct xdpb_ir_block *last, struct xdpb_loop *loop)
{
	uint32_t first = XDPB_MAX_LOOP_BLOCKS;
	uint32_t operations = 0;

	for (struct xdpb_ir_block *block = last; block != NULL && first != 0;
	     block = before[block->id]) {
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			if (ir->ops.items[at].code > XDPB_IR_LOAD ||
			    ++operations > XDPB_MAX_LOOP_OPERATIONS)
				return false;
		loop->blocks[--first] = block;
		if (block != head)
			continue;
		for (loop->count = 0; first < XDPB_MAX_LOOP_BLOCKS; first++, loop->count++) {
			const struct xdpb_ir_block *next =
				first + 1 < XDPB_MAX_LOOP_BLOCKS ? loop->blocks[first + 1] : head;

			loop->edges[loop->count] = loop->blocks[first]->next[0] != next;
			loop->blocks[loop->count] = loop->blocks[first];
		}
		return true;
	}
	return false;
}

/* The first of a turn's words. NULL unless they lie side by side, and the next turn's follow. */
static const struct xdpb_loop_word *
require_adjacent_words(const struct xdpb_turns *turns)
{
	const struct xdpb_loop_word *end = &turns->words[turns->word_count];
	const struct xdpb_loop_word *first = turns->words;
	uint32_t taken = 0; /* places, by bit */

	for (const struct xdpb_loop_word *word = turns->words; word != end; word++)
		if ((int64_t)word->guessed_address < (int64_t)first->guessed_address)
			first = word;
	for (const struct xdpb_loop_word *word = turns->words; word != end; word++) {
		const uint64_t distance = word->guessed_address - first->guessed_address;

		if (word->size != first->size ||
		    word->address.step != (uint64_t)turns->word_count * word->size ||
		    distance % word->size != 0 || distance >= word->address.step)
			return NULL;
		taken |= 1U << distance / word->size;
		if (word != first)
			xdpb_turns_require(turns,
			                   xdpb_build_with(turns->builder, first->address.first,
			                                   XDPB_IR_ADD, distance),
			                   BPF_JEQ, word->address.first);
	}
	return taken == xdpb_low_bits(turns->word_count) ? first : NULL;
}

static bool
write_total(const struct xdpb_turns *turns, struct xdpb_ir_operand *total)
{
	struct xdpb_builder *builder = turns->builder;
	const struct xdpb_series sum = turns->variables[turns->total].series;

	if (sum.kind != XDPB_SERIES_SUM || !sum.has_total || sum.words == 0 ||
	    sum.words != xdpb_low_bits(turns->word_count) ||
	    sum.upper_half == XDPB_UPPER_HALF_UNKNOWN)
		return false;

	const struct xdpb_loop_word *first = require_adjacent_words(turns);
	if (first == NULL)
		return false;

	const struct xdpb_ir_operand length = xdpb_build_with(
		builder, xdpb_ir_variable(turns->count), XDPB_IR_MUL, first->address.step);
	const struct xdpb_ir_call call = {
		.function = (uintptr_t)xdpb_helper_add_words.fn,
		.args = {xdpb_ir_in_run(0), first->address.first, length,
	                 xdpb_ir_constant(first->size), xdpb_ir_constant(sum.is_swapped)},
		.arg_count = 5,
		.is_pure = true,
		.helper = &xdpb_helper_add_words,
	};

	xdpb_turns_require(turns, length, BPF_JGE, xdpb_ir_constant(MIN_BYTES));
	*total = xdpb_build_narrow(builder, sum.upper_half == XDPB_UPPER_HALF_CLEAR ? 32 : 64,
	                           xdpb_build_call(builder, &call, 64), XDPB_IR_ADD,
	                           xdpb_ir_variable(turns->total));
	return true;
}

static bool
is_result(const struct xdpb_turns *turns, uint32_t variable)
{
	return turns->variables[variable].is_assigned &&
	       xdpb_bit_is_set(turns->loop->blocks[0]->live, variable);
}

/* All are computed before any is assigned, since one may depend on what another was. */
static bool
write_results(const struct xdpb_turns *turns)
{
	struct xdpb_builder *builder = turns->builder;

	if (!write_total(turns, &turns->variables[turns->total].series.first))
		return false;

	const struct xdpb_ir_operand earlier =
		xdpb_build_with(builder, xdpb_ir_variable(turns->count), XDPB_IR_SUB, 1);
	for (uint32_t i = 0; i < turns->variable_count; i++) {
		struct xdpb_series *series = &turns->variables[i].series;

		if (!is_result(turns, i) || i == turns->total)
			continue;
		if (series->kind != XDPB_SERIES_EVEN)
			return false;
		series->first = xdpb_build(
			builder, xdpb_build_with(builder, earlier, XDPB_IR_MUL, series->step),
			XDPB_IR_ADD, series->first);
	}
	for (uint32_t i = 0; i < turns->variable_count; i++)
		if (is_result(turns, i))
			xdpb_build_assign(builder, i, turns->variables[i].series.first);
	xdpb_build_jump(builder, turns->loop->blocks[0]);
	return true;
}

static bool
write_sum(struct xdpb_turns *turns)
{
	turns->needed_premises = UINT64_MAX;
	return xdpb_turns_count(turns) && turns->knows_all && turns->total != XDPB_IR_NO_VARIABLE &&
	       write_results(turns);
}

static int
find_loops(const struct xdpb_ir *ir, struct xdpb_loop *loops, struct xdpb_arena *arena)
{
	struct xdpb_ir_block **before =
		XDPB_ARENA_NEW(arena, struct xdpb_ir_block *, ir->blocks.count);
	int count = 0;

	if (before == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		struct xdpb_ir_block *block = ir->blocks.items[i];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			if (block->next[edge]->id > i)
				before[block->next[edge]->id] = block;
			else if (count < XDPB_MAX_FOUND_LOOPS)
				count += find_loop(ir, before, block->next[edge], block,
				                   &loops[count]);
		}
	}
	return count;
}

int
xdpb_ir_shorten_sum_loops(struct xdpb_ir *ir)
{
	return xdpb_ir_precede_loops(ir, find_loops, write_sum, XDPB_MAX_FOUND_LOOPS);
}
