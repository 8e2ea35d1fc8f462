/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Storing in two steps, for an object that shares maps with one that is running: first in its own
 * maps, and only once it is certain to run in the others.
 */
#ifndef XDPB_MAPFILE_SCOPE_H
#define XDPB_MAPFILE_SCOPE_H

#include <xdpburst_internal.h>

#include "mapfile/entry.h"

enum xdpb_store_scope {
	XDPB_STORE_ALL,
	XDPB_STORE_OWN, /* which checks everything */
	XDPB_STORE_SHARED,
	XDPB_STORE_NOTHING, /* only checks, and creates inner maps */
};

static inline bool
xdpb_store_reaches(enum xdpb_store_scope scope, const struct xdpb_object_map *entry)
{
	return scope == XDPB_STORE_ALL ||
	       scope == (entry->is_live ? XDPB_STORE_SHARED : XDPB_STORE_OWN);
}

/* Is told of each entry once it is stored. `encoder` has made the shape's buffers of `entry`. */
typedef void (*xdpb_stored_fn)(void *context, const struct xdpb_encoder *encoder,
                               const struct xdpb_shape *shape, const struct xdpb_entry *entry);

struct xdpb_observer {
	xdpb_stored_fn stored;
	void *context;
};

/* `observer` may be NULL. */
int xdpb_mapfile_store(const struct xdpb_mapfile *file, struct xdpb_object *object,
                       enum xdpb_store_scope scope, const struct xdpb_observer *observer);

/* Messages leave out the file's name. */
int xdpb_global_store(struct xdpb_object *object, const char *name, const char *value,
                      enum xdpb_store_scope scope);

#endif
