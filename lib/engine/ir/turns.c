/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ir/turns.h"

#include <string.h>

#include <rte_common.h>

enum {
	MADE_UP = 64, /* a counter of any width has room for some steps to either side */
	MAX_ATTEMPTS = 4,
};

static uint64_t
number_in(const uint64_t *numbers, struct xdpb_ir_operand operand)
{
	return operand.kind == XDPB_IR_VARIABLE ? numbers[operand.value] : operand.value;
}

/* Runs a turn in which each word is `word`. */
static void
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

			if (op->code == XDPB_IR_STORE)
				continue;
			turns->variables[op->result].is_assigned = true;
			if (op->code != XDPB_IR_LOAD) {
				numbers[op->result] =
					xdpb_ir_fold(op->width, a & mask, op->code,
				                     number_in(numbers, op->b) & mask) &
					mask;
			} else if (op->space == XDPB_IR_SPACE_PACKET &&
			           word_count < XDPB_MAX_LOOP_WORDS) {
				turns->words[word_count++].guessed_address =
					a + (uint64_t)op->offset;
				numbers[op->result] = word;
			} else {
				numbers[op->result] = MADE_UP;
			}
		}
	}
}

static void
guess(struct xdpb_turns *turns)
{
	uint64_t *numbers = turns->numbers;
	uint64_t *with_ones = &numbers[turns->variable_count];

	try_turn(turns, numbers, 0);
	try_turn(turns, with_ones, 1);
	turns->total = XDPB_IR_NO_VARIABLE;
	for (uint32_t i = 0; i < turns->variable_count; i++) {
		turns->variables[i].guessed_step = numbers[i] - MADE_UP;
		if (numbers[i] != with_ones[i] && xdpb_bit_is_set(turns->loop->blocks[0]->live, i))
			turns->total = i;
	}
}

static struct xdpb_series
even(struct xdpb_ir_operand first, uint64_t step)
{
	return (struct xdpb_series){.kind = XDPB_SERIES_EVEN, .first = first, .step = step};
}

static struct xdpb_series
assuming(struct xdpb_turns *turns, struct xdpb_premise premise)
{
	if (turns->premise_count == XDPB_MAX_LOOP_PREMISES)
		return (struct xdpb_series){0};
	turns->premises[turns->premise_count] = premise;
	premise.series.premises |= UINT64_C(1) << turns->premise_count++;
	return premise.series;
}

