/* SPDX-License-Identifier: BSD-3-Clause */
/* An object that goes on a port takes the timers that its maps already have. */
#include "runtime/choices.h"
#include "runtime/timers.h"

struct search {
	struct xdpb_map *map; /* in which the callback is to run */
	struct xdpb_object *object;
	bool takes_all; /* also the timers that another program still serves */
	int err;
};

static const struct xdpb_callback *
callback_in_object(const struct search *search, const char *name)
{
	const struct xdpb_callback *found = NULL;

	for (uint32_t i = 0; found == NULL && i < search->object->programs.count; i++)
		found = xdpb_program_find_callback(search->object->programs.items[i], search->map,
		                                   name);
	return found;
}

static struct search
search_for(struct xdpb_object *object, const struct xdpb_object_map *entry)
{
	/* The timers of a shared map may be those of another object, which goes on running. */
	return (struct search){
		.map = entry->map,
		.object = object,
		.takes_all = entry->outcome == XDPB_MAP_CARRIED &&
	                     !xdpb_map_state(entry->map)->is_shared,
	};
}

static bool
has_function(struct xdpb_program *program, const char *name)
{
	if (!program->def.is_xdp || xdpb_program_link(program) != 0)
		return false;
	for (uint32_t i = 1; i < program->code->function_count; i++)
		if (xdpb_name_matches(program->code->functions[i].name, name))
			return true;
	return false;
}

/* It changes no timer. The callback's program need not be one that the ports reach. */
static const struct xdpb_callback *
load_heir(void *arg, const struct xdpb_callback *old)
{
	struct search *search = arg;
	const struct xdpb_object *object = search->object;

	if (old->target != NULL && !search->takes_all)
		return old;
	for (uint32_t i = 0; search->err == 0 && callback_in_object(search, old->name) == NULL;
	     i++) {
		if (i < object->programs.count) {
			if (has_function(object->programs.items[i], old->name))
				search->err = xdpb_program_load(object->programs.items[i]);
		} else if (old->target != NULL) {
			search->err = xdpb_object_blame(
				object,
				xdpb_fail(
					EEXIST,
					"map '%s' cannot be carried over: its timers call '%s', which "
					"this object lacks; reset it to start afresh",
					search->map->def.name, old->name));
		} else {
			break;
		}
	}
	return old;
}

/* An object can run a shared program before its own maps are created. */
static bool
has_timers(const struct xdpb_object_map *entry)
{
	return entry->map != NULL && entry->map->timers != NULL;
}

int
xdpb_object_prepare_timers(struct xdpb_object *object)
{
	for (uint32_t i = 0; i < object->maps.count; i++) {
		const struct xdpb_object_map *entry = object->maps.items[i];
		struct search search = search_for(object, entry);

		if (has_timers(entry))
			xdpb_timers_hand_over(entry->resized ?: entry->map, load_heir, &search);
		if (search.err != 0)
			return search.err;
	}
	return 0;
}

static const struct xdpb_callback *
own_heir(void *arg, const struct xdpb_callback *old)
{
	const struct search *search = arg;

	if (old->target != NULL &&
	    (!search->takes_all || xdpb_target_program(old->target)->object == search->object))
		return old;

	const struct xdpb_callback *heir = callback_in_object(search, old->name);

	if (heir == NULL && old->target == NULL)
		xdpb_timers_report_waiting(search->map, old->name);
	return heir ?: old;
}

void
xdpb_object_take_timers(struct xdpb_object *object, bool resized, xdpb_queue_fn queue_for,
                        void *arg)
{
	for (uint32_t i = 0; i < object->maps.count; i++) {
		const struct xdpb_object_map *entry = object->maps.items[i];
		struct search search = search_for(object, entry);

		if (!has_timers(entry) || entry->has_new_size != resized)
			continue;
		xdpb_timers_hand_over(search.map, own_heir, &search);
		xdpb_timers_resume(search.map, queue_for, arg);
	}
}
