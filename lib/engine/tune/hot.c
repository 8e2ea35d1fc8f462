/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tuned program is a copy of the hot paths, in front of a cold copy of the whole. Rare edges
 * and failed guards lead from the first into the second, and nothing leads back. So a hot block
 * meets only hot paths, and keeps their constants. Where those differ much, as between IPv4 and
 * IPv6, the block gets a version for each. A loop is unrolled for as long as it walks a table,
 * or a short part of the stack such as a key.
 *
 * Variables and the stack hold the same in both copies. The profile and the order of the blocks
 * decide only how good the code is: an edge may lead to any version whose constants it has.
 */
#include "engine/tune/hot.h"

#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/tune/fold.h"
#include "engine/tune/profile.h"
#include "engine/tune/restart.h"

enum {
	MAX_VERSIONS = 4,
	/* Copying for fewer bytes would turn conditional moves into branches, which mispredict. */
	MIN_BYTES_TO_COPY_FOR = 12,
	/* Whether a lookup has found its key is a branch in any case. */
	MIN_BYTES_PAST_A_LOOKUP = 4,
	/* In operations and branches that stay. Past this nothing is copied twice or unrolled. */
	MAX_COPYING_COST = 4000,
	/* In all operations and blocks. Past this the rest is cold. */
	MAX_SIZE = 100000,
	WEIGHT_OF_A_PACKET = 1024,
	MAX_KEY_STEPS = 8,
};

#define MIN_SHARE_TO_COPY_FOR 0.03F

/* A hot edge on its way to a block, or a version of that block. */
struct arrival {
	const struct xdpb_ir_block *to;
	struct xdpb_constants constants;
	uint64_t guarded;
	struct xdpb_stored stored;
	const struct xdpb_map *updated;
	uint32_t rewritten;
	float share;
	enum {
		UNTESTED,
		FOUND,
		MISSED
	} last_lookup;
	bool goes_back;
	/* The folder's `addresses` in this turn of a loop, and in the one before. */
	uint64_t addresses;
	uint64_t earlier_addresses;
	struct xdpb_ir_block **edge;   /* of an edge */
	struct xdpb_ir_block *version; /* of a version */
};

struct tuning {
	struct xdpb_folder folder;
	const struct xdpb_ir *ir;
	const float *shares;
	struct xdpb_ir_block *cold; /* by block */
	uint32_t *loop_ends;        /* by block: the last that leads back to it, or 0 */
	XDPB_VECTOR(struct arrival) pending;
	XDPB_VECTOR(struct arrival) loop_starts; /* their versions */
};

static float
share_of(const struct tuning *tuning, const struct xdpb_ir_block *block, unsigned int edge)
{
	return tuning->shares != NULL ? tuning->shares[2 * block->id + edge] : 1;
}

static bool
is_unused_shortcut(const struct tuning *tuning, const struct xdpb_ir_block *block)
{
	if (block->is_guess && xdpb_profile_is_hot(share_of(tuning, block, 0)))
		return true;
	return block->is_shortcut && !xdpb_profile_is_hot(share_of(tuning, block, 1));
}

static bool
may_copy(const struct tuning *tuning)
{
	return tuning->folder.cost < MAX_COPYING_COST;
}

/* Sends an edge of the block that was just written on its way. */
static void
follow(struct tuning *tuning, const struct arrival *version, unsigned int edge,
       struct xdpb_ir_block **link, float part)
{
	struct xdpb_folder *folder = &tuning->folder;
	const struct xdpb_ir_block *next = version->to->next[edge];
	const struct xdpb_ir *tuned = folder->builder.ir;

	*link = &tuning->cold[next->id];
	if (tuned->ops.count + tuned->blocks.count > MAX_SIZE)
		return;

	const struct arrival arrival = {
		.to = next,
		.constants = xdpb_path_save(&folder->path, next),
		.guarded = folder->guarded,
		.stored = folder->scratch.stored,
		.updated = folder->updated,
		.rewritten = folder->rewritten,
		.share = version->share * part,
		.last_lookup = version->last_lookup,
		.goes_back = next->id <= version->to->id,
		.addresses = folder->addresses,
		.earlier_addresses = version->earlier_addresses,
		.edge = link,
	};
	folder->builder.failed |=
		arrival.constants.cells == NULL || !XDPB_PUSH(&tuning->pending, arrival);
}

