/* SPDX-License-Identifier: BSD-3-Clause */
/* What all kinds of instruction share: registers, maps, and the facts for engines. */
#include "analysis/step.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/formula.h"
#include "common/error.h"

enum {
	/* Keeps a stack address, with any instruction's offset added, within 32 bits. */
	MAX_STACK_DISTANCE = 1 << 20
};

bool
xdpb_step_wrong(struct xdpb_step *step, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	size_t size = strlen(text) + 1;
	char *problem = xdpb_arena_alloc(&step->analysis->arena, size, 1);
	if (problem == NULL)
		step->err = -ENOMEM;
	else
		memcpy(problem, text, size);
	step->node->ending = XDPB_END_TRAP;
	step->node->problem = problem;
	step->node->doubtful = step->state->doubtful;
	return false;
}

struct xdpb_value *
xdpb_step_read(struct xdpb_step *step, unsigned int reg)
{
	struct xdpb_value *value = xdpb_state_fixed(step->state, reg);

	if (!value->unset)
		return value;
	xdpb_step_wrong(step, "r%u is read before it is written", reg);
	return NULL;
}

void
xdpb_step_write(struct xdpb_step *step, unsigned int reg, const struct xdpb_value *value)
{
	step->fact->result = xdpb_step_known(step, value);
	*xdpb_state_fixed(step->state, reg) = *value;
}

struct xdpb_value
xdpb_step_copy(struct xdpb_step *step, struct xdpb_value *value)
{
	/* A link of the low half alone would say less of the copy than is true. */
	if (value->link.id == 0 ||
	    (value->link.low_half_only && xdpb_value_bits(value).wide.umax > UINT32_MAX))
		value->link = (struct xdpb_link){.id = ++step->last_link_id};
	xdpb_formula_name(value, &step->last_link_id);
	return *value;
}

int32_t
xdpb_step_single_map(const struct xdpb_value *value)
{
	if (value->inner_maps != 0 || __builtin_popcountll(value->maps) != 1)
		return -1;
	return __builtin_ctzll(value->maps);
}

const struct xdpb_map_def *
xdpb_step_next_map(const struct xdpb_step *step, const struct xdpb_value *value, uint32_t *index)
{
	while (*index < 2 * XDPB_MAX_USED_MAPS) {
		bool inner = *index >= XDPB_MAX_USED_MAPS;
		uint32_t bit = (*index)++ % XDPB_MAX_USED_MAPS;

		if (((inner ? value->inner_maps : value->maps) >> bit & 1) != 0) {
			const struct xdpb_map_def *def = &step->analysis->maps[bit]->def;

			return inner ? def->inner : def;
		}
	}
	return NULL;
}

/* The address of a map's value if it has only one, as data sections do. */
static const uint8_t *
only_value(const struct xdpb_map *map)
{
	bool single = map->def.type == BPF_MAP_TYPE_ARRAY && map->def.max_entries == 1;

	return single ? map->array.values : NULL;
}

const uint8_t *
xdpb_frozen_bytes(const struct xdpb_map *map)
{
	return map->frozen && (map->def.flags & BPF_F_RDONLY_PROG) ? only_value(map) : NULL;
}

bool
xdpb_values_writable(const struct xdpb_map_def *def)
{
	return !(def->flags & BPF_F_RDONLY_PROG) &&
	       !xdpb_map_type_has(def->type, XDPB_MAP_CONTROL_WRITES);
}

static void
find_form(const struct xdpb_step *step, const struct xdpb_value *value, struct xdpb_known *known)
{
	uint64_t offset = value->range.ones;
	int32_t index = xdpb_step_single_map(value);
	const struct xdpb_map *map = index >= 0 ? step->analysis->maps[index] : NULL;
	enum xdpb_form form = XDPB_FORM_CONSTANT;

	if (value->kinds == XDPB_KIND_NUMBER) {
		known->value = offset;
	} else if (value->kinds == XDPB_KIND_MAP && map != NULL) {
		known->value = (uintptr_t)map;
	} else if (value->kinds == XDPB_KIND_VALUE && map != NULL && only_value(map) != NULL) {
		known->value = (uintptr_t)only_value(map) + offset;
	} else if (value->kinds == XDPB_KIND_CALLBACK && value->callback != XDPB_ANY_CALLBACK) {
		known->value = value->callback;
	} else if (value->kinds == XDPB_KIND_CONTEXT && offset == 0) {
		form = XDPB_FORM_CONTEXT;
	} else if (value->kinds == XDPB_KIND_STACK && __builtin_popcount(value->frames) == 1 &&
	           offset < MAX_STACK_DISTANCE) {
		form = XDPB_FORM_STACK;
		known->value = (uint64_t)__builtin_ctz(value->frames) * XDPB_STACK_SIZE + offset;
	} else {
		form = XDPB_FORM_VARIABLE;
	}
	known->form = (uint8_t)form;
}

struct xdpb_known
xdpb_step_known(const struct xdpb_step *step, const struct xdpb_value *value)
{
	bool is_number = xdpb_value_is_number(value);
	struct xdpb_known known = {
		.max = is_number ? value->range.wide.umax : UINT64_MAX,
		.nonzero = is_number ? value->range.wide.umin != 0
	                             : !(value->kinds & (XDPB_KIND_NUMBER | XDPB_KIND_NULL)) &&
	                                       value->range.wide.umax == 0,
		.may_point = xdpb_value_may_point(value),
	};

	if (xdpb_range_is_constant(&value->range))
		find_form(step, value, &known);
	return known;
}
