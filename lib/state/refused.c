/* SPDX-License-Identifier: BSD-3-Clause */
/* Saved entries that lead to a program which is now refused. */
#include "common/error.h"
#include "runtime/holder.h"
#include "runtime/load.h"
#include "state/base.h"
#include "state/contents.h"
#include "state/files.h"

struct holder {
	struct xdpb_snapshot *file;
	struct xdpb_shape shape;
	const struct xdpb_base_map *given; /* the map file's entries, or NULL */
	uint32_t last_accepted;
};

/* What the source or the map file asks for must fail the load, as it does without a state. */
static bool
is_asked_for(const struct holder *holder, const void *key, uint32_t id)
{
	const struct xdpb_image_map *source = holder->shape.source;

	for (uint32_t i = 0; i < source->slot_count; i++)
		if (memcmp(key, &source->slots[i].key, sizeof(source->slots[i].key)) == 0 &&
		    xdpb_object_slot_id(holder->shape.object, source, &source->slots[i]) == id)
			return true;
	return xdpb_base_lookup(holder->given, key, holder->shape.map->def.key_size) != NULL;
}

static int
check_entry(const void *key, const void *value, void *arg)
{
	struct holder *holder = arg;
	struct xdpb_snapshot *file = holder->file;
	char kept[XDPB_STATE_PATH_SIZE];
	uint32_t id = 0;
	uint32_t index;

	if (xdpb_map_value_reference(holder->shape.map, value, &id) != XDPB_MAP_REFERS_TO_PROGRAM ||
	    id == holder->last_accepted || is_asked_for(holder, key, id))
		return 0;

	int err = xdpb_program_check(xdpb_ids_find(&file->object->context->programs, id));
	if (err == 0)
		holder->last_accepted = id;
	if (err == 0 || err == -ENOMEM || err == -EIO)
		return err;
	memcpy(&index, key, sizeof(index));
	xdpb_statefile_warn(
		file->state,
		"%s: map '%s': the entry with key %u is not restored: %s; the file is kept as %s",
		file->read_path, holder->shape.map->def.name, index, xdpb_last_error(),
		xdpb_path_kept(kept, file->path, xdpb_snapshot_next_kept(file)));
	return xdpb_snapshot_keep(file, NULL) ?: xdpb_contents_revert(&holder->shape, key);
}

int
xdpb_snapshot_drop_refused(struct xdpb_snapshot *file, bool has_map_file)
{
	struct xdpb_object *object = file->object;
	struct xdpb_arena arena = {0};
	char name[XDPB_NAME_SIZE];
	int err = 0;

	xdpb_context_lock(object->context);
	for (uint32_t i = 0; err == 0 && i < object->maps.count; i++) {
		struct xdpb_map *map = object->maps.items[i]->map;
		struct holder holder = {.file = file};

		if (map->unsupported != NULL || map->def.inner != NULL ||
		    !xdpb_map_routes(&map->def))
			continue;
		if (has_map_file)
			holder.given =
				xdpb_base_find(file->base, xdpb_name_escape(name, map->def.name));
		err = xdpb_shape_init(&holder.shape, &arena, object, map)
		              ?: xdpb_map_for_each(map, check_entry, &holder);
	}
	xdpb_context_unlock(object->context);
	xdpb_arena_free(&arena);
	return err;
}
