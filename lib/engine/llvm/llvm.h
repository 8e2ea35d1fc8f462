/* SPDX-License-Identifier: BSD-3-Clause */
/* The optimising engine, also in two steps so that the slow one can run in another thread. */
#ifndef XDPB_ENGINE_LLVM_LLVM_H
#define XDPB_ENGINE_LLVM_LLVM_H

#include "engine/backend.h"

enum {
	/* Past this many operations, LLVM takes long or, told to hurry, is no better than rte. */
	XDPB_LLVM_MAX_OPTIMISED = 40000
};

extern const struct xdpb_engine xdpb_engine_llvm;

/* The first step does not load LLVM. The engine's destroy() takes the result of either. */
struct xdpb_generated *xdpb_llvm_prepare(struct xdpb_ir *ir, uint32_t disabled);
int xdpb_llvm_finish(struct xdpb_generated *generated, FILE *listing);

#endif
