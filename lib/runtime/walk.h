/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the whole of a map, whatever its type. */
#ifndef XDPB_RUNTIME_WALK_H
#define XDPB_RUNTIME_WALK_H

#include <xdpburst/map.h>

enum xdpb_storage {
	XDPB_STORAGE_NONE,  /* event buffers, and unsupported maps */
	XDPB_STORAGE_ARRAY, /* every index has a value */
	XDPB_STORAGE_SLOTS, /* an index may be empty */
	XDPB_STORAGE_KEYED,
	XDPB_STORAGE_SEQUENCE,
	XDPB_STORAGE_BLOOM,
};

/* xdpb_map_for_each() goes by this. */
enum xdpb_storage xdpb_map_storage(const struct xdpb_map *map);

#endif