static void
write_branch(struct tuning *tuning, const struct arrival *version)
{
	struct xdpb_ir_block *branch = tuning->folder.builder.block;
	const struct xdpb_ir_block *block = version->to;
	const float both = share_of(tuning, block, 0) + share_of(tuning, block, 1);
	struct xdpb_number *compared = block->a.kind == XDPB_IR_VARIABLE
	                                       ? &tuning->folder.path.cells[block->a.value]
	                                       : &(struct xdpb_number){0};
	const struct xdpb_number before = *compared;

	tuning->folder.cost++;
	for (unsigned int edge = 0; edge < 2; edge++) {
		const float share = share_of(tuning, block, edge);

		if (!xdpb_profile_is_hot(share))
			continue;

		const bool is_equal = block->condition == (edge == 1 ? BPF_JEQ : BPF_JNE) &&
		                      block->b.kind == XDPB_IR_CONSTANT;
		struct arrival from = *version;

		*compared = is_equal ? xdpb_path_operand(&tuning->folder.path, block->b) : before;
		if (before.base == XDPB_BASE_VALUE)
			from.last_lookup = is_equal ? MISSED : FOUND;
		follow(tuning, &from, edge, &branch->next[edge], share / both);
		if (tuning->shares != NULL)
			branch->weights[edge] = 1 + (uint32_t)(share / both * WEIGHT_OF_A_PACKET);
	}
	if ((branch->weights[0] == 0) != (branch->weights[1] == 0))
		branch->weights[branch->weights[0] == 0] = XDPB_IR_CERTAIN;
}

static void
write_version(struct tuning *tuning, const struct arrival *version)
{
	struct xdpb_folder *folder = &tuning->folder;
	struct xdpb_builder *builder = &folder->builder;
	const struct xdpb_ir_block *block = version->to;

	if (tuning->loop_ends[block->id] != 0)
		builder->failed |= !XDPB_PUSH(&tuning->loop_starts, *version);
	xdpb_path_restore(&folder->path, version->constants);
	folder->guarded = version->guarded;
	folder->scratch.stored = version->stored;
	folder->updated = version->updated;
	folder->rewritten = version->rewritten;
	folder->addresses = version->addresses;
	folder->sums.share = version->share;
	xdpb_build_begin(builder, version->version);
	xdpb_fold_block(folder, block);

	int edge = block->ending == XDPB_IR_BRANCH ? xdpb_path_decide(&folder->path, block) : -1;
	if (block->ending == XDPB_IR_JUMP || is_unused_shortcut(tuning, block))
		edge = 0;
	if (edge >= 0) {
		xdpb_build_jump(builder, NULL);
		follow(tuning, version, (unsigned int)edge, &builder->block->next[0], 1);
		return;
	}
	xdpb_build_copy_ending(builder, block, tuning->cold);
	builder->block->weights[0] = builder->block->weights[1] = 0;
	if (block->ending == XDPB_IR_BRANCH)
		write_branch(tuning, version);
}

static uint32_t
difference(const struct tuning *tuning, const struct arrival *a, const struct arrival *b)
{
	return RTE_MAX(xdpb_constants_lost(&tuning->folder.path, a->constants, b->constants),
	               xdpb_constants_lost(&tuning->folder.path, b->constants, a->constants));
}

static bool
holds(const uint32_t *variables, uint32_t count, struct xdpb_ir_operand operand)
{
	for (uint32_t i = 0; operand.kind == XDPB_IR_VARIABLE && i < count; i++)
		if (variables[i] == operand.value)
			return true;
	return false;
}

/* Whether the variable soon becomes part of the address of a lookup's key. */
static bool
picks_key(const struct xdpb_ir *ir, const struct xdpb_ir_block *block, uint32_t variable)
{
	uint32_t parts[MAX_KEY_STEPS] = {variable};
	uint32_t count = 1;

	for (;; block = block->next[0]) {
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			const struct xdpb_ir_op *op = &ir->ops.items[at];

			if (op->code == XDPB_IR_CALL)
				return op->call->role == XDPB_IR_CALL_LOOKUP &&
				       holds(parts, count, op->call->args[op->call->key_arg]);
			if ((op->code == XDPB_IR_MOVE || op->code == XDPB_IR_ADD) &&
			    count < MAX_KEY_STEPS &&
			    (holds(parts, count, op->a) || holds(parts, count, op->b)))
				parts[count++] = op->result;
		}
		if (block->ending != XDPB_IR_JUMP || block->next[0]->id <= block->id)
			return false;
	}
}

