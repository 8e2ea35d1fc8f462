/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/inherit.h"

#include <inttypes.h>
#include <string.h>

#include <rte_common.h>

#include "common/error.h"
#include "runtime/choices.h"
#include "runtime/holder.h"

/* A predecessor's map. */
struct forerunner {
	struct xdpb_object *object;
	struct xdpb_map *map; /* NULL for none */
	uint32_t index;
};

static bool
is_copied(const struct xdpb_map *map)
{
	return map->def.inner != NULL || map->def.type == BPF_MAP_TYPE_XSKMAP ||
	       xdpb_holder_leads_to_programs(&map->def);
}

static bool
is_reset(const struct xdpb_legacy *legacy, const struct xdpb_map *map)
{
	for (const char *const *name = legacy->reset; name != NULL && *name != NULL; name++)
		if (xdpb_name_matches(map->def.name, *name))
			return true;
	return legacy->reset_all;
}

static const struct xdpb_image_global *
find_variable(const struct xdpb_image *image, uint32_t section, const char *name)
{
	for (uint32_t i = 0; i < image->global_count; i++)
		if (image->globals[i].map == section && strcmp(image->globals[i].name, name) == 0)
			return &image->globals[i];
	return NULL;
}

/* Counts the variables that two sections share by name, and finds one of `first` that differs. */
static uint32_t
match_variables(const struct xdpb_image *first, uint32_t first_section,
                const struct xdpb_image *second, uint32_t second_section, const char **differing)
{
	uint32_t shared = 0;

	for (uint32_t i = 0; i < first->global_count; i++) {
		const struct xdpb_image_global *ours = &first->globals[i];

		if (ours->map != first_section)
			continue;

		const struct xdpb_image_global *theirs =
			find_variable(second, second_section, ours->name);
		shared += theirs != NULL;
		if (theirs == NULL || theirs->offset != ours->offset || theirs->size != ours->size)
			*differing = ours->name;
	}
	return shared;
}

/* Nearly every object has a .bss, so for a section the name alone says nothing. */
static struct forerunner
forerunner_in(struct xdpb_object *old, const struct xdpb_object *heir, uint32_t index)
{
	const struct xdpb_image_map *source = xdpb_object_map_source(heir, index);
	struct xdpb_map *map = xdpb_object_map_by_name(old, heir->maps.items[index]->def.name);
	struct forerunner found = {old, map, map != NULL ? xdpb_object_map_id(old, map) - 1 : 0};
	const char *differing = NULL;

	if (map == NULL || map->unsupported != NULL || map->frozen ||
	    (source != NULL && source->is_section &&
	     (source->read_only ||
	      match_variables(heir->image, index, old->image, found.index, &differing) == 0)))
		found.map = NULL;
	return found;
}

static struct forerunner
first_forerunner(const struct xdpb_legacy *legacy, const struct xdpb_object *heir, uint32_t index)
{
	struct forerunner found = {0};

	for (uint32_t i = 0; i < legacy->predecessor_count && found.map == NULL; i++)
		found = forerunner_in(legacy->predecessors[i], heir, index);
	return found;
}

enum xdpb_fate
xdpb_legacy_fate(const struct xdpb_legacy *legacy, const struct xdpb_object *heir, uint32_t index)
{
	if (first_forerunner(legacy, heir, index).map == NULL)
		return XDPB_FATE_CREATED;
	return is_reset(legacy, heir->maps.items[index]) ? XDPB_FATE_RESET : XDPB_FATE_CARRIED;
}

static int
compare_definitions(const struct xdpb_map_def *old, const struct xdpb_map_def *new)
{
	const struct {
		const char *name;
		uint64_t old;
		uint64_t new;
	} traits[] = {
		{"key size", old->key_size, new->key_size},
		{"value size", old->value_size, new->value_size},
		{"max_entries", old->max_entries, new->max_entries},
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
	    compare_definitions(old->inner, new->inner) != 0)
		return xdpb_fail(EEXIST, "in the template of its inner maps, %s",
		                 xdpb_last_error());
	return 0;
}

static int
compare_shapes(struct forerunner old, const struct xdpb_object *heir, uint32_t index)
{
	const struct xdpb_map *map = heir->maps.items[index];
	const char *differing = NULL;

	if (map->unsupported != NULL)
		return xdpb_fail(EEXIST, "%s is not supported", map->unsupported);
	match_variables(old.object->image, old.index, heir->image, index, &differing);
	match_variables(heir->image, index, old.object->image, old.index, &differing);
	if (differing != NULL)
		return xdpb_fail(EEXIST, "its variable '%s' is new, gone, moved or resized",
		                 differing);
	return compare_definitions(&old.map->def, &map->def);
}

static int
refuse(const struct xdpb_map *map, int err)
{
	if (err == -ENOMEM)
		return err;
	return xdpb_fail(EEXIST, "map '%s' cannot be carried over: %s; reset it to start afresh",
	                 map->def.name, xdpb_last_error());
}

