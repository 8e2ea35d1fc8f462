/* SPDX-License-Identifier: BSD-3-Clause */
/* What the rte engine changes in a program for speed, where LLVM would do it by itself. */
#ifndef XDPB_ENGINE_RTE_REWRITE_H
#define XDPB_ENGINE_RTE_REWRITE_H

#include "engine/ir/ir.h"

/*
 * `copy` reads the frame in the pieces in which it has just written it. With `hints`, its first far
 * lookups in hashes have hinted sites, and try the elements in xdpb_run.elements. It shares the
 * reports of `ir`, and is the caller's to release in any case. Errors: ENOMEM.
 */
int xdpb_rte_rewrite(const struct xdpb_ir *ir, bool hints, struct xdpb_ir *copy);

#endif
