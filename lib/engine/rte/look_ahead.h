/* SPDX-License-Identifier: BSD-3-Clause */
/* Prefetches the map entries that a burst will need, by running the program's slice over it. */
#ifndef XDPB_ENGINE_RTE_LOOK_AHEAD_H
#define XDPB_ENGINE_RTE_LOOK_AHEAD_H

#include "engine/look.h"
#include "engine/rte/wrapper.h"

enum {
	XDPB_SLICE_STOP = 1 /* no value has this address */
};

void xdpb_look_ahead(const struct xdpb_wrapper *slice, enum xdpb_look look, struct xdpb_run *run,
                     struct rte_mbuf *const *mbufs, uint32_t count);

/*
 * What the slice calls in place of lookups. None counts as a use of an entry, and any may be
 * wrong. The last two give XDPB_SLICE_STOP if the packet's slice is to end. A `site` is a call's
 * `hinted_site`. Without `needs_value`, a map that fits the caches is not read.
 */
uint64_t xdpb_slice_peek(struct xdpb_run *run, struct xdpb_map *map, const void *key);
uint64_t xdpb_slice_fetch(struct xdpb_run *run, struct xdpb_map *map, const void *key,
                          uint64_t site, uint64_t needs_value);
uint64_t xdpb_slice_fetch_element(struct xdpb_run *run, const void *element);

#endif
