/* SPDX-License-Identifier: BSD-3-Clause */
/* What is known of a load from memory that other threads may write. */
#include <string.h>

#include "engine/tune/fold.h"
#include "engine/tune/index.h"
#include "map/torn.h"
#include "map/type.h"

static bool
is_slot_of(const struct xdpb_map *map, uintptr_t address, uint32_t bytes)
{
	const uintptr_t offset = address - (uintptr_t)map->referents;

	return map->def.type == BPF_MAP_TYPE_ARRAY_OF_MAPS && bytes == sizeof(void *) &&
	       offset % bytes == 0 && offset / bytes < map->def.max_entries;
}

/* On a path that no packet can take, an address may be anything. */
static bool
can_read(const struct xdpb_map *map, struct xdpb_number address, uint32_t bytes)
{
	if (map->unsupported != NULL)
		return false;
	for (uint64_t cpu = 0; cpu < (address.per_cpu != 0 ? map->cpus : 1); cpu++) {
		const uintptr_t at = address.value + cpu * address.per_cpu;

		if (map->def.inner != NULL ? !is_slot_of(map, at, bytes)
		                           : !xdpb_map_owns(map, (const void *)at, bytes))
			return false;
	}
	return true;
}

static struct xdpb_number
read_on_all_cpus(const struct xdpb_map *map, struct xdpb_number address, uint32_t bytes)
{
	struct xdpb_number number = {.is_known = true};

	for (uint64_t cpu = 0; cpu < (address.per_cpu != 0 ? map->cpus : 1); cpu++) {
		const void *at = (const void *)(address.value + cpu * address.per_cpu);
		uint64_t value = 0;

		if (map->def.inner != NULL)
			value = __atomic_load_n((const uint64_t *)at, __ATOMIC_ACQUIRE);
		else
			XDPB_MAY_TEAR(memcpy(&value, at, bytes));
		number.is_known &= cpu == 0 || value == number.value;
		number.value = value;
	}
	return number;
}

/* The lookup's guard will do: see xdpb_map_put_values_in_code(). */
static struct xdpb_number
load_from_value(const struct xdpb_folder *folder, struct xdpb_ir_op *op, struct xdpb_number address)
{
	const uint32_t bytes = op->width / 8;
	struct xdpb_number number = {0};

	op->is_harmless =
		address.value < address.value_size && bytes <= address.value_size - address.value;
	if (address.table == 0)
		return number;

	const struct xdpb_table *table = &folder->tables->items[address.table - 1];
	number.is_known = xdpb_index_read_alike(table->indexes[0].index ?: table->indexes[1].index,
	                                        address.value, bytes, &number.value);
	return number;
}

static struct xdpb_number
load_from_map(struct xdpb_folder *folder, const struct xdpb_map *map, struct xdpb_number address,
              uint32_t bytes)
{
	const bool holds_maps = map->def.inner != NULL;
	const struct xdpb_number inner_map = {
		.value = (uintptr_t)map, .is_known = true, .base = XDPB_BASE_INNER_MAP};

	/* The second reading is the one that the guard covers. */
	if (!read_on_all_cpus(map, address, bytes).is_known ||
	    !xdpb_fold_rely_on(folder, map, XDPB_MAP_WHOLE, holds_maps ? "inner maps" : "values"))
		return holds_maps ? inner_map : (struct xdpb_number){0};

	const struct xdpb_number number = read_on_all_cpus(map, address, bytes);
	if (holds_maps)
		xdpb_fold_note_inner_map(folder, number.value);
	folder->addresses += address.value;
	return number;
}

struct xdpb_number
xdpb_fold_shared_load(struct xdpb_folder *folder, struct xdpb_ir_op *op)
{
	struct xdpb_number address = xdpb_path_operand(&folder->path, op->a);
	const struct xdpb_tables *arrays = &folder->linked->tables;

	address.value += (uint64_t)op->offset;
	if (address.base == XDPB_BASE_VALUE)
		return load_from_value(folder, op, address);
	address.is_known &= address.base == XDPB_BASE_NONE;
	/* The guards that linking has written are merged with ours. */
	for (uint32_t i = 0; address.is_known && i < arrays->count; i++)
		if (address.value == (uintptr_t)&arrays->items[i].map->writes.begun &&
		    xdpb_fold_rely_on(folder, arrays->items[i].map, XDPB_MAP_WHOLE, NULL))
			return (struct xdpb_number){.value = arrays->items[i].writes,
			                            .is_known = true};
	for (uint32_t i = 0; address.is_known && i < folder->linked->maps.count; i++) {
		const struct xdpb_map *map = folder->linked->maps.items[i];

		if (can_read(map, address, op->width / 8)) {
			op->is_harmless = true;
			return load_from_map(folder, map, address, op->width / 8);
		}
	}
	return (struct xdpb_number){0};
}
