/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ir/turns.h"

#include <rte_common.h>

enum {
	MADE_UP = 64 /* a counter of any width has room for some steps to either side */
};

static uint64_t
number_in(const uint64_t *numbers, struct xdpb_ir_operand operand)
{
	return operand.kind == XDPB_IR_VARIABLE ? numbers[operand.value] : operand.value;
}

/* Runs a turn in which each word is `word`. False if they are too many. */
static bool
try_turn(struct xdpb_turns *turns, uint64_t *numbers, uint64_t word)
{
	const struct xdpb_ir *ir = turns->builder->ir;
	uint32_t word_count = 0;

	for (uint32_t i = 0; i < turns->variable_count; i++)
		numbers[i] = MADE_UP;
	for (uint32_t i = 0; i < turns->loop->count; i++) {
		const struct xdpb_ir_block *block = turns->loop->blocks[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			const struct xdpb_ir_op *op = &ir->ops.items[at];
			const uint64_t mask = xdpb_low_bits(op->width);
			const uint64_t a = number_in(numbers, op->a);

			turns->variables[op->result].is_assigned = true;
			if (op->code != XDPB_IR_LOAD) {
				numbers[op->result] =
					xdpb_ir_fold(op->width, a & mask, op->code,
				                     number_in(numbers, op->b) & mask) &
					mask;
			} else if (op->space != XDPB_IR_SPACE_PACKET) {
				numbers[op->result] = MADE_UP;
			} else if (word_count < XDPB_MAX_LOOP_WORDS) {
				turns->words[word_count++].guessed_address =
					a + (uint64_t)op->offset;
				numbers[op->result] = word;
			} else {
				return false;
			}
		}
	}
	return true;
}

static bool
guess(struct xdpb_turns *turns, uint64_t *numbers)
{
	uint64_t *with_ones = &numbers[turns->variable_count];

	if (!try_turn(turns, numbers, 0) || !try_turn(turns, with_ones, 1))
		return false;
	turns->total = XDPB_IR_NO_VARIABLE;
	for (uint32_t i = 0; i < turns->variable_count; i++) {
		turns->variables[i].guessed_step = numbers[i] - MADE_UP;
		if (numbers[i] != with_ones[i] && xdpb_bit_is_set(turns->loop->blocks[0]->live, i))
			turns->total = i;
	}
	return turns->total != XDPB_IR_NO_VARIABLE;
}

static struct xdpb_series
even(struct xdpb_ir_operand first, uint64_t step)
{
	return (struct xdpb_series){.kind = XDPB_SERIES_EVEN, .first = first, .step = step};
}

static struct xdpb_series
series_of(struct xdpb_turns *turns, struct xdpb_ir_operand operand)
{
	if (operand.kind != XDPB_IR_VARIABLE)
		return even(operand, 0);

	struct xdpb_loop_variable *variable = &turns->variables[operand.value];
	if (variable->is_set)
		return variable->series;
	variable->is_carried = variable->is_assigned;
	if (operand.value == turns->total)
		return (struct xdpb_series){.kind = XDPB_SERIES_SUM, .has_total = true};
	return even(operand, variable->guessed_step);
}

void
xdpb_turns_require(const struct xdpb_turns *turns, struct xdpb_ir_operand a, unsigned int condition,
                   struct xdpb_ir_operand b)
{
	xdpb_build_jump_if(turns->builder, a, xdpb_condition_negate(condition), b,
	                   turns->loop->blocks[0]);
}

static bool
rises(struct xdpb_series series)
{
	return (int64_t)series.step > 0;
}

/* Counts only the turns in which the series has not yet come to `end`. */
static void
stop_before(const struct xdpb_turns *turns, struct xdpb_series series, struct xdpb_ir_operand end)
{
	struct xdpb_builder *builder = turns->builder;

	if (series.step == 0)
		return;

	const struct xdpb_ir_operand distance =
		rises(series) ? xdpb_build(builder, end, XDPB_IR_SUB, series.first)
			      : xdpb_build(builder, series.first, XDPB_IR_SUB, end);
	const struct xdpb_ir_operand most = xdpb_build_with(
		builder, distance, XDPB_IR_DIV, rises(series) ? series.step : -series.step);
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	xdpb_build_jump_if(builder, xdpb_ir_variable(turns->count), BPF_JLE, most, done);
	xdpb_build_assign(builder, turns->count, most);
	xdpb_build_join(builder, done);
}

