/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bytes of the stack that may be read before they are written, a bit for each. An exposed slot
 * counts only where a load or a lookup may read it, so helpers may need more.
 */
#ifndef XDPB_ENGINE_IR_LIVE_STACK_H
#define XDPB_ENGINE_IR_LIVE_STACK_H

#include "engine/ir/ir.h"

/* Those of all blocks of a pruned IR, or NULL without memory. */
uint64_t *xdpb_live_stack_find(const struct xdpb_ir *ir, struct xdpb_arena *arena);

/* Those where a block begins. */
const uint64_t *xdpb_live_stack_at(const struct xdpb_ir *ir, const uint64_t *all,
                                   const struct xdpb_ir_block *block);

/* Whether any of them is written by a store at XDPB_IR_IN_STACK. */
bool xdpb_live_stack_meets(const struct xdpb_ir *ir, const uint64_t *live,
                           const struct xdpb_ir_op *store);

/* Drops the stores that nothing reads, unless their slots are exposed. */
void xdpb_live_stack_drop_stores(struct xdpb_ir *ir, uint64_t *all);

#endif
