/* SPDX-License-Identifier: BSD-3-Clause */
/* The maps that an object holds: adding, finding and describing them. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/room.h"
#include "common/sized.h"
#include "runtime/choices.h"
#include "runtime/runtime.h"

static void
follow_newest_view(struct xdpb_map *map)
{
	struct xdpb_map_tie *tie = xdpb_map_tie(map);
	const struct xdpb_map_view *view = &tie->views.items[tie->views.count - 1];

	tie->object = view->object;
	map->id = view->id;
	map->def.btf_key_type = view->btf_key_type;
	map->def.btf_value_type = view->btf_value_type;
}

static int
compare_names(const void *first, const void *second)
{
	return strcmp(((const struct xdpb_map *)first)->def.name,
	              ((const struct xdpb_map *)second)->def.name);
}

/* The tree's pointer to the map, or NULL if that is not the one it has by this name. */
static struct xdpb_map **
place_by_name(const struct xdpb_object *object, const struct xdpb_map *map)
{
	struct xdpb_map **place = tfind(map, &object->maps_by_name, compare_names);

	return place != NULL && *place == map ? place : NULL;
}

static int
hold(struct xdpb_object *object, struct xdpb_map *map, uint32_t id, const struct xdpb_map_def *def)
{
	struct xdpb_map_view view = {object, id, def->btf_key_type, def->btf_value_type};

	if (!XDPB_PUSH(&xdpb_map_tie(map)->views, view))
		return -ENOMEM;
	follow_newest_view(map);
	return 0;
}

/* Destroys the map unless another object holds it. */
static void
let_go(struct xdpb_object *object, struct xdpb_map *map)
{
	struct xdpb_map_tie *tie = xdpb_map_tie(map);
	uint32_t kept = 0;

	if (place_by_name(object, map) != NULL)
		tdelete(map, &object->maps_by_name, compare_names);
	for (uint32_t i = 0; i < tie->views.count; i++)
		if (tie->views.items[i].object != object)
			tie->views.items[kept++] = tie->views.items[i];
	tie->views.count = kept;
	if (kept != 0) {
		follow_newest_view(map);
		return;
	}
	xdpb_map_destroy(map);
	free(tie->views.items);
	free(tie);
}

int
xdpb_object_check_memory(struct xdpb_object *object, uint64_t extra)
{
	uint64_t needed = object->promised_memory + extra;

	if (needed <= object->memory_limit)
		return 0;

	struct xdpb_room room = xdpb_room();
	object->memory_limit = room.bytes;
	if (needed <= room.bytes)
		return 0;
	return xdpb_fail(ENOMEM,
	                 "it needs %" PRIu64 " bytes beside the %" PRIu64
	                 " of other maps, past the "
	                 "limit of %" PRIu64 " bytes of memory that %s allows",
	                 extra, object->promised_memory, room.bytes, room.set_by);
}

static int
enlist(struct xdpb_object *object, struct xdpb_map *map, const struct xdpb_map_def *def)
{
	int err = object->maps.count < XDPB_MAX_MAPS
	                  ? xdpb_object_check_memory(object, map->promised)
	                  : xdpb_fail(E2BIG, "it is past the limit of %d maps", XDPB_MAX_MAPS);

	if (err != 0)
		return xdpb_fail(-err, "cannot create map '%s' (%s): %s", def->name,
		                 xdpb_map_type_name(def->type), xdpb_last_error());
	if (hold(object, map, object->maps.count + 1, def) != 0 ||
	    tsearch(map, &object->maps_by_name, compare_names) == NULL ||
	    !XDPB_PUSH(&object->maps, map))
		return xdpb_fail_memory();
	object->promised_memory += map->promised;
	return 0;
}

