/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_bpf refuses loops, and its validator walks every path. So the program is cut into regions:
 * each starts at one block, has no cycle and few paths, and is an rte_bpf program of its own.
 *
 * A region takes the struct xdpb_run, whose engine_area holds the stack, then the exit word, then
 * a home for each variable. It returns the program's result, or -1 minus the index of an exit.
 */
#ifndef XDPB_ENGINE_RTE_REGION_H
#define XDPB_ENGINE_RTE_REGION_H

#include <stdio.h>

#include "engine/ir/ir.h"
#include "engine/rte/host.h"

/* An exit leads to the region with that index, or is one of these, with more in the exit word. */
enum {
	XDPB_EXIT_TAIL_CALL = UINT32_MAX,
	XDPB_EXIT_FAULT = UINT32_MAX - 1,
};

enum {
	XDPB_NO_REGION = UINT32_MAX
};

struct xdpb_region {
	/*
	 * Native code that is known to work at any address is kept as `code` instead. Each program
	 * takes two of the process's limited number of mappings.
	 */
	struct rte_bpf *program;
	uint8_t *code;
	size_t code_size;
	XDPB_VECTOR(uint32_t) exits;
	bool returns;
};

struct xdpb_regions {
	struct xdpb_region *items;
	uint32_t count;
	uint32_t exit_word; /* its offset in the struct xdpb_run */
	uint32_t needs;
	const uint32_t *loop_budget;
};

struct xdpb_partition {
	uint32_t *region_at; /* by block: the region that starts there, or XDPB_NO_REGION */
	uint32_t region_count;
};

/* A short block that ends the program. It is copied onto every edge that leads to it. */
bool xdpb_block_is_tail(const struct xdpb_ir *ir, const struct xdpb_ir_block *block);

/* Every edge that does not go forward leads to a tail or to the start of a region. */
int xdpb_partition(struct xdpb_ir *ir, struct xdpb_partition *partition);

/* Translates and loads every region. With `native`, none may have misplaced jumps. */
int xdpb_regions_build(struct xdpb_regions *regions, struct xdpb_ir *ir, bool native,
                       FILE *listing);
void xdpb_regions_release(struct xdpb_regions *regions);

void xdpb_region_list(FILE *listing, uint32_t index, const struct xdpb_region *region,
                      const struct bpf_insn *insns, uint32_t count);

#endif
