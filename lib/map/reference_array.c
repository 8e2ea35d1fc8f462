/* SPDX-License-Identifier: BSD-3-Clause */
/* PROG_ARRAY and ARRAY_OF_MAPS: pointers that the control plane swaps and programs follow. */
#include "common/rcu.h"
#include "map/bytes.h"
#include "map/memory.h"
#include "map/type.h"

/* The ids follow the pointers, which alone are read by programs. */
static uint32_t *
id_of(const struct xdpb_map *map, uint32_t index)
{
	return (uint32_t *)(map->referents + map->def.max_entries) + index;
}

static void *
reference_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	uint32_t index = xdpb_load32_once(key);

	(void)cpu;
	if (index >= map->def.max_entries)
		return NULL;
	return __atomic_load_n(&map->referents[index], __ATOMIC_ACQUIRE);
}

static int
reference_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	(void)flags;
	if (reference_lookup(map, key, 0) == NULL)
		return -ENOENT;
	xdpb_store32(value, __atomic_load_n(id_of(map, xdpb_load32(key)), __ATOMIC_RELAXED));
	return 0;
}

static void
publish(const struct xdpb_map *map, uint32_t index, const void *referent)
{
	__atomic_store_n(&map->referents[index], (void *)referent, __ATOMIC_RELEASE);
	/* Users take the old inner map for unused once the call returns. */
	if (xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS))
		xdpb_rcu_synchronize();
}

static int
reference_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                const void *referent)
{
	uint32_t index = xdpb_load32(key);

	if (flags != BPF_ANY)
		return -EINVAL;
	if (index >= map->def.max_entries)
		return -E2BIG;
	if (referent == NULL)
		return -EBADF;

	int error =
		xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS) ? xdpb_map_check_inner(map, referent) : 0;

	if (error != 0)
		return error;
	__atomic_store_n(id_of(map, index), xdpb_load32(value), __ATOMIC_RELAXED);
	publish(map, index, referent);
	xdpb_memory_promote_behind(map, index * sizeof(void *), sizeof(void *));
	return 0;
}

static int
reference_remove(struct xdpb_map *map, const void *key)
{
	uint32_t index = xdpb_load32(key);

	if (index >= map->def.max_entries)
		return -E2BIG;
	if (map->referents[index] == NULL)
		return -ENOENT;
	publish(map, index, NULL);
	return 0;
}

static bool
reference_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	for (uint32_t i = 0; xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS) && i < map->def.max_entries;
	     i++) {
		const struct xdpb_map *inner =
			__atomic_load_n(&map->referents[i], __ATOMIC_ACQUIRE);

		if (inner != NULL && xdpb_map_owns(inner, address, size))
			return true;
	}
	return false;
}

static int
reference_init(struct xdpb_map *map)
{
	int error = xdpb_memory_reserve(
		map, xdpb_memory_span(map->def.max_entries, sizeof(void *) + sizeof(uint32_t)));

	map->referents = (void **)map->memory;
	map->lookup = reference_lookup;
	return error;
}

static const uint64_t *
reference_slot_words(const struct xdpb_map *map)
{
	return (const void *)map->referents;
}

const struct xdpb_map_ops xdpb_reference_array_ops = {
	.size = sizeof(struct xdpb_map),
	.init = reference_init,
	.remove = reference_remove,
	.owns = reference_owns,
	.read = reference_read,
	.write = reference_write,
	.next_key = xdpb_map_next_index,
	.slot_words = reference_slot_words,
};
