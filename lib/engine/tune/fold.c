/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/fold.h"

#include <string.h>

#include <rte_common.h>

#include "engine/tune/index.h"
#include "engine/tune/lookups.h"
#include "map/torn.h"
#include "map/type.h"

enum {
	MAX_HEADER_OFFSET = 256
};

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
	address.is_known &= address.base == XDPB_BASE_NONE;
	/* The guards that linking has written are merged with ours. */
	for (uint32_t i = 0; address.is_known && i < arrays->count; i++)
		if (address.value == (uintptr_t)&arrays->items[i].map->writes.begun &&
		    rely_on(folder, arrays->items[i].map, NULL))
			return (struct xdpb_number){.value = arrays->items[i].writes,
			                            .is_known = true};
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

/* NULL unless the call's map is a constant here. */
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
	return is_map && xdpb_number_is_constant(number) ? (struct xdpb_map *)number.value : NULL;
}

static bool
read_constant_key(const struct xdpb_path *path, struct xdpb_ir_operand key, uint32_t size,
                  uint8_t *bytes)
{
	for (uint32_t i = 0; i < size; i++) {
		const struct xdpb_number byte = xdpb_path_stack(path, key.value + i, 1);

		if (key.kind != XDPB_IR_IN_STACK || !xdpb_number_is_constant(byte))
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

static bool
has_full_length(const struct xdpb_path *path, const struct xdpb_map *trie,
                struct xdpb_ir_operand key)
{
	uint32_t length;

	return read_constant_key(path, key, sizeof(length), (uint8_t *)&length) &&
	       length == 8 * (trie->def.key_size - sizeof(length));
}

/* Of the lookup that is being written. */
static float
found_share(const struct xdpb_folder *folder)
{
	return xdpb_lookup_shares(&folder->linked->ir, folder->shares, folder->block, folder->at)
	        .found;
}

static bool
look_up_in_index(struct xdpb_folder *folder, struct xdpb_map *map, struct xdpb_ir_operand key,
                 struct xdpb_ir_operand *result)
{
	struct xdpb_builder *builder = &folder->builder;
	struct xdpb_tables *tables = folder->tables;

	if (tables == NULL || !xdpb_index_suits(map) ||
	    (map->def.type == BPF_MAP_TYPE_LPM_TRIE && !has_full_length(&folder->path, map, key)))
		return false;

	const uint32_t count_before = tables->count;
	const int claimed = xdpb_tables_claim(tables, map, "keys");
	if (claimed < 0)
		return false;

	struct xdpb_table *table = &tables->items[claimed];
	if (!table->has_tried_index)
		table->index = xdpb_index_create(map, &tables->indexes);
	table->has_tried_index = true;
	if (table->index == NULL) {
		/* Else a write to the map would end code that does not rely on it. */
		tables->count = count_before;
		return false;
	}

	*result = table->index->write_lookup(table->index, builder, key, found_share(folder));
	folder->guarded = 0;
	rely_on(folder, map, NULL);
	return true;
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
	return look_up_in_index(folder, map, key, result);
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

/*
 * Finds or adds a lookup's site, and returns its number from 1, or 0 if there is no room. A hint or
 * a digest is right for one map only. That is NULL for a call that must check which it is.
 */
static uint8_t
choose_site(struct xdpb_lookup_site *sites, uint32_t *count, uint32_t max,
            const struct xdpb_ir_op *op, const struct xdpb_ir_call *call)
{
	uint8_t site = 0;

	while (site < *count && (sites[site].op != op || sites[site].map != call->map))
		site++;
	if (site == max)
		return 0;
	sites[site] = (struct xdpb_lookup_site){op, call->map, call->args[call->key_arg]};
	*count = RTE_MAX(*count, site + 1U);
	return site + 1;
}

/* The site that is likeliest to have had an update's key: by the key's place, or else the last. */
static uint8_t
find_digest_site(const struct xdpb_folder *folder, const struct xdpb_ir_call *update)
{
	const struct xdpb_ir_operand key = update->args[update->key_arg];
	uint8_t last = 0;
	uint8_t alike = 0;

	for (uint32_t i = 0; i < folder->builder.ir->digest_sites; i++) {
		const struct xdpb_lookup_site *site = &folder->digested[i];

		if (site->map != update->map)
			continue;
		last = (uint8_t)(i + 1);
		if (site->key.kind == key.kind && site->key.value == key.value)
			alike = last;
	}
	return alike ?: last;
}

static void
choose_hint(struct xdpb_folder *folder, const struct xdpb_ir_op *op, struct xdpb_ir_call *call)
{
	if (call->shape == NULL)
		return;
	if (call->role == XDPB_IR_CALL_UPDATE) {
		folder->updated =
			xdpb_map_type_has(call->shape->type, XDPB_MAP_LRU) ? call->map : NULL;
		call->digest_site = find_digest_site(folder, call);
		return;
	}
	call->follows_update = call->map != NULL && call->map == folder->updated;
	folder->updated = NULL;
	if (call->follows_update)
		return;

	const float found = found_share(folder);

	call->seldom_finds = found < XDPB_SELDOM_FOUND;
	if (found > XDPB_MOSTLY_FOUND)
		call->hinted_site = choose_site(folder->hinted, &folder->builder.ir->hinted_sites,
		                                XDPB_MAX_HINTED_SITES, op, call);
	else if (call->is_far)
		call->digest_site = choose_site(folder->digested, &folder->builder.ir->digest_sites,
		                                XDPB_MAX_DIGEST_SITES, op, call);
}

/* A copy of a lookup or an update, with the map and the key's place filled in if they are known. */
static struct xdpb_map *
fill_in(const struct xdpb_folder *folder, const struct xdpb_ir_op *op, struct xdpb_ir_call *call)
{
	struct xdpb_map *map = map_of(folder, op->call);

	*call = *op->call;
	if (call->role == XDPB_IR_CALL_UPDATE)
		call->shape = call->update_shape;
	if (map == NULL || map->unsupported != NULL || map->def.key_size == 0)
		return NULL;
	call->map = map;
	call->args[call->key_arg - 1] = xdpb_ir_constant((uintptr_t)map);
	if (call->role == XDPB_IR_CALL_UPDATE)
		call->shape = xdpb_ir_can_inline_update(&map->def) ? &map->def : NULL;
	else
		call->shape = xdpb_ir_can_inline(&map->def) ? &map->def : NULL;

	struct xdpb_ir_operand *key = &call->args[call->key_arg];
	*key = xdpb_path_place(&folder->path, *key, 0, map->def.key_size);
	return map;
}

/* Only here is an update inlined, since that takes much code. */
static void
write_map_call(struct xdpb_folder *folder, const struct xdpb_ir_op *op)
{
	struct xdpb_ir_call call;
	struct xdpb_map *map = fill_in(folder, op, &call);
	const struct xdpb_ir_operand key = call.args[call.key_arg];
	struct xdpb_ir_operand result = xdpb_ir_variable(op->result);
	bool is_written = false;

	xdpb_sums_note(&folder->sums, op, &folder->builder, &folder->path);
	if (call.role == XDPB_IR_CALL_LOOKUP && map != NULL) {
		is_written = map->array.values != NULL && key.kind == XDPB_IR_IN_STACK &&
		             key.value % sizeof(uint32_t) == 0;
		if (is_written)
			result = look_up_in_array(folder, map, key);
		else
			is_written = look_up_now(folder, map, key, &result);
	}
	if (!is_written) {
		struct xdpb_ir_op filled = *op;

		choose_hint(folder, op, &call);
		filled.call = &call;
		xdpb_build_copy(&folder->builder, &filled);
		folder->guarded = 0;
	} else if (op->result != XDPB_IR_NO_VARIABLE) {
		xdpb_build_assign(&folder->builder, op->result, result);
	}
	xdpb_path_apply(
		&folder->path, op,
		(struct xdpb_number){.value = result.value,
	                             .is_known = is_written && result.kind == XDPB_IR_CONSTANT});
	folder->cost++;
}

static struct xdpb_ir_op
with_known_place(struct xdpb_folder *folder, struct xdpb_ir_op op)
{
	const struct xdpb_number address = xdpb_path_operand(&folder->path, op.a);
	const uint64_t offset = address.value + (uint64_t)op.offset;

	if ((op.code != XDPB_IR_LOAD && op.code != XDPB_IR_STORE) || op.a.kind != XDPB_IR_VARIABLE)
		return op;
	if (address.base == XDPB_BASE_DATA && op.space == XDPB_IR_SPACE_PACKET &&
	    offset < MAX_HEADER_OFFSET) {
		op.a = xdpb_build_load(&folder->builder, XDPB_RUN_MEMBER(data));
		op.offset = (int16_t)offset;
		op.is_at_data = true;
		return op;
	}
	op.a = xdpb_path_place(&folder->path, op.a, op.offset, op.width / 8);
	if (op.a.kind == XDPB_IR_IN_STACK) {
		op.offset = 0;
		op.space = XDPB_IR_SPACE_STACK;
	}
	return op;
}

static void
write_operation(struct xdpb_folder *folder, const struct xdpb_ir_op *original)
{
	const struct xdpb_ir_op placed = with_known_place(folder, *original);
	const struct xdpb_ir_op *op = &placed;
	const bool is_shared_load =
		op->code == XDPB_IR_LOAD && op->a.kind != XDPB_IR_IN_STACK &&
		(op->space == XDPB_IR_SPACE_MAP || op->space == XDPB_IR_SPACE_ANY);
	const struct xdpb_number result = is_shared_load ? load_from_table(folder, op)
	                                                 : xdpb_path_evaluate(&folder->path, op);

	if (xdpb_number_is_constant(result)) {
		xdpb_build_assign(&folder->builder, op->result, xdpb_ir_constant(result.value));
	} else {
		xdpb_sums_note(&folder->sums, op, &folder->builder, &folder->path);
		xdpb_build_copy(&folder->builder, op);
	}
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
		if (op->code == XDPB_IR_CALL && (op->call->role == XDPB_IR_CALL_LOOKUP ||
		                                 op->call->role == XDPB_IR_CALL_UPDATE))
			write_map_call(folder, op);
		else
			write_operation(folder, op);
	}
}
