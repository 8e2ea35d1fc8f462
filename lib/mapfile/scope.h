/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Storing in two steps, for an object that shares maps with one that is running: first in its own
 * maps, and only once it is certain to run in the others.
 */
#ifndef XDPB_MAPFILE_SCOPE_H
#define XDPB_MAPFILE_SCOPE_H

#include <xdpburst_internal.h>

#include "runtime/runtime.h"

enum xdpb_store_scope {
	XDPB_STORE_ALL,
	XDPB_STORE_OWN, /* which checks everything */
	XDPB_STORE_SHARED,
};

static inline bool
xdpb_store_reaches(enum xdpb_store_scope scope, const struct xdpb_map *map)
{
	return scope == XDPB_STORE_ALL || (scope == XDPB_STORE_SHARED) == xdpb_map_is_shared(map);
}

int xdpb_mapfile_store(const struct xdpb_mapfile *file, struct xdpb_object *object,
                       enum xdpb_store_scope scope);

/* Messages leave out the file's name. */
int xdpb_global_store(struct xdpb_object *object, const char *name, const char *value,
                      enum xdpb_store_scope scope);

#endif
