/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of arrays and hashes, which may be per-CPU or hold a lock. */
#ifndef XDPB_MAP_VALUE_H
#define XDPB_MAP_VALUE_H

#include "map/bytes.h"
#include "map/map.h"

/* Whether an update's flags are valid: one of ANY, NOEXIST and EXIST, and LOCK with a lock. */
XDPB_INLINE bool
xdpb_value_flags_valid(const struct xdpb_map *map, uint64_t flags)
{
	return flags <= BPF_EXIST || (map->def.has_lock && (flags ^ BPF_F_LOCK) <= BPF_EXIST);
}

/*
 * Copy between the map and a buffer of xdpb_map_value_buffer_size(), under the value's lock if the
 * flags have BPF_F_LOCK. `stored` is the first CPU's value.
 */
void xdpb_value_read(const struct xdpb_map *map, const uint8_t *stored, uint64_t cpu_stride,
                     uint8_t *buffer, uint64_t flags);
void xdpb_value_write(const struct xdpb_map *map, uint8_t *stored, uint64_t cpu_stride,
                      const uint8_t *buffer, uint64_t flags);

/* xdpb_map_owns() for values that are `stride` apart, in a span for each CPU if per-CPU. */
bool xdpb_value_within(const struct xdpb_map *map, const struct xdpb_array_layout *layout,
                       uint64_t count, const void *address, size_t size);

#endif
