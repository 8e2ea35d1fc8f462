/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Devmap and cpumap entries whose port or CPU is absent. They wait in the state's header, as
 *
 *     {MAP: {KEY: {"entry": TEXT, "port": NAME}}}
 *
 * until it is back, or until their key is given to another entry or deleted. All the entries of an
 * XSKMAP pass through here, since sockets are made after the restore. They are saved as the fact
 * "sockets", which has the same form, so that the map file fits any application.
 */
#ifndef XDPB_STATE_ABSENT_H
#define XDPB_STATE_ABSENT_H

#include "mapfile/entry.h"
#include "state/files.h"

bool xdpb_absent_applies(const struct xdpb_map *map);

/*
 * Gives the devmap entry in the shape's buffers the present ifindex of `port`. With NULL for that,
 * it keeps its own. False if the port, or a cpumap entry's CPU, is absent.
 */
bool xdpb_absent_resolve(const struct xdpb_statefile *state, const struct xdpb_restore_opts *opts,
                         const struct xdpb_shape *shape, const char *port);

/* These are for the key in the shape's buffer. Errors: ENOMEM. */
int xdpb_absent_add(json_t *absent, const struct xdpb_shape *shape, struct xdpb_json entry,
                    const char *port);
void xdpb_absent_forget(json_t *absent, const struct xdpb_shape *shape);

/* The fact "sockets". NULL if memory runs out. */
json_t *xdpb_absent_sockets(const struct xdpb_object *object);

/*
 * Stores the entries that can be now, and warns of the others: those of XSKMAPs if `opts` is NULL,
 * and otherwise the rest. Returns whether the file's list has changed.
 */
bool xdpb_absent_retry(struct xdpb_snapshot *file, const struct xdpb_restore_opts *opts);

#endif
