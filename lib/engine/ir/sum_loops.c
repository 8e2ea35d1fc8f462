/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A checksum of a payload is a loop that tests the frame's end for each word. Code in front of such
 * a loop does all its turns but the last one or two at once. The loop itself stays as it is.
 */
#include <stdlib.h>

#include "common/error.h"
#include "engine/ir/turns.h"
#include "helper/table.h"

enum {
	MIN_BYTES = 24, /* the loop is as quick for an IP header */
	MAX_LOOPS = 64,
};

struct pass {
	struct xdpb_ir *ir;
	uint32_t variable_count; /* before any was added */
	/* By block: one that leads to it from earlier in the order, or NULL. */
	struct xdpb_ir_block **before;
	struct xdpb_loop_variable *variables;
	uint64_t *numbers;
};

/* Any way round will do, since only the turns that take it are done at once. */
static bool
find_loop(const struct pass *pass, struct xdpb_ir_block *head, struct xdpb_ir_block *last,
          struct xdpb_loop *loop)
{
	uint32_t first = XDPB_MAX_LOOP_BLOCKS;
	uint32_t operations = 0;

	for (struct xdpb_ir_block *block = last; block != NULL && first != 0;
	     block = pass->before[block->id]) {
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			if (pass->ir->ops.items[at].code > XDPB_IR_LOAD ||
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

/* 1 if the loop is a sum, 0 if not, or -ENOMEM. All loops share their temporaries. */
static int
shorten(const struct pass *pass, const struct xdpb_loop *loop)
{
	struct xdpb_ir *ir = pass->ir;
	const uint32_t first_new = ir->blocks.count;
	const uint32_t variable_count = ir->variable_count;
	struct xdpb_builder builder = {.ir = ir};
	struct xdpb_turns turns = {.builder = &builder,
	                           .loop = loop,
	                           .variables = pass->variables,
	                           .variable_count = pass->variable_count,
	                           .needed_premises = UINT64_MAX};

	ir->variable_count = pass->variable_count;

	const bool is_sum = xdpb_turns_count(&turns, pass->numbers) && turns.knows_all &&
	                    turns.total != XDPB_IR_NO_VARIABLE && write_results(&turns) &&
	                    !builder.failed;
	free(builder.temporaries.items);
	if (is_sum)
		xdpb_loop_put_in_front(ir, first_new, loop);
	else
		ir->blocks.count = first_new;
	if (!is_sum || ir->variable_count < variable_count)
		ir->variable_count = variable_count;
	return builder.failed ? xdpb_fail_memory() : is_sum;
}

/* All are found before any block moves. */
static uint32_t
find_loops(const struct pass *pass, struct xdpb_loop *loops)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < pass->ir->blocks.count; i++) {
		struct xdpb_ir_block *block = pass->ir->blocks.items[i];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			if (block->next[edge]->id > i)
				pass->before[block->next[edge]->id] = block;
			else if (count < MAX_LOOPS)
				count += find_loop(pass, block->next[edge], block, &loops[count]);
		}
	}
	return count;
}

int
xdpb_ir_shorten_sum_loops(struct xdpb_ir *ir)
{
	if ((ir->needs & XDPB_IR_NEEDS_BUDGET) == 0)
		return 0;

	struct xdpb_arena arena = {0};
	struct xdpb_loop *loops = XDPB_ARENA_NEW(&arena, struct xdpb_loop, MAX_LOOPS);
	const struct pass pass = {
		.ir = ir,
		.variable_count = ir->variable_count,
		.before = XDPB_ARENA_NEW(&arena, struct xdpb_ir_block *, ir->blocks.count),
		.variables =
			XDPB_ARENA_NEW(&arena, struct xdpb_loop_variable, ir->variable_count + 1),
		.numbers = XDPB_ARENA_NEW(&arena, uint64_t, (size_t)2 * ir->variable_count + 1),
	};
	int result = loops != NULL && pass.before != NULL && pass.variables != NULL &&
	                             pass.numbers != NULL
	                     ? 0
	                     : -ENOMEM;

	for (uint32_t i = result == 0 ? find_loops(&pass, loops) : 0; i-- > 0 && result >= 0;)
		result |= shorten(&pass, &loops[i]);
	xdpb_arena_free(&arena);
	if (result <= 0)
		return result;
	ir->blocks.items[0]->op_count = 0; /* pruning fills it anew */
	return xdpb_ir_prune(ir);
}
