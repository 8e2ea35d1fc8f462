/* SPDX-License-Identifier: BSD-3-Clause */
/* A program's slice in a form that is translated like any program. */
#ifndef XDPB_ENGINE_RTE_SLICE_H
#define XDPB_ENGINE_RTE_SLICE_H

#include "engine/ir/ir.h"

/*
 * Its lookups call the functions of look_ahead.h. `slice` has no blocks if there is nothing to look
 * ahead for, and needs releasing after a failure too. Errors: ENOMEM.
 */
int xdpb_rte_slice(const struct xdpb_ir *ir, struct xdpb_ir *slice);

/* Notes in the program's report which lookups the slice prefetches. */
void xdpb_rte_slice_report(const struct xdpb_ir *slice);

#endif
