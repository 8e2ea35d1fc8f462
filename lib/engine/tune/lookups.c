/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/lookups.h"

#include <rte_common.h>

/* A lookup counts if this share of packets makes it. */
#define COMMON_LOOKUP 0.25F

struct xdpb_lookup_shares
xdpb_lookup_shares(const struct xdpb_ir *ir, const float *shares, const struct xdpb_ir_block *block,
                   uint32_t at)
{
	const struct xdpb_ir_block *test =
		shares != NULL ? xdpb_ir_find_null_test(ir, shares, block, at) : NULL;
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
fit_of(float before, float now)
{
	if (before > XDPB_MOSTLY_FOUND)
		return now < XDPB_MOSTLY_FOUND - 0.1F ? XDPB_LOOKUPS_MISFIT : XDPB_LOOKUPS_FIT;
	if (before < XDPB_SELDOM_FOUND)
		return now > XDPB_SELDOM_FOUND * 3 ? XDPB_LOOKUPS_MISFIT : XDPB_LOOKUPS_FIT;
	if (now > XDPB_MOSTLY_FOUND + 0.1F || now < XDPB_SELDOM_FOUND / 6)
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
				worst = RTE_MAX(worst, fit_of(before, lookups.found));
		}
	}
	return worst;
}
