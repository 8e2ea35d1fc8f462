/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lookups in a small table, compiled for the keys that it has. None of them branches, since traffic
 * may take the entries in any order.
 */
#ifndef XDPB_ENGINE_TUNE_SEARCH_H
#define XDPB_ENGINE_TUNE_SEARCH_H

#include "engine/ir/builder.h"

/* Whether the map's type, key and number of entries allow it, for now. */
bool xdpb_search_suits(const struct xdpb_map *map);

/*
 * Writes the lookup, which may keep an index in `lasting`. It reads only memory that lives as long
 * as the map, and its result holds only if the map's guard passes afterwards. The key is missing
 * unless `difference` is 0. If that cannot be done,
 * it writes nothing and gives false.
 */
bool xdpb_search_write(struct xdpb_builder *builder, struct xdpb_map *map,
                       struct xdpb_ir_operand key, struct xdpb_arena *lasting,
                       struct xdpb_ir_operand *result, struct xdpb_ir_operand *difference);

#endif
