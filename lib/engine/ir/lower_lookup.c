/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_map_lookup_elem(). Where the key is an index, it becomes plain instructions. */
#include "engine/ir/lower.h"
#include "map/digest.h"
#include "map/redirect_read.h"

enum {
	/* A map that can grow to this many bytes may not stay in a core's own caches. */
	FAR_SIZE = 512 * 1024,
	HASH_OVERHEAD = 16,
};

/* rte_bpf's multiplication is slow, and most strides have few bits. */
static struct xdpb_ir_operand
scaled(struct xdpb_builder *builder, struct xdpb_ir_operand index, uint64_t stride)
{
	uint64_t lowest = stride & -stride;

	if (__builtin_popcountll(stride) != 2)
		return xdpb_build_with(builder, index, XDPB_IR_MUL, stride);

	struct xdpb_ir_operand part = xdpb_build_with(builder, index, XDPB_IR_MUL, lowest);
	return xdpb_build(builder, xdpb_build_with(builder, index, XDPB_IR_MUL, stride - lowest),
	                  XDPB_IR_ADD, part);
}

static struct xdpb_ir_operand
element_at(struct xdpb_builder *builder, const struct xdpb_map *map, struct xdpb_ir_operand index)
{
	if (map->referents != NULL) {
		struct xdpb_ir_operand slot =
			xdpb_build_with(builder, scaled(builder, index, sizeof(void *)),
		                        XDPB_IR_ADD, (uintptr_t)map->referents);

		return xdpb_build_load(builder,
		                       (struct xdpb_place){slot, 0, 64, XDPB_IR_SPACE_MAP});
	}

	struct xdpb_ir_operand element =
		xdpb_build_with(builder, scaled(builder, index, map->array.stride), XDPB_IR_ADD,
	                        (uintptr_t)map->array.values);
	if (map->array.cpu_stride == 0 || map->cpus == 1)
		return element;

	struct xdpb_ir_operand cpu = xdpb_build_load(builder, XDPB_RUN_MEMBER(cpu));
	return xdpb_build(builder, element, XDPB_IR_ADD,
	                  scaled(builder, cpu, map->array.cpu_stride));
}

/* Jumps to `empty` if the slot of a DEVMAP or an XSKMAP is. */
static struct xdpb_ir_operand
redirect_entry_at(struct xdpb_builder *builder, struct xdpb_redirect_layout layout,
                  struct xdpb_ir_operand index, struct xdpb_ir_block *empty)
{
	struct xdpb_ir_operand word =
		xdpb_build_with(builder, scaled(builder, index, sizeof(*layout.states)),
	                        XDPB_IR_ADD, (uintptr_t)layout.states);
	struct xdpb_ir_operand state =
		xdpb_build_load(builder, (struct xdpb_place){word, 0, 64, XDPB_IR_SPACE_MAP});

	xdpb_build_jump_if(builder, xdpb_build_with(builder, state, XDPB_IR_AND, XDPB_SLOT_SET),
	                   BPF_JEQ, xdpb_ir_constant(0), empty);

	struct xdpb_ir_operand slot =
		xdpb_build_with(builder, scaled(builder, index, sizeof(struct xdpb_redirect_slot)),
	                        XDPB_IR_ADD, (uintptr_t)layout.values);
	return xdpb_build(builder, slot, XDPB_IR_ADD,
	                  scaled(builder,
	                         xdpb_build_with(builder, state, XDPB_IR_AND, XDPB_SLOT_STEP),
	                         sizeof(struct xdpb_stored_entry) / XDPB_SLOT_STEP));
}

