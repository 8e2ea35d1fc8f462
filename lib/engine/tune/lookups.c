/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/lookups.h"

#include <rte_common.h>

/* A lookup counts if this share of packets makes it. */
#define COMMON_LOOKUP 0.25F

enum {
	/* In operations and blocks, from a lookup to its test for NULL. */
	MAX_DISTANCE = 400,
	MAX_COPIES = 8,
};

/* The variables and stack slots that a lookup's result is in. */
struct copies {
	struct xdpb_ir_operand places[MAX_COPIES];
	uint32_t count;
};

static uint32_t
index_of(const struct copies *copies, struct xdpb_ir_operand place)
{
	uint32_t i = 0;

	while (i < copies->count &&
	       (copies->places[i].kind != place.kind || copies->places[i].value != place.value))
		i++;
	return i;
}

static bool
is_copy(const struct copies *copies, struct xdpb_ir_operand place)
{
	return index_of(copies, place) < copies->count;
}

static void
follow_copies(struct copies *copies, const struct xdpb_ir_op *op)
{
	const bool spills = op->code == XDPB_IR_STORE && op->a.kind == XDPB_IR_IN_STACK;
	const bool reloads = op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_STACK;
	const bool writes_copy =
		spills ? is_copy(copies, op->b)
		       : (reloads || op->code == XDPB_IR_MOVE) && is_copy(copies, op->a);
	const struct xdpb_ir_operand written = spills ? op->a : xdpb_ir_variable(op->result);
	const uint32_t index = index_of(copies, written);

	if (index < copies->count)
		copies->places[index] = copies->places[--copies->count];
	if (writes_copy && copies->count < MAX_COPIES)
		copies->places[copies->count++] = written;
}

static bool
tests_null(const struct xdpb_ir_block *block, const struct copies *copies)
{
	return block->ending == XDPB_IR_BRANCH && is_copy(copies, block->a) &&
	       block->b.kind == XDPB_IR_CONSTANT && block->b.value == 0 &&
	       (block->condition == BPF_JEQ || block->condition == BPF_JNE);
}

/* The block that tests the lookup's result on the way that most packets take, or NULL. */
static const struct xdpb_ir_block *
find_test(const struct xdpb_ir *ir, const float *shares, const struct xdpb_ir_block *block,
          uint32_t at)
{
	struct copies copies = {{xdpb_ir_variable(ir->ops.items[block->first_op + at++].result)},
	                        1};

	for (uint32_t distance = 0; distance < MAX_DISTANCE; distance++) {
		if (at < block->op_count) {
			follow_copies(&copies, &ir->ops.items[block->first_op + at++]);
			continue;
		}
		if (tests_null(block, &copies))
			return block;
		if (xdpb_ir_successors(block) == 0)
			break;

		const float *edges = &shares[(size_t)2 * block->id];

		block = block->next[block->ending == XDPB_IR_BRANCH && edges[1] > edges[0]];
		at = 0;
	}
	return NULL;
}

struct xdpb_lookup_shares
xdpb_lookup_shares(const struct xdpb_ir *ir, const float *shares, const struct xdpb_ir_block *block,
                   uint32_t at)
{
	const struct xdpb_ir_block *test = shares != NULL ? find_test(ir, shares, block, at) : NULL;
	struct xdpb_lookup_shares lookups = {.found = 0.5F};

	if (test == NULL)
		return lookups;

	const float *edges = &shares[(size_t)2 * test->id];

	lookups.made = edges[0] + edges[1];
	if (lookups.made > 0)
		lookups.found = edges[test->condition == BPF_JNE] / lookups.made;
	return lookups;
}

/* With margins, so that a share near a limit does not cause one compilation after another. */
static enum xdpb_lookups_fit
fit_of(const struct xdpb_ir_call *call, float before, float now)
{
	if (before > XDPB_MOSTLY_FOUND)
		return now < XDPB_MOSTLY_FOUND - 0.1F ? XDPB_LOOKUPS_MISFIT : XDPB_LOOKUPS_FIT;
	if (call->is_far && before < XDPB_SELDOM_FOUND)
		return now > XDPB_SELDOM_FOUND * 3 ? XDPB_LOOKUPS_MISFIT : XDPB_LOOKUPS_FIT;
	if (now > XDPB_MOSTLY_FOUND + 0.1F || (call->is_far && now < XDPB_SELDOM_FOUND / 6))
		return XDPB_LOOKUPS_COULD_GAIN;
	return XDPB_LOOKUPS_FIT;
}

enum xdpb_lookups_fit
xdpb_lookups_fit(const struct xdpb_ir *ir, const float *tuned_for, const float *now)
{
	enum xdpb_lookups_fit worst = XDPB_LOOKUPS_FIT;

	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		for (uint32_t at = 0; at < block->op_count; at++) {
			const struct xdpb_ir_op *op = &ir->ops.items[block->first_op + at];

			if (op->code != XDPB_IR_CALL || op->call->role != XDPB_IR_CALL_LOOKUP ||
			    op->call->shape == NULL)
				continue;

			const struct xdpb_lookup_shares lookups =
				xdpb_lookup_shares(ir, now, block, at);
			const float before = xdpb_lookup_shares(ir, tuned_for, block, at).found;

			if (lookups.made >= COMMON_LOOKUP)
				worst = RTE_MAX(worst, fit_of(op->call, before, lookups.found));
		}
	}
	return worst;
}
