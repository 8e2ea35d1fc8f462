/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/tables.h"

#include <stdio.h>

#include "map/writes.h"

int
xdpb_tables_claim(struct xdpb_tables *tables, const struct xdpb_map *map, const char *use)
{
	for (uint32_t i = 0; i < tables->count; i++)
		if (tables->items[i].map == map)
			return tables->items[i].label.use != NULL ? (int)i : -1;

	uint64_t writes;
	enum xdpb_map_activity activity = xdpb_map_get_activity(map, &writes);

	/* A program writes the word of a spin lock whenever it takes it. */
	if (activity == XDPB_MAP_WRITTEN_BY_PROGRAMS || map->def.has_lock ||
	    tables->count == XDPB_MAX_TABLES)
		return -1;

	bool usable = activity == XDPB_MAP_SETTLED ||
	              (activity == XDPB_MAP_LATELY_WRITTEN && tables->takes_recent);
	struct xdpb_table *table = &tables->items[tables->count++];

	*table =
		(struct xdpb_table){.map = map, .writes = writes, .label.use = usable ? use : NULL};
	snprintf(table->label.map, sizeof(table->label.map), "%s", map->def.name);
	return usable ? (int)tables->count - 1 : -1;
}

void
xdpb_tables_guard(const struct xdpb_table *table, struct xdpb_builder *builder,
                  struct xdpb_ir_block *changed)
{
	const struct xdpb_place begun = {xdpb_ir_constant((uintptr_t)&table->map->writes.begun), 0,
	                                 64, XDPB_IR_SPACE_MAP};
	struct xdpb_ir_operand writes = xdpb_build_load(builder, begun);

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
		enum xdpb_map_activity activity = xdpb_map_get_activity(table->map, &writes);

		if (table->label.use != NULL &&
		    (activity < XDPB_MAP_LATELY_WRITTEN || writes != table->writes))
			return XDPB_TABLES_CHANGED;
		if (table->label.use == NULL && activity == XDPB_MAP_SETTLED)
			state = XDPB_TABLES_MORE_SETTLED;
	}
	return state;
}
