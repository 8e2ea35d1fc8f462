/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/shadow.h"

#include <rte_mbuf.h>

#include "engine/ir/builder.h"
#include "map/torn.h"

/* What leads from this CPU's value to its shadow, or 0 for a read of a map that has none. */
static uint64_t
distance_to_value(const struct xdpb_run *run, const struct xdpb_map *map, uint64_t writes)
{
	struct xdpb_shadows *shadows = run->shadows;
	const uint8_t *value = map->array.values + run->cpu * map->array.cpu_stride;
	uint32_t i = 0;

	while (i < shadows->count && shadows->maps[i] != map)
		i++;
	if (unlikely(i == shadows->count) && !writes)
		return 0;
	if (unlikely(i == shadows->count) && i < XDPB_MAX_SHADOWS) {
		shadows->maps[shadows->count++] = map;
		xdpb_copy_torn(shadows->values[i], value, map->def.value_size);
	}
	return (uintptr_t)shadows->values[i] - (uintptr_t)value;
}

static bool
has_made_meta(const struct xdpb_run *run)
{
	return run->shadows->meta_packet == run->index + 1;
}

/* Likewise from the metadata. Only what the slice has made is read from the shadow. */
static uint64_t
distance_to_meta(const struct xdpb_run *run, const struct xdpb_map *map __rte_unused,
                 uint64_t writes)
{
	const uintptr_t end = (uintptr_t)run->shadows->meta + sizeof(run->shadows->meta);

	return writes || has_made_meta(run) ? end - (uintptr_t)run->data : 0;
}

uint64_t
xdpb_slice_meta_length(const struct xdpb_run *run)
{
	return has_made_meta(run) ? run->shadows->meta_length : run->heads[run->index].meta_length;
}

static uint64_t
adjust_meta(const struct xdpb_run *run, uint64_t delta)
{
	const uint64_t length = xdpb_slice_meta_length(run) - (int32_t)delta;

	if (length > XDPB_HEAD_ROOM ||
	    length > (uintptr_t)run->data - (uintptr_t)run->mbuf->buf_addr)
		return (uint64_t)-EINVAL;
	run->shadows->meta_packet = run->index + 1;
	run->shadows->meta_length = (uint32_t)length;
	return 0;
}

struct shadowing {
	struct xdpb_builder builder;
	uint32_t distance; /* a variable */
	/* The operation of this block for which that was found, or NULL. */
	const struct xdpb_ir_op *found_for;
};

static struct xdpb_ir_operand
shadow_of(struct shadowing *shadowing, const struct xdpb_ir_op *op, struct xdpb_ir_operand address)
{
	struct xdpb_builder *builder = &shadowing->builder;
	const struct xdpb_ir_op *last = shadowing->found_for;
	const bool writes = op->code == XDPB_IR_STORE;
	const struct xdpb_ir_call call = {
		.function =
			op->is_in_meta ? (uintptr_t)distance_to_meta : (uintptr_t)distance_to_value,
		.args = {xdpb_ir_in_run(0), xdpb_ir_constant((uintptr_t)op->scratch),
	                 xdpb_ir_constant(writes)},
		.arg_count = 3,
	};

	if (last == NULL || last->scratch != op->scratch || (last->code == XDPB_IR_STORE) != writes)
		xdpb_build_assign(builder, shadowing->distance,
		                  xdpb_build_call(builder, &call, 64));
	shadowing->found_for = op;
	return xdpb_build(builder, address, XDPB_IR_ADD, xdpb_ir_variable(shadowing->distance));
}

static void
rewrite(struct shadowing *shadowing, const struct xdpb_ir_op *op)
{
	struct xdpb_builder *builder = &shadowing->builder;
	struct xdpb_ir_op copy = *op;
	struct xdpb_ir_call call = op->call != NULL ? *op->call : (struct xdpb_ir_call){0};

	builder->temporaries_used = 0;
	if (op->call != NULL)
		copy.call = &call;
	if (op->is_meta_length) {
		call = (struct xdpb_ir_call){.function = (uintptr_t)xdpb_slice_meta_length,
		                             .args = {xdpb_ir_in_run(0)},
		                             .arg_count = 1};
		copy = (struct xdpb_ir_op){
			.code = XDPB_IR_CALL, .width = 64, .result = op->result, .call = &call};
	} else if (call.role == XDPB_IR_CALL_ADJUST_META) {
		call.function = (uintptr_t)adjust_meta;
	} else if (xdpb_ir_is_shadowed(op) && op->call != NULL) {
		call.args[call.key_arg] = shadow_of(shadowing, op, call.args[call.key_arg]);
	} else if (xdpb_ir_is_shadowed(op)) {
		copy.a = shadow_of(shadowing, op, op->a);
	}
	if (op->call != NULL)
		shadowing->found_for = NULL;
	xdpb_build_move_in(builder, &copy);
}

int
xdpb_rte_shadow(struct xdpb_ir *slice)
{
	struct xdpb_ir original = *slice;
	struct shadowing shadowing = {.distance = original.variable_count++};
	struct xdpb_builder *builder = &shadowing.builder;

	xdpb_build_start(builder, slice, &original);

	struct xdpb_ir_block *blocks = xdpb_build_blocks(builder, original.blocks.count);
	xdpb_build_jump(builder, blocks);
	for (uint32_t i = 0; !builder->failed && i < original.blocks.count; i++) {
		const struct xdpb_ir_block *block = original.blocks.items[i];

		xdpb_build_begin(builder, &blocks[i]);
		shadowing.found_for = NULL;
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			rewrite(&shadowing, &original.ops.items[at]);
		xdpb_build_copy_ending(builder, block, blocks);
	}
	xdpb_ir_release(&original);
	return xdpb_build_finish(builder);
}
