/* SPDX-License-Identifier: BSD-3-Clause */
/* What programs ask of a map of any type. */
#include "map/bytes.h"
#include "map/contents.h"
#include "map/type.h"

bool
xdpb_map_is_per_cpu(const struct xdpb_map *map)
{
	return xdpb_map_has(map, XDPB_MAP_PER_CPU);
}

uint32_t
xdpb_map_value_buffer_size(const struct xdpb_map *map)
{
	if (xdpb_map_is_per_cpu(map))
		return xdpb_round8(map->def.value_size) * map->cpus;
	return map->def.value_size;
}

bool
xdpb_map_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	return map->type->ops->owns != NULL && map->type->ops->owns(map, address, size);
}

int
xdpb_map_program_delete(struct xdpb_map *map, const void *key)
{
	if (map->type->ops->remove == NULL || xdpb_map_has(map, XDPB_MAP_CONTROL_WRITES))
		return -EINVAL;
	return map->type->ops->remove(map, key);
}

int
xdpb_map_program_push(struct xdpb_map *map, const void *value, uint64_t flags)
{
	return map->type->ops->push != NULL ? map->type->ops->push(map, value, flags) : -EOPNOTSUPP;
}

int
xdpb_map_program_pop(struct xdpb_map *map, void *value)
{
	return map->type->ops->pop != NULL ? map->type->ops->pop(map, value) : -EOPNOTSUPP;
}

int
xdpb_map_program_peek(struct xdpb_map *map, void *value)
{
	return map->type->ops->peek != NULL ? map->type->ops->peek(map, value) : -EOPNOTSUPP;
}

void *
xdpb_map_program_lookup_cpu(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	return cpu < map->cpus && xdpb_map_is_per_cpu(map) ? map->lookup(map, key, cpu) : NULL;
}

void *
xdpb_map_next_value(struct xdpb_map *map, void *cursor, uint32_t cpu)
{
	const struct xdpb_map_ops *ops = map->type->ops;

	return ops->next_value != NULL ? ops->next_value(map, cursor, cpu) : NULL;
}

const void *
xdpb_map_cursor_key(const struct xdpb_map *map, const void *cursor)
{
	return map->type->ops->cursor_key != NULL ? map->type->ops->cursor_key(map, cursor) : NULL;
}

uint64_t
xdpb_map_element_count(const struct xdpb_map *map)
{
	return map->type->ops->count != NULL ? map->type->ops->count(map) : 0;
}

bool
xdpb_map_get_usage(const struct xdpb_map *map, struct xdpb_map_usage *usage)
{
	const struct xdpb_map_ops *ops = map->type->ops;

	*usage = ops->usage != NULL ? ops->usage(map) : (struct xdpb_map_usage){0};
	return ops->usage != NULL;
}

bool
xdpb_map_prefetch_pays(const struct xdpb_map *map)
{
	return map->type->ops->footprint != NULL &&
	       map->type->ops->footprint(map) > map->cache_size;
}

const uint64_t *
xdpb_map_slot_words(const struct xdpb_map *map)
{
	return map->type->ops->slot_words(map);
}
