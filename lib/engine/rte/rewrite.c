/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A load that spans two recent stores waits until they have reached the cache, as the checksum of a
 * new header does. Splitting a load is always right, so the blocks are followed only in their
 * order.
 */
#include "engine/rte/rewrite.h"

#include <string.h>

#include <rte_common.h>

#include "engine/ir/builder.h"
#include "map/hash.h"

enum {
	RECENT_STORES = 32,
	DATA_BASE = 1,
};

/* Addresses with one `base` differ by a known distance. */
struct address {
	uint32_t base;
	uint32_t offset;
};

struct rewriting {
	struct xdpb_builder builder;
	struct address *addresses; /* by variable */
	uint32_t last_base;
	struct store {
		struct address at;
		uint32_t bytes;
	} stores[RECENT_STORES];
	uint32_t store_count;
	bool hints;
};

static struct address
address_in(const struct rewriting *rewriting, struct xdpb_ir_operand variable, uint64_t offset)
{
	const struct address address = rewriting->addresses[variable.value];

	return (struct address){address.base, address.offset + (uint32_t)offset};
}

static bool
is_in_packet(const struct xdpb_ir_op *op, enum xdpb_ir_code code)
{
	return op->code == code && op->space == XDPB_IR_SPACE_PACKET &&
	       op->a.kind == XDPB_IR_VARIABLE;
}

static void
follow(struct rewriting *rewriting, const struct xdpb_ir_op *op)
{
	const bool is_offset = op->code == XDPB_IR_MOVE ||
	                       (op->code == XDPB_IR_ADD && op->b.kind == XDPB_IR_CONSTANT);

	if (is_in_packet(op, XDPB_IR_STORE))
		rewriting->stores[rewriting->store_count++ % RECENT_STORES] =
			(struct store){address_in(rewriting, op->a, op->offset), op->width / 8};
	if (op->code == XDPB_IR_CALL)
		rewriting->store_count = 0;
	if (op->result == XDPB_IR_NO_VARIABLE)
		return;

	struct address result = {.base = ++rewriting->last_base};
	if (is_offset && op->a.kind == XDPB_IR_VARIABLE)
		result = address_in(rewriting, op->a, op->code == XDPB_IR_ADD ? op->b.value : 0);
	else if (op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_RUN &&
	         op->a.value == offsetof(struct xdpb_run, data))
		result.base = DATA_BASE;
	rewriting->addresses[op->result] = result;
}

/* Whether the last store to any of the bytes has written only some of them. */
static bool
spans_stores(const struct rewriting *rewriting, struct address at, int32_t bytes)
{
	for (uint32_t age = 1; age <= RTE_MIN(rewriting->store_count, (uint32_t)RECENT_STORES);
	     age++) {
		const struct store *store =
			&rewriting->stores[(rewriting->store_count - age) % RECENT_STORES];
		const int64_t start = (int32_t)(store->at.offset - at.offset);
		const int64_t end = start + store->bytes;

		if (store->at.base == at.base && start < bytes && end > 0)
			return start > 0 || end < bytes;
	}
	return false;
}

static bool
needs_pieces(const struct rewriting *rewriting, struct xdpb_place place)
{
	return place.offset <= INT16_MAX - place.width / 8 &&
	       spans_stores(rewriting, address_in(rewriting, place.base, place.offset),
	                    place.width / 8);
}

static struct xdpb_ir_operand
load_pieces(struct rewriting *rewriting, struct xdpb_place place)
{
	struct xdpb_builder *builder = &rewriting->builder;

	if (!needs_pieces(rewriting, place))
		return xdpb_build_load(builder, place);
	place.width /= 2;

	const struct xdpb_ir_operand low = load_pieces(rewriting, place);
	place.offset = (int16_t)(place.offset + place.width / 8);

	const struct xdpb_ir_operand high =
		xdpb_build_with(builder, load_pieces(rewriting, place), XDPB_IR_LSH, place.width);
	return xdpb_build(builder, high, XDPB_IR_OR, low);
}