/* The steps stay even for as long as the number does not wrap around. */
static struct xdpb_series
within(const struct xdpb_turns *turns, struct xdpb_series series, uint64_t least, uint64_t most)
{
	stop_before(turns, series, xdpb_ir_constant(rises(series) ? most : least));
	return series;
}

static bool
is_low_mask(struct xdpb_ir_operand operand)
{
	return operand.kind == XDPB_IR_CONSTANT && (operand.value & (operand.value + 1)) == 0;
}

static struct xdpb_series
compute_even(const struct xdpb_turns *turns, const struct xdpb_ir_op *op, struct xdpb_series a,
             struct xdpb_series b)
{
	const struct xdpb_series unknown = {0};
	struct xdpb_series result =
		even(xdpb_build_narrow(turns->builder, op->width, a.first, op->code, b.first), 0);
	const bool by_constant = op->b.kind == XDPB_IR_CONSTANT;
	uint64_t mask = xdpb_low_bits(op->width);

	if (a.step == 0 && b.step == 0)
		return result;
	if (op->code == XDPB_IR_MOVE || op->code == XDPB_IR_ADD || op->code == XDPB_IR_SUB) {
		result.step = xdpb_ir_fold(64, a.step, op->code, b.step);
	} else if ((op->code == XDPB_IR_MUL || op->code == XDPB_IR_LSH) && by_constant) {
		result.step = xdpb_ir_fold(64, a.step, op->code, op->b.value);
	} else if (op->code == XDPB_IR_AND && is_low_mask(op->b)) {
		result.step = a.step;
		mask &= op->b.value;
	} else if ((op->code == XDPB_IR_RSH || op->code == XDPB_IR_ARSH) && by_constant &&
	           op->width == 64 && (a.step & xdpb_low_bits(op->b.value)) == 0) {
		const uint64_t least = op->code == XDPB_IR_ARSH ? (uint64_t)INT64_MIN : 0;

		result.step = xdpb_ir_fold(64, within(turns, a, least, least - 1).step,
		                           XDPB_IR_ARSH, op->b.value);
	} else {
		return unknown;
	}
	return mask == UINT64_MAX ? result : within(turns, result, 0, mask);
}

/* 0 unless it is a single word. */
static uint32_t
word_size(const struct xdpb_turns *turns, struct xdpb_series sum)
{
	return !sum.has_total && __builtin_popcount(sum.words) == 1 &&
	                       sum.upper_half == XDPB_UPPER_HALF_KEPT
	               ? turns->words[__builtin_ctz(sum.words)].size
	               : 0;
}

static struct xdpb_series
compute_sum(const struct xdpb_turns *turns, const struct xdpb_ir_op *op, struct xdpb_series a,
            struct xdpb_series b)
{
	const struct xdpb_series unknown = {0};
	const uint32_t size = word_size(turns, a);

	if (op->code == XDPB_IR_SWAP_BYTES && op->width == 8 * size) {
		a.is_swapped = !a.is_swapped;
		return a;
	}
	if (size != 0 &&
	    (op->code == XDPB_IR_MOVE || (op->code == XDPB_IR_AND && is_low_mask(op->b) &&
	                                  op->b.value >= xdpb_low_bits(8 * size))))
		return a;
	if (op->code == XDPB_IR_ADD && b.kind == XDPB_SERIES_SUM && (a.words & b.words) == 0 &&
	    !(a.has_total && b.has_total) &&
	    (a.words == 0 || b.words == 0 || a.is_swapped == b.is_swapped)) {
		a.words |= b.words;
		a.has_total |= b.has_total;
		a.is_swapped |= b.is_swapped;
		if (a.upper_half != XDPB_UPPER_HALF_KEPT || b.upper_half != XDPB_UPPER_HALF_KEPT)
			a.upper_half = XDPB_UPPER_HALF_UNKNOWN;
	} else if (op->code != XDPB_IR_MOVE) {
		return unknown;
	}
	if (op->width == 32)
		a.upper_half = XDPB_UPPER_HALF_CLEAR;
	return a;
}

