/* SPDX-License-Identifier: BSD-3-Clause */
/* What a helper returns, and what it does to the rest of the state. */

#include <rte_common.h>

#include "analysis/step.h"

static struct xdpb_value
element_of(const struct xdpb_map_def *def, uint32_t index, bool key)
{
	uint64_t bit = UINT64_C(1) << index % XDPB_MAX_USED_MAPS;
	bool in_inner_map = index >= XDPB_MAX_USED_MAPS;
	struct xdpb_value element;

	if (key)
		return xdpb_value_pointer(XDPB_KIND_BORROWED, def->key_size, false);
	if (def->inner != NULL && !in_inner_map) {
		element = xdpb_value_pointer(XDPB_KIND_MAP, 0, false);
		element.inner_maps = bit;
	} else {
		element = xdpb_value_pointer(XDPB_KIND_VALUE, def->value_size,
		                             xdpb_values_writable(def));
		*(in_inner_map ? &element.inner_maps : &element.maps) = bit;
	}
	return element;
}

static struct xdpb_value
map_element(struct xdpb_step *step, bool key)
{
	const struct xdpb_value *map =
		xdpb_state_fixed(step->state, step->fact->call->map_register);
	struct xdpb_value result = xdpb_value_unknown();
	const struct xdpb_map_def *def;
	bool first = true;

	for (uint32_t i = 0; (def = xdpb_step_next_map(step, map, &i)) != NULL; first = false) {
		struct xdpb_value element = element_of(def, i - 1, key);

		if (first)
			result = element;
		else
			xdpb_value_join(&result, &element, false);
	}
	return result;
}

/* Notes what is known of the index into an array. True if the lookup cannot miss. */
static bool
find_array_index(struct xdpb_step *step, bool *blurred)
{
	struct xdpb_call *call = step->fact->call;
	struct xdpb_value key = *xdpb_state_fixed(step->state, BPF_REG_2);
	struct xdpb_value index = xdpb_value_number(xdpb_range_any(32));

	if (key.kinds == XDPB_KIND_STACK && call->checks[1].size == sizeof(uint32_t))
		index = xdpb_stack_read(step, &key, 0, sizeof(uint32_t));
	call->array_index = xdpb_step_known(step, &index);
	*blurred = index.blurred;
	if (call->map < 0)
		return false;

	const struct xdpb_map *map = step->analysis->maps[call->map];
	return map->array.values != NULL && index.range.wide.umax < map->def.max_entries;
}

static struct xdpb_value
borrowed(struct xdpb_step *step, const struct xdpb_result *spec)
{
	uint64_t size = spec->size;

	if (spec->size_arg != 0) {
		struct xdpb_range count =
			xdpb_value_bits(xdpb_state_fixed(step->state, spec->size_arg));

		size = count.wide.umax <= INT32_MAX ? count.wide.umin * RTE_MAX(size, 1) : 0;
	}

	struct xdpb_value result = xdpb_value_pointer(XDPB_KIND_BORROWED, size, spec->writable);
	result.kinds |= XDPB_KIND_NULL;
	/* A write through the result may then change the stack. */
	if (spec->writable && spec->buffer_arg != 0)
		xdpb_value_join(&result, xdpb_state_fixed(step->state, spec->buffer_arg), false);
	return result;
}

static struct xdpb_value
result_of(struct xdpb_step *step, const struct xdpb_helper *helper)
{
	const struct xdpb_result *spec = &helper->result;
	struct xdpb_value result;

	switch (spec->kind) {
	case XDPB_RESULT_VOID:
		return xdpb_value_unset();
	case XDPB_RESULT_MAP_KEY:
		return map_element(step, true);
	case XDPB_RESULT_MAP_VALUE:
		result = map_element(step, false);
		if (helper->intrinsic != XDPB_INTRINSIC_MAP_LOOKUP ||
		    !find_array_index(step, &result.blurred))
			result.kinds |= XDPB_KIND_NULL;
		return result;
	case XDPB_RESULT_BORROWED:
		return borrowed(step, spec);
	default:
		if (spec->min == 0 && spec->max == 0)
			return xdpb_value_unknown();
		return xdpb_value_number(xdpb_range_between(spec->min, spec->max));
	}
}

bool
xdpb_step_helper(struct xdpb_step *step, const struct xdpb_helper *helper)
{
	if (!xdpb_step_arguments(step, helper))
		return false;
	if (helper->flags & XDPB_HELPER_MOVES_PACKET)
		xdpb_state_revoke_packet(step->state);
	if (helper->flags & XDPB_HELPER_RELEASES)
		xdpb_state_expire_borrowed(step->state);

	struct xdpb_value result = result_of(step, helper);
	xdpb_state_drop_arguments(step->state);
	xdpb_step_write(step, BPF_REG_0, &result);
	return true;
}

void
xdpb_step_missing_call(struct xdpb_step *step)
{
	struct xdpb_state *state = step->state;
	struct xdpb_value anything = xdpb_value_pointer(XDPB_KIND_BORROWED, INT32_MAX, true);

	anything.kinds |= XDPB_KIND_NUMBER;
	anything.range = xdpb_range_any(64);
	for (uint32_t i = XDPB_FIXED_PLACES; i < state->count; i++)
		if (xdpb_value_is_number(&state->cells[i].value))
			state->cells[i].value = xdpb_value_unknown();
	/* An unresolved instruction is no call, and may have been meant to set any register. */
	for (uint32_t reg = BPF_REG_0; reg < BPF_REG_10; reg++)
		if (reg == BPF_REG_0 || xdpb_state_fixed(state, reg)->unset)
			*xdpb_state_fixed(state, reg) = anything;
}
