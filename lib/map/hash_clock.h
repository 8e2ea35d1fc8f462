/* SPDX-License-Identifier: BSD-3-Clause */
/* The victims of an LRU hash. */
#ifndef XDPB_MAP_HASH_CLOCK_H
#define XDPB_MAP_HASH_CLOCK_H

#include "map/hash.h"

/*
 * Takes the LRU's next victim out of its bucket, for a new key in the `locked` one, and returns its
 * element. 0 if the map is no longer full.
 */
uint32_t xdpb_hash_evict(struct xdpb_hash *hash, struct xdpb_bucket *locked,
                         struct xdpb_hash_writer *writer);

#endif
