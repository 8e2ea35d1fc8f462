/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/shadow.h"

#include <rte_ether.h>
#include <rte_mbuf.h>
#include <rte_memcpy.h>

#include "engine/ir/builder.h"
#include "map/torn.h"

enum {
	COPIED_HEADERS = 128, /* in bytes */
	MAX_POINTERS = 8,
};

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

/* Of the current packet, as its slice sees it. */
static uint64_t
meta_length(const struct xdpb_run *run)
{
	return run->shadows->meta_packet == run->index + 1 ? run->shadows->meta_length
	                                                   : run->heads[run->index].meta_length;
}

static bool
is_frame_copied(const struct xdpb_run *run)
{
	return (uintptr_t)run->data - (uintptr_t)run->shadows->frame < sizeof(run->shadows->frame);
}

static uint64_t
head_room(const struct xdpb_run *run)
{
	return (uintptr_t)run->data -
	       (uintptr_t)(is_frame_copied(run) ? run->shadows->frame : run->mbuf->buf_addr);
}

/* Before the slice has taken any pointer to the frame. Past the headers, the copy has old bytes. */
static uint64_t
copy_frame(struct xdpb_run *run)
{
	if (is_frame_copied(run))
		return 0;

	uint8_t *copy = run->shadows->frame + XDPB_SHADOW_HEAD_ROOM;
	const size_t length = RTE_MIN(run->data_end - run->data, XDPB_SHADOW_FRAME_SIZE - 1);
	/* The data path sets the length only for programs that use it. */
	const size_t meta =
		RTE_MIN(RTE_MIN(meta_length(run), head_room(run)), (uint64_t)XDPB_SHADOW_HEAD_ROOM);

	rte_memcpy(copy - meta, run->data - meta, meta + RTE_MIN(length, (size_t)COPIED_HEADERS));
	run->data = copy;
	run->data_end = copy + length;
	return 0;
}

static uint64_t
move_head(struct xdpb_run *run, uint64_t delta_arg)
{
	const int64_t delta = (int32_t)delta_arg;

	if ((int64_t)head_room(run) + delta < (int64_t)meta_length(run) ||
	    run->data_end - run->data - delta < RTE_ETHER_HDR_LEN)
		return (uint64_t)-EINVAL;
	run->data += delta;
	return 0;
}

static uint64_t
adjust_meta(const struct xdpb_run *run, uint64_t delta)
{
	const uint64_t length = meta_length(run) - (int32_t)delta;

	if (length > XDPB_HEAD_ROOM || length > head_room(run))
		return (uint64_t)-EINVAL;
	run->shadows->meta_packet = run->index + 1;
	run->shadows->meta_length = (uint32_t)length;
	return 0;
}

struct shadowing {
	struct xdpb_builder builder;
	struct scratch {
		const struct xdpb_map *map;
		bool is_written;
		uint32_t distance; /* a variable, which the slice sets as it begins */
	} scratches[XDPB_MAX_USED_MAPS];
	uint32_t scratch_count;
	/* Variables that lead to a value. Pruning drops a shadow's updates where none reads it. */
	struct pointer {
		uint64_t variable;
		const struct scratch *scratch;
		uint32_t shadow; /* the variable plus the distance, at all times */
	} pointers[MAX_POINTERS];
	uint32_t pointer_count;
	bool writes_frame;
};

static struct scratch *
scratch_of(struct shadowing *shadowing, const struct xdpb_map *map)
{
	struct scratch *scratch = shadowing->scratches;

	while (scratch->map != map && scratch->map != NULL)
		scratch++;
	shadowing->scratch_count += scratch->map == NULL;
	scratch->map = map;
	return scratch;
}

/* NULL if the address is no variable, or there is no room. */
static const struct pointer *
pointer_of(struct shadowing *shadowing, const struct scratch *scratch,
           struct xdpb_ir_operand address)
{
	struct pointer *pointer = shadowing->pointers;

	if (address.kind != XDPB_IR_VARIABLE)
		return NULL;
	for (; pointer != shadowing->pointers + shadowing->pointer_count; pointer++)
		if (pointer->variable == address.value && pointer->scratch == scratch)
			return pointer;
	if (shadowing->pointer_count == MAX_POINTERS)
		return NULL;
	shadowing->pointer_count++;
	*pointer =
		(struct pointer){address.value, scratch, shadowing->builder.ir->variable_count++};
	return pointer;
}

static struct xdpb_ir_operand
add_distance(struct shadowing *shadowing, const struct scratch *scratch,
             struct xdpb_ir_operand address)
{
	return xdpb_build(&shadowing->builder, address, XDPB_IR_ADD,
	                  xdpb_ir_variable(scratch->distance));
}

