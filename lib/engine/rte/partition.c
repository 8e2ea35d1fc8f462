/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses where regions start. A block that several regions reach is copied into each, until the
 * paths to it, or its copies, become too many: then it starts a region itself.
 */
#include "engine/rte/partition.h"

#include <string.h>

#include <rte_common.h>

#include "common/error.h"

enum {
	MAX_TAIL_LENGTH = 2,
	MAX_COPIES = 6,
	MAX_PATHS = 1 << 14,

	/* Upper bounds in instructions, so that jumps fit in 16 bits. */
	MAX_REGION_SIZE = 32000,
	ARITHMETIC_SIZE = 10,
	ACCESS_SIZE = 16,
	CALL_SIZE = 32,
	BRANCH_SIZE = 10,
	EDGE_SIZE = 36, /* with the moves of registers, and an exit from the region */

	/* The validator's time, in units of about 30 ns. It copies its whole state at a branch. */
	OPERATION_COST = 2,
	BRANCH_COST = 24,
	/* A program may take this many times the cost of one walk, so load time grows in line. */
	WALKS_IF_SMALL = 600,
	WALKS_IF_LARGE = 8,
	WALKS_IF_LINKED = 8,
	MAX_SMALL_COST = 8 * 1000 * 1000,
};

struct visit {
	uint64_t paths;
	uint32_t owners[MAX_COPIES]; /* the first blocks of the regions that reach it */
	uint32_t owner_count;
	uint32_t region_size; /* if it is such a block */
	bool starts_region;
};

bool
xdpb_block_is_tail(const struct xdpb_ir *ir, const struct xdpb_ir_block *block)
{
	if (xdpb_ir_successors(block) != 0 || block->op_count > MAX_TAIL_LENGTH)
		return false;
	for (uint32_t i = 0; i < block->op_count; i++)
		if (ir->ops.items[block->first_op + i].code == XDPB_IR_CALL)
			return false;
	return true;
}

static void
add_owner(struct visit *visit, uint32_t owner)
{
	for (uint32_t i = 0; i < visit->owner_count; i++)
		if (visit->owners[i] == owner)
			return;
	if (visit->owner_count == MAX_COPIES)
		visit->starts_region = true;
	else
		visit->owners[visit->owner_count++] = owner;
}

static uint32_t
size_of_operations(const struct xdpb_ir *ir, const struct xdpb_ir_block *block)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < block->op_count; i++) {
		enum xdpb_ir_code code = ir->ops.items[block->first_op + i].code;

		if (code == XDPB_IR_CALL)
			size += CALL_SIZE;
		else
			size += code < XDPB_IR_LOAD ? ARITHMETIC_SIZE : ACCESS_SIZE;
	}
	return size;
}

static uint32_t
size_with_edges(const struct xdpb_ir *ir, const struct xdpb_ir_block *block)
{
	uint32_t size = size_of_operations(ir, block) + BRANCH_SIZE;

	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
		size += EDGE_SIZE;
		if (xdpb_block_is_tail(ir, block->next[edge]))
			size += size_of_operations(ir, block->next[edge]);
	}
	return size;
}

static void
place(struct visit *visits, uint32_t size, const struct xdpb_ir_block *block, uint64_t max_paths)
{
	struct visit *visit = &visits[block->id];

	visit->starts_region |= visit->paths > max_paths;
	for (uint32_t i = 0; i < visit->owner_count; i++)
		visit->starts_region |=
			visits[visit->owners[i]].region_size + size > MAX_REGION_SIZE;
	if (visit->starts_region) {
		visit->paths = 1;
		visit->owners[0] = block->id;
		visit->owner_count = 1;
	}
	for (uint32_t i = 0; i < visit->owner_count; i++)
		visits[visit->owners[i]].region_size += size;
}

static void
mark_loop_heads(const struct xdpb_ir *ir, struct visit *visits)
{
	memset(visits, 0, ir->blocks.count * sizeof(*visits));
	visits[0].starts_region = true;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			if (block->next[edge]->id <= i &&
			    !xdpb_block_is_tail(ir, block->next[edge]))
				visits[block->next[edge]->id].starts_region = true;
	}
}

/* Returns the validator's cost. */
static uint64_t
cut(const struct xdpb_ir *ir, struct visit *visits, uint64_t max_paths)
{
	uint64_t cost = 0;

	mark_loop_heads(ir, visits);
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];
		const struct visit *visit = &visits[i];

		if (i != 0 && xdpb_block_is_tail(ir, block))
			continue;
		place(visits, size_with_edges(ir, block), block, max_paths);
		cost += visit->paths * (1 + block->op_count * OPERATION_COST +
		                        (block->ending == XDPB_IR_BRANCH ? BRANCH_COST : 0));
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			struct visit *next = &visits[block->next[edge]->id];

			if (next->starts_region || xdpb_block_is_tail(ir, block->next[edge]))
				continue;
			next->paths += visit->paths;
			for (uint32_t owner = 0; owner < visit->owner_count; owner++)
				add_owner(next, visit->owners[owner]);
		}
	}
	return cost;
}

int
xdpb_partition(struct xdpb_ir *ir, bool will_be_linked, struct xdpb_partition *partition)
{
	struct visit *visits = XDPB_ARENA_NEW(&ir->arena, struct visit, ir->blocks.count);

	partition->region_at = XDPB_ARENA_NEW(&ir->arena, uint32_t, ir->blocks.count);
	if (visits == NULL || partition->region_at == NULL)
		return -ENOMEM;

	uint64_t one_walk = cut(ir, visits, 1);
	uint64_t budget =
		RTE_MIN(one_walk * WALKS_IF_SMALL, MAX_SMALL_COST + one_walk * WALKS_IF_LARGE);
	if (will_be_linked)
		budget = one_walk * WALKS_IF_LINKED;
	for (uint64_t max_paths = MAX_PATHS; cut(ir, visits, max_paths) > budget;)
		max_paths /= 2;

	partition->region_count = 0;
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		partition->region_at[i] =
			visits[i].starts_region ? partition->region_count++ : XDPB_NO_REGION;
	return 0;
}