static struct xdpb_ir_operand
look_up_in_array(struct xdpb_lowering *lowering, struct xdpb_lookup *report)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_map *map = report->map;
	const struct xdpb_call *call = lowering->fact->call;
	struct xdpb_redirect_layout redirects = xdpb_redirect_layout_of(map);
	uint32_t result = xdpb_lower_register(lowering, BPF_REG_0, XDPB_PART_VALUE);
	struct xdpb_ir_block *done = xdpb_build_block(builder);
	struct xdpb_ir_operand index = xdpb_ir_constant(call->array_index.value);

	report->always_inlined = true;
	if (call->array_index.form != XDPB_FORM_CONSTANT) {
		struct xdpb_ir_operand key = xdpb_lower_argument(lowering, BPF_REG_2);

		xdpb_lower_note_access(lowering, &call->checks[1],
		                       key.kind != XDPB_IR_IN_STACK || key.value % 4 != 0);
		index = xdpb_build_load(
			builder,
			(struct xdpb_place){key, 0, 32, xdpb_lower_space(call->checks[1].kinds)});
		xdpb_lower_note_memory(lowering, &call->checks[1]);
	}
	if (call->array_index.max >= map->def.max_entries || redirects.states != NULL) {
		xdpb_build_assign(builder, result, xdpb_ir_constant(0));
		xdpb_build_jump_if(builder, index, BPF_JGE, xdpb_ir_constant(map->def.max_entries),
		                   done);
	}
	xdpb_build_assign(builder, result,
	                  redirects.states != NULL
	                          ? redirect_entry_at(builder, redirects, index, done)
	                          : element_at(builder, map, index));
	if (index.kind != XDPB_IR_CONSTANT && map->def.max_entries * map->array.stride >= FAR_SIZE)
		xdpb_build_far_element(builder, xdpb_ir_variable(result), report);
	xdpb_build_join(builder, done);
	return xdpb_ir_variable(result);
}

/* Maps read keys four bytes at a time, which is fast only if one store wrote those four. */
static void
mend_seams(struct xdpb_lowering *lowering, uint32_t start, uint32_t size)
{
	for (uint32_t word = start; word % 4 == 0 && word + 4 <= start + size; word += 4) {
		if (!xdpb_lower_spans_seam(lowering, word, 4))
			continue;
		lowering->builder.temporaries_used = 0;
		xdpb_build_store(
			&lowering->builder,
			(struct xdpb_place){xdpb_ir_in_stack(word), 0, 32, XDPB_IR_SPACE_STACK},
			xdpb_lower_load_pieces(lowering, word, 4));
	}
}

bool
xdpb_ir_can_inline(const struct xdpb_map_def *def)
{
	return xdpb_digest_uses_aes() && xdpb_map_type_has(def->type, XDPB_MAP_HASH) &&
	       def->key_size <= XDPB_KEY_HELD_WORDS * sizeof(uint64_t);
}

/* An inlined update would leave its victim's timer armed. */
bool
xdpb_ir_can_inline_update(const struct xdpb_map_def *def)
{
	return xdpb_ir_can_inline(def) && !def->has_timer;
}

/* The bits stand for the program's maps, then their inner ones. NULL if the call cannot get it. */
static const struct xdpb_map_def *
allowed_map(const struct xdpb_lowering *lowering, uint32_t bit)
{
	const struct xdpb_check *allowed = &lowering->fact->call->checks[0];
	const bool inner = bit >= XDPB_MAX_USED_MAPS;

	if (((inner ? allowed->inner_maps : allowed->maps) >> bit % XDPB_MAX_USED_MAPS & 1) == 0)
		return NULL;

	const struct xdpb_map_def *def = &lowering->analysis->maps[bit % XDPB_MAX_USED_MAPS]->def;
	return inner ? def->inner : def;
}

const struct xdpb_map_def *
xdpb_lower_update_shape(const struct xdpb_lowering *lowering)
{
	const struct xdpb_map_def *shape = NULL;

	for (uint32_t bit = 0; bit < 2 * XDPB_MAX_USED_MAPS; bit++) {
		const struct xdpb_map_def *def = allowed_map(lowering, bit);

		if (def == NULL)
			continue;
		shape = shape ?: def;
		if (!xdpb_ir_can_inline_update(def) || def->key_size != shape->key_size ||
		    def->value_size != shape->value_size ||
		    xdpb_map_type_has(def->type, XDPB_MAP_PER_CPU) !=
		            xdpb_map_type_has(shape->type, XDPB_MAP_PER_CPU))
			return NULL;
	}
	return shape;
}

