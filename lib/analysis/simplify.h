/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Before ISA v3, compilers extend a 32-bit number by shifting it up and down again. As one move
 * that is faster, and keeps the number linked to its copies.
 */
#ifndef XDPB_ANALYSIS_SIMPLIFY_H
#define XDPB_ANALYSIS_SIMPLIFY_H

#include "analysis/isa.h"

/*
 * Gives what to run in the place of the instruction `at` in a block of `count` slots. It must be
 * called for the whole block, in order.
 *
 * @return The slots that `simple` stands for.
 */
uint32_t xdpb_simplify(const struct bpf_insn *block, uint32_t count, uint32_t at,
                       struct bpf_insn *simple);

#endif
