/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An object that takes over the maps of those that it is to replace.
 *
 * A map that programs write becomes one map in both objects, so no write is lost however the two
 * overlap. A map that names programs, maps or destinations is written only by the control plane,
 * and its names mean something else in the heir: its entries are copied. Constants are the heir's.
 * Nothing changes for a predecessor, and closing the heir undoes the sharing.
 */
#ifndef XDPB_RUNTIME_INHERIT_H
#define XDPB_RUNTIME_INHERIT_H

#include "runtime/runtime.h"

enum xdpb_fate {
	XDPB_FATE_CREATED, /* no predecessor has it */
	XDPB_FATE_CARRIED,
	XDPB_FATE_RESET,
};

struct xdpb_legacy {
	struct xdpb_object *const *predecessors; /* which all have the heir's number of CPUs */
	uint32_t predecessor_count;
	const char *const *reset; /* the names of maps that start afresh, ending in NULL */
	bool reset_all;
};

/*
 * The engine is by default the first predecessor's.
 *
 * Errors: those of xdpb_object_open(); EEXIST, a map cannot be carried over and is not reset.
 */
struct xdpb_object *xdpb_object_open_heir(const char *name, const void *bytes, size_t length,
                                          const struct xdpb_object_opts *opts,
                                          const struct xdpb_legacy *legacy);

/* What becomes of one of the heir's maps. */
enum xdpb_fate xdpb_legacy_fate(const struct xdpb_legacy *legacy, const struct xdpb_object *heir,
                                uint32_t index);

/* The two steps of opening: once the heir's maps exist, and once they have their initial values. */
int xdpb_legacy_share(const struct xdpb_legacy *legacy, struct xdpb_object *heir);
int xdpb_legacy_copy(const struct xdpb_legacy *legacy, struct xdpb_object *heir);

#endif