static struct xdpb_series
load(struct xdpb_turns *turns, const struct xdpb_ir_op *op, struct xdpb_series address)
{
	/* These can be read whatever the branches before them do, and stay as they are. */
	if (op->a.kind == XDPB_IR_IN_STACK || op->a.kind == XDPB_IR_IN_RUN)
		return even(xdpb_build_load(turns->builder,
		                            (struct xdpb_place){op->a, 0, op->width, op->space}),
		            0);
	if (op->space != XDPB_IR_SPACE_PACKET || address.kind != XDPB_SERIES_EVEN ||
	    op->width == 64)
		return (struct xdpb_series){0};

	struct xdpb_loop_word *word = &turns->words[turns->word_count];
	word->address = even(
		xdpb_build_with(turns->builder, address.first, XDPB_IR_ADD, (uint64_t)op->offset),
		address.step);
	word->size = op->width / 8;
	return (struct xdpb_series){.kind = XDPB_SERIES_SUM, .words = 1U << turns->word_count++};
}

static bool
follow_operation(struct xdpb_turns *turns, struct xdpb_ir_op op)
{
	const struct xdpb_series a = series_of(turns, op.a);
	const struct xdpb_series b = series_of(turns, op.b);
	struct xdpb_loop_variable *result = &turns->variables[op.result];

	if (op.code == XDPB_IR_LOAD)
		result->series = load(turns, &op, a);
	else if (a.kind == XDPB_SERIES_SUM)
		result->series = compute_sum(turns, &op, a, b);
	else if (b.kind == XDPB_SERIES_EVEN)
		result->series = compute_even(turns, &op, a, b);
	else
		return false;
	result->is_set = true;
	return result->series.kind != XDPB_SERIES_UNKNOWN;
}

static bool
follow_branch(struct xdpb_turns *turns, const struct xdpb_ir_block *block, unsigned int edge)
{
	struct xdpb_series a = series_of(turns, block->a);
	struct xdpb_series b = series_of(turns, block->b);
	unsigned int stays = edge == 1 ? block->condition : xdpb_condition_negate(block->condition);

	if (a.kind != XDPB_SERIES_EVEN || b.kind != XDPB_SERIES_EVEN ||
	    (a.step != 0 && b.step != 0))
		return false;
	if (b.step != 0) {
		RTE_SWAP(a, b);
		stays = xdpb_condition_mirror(stays);
	}

	const bool is_below =
		stays == BPF_JLT || stays == BPF_JLE || stays == BPF_JSLT || stays == BPF_JSLE;
	if (a.step != 0 && stays != BPF_JNE && (stays == BPF_JEQ || is_below != rises(a)))
		return false;
	xdpb_turns_require(turns, a.first, stays, b.first);
	stop_before(turns, a, b.first);
	return true;
}

/* If the first turn leaves the guessed step, and the same holds of its own steps, all turns do. */
static bool
check_guesses(struct xdpb_turns *turns)
{
	for (uint32_t i = 0; i < turns->variable_count; i++) {
		const struct xdpb_loop_variable *variable = &turns->variables[i];

		if (!variable->is_carried || i == turns->total)
			continue;
		if (variable->series.kind != XDPB_SERIES_EVEN ||
		    variable->series.step != variable->guessed_step)
			return false;
		xdpb_turns_require(turns,
		                   xdpb_build_with(turns->builder, xdpb_ir_variable(i), XDPB_IR_ADD,
		                                   variable->guessed_step),
		                   BPF_JEQ, variable->series.first);
	}
	return true;
}

bool
xdpb_turns_count(struct xdpb_turns *turns, uint64_t *numbers)
{
	const struct xdpb_loop *loop = turns->loop;

	if (!guess(turns, numbers))
		return false;
	turns->count = xdpb_build_temporary(turns->builder);
	xdpb_build_assign(turns->builder, turns->count, xdpb_ir_constant(UINT16_MAX));
	for (uint32_t i = 0; i < loop->count; i++) {
		const struct xdpb_ir_block *block = loop->blocks[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			if (!follow_operation(turns, turns->builder->ir->ops.items[at]))
				return false;
		if (block->ending == XDPB_IR_BRANCH && !follow_branch(turns, block, loop->edges[i]))
			return false;
	}
	return check_guesses(turns);
}
