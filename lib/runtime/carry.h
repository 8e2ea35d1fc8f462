/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Giving an object the maps of those that it is to replace. Callers hold the context's lock.
 *
 * A map that programs write becomes one map in both objects, so no write is lost however the two
 * overlap. A map that names programs, maps or destinations is copied, so that each packet runs on
 * one version only. So is a map whose size has changed: see resize.h. Constants are the new
 * object's. Nothing changes for the old objects.
 */
#ifndef XDPB_RUNTIME_CARRY_H
#define XDPB_RUNTIME_CARRY_H

#include "runtime/object.h"

struct xdpb_carry_opts {
	struct xdpb_object *const *old;
	uint32_t old_count;
	const char *const *reset; /* the names of maps that start afresh, ending in NULL */
	bool reset_all;
};

/* Whether `reset` names the map. */
bool xdpb_carry_resets(const struct xdpb_carry_opts *opts, const char *name);

/*
 * In the place of xdpb_object_create_maps().
 *
 * Errors: those of that call; EEXIST, a map cannot be carried over and is not reset.
 */
int xdpb_object_carry_maps(struct xdpb_object *object, const struct xdpb_carry_opts *opts);

#endif