static void *
lookup_in_any_hash(struct xdpb_map *map, const void *key, uint32_t cpu, uint32_t number)
{
	return xdpb_hash_of(map)->lookup_by_hint(map, key, cpu, number);
}

static struct xdpb_ir_call
with_hint(struct xdpb_builder *builder, struct xdpb_ir_call call)
{
	const uint32_t site = builder->ir->hinted_sites++;
	const struct xdpb_ir_operand distance =
		xdpb_build_with(builder, xdpb_build_load(builder, XDPB_RUN_MEMBER(index)),
	                        XDPB_IR_MUL, sizeof(uint32_t));
	struct xdpb_place hint = XDPB_RUN_MEMBER(elements[0][0]);

	hint.base.value += site * RTE_SIZEOF_FIELD(struct xdpb_run, elements[0]);
	hint.base = xdpb_build(builder, distance, XDPB_IR_ADD, hint.base);
	builder->ir->needs |= XDPB_IR_NEEDS_MBUF;

	call.function = call.map != NULL
	                        ? (uintptr_t)((const struct xdpb_hash *)call.map)->lookup_by_hint
	                        : (uintptr_t)lookup_in_any_hash;
	call.args[0] = call.args[call.key_arg - 1];
	call.args[1] = call.args[call.key_arg];
	call.args[2] = xdpb_build_load(builder, XDPB_RUN_MEMBER(cpu));
	call.args[3] = xdpb_build_load(builder, hint);
	xdpb_build_last(builder)->is_harmless = true;
	memmove(call.read_size, &call.read_size[call.key_arg - 1], 3 * sizeof(*call.read_size));
	call.arg_count = 4;
	call.key_arg = 1;
	call.hinted_site = (uint8_t)(site + 1);
	return call;
}

static bool
takes_hint(const struct rewriting *rewriting, const struct xdpb_ir_op *op)
{
	return rewriting->hints && op->code == XDPB_IR_CALL &&
	       op->call->role == XDPB_IR_CALL_LOOKUP && op->call->is_far &&
	       op->call->shape != NULL &&
	       rewriting->builder.ir->hinted_sites < XDPB_MAX_HINTED_SITES;
}

static void
rewrite(struct rewriting *rewriting, const struct xdpb_ir_op *op)
{
	struct xdpb_builder *builder = &rewriting->builder;
	const struct xdpb_place place = {op->a, op->offset, op->width, op->space};
	struct xdpb_ir_op copy = *op;
	struct xdpb_ir_call call;

	builder->temporaries_used = 0;
	if (is_in_packet(op, XDPB_IR_LOAD) && needs_pieces(rewriting, place)) {
		xdpb_build_assign(builder, op->result, load_pieces(rewriting, place));
		return;
	}
	if (takes_hint(rewriting, op)) {
		call = with_hint(builder, *op->call);
		copy.call = &call;
	}
	xdpb_build_move_in(builder, &copy);
}

int
xdpb_rte_rewrite(const struct xdpb_ir *ir, bool hints, struct xdpb_ir *copy)
{
	struct rewriting rewriting = {.last_base = DATA_BASE, .hints = hints};
	struct xdpb_builder *builder = &rewriting.builder;

	xdpb_build_start(builder, copy, ir);
	copy->may_follow_tail_call = ir->may_follow_tail_call;
	rewriting.addresses = XDPB_ARENA_NEW(&copy->arena, struct address, ir->variable_count + 1);

	struct xdpb_ir_block *blocks = xdpb_build_blocks(builder, ir->blocks.count);
	builder->failed |= rewriting.addresses == NULL;
	xdpb_build_jump(builder, blocks);
	for (uint32_t i = 0; !builder->failed && i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		xdpb_build_begin(builder, &blocks[i]);
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			rewrite(&rewriting, &ir->ops.items[at]);
			follow(&rewriting, &ir->ops.items[at]);
		}
		xdpb_build_copy_ending(builder, block, blocks);
	}
	return xdpb_build_finish(builder);
}
