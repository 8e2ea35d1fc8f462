/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that add maps to an object, adjust, share and find them. */
#include <inttypes.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/sized.h"
#include "runtime/object.h"

struct xdpb_map *
xdpb_object_add_inner_map(struct xdpb_object *object, const struct xdpb_map *outer,
                          const char *name, uint32_t max_entries)
{
	if (outer->def.inner == NULL) {
		xdpb_set_error(EINVAL, "map '%s' is not a map of maps", outer->def.name);
		return NULL;
	}
	if (xdpb_map_state(outer)->context != object->context) {
		xdpb_set_error(EXDEV, "map '%s' is of another context", outer->def.name);
		return NULL;
	}
	if (xdpb_object_need_maps(object) != 0)
		return NULL;
	if (xdpb_object_entry_by_name(object, name) != NULL) {
		xdpb_set_error(EEXIST, "map '%s' exists already", name);
		return NULL;
	}

	struct xdpb_image_map source = {.def = *outer->def.inner};
	source.def.name = name;
	source.def.max_entries = max_entries ?: source.def.max_entries;

	struct xdpb_map *map = xdpb_context_add_map(
		object->context, &source, xdpb_map_state(outer)->btf, outer->cpus, object->name);
	int err = map != NULL ? xdpb_object_list_map(object, map, false) : -errno;
	xdpb_map_put(map);
	return err == 0 ? map : NULL;
}

struct xdpb_map *
xdpb_object_create_inner_map(struct xdpb_object *object, const struct xdpb_map *outer,
                             const char *name, uint32_t max_entries)
{
	xdpb_context_lock(object->context);

	struct xdpb_map *map = xdpb_object_add_inner_map(object, outer, name, max_entries);
	/* The caller may store it, replace it and store it again. */
	if (map != NULL)
		xdpb_object_entry_of(object, map)->needs_holder = false;
	else
		xdpb_object_blame(object, -errno);
	xdpb_context_unlock(object->context);
	return map;
}

int
xdpb_object_release_inner_map(struct xdpb_object *object, struct xdpb_map *map)
{
	xdpb_context_lock(object->context);

	struct xdpb_object_map *entry = xdpb_object_entry_of(object, map);
	int err = 0;

	if (entry == NULL || entry->is_declared) {
		err = xdpb_fail(EINVAL, "map '%s' was not created as an inner map", map->def.name);
	} else {
		entry->needs_holder = xdpb_map_state(map)->was_held = true;
		xdpb_object_note_unheld(object, map);
	}
	xdpb_context_unlock(object->context);
	return xdpb_object_blame(object, err);
}

static int
adjust_map(struct xdpb_object *object, const char *name, const struct xdpb_map_opts *opts)
{
	struct xdpb_object_map *entry = xdpb_object_need_entry(object, name);

	if (entry == NULL)
		return -ENOENT;

	struct xdpb_map_def def = entry->source.def;

	if (entry->source.is_section || entry->map != NULL)
		return xdpb_fail(EINVAL, "map '%s' cannot be adjusted: it %s", name,
		                 entry->map != NULL ? "is shared" : "holds variables");
	if (opts->name != NULL || opts->btf != NULL || opts->btf_key_type != 0 ||
	    opts->btf_value_type != 0)
		return xdpb_fail(EINVAL, "map '%s': its name and types cannot be adjusted", name);
	if (opts->type != 0 && opts->type != def.type &&
	    (def.inner != NULL ? !xdpb_map_type_has(opts->type, XDPB_MAP_HOLDS_MAPS)
	                       : entry->source.slot_count != 0))
		return xdpb_fail(EINVAL, "map '%s' holds programs or maps, which a %s cannot", name,
		                 xdpb_map_type_name(opts->type));
	if (xdpb_map_opts_apply(opts, &def, &entry->inner) != 0)
		return -EINVAL;
	entry->source.def = def;
	entry->has_size |= opts->max_entries != 0;
	entry->has_flags |= (opts->flags | opts->clear_flags) != 0;
	entry->has_inner |= opts->inner != NULL;
	return 0;
}

