/* SPDX-License-Identifier: BSD-3-Clause */
/* Short ways to make maps and to use those with 4-byte keys and 8-byte values. */
#ifndef XDPB_TEST_MAP_FIXTURE_H
#define XDPB_TEST_MAP_FIXTURE_H

#include <errno.h>

#include "harness.h"
#include "map/map.h"

enum {
	CPUS = 3
};

#define DEF(kind, key, value, entries)                                                        \
	.name = #kind, .type = BPF_MAP_TYPE_##kind, .key_size = (key), .value_size = (value), \
	.max_entries = (entries)
#define MAKE(...) make_map(&(struct xdpb_map_def){__VA_ARGS__})

static inline struct xdpb_map *
make_map(const struct xdpb_map_def *def)
{
	struct xdpb_map *map = xdpb_map_create(def, CPUS);

	REQUIRE(map != NULL && map->unsupported == NULL);
	return map;
}

static inline int
put(struct xdpb_map *map, uint32_t key, uint64_t value, uint32_t cpu)
{
	return map->update(map, &key, &value, BPF_ANY, cpu);
}

static inline uint64_t *
find(struct xdpb_map *map, uint32_t key, uint32_t cpu)
{
	return map->lookup(map, &key, cpu);
}

static inline bool
holds(struct xdpb_map *map, uint32_t key, uint64_t value, uint32_t cpu)
{
	const uint64_t *found = find(map, key, cpu);

	return found != NULL && *found == value;
}

static inline int
store(struct xdpb_map *map, uint32_t key, uint64_t value, const void *referent)
{
	return xdpb_map_control_update(map, &key, &value, BPF_ANY, referent);
}

static inline bool
usage_is(const struct xdpb_map *map, uint64_t entries, uint64_t evictions, uint64_t refusals)
{
	struct xdpb_map_usage usage;

	return xdpb_map_get_usage(map, &usage) && usage.entries == entries &&
	       usage.evictions == evictions && usage.refusals == refusals;
}

#endif
