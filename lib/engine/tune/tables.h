/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The maps whose contents a piece of code relies on.
 *
 * A table may belong to a program that the code reaches through an earlier table, and lives only
 * while that one is unchanged. So they are looked at in order, and inside an RCU section.
 */
#ifndef XDPB_ENGINE_TUNE_TABLES_H
#define XDPB_ENGINE_TUNE_TABLES_H

#include "engine/compiled.h"
#include "engine/ir/builder.h"
#include "map/writes.h"

struct xdpb_table {
	const struct xdpb_map *map;
	uint64_t writes;
	enum xdpb_map_part part; /* that no program wrote when it was claimed */
	/* For keys of each size, as a trie of IPv4 and IPv6 gets. All say the same of the values.
	 */
	struct xdpb_table_index {
		uint32_t key_size; /* 0 until one is tried */
		const struct xdpb_index *index;
	} indexes[2];
	const struct xdpb_index_bloom *filter;
	struct xdpb_table_label label; /* without a `use` if the code had to do without the map */
};

struct xdpb_tables {
	struct xdpb_table items[XDPB_MAX_TABLES];
	uint32_t count;
	/* Maps that look-ahead leaves out while they are small. They live while no table has
	 * changed. */
	const struct xdpb_map *near[XDPB_MAX_TABLES];
	uint32_t near_count;
	struct xdpb_arena indexes; /* that the code reads in the tables' place */
	bool takes_recent;         /* a map that was lately written will do */
};

/*
 * Lets the code rely on what is read from that part of the map from now on, behind
 * xdpb_tables_guard().
 *
 * @return The table's index, or -1 if programs or a busy control plane write the map.
 */
int xdpb_tables_claim(struct xdpb_tables *tables, const struct xdpb_map *map,
                      enum xdpb_map_part part, const char *use);

/*
 * These claim the map's keys, and make an index or a filter of them once. NULL if they cannot.
 * `indexed` is the map, or the hash that holds its inner maps. See xdpb_index_create() for
 * `key_size`.
 */
const struct xdpb_index *xdpb_tables_index(struct xdpb_tables *tables, const struct xdpb_map *map,
                                           struct xdpb_map *indexed, uint32_t key_size);
const struct xdpb_index_bloom *xdpb_tables_filter(struct xdpb_tables *tables, struct xdpb_map *map);

/* Whether the map is small, and only control can add to it. It is then watched for growth. */
bool xdpb_tables_take_as_near(struct xdpb_tables *tables, const struct xdpb_map *map);

/* Jumps to `changed` unless the table is as it was when it was claimed. */
void xdpb_tables_guard(const struct xdpb_table *table, struct xdpb_builder *builder,
                       struct xdpb_ir_block *changed);

enum xdpb_tables_state {
	XDPB_TABLES_SAME,
	/* One that the code did without could now be claimed, or a near one has grown. */
	XDPB_TABLES_COULD_GAIN,
	XDPB_TABLES_CHANGED, /* a guard fails */
};

enum xdpb_tables_state xdpb_tables_check(const struct xdpb_tables *tables);

#endif
