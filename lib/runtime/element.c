/* SPDX-License-Identifier: BSD-3-Clause */
/* The public element calls: they check sizes, and turn ids into programs and maps. */
#include "common/error.h"
#include "runtime/load.h"

static int
blame(const struct xdpb_map *map, int result)
{
	if (result >= 0)
		return result;
	return xdpb_fail(-result, "%s: %s", xdpb_map_tie(map)->file, xdpb_last_error());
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
	const struct xdpb_object *object = xdpb_map_tie(map)->object;
	uint32_t id = 0;
	enum xdpb_map_reference kind = xdpb_map_value_reference(map, value, &id);

	*referent = NULL;
	if (kind == XDPB_MAP_REFERS_TO_NOTHING)
		return 0;
	if (kind == XDPB_MAP_REFERS_TO_MAP) {
		struct xdpb_map *inner = xdpb_object_map_by_id(object, id);

		*referent = inner;
		return inner != NULL ? xdpb_admit_inner_map(map, inner) : 0;
	}

	struct xdpb_program *program = xdpb_object_program_by_id(object, id);
	if (program == NULL)
		return 0;
	*referent = &program->target;
	return xdpb_admit_program(map, program);
}

int
xdpb_map_store(struct xdpb_map *map, const void *key, const void *value, uint64_t flags)
{
	const void *referent = NULL;
	int err = xdpb_map_admit(map, value, &referent);

	return err != 0 ? err : xdpb_map_control_update(map, key, value, flags, referent);
}

int
xdpb_map_update(struct xdpb_map *map, const void *key, size_t key_size, const void *value,
                size_t value_size, uint64_t flags)
{
	uint32_t id = 0;
	int err = check_buffers(map, key, key_size, value, value_size);

	if (err != 0)
		return blame(map, err);
	if (xdpb_map_value_reference(map, value, &id) == XDPB_MAP_REFERS_TO_NOTHING)
		return blame(map, xdpb_map_control_update(map, key, value, flags, NULL));

	struct xdpb_object *object = xdpb_map_tie(map)->object;
	pthread_mutex_lock(&object->lock);
	err = xdpb_map_store(map, key, value, flags);
	pthread_mutex_unlock(&object->lock);
	return blame(map, err);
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

	return blame(map, err != 0 ? err : xdpb_map_control_delete(map, key));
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

struct xdpb_map_access
xdpb_map_get_access(struct xdpb_map *map)
{
	if (map == NULL)
		return (struct xdpb_map_access){0};
	return (struct xdpb_map_access){map, map->lookup, map->update, map->array.values,
	                                map->array.stride};
}
