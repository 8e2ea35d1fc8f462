/* SPDX-License-Identifier: BSD-3-Clause */
/* The lookups of a hot path in hashes and tries whose keys only the control plane writes. */
#include <rte_common.h>

#include "engine/tune/fold.h"
#include "engine/tune/index.h"
#include "engine/tune/index_bloom.h"
#include "map/contents.h"
#include "map/hash.h"
#include "map/type.h"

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

/* The bytes of the key that count. 0 for a trie's key whose length is not known, or suits no index.
 */
static uint32_t
used_size(const struct xdpb_path *path, const struct xdpb_map *map, struct xdpb_ir_operand key)
{
	uint32_t length;

	if (map->def.type != BPF_MAP_TYPE_LPM_TRIE)
		return map->def.key_size;
	if (!read_constant_key(path, key, sizeof(length), (uint8_t *)&length) || length % 8 != 0 ||
	    length / 8 < XDPB_INDEX_FIRST_BYTES ||
	    XDPB_INDEX_ADDRESS + length / 8 > map->def.key_size)
		return 0;
	return XDPB_INDEX_ADDRESS + length / 8;
}

struct xdpb_number
xdpb_fold_value_of(const struct xdpb_map_def *def)
{
	if (def == NULL || !xdpb_map_type_has(def->type, XDPB_MAP_SEARCHED) || def->inner != NULL)
		return (struct xdpb_number){0};
	return (struct xdpb_number){
		.is_known = true,
		.base = XDPB_BASE_VALUE,
		.value_size = (uint16_t)RTE_MIN(def->value_size, (uint32_t)XDPB_IR_NULL_PAGE),
	};
}

static struct xdpb_fold_result
found_at(const void *value)
{
	return (struct xdpb_fold_result){xdpb_ir_constant((uintptr_t)value),
	                                 {.value = (uintptr_t)value, .is_known = true}};
}

/* Only the table's guard, which follows, shows that the map still exists. */
static struct xdpb_ir_operand
load_inner_map(struct xdpb_builder *builder, struct xdpb_ir_operand value)
{
	struct xdpb_ir_block *done = xdpb_build_block(builder);
	const uint32_t inner = xdpb_build_temporary(builder);

	xdpb_build_assign(builder, inner, xdpb_ir_constant(0));
	xdpb_build_jump_if(builder, value, BPF_JEQ, xdpb_ir_constant(0), done);
	xdpb_build_assign(
		builder, inner,
		xdpb_build_load(builder, (struct xdpb_place){value, 0, 64, XDPB_IR_SPACE_MAP}));
	xdpb_build_join(builder, done);
	return xdpb_ir_variable(inner);
}

static bool
look_up_in_index(struct xdpb_folder *folder, struct xdpb_map *map, struct xdpb_ir_operand key,
                 struct xdpb_fold_result *result)
{
	struct xdpb_builder *builder = &folder->builder;
	struct xdpb_tables *tables = folder->tables;
	struct xdpb_map *indexed =
		map->def.type == BPF_MAP_TYPE_HASH_OF_MAPS ? xdpb_outer_hash(map) : map;

	const uint32_t size = used_size(&folder->path, indexed, key);
	const struct xdpb_index *index = tables != NULL && size != 0 && xdpb_index_suits(indexed)
	                                         ? xdpb_tables_index(tables, map, indexed, size)
	                                         : NULL;

	if (index == NULL)
		return false;
	builder->is_harmless = key.kind == XDPB_IR_IN_STACK;
	result->operand =
		index->write_lookup(index, builder, key, xdpb_fold_call_shares(folder).found);
	builder->is_harmless = false;
	if (indexed != map)
		result->operand = load_inner_map(builder, result->operand);
	result->number = xdpb_fold_value_of(&map->def);
	result->number.table = (uint8_t)(xdpb_tables_claim(tables, map, XDPB_MAP_KEYS, "keys") + 1);
	folder->guarded = 0;
	xdpb_fold_rely_on(folder, map, XDPB_MAP_KEYS, NULL);
	return true;
}

/* Of a map that is claimed. A key in shared memory may be newer than the last guard. */
static void
guard_after_key(struct xdpb_folder *folder, const struct xdpb_map *map, struct xdpb_ir_operand key)
{
	if (key.kind != XDPB_IR_IN_STACK)
		folder->guarded = 0;
	xdpb_fold_rely_on(folder, map, XDPB_MAP_KEYS, NULL);
}

static bool
wants_filter(const struct xdpb_folder *folder, const struct xdpb_map *map)
{
	return folder->tables != NULL && xdpb_fold_call_shares(folder).found < XDPB_SELDOM_FOUND &&
	       xdpb_index_bloom_suits(map);
}

/* False if there is no filter. Else it also writes the lookup, for the keys that pass. */
static bool
look_up_behind_filter(struct xdpb_folder *folder, struct xdpb_map *map, struct xdpb_ir_call call,
                      struct xdpb_fold_result *result)
{
	struct xdpb_builder *builder = &folder->builder;
	const struct xdpb_ir_operand key = call.args[call.key_arg];
	const struct xdpb_index_bloom *filter = xdpb_tables_filter(folder->tables, map);

	if (filter == NULL)
		return false;
	builder->is_harmless = key.kind == XDPB_IR_IN_STACK;

