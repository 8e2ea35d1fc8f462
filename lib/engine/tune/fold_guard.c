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
