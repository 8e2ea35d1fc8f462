/* SPDX-License-Identifier: BSD-3-Clause */
/* What a hot path relies on, and where it goes if that has changed. */
#include "engine/tune/fold.h"

struct xdpb_ir_block *
xdpb_fold_way_out(struct xdpb_folder *folder)
{
	struct xdpb_way_out way = {xdpb_build_block(&folder->builder), folder->block, folder->at};

	folder->builder.failed |= !XDPB_PUSH(&folder->ways_out, way);
	return way.start;
}

void
xdpb_fold_guard_budget(struct xdpb_folder *folder)
{
	struct xdpb_builder *builder = &folder->builder;
	const struct xdpb_ir *ir = &folder->linked->ir;

	if ((ir->needs & XDPB_IR_NEEDS_BUDGET) == 0)
		return;
	folder->block = ir->blocks.items[0];
	xdpb_build_join(builder, xdpb_build_block(builder));

	const struct xdpb_ir_operand budget =
		xdpb_build_load(builder, XDPB_RUN_MEMBER(loop_turns_left));
	builder->block->weights[0] = XDPB_IR_CERTAIN;
	builder->block->guards_budget = true;
	xdpb_build_jump_if(builder, budget, BPF_JNE, xdpb_ir_constant(ir->usual_budget),
	                   xdpb_fold_way_out(folder));
}

bool
xdpb_fold_rely_on(struct xdpb_folder *folder, const struct xdpb_map *map, enum xdpb_map_part part,
                  const char *use)
{
	const int table =
		folder->tables != NULL ? xdpb_tables_claim(folder->tables, map, part, use) : -1;

	if (table >= 0 && (folder->guarded >> table & 1) == 0) {
		xdpb_tables_guard(&folder->tables->items[table], &folder->builder,
		                  xdpb_fold_way_out(folder));
		folder->guarded |= UINT64_C(1) << table;
	}
	return table >= 0;
}

void
xdpb_fold_note_inner_map(struct xdpb_folder *folder, uintptr_t inner)
{
	if (inner != 0)
		folder->builder.failed |= !XDPB_PUSH(&folder->inner_maps, (struct xdpb_map *)inner);
}
