/* SPDX-License-Identifier: BSD-3-Clause */
/* Restoring the saved state into an object that a client loads, on ports that started without one.
 */
#ifndef XDPB_CONTROL_RESTORE_H
#define XDPB_CONTROL_RESTORE_H

#include "control/request.h"

/* Zero it to start. */
struct xdpb_first_load {
	bool is_due; /* the state has no file for any of the ports yet */
	const char *ports[XDPB_MAX_PORTS + 1];
	const char *const *reset;   /* as in struct xdpb_restore_opts */
	struct xdpb_snapshot *file; /* once it is restored */
};

/* Sets `is_due`. Returns how many CPU ids the saved object had, or 0. */
uint32_t xdpb_first_load_plan(struct xdpb_first_load *load, struct xdpb_control *control,
                              struct xdpb_port *const *ports, uint32_t port_count);

/* Fills the object from the state, the map file and the request's globals, as a start does. */
int xdpb_first_load_restore(struct xdpb_first_load *load, struct xdpb_request *request,
                            struct xdpb_program *program, const struct xdpb_mapfile *maps);

#endif