/* As a flow's two directions do. Look-ahead finds a key in a map's value only at a known place. */
static bool
pick_other_keys(const struct tuning *tuning, const struct arrival *a, const struct arrival *b)
{
	for (uint32_t i = 0; i < a->constants.count; i++) {
		const struct xdpb_cell *cell = &a->constants.cells[i];

		if (cell->index < tuning->ir->variable_count &&
		    cell->number.base == XDPB_BASE_NONE &&
		    !xdpb_constants_hold((struct xdpb_constants){&a->constants.cells[i], 1},
		                         b->constants) &&
		    picks_key(tuning->ir, a->to, cell->index))
			return true;
	}
	return false;
}

static bool
is_worth_copying(const struct tuning *tuning, const struct arrival *a, const struct arrival *b)
{
	const bool are_apart = a->last_lookup != b->last_lookup && a->last_lookup != UNTESTED &&
	                       b->last_lookup != UNTESTED;

	return difference(tuning, a, b) >=
	               (are_apart ? MIN_BYTES_PAST_A_LOOKUP : MIN_BYTES_TO_COPY_FOR) ||
	       pick_other_keys(tuning, a, b);
}

static void
keep_common(struct arrival *own, const struct arrival *other)
{
	xdpb_constants_keep_common(&own->constants, other->constants);
	own->guarded &= other->guarded;
	own->rewritten &= other->rewritten;
	xdpb_stored_join(&own->stored, other->stored);
	if (own->updated != other->updated)
		own->updated = NULL;
	if (own->last_lookup != other->last_lookup)
		own->last_lookup = UNTESTED;
}

/*
 * True if the edge has gone back to a version that exists. Else the loop gets another turn: with
 * all its constants if it has come to another part of a table, and else with fewer than before.
 */
static bool
close_loop(struct tuning *tuning, struct arrival *arrival)
{
	const bool walks_table = arrival->addresses != 0 &&
	                         arrival->addresses != arrival->earlier_addresses &&
	                         may_copy(tuning);
	const struct arrival *nearest = NULL;

	arrival->earlier_addresses = arrival->addresses;
	arrival->addresses = 0;
	for (uint32_t i = tuning->loop_starts.count; i-- > 0;) {
		const struct arrival *start = &tuning->loop_starts.items[i];

		if (start->to != arrival->to)
			continue;
		if (xdpb_constants_hold(start->constants, arrival->constants) &&
		    (start->guarded & ~arrival->guarded) == 0 &&
		    xdpb_stored_holds(&start->stored, &arrival->stored) &&
		    (!walks_table || start->constants.count == arrival->constants.count)) {
			*arrival->edge = start->version;
			return true;
		}
		if (nearest == NULL ||
		    difference(tuning, start, arrival) < difference(tuning, nearest, arrival))
			nearest = start;
	}
	if (nearest != NULL && !walks_table)
		keep_common(arrival, nearest);
	return false;
}

static void
assign_version(struct tuning *tuning, const struct arrival *arrival, struct arrival *versions,
               uint32_t *count)
{
	struct arrival *nearest = &versions[0];

	for (uint32_t i = 1; i < *count; i++)
		if (difference(tuning, &versions[i], arrival) <
		    difference(tuning, nearest, arrival))
			nearest = &versions[i];
	if (*count == 0 || (*count < MAX_VERSIONS && may_copy(tuning) && tuning->shares != NULL &&
	                    arrival->share >= MIN_SHARE_TO_COPY_FOR &&
	                    is_worth_copying(tuning, nearest, arrival))) {
		nearest = &versions[(*count)++];
		*nearest = *arrival;
		nearest->version = xdpb_build_block(&tuning->folder.builder);
	} else {
		keep_common(nearest, arrival);
		nearest->share += arrival->share;
	}
	*arrival->edge = nearest->version;
}

/* An edge that goes back waits until the rest of its loop's turn is written. */
static uint64_t
rank(const struct tuning *tuning, const struct arrival *arrival)
{
	const uint64_t id = arrival->to->id;
	const uint64_t place =
		arrival->goes_back ? 2 * (uint64_t)tuning->loop_ends[id] + 1 : 2 * id;

	return place << 32 | (UINT32_MAX - id);
}

