/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/fold.h"

#include <string.h>

#include <rte_common.h>

#include "engine/tune/search.h"
#include "map/key.h"
#include "map/torn.h"

static bool
rely_on(struct xdpb_folder *folder, const struct xdpb_map *map, const char *use)
{
	const int table = folder->tables != NULL ? xdpb_tables_claim(folder->tables, map, use) : -1;

	if (table >= 0 && (folder->guarded >> table & 1) == 0) {
		struct xdpb_way_out way = {xdpb_build_block(&folder->builder), folder->block,
		                           folder->at};

		folder->builder.failed |= !XDPB_PUSH(&folder->ways_out, way);
		xdpb_tables_guard(&folder->tables->items[table], &folder->builder, way.start);
		folder->guarded |= UINT64_C(1) << table;
	}
	return table >= 0;
}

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

static void
note_inner_map(struct xdpb_folder *folder, uintptr_t inner)
{
	if (inner != 0)
		folder->builder.failed |= !XDPB_PUSH(&folder->inner_maps, (struct xdpb_map *)inner);
}

static struct xdpb_number
load_from_table(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_number address = xdpb_path_operand(&folder->path, op->a);
	const struct xdpb_tables *arrays = &folder->linked->tables;
	const uint32_t bytes = op->width / 8;

	address.value += (uint64_t)op->offset;
	/* The guards that linking has written are merged with ours. */
	for (uint32_t i = 0; address.is_known && i < arrays->count; i++)
		if (address.value == (uintptr_t)&arrays->items[i].map->writes.begun &&
		    rely_on(folder, arrays->items[i].map, NULL))
			return (struct xdpb_number){arrays->items[i].writes, 0, true};
	for (uint32_t i = 0; address.is_known && i < folder->linked->maps.count; i++) {
		const struct xdpb_map *map = folder->linked->maps.items[i];

		/* The second reading is the one that the guard covers. */
		if (!can_read(map, address, bytes) ||
		    !read_on_all_cpus(map, address, bytes).is_known ||
		    !rely_on(folder, map, map->def.inner != NULL ? "inner maps" : "values"))
			continue;

		const struct xdpb_number number = read_on_all_cpus(map, address, bytes);
		if (map->def.inner != NULL)
			note_inner_map(folder, number.value);
		folder->addresses += address.value;
		return number;
	}
	return (struct xdpb_number){0};
}

/* NULL unless the lookup's map is a constant here. */
static struct xdpb_map *
map_of(const struct xdpb_folder *folder, const struct xdpb_ir_call *call)
{
	const struct xdpb_number number =
		xdpb_path_operand(&folder->path, call->args[call->key_arg - 1]);
	bool is_map = false;

	for (uint32_t i = 0; i < folder->linked->maps.count; i++)
		is_map |= number.value == (uintptr_t)folder->linked->maps.items[i];
	for (uint32_t i = 0; i < folder->inner_maps.count; i++)
		is_map |= number.value == (uintptr_t)folder->inner_maps.items[i];
	return is_map && number.is_known && number.per_cpu == 0 ? (struct xdpb_map *)number.value
	                                                        : NULL;
}

static bool
read_constant_key(const struct xdpb_path *path, struct xdpb_ir_operand key, uint32_t size,
                  uint8_t *bytes)
{
	for (uint32_t i = 0; i < size; i++) {
		const struct xdpb_number byte = xdpb_path_stack(path, key.value + i, 1);

		if (key.kind != XDPB_IR_IN_STACK || !byte.is_known)
			return false;
		bytes[i] = (uint8_t)byte.value;
	}
	return true;
}

static bool
is_empty(const struct xdpb_map *map)
{
	struct xdpb_map_usage usage;

	return xdpb_map_get_usage(map, &usage) && usage.entries == 0;
}

/* False if the lookup must be made. Whatever is asked before the claim is asked again after it. */
static bool
look_up_now(struct xdpb_folder *folder, struct xdpb_map *map, struct xdpb_ir_operand key,
            struct xdpb_ir_operand *result)
{
	const uint32_t type = map->def.type;
	uint8_t bytes[XDPB_IR_MAX_READ_SIZE];

	*result = xdpb_ir_constant(0);
	if (is_empty(map))
		return rely_on(folder, map, "no entries") && is_empty(map);
	if ((type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_HASH_OF_MAPS ||
	     type == BPF_MAP_TYPE_LPM_TRIE) &&
	    map->def.key_size <= sizeof(bytes) &&
	    read_constant_key(&folder->path, key, map->def.key_size, bytes)) {
		if (!rely_on(folder, map, "values"))
			return false;
		*result = xdpb_ir_constant((uintptr_t)map->lookup(map, bytes, 0));
		if (map->def.inner != NULL)
			note_inner_map(folder, result->value);
		return true;
	}

