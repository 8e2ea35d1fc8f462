/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the operations of a hot path, with what its constants and the tables say folded in. */
#ifndef XDPB_ENGINE_TUNE_FOLD_H
#define XDPB_ENGINE_TUNE_FOLD_H

#include "engine/tune/known.h"
#include "engine/tune/link.h"
#include "engine/tune/lookups.h"
#include "engine/tune/scratch.h"
#include "engine/tune/sums.h"
#include "engine/tune/usual_keys.h"

/* Where a failed guard leads: a copy of the rest of a block, still to be written. */
struct xdpb_way_out {
	struct xdpb_ir_block *start;
	const struct xdpb_ir_block *block;
	uint32_t at;
};

struct xdpb_folder {
	struct xdpb_builder builder;
	struct xdpb_path path;
	const struct xdpb_linked *linked;
	const float *shares; /* the profile, or NULL */
	const struct xdpb_usual_keys *usual_keys;
	struct xdpb_tables *tables; /* NULL if none may be used */
	XDPB_VECTOR(struct xdpb_map *) inner_maps;
	XDPB_VECTOR(struct xdpb_way_out) ways_out;
	struct xdpb_sums sums;
	struct xdpb_scratch scratch;
	uint32_t cost;           /* the operations so far that were not folded */
	bool has_metadata;       /* one of them may make some */
	bool has_other_metadata; /* and not of a known length */

	/*
	 * By bit, the tables whose guards this path has passed since it last read shared memory.
	 * Such a read may show a later update, and then all earlier ones must show too.
	 */
	uint64_t guarded;
	/* The sum of those in tables and in the stack that this path has found to be constants. */
	uint64_t addresses;
	uint32_t stack_steps; /* those in the stack, on all paths */
	const struct xdpb_map
		*updated; /* the LRU that this path's last map call updated, or NULL */

	/* The lookups that try a hint first, and those that take their digests from look-ahead. */
	struct xdpb_lookup_site {
		const struct xdpb_ir_op *op;
		const struct xdpb_map *map;
		struct xdpb_ir_operand key;
	} hinted[XDPB_MAX_HINTED_SITES], digested[XDPB_MAX_DIGEST_SITES];
	/* By xdpb_ir_site_of(), those whose keys this path has changed since, as to the reply's. */
	uint32_t rewritten;

	const struct xdpb_ir_block *block;
	uint32_t at;
};

/* Writes the block's operations, but not its ending. */
void xdpb_fold_block(struct xdpb_folder *folder, const struct xdpb_ir_block *block);

/* Before the first block. With the budget a constant, a loop that has a bound need not test it. */
void xdpb_fold_guard_budget(struct xdpb_folder *folder);

/* The rest is for the parts of those. */

/* A cold copy of the block, from the operation that is being written. */
struct xdpb_ir_block *xdpb_fold_way_out(struct xdpb_folder *folder);

/* Of the call that is being written. It has found something if it gives a pointer, and not NULL. */
static inline struct xdpb_lookup_shares
xdpb_fold_call_shares(const struct xdpb_folder *folder)
{
	return xdpb_lookup_shares(&folder->linked->ir, folder->shares, folder->block, folder->at);
}

/* False unless that part of the map is a table, whose guard the path has now passed. */
bool xdpb_fold_rely_on(struct xdpb_folder *folder, const struct xdpb_map *map,
                       enum xdpb_map_part part, const char *use);

/* Lets a constant stand for this map. Takes 0. */
void xdpb_fold_note_inner_map(struct xdpb_folder *folder, uintptr_t inner);

/* Writes at most a guard, and sets `is_harmless`. The load is needed unless it gives a constant. */
struct xdpb_number xdpb_fold_shared_load(struct xdpb_folder *folder, struct xdpb_ir_op *op);

/* A lookup's result. */
struct xdpb_fold_result {
	struct xdpb_ir_operand operand;
	struct xdpb_number number;
};

/* What a lookup gives. Unknown if `def` is NULL. */
struct xdpb_number xdpb_fold_value_of(const struct xdpb_map_def *def);

/* Writes the lookup `op` as what the map holds allows. False if the call must be made instead. */
bool xdpb_fold_table_lookup(struct xdpb_folder *folder, const struct xdpb_ir_op *op,
                            const struct xdpb_ir_call *call, struct xdpb_fold_result *result);

/* Of any operation that is written, since it may change a lookup's key. */
void xdpb_fold_note_keys(struct xdpb_folder *folder, const struct xdpb_ir_op *op);

void xdpb_fold_map_call(struct xdpb_folder *folder, const struct xdpb_ir_op *op);

#endif
