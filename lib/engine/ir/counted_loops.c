/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each turn of a loop over a payload tests the frame's end, a bound, the budget and often a guard.
 * A copy in front of the loop does the turns that are certain to pass those, and only counts them.
 * If it has no other way out, LLVM can make vectors of it. The loop itself does the last turns.
 */
#include <errno.h>
#include <string.h>

#include "engine/ir/turns.h"

enum {
	MIN_TURNS = 8,
	USUAL_TURNS = 64, /* as the weight of the copy's way back */
	/* More would bring a program past the sizes at which LLVM still looks at loops. */
	MAX_COPIES = 4,
};

/* `count` if it is not in the loop. */
static uint32_t
place_of(const struct xdpb_loop *loop, const struct xdpb_ir_block *block)
{
	uint32_t place = 0;

	while (place < loop->count && loop->blocks[place] != block)
		place++;
	return place;
}

/* The place that an edge leads to in the same turn, `count` if it ends the turn, or 0. */
static uint32_t
place_after(const struct xdpb_loop *loop, uint32_t from, unsigned int edge)
{
	const uint32_t to = place_of(loop, loop->blocks[from]->next[edge]);

	if (from + 1 == loop->count)
		return to == 0 ? loop->count : 0;
	return to > from && to < loop->count ? to : 0;
}

/* `is_on_way` is room for a mark for each block that leads to `last`. */
static bool
collect_blocks(const struct xdpb_ir *ir, bool *is_on_way, uint32_t head, uint32_t last,
               struct xdpb_loop *loop)
{
	struct xdpb_ir_block *const *blocks = ir->blocks.items;

	memset(is_on_way, 0, ir->blocks.count * sizeof(*is_on_way));
	is_on_way[last] = true;
	for (uint32_t i = last; i-- > head;)
		for (unsigned int edge = 0; edge < xdpb_ir_successors(blocks[i]); edge++)
			is_on_way[i] |= is_on_way[blocks[i]->next[edge]->id];

	*loop = (struct xdpb_loop){.blocks = {blocks[head]}, .count = 1};
	for (uint32_t i = head + 1; i <= last; i++) {
		bool is_reached = false;

		for (uint32_t from = 0; is_on_way[i] && from < loop->count; from++)
			for (unsigned int edge = 0; edge < xdpb_ir_successors(loop->blocks[from]);
			     edge++)
				is_reached |= loop->blocks[from]->next[edge] == blocks[i];
		if (is_reached && loop->count == XDPB_MAX_LOOP_BLOCKS)
			return false;
		if (is_reached)
			loop->blocks[loop->count++] = blocks[i];
	}
	return is_on_way[head];
}

/*
 * Fills in `edges` and `optional`. False if many turns leave the loop, or if another loop's copy
 * has come between its blocks.
 */
static bool
trace_edges(struct xdpb_loop *loop)
{
	uint32_t furthest = 0;
	float leaving = 0;

	for (uint32_t i = 0; i < loop->count; i++) {
		const struct xdpb_ir_block *block = loop->blocks[i];
		unsigned int staying = 0;

		loop->optional |= (uint64_t)(furthest > i) << i;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			const uint32_t to = place_after(loop, i, edge);

			if (to != 0)
				loop->edges[i] = staying++ == 0 ? edge : XDPB_EITHER_EDGE;
			else if (block->weights[edge] != 0)
				leaving += (float)block->weights[edge] /
				           (float)(block->weights[0] + block->weights[1]);
			furthest = to > furthest ? to : furthest;
		}
		if (staying == 0)
			return false;
	}
	return leaving * MIN_TURNS <= 1;
}

static bool
is_short_and_plain(const struct xdpb_ir *ir, const struct xdpb_loop *loop)
{
	uint32_t operations = 0;

	for (uint32_t i = 0; i < loop->count; i++) {
		const struct xdpb_ir_block *block = loop->blocks[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			if (ir->ops.items[at].code > XDPB_IR_STORE)
				return false;
		operations += block->op_count;
	}
	return operations <= XDPB_MAX_LOOP_OPERATIONS;
}

static int
find_loops(const struct xdpb_ir *ir, struct xdpb_loop *loops, struct xdpb_arena *arena)
{
	bool *is_on_way = XDPB_ARENA_NEW(arena, bool, ir->blocks.count);
	int count = 0;
	uint32_t searches = 0;

	if (is_on_way == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			if (!block->is_cold && block->next[edge]->id <= i &&
			    searches++ < XDPB_MAX_FOUND_LOOPS &&
			    collect_blocks(ir, is_on_way, block->next[edge]->id, i, &loops[count]))
				count += is_short_and_plain(ir, &loops[count]);
	}
	return count;
}

/* `copies` has a block for each of the loop's, and one for the end of a turn. */
static void
copy_block(const struct xdpb_turns *turns, uint32_t place, struct xdpb_ir_block *copies)
{
	struct xdpb_builder *builder = turns->builder;
	const struct xdpb_loop *loop = turns->loop;
	const struct xdpb_ir_block *block = loop->blocks[place];

	xdpb_build_begin(builder, &copies[place]);
	for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
		struct xdpb_ir_op op = builder->ir->ops.items[at];

		op.is_in_counted_loop = true;
		xdpb_build_append(builder, op);
	}
	if (xdpb_bit_is_set(&turns->passed, place)) {
		xdpb_build_jump(builder, &copies[place_after(loop, place, loop->edges[place])]);
		return;
	}

	struct xdpb_ir_block *copy = builder->block;
	const struct xdpb_ir_block begun = *copy;

	*copy = *block;
	copy->first_op = begun.first_op;
	copy->op_count = begun.op_count;
	copy->live = NULL;
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		if (place_after(loop, place, edge) != 0)
			copy->next[edge] = &copies[place_after(loop, place, edge)];
}

static void
write_copy(const struct xdpb_turns *turns)
{
	struct xdpb_builder *builder = turns->builder;
	const struct xdpb_loop *loop = turns->loop;
	const struct xdpb_ir_operand left = xdpb_ir_variable(turns->count);
	struct xdpb_ir_block *copies = xdpb_build_blocks(builder, loop->count + 1);

	if (copies == NULL)
		return;
	xdpb_turns_require(turns, left, BPF_JGE, xdpb_ir_constant(MIN_TURNS / 2));
	xdpb_build_jump(builder, copies);
	for (uint32_t i = turns->first_new; i < builder->ir->blocks.count; i++)
		if (builder->ir->blocks.items[i]->next[1] == loop->blocks[0])
			builder->ir->blocks.items[i]->weights[0] = USUAL_TURNS;

	for (uint32_t place = 0; place < loop->count; place++)
		copy_block(turns, place, copies);
	xdpb_build_begin(builder, &copies[loop->count]);
	xdpb_build_assign(builder, turns->count, xdpb_build_with(builder, left, XDPB_IR_SUB, 1));
	builder->block->weights[0] = 1;
	builder->block->weights[1] = USUAL_TURNS;
	xdpb_build_jump_if(builder, left, BPF_JNE, xdpb_ir_constant(0), copies);
	xdpb_build_jump(builder, loop->blocks[0]);
}

static bool
count_loop(struct xdpb_turns *turns)
{
	/* The count is a test too. */
	if (!trace_edges(turns->loop) || !xdpb_turns_count(turns) ||
	    __builtin_popcountll(turns->passed) < 2)
		return false;
	write_copy(turns);
	return true;
}

int
xdpb_ir_count_loops(struct xdpb_ir *ir)
{
	return xdpb_ir_precede_loops(ir, find_loops, count_loop, MAX_COPIES);
}