	struct xdpb_ir_operand difference;
	if (folder->tables == NULL || !xdpb_search_suits(map) ||
	    xdpb_tables_claim(folder->tables, map, "keys") < 0 ||
	    !xdpb_search_write(&folder->builder, map, key, &folder->tables->indexes, result,
	                       &difference))
		return false;
	folder->guarded = 0;
	rely_on(folder, map, NULL);
	/* So close to the program's test for NULL, this becomes one branch with it. */
	*result = xdpb_build_blend(&folder->builder,
	                           xdpb_build_nonzero_mask(&folder->builder, difference),
	                           xdpb_ir_constant(0), *result);
	return true;
}

static struct xdpb_ir_operand
look_up_in_array(struct xdpb_folder *folder, const struct xdpb_map *map, struct xdpb_ir_operand key)
{
	struct xdpb_builder *builder = &folder->builder;
	struct xdpb_ir_operand index =
		xdpb_build_load(builder, (struct xdpb_place){key, 0, 32, XDPB_IR_SPACE_STACK});
	struct xdpb_ir_operand cpu = xdpb_build_load(builder, XDPB_RUN_MEMBER(cpu));
	struct xdpb_ir_operand element = xdpb_build(
		builder, xdpb_build_with(builder, index, XDPB_IR_MUL, map->array.stride),
		XDPB_IR_ADD, xdpb_build_with(builder, cpu, XDPB_IR_MUL, map->array.cpu_stride));
	struct xdpb_ir_operand is_within = xdpb_build_with(
		builder, xdpb_build_with(builder, index, XDPB_IR_SUB, map->def.max_entries),
		XDPB_IR_ARSH, 63);

	return xdpb_build(
		builder, is_within, XDPB_IR_AND,
		xdpb_build_with(builder, element, XDPB_IR_ADD, (uintptr_t)map->array.values));
}

static uint8_t
choose_hinted_site(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_ir *tuned = folder->builder.ir;
	uint8_t site = 0;

	if (op->call->shape == NULL || !folder->mostly_finds)
		return 0;
	while (site < tuned->hinted_sites && folder->hinted[site] != op)
		site++;
	if (site == XDPB_IR_MAX_HINTED_SITES)
		return 0;
	folder->hinted[site] = op;
	tuned->hinted_sites = RTE_MAX(tuned->hinted_sites, site + 1U);
	return site + 1;
}

static void
write_lookup(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_map *map = map_of(folder, op->call);
	struct xdpb_ir_call call = *op->call;
	struct xdpb_ir_op known = *op;
	const struct xdpb_ir_operand key = call.args[call.key_arg];
	struct xdpb_ir_operand result = {0};
	bool is_written = false;

	if (map != NULL &&
	    (map->unsupported != NULL || map->def.key_size == 0 ||
	     (call.shape != NULL && !xdpb_map_type_has(map->def.type, XDPB_MAP_HASH))))
		map = NULL;
	if (map != NULL && map->array.values != NULL && key.kind == XDPB_IR_IN_STACK &&
	    key.value % sizeof(uint32_t) == 0) {
		result = look_up_in_array(folder, map, key);
		is_written = true;
	} else if (map != NULL) {
		is_written = look_up_now(folder, map, key, &result);
		call.map = map;
	}

	if (is_written && op->result != XDPB_IR_NO_VARIABLE) {
		xdpb_build_assign(&folder->builder, op->result, result);
	} else if (!is_written) {
		call.hinted_site = choose_hinted_site(folder, op);
		known.call = &call;
		xdpb_build_copy(&folder->builder, &known);
		folder->guarded = 0;
	}
	xdpb_path_apply(&folder->path, op,
	                (struct xdpb_number){result.value, 0,
	                                     is_written && result.kind == XDPB_IR_CONSTANT});
	folder->cost++;
}

static void
write_operation(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	const bool is_shared_load =
		op->code == XDPB_IR_LOAD && op->a.kind != XDPB_IR_IN_STACK &&
		(op->space == XDPB_IR_SPACE_MAP || op->space == XDPB_IR_SPACE_ANY);
	const struct xdpb_number result = is_shared_load ? load_from_table(folder, op)
	                                                 : xdpb_path_evaluate(&folder->path, op);

	if (result.is_known && result.per_cpu == 0)
		xdpb_build_assign(&folder->builder, op->result, xdpb_ir_constant(result.value));
	else
		xdpb_build_copy(&folder->builder, op);
	if (!result.is_known &&
	    (is_shared_load || op->code == XDPB_IR_CALL || op->code == XDPB_IR_ATOMIC_ADD))
		folder->guarded = 0;
	folder->cost += !result.is_known && op->space != XDPB_IR_SPACE_STACK;
	xdpb_path_apply(&folder->path, op, result);
}

void
xdpb_fold_block(struct xdpb_folder *folder, const struct xdpb_ir_block *block)
{
	folder->block = block;
	for (folder->at = 0; folder->at < block->op_count; folder->at++) {
		const struct xdpb_ir_op *op =
			&folder->linked->ir.ops.items[block->first_op + folder->at];

		folder->builder.temporaries_used = 0;
		if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP)
			write_lookup(folder, op);
		else
			write_operation(folder, op);
	}
}
