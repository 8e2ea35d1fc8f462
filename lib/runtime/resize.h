/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving the entries of an object's resized maps. Callers hold the context's lock. Each call takes
 * NULL.
 *
 * The entries are copied while the old programs run, and a record of each is kept. At the switch
 * the bursts wait until what differs from those records has been copied again, so no write is lost.
 * An entry that the control plane has given to the new map stays as it is.
 */
#ifndef XDPB_RUNTIME_RESIZE_H
#define XDPB_RUNTIME_RESIZE_H

#include "runtime/object.h"

/* The first copy. Later calls only repeat its result. Errors: EEXIST, they do not fit; ENOMEM. */
int xdpb_resize_copy(struct xdpb_object *object);

/* These two go around the switch, which comes after a copy. Without a switch, nothing changes. */
void xdpb_resize_hold_bursts(struct xdpb_object *object);
void xdpb_resize_finish(struct xdpb_object *object, bool has_switched);

#endif
