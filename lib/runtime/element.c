/* SPDX-License-Identifier: BSD-3-Clause */
/* The public element calls: they check sizes, and turn ids into programs and maps. */
#include "common/error.h"
#include "map/contents.h"
#include "runtime/holder.h"
#include "runtime/load.h"
#include "runtime/references.h"
#include "runtime/resize.h"

static int
blame(const struct xdpb_map *map, int result)
{
	return xdpb_blame(xdpb_map_state(map)->file, result);
}

static int
check_buffer(const struct xdpb_map *map, const char *what, const void *buffer, size_t size,
             uint32_t expected)
{
	if (size == expected && (buffer != NULL || size == 0))
		return 0;
	return xdpb_fail(EINVAL, "map '%s': a %s takes %u bytes, not %zu", map->def.name, what,
	                 expected, buffer != NULL ? size : 0);
}

static int
check_buffers(const struct xdpb_map *map, const void *key, size_t key_size, const void *value,
              size_t value_size)
{
	int err = check_buffer(map, "key", key, key_size, map->def.key_size);

	return err != 0 ? err
	                : check_buffer(map, "value", value, value_size,
	                               xdpb_map_value_buffer_size(map));
}

int
xdpb_map_admit(struct xdpb_map *map, const void *value, const void **referent)
{
	const struct xdpb_context *context = xdpb_map_state(map)->context;
	uint32_t id = 0;
	enum xdpb_map_reference kind = xdpb_map_value_reference(map, value, &id);

	*referent = NULL;
	if (kind == XDPB_MAP_REFERS_TO_NOTHING)
		return 0;
	if (kind == XDPB_MAP_REFERS_TO_MAP) {
		struct xdpb_map *inner = xdpb_ids_find(&context->maps, id);

		*referent = inner;
		return inner != NULL ? xdpb_admit_inner_map(map, inner) : 0;
	}

	struct xdpb_program *program = xdpb_ids_find(&context->programs, id);
	if (program == NULL)
		return 0;
	*referent = &program->target;
	return xdpb_admit_program(map, program);
}

static bool
has_references(const struct xdpb_map *map)
{
	return map->unsupported == NULL && (map->def.inner != NULL || xdpb_map_routes(&map->def));
}

/* What the entry refers to now, or 0. */
static uint32_t
held_id(struct xdpb_map *map, const void *key)
{
	uint32_t value[2];
	uint32_t id = 0;

	if (map->def.type != BPF_MAP_TYPE_XSKMAP && xdpb_map_read_entry(map, key, value))
		xdpb_map_value_reference(map, value, &id);
	return id;
}

static int
write_counted(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
              const void *referent)
{
	const uint32_t old = held_id(map, key);
	struct xdpb_map_state *inner = NULL;
	uint32_t id = 0;
	int err = 0;

	if (referent != NULL) {
		if (xdpb_map_value_reference(map, value, &id) == XDPB_MAP_REFERS_TO_MAP)
			inner = xdpb_map_state(referent);
		err = xdpb_entries_hold(map, id,
		                        inner != NULL ? &inner->counted
		                                      : &xdpb_target_program(referent)->counted);
	}
	if (err != 0)
		return err;
	err = xdpb_map_control_update(map, key, value, flags, referent);
	if (err == 0 && inner != NULL)
		inner->was_held = true;
	if ((err == 0 ? old : id) != 0)
		xdpb_entries_release(map, err == 0 ? old : id);
	return err;
}

int
xdpb_map_store_program(struct xdpb_map *map, const void *key, struct xdpb_program *program)
{
	return write_counted(map, key, &program->target.id, BPF_ANY, &program->target);
}

/* The program's object, if storing it there is its switch: packets may come through that map. */
static struct xdpb_object *
switching_object(const struct xdpb_map *map, const void *referent)
{
	struct xdpb_object *object = referent != NULL && map->def.inner == NULL
	                                     ? xdpb_target_program(referent)->object
	                                     : NULL;

	return object != NULL && (xdpb_map_state(map)->binding != NULL ||
	                          xdpb_object_entry_of(object, map) == NULL)
	               ? object
	               : NULL;
}

static int
store(struct xdpb_map *map, const void *key, const void *value, uint64_t flags, bool may_switch)
{
	if (!has_references(map))
		return xdpb_map_control_update(map, key, value, flags, NULL);

	struct xdpb_context *context = xdpb_context_lock(xdpb_map_state(map)->context);
	const void *referent = NULL;
	int err = xdpb_map_admit(map, value, &referent);
	struct xdpb_object *object = may_switch ? switching_object(map, referent) : NULL;

	err = err ?: xdpb_resize_copy(object);
	if (err == 0) {
		xdpb_resize_hold_bursts(object);
		err = write_counted(map, key, value, flags, referent);
		xdpb_resize_finish(object, err == 0);
	}
	xdpb_context_unlock(context);
	return err;
}

int
xdpb_map_store(struct xdpb_map *map, const void *key, const void *value, uint64_t flags)
{
	return store(map, key, value, flags, false);
}

int
xdpb_map_remove(struct xdpb_map *map, const void *key)
{
	if (!has_references(map))
		return xdpb_map_control_delete(map, key);

	struct xdpb_context *context = xdpb_context_lock(xdpb_map_state(map)->context);
	const uint32_t old = held_id(map, key);
	int err = xdpb_map_control_delete(map, key);

	if (err == 0 && old != 0)
		xdpb_entries_release(map, old);
	xdpb_context_unlock(context);
	return err;
}

int
xdpb_map_update(struct xdpb_map *map, const void *key, size_t key_size, const void *value,
                size_t value_size, uint64_t flags)
{
	return blame(map, check_buffers(map, key, key_size, value, value_size)
	                          ?: store(map, key, value, flags, true));
}

int
xdpb_map_lookup(struct xdpb_map *map, const void *key, size_t key_size, void *value,
                size_t value_size, uint64_t flags)
{
	int err = check_buffers(map, key, key_size, value, value_size);

	return blame(map, err != 0 ? err : xdpb_map_control_lookup(map, key, value, flags));
}

int
xdpb_map_delete(struct xdpb_map *map, const void *key, size_t key_size)
{
	int err = check_buffer(map, "key", key, key_size, map->def.key_size);

	return blame(map, err != 0 ? err : xdpb_map_remove(map, key));
}

int
xdpb_map_lookup_and_delete(struct xdpb_map *map, const void *key, size_t key_size, void *value,
                           size_t value_size, uint64_t flags)
{
	int err = check_buffers(map, key, key_size, value, value_size);

	return blame(map,
	             err != 0 ? err : xdpb_map_control_lookup_and_delete(map, key, value, flags));
}

int
xdpb_map_next_key(struct xdpb_map *map, const void *key, void *next_key, size_t key_size)
{
	int err = check_buffer(map, "key", next_key, key_size, map->def.key_size);

	return blame(map, err != 0 ? err : xdpb_map_control_next_key(map, key, next_key));
}
