/* SPDX-License-Identifier: BSD-3-Clause */
/* Reaching arguments, the context and the stack, for guards, accesses and calls alike. */
#include "engine/ir/lower.h"

struct xdpb_ir_operand
xdpb_lower_argument(struct xdpb_lowering *lowering, unsigned int reg)
{
	return xdpb_lower_read(lowering, reg, &lowering->fact->call->args[reg - BPF_REG_1]);
}

uint16_t
xdpb_lower_read_size(const struct xdpb_call *call, unsigned int index)
{
	const struct xdpb_check *check = &call->checks[index];
	bool may_keep = call->helper == NULL || call->helper->fn == NULL ||
	                (call->helper->args[index].flags & XDPB_ARG_ON_STACK) != 0 ||
	                call->helper->result.kind == XDPB_RESULT_BORROWED ||
	                call->helper->result.kind == XDPB_RESULT_MAP_KEY;

	if (may_keep || index == XDPB_MAX_ARGS - 1 || call->args[index].form != XDPB_FORM_STACK ||
	    check->what == NULL || check->guards != 0 || check->writes ||
	    check->size_source != XDPB_SIZE_FIXED || check->size > XDPB_IR_MAX_READ_SIZE)
		return 0;
	return (uint16_t)check->size;
}

void
xdpb_lower_prepare_call(struct xdpb_lowering *lowering, uint32_t flags)
{
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir *ir = builder->ir;

	if (flags & (XDPB_HELPER_USES_PACKET | XDPB_HELPER_MOVES_PACKET | XDPB_HELPER_SCOPED)) {
		ir->needs |= XDPB_IR_NEEDS_DATA | XDPB_IR_NEEDS_MBUF;
		ir->features |= XDPB_FEATURE_READS_PACKET;
	}
	if (flags & (XDPB_HELPER_USES_CLOCK | XDPB_HELPER_REDIRECTS))
		ir->needs |= XDPB_IR_NEEDS_MBUF;
	if (flags & XDPB_HELPER_WRITES_PACKET)
		ir->features |= XDPB_FEATURE_WRITES_PACKET;
	if (flags & (XDPB_HELPER_MOVES_PACKET | XDPB_HELPER_SCOPED))
		ir->features |= XDPB_FEATURE_HEADS;
	if (flags & XDPB_HELPER_REDIRECTS)
		ir->features |= XDPB_FEATURE_REDIRECTS;
	if (flags & (XDPB_HELPER_SCOPED | XDPB_HELPER_SETS_CALLBACK))
		xdpb_build_store(builder, XDPB_RUN_MEMBER(scope),
		                 xdpb_ir_constant((uintptr_t)&lowering->compiled->scope));
	if (flags & XDPB_HELPER_SCOPED) {
		ir->exposes_all = true;
		xdpb_build_store(builder, XDPB_RUN_MEMBER(stack), xdpb_ir_in_stack(0));
		xdpb_build_store(builder, XDPB_RUN_MEMBER(stack_size),
		                 xdpb_ir_constant(xdpb_lower_frames_size(lowering)));
	}
}

void
xdpb_lower_mark_slots(uint64_t *frames, const struct xdpb_check *check)
{
	uint64_t slots =
		xdpb_low_bits((check->stack_end + 7U) / 8) & ~xdpb_low_bits(check->stack_start / 8);

	for (uint32_t frame = 0; frame < XDPB_MAX_FRAMES; frame++)
		if (check->frames >> frame & 1)
			frames[frame] |= slots;
}

void
xdpb_lower_note_access(struct xdpb_lowering *lowering, const struct xdpb_check *check,
                       bool needs_address)
{
	struct xdpb_ir *ir = lowering->builder.ir;

	if (check->writes && (check->kinds & (XDPB_KIND_PACKET | XDPB_KIND_META)))
		ir->features |= XDPB_FEATURE_WRITES_PACKET;
	if (needs_address)
		xdpb_lower_mark_slots(ir->exposed, check);
}

static struct xdpb_ir_operand
metadata_start(struct xdpb_builder *builder)
{
	struct xdpb_ir_operand index = xdpb_build_load(builder, XDPB_RUN_MEMBER(index));
	struct xdpb_ir_operand distance =
		xdpb_build_with(builder, index, XDPB_IR_MUL, sizeof(struct xdpb_head));
	struct xdpb_place length = XDPB_RUN_MEMBER(heads[0].meta_length);

	builder->ir->needs |= XDPB_IR_NEEDS_MBUF;
	builder->ir->features |= XDPB_FEATURE_HEADS;
	length.base = xdpb_build(builder, distance, XDPB_IR_ADD, length.base);

	struct xdpb_ir_operand data = xdpb_build_load(builder, XDPB_RUN_MEMBER(data));
	struct xdpb_ir_operand bytes = xdpb_build_load(builder, length);

	xdpb_build_last(builder)->is_meta_length = true;
	return xdpb_build(builder, data, XDPB_IR_SUB, bytes);
}

