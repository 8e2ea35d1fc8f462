/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Origins travel beside pointers, through registers and stack slots. They are emitted everywhere,
 * and pruning keeps only those that reach a guard.
 */
#include "engine/ir/lower.h"

struct xdpb_origin
xdpb_origin_of(struct xdpb_lowering *lowering, unsigned int reg)
{
	uint32_t frame = xdpb_lower_frame(lowering);

	if (reg == BPF_REG_10 || !lowering->tracks_origins)
		return (struct xdpb_origin){
			xdpb_ir_in_stack((uint64_t)frame * XDPB_STACK_SIZE),
			xdpb_ir_constant((uint64_t)XDPB_STACK_SIZE << 32 | XDPB_TAG_WRITABLE |
		                         UINT64_C(1) << (XDPB_TAG_FRAME_SHIFT + frame)),
		};
	return (struct xdpb_origin){
		xdpb_ir_variable(xdpb_lower_register(lowering, reg, XDPB_PART_BASE)),
		xdpb_ir_variable(xdpb_lower_register(lowering, reg, XDPB_PART_TAG)),
	};
}

void
xdpb_origin_set(struct xdpb_lowering *lowering, unsigned int reg, struct xdpb_origin origin)
{
	if (!lowering->tracks_origins)
		return;
	xdpb_build_assign(&lowering->builder, xdpb_lower_register(lowering, reg, XDPB_PART_TAG),
	                  origin.tag);
	xdpb_build_assign(&lowering->builder, xdpb_lower_register(lowering, reg, XDPB_PART_BASE),
	                  origin.base);
}

void
xdpb_origin_set_tag(struct xdpb_lowering *lowering, unsigned int reg, uint64_t tag)
{
	xdpb_origin_set(lowering, reg,
	                (struct xdpb_origin){xdpb_ir_constant(0), xdpb_ir_constant(tag)});
}

void
xdpb_origin_start(struct xdpb_lowering *lowering, unsigned int reg, struct xdpb_ir_operand tag)
{
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir_operand start =
		xdpb_ir_variable(xdpb_lower_register(lowering, reg, XDPB_PART_VALUE));

	if (!lowering->tracks_origins)
		return;
	/* NULL gets no origin, or NULL plus an offset could count as inside the object. */
	tag = xdpb_build(builder, xdpb_build_nonzero_mask(builder, start), XDPB_IR_AND, tag);
	xdpb_origin_set(lowering, reg, (struct xdpb_origin){start, tag});
}

struct xdpb_origin
xdpb_origin_blend(struct xdpb_lowering *lowering, struct xdpb_ir_operand mask, struct xdpb_origin a,
                  struct xdpb_origin b)
{
	struct xdpb_ir_operand base = xdpb_build_blend(&lowering->builder, mask, a.base, b.base);

	return (struct xdpb_origin){base, xdpb_build_blend(&lowering->builder, mask, a.tag, b.tag)};
}

uint64_t
xdpb_origin_lookup_tag(const struct xdpb_analysis *analysis, uint32_t bit)
{
	bool inner = bit >= XDPB_MAX_USED_MAPS;
	const struct xdpb_map *map = analysis->maps[bit % XDPB_MAX_USED_MAPS];
	const struct xdpb_map_def *def = inner ? map->def.inner : &map->def;

	if (def == NULL)
		return 0;
	if (!inner && def->inner != NULL)
		return XDPB_KIND_MAP | (uint64_t)(bit + XDPB_MAX_USED_MAPS) << 32;
	return XDPB_KIND_VALUE | (uint64_t)def->value_size << 32 |
	       (xdpb_values_writable(def) ? XDPB_TAG_WRITABLE : 0) |
	       (!inner && xdpb_frozen_bytes(map) != NULL ? XDPB_TAG_FROZEN : 0);
}

/* In memory, each part is a copy of the frames' layout. `slot` is the address of the value. */
static struct xdpb_place
place_of(const struct xdpb_lowering *lowering, struct xdpb_ir_operand slot, enum xdpb_part part)
{
	return (struct xdpb_place){slot, (int16_t)(part * xdpb_lower_frames_size(lowering)), 64,
	                           XDPB_IR_SPACE_STACK};
}

void
xdpb_origin_begin_program(struct xdpb_lowering *lowering)
{
	struct xdpb_ir *ir = lowering->builder.ir;
	const uint32_t slots = xdpb_lower_frames_size(lowering) / 8;

	xdpb_origin_set_tag(lowering, BPF_REG_1, 0);
	for (uint32_t slot = 0; lowering->tracks_origins && slot < slots; slot++) {
		if (!xdpb_bit_is_set(lowering->origins_in_memory, slot))
			continue;
		ir->stack_size = XDPB_PARTS * xdpb_lower_frames_size(lowering);
		for (uint32_t copy = slot; copy < XDPB_PARTS * slots; copy += slots)
			ir->exposed[copy / 64] |= UINT64_C(1) << copy % 64;
		/* The memory may hold the tags of another program, whose maps are gone. */
		xdpb_build_store(
			&lowering->builder,
			place_of(lowering, xdpb_ir_in_stack(8 * (uint64_t)slot), XDPB_PART_TAG),
			xdpb_ir_constant(0));
	}
}