static int
share_map(const struct xdpb_legacy *legacy, struct xdpb_object *heir, uint32_t index)
{
	struct forerunner old = first_forerunner(legacy, heir, index);
	const struct xdpb_map *map = heir->maps.items[index];

	if (old.map == NULL || is_reset(legacy, map))
		return 0;

	int err = compare_shapes(old, heir, index);
	if (err != 0 || is_copied(map))
		return err;
	for (uint32_t i = 0; i < legacy->predecessor_count; i++) {
		const struct xdpb_map *other =
			forerunner_in(legacy->predecessors[i], heir, index).map;

		if (other != NULL && other != old.map)
			return xdpb_fail(EEXIST, "the ports have different maps of that name");
	}
	return xdpb_object_share_map(heir, index, old.map);
}

int
xdpb_legacy_share(const struct xdpb_legacy *legacy, struct xdpb_object *heir)
{
	for (const char *const *name = legacy->reset; name != NULL && *name != NULL; name++)
		if (xdpb_object_need_map(heir, *name) == NULL)
			return xdpb_fail(ENOENT, "cannot reset: %s", xdpb_last_error());
	for (uint32_t i = 0; i < heir->maps.count; i++) {
		int err = share_map(legacy, heir, i);

		if (err != 0)
			return refuse(heir->maps.items[i], err);
	}
	return 0;
}

struct copy {
	struct forerunner from;
	struct xdpb_object *heir;
	struct xdpb_map *to;
};

static int copy_entries(struct forerunner from, struct xdpb_object *heir, struct xdpb_map *to);

/* What the old source put in a slot is for the new source to decide. */
static bool
is_initial(const struct forerunner *from, const void *key, uint32_t id)
{
	const struct xdpb_image_map *source = xdpb_object_map_source(from->object, from->index);

	for (uint32_t i = 0; source != NULL && i < source->slot_count; i++)
		if (memcmp(key, &source->slots[i].key, sizeof(source->slots[i].key)) == 0)
			return source->slots[i].target + 1 == id;
	return false;
}

static int
translate_program(const struct copy *copy, uint32_t *id)
{
	const char *name = xdpb_object_program_by_id(copy->from.object, *id)->def->name;
	const struct xdpb_program *program = xdpb_object_need_program(copy->heir, name);

	if (program == NULL)
		return xdpb_fail(EEXIST, "it holds the program '%s', which this object lacks",
		                 name);
	*id = program->target.id;
	return 0;
}

static int
translate_inner_map(const struct copy *copy, uint32_t *id)
{
	struct forerunner old = {copy->from.object, xdpb_object_map_by_id(copy->from.object, *id),
	                         *id - 1};
	struct xdpb_object *heir = copy->heir;
	struct xdpb_map *inner = xdpb_object_map_by_name(heir, old.map->def.name);

	if (inner != NULL) {
		*id = xdpb_object_map_id(heir, inner);
		return 0;
	}
	inner = xdpb_object_add_inner_map(heir, copy->to, old.map->def.name,
	                                  old.map->def.max_entries);
	if (inner == NULL)
		return -errno;
	*id = heir->maps.count;
	return is_copied(inner) ? copy_entries(old, heir, inner)
	                        : xdpb_object_share_map(heir, *id - 1, old.map);
}

static int
copy_entry(const void *key, const void *value, void *arg)
{
	const struct copy *copy = arg;
	/* Such a value is one or two words, of which only the last can be an id. */
	uint32_t words[2];
	uint32_t *last = &words[(copy->to->def.value_size / sizeof(*words)) - 1];
	uint32_t id = 0;
	enum xdpb_map_reference kind = xdpb_map_value_reference(copy->from.map, value, &id);
	int err = 0;

	if (is_initial(&copy->from, key, id))
		return 0;
	memcpy(words, value, copy->to->def.value_size);
	if (kind == XDPB_MAP_REFERS_TO_PROGRAM)
		err = translate_program(copy, last);
	else if (kind == XDPB_MAP_REFERS_TO_MAP)
		err = translate_inner_map(copy, last);
	return err != 0 ? err : xdpb_map_store(copy->to, key, words, BPF_ANY);
}

static int
copy_entries(struct forerunner from, struct xdpb_object *heir, struct xdpb_map *to)
{
	return xdpb_map_for_each(from.map, copy_entry, &(struct copy){from, heir, to});
}

/* A slot that the old source filled and the operator emptied stays empty. */
static void
repeat_deletions(struct forerunner from, struct xdpb_map *to)
{
	const struct xdpb_image_map *source = xdpb_object_map_source(from.object, from.index);
	uint32_t id;

	for (uint32_t i = 0; source != NULL && i < source->slot_count; i++)
		if (xdpb_map_control_lookup(from.map, &source->slots[i].key, &id, 0) != 0)
			xdpb_map_control_delete(to, &source->slots[i].key);
}

int
xdpb_legacy_copy(const struct xdpb_legacy *legacy, struct xdpb_object *heir)
{
	for (uint32_t i = 0; i < heir->image->map_count; i++) {
		struct xdpb_map *map = heir->maps.items[i];

		if (!is_copied(map) || is_reset(legacy, map))
			continue;

		struct forerunner from = first_forerunner(legacy, heir, i);
		if (from.map == NULL)
			continue;
		repeat_deletions(from, map);

		int err = copy_entries(from, heir, map);
		if (err != 0)
			return refuse(map, err);
	}
	return 0;
}
