/* SPDX-License-Identifier: BSD-3-Clause */
/* The elements of a hash that hold no key. */
#ifndef XDPB_MAP_HASH_POOL_H
#define XDPB_MAP_HASH_POOL_H

#include "map/hash.h"

/* Lays out the map's memory. */
int xdpb_hash_pool_init(struct xdpb_hash *hash);

/* An unused element, whose position is IN_TRANSIT. 0 if the map is full. */
uint32_t xdpb_hash_pool_get(struct xdpb_hash *hash);

void xdpb_hash_pool_put(struct xdpb_hash *hash, uint32_t number);

/* Where iteration can start. */
uint32_t xdpb_hash_pool_first(struct xdpb_hash *hash);

XDPB_INLINE bool
xdpb_hash_is_full(const struct xdpb_hash *hash)
{
	return __atomic_load_n(&hash->count, __ATOMIC_RELAXED) == hash->map.def.max_entries;
}

#endif
