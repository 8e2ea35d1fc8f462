/* SPDX-License-Identifier: BSD-3-Clause */
/* A program and the targets of its tail calls, as one. */
#ifndef XDPB_ENGINE_TUNE_LINK_H
#define XDPB_ENGINE_TUNE_LINK_H

#include "engine/tune/tables.h"

/* Zeroed but for `tables.takes_recent`, it is ready. */
struct xdpb_linked {
	struct xdpb_ir ir;
	const struct xdpb_ir *root;
	struct xdpb_tables tables;           /* the program arrays */
	XDPB_VECTOR(struct xdpb_map *) maps; /* that any of the programs uses */
};

/* Call it inside an RCU section. Errors: ENOMEM. */
int xdpb_link(const struct xdpb_ir *root, struct xdpb_linked *linked);

/* The one with a value at that address, or NULL. */
const struct xdpb_map *xdpb_linked_per_cpu_array(const struct xdpb_linked *linked,
                                                 uint64_t address);

/* Takes a half-built one. */
void xdpb_linked_release(struct xdpb_linked *linked);

#endif