int
xdpb_object_adjust_map(struct xdpb_object *object, const char *name,
                       const struct xdpb_map_opts *opts)
{
	struct xdpb_map_opts ours;
	int err = xdpb_sized_read(&ours, sizeof(ours), opts) ?: xdpb_object_need_deferred(object);

	return xdpb_object_blame(object, err ?: adjust_map(object, name, &ours));
}

int
xdpb_map_def_compare(const struct xdpb_map_def *old, const struct xdpb_map_def *new, bool sized)
{
	const struct {
		const char *name;
		uint64_t old;
		uint64_t new;
	} traits[] = {
		{"key size", old->key_size, new->key_size},
		{"value size", old->value_size, new->value_size},
		{"max_entries", old->max_entries, sized ? new->max_entries : old->max_entries},
		{"map_flags", old->flags, new->flags},
		{"map_extra", old->extra, new->extra},
		{"number of spin locks", old->has_lock, new->has_lock},
		{"spin lock's offset", old->lock_offset, new->lock_offset},
		{"number of timers", old->has_timer, new->has_timer},
		{"timer's offset", old->timer_offset, new->timer_offset},
	};

	if (old->type != new->type)
		return xdpb_fail(EEXIST, "its type has changed from %s to %s",
		                 xdpb_map_type_name(old->type), xdpb_map_type_name(new->type));
	for (size_t i = 0; i < RTE_DIM(traits); i++)
		if (traits[i].old != traits[i].new)
			return xdpb_fail(EEXIST, "its %s has changed from %" PRIu64 " to %" PRIu64,
			                 traits[i].name, traits[i].old, traits[i].new);
	if (old->inner != NULL && new->inner != NULL &&
	    xdpb_map_def_compare(old->inner, new->inner, sized) != 0)
		return xdpb_fail(EEXIST, "in the template of its inner maps, %s",
		                 xdpb_last_error());
	return 0;
}

static int
share_map(struct xdpb_object *object, struct xdpb_map *map)
{
	struct xdpb_map_state *state = xdpb_map_state(map);
	struct xdpb_object_map *entry = xdpb_object_entry_by_name(object, map->def.name);

	if (state->context != object->context)
		return xdpb_fail(EXDEV, "it is of another context");
	if (map->cpus != object->cpus)
		return xdpb_fail(EINVAL, "it is for %u CPUs, not for %u", map->cpus, object->cpus);
	if (entry != NULL && entry->map != NULL)
		return entry->map == map ? 0 : xdpb_fail(EEXIST, "the object has one of that name");
	if (entry == NULL) {
		if (xdpb_object_list_map(object, map, true) != 0)
			return -errno;
		entry = xdpb_object_entry_of(object, map);
	} else if (entry->source.is_section) {
		return xdpb_fail(EINVAL, "it holds variables");
	} else if (xdpb_map_def_compare(&state->source.def, &entry->source.def, true) != 0) {
		return -EINVAL;
	} else {
		entry->map = xdpb_map_get(map);
	}
	entry->is_live = true;
	state->is_shared = true;
	return 0;
}

int
xdpb_object_share_map(struct xdpb_object *object, struct xdpb_map *map)
{
	xdpb_context_lock(object->context);

	int err = share_map(object, map);
	xdpb_context_unlock(object->context);
	if (err != 0)
		xdpb_set_error(-err, "%s: map '%s' cannot be shared: %s", object->name,
		               map->def.name, xdpb_last_error());
	return err;
}

struct xdpb_map *
xdpb_object_next_map(struct xdpb_object *object, struct xdpb_map *previous)
{
	xdpb_context_lock(object->context);

	const struct xdpb_object_map *entry =
		previous != NULL ? xdpb_object_entry_of(object, previous) : NULL;
	const uint32_t index = entry != NULL ? entry->index + 1 : 0;
	struct xdpb_map *map = object->has_maps && index < object->maps.count
	                               ? object->maps.items[index]->map
	                               : NULL;
	xdpb_context_unlock(object->context);
	return map;
}

struct xdpb_map *
xdpb_object_find_map(struct xdpb_object *object, const char *name)
{
	xdpb_context_lock(object->context);

	struct xdpb_map *map = xdpb_object_need_map(object, name);
	if (map == NULL)
		xdpb_object_blame(object, -ENOENT);
	xdpb_context_unlock(object->context);
	return map;
}
