/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * "@state", the first member of a state file:
 *
 *     version          2. A file of version 1 has no header.
 *     id, replaces     of this save and the one before it
 *     cpus, clock      how many CPU ids the object had; see times.h
 *     ports            {NAME: IFINDEX}, for the devmaps
 *     maps             {NAME: SHAPE}
 *     given, kept      as in struct xdpb_snapshot
 *
 * and the facts, which a commit in the journal may change:
 *
 *     object, digest, program, loaded, runs_on, settings, absent, sockets
 *
 * A shape has "key_size", "value_size" and "per_cpu" where entries are raw, "variables" for a
 * section, and "slots", {KEY: NAME}, for those that the source fills.
 */
#ifndef XDPB_STATE_HEADER_H
#define XDPB_STATE_HEADER_H

#include "state/files.h"

#define XDPB_HEADER_MEMBER "@state"
#define XDPB_BASE_MEMBER "@maps"
#define XDPB_CLOCK_MEMBER "@clock"

enum {
	XDPB_STATE_VERSION = 2
};

/* These give NULL if memory runs out. */

json_t *xdpb_header_ports(const struct xdpb_statefile *state);
json_t *xdpb_header_digest(const struct xdpb_object *object);
json_t *xdpb_header_shape(const struct xdpb_object *object, const struct xdpb_map *map);

/* Of the maps that a save would write. */
json_t *xdpb_header_shapes(const struct xdpb_object *object);

/* It refers to the file's and the object's own values. */
json_t *xdpb_header_facts(const struct xdpb_snapshot *file);

/* All but "id", "replaces" and "kept", which a copy in another place must not have. */
json_t *xdpb_header_make(const struct xdpb_snapshot *file);

/* Whether entries that were saved with this shape can be meant for the map. Errors: EINVAL. */
int xdpb_header_check_shape(const json_t *saved, const struct xdpb_object *object,
                            const struct xdpb_map *map);

#endif