/* Takes the most used of the pending edges of that rank. */
static bool
take(struct tuning *tuning, uint64_t wanted, struct arrival *taken)
{
	struct arrival *best = NULL;

	for (uint32_t i = 0; i < tuning->pending.count; i++) {
		struct arrival *arrival = &tuning->pending.items[i];

		if (rank(tuning, arrival) == wanted &&
		    (best == NULL || arrival->share > best->share))
			best = arrival;
	}
	if (best == NULL)
		return false;
	*taken = *best;
	*best = tuning->pending.items[--tuning->pending.count];
	return true;
}

static void
write_next_block(struct tuning *tuning)
{
	struct arrival versions[MAX_VERSIONS];
	uint32_t count = 0;
	uint64_t first = UINT64_MAX;

	for (uint32_t i = 0; i < tuning->pending.count; i++)
		first = RTE_MIN(first, rank(tuning, &tuning->pending.items[i]));
	for (struct arrival arrival; take(tuning, first, &arrival);)
		if (!arrival.goes_back || !close_loop(tuning, &arrival))
			assign_version(tuning, &arrival, versions, &count);
	for (uint32_t i = 0; i < count; i++)
		write_version(tuning, &versions[i]);
}

static void
write_cold(struct tuning *tuning, struct xdpb_way_out way)
{
	struct xdpb_builder *builder = &tuning->folder.builder;

	xdpb_build_begin(builder, way.start);
	way.start->is_cold = true;
	xdpb_build_copy_rest(builder, tuning->ir, way.block, way.at, tuning->cold);
	if (way.block->is_guess || is_unused_shortcut(tuning, way.block))
		builder->block->next[1] = builder->block->next[0];
}

static void
write_all(struct tuning *tuning)
{
	struct xdpb_folder *folder = &tuning->folder;
	const struct xdpb_ir *ir = tuning->ir;
	struct arrival entry = {
		.to = ir->blocks.items[0],
		.share = 1,
		.version = xdpb_build_block(&folder->builder),
	};

	for (uint32_t i = 0; i < ir->blocks.count; i++)
		for (unsigned int edge = 0; edge < xdpb_ir_successors(ir->blocks.items[i]); edge++)
			if (ir->blocks.items[i]->next[edge]->id <= i)
				tuning->loop_ends[ir->blocks.items[i]->next[edge]->id] = i;
	xdpb_fold_guard_budget(folder);
	xdpb_build_jump(&folder->builder, entry.version);
	write_version(tuning, &entry);
	while (tuning->pending.count != 0 && !folder->builder.failed)
		write_next_block(tuning);
	for (uint32_t i = 0; i < folder->ways_out.count; i++)
		write_cold(tuning, folder->ways_out.items[i]);
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		write_cold(tuning, (struct xdpb_way_out){&tuning->cold[i], ir->blocks.items[i], 0});
	if (!folder->builder.failed)
		xdpb_sums_choose(&folder->sums, folder->builder.ir);
	xdpb_restart_early_exits(&folder->builder, folder->linked->root);
}

int
xdpb_tune(const struct xdpb_linked *linked, const float *shares,
          const struct xdpb_usual_keys *usual_keys, struct xdpb_tables *tables,
          struct xdpb_ir *tuned)
{
	struct xdpb_arena arena = {0};
	struct tuning tuning = {
		.folder = {.linked = linked,
	                   .shares = shares,
	                   .usual_keys = usual_keys,
	                   .tables = tables,
	                   .sums.linked = linked,
	                   .scratch.linked = linked},
		.ir = &linked->ir,
		.shares = shares,
		.loop_ends = XDPB_ARENA_NEW(&arena, uint32_t, linked->ir.blocks.count),
	};
	struct xdpb_builder *builder = &tuning.folder.builder;

	xdpb_build_start(builder, tuned, &linked->ir);
	tuning.cold = xdpb_build_blocks(builder, linked->ir.blocks.count);
	builder->failed |= tuning.loop_ends == NULL ||
	                   xdpb_path_init(&tuning.folder.path, &linked->ir, &arena) != 0;
	if (!builder->failed)
		write_all(&tuning);
	free(tuning.folder.sums.accesses.items);
	free(tuning.pending.items);
	free(tuning.loop_starts.items);
	free(tuning.folder.ways_out.items);
	free((void *)tuning.folder.inner_maps.items);
	xdpb_arena_free(&arena);
	return xdpb_build_finish(builder);
}
