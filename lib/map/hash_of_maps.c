/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * HASH_OF_MAPS: a plain hash of pointers.
 *
 * Each write waits for a grace period before the next can start, so no element is reused while a
 * program reads its pointer.
 */
#include "common/rcu.h"
#include "map/bytes.h"
#include "map/contents.h"
#include "map/type.h"

struct hash_of_maps {
	struct xdpb_map map;
	struct xdpb_map *index;
};

/* An inner map that two objects share has another id in each. */
struct held_map {
	const struct xdpb_map *map;
	uint64_t id;
};

struct xdpb_map *
xdpb_outer_hash(const struct xdpb_map *map)
{
	return ((const struct hash_of_maps *)map)->index;
}

static void *
outer_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	struct xdpb_map *index = xdpb_outer_hash(map);
	struct xdpb_map *const *inner = index->lookup(index, key, cpu);

	return inner != NULL ? *inner : NULL;
}

static int
outer_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	struct held_map held;
	int error = xdpb_hash_ops.read(xdpb_outer_hash(map), key, &held, flags);

	if (error == 0)
		xdpb_store32(value, (uint32_t)held.id);
	return error;
}

static int
outer_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
            const void *referent)
{
	const struct held_map held = {referent, xdpb_load32(value)};
	int error = xdpb_map_check_inner(map, referent);

	if (error == 0)
		error = xdpb_hash_ops.write(xdpb_outer_hash(map), key, &held, flags, NULL);
	if (error == 0)
		xdpb_rcu_synchronize();
	return error;
}

static int
outer_remove(struct xdpb_map *map, const void *key)
{
	int error = xdpb_hash_ops.remove(xdpb_outer_hash(map), key);

	if (error == 0)
		xdpb_rcu_synchronize();
	return error;
}

static int
outer_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	return xdpb_hash_ops.next_key(xdpb_outer_hash(map), key, next_key);
}

static int
outer_scan(struct xdpb_map *map, uint32_t *position, void *key)
{
	return xdpb_hash_ops.scan(xdpb_outer_hash(map), position, key);
}

static uint64_t
outer_count(const struct xdpb_map *map)
{
	return xdpb_map_element_count(xdpb_outer_hash(map));
}

static struct xdpb_map_usage
outer_usage(const struct xdpb_map *map)
{
	return xdpb_hash_ops.usage(xdpb_outer_hash(map));
}

static uint64_t
outer_footprint(const struct xdpb_map *map)
{
	return xdpb_hash_ops.footprint(xdpb_outer_hash(map));
}

static bool
outer_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	const struct held_map *held;

	for (uint64_t cursor = 0;
	     (held = xdpb_map_next_value(xdpb_outer_hash(map), &cursor, 0)) != NULL;)
		if (xdpb_map_owns(held->map, address, size))
			return true;
	return false;
}

static uint64_t
outer_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	return xdpb_outer_hash(map)->prefetch(xdpb_outer_hash(map), key, cpu);
}

static uint32_t
outer_prefetch_value(const struct xdpb_map *map, uint64_t hint, uint32_t cpu)
{
	xdpb_outer_hash(map)->prefetch_value(xdpb_outer_hash(map), hint, cpu);
	return 0;
}

static int
outer_init(struct xdpb_map *map)
{
	struct xdpb_map *index = xdpb_map_create_index(map, sizeof(struct held_map));

	((struct hash_of_maps *)map)->index = index;
	map->lookup = outer_lookup;
	map->prefetch = outer_prefetch;
	map->prefetch_value = outer_prefetch_value;
	return index != NULL ? 0 : -errno;
}

static void
outer_release(struct xdpb_map *map)
{
	xdpb_map_destroy(xdpb_outer_hash(map));
}

const struct xdpb_map_ops xdpb_hash_of_maps_ops = {
	.size = sizeof(struct hash_of_maps),
	.init = outer_init,
	.release = outer_release,
	.remove = outer_remove,
	.count = outer_count,
	.footprint = outer_footprint,
	.owns = outer_owns,
	.read = outer_read,
	.write = outer_write,
	.next_key = outer_next_key,
	.scan = outer_scan,
	.usage = outer_usage,
};
