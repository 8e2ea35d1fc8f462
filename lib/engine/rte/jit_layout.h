/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_bpf's x86 JIT sizes each jump from where its target was in the pass before, so two jumps near
 * the short form's limit can trade sizes forever. It then either never returns, or stops with wrong
 * distances. It runs on every load, so this must be foreseen, even for the interpreter.
 */
#ifndef XDPB_ENGINE_RTE_JIT_LAYOUT_H
#define XDPB_ENGINE_RTE_JIT_LAYOUT_H

#include "engine/rte/registers.h"

/* The sizes of an instruction's native code: some bytes, perhaps a jump, and some more bytes. */
struct xdpb_jit_shape {
	uint8_t before;
	bool jumps;
	uint8_t after;
};

struct xdpb_jit_shape xdpb_jit_shape_of(const struct xdpb_emitter *emitter, uint32_t at);

/* Whether xdpb_jit_steady() has added the instruction. */
bool xdpb_jit_is_no_op(const struct bpf_insn *insn);

/* Adds no-ops to a finished region until the JIT's passes would settle. Errors: ENOMEM, EIO. */
int xdpb_jit_steady(struct xdpb_emitter *emitter);

#endif
