/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_bpf's x86 JIT sizes each jump from where its target was in the pass before, so two jumps near
 * the short form's limit can trade sizes forever. It then either never returns, or stops with wrong
 * distances. It runs on every load, so this must be foreseen, even for the interpreter.
 */
#ifndef XDPB_ENGINE_RTE_JIT_LAYOUT_H
#define XDPB_ENGINE_RTE_JIT_LAYOUT_H

#include "engine/rte/registers.h"

/* Adds no-ops to a finished region until the JIT's passes would settle. Errors: ENOMEM, EIO. */
int xdpb_jit_steady(struct xdpb_emitter *emitter);

#endif