bool
xdpb_lower_is_far(const struct xdpb_lowering *lowering, const struct xdpb_map_def *def)
{
	/* Workers that flood an LRU together find its buckets in one another's caches. */
	if (xdpb_map_type_has(def->type, XDPB_MAP_LRU) && lowering->builder.ir->cpus > 1)
		return true;
	return xdpb_map_type_has(def->type, XDPB_MAP_SEARCHED) &&
	       ((uint64_t)def->key_size + def->value_size + HASH_OVERHEAD) * def->max_entries >=
	               FAR_SIZE;
}

/* Sets `shape`, `is_in_array` and `is_far` from all the maps that the call may be given. */
static void
describe_maps(const struct xdpb_lowering *lowering, struct xdpb_ir_call *call)
{
	bool alike = true;
	bool are_arrays = true;

	for (uint32_t bit = 0; bit < 2 * XDPB_MAX_USED_MAPS; bit++) {
		const struct xdpb_map_def *def = allowed_map(lowering, bit);
		const bool inner = bit >= XDPB_MAX_USED_MAPS;

		if (def == NULL)
			continue;
		alike &= xdpb_ir_can_inline(def) &&
		         (call->shape == NULL || call->shape->key_size == def->key_size);
		are_arrays &=
			def->type == BPF_MAP_TYPE_ARRAY || def->type == BPF_MAP_TYPE_PERCPU_ARRAY;
		call->shape = def;
		/* An inner map can be larger than its template. */
		call->is_far |= (inner && xdpb_map_type_has(def->type, XDPB_MAP_SEARCHED)) ||
		                xdpb_lower_is_far(lowering, def);
	}
	call->is_in_array = are_arrays && call->shape != NULL;
	if (!alike)
		call->shape = NULL;
}

struct xdpb_ir_operand
xdpb_lower_lookup(struct xdpb_lowering *lowering, const struct xdpb_map *map)
{
	struct xdpb_lookup *report =
		&lowering->compiled->lookups[lowering->compiled->lookup_count++];

	report->map = map;
	xdpb_locate(lowering->analysis->code, lowering->node, lowering->fact, &report->place);
	if (map != NULL && (map->array.values != NULL || map->referents != NULL ||
	                    xdpb_redirect_layout_of(map).states != NULL))
		return look_up_in_array(lowering, report);

	struct xdpb_ir_call call = {
		.function = map != NULL ? (uintptr_t)map->lookup
	                                : (uintptr_t)lowering->fact->call->helper->fn,
		.arg_count = 3,
		.role = XDPB_IR_CALL_LOOKUP,
		.key_arg = map != NULL ? 1 : 2,
		.returns_pointer = true,
		.helper = lowering->fact->call->helper,
		.map = map,
		.report = report,
	};
	call.args[call.key_arg - 1] = xdpb_lower_argument(lowering, BPF_REG_1);
	call.args[call.key_arg] = xdpb_lower_argument(lowering, BPF_REG_2);
	call.read_size[call.key_arg] = xdpb_lower_read_size(lowering->fact->call, 1);
	mend_seams(lowering, (uint32_t)call.args[call.key_arg].value, call.read_size[call.key_arg]);
	if (map != NULL) {
		call.args[0] = xdpb_ir_constant((uintptr_t)map);
		call.args[2] = xdpb_build_load(&lowering->builder, XDPB_RUN_MEMBER(cpu));
	} else {
		call.args[0] = xdpb_ir_in_run(0);
	}
	describe_maps(lowering, &call);

	const struct xdpb_ir_operand value = xdpb_build_call(&lowering->builder, &call, 64);
	xdpb_lower_note_memory(lowering, &lowering->fact->call->checks[1]);
	return value;
}
