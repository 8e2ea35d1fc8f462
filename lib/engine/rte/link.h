/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joins the regions' native code into one stretch. Each piece is taken from the first region that
 * has it, without what is there only for the validator, and without the regions' entries and exits.
 * Those store and load the same registers, so variables stay in place, also round a loop.
 */
#ifndef XDPB_ENGINE_RTE_LINK_H
#define XDPB_ENGINE_RTE_LINK_H

#include "engine/rte/assembler.h"
#include "engine/rte/bytecode.h"
#include "engine/rte/jit_check.h"

/* Where the program goes when it ends. */
struct xdpb_exit_labels {
	uint32_t tail_call;
	uint32_t fault;
	uint32_t done; /* with the result in rax */
};

/* The translation must outlive it. Errors: ENOMEM. */
struct xdpb_linker *xdpb_linker_create(const struct xdpb_translation *translation);

/* Takes NULL. */
void xdpb_linker_destroy(struct xdpb_linker *linker);

/* Keeps what it needs of a region's native code. Anything but XDPB_JIT_SOUND ends its use. */
enum xdpb_jit_finding xdpb_linker_add(struct xdpb_linker *linker,
                                      const struct xdpb_bytecode *bytecode, const uint8_t *code,
                                      size_t size);

/*
 * Writes the program, once all regions are added. It needs the struct xdpb_run in rbx and the stack
 * aligned for calls, and keeps only rbx, rbp and r12. Errors: ENOMEM.
 */
int xdpb_linker_finish(struct xdpb_linker *linker, struct xdpb_assembler *assembler,
                       struct xdpb_exit_labels exits);

#endif