static struct xdpb_series
series_of(struct xdpb_turns *turns, struct xdpb_ir_operand operand)
{
	if (operand.kind != XDPB_IR_VARIABLE)
		return even(operand, 0);

	struct xdpb_loop_variable *variable = &turns->variables[operand.value];
	if (variable->is_set)
		return variable->series;
	if (!variable->is_assigned)
		return even(operand, 0);
	if (operand.value == turns->total)
		return (struct xdpb_series){.kind = XDPB_SERIES_SUM, .has_total = true};
	if (variable->is_uneven)
		return (struct xdpb_series){0};
	variable->is_set = true;
	return variable->series =
	               assuming(turns, (struct xdpb_premise){even(operand, variable->guessed_step),
	                                                     .variable = (uint32_t)operand.value});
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
within(struct xdpb_turns *turns, struct xdpb_series series, uint64_t least, uint64_t most)
{
	return assuming(turns, (struct xdpb_premise){series,
	                                             xdpb_ir_constant(rises(series) ? most : least),
	                                             XDPB_IR_NO_VARIABLE});
}

static bool
is_low_mask(struct xdpb_ir_operand operand)
{
	return operand.kind == XDPB_IR_CONSTANT && (operand.value & (operand.value + 1)) == 0;
}

static struct xdpb_series
compute_even(struct xdpb_turns *turns, const struct xdpb_ir_op *op, struct xdpb_series a,
             struct xdpb_series b)
{
	const struct xdpb_series unknown = {0};
	const bool by_constant = op->b.kind == XDPB_IR_CONSTANT;
	uint64_t mask = xdpb_low_bits(op->width);

	/* A test that stays in the loop may be what keeps a divisor or a count in range. */
	if (xdpb_ir_needs_range(op))
		return unknown;

	struct xdpb_series result =
		even(xdpb_build_narrow(turns->builder, op->width, a.first, op->code, b.first), 0);
	result.premises = a.premises | b.premises;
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

		a = within(turns, a, least, least - 1);
		if (a.kind != XDPB_SERIES_EVEN)
			return unknown;
		result.step = xdpb_ir_fold(64, a.step, XDPB_IR_ARSH, op->b.value);
		result.premises = a.premises;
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

/* Of the stack or the struct xdpb_run. A program cannot write the second through a pointer. */
static bool
may_overwrite(const struct xdpb_ir_op *store, const struct xdpb_ir_op *load)
{
	if (store->a.kind == load->a.kind)
		return store->a.value < load->a.value + load->width / 8 &&
		       load->a.value < store->a.value + store->width / 8;
	return store->a.kind == XDPB_IR_VARIABLE &&
	       (store->space == load->space ||
	        (store->space == XDPB_IR_SPACE_ANY && load->a.kind == XDPB_IR_IN_STACK));
}

/* Such a place can also be read whatever the branches before the load do. */
static bool
stays_as_it_is(const struct xdpb_turns *turns, const struct xdpb_ir_op *load)
{
	for (uint32_t i = 0; i < turns->loop->count; i++) {
		const struct xdpb_ir_block *block = turns->loop->blocks[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			const struct xdpb_ir_op *op = &turns->builder->ir->ops.items[at];

			if (op->code == XDPB_IR_STORE && may_overwrite(op, load))
				return false;
		}
	}
	return load->a.kind == XDPB_IR_IN_STACK || load->a.kind == XDPB_IR_IN_RUN;
}

static struct xdpb_series
load(struct xdpb_turns *turns, const struct xdpb_ir_op *op, struct xdpb_series address)
{
	if (stays_as_it_is(turns, op))
		return even(xdpb_build_load(turns->builder,
		                            (struct xdpb_place){op->a, 0, op->width, op->space}),
		            0);
	if (op->space != XDPB_IR_SPACE_PACKET || address.kind != XDPB_SERIES_EVEN ||
	    op->width == 64 || turns->word_count == XDPB_MAX_LOOP_WORDS)
		return (struct xdpb_series){0};

	struct xdpb_loop_word *word = &turns->words[turns->word_count];
	word->address = even(
		xdpb_build_with(turns->builder, address.first, XDPB_IR_ADD, (uint64_t)op->offset),
		address.step);
	word->size = op->width / 8;
	return (struct xdpb_series){.kind = XDPB_SERIES_SUM, .words = 1U << turns->word_count++};
}

static void
follow_operation(struct xdpb_turns *turns, struct xdpb_ir_op op, bool is_optional)
{
	if (op.code == XDPB_IR_STORE) {
		turns->knows_all = false;
		return;
	}

	const struct xdpb_series a = series_of(turns, op.a);
	const struct xdpb_series b = series_of(turns, op.b);
	struct xdpb_series result = {0};

	if (is_optional)
		result.kind = XDPB_SERIES_UNKNOWN;
	else if (op.code == XDPB_IR_LOAD)
		result = load(turns, &op, a);
	else if (a.kind == XDPB_SERIES_SUM)
		result = compute_sum(turns, &op, a, b);
	else if (a.kind == XDPB_SERIES_EVEN && b.kind == XDPB_SERIES_EVEN)
		result = compute_even(turns, &op, a, b);
	turns->variables[op.result].series = result;
	turns->variables[op.result].is_set = true;
	turns->knows_all &= result.kind != XDPB_SERIES_UNKNOWN;
}

/* False if the test must stay. */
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
	turns->needed_premises |= a.premises | b.premises;
	return true;
}

static void
follow_turn(struct xdpb_turns *turns)
{
	const struct xdpb_loop *loop = turns->loop;

	for (uint32_t i = 0; i < loop->count; i++) {
		const struct xdpb_ir_block *block = loop->blocks[i];
		const bool is_optional = xdpb_bit_is_set(&loop->optional, i);

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			follow_operation(turns, turns->builder->ir->ops.items[at], is_optional);
		if (block->ending != XDPB_IR_BRANCH)
			continue;
		if (!is_optional && loop->edges[i] != XDPB_EITHER_EDGE &&
		    follow_branch(turns, block, loop->edges[i]))
			turns->passed |= UINT64_C(1) << i;
		else
			turns->knows_all = false;
	}
}

/* False if a variable does not end the turn with its guessed step. It then counts as uneven. */
static bool
steps_are_as_guessed(struct xdpb_turns *turns)
{
	bool are_all = true;

	for (uint32_t i = 0; i < turns->premise_count; i++) {
		if (turns->premises[i].variable == XDPB_IR_NO_VARIABLE)
			continue;

		struct xdpb_loop_variable *variable =
			&turns->variables[turns->premises[i].variable];
		variable->is_uneven = variable->series.kind != XDPB_SERIES_EVEN ||
		                      variable->series.step != variable->guessed_step;
		are_all &= !variable->is_uneven;
	}
	return are_all;
}

/* If the first turn leaves the guessed step, and the same holds of its own steps, all turns do. */
static void
check_premises(struct xdpb_turns *turns)
{
	uint64_t checked = ~xdpb_low_bits(turns->premise_count);

	for (uint64_t left; (left = turns->needed_premises & ~checked) != 0;) {
		const struct xdpb_premise *premise = &turns->premises[__builtin_ctzll(left)];

		checked |= left & -left;
		if (premise->variable == XDPB_IR_NO_VARIABLE) {
			stop_before(turns, premise->series, premise->end);
			continue;
		}

		const struct xdpb_series next = turns->variables[premise->variable].series;
		turns->needed_premises |= next.premises;
		xdpb_turns_require(turns,
		                   xdpb_build_with(turns->builder, premise->series.first,
		                                   XDPB_IR_ADD, premise->series.step),
		                   BPF_JEQ, next.first);
	}
}

bool
xdpb_turns_count(struct xdpb_turns *turns)
{
	struct xdpb_builder *builder = turns->builder;

	memset(turns->variables, 0, turns->variable_count * sizeof(*turns->variables));
	guess(turns);

	const struct xdpb_turns start = *turns;
	for (unsigned int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		*turns = start;
		for (uint32_t i = 0; i < turns->variable_count; i++)
			turns->variables[i].is_set = false;
		builder->ir->blocks.count = turns->first_new;
		builder->temporaries_used = 0;
		xdpb_build_begin(builder, xdpb_build_block(builder));
		turns->count = xdpb_build_temporary(builder);
		xdpb_build_assign(builder, turns->count, xdpb_ir_constant(UINT16_MAX));
		turns->knows_all = true;
		follow_turn(turns);
		if (steps_are_as_guessed(turns)) {
			check_premises(turns);
			return true;
		}
	}
	return false;
}
