/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One region of a translation as a complete rte_bpf program. It takes the struct xdpb_run, and
 * returns the program's result, or -1 minus the index of an exit. Between regions every variable
 * is in its home.
 */
#ifndef XDPB_ENGINE_RTE_BYTECODE_H
#define XDPB_ENGINE_RTE_BYTECODE_H

#include "engine/rte/translate.h"

/* An exit leads to the region with that index, or is XDPB_EXIT_TAIL_CALL or XDPB_EXIT_FAULT. */
struct xdpb_exits {
	XDPB_VECTOR(uint32_t) targets;
	bool returns;
};

/* Ready for any number of regions once the first three are set. */
struct xdpb_bytecode {
	const struct xdpb_translation *translation;
	const struct xdpb_partition *partition;
	uint32_t *positions; /* by piece: where its instructions and its branch start; at first 0 */

	struct xdpb_emitter emitter; /* the result is its `insns` and `symbols` */
	XDPB_VECTOR(uint32_t) pieces;

	struct xdpb_exits *exits;
	XDPB_VECTOR(uint32_t) blocks;
	XDPB_VECTOR(uint32_t) exit_positions;
	XDPB_VECTOR(uint32_t) exit_pieces;
	XDPB_VECTOR(struct xdpb_jump) jumps;
};

/* Of the region that starts at the block. Errors: ENOMEM. */
int xdpb_bytecode_write(struct xdpb_bytecode *bytecode, uint32_t start, struct xdpb_exits *exits);
void xdpb_bytecode_release(struct xdpb_bytecode *bytecode);

#endif
