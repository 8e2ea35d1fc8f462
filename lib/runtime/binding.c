/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/binding.h"

#include "common/error.h"
#include "map/redirect.h"
#include "runtime/references.h"

int
xdpb_binding_begin(struct xdpb_binding *binding, struct xdpb_context *context)
{
	if (binding->context == context)
		return 0;
	if (binding->context != NULL)
		return xdpb_fail(EXDEV, "the data path runs programs of another context");
	binding->context = context;
	context->references++;
	LIST_INSERT_HEAD(&context->bindings, binding, link);
	return 0;
}

static void
unbind_map(struct xdpb_map_state *state, const struct xdpb_binding *binding)
{
	if (state->binding != binding)
		return;
	if (xdpb_redirect_hook_of(state->map) != NULL)
		xdpb_redirect_remove_hook(state->map);
	state->binding = NULL;
}

void
xdpb_binding_end(struct xdpb_binding *binding)
{
	struct xdpb_context *context = binding->context;
	struct xdpb_map_state *state;
	struct xdpb_origin *origin;

	LIST_FOREACH(state, &context->routing_maps, link)
		unbind_map(state, binding);
	for (struct xdpb_counted *each = context->garbage.first; each != NULL; each = each->next)
		if (!each->is_program)
			unbind_map(xdpb_counted_map(each), binding);
	LIST_FOREACH(origin, &context->origins, link)
		if (origin->binding == binding)
			origin->binding = NULL;
	LIST_REMOVE(binding, link);
	context->references--;
}

/* What is bound anew is listed through `next`, which the tour has finished with. */
static int
bind_tour(struct xdpb_binding *binding, struct xdpb_tour *tour)
{
	struct xdpb_counted *bound = NULL;
	int err = 0;

	for (struct xdpb_counted *each; err == 0 && (each = xdpb_tour_next(tour)) != NULL;) {
		if (each->is_program) {
			xdpb_counted_program(each)->origin->binding = binding;
			continue;
		}

		struct xdpb_map_state *state = xdpb_counted_map(each);
		err = state->binding != binding ? binding->bind_map(binding, state->map) : 0;
		if (err != 0 || state->binding != NULL)
			continue;
		state->binding = binding;
		each->next = bound;
		bound = each;
	}
	for (; err != 0 && bound != NULL; bound = bound->next)
		unbind_map(xdpb_counted_map(bound), binding);
	return err;
}

int
xdpb_bind(struct xdpb_binding *binding, struct xdpb_counted *start)
{
	struct xdpb_tour tour = xdpb_tour_begin(binding->context);

	xdpb_tour_add(&tour, start);
	return bind_tour(binding, &tour);
}

static void
add_object(struct xdpb_tour *tour, struct xdpb_object *object)
{
	for (uint32_t i = object->programs.count; i-- > 0;)
		xdpb_tour_add(tour, &object->programs.items[i]->counted);
	for (uint32_t i = object->maps.count; i-- > 0;)
		if (object->maps.items[i]->map != NULL)
			xdpb_tour_add(tour, &xdpb_map_state(object->maps.items[i]->map)->counted);
}

int
xdpb_bind_object(struct xdpb_binding *binding, struct xdpb_object *object)
{
	struct xdpb_tour tour = xdpb_tour_begin(binding->context);

	add_object(&tour, object);
	return bind_tour(binding, &tour);
}

void
xdpb_unbind_object(struct xdpb_binding *binding, struct xdpb_object *object,
                   struct xdpb_object *const *kept, uint32_t kept_count)
{
	struct xdpb_tour tour = xdpb_tour_begin(binding->context);

	for (uint32_t i = 0; i < kept_count; i++)
		if (kept[i] != NULL)
			add_object(&tour, kept[i]);
	while (xdpb_tour_next(&tour) != NULL)
		continue;
	add_object(&tour, object);
	for (struct xdpb_counted *each; (each = xdpb_tour_next(&tour)) != NULL;) {
		if (!each->is_program)
			unbind_map(xdpb_counted_map(each), binding);
		else if (xdpb_counted_program(each)->origin->binding == binding)
			xdpb_counted_program(each)->origin->binding = NULL;
	}
}
