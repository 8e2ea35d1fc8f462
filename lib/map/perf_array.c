/* SPDX-License-Identifier: BSD-3-Clause */
/* PERF_EVENT_ARRAY, as it is once a reader has opened a buffer on every CPU. */
#include <rte_common.h>

#include "map/ring.h"
#include "map/type.h"

enum {
	BUFFER_SIZE = 1 << 20
};

static struct xdpb_ring *
ring_of(const struct xdpb_map *map, uint32_t slot)
{
	return &((const struct xdpb_ring_map *)map)->rings[slot];
}

int
xdpb_perf_reserve(struct xdpb_map *map, uint32_t slot, uint32_t cpu, uint64_t size, void **sample)
{
	if (slot >= map->def.max_entries)
		return -E2BIG;
	if (slot != cpu)
		return -EOPNOTSUPP;
	*sample = xdpb_ring_reserve(ring_of(map, slot), size);
	return *sample != NULL ? 0 : -ENOSPC;
}

void
xdpb_perf_commit(struct xdpb_map *map, uint32_t slot, void *sample)
{
	xdpb_ring_commit(ring_of(map, slot), sample, false);
}

static int
perf_init(struct xdpb_map *map)
{
	return xdpb_ring_map_init(map, RTE_MIN(map->def.max_entries, map->cpus), BUFFER_SIZE);
}

const struct xdpb_map_ops xdpb_perf_array_ops = {
	.size = sizeof(struct xdpb_ring_map),
	.init = perf_init,
	.next_key = xdpb_map_next_index,
};
