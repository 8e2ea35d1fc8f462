/* SPDX-License-Identifier: BSD-3-Clause */
/* Timers' callbacks. Each is another entry of the program, once for each map that it may get. */
#include <errno.h>

#include "analysis/graph.h"

static struct xdpb_entry_point *
find_or_add(struct xdpb_graph *graph, uint32_t function, uint32_t map_bit)
{
	struct xdpb_analysis *analysis = graph->step.analysis;

	for (uint32_t i = 0; i < analysis->callbacks.count; i++) {
		struct xdpb_entry_point *known = &analysis->callbacks.items[i];

		if (known->instance->callback == function && known->map_bit == map_bit)
			return known;
	}

	struct xdpb_instance *instance =
		xdpb_graph_instantiate(graph, &graph->routines[function], NULL);

	if (instance == NULL)
		return NULL;
	instance->callback = function;
	instance->returns = XDPB_RETURN_FROM_PROGRAM;
	if (XDPB_PUSH(&analysis->callbacks, ((struct xdpb_entry_point){instance, map_bit, true})))
		return &analysis->callbacks.items[analysis->callbacks.count - 1];
	graph->step.err = -ENOMEM;
	return NULL;
}

/* Its arguments never change, so a callback that names itself is not visited for ever. */
static void
enter(struct xdpb_graph *graph, struct xdpb_entry_point *entry, const struct xdpb_map_def *def,
      bool doubtful)
{
	struct xdpb_state *state = graph->spare_state;
	struct xdpb_value map = xdpb_value_pointer(XDPB_KIND_MAP, 0, false);
	struct xdpb_value value = xdpb_value_pointer(XDPB_KIND_VALUE, def->value_size, true);
	const uint64_t bit = UINT64_C(1) << entry->map_bit % XDPB_MAX_USED_MAPS;

	if (entry->instance->nodes[0] != NULL && (doubtful || !entry->doubtful))
		return;
	if (entry->map_bit < XDPB_MAX_USED_MAPS)
		map.maps = value.maps = bit;
	else
		map.inner_maps = value.inner_maps = bit;
	xdpb_state_reset(state, 0);
	state->doubtful = entry->doubtful = doubtful;
	*xdpb_state_fixed(state, BPF_REG_1) = map;
	*xdpb_state_fixed(state, BPF_REG_2) =
		xdpb_value_pointer(XDPB_KIND_BORROWED, def->key_size, false);
	*xdpb_state_fixed(state, BPF_REG_3) = value;
	xdpb_graph_flow(graph, entry->instance, 0, state, false);
}

void
xdpb_graph_add_callbacks(struct xdpb_graph *graph, const struct xdpb_value *timer,
                         const struct xdpb_value *callback)
{
	struct xdpb_step *step = &graph->step;
	const bool is_any = callback->callback == XDPB_ANY_CALLBACK;
	const struct xdpb_map_def *def;

	for (uint32_t function = 0; function < step->analysis->code->function_count; function++) {
		if (is_any ? !graph->routines[function].is_callback
		           : function != callback->callback)
			continue;
		for (uint32_t i = 0;
		     step->err == 0 && (def = xdpb_step_next_map(step, timer, &i)) != NULL;) {
			struct xdpb_entry_point *entry =
				def->has_timer ? find_or_add(graph, function, i - 1) : NULL;

			/* Not every candidate need be meant, so their faults are not certain. */
			if (entry != NULL)
				enter(graph, entry, def, is_any || step->state->doubtful);
		}
	}
}
