/* SPDX-License-Identifier: BSD-3-Clause */
/* The way into a timer's callback, which runs as a packet would, with run->call_back set. */
#include "engine/ir/lower.h"

static void
require_member(struct xdpb_builder *builder, struct xdpb_ir_operand map, size_t offset,
               uint32_t value, struct xdpb_ir_block *other)
{
	const struct xdpb_place member = {map, (int16_t)offset, 32, XDPB_IR_SPACE_MAP};

	xdpb_build_jump_if(builder, xdpb_build_load(builder, member), BPF_JNE,
	                   xdpb_ir_constant(value), other);
}

static void
set_argument(struct xdpb_lowering *lowering, unsigned int reg, struct xdpb_place member,
             uint64_t tag)
{
	xdpb_build_assign(&lowering->builder, xdpb_lower_register(lowering, reg, XDPB_PART_VALUE),
	                  xdpb_build_load(&lowering->builder, member));
	xdpb_origin_start(lowering, reg, xdpb_ir_constant(tag));
}

void
xdpb_lower_entry_point(struct xdpb_lowering *lowering, const struct xdpb_entry_point *entry,
                       struct xdpb_ir_block *other)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_map *named =
		lowering->analysis->maps[entry->map_bit % XDPB_MAX_USED_MAPS];
	const bool is_inner = entry->map_bit >= XDPB_MAX_USED_MAPS;
	const struct xdpb_map_def *def = is_inner ? named->def.inner : &named->def;
	const struct xdpb_ir_operand map =
		xdpb_ir_variable(xdpb_lower_register(lowering, BPF_REG_1, XDPB_PART_VALUE));

	builder->temporaries_used = 0;
	xdpb_build_jump_if(builder, xdpb_build_load(builder, XDPB_RUN_MEMBER(call_back.function)),
	                   BPF_JNE, xdpb_ir_constant(entry->instance->callback), other);
	set_argument(lowering, BPF_REG_1, XDPB_RUN_MEMBER(call_back.map),
	             XDPB_KIND_MAP | (uint64_t)entry->map_bit << 32);
	/* The analysis holds for this map alone, or for any that is like the template. */
	if (is_inner) {
		require_member(builder, map, offsetof(struct xdpb_map, def.type), def->type, other);
		require_member(builder, map, offsetof(struct xdpb_map, def.key_size), def->key_size,
		               other);
		require_member(builder, map, offsetof(struct xdpb_map, def.value_size),
		               def->value_size, other);
	} else {
		xdpb_build_jump_if(builder, map, BPF_JNE, xdpb_ir_constant((uintptr_t)named),
		                   other);
	}
	set_argument(lowering, BPF_REG_2, XDPB_RUN_MEMBER(call_back.key),
	             XDPB_KIND_BORROWED | (uint64_t)def->key_size << 32);
	set_argument(lowering, BPF_REG_3, XDPB_RUN_MEMBER(call_back.value),
	             lowering->lookup_tags[entry->map_bit]);
}
