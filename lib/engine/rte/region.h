/* SPDX-License-Identifier: BSD-3-Clause */
/* A program's regions, loaded by rte_bpf. */
#ifndef XDPB_ENGINE_RTE_REGION_H
#define XDPB_ENGINE_RTE_REGION_H

#include <stdio.h>

#include "engine/rte/link.h"

/* How the regions will run. */
enum xdpb_hosting {
	XDPB_HOSTING_INTERPRETED,
	XDPB_HOSTING_CALLED, /* each as a function of native code */
	XDPB_HOSTING_LINKED,
};

/* Once it is linked, only its exits are left. */
struct xdpb_region {
	/*
	 * Native code that is known to work at any address is kept as `code` instead. Each program
	 * takes two of the process's limited number of mappings.
	 */
	struct rte_bpf *program;
	uint8_t *code;
	size_t code_size;
	struct xdpb_exits exits;
};

/* It may not move. */
struct xdpb_regions {
	struct xdpb_region *items;
	uint32_t count;
	uint32_t exit_word; /* its offset in the struct xdpb_run */
	uint32_t needs;
	const uint32_t *loop_budget;
	struct xdpb_translation translation;
	struct xdpb_linker *linker; /* NULL unless they are to be linked */
};

/*
 * Translates and loads every region. Those whose native code is too unlike what is known to be
 * linked are made to be called instead, and then none may have misplaced jumps.
 */
int xdpb_regions_build(struct xdpb_regions *regions, struct xdpb_ir *ir, enum xdpb_hosting hosting,
                       FILE *listing);

/* Frees what only making the loop wrapper needs. */
void xdpb_regions_trim(struct xdpb_regions *regions);
void xdpb_regions_release(struct xdpb_regions *regions);

#endif
