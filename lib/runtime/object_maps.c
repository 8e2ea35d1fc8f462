/* SPDX-License-Identifier: BSD-3-Clause */
/* The maps that an object lists: adding, sharing and finding them. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "runtime/choices.h"
#include "runtime/object.h"

static int
compare_names(const void *first, const void *second)
{
	return strcmp(((const struct xdpb_object_map *)first)->source.def.name,
	              ((const struct xdpb_object_map *)second)->source.def.name);
}

static struct xdpb_object_map *
find_exactly(const struct xdpb_object *object, const char *name)
{
	const struct xdpb_object_map wanted = {.source.def.name = name};
	struct xdpb_object_map *const *place = tfind(&wanted, &object->maps_by_name, compare_names);

	return place != NULL ? *place : NULL;
}

static void
drop(struct xdpb_object *object, struct xdpb_object_map *entry)
{
	struct xdpb_object_map *last = object->maps.items[--object->maps.count];

	object->maps.items[entry->index] = last;
	last->index = entry->index;
	if (find_exactly(object, entry->source.def.name) == entry)
		tdelete(entry, &object->maps_by_name, compare_names);
	xdpb_map_put(entry->resized);
	xdpb_map_put(entry->map);
	free(entry);
}

struct xdpb_object_map *
xdpb_object_declare_map(struct xdpb_object *object, const struct xdpb_image_map *source,
                        struct xdpb_btf *btf)
{
	if (object->maps.count == XDPB_MAX_MAPS) {
		xdpb_set_error(
			E2BIG, "cannot create map '%s' (%s): it is past the limit of %d maps",
			source->def.name, xdpb_map_type_name(source->def.type), XDPB_MAX_MAPS);
		return NULL;
	}

	struct xdpb_object_map *entry = malloc(sizeof(*entry));
	if (entry == NULL || !XDPB_PUSH(&object->maps, entry)) {
		free(entry);
		xdpb_fail_memory();
		return NULL;
	}
	*entry = (struct xdpb_object_map){.source = *source,
	                                  .btf = btf,
	                                  .index = object->maps.count - 1,
	                                  .is_declared = true};
	if (tsearch(entry, &object->maps_by_name, compare_names) != NULL)
		return entry;
	drop(object, entry);
	xdpb_fail_memory();
	return NULL;
}

int
xdpb_object_list_map(struct xdpb_object *object, struct xdpb_map *map, bool is_declared)
{
	const struct xdpb_map_state *state = xdpb_map_state(map);
	struct xdpb_object_map *entry = xdpb_object_declare_map(object, &state->source, state->btf);

	if (entry == NULL)
		return -errno;
	entry->map = xdpb_map_get(map);
	entry->is_declared = is_declared;
	entry->needs_holder = !is_declared;
	return 0;
}

struct xdpb_map *
xdpb_object_add_inner_map(struct xdpb_object *object, const struct xdpb_map *outer,
                          const char *name, uint32_t max_entries)
{
	if (outer->def.inner == NULL) {
		xdpb_set_error(EINVAL, "map '%s' is not a map of maps", outer->def.name);
		return NULL;
	}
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

void
xdpb_object_note_unheld(struct xdpb_object *object, const struct xdpb_map *map)
{
	struct xdpb_object_map *entry = find_exactly(object, map->def.name);

	if (entry != NULL && entry->map == map && entry->needs_holder &&
	    xdpb_map_state(map)->was_held && xdpb_map_state(map)->counted.holders == 0)
		drop(object, entry);
}

int
xdpb_object_release_inner_map(struct xdpb_object *object, struct xdpb_map *map)
{
	xdpb_context_lock(object->context);

	struct xdpb_object_map *entry = xdpb_object_entry_of(object, map);
	int err = 0;

	if (entry == NULL || entry->is_declared)
		err = xdpb_fail(EINVAL, "map '%s' was not created as an inner map", map->def.name);
	else if (xdpb_map_state(map)->counted.holders == 0)
		drop(object, entry);
	else
		entry->needs_holder = true;
	xdpb_context_unlock(object->context);
	return xdpb_object_blame(object, err);
}

void
xdpb_object_drop_maps(struct xdpb_object *object, uint32_t count)
{
	while (object->maps.count > count)
		drop(object, object->maps.items[object->maps.count - 1]);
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
	int err = 0;

	if (state->context != object->context)
		return xdpb_fail(EXDEV, "it is of another context");
	if (map->cpus != object->cpus)
		return xdpb_fail(EINVAL, "it is for %u CPUs, not for %u", map->cpus, object->cpus);
	if (entry != NULL && entry->map != NULL)
		return entry->map == map ? 0 : xdpb_fail(EEXIST, "the object has one of that name");
	if (entry == NULL)
		err = xdpb_object_list_map(object, map, true);
	else if (entry->source.is_section)
		err = xdpb_fail(EINVAL, "it holds variables");
	else if (xdpb_map_def_compare(&state->source.def, &entry->source.def, true) != 0)
		err = -EINVAL;
	else
		entry->map = xdpb_map_get(map);
	if (err != 0)
		return err;
	xdpb_object_entry_of(object, map)->is_live = true;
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

struct xdpb_object_map *
xdpb_object_entry_of(const struct xdpb_object *object, const struct xdpb_map *map)
{
	struct xdpb_object_map *first = find_exactly(object, map->def.name);

	if (first == NULL || first->map == map)
		return first;
	/* A file can give two of its maps one name. */
	for (uint32_t i = 0; first->is_declared && i < object->maps.count; i++)
		if (object->maps.items[i]->map == map)
			return object->maps.items[i];
	return NULL;
}

struct xdpb_object_map *
xdpb_object_entry_by_name(const struct xdpb_object *object, const char *name)
{
	struct xdpb_object_map *entry = find_exactly(object, name);

	for (uint32_t i = 0;
	     entry == NULL && xdpb_name_may_be_escaped(name) && i < object->maps.count; i++)
		if (xdpb_name_matches(object->maps.items[i]->source.def.name, name))
			entry = object->maps.items[i];
	return entry;
}

struct xdpb_map *
xdpb_object_map_by_name(const struct xdpb_object *object, const char *name)
{
	const struct xdpb_object_map *entry = xdpb_object_entry_by_name(object, name);

	return entry != NULL ? entry->map : NULL;
}

struct xdpb_object_map *
xdpb_object_need_entry(const struct xdpb_object *object, const char *name)
{
	struct xdpb_object_map *entry = xdpb_object_entry_by_name(object, name);

	if (entry != NULL)
		return entry;

	struct xdpb_choices choices = {.wanted = name};
	for (uint32_t i = 0; i < object->maps.count; i++)
		xdpb_choices_add(&choices, object->maps.items[i]->source.def.name);
	xdpb_set_error(ENOENT, "no map is named '%s': %s", name, xdpb_choices_hint(&choices));
	return NULL;
}

struct xdpb_map *
xdpb_object_need_map(const struct xdpb_object *object, const char *name)
{
	const struct xdpb_object_map *entry = xdpb_object_need_entry(object, name);

	if (entry != NULL && entry->map == NULL)
		xdpb_set_error(ENOENT, "map '%s' is not created yet", name);
	return entry != NULL ? entry->map : NULL;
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
