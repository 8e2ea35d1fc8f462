/* SPDX-License-Identifier: BSD-3-Clause */
/* The optimising engine, also in two steps so that the slow one can run in another thread. */
#ifndef XDPB_ENGINE_LLVM_LLVM_H
#define XDPB_ENGINE_LLVM_LLVM_H

#include "engine/backend.h"

/* Whether LLVM would take very long or, told to optimise less, be no better than rte. */
bool xdpb_llvm_is_huge(const struct xdpb_ir *ir);

/* Whether it would take long even so. Only calls expand a program of a usual length that far. */
bool xdpb_llvm_takes_long(const struct xdpb_ir *ir);

extern const struct xdpb_engine xdpb_engine_llvm;

/* The first step does not need LLVM. The engine's destroy() takes the result of either. */
struct xdpb_generated *xdpb_llvm_prepare(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts);

/* `cancel` and `cpu_ns` are as in struct xdpb_job. */
int xdpb_llvm_finish(struct xdpb_generated *generated, FILE *listing, int cancel, uint64_t *cpu_ns);

#endif