static struct xdpb_ir_operand
shadow_of(struct shadowing *shadowing, const struct xdpb_ir_op *op, struct xdpb_ir_operand address)
{
	const struct scratch *scratch = scratch_of(shadowing, op->scratch);
	const struct pointer *pointer = pointer_of(shadowing, scratch, address);

	return pointer != NULL ? xdpb_ir_variable(pointer->shadow)
	                       : add_distance(shadowing, scratch, address);
}

static void
follow_pointers(struct shadowing *shadowing, uint32_t assigned)
{
	for (uint32_t i = 0; i < shadowing->pointer_count; i++) {
		const struct pointer *pointer = &shadowing->pointers[i];

		if (pointer->variable == assigned)
			xdpb_build_assign(&shadowing->builder, pointer->shadow,
			                  add_distance(shadowing, pointer->scratch,
			                               xdpb_ir_variable(assigned)));
	}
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
		call = (struct xdpb_ir_call){.function = (uintptr_t)meta_length,
		                             .args = {xdpb_ir_in_run(0)},
		                             .arg_count = 1};
		copy = (struct xdpb_ir_op){
			.code = XDPB_IR_CALL, .width = 64, .result = op->result, .call = &call};
	} else if (call.role == XDPB_IR_CALL_ADJUST_META) {
		call.function = (uintptr_t)adjust_meta;
	} else if (xdpb_ir_moves_head(&call)) {
		call.function = (uintptr_t)move_head;
	} else if (op->scratch != NULL && op->call != NULL) {
		call.args[call.key_arg] = shadow_of(shadowing, op, call.args[call.key_arg]);
	} else if (op->scratch != NULL) {
		copy.a = shadow_of(shadowing, op, op->a);
	}
	xdpb_build_move_in(builder, &copy);
	follow_pointers(shadowing, op->result);
}

static void
survey(struct shadowing *shadowing, const struct xdpb_ir *slice)
{
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			const struct xdpb_ir_op *op = &slice->ops.items[at];

			shadowing->writes_frame |= op->is_in_frame;
			if (op->scratch == NULL)
				continue;

			struct scratch *scratch = scratch_of(shadowing, op->scratch);
			scratch->is_written |= op->code == XDPB_IR_STORE;
			pointer_of(shadowing, scratch,
			           op->call != NULL ? op->call->args[op->call->key_arg] : op->a);
		}
	}
}

static void
find_copies(struct shadowing *shadowing)
{
	struct xdpb_builder *builder = &shadowing->builder;

	xdpb_build_join(builder, xdpb_build_block(builder));
	if (shadowing->writes_frame) {
		const struct xdpb_ir_call call = {.function = (uintptr_t)copy_frame,
		                                  .args = {xdpb_ir_in_run(0)},
		                                  .arg_count = 1};

		xdpb_build_call(builder, &call, 64);
		builder->ir->needs |= XDPB_IR_NEEDS_DATA | XDPB_IR_NEEDS_MBUF;
	}
	for (uint32_t i = 0; i < shadowing->scratch_count; i++) {
		struct scratch *scratch = &shadowing->scratches[i];
		const struct xdpb_ir_call call = {
			.function = (uintptr_t)distance_to_value,
			.args = {xdpb_ir_in_run(0), xdpb_ir_constant((uintptr_t)scratch->map),
		                 xdpb_ir_constant(scratch->is_written)},
			.arg_count = 3,
		};

		builder->temporaries_used = 0;
		scratch->distance = builder->ir->variable_count++;
		xdpb_build_assign(builder, scratch->distance, xdpb_build_call(builder, &call, 64));
	}
}

int
xdpb_rte_shadow(struct xdpb_ir *slice)
{
	struct xdpb_ir original = *slice;
	struct shadowing shadowing = {0};
	struct xdpb_builder *builder = &shadowing.builder;

	xdpb_build_start(builder, slice, &original);

	struct xdpb_ir_block *blocks = xdpb_build_blocks(builder, original.blocks.count);
	survey(&shadowing, &original);
	find_copies(&shadowing);
	xdpb_build_jump(builder, blocks);
	for (uint32_t i = 0; !builder->failed && i < original.blocks.count; i++) {
		const struct xdpb_ir_block *block = original.blocks.items[i];

		xdpb_build_begin(builder, &blocks[i]);
		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++)
			rewrite(&shadowing, &original.ops.items[at]);
		xdpb_build_copy_ending(builder, block, blocks);
	}
	xdpb_ir_release(&original);
	return xdpb_build_finish(builder);
}
