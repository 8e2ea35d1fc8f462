/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/tables.h"

#include <stdio.h>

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

const struct xdpb_table *
xdpb_tables_index(struct xdpb_tables *tables, const struct xdpb_map *map, struct xdpb_map *indexed)
{
	const uint32_t count_before = tables->count;
	const int claimed = xdpb_tables_claim(tables, map, XDPB_MAP_KEYS, "keys");

	if (claimed < 0)
		return NULL;

	struct xdpb_table *table = &tables->items[claimed];
	if (!table->has_tried_index)
		table->index = xdpb_index_create(indexed, table->part, &tables->indexes);
	table->has_tried_index = true;
	if (table->index != NULL)
		return table;
	/* Else a write to the map would end code that does not rely on it. */
	tables->count = count_before;
	return NULL;
}

const struct xdpb_index_bloom *
xdpb_tables_filter(struct xdpb_tables *tables, struct xdpb_map *map)
{
	const uint32_t count_before = tables->count;
	const int claimed = xdpb_tables_claim(tables, map, XDPB_MAP_KEYS, "keys");

	if (claimed < 0)
		return NULL;

	struct xdpb_table *table = &tables->items[claimed];
	if (table->filter == NULL)
		table->filter = xdpb_index_bloom_create(map, &tables->indexes);
	if (table->filter == NULL)
		tables->count = count_before;
	return table->filter;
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
