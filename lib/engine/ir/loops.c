/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts code in front of loops, which does some of their turns. */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/ir/turns.h"

/* The blocks from `first_new` on move in front of the head, and take the edges from before it. */
static void
put_in_front(struct xdpb_ir *ir, uint32_t first_new, const struct xdpb_ir_block *head)
{
	struct xdpb_ir_block **blocks = ir->blocks.items;
	uint32_t place = 0;

	for (; blocks[place] != head; place++)
		for (unsigned int edge = 0; edge < xdpb_ir_successors(blocks[place]); edge++)
			if (blocks[place]->next[edge] == head)
				blocks[place]->next[edge] = blocks[first_new];
	for (uint32_t i = first_new; i < ir->blocks.count; i++) {
		struct xdpb_ir_block *block = blocks[i];

		memmove((void *)&blocks[place + 1], (void *)&blocks[place],
		        (i - place) * sizeof(*blocks));
		blocks[place++] = block;
	}
}

/* 1 if the loop has got code, 0 if not, or -ENOMEM. All loops share their temporaries. */
static int
try_loop(struct xdpb_ir *ir, struct xdpb_turns turns, xdpb_loop_writer write)
{
	const uint32_t variable_count = ir->variable_count;
	struct xdpb_builder builder = {.ir = ir};

	turns.builder = &builder;
	turns.first_new = ir->blocks.count;
	ir->variable_count = turns.variable_count;

	const bool is_written = write(&turns) && !builder.failed;
	free(builder.temporaries.items);
	if (is_written)
		put_in_front(ir, turns.first_new, turns.loop->blocks[0]);
	else
		ir->blocks.count = turns.first_new;
	ir->variable_count =
		is_written ? RTE_MAX(ir->variable_count, variable_count) : variable_count;
	return builder.failed ? xdpb_fail_memory() : is_written;
}

int
xdpb_ir_precede_loops(struct xdpb_ir *ir, xdpb_loop_finder find, xdpb_loop_writer write,
                      uint32_t most)
{
	if ((ir->needs & XDPB_IR_NEEDS_BUDGET) == 0)
		return 0;

	struct xdpb_arena arena = {0};
	struct xdpb_loop *loops = XDPB_ARENA_NEW(&arena, struct xdpb_loop, XDPB_MAX_FOUND_LOOPS);
	struct xdpb_turns turns = {
		.variables =
			XDPB_ARENA_NEW(&arena, struct xdpb_loop_variable, ir->variable_count + 1),
		.numbers = XDPB_ARENA_NEW(&arena, uint64_t, (size_t)2 * ir->variable_count + 1),
		.variable_count = ir->variable_count,
	};
	int result = loops != NULL && turns.variables != NULL && turns.numbers != NULL
	                     ? find(ir, loops, &arena)
	                     : -ENOMEM;
	uint32_t written = 0;

	for (int i = result; i-- > 0 && result >= 0 && written < most; written += result > 0) {
		turns.loop = &loops[i];
		result = try_loop(ir, turns, write);
	}
	xdpb_arena_free(&arena);
	if (result < 0 || written == 0)
		return RTE_MIN(result, 0);
	ir->blocks.items[0]->op_count = 0; /* pruning fills it anew */
	return xdpb_ir_prune(ir);
}