/* Only a slot that is reached by a pointer, rather than known at load, needs that. */
static bool
has_origin_in_memory(const struct xdpb_lowering *lowering)
{
	const struct xdpb_fact *fact = lowering->fact;

	return fact->stack_offset == XDPB_NOT_ON_STACK
	               ? fact->moves_pointer
	               : xdpb_bit_is_set(lowering->origins_in_memory,
	                                 (uint32_t)fact->stack_offset / 8);
}

/* The address of the slot that the fact accesses. Jumps to `elsewhere` if it is not in the stack.
 */
static struct xdpb_ir_operand
find_slot(struct xdpb_lowering *lowering, struct xdpb_ir_operand address,
          struct xdpb_ir_block *elsewhere)
{
	struct xdpb_builder *builder = &lowering->builder;

	if (lowering->fact->stack_offset != XDPB_NOT_ON_STACK)
		return xdpb_ir_in_stack((uint64_t)lowering->fact->stack_offset & ~UINT64_C(7));

	struct xdpb_ir_operand offset =
		xdpb_build(builder, address, XDPB_IR_SUB, xdpb_ir_in_stack(0));
	xdpb_build_jump_if(builder, offset, BPF_JGE,
	                   xdpb_ir_constant(xdpb_lower_frames_size(lowering)), elsewhere);
	return xdpb_build(builder, xdpb_build_with(builder, offset, XDPB_IR_AND, ~UINT64_C(7)),
	                  XDPB_IR_ADD, xdpb_ir_in_stack(0));
}

static uint32_t
slot_variable(struct xdpb_lowering *lowering, enum xdpb_part part)
{
	uint32_t slot = (uint32_t)lowering->fact->stack_offset / 8;

	return xdpb_lower_variable(
		lowering,
		&lowering->frames[slot / XDPB_STACK_SLOTS].slots[slot % XDPB_STACK_SLOTS][part]);
}

void
xdpb_origin_load(struct xdpb_lowering *lowering, struct xdpb_ir_operand address)
{
	struct xdpb_builder *builder = &lowering->builder;
	unsigned int reg = lowering->fact->insn.dst_reg;
	struct xdpb_origin origin;

	if (!lowering->tracks_origins || !lowering->fact->result.may_point)
		return;
	xdpb_origin_set_tag(lowering, reg, 0);
	if (has_origin_in_memory(lowering)) {
		struct xdpb_ir_block *done = xdpb_build_block(builder);
		struct xdpb_ir_operand slot = find_slot(lowering, address, done);

		origin.base = xdpb_build_load(builder, place_of(lowering, slot, XDPB_PART_BASE));
		origin.tag = xdpb_build_load(builder, place_of(lowering, slot, XDPB_PART_TAG));
		xdpb_origin_set(lowering, reg, origin);
		xdpb_build_join(builder, done);
	} else if (lowering->fact->stack_offset != XDPB_NOT_ON_STACK) {
		origin.base = xdpb_ir_variable(slot_variable(lowering, XDPB_PART_BASE));
		origin.tag = xdpb_ir_variable(slot_variable(lowering, XDPB_PART_TAG));
		xdpb_origin_set(lowering, reg, origin);
	}
}

/* A store that misses this leaves an old origin beside a number, which its guards keep in bounds.
 */
void
xdpb_origin_store(struct xdpb_lowering *lowering, struct xdpb_ir_operand address)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_fact *fact = lowering->fact;
	struct xdpb_origin origin = {xdpb_ir_constant(0), xdpb_ir_constant(0)};
	bool plain = BPF_MODE(fact->insn.code) != BPF_ATOMIC || fact->insn.imm == XDPB_ATOMIC_STORE;

	if (!lowering->tracks_origins ||
	    (fact->stack_offset == XDPB_NOT_ON_STACK && !fact->moves_pointer))
		return;
	if (plain && fact->src.may_point && xdpb_insn_bytes(&fact->insn) == 8)
		origin = xdpb_origin_of(lowering, fact->insn.src_reg);

	if (has_origin_in_memory(lowering)) {
		struct xdpb_ir_block *done = xdpb_build_block(builder);
		struct xdpb_ir_operand slot = find_slot(lowering, address, done);

		xdpb_build_store(builder, place_of(lowering, slot, XDPB_PART_BASE), origin.base);
		xdpb_build_store(builder, place_of(lowering, slot, XDPB_PART_TAG), origin.tag);
		xdpb_build_join(builder, done);
	} else {
		xdpb_build_assign(builder, slot_variable(lowering, XDPB_PART_BASE), origin.base);
		xdpb_build_assign(builder, slot_variable(lowering, XDPB_PART_TAG), origin.tag);
	}
}
