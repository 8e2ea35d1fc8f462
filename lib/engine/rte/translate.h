/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The whole program in rte_bpf's instructions, with one choice of registers across all regions.
 *
 * r6 points to the struct xdpb_run, whose engine_area holds the stack, then the exit word, then a
 * home for each variable.
 */
#ifndef XDPB_ENGINE_RTE_TRANSLATE_H
#define XDPB_ENGINE_RTE_TRANSLATE_H

#include "engine/rte/partition.h"
#include "engine/rte/registers.h"

/* In place of a piece or a region: how the program ends. */
enum {
	XDPB_EXIT_TAIL_CALL = UINT32_MAX, /* to the struct xdpb_exec in the exit word */
	XDPB_EXIT_FAULT = UINT32_MAX - 1, /* at the struct xdpb_site in the exit word */
	XDPB_EXIT_RETURN = UINT32_MAX - 2 /* with the result in r0 */
};

enum {
	XDPB_NO_PIECE = 0 /* nothing leads to the entry */
};

/* A block, or the code on an edge: a tail, or what puts the registers as a block expects them. */
struct xdpb_piece {
	struct xdpb_registers registers; /* on entry to a block */
	uint32_t first_insn;
	uint32_t insn_count;    /* without jumps; 0 and no `next` for a tail's own block */
	struct bpf_insn branch; /* to next[1], if there is one */
	uint32_t next[2];
};

struct xdpb_translation {
	struct xdpb_emitter emitter;
	XDPB_VECTOR(struct xdpb_piece) pieces; /* the blocks by id, then the edges */
	uint32_t block_count;
};

static inline bool
xdpb_is_exit(uint32_t next)
{
	return next >= XDPB_EXIT_RETURN;
}

static inline bool
xdpb_is_edge(const struct xdpb_translation *translation, uint32_t next)
{
	return next >= translation->block_count && !xdpb_is_exit(next);
}

/* Whether the offsets of bytecode reach all of its stack and variables. */
bool xdpb_translation_fits(const struct xdpb_ir *ir);

/* Errors: ENOMEM, and E2BIG if it does not fit. It needs releasing after those too. */
int xdpb_translate(struct xdpb_translation *translation, struct xdpb_ir *ir,
                   const struct xdpb_partition *partition);
void xdpb_translation_release(struct xdpb_translation *translation);

#endif