	const struct xdpb_ir_operand passes = xdpb_index_bloom_write_test(filter, builder, key);
	const uint32_t value = xdpb_build_temporary(builder);
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	builder->is_harmless = false;
	guard_after_key(folder, map, key);
	xdpb_build_assign(builder, value, xdpb_ir_constant(0));
	builder->block->weights[0] = 1;
	builder->block->weights[1] = (uint32_t)(1 / XDPB_SELDOM_FOUND);
	xdpb_build_jump_if(builder, passes, BPF_JEQ, xdpb_ir_constant(0), done);
	call.is_far = false;
	xdpb_build_assign(builder, value, xdpb_build_call(builder, &call, 64));
	xdpb_build_join(builder, done);
	folder->guarded = 0;
	*result = (struct xdpb_fold_result){xdpb_ir_variable(value), xdpb_fold_value_of(&map->def)};
	return true;
}

/* Packets with another key leave the hot path, which then knows the key's bytes. */
static void
suppose_key(struct xdpb_folder *folder, struct xdpb_ir_operand key, uint32_t size,
            const struct xdpb_key_words *usual)
{
	struct xdpb_builder *builder = &folder->builder;
	const struct xdpb_ir_operand difference =
		xdpb_index_compare_key(builder, key, 0, usual, size);

	builder->block->weights[0] = XDPB_IR_CERTAIN;
	xdpb_build_jump_if(builder, difference, BPF_JNE, xdpb_ir_constant(0),
	                   xdpb_fold_way_out(folder));
	if (key.kind != XDPB_IR_IN_STACK)
		return;
	for (uint32_t at = 0; at < size; at++)
		xdpb_path_apply(
			&folder->path,
			&(struct xdpb_ir_op){.code = XDPB_IR_STORE,
		                             .width = 8,
		                             .space = XDPB_IR_SPACE_STACK,
		                             .result = XDPB_IR_NO_VARIABLE,
		                             .a = xdpb_ir_in_stack(key.value + at),
		                             .b = xdpb_ir_constant(((const uint8_t *)usual)[at])},
			(struct xdpb_number){0});
}

/* False if a byte is known to be another, as on a path that few packets take. */
static bool
may_be_key(const struct xdpb_path *path, struct xdpb_ir_operand key, uint32_t size,
           const struct xdpb_key_words *usual)
{
	if (key.kind != XDPB_IR_IN_STACK)
		return true;
	for (uint32_t at = 0; at < size; at++) {
		const struct xdpb_number byte = xdpb_path_stack(path, key.value + at, 1);

		if (xdpb_number_is_constant(byte) && byte.value != ((const uint8_t *)usual)[at])
			return false;
	}
	return xdpb_ir_is_in_stack(path->ir, key.value, size);
}

/* Where programs write the value, its address stays unknown, lest it be taken for an array's. */
static bool
look_up_constant(struct xdpb_folder *folder, struct xdpb_map *map, const void *key,
                 struct xdpb_fold_result *result)
{
	const bool is_per_cpu = xdpb_map_has(map, XDPB_MAP_PER_CPU);
	const bool has_values =
		!is_per_cpu && xdpb_fold_rely_on(folder, map, XDPB_MAP_WHOLE, "values");

	if (!has_values && !xdpb_fold_rely_on(folder, map, XDPB_MAP_KEYS, "keys"))
		return false;

	uint8_t *value = map->lookup(map, key, 0);
	*result = found_at(value);
	if (map->def.inner != NULL)
		xdpb_fold_note_inner_map(folder, result->operand.value);
	if (has_values || value == NULL)
		return true;
	if (is_per_cpu)
		result->operand = xdpb_index_address(
			&(struct xdpb_array_layout){value, 0,
		                                    xdpb_hash_table_of(map)->values.cpu_stride},
			&folder->builder, xdpb_ir_constant(0));
	result->number = xdpb_fold_value_of(&map->def);
	return true;
}

/* Whatever is asked before a claim is asked again after it. */
bool
xdpb_fold_table_lookup(struct xdpb_folder *folder, const struct xdpb_ir_op *op,
                       const struct xdpb_ir_call *call, struct xdpb_fold_result *result)
{
	struct xdpb_map *map = (struct xdpb_map *)call->map;
	const struct xdpb_ir_operand key = call->args[call->key_arg];
	const uint32_t size = map->def.key_size;
	const struct xdpb_key_words *usual = xdpb_usual_keys_find(folder->usual_keys, op);
	uint8_t bytes[XDPB_IR_MAX_READ_SIZE];

	*result = found_at(NULL);
	if (is_empty(map))
		return xdpb_fold_rely_on(folder, map, XDPB_MAP_KEYS, "no entries") && is_empty(map);
	if (xdpb_lookup_is_pure(map) && size <= sizeof(bytes) &&
	    read_constant_key(&folder->path, key, size, bytes))
		return look_up_constant(folder, map, bytes, result);
	if (usual != NULL && may_be_key(&folder->path, key, size, usual) &&
	    look_up_constant(folder, map, usual, result)) {
		suppose_key(folder, key, size, usual);
		guard_after_key(folder, map, key);
		return true;
	}
	return wants_filter(folder, map) ? look_up_behind_filter(folder, map, *call, result)
	                                 : look_up_in_index(folder, map, key, result);
}
