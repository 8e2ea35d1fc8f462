/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_bpf's x86 JIT sizes its jumps in passes, and stops when two passes give code of one length.
 * Rarely their layouts still differ, and the last pass then aims its jumps at the wrong bytes.
 */
#ifndef XDPB_ENGINE_RTE_JIT_CHECK_H
#define XDPB_ENGINE_RTE_JIT_CHECK_H

#include "engine/rte/registers.h"

enum xdpb_jit_finding {
	XDPB_JIT_SOUND,   /* and it refers to nothing outside itself by distance */
	XDPB_JIT_UNKNOWN, /* it is not what the JIT is known to make */
	XDPB_JIT_MISAIMED,
	XDPB_JIT_NO_MEMORY,
};

/* The program must jump only forward, and have one exit, at its end. */
enum xdpb_jit_finding xdpb_jit_check(const struct bpf_insn *insns, uint32_t insn_count,
                                     const uint8_t *code, size_t size);

/* What an instruction became, without any jump: of a branch, its comparison. */
struct xdpb_jit_span {
	uint32_t start;
	uint32_t size;
};

/*
 * Finds the span of each instruction of a region, by its index before no-ops were added. The code
 * is sound only if each has just the size that is foreseen. Where its jumps lead does not matter.
 */
enum xdpb_jit_finding xdpb_jit_locate(const struct xdpb_emitter *emitter, const uint8_t *code,
                                      size_t size, struct xdpb_jit_span *spans);

#endif
