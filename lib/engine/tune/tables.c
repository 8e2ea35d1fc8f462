/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/tables.h"

#include <stdio.h>

#include <rte_common.h>

#include "engine/tune/index.h"
#include "engine/tune/index_bloom.h"

int
xdpb_tables_claim(struct xdpb_tables *tables, const struct xdpb_map *map, enum xdpb_map_part part,
                  const char *use)
{
	for (uint32_t i = 0; i < tables->count; i++) {
		const struct xdpb_table *table = &tables->items[i];

		if (table->map == map)
			return table->label.use != NULL && (table->part & part) == part ? (int)i
			                                                                : -1;
	}

	uint64_t writes;
	enum xdpb_map_part unwritten = XDPB_MAP_WHOLE;
	enum xdpb_map_activity activity = xdpb_map_get_activity(map, unwritten, &writes);

	/* A program writes the word of a spin lock whenever it takes it. */
	if (activity == XDPB_MAP_WRITTEN_BY_PROGRAMS || map->def.has_lock) {
		unwritten = XDPB_MAP_KEYS;
		activity = xdpb_map_get_activity(map, unwritten, &writes);
	}
	if (activity == XDPB_MAP_WRITTEN_BY_PROGRAMS || (unwritten & part) != part ||
	    tables->count == XDPB_MAX_TABLES)
		return -1;

	bool usable = activity == XDPB_MAP_SETTLED ||
	              (activity == XDPB_MAP_LATELY_WRITTEN && tables->takes_recent);
	struct xdpb_table *table = &tables->items[tables->count++];

	*table = (struct xdpb_table){
		.map = map, .writes = writes, .part = unwritten, .label.use = usable ? use : NULL};
	snprintf(table->label.map, sizeof(table->label.map), "%s", map->def.name);
	return usable ? (int)tables->count - 1 : -1;
}

static struct xdpb_table *
claim_keys(struct xdpb_tables *tables, const struct xdpb_map *map)
{
	const int claimed = xdpb_tables_claim(tables, map, XDPB_MAP_KEYS, "keys");

	return claimed >= 0 ? &tables->items[claimed] : NULL;
}

/* A new claim that has given nothing goes, or a write would end code that does not rely on it. */
static const void *
keep_claim_for(struct xdpb_tables *tables, uint32_t count_before, const void *made)
{
	if (made == NULL)
		tables->count = count_before;
	return made;
}

const struct xdpb_index *
xdpb_tables_index(struct xdpb_tables *tables, const struct xdpb_map *map, struct xdpb_map *indexed,
                  uint32_t key_size)
{
	const uint32_t count_before = tables->count;
	struct xdpb_table *table = claim_keys(tables, map);

	for (size_t i = 0; table != NULL && i < RTE_DIM(table->indexes); i++) {
		struct xdpb_table_index *tried = &table->indexes[i];

		if (tried->key_size == 0)
			*tried = (struct xdpb_table_index){
				key_size, xdpb_index_create(indexed, key_size, table->part,
			                                    &tables->indexes)};
		if (tried->key_size == key_size)
			return keep_claim_for(tables, count_before, tried->index);
	}
	return NULL;
}

const struct xdpb_index_bloom *
xdpb_tables_filter(struct xdpb_tables *tables, struct xdpb_map *map)
{
	const uint32_t count_before = tables->count;
	struct xdpb_table *table = claim_keys(tables, map);

	if (table == NULL)
		return NULL;
	table->filter = table->filter ?: xdpb_index_bloom_create(map, &tables->indexes);
	return keep_claim_for(tables, count_before, table->filter);
}

bool
xdpb_tables_take_as_near(struct xdpb_tables *tables, const struct xdpb_map *map)
{
	uint64_t writes;

	for (uint32_t i = 0; i < tables->near_count; i++)
		if (tables->near[i] == map)
			return true;
	if (tables->near_count == XDPB_MAX_TABLES || xdpb_map_prefetch_pays(map) ||
	    xdpb_map_get_activity(map, XDPB_MAP_KEYS, &writes) == XDPB_MAP_WRITTEN_BY_PROGRAMS)
		return false;
	tables->near[tables->near_count++] = map;
	return true;
}

void
xdpb_tables_guard(const struct xdpb_table *table, struct xdpb_builder *builder,
                  struct xdpb_ir_block *changed)
{
	const struct xdpb_place begun = {xdpb_ir_constant((uintptr_t)&table->map->writes.begun), 0,
	                                 64, XDPB_IR_SPACE_MAP};
	struct xdpb_ir_operand writes = xdpb_build_load(builder, begun);

	xdpb_build_last(builder)->is_harmless =
		true; /* the guards of its lifetime are never skipped */
	builder->block->weights[0] = XDPB_IR_CERTAIN;
	builder->block->guards_lifetime =
		table->map->referents != NULL || table->map->def.inner != NULL;
	xdpb_build_jump_if(builder, writes, BPF_JNE, xdpb_ir_constant(table->writes), changed);
}

enum xdpb_tables_state
xdpb_tables_check(const struct xdpb_tables *tables)
{
	enum xdpb_tables_state state = XDPB_TABLES_SAME;

	for (uint32_t i = 0; i < tables->count; i++) {
		const struct xdpb_table *table = &tables->items[i];
		uint64_t writes;
		enum xdpb_map_activity activity =
			xdpb_map_get_activity(table->map, table->part, &writes);

		if (table->label.use != NULL &&
		    (activity < XDPB_MAP_LATELY_WRITTEN || writes != table->writes))
			return XDPB_TABLES_CHANGED;
		if (table->label.use == NULL && activity == XDPB_MAP_SETTLED)
			state = XDPB_TABLES_COULD_GAIN;
	}
	for (uint32_t i = 0; i < tables->near_count; i++)
		if (xdpb_map_prefetch_pays(tables->near[i]))
			state = XDPB_TABLES_COULD_GAIN;
	return state;
}
