/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/profile.h"

#include <rte_common.h>

#include "engine/ir/builder.h"

/* The share of packets that may leave the hot paths, and of branches that may go another way. */
#define MAX_LEAVING 0.04F
#define MAX_DIFFERENCE 0.25F
/* A lookup counts if this share of packets makes it. */
#define COMMON_LOOKUP 0.25F

/* The first branch after a lookup is nearly always its test for NULL. */
struct xdpb_lookup_shares
xdpb_profile_lookups(const float *shares, const struct xdpb_ir_block *block)
{
	while (block->ending == XDPB_IR_JUMP && block->next[0]->id > block->id)
		block = block->next[0];

	const bool tests_null = block->ending == XDPB_IR_BRANCH &&
	                        block->b.kind == XDPB_IR_CONSTANT && block->b.value == 0 &&
	                        (block->condition == BPF_JEQ || block->condition == BPF_JNE);
	const size_t first = (size_t)2 * block->id;
	const float made = tests_null && shares != NULL ? shares[first] + shares[first + 1] : 0;

	return (struct xdpb_lookup_shares){
		made, made > 0 ? shares[first + (block->condition == BPF_JNE)] / made : 0.5F};
}

static void
count(struct xdpb_builder *builder, const uint64_t *counter)
{
	const struct xdpb_place place = {xdpb_ir_constant((uintptr_t)counter), 0, 64,
	                                 XDPB_IR_SPACE_MAP};

	builder->temporaries_used = 0;
	xdpb_build_store(builder, place,
	                 xdpb_build_with(builder, xdpb_build_load(builder, place), XDPB_IR_ADD, 1));
}

int
xdpb_profile_instrument(const struct xdpb_ir *ir, uint64_t *counts, struct xdpb_ir *counting)
{
	struct xdpb_builder builder = {0};

	xdpb_build_start(&builder, counting, ir);

	struct xdpb_ir_block *blocks = xdpb_build_blocks(&builder, ir->blocks.count);
	xdpb_build_jump(&builder, blocks);
	for (uint32_t i = 0; blocks != NULL && i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		xdpb_build_begin(&builder, &blocks[i]);
		if (i == 0)
			count(&builder, &counts[0]);
		xdpb_build_copy_rest(&builder, ir, block, 0, blocks);

		struct xdpb_ir_block *branch = builder.block;
		for (unsigned int edge = 0; block->ending == XDPB_IR_BRANCH && edge < 2; edge++) {
			struct xdpb_ir_block *onward = branch->next[edge];

			branch->next[edge] = xdpb_build_block(&builder);
			xdpb_build_begin(&builder, branch->next[edge]);
			count(&builder, &counts[2 * i + edge]);
			xdpb_build_jump(&builder, onward);
		}
	}
	return xdpb_build_finish(&builder);
}

bool
xdpb_profile_has_shifted(const float *tuned_for, const float *now, uint32_t size)
{
	float leaving = 0;
	float difference = 0;
	float total = 0;

	for (uint32_t i = 2; i < size; i++) {
		if (!xdpb_profile_is_hot(tuned_for[i]) && xdpb_profile_is_hot(tuned_for[i ^ 1]))
			leaving += now[i];
		difference += RTE_MAX(now[i] - tuned_for[i], tuned_for[i] - now[i]);
		total += now[i] + tuned_for[i];
	}
	return leaving > MAX_LEAVING || difference > MAX_DIFFERENCE * total;
}

static bool
has_lookup(const struct xdpb_ir *ir, const struct xdpb_ir_block *block)
{
	for (uint32_t i = 0; i < block->op_count; i++) {
		const struct xdpb_ir_op *op = &ir->ops.items[block->first_op + i];

		if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP)
			return true;
	}
	return false;
}

/* With margins, so that a share near a limit does not cause one compilation after another. */
static bool
has_crossed_a_limit(float before, float now)
{
	if (before > XDPB_MOSTLY_FOUND)
		return now < XDPB_MOSTLY_FOUND - 0.1F;
	if (before < XDPB_SELDOM_FOUND)
		return now > XDPB_SELDOM_FOUND * 3;
	return now > XDPB_MOSTLY_FOUND + 0.1F || now < XDPB_SELDOM_FOUND / 6;
}

bool
xdpb_profile_lookups_have_shifted(const struct xdpb_ir *ir, const float *tuned_for,
                                  const float *now)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		if (!has_lookup(ir, block))
			continue;

		const struct xdpb_lookup_shares lookups = xdpb_profile_lookups(now, block);

		if (lookups.made >= COMMON_LOOKUP &&
		    has_crossed_a_limit(xdpb_profile_lookups(tuned_for, block).found,
		                        lookups.found))
			return true;
	}
	return false;
}
