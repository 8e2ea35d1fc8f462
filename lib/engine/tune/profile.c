/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/profile.h"

#include <rte_common.h>

#include "engine/ir/builder.h"

/* The share of packets that may leave the hot paths, and of branches that may go another way. */
#define MAX_LEAVING 0.04F
#define MAX_DIFFERENCE 0.25F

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
xdpb_profile_instrument(const struct xdpb_ir *ir, uint64_t *counts, struct xdpb_usual_keys *keys,
                        struct xdpb_ir *counting)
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
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			xdpb_usual_keys_count(keys, &builder, &ir->ops.items[at]);
			xdpb_build_copy(&builder, &ir->ops.items[at]);
		}
		xdpb_build_copy_ending(&builder, block, blocks);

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
