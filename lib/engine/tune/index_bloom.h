/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A Bloom filter of the keys that a hash has now, for a lookup that seldom finds one, as in a
 * blocklist. It is a fraction of the buckets' size, and a miss takes one load from it.
 */
#ifndef XDPB_ENGINE_TUNE_INDEX_BLOOM_H
#define XDPB_ENGINE_TUNE_INDEX_BLOOM_H

#include "engine/ir/builder.h"

struct xdpb_index_bloom;

/* Whether the map's type, key and number of entries call for one, for now. */
bool xdpb_index_bloom_suits(const struct xdpb_map *map);

/* NULL if none can be made. */
const struct xdpb_index_bloom *xdpb_index_bloom_create(struct xdpb_map *map,
                                                       struct xdpb_arena *arena);

/* Gives 0 for about 99 in 100 of the keys that are not there, and 1 for all others. */
struct xdpb_ir_operand xdpb_index_bloom_write_test(const struct xdpb_index_bloom *filter,
                                                   struct xdpb_builder *builder,
                                                   struct xdpb_ir_operand key);

#endif