struct xdpb_map *
xdpb_object_add_map(struct xdpb_object *object, const struct xdpb_map_def *def)
{
	size_t name_size = strlen(def->name) + 1;
	size_t file_size = strlen(object->name) + 1;
	struct xdpb_map_tie *tie = calloc(1, sizeof(*tie) + name_size + file_size);
	struct xdpb_map_def named = *def;

	if (tie == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	named.name = memcpy(tie->name, def->name, name_size);
	tie->file = memcpy(tie->name + name_size, object->name, file_size);
	/* In the kernel either flag limits only the first descriptor, and the map forgets it. */
	if ((def->flags & BPF_F_RDONLY) == 0 || (def->flags & BPF_F_WRONLY) == 0)
		named.flags &= ~(BPF_F_RDONLY | BPF_F_WRONLY);

	struct xdpb_map *map = xdpb_map_create(&named, object->cpus);
	if (map == NULL) {
		free(tie);
		return NULL;
	}
	map->owner = tie;
	if (enlist(object, map, def) == 0)
		return map;
	let_go(object, map);
	return NULL;
}

int
xdpb_object_share_map(struct xdpb_object *object, uint32_t index, struct xdpb_map *map)
{
	struct xdpb_map *own = object->maps.items[index];
	int err = hold(object, map, index + 1, &own->def);

	if (err != 0)
		return err;

	struct xdpb_map **place = place_by_name(object, own);
	if (place != NULL)
		*place = map;
	object->maps.items[index] = map;
	object->promised_memory += map->promised - own->promised;
	let_go(object, own);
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
	if (xdpb_object_map_by_name(object, name) != NULL) {
		xdpb_set_error(EEXIST, "map '%s' exists already", name);
		return NULL;
	}

	struct xdpb_map_def def = *outer->def.inner;
	def.name = name;
	if (max_entries != 0)
		def.max_entries = max_entries;
	return xdpb_object_add_map(object, &def);
}

struct xdpb_map *
xdpb_object_create_inner_map(struct xdpb_object *object, const struct xdpb_map *outer,
                             const char *name, uint32_t max_entries)
{
	pthread_mutex_lock(&object->lock);
	struct xdpb_map *map = xdpb_object_add_inner_map(object, outer, name, max_entries);
	if (map == NULL)
		xdpb_object_blame(object, -errno);
	pthread_mutex_unlock(&object->lock);
	return map;
}

void
xdpb_object_drop_maps(struct xdpb_object *object, uint32_t count)
{
	while (object->maps.count > count) {
		struct xdpb_map *map = object->maps.items[--object->maps.count];

		object->promised_memory -= map->promised;
		let_go(object, map);
	}
}

uint32_t
xdpb_object_map_id(const struct xdpb_object *object, const struct xdpb_map *map)
{
	const struct xdpb_map_tie *tie = xdpb_map_tie(map);

	for (uint32_t i = 0; i < tie->views.count; i++)
		if (tie->views.items[i].object == object)
			return tie->views.items[i].id;
	return 0;
}

struct xdpb_map *
xdpb_object_map_by_id(const struct xdpb_object *object, uint32_t id)
{
	return id != 0 && id <= object->maps.count ? object->maps.items[id - 1] : NULL;
}

struct xdpb_map *
xdpb_object_map_by_name(const struct xdpb_object *object, const char *name)
{
	const struct xdpb_map wanted = {.def.name = name};
	struct xdpb_map *const *place = tfind(&wanted, &object->maps_by_name, compare_names);

	if (place != NULL)
		return *place;
	for (uint32_t i = 0; xdpb_name_may_be_escaped(name) && i < object->maps.count; i++)
		if (xdpb_name_matches(object->maps.items[i]->def.name, name))
			return object->maps.items[i];
	return NULL;
}

struct xdpb_map *
xdpb_object_need_map(const struct xdpb_object *object, const char *name)
{
	struct xdpb_map *map = xdpb_object_map_by_name(object, name);

	if (map != NULL)
		return map;

	struct xdpb_choices choices = {.wanted = name};
	for (uint32_t i = 0; i < object->maps.count; i++)
		xdpb_choices_add(&choices, object->maps.items[i]->def.name);
	xdpb_set_error(ENOENT, "no map is named '%s': %s", name, xdpb_choices_hint(&choices));
	return NULL;
}

struct xdpb_map *
xdpb_object_next_map(struct xdpb_object *object, struct xdpb_map *previous)
{
	uint32_t id = previous != NULL ? xdpb_object_map_id(object, previous) : 0;

	return xdpb_object_map_by_id(object, id + 1);
}

struct xdpb_map *
xdpb_object_find_map(struct xdpb_object *object, const char *name)
{
	struct xdpb_map *map = xdpb_object_need_map(object, name);

	if (map == NULL)
		xdpb_object_blame(object, -ENOENT);
	return map;
}

int
xdpb_map_get_info(const struct xdpb_map *map, struct xdpb_map_info *info)
{
	const struct xdpb_map_info ours = {
		.name = map->def.name,
		.type_name = xdpb_map_type_name(map->def.type),
		.unsupported = map->unsupported,
		.id = map->id,
		.type = map->def.type,
		.key_size = map->def.key_size,
		.value_size = map->def.value_size,
		.value_buffer_size = xdpb_map_value_buffer_size(map),
		.max_entries = map->def.max_entries,
		.flags = map->def.flags,
		.cpus = xdpb_map_is_per_cpu(map) ? map->cpus : 0,
	};

	return xdpb_sized_write(info, &ours, sizeof(ours));
}
