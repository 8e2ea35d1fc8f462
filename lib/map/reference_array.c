/* SPDX-License-Identifier: BSD-3-Clause */
/* PROG_ARRAY and ARRAY_OF_MAPS: pointers that the control plane swaps and programs follow. */
#include "common/rcu.h"
#include "map/bytes.h"
#include "map/memory.h"
#include "map/type.h"

struct reference {
	void *referent; /* NULL where the slot is empty */
	uint32_t id;
};

static struct reference *
slot_of(const struct xdpb_map *map, const void *key)
{
	uint32_t index = xdpb_load32(key);

	return index < map->def.max_entries ? (struct reference *)map->memory + index : NULL;
}

static void *
reference_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	const struct reference *slot = slot_of(map, key);

	(void)cpu;
	return slot != NULL ? __atomic_load_n(&slot->referent, __ATOMIC_ACQUIRE) : NULL;
}

static int
reference_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	const struct reference *slot = slot_of(map, key);

	(void)flags;
	if (reference_lookup(map, key, 0) == NULL)
		return -ENOENT;
	xdpb_store32(value, __atomic_load_n(&slot->id, __ATOMIC_RELAXED));
	return 0;
}

static void
publish(const struct xdpb_map *map, struct reference *slot, const void *referent)
{
	__atomic_store_n(&slot->referent, (void *)referent, __ATOMIC_RELEASE);
	/* Users take the old inner map for unused once the call returns. */
	if (xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS))
		xdpb_rcu_synchronize();
}

static int
reference_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                const void *referent)
{
	struct reference *slot = slot_of(map, key);

	if (flags != BPF_ANY)
		return -EINVAL;
	if (slot == NULL)
		return -E2BIG;
	if (referent == NULL)
		return -EBADF;

	int error =
		xdpb_map_has(map, XDPB_MAP_HOLDS_MAPS) ? xdpb_map_check_inner(map, referent) : 0;

	if (error != 0)
		return error;
	__atomic_store_n(&slot->id, xdpb_load32(value), __ATOMIC_RELAXED);
	publish(map, slot, referent);
	return 0;
}

static int
reference_remove(struct xdpb_map *map, const void *key)
{
	struct reference *slot = slot_of(map, key);

	if (slot == NULL)
		return -E2BIG;
	if (slot->referent == NULL)
		return -ENOENT;
	publish(map, slot, NULL);
	return 0;
}

static int
reference_init(struct xdpb_map *map)
{
	map->lookup = reference_lookup;
	return xdpb_memory_reserve(
		map, xdpb_memory_span(map->def.max_entries, sizeof(struct reference)));
}

const struct xdpb_map_ops xdpb_reference_array_ops = {
	.size = sizeof(struct xdpb_map),
	.init = reference_init,
	.remove = reference_remove,
	.read = reference_read,
	.write = reference_write,
	.next_key = xdpb_map_next_index,
};