struct xdpb_ir_operand
xdpb_lower_context_member(struct xdpb_lowering *lowering, size_t offset)
{
	struct xdpb_builder *builder = &lowering->builder;

	if (offset <= offsetof(struct xdp_md, data_meta)) {
		builder->ir->needs |= XDPB_IR_NEEDS_DATA;
		builder->ir->features |= XDPB_FEATURE_READS_PACKET;
	}
	switch (offset) {
	case offsetof(struct xdp_md, data):
		return xdpb_build_load(builder, XDPB_RUN_MEMBER(data));
	case offsetof(struct xdp_md, data_end):
		return xdpb_build_load(builder, XDPB_RUN_MEMBER(data_end));
	case offsetof(struct xdp_md, data_meta):
		return metadata_start(builder);
	case offsetof(struct xdp_md, ingress_ifindex):
		return xdpb_build_load(builder, XDPB_RUN_MEMBER(ingress_ifindex));
	case offsetof(struct xdp_md, rx_queue_index):
		return xdpb_build_load(builder, XDPB_RUN_MEMBER(rx_queue_index));
	default:
		return xdpb_build_load(builder, XDPB_RUN_MEMBER(egress_ifindex));
	}
}

static uint32_t
maps_of(const struct xdpb_lowering *lowering, const struct xdpb_check *check)
{
	const struct xdpb_analysis *analysis = lowering->analysis;
	uint32_t maps = 0;

	if ((check->kinds & XDPB_KIND_BORROWED) ||
	    ((check->kinds & XDPB_KIND_VALUE) && (check->guards & XDPB_GUARD_ORIGIN)))
		return UINT32_MAX;
	for (uint64_t left = check->maps; left != 0; left &= left - 1)
		maps |= 1U << analysis->maps[__builtin_ctzll(left)]->id % 32;
	for (uint64_t left = check->inner_maps; left != 0; left &= left - 1) {
		const uint32_t type = analysis->maps[__builtin_ctzll(left)]->def.inner->type;

		/* Any array may become the inner map. */
		if (type == BPF_MAP_TYPE_ARRAY || type == BPF_MAP_TYPE_PERCPU_ARRAY)
			return UINT32_MAX;
	}
	return maps;
}

uint32_t
xdpb_lower_touched_maps(const struct xdpb_lowering *lowering)
{
	const struct xdpb_call *call = lowering->fact->call;
	uint32_t maps = maps_of(lowering, &lowering->fact->check);

	if (call == NULL)
		return maps;

	/* It only finds the value. */
	const bool is_lookup =
		call->helper != NULL && call->helper->intrinsic == XDPB_INTRINSIC_MAP_LOOKUP;
	for (unsigned int i = is_lookup; i < XDPB_MAX_ARGS; i++)
		maps |= maps_of(lowering, &call->checks[i]);
	return maps;
}

void
xdpb_lower_note_memory(struct xdpb_lowering *lowering, const struct xdpb_check *check)
{
	struct xdpb_ir_op *op = xdpb_build_last(&lowering->builder);

	if ((check->guards & XDPB_GUARD_ORIGIN) || check->or_context)
		return;
	op->is_in_frame = op->code == XDPB_IR_STORE && op->space == XDPB_IR_SPACE_PACKET;
	op->has_key_in_packet =
		op->code == XDPB_IR_CALL && xdpb_lower_space(check->kinds) == XDPB_IR_SPACE_PACKET;
	if (check->kinds != XDPB_KIND_VALUE || check->inner_maps != 0 ||
	    __builtin_popcountll(check->maps) != 1)
		return;

	const struct xdpb_map *map = lowering->analysis->maps[__builtin_ctzll(check->maps)];
	if (map->def.type == BPF_MAP_TYPE_PERCPU_ARRAY && map->def.max_entries == 1 &&
	    map->def.value_size <= XDPB_IR_MAX_SCRATCH)
		op->scratch = map;
	if (map->array.values != NULL || xdpb_map_type_has(map->def.type, XDPB_MAP_HASH))
		op->values_of = map;
}

enum xdpb_ir_space
xdpb_lower_space(unsigned int kinds)
{
	if (kinds == XDPB_KIND_STACK)
		return XDPB_IR_SPACE_STACK;
	if (kinds == XDPB_KIND_VALUE)
		return XDPB_IR_SPACE_MAP;
	return (kinds & ~(XDPB_KIND_PACKET | XDPB_KIND_META)) == 0 ? XDPB_IR_SPACE_PACKET
	                                                           : XDPB_IR_SPACE_ANY;
}

bool
xdpb_lower_spans_seam(const struct xdpb_lowering *lowering, uint32_t offset, uint32_t bytes)
{
	return (lowering->seams[offset / 64] >> offset % 64 >> 1 & xdpb_low_bits(bytes - 1)) != 0;
}

struct xdpb_ir_operand
xdpb_lower_load_pieces(struct xdpb_lowering *lowering, uint32_t offset, uint32_t bytes)
{
	struct xdpb_builder *builder = &lowering->builder;

	if (!xdpb_lower_spans_seam(lowering, offset, bytes))
		return xdpb_build_load(builder, (struct xdpb_place){xdpb_ir_in_stack(offset), 0,
		                                                    (uint8_t)(8 * bytes),
		                                                    XDPB_IR_SPACE_STACK});

	struct xdpb_ir_operand high =
		xdpb_lower_load_pieces(lowering, offset + bytes / 2, bytes / 2);
	high = xdpb_build_with(builder, high, XDPB_IR_LSH, UINT64_C(4) * bytes);
	return xdpb_build(builder, high, XDPB_IR_OR,
	                  xdpb_lower_load_pieces(lowering, offset, bytes / 2));
}
