/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers for map elements and their spin locks. */
#include "helper/table.h"

#include "map/lock.h"
#include "map/map.h"

#define PER_CPU_MAPS (MAP_TYPE(PERCPU_ARRAY) | MAP_TYPE(PERCPU_HASH) | MAP_TYPE(LRU_PERCPU_HASH))
#define WALKABLE_MAPS (MAP_TYPE(ARRAY) | MAP_TYPE(HASH) | MAP_TYPE(LRU_HASH) | PER_CPU_MAPS)
#define WRITABLE_MAPS (WALKABLE_MAPS | MAP_TYPE(LPM_TRIE))
#define READABLE_MAPS                                                                          \
	(WRITABLE_MAPS | MAP_TYPE(ARRAY_OF_MAPS) | MAP_TYPE(HASH_OF_MAPS) | MAP_TYPE(DEVMAP) | \
	 MAP_TYPE(DEVMAP_HASH) | MAP_TYPE(XSKMAP))
#define ORDERED_MAPS (MAP_TYPE(QUEUE) | MAP_TYPE(STACK))

HELPER(lookup, map_arg, key)
{
	struct xdpb_map *map = as_pointer(map_arg);

	return from_pointer(map->lookup(map, as_pointer(key), run->cpu));
}

HELPER(lookup_cpu, map, key, cpu)
{
	return from_pointer(
		xdpb_map_program_lookup_cpu(as_pointer(map), as_pointer(key), (uint32_t)cpu));
}

/* Writes take the map's own locks, so under a value's lock they could deadlock. */
HELPER(update, map_arg, key, value, flags)
{
	struct xdpb_map *map = as_pointer(map_arg);

	if (run->lock != NULL)
		return misuse(run);
	return from_signed(map->update(map, as_pointer(key), as_pointer(value), flags, run->cpu));
}

HELPER(delete_key, map, key)
{
	if (run->lock != NULL)
		return misuse(run);
	return from_signed(xdpb_map_program_delete(as_pointer(map), as_pointer(key)));
}

HELPER(push, map, value, flags)
{
	return from_signed(xdpb_map_program_push(as_pointer(map), as_pointer(value), flags));
}

HELPER(pop, map, value)
{
	return from_signed(xdpb_map_program_pop(as_pointer(map), as_pointer(value)));
}

HELPER(peek, map, value)
{
	return from_signed(xdpb_map_program_peek(as_pointer(map), as_pointer(value)));
}

HELPER(expect_peek, map_arg, value)
{
	const struct xdpb_map *map = as_pointer(map_arg);

	map->prefetch(map, as_pointer(value), run->cpu);
	return 0;
}

HELPER(element_count, map)
{
	return xdpb_map_element_count(as_pointer(map));
}

HELPER(spin_lock, field)
{
	if (run->lock != NULL)
		return misuse(run);
	run->lock = as_pointer(field);
	xdpb_value_lock(run->lock);
	return 0;
}

HELPER(spin_unlock, field)
{
	if (run->lock != as_pointer(field))
		return misuse(run);
	xdpb_value_unlock(run->lock);
	run->lock = NULL;
	return 0;
}

HELPER(next_value, map, cursor)
{
	return from_pointer(xdpb_map_next_value(as_pointer(map), as_pointer(cursor), run->cpu));
}

HELPER(cursor_key, map, cursor)
{
	return from_pointer(xdpb_map_cursor_key(as_pointer(map), as_pointer(cursor)));
}

const struct xdpb_helper xdpb_map_helpers[] = {
	{
		.name = "bpf_map_lookup_elem",
		.fn = lookup,
		.args = {ARG(MAP), ARG(KEY)},
		.result = RETURNS(MAP_VALUE),
		.intrinsic = XDPB_INTRINSIC_MAP_LOOKUP,
		.map_types = READABLE_MAPS,
	},
	{
		.name = "bpf_map_lookup_percpu_elem",
		.fn = lookup_cpu,
		.args = {ARG(MAP), ARG(KEY), ARG(NUMBER)},
		.result = RETURNS(MAP_VALUE),
		.map_types = PER_CPU_MAPS,
	},
	{
		.name = "bpf_map_update_elem",
		INLINED(update),
		.args = {ARG(MAP), ARG(KEY), ARG(VALUE), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_WRITES_MAP | XDPB_HELPER_MAY_FAULT,
		.intrinsic = XDPB_INTRINSIC_MAP_UPDATE,
		.map_types = WRITABLE_MAPS,
	},
	{
		.name = "bpf_map_delete_elem",
		.fn = delete_key,
		.args = {ARG(MAP), ARG(KEY)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_WRITES_MAP | XDPB_HELPER_MAY_FAULT,
		.map_types = WRITABLE_MAPS,
	},
	{
		.name = "bpf_map_push_elem",
		.fn = push,
		.args = {ARG(MAP), ARG(VALUE), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_WRITES_MAP,
		.map_types = ORDERED_MAPS | MAP_TYPE(BLOOM_FILTER),
	},
	{
		.name = "bpf_map_pop_elem",
		.fn = pop,
		.args = {ARG(MAP), ARG_VALUE(XDPB_ARG_WRITTEN)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_WRITES_MAP,
		.map_types = ORDERED_MAPS,
	},
	{
		.name = "bpf_map_peek_elem",
		.fn = peek,
		.expect = expect_peek,
		.args = {ARG(MAP), ARG_VALUE(XDPB_ARG_WRITTEN)},
		.result = RETURNS_STATUS,
		.map_types = ORDERED_MAPS | MAP_TYPE(BLOOM_FILTER),
	},
	{
		.name = "bpf_for_each_map_elem",
		.args = {ARG(MAP), ARG(CALLBACK), ARG(NUMBER), ARG(NUMBER)},
		.intrinsic = XDPB_INTRINSIC_FOR_EACH,
		.map_types = WALKABLE_MAPS,
	},
	{
		.name = "bpf_map_sum_elem_count",
		.fn = element_count,
		.args = {ARG(MAP)},
		.flags = XDPB_HELPER_GPL_ONLY,
		.map_types = UINT64_MAX,
	},
	{
		.name = "bpf_spin_lock",
		INLINED(spin_lock),
		.args = {ARG(LOCK)},
		.result = RETURNS(VOID),
		.flags = XDPB_HELPER_ACQUIRES | XDPB_HELPER_MAY_FAULT | XDPB_HELPER_SYNCHRONISES,
	},
	{
		.name = "bpf_spin_unlock",
		INLINED(spin_unlock),
		.args = {ARG(LOCK)},
		.result = RETURNS(VOID),
		.flags = XDPB_HELPER_MAY_FAULT | XDPB_HELPER_SYNCHRONISES,
	},
	{0},
};

const struct xdpb_helper xdpb_helper_for_each_next = {
	.name = "bpf_for_each_map_elem",
	.fn = next_value,
	.args = {ARG(MAP), ARG_FIXED(8, XDPB_ARG_ON_STACK | XDPB_ARG_WRITTEN)},
	.result = RETURNS(MAP_VALUE),
	.map_types = WALKABLE_MAPS,
};

const struct xdpb_helper xdpb_helper_for_each_key = {
	.name = "bpf_for_each_map_elem",
	.fn = cursor_key,
	.args = {ARG(MAP), ARG_FIXED(8, XDPB_ARG_ON_STACK), ARG(NUMBER)},
	.result = RETURNS(MAP_KEY),
	.map_types = WALKABLE_MAPS,
};
