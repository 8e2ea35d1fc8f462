/* SPDX-License-Identifier: BSD-3-Clause */
/* A region as text, in the notation of LLVM's BPF assembler. */
#ifndef XDPB_ENGINE_RTE_LISTING_H
#define XDPB_ENGINE_RTE_LISTING_H

#include <stdio.h>

#include "engine/rte/bytecode.h"

void xdpb_region_list(FILE *listing, uint32_t index, const struct xdpb_exits *exits,
                      const struct bpf_insn *insns, uint32_t count);

#endif
