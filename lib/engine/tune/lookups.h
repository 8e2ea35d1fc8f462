/* SPDX-License-Identifier: BSD-3-Clause */
/* What a profile tells of a program's lookups: how often they find their keys. */
#ifndef XDPB_ENGINE_TUNE_LOOKUPS_H
#define XDPB_ENGINE_TUNE_LOOKUPS_H

#include "engine/ir/ir.h"

/* As shares of the keys that are looked up. Past either, a lookup gets other code. */
#define XDPB_SELDOM_FOUND 0.03F
#define XDPB_MOSTLY_FOUND 0.8F

/* Whether it is a search that leaves no trace, unlike one in an LRU. */
static inline bool
xdpb_lookup_is_pure(const struct xdpb_map *map)
{
	const uint32_t type = map->def.type;

	return map->unsupported == NULL &&
	       (type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_PERCPU_HASH ||
	        type == BPF_MAP_TYPE_HASH_OF_MAPS || type == BPF_MAP_TYPE_LPM_TRIE);
}

struct xdpb_lookup_shares {
	float made;  /* for each packet */
	float found; /* of those; one half if that is not known */
};

/* For the block's operation `at`. `shares` may be NULL. */
struct xdpb_lookup_shares xdpb_lookup_shares(const struct xdpb_ir *ir, const float *shares,
                                             const struct xdpb_ir_block *block, uint32_t at);

/* A session table that fills changes this, although every packet stays on the hot paths. */
enum xdpb_lookups_fit {
	XDPB_LOOKUPS_FIT,
	XDPB_LOOKUPS_COULD_GAIN, /* a common one now finds most keys, or few */
	XDPB_LOOKUPS_MISFIT,     /* one that was tuned for that no longer does */
};

enum xdpb_lookups_fit xdpb_lookups_fit(const struct xdpb_ir *ir, const float *tuned_for,
                                       const float *now);

#endif
