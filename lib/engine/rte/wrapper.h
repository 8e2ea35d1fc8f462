/* SPDX-License-Identifier: BSD-3-Clause */
/* The loop wrapper: native code that walks a burst and goes from region to region. */
#ifndef XDPB_ENGINE_RTE_WRAPPER_H
#define XDPB_ENGINE_RTE_WRAPPER_H

#include "engine/native.h"
#include "engine/rte/region.h"

/* Sets the two functions of `exec`. The regions must outlive them. x86-64 only. */
int xdpb_wrapper_build(struct xdpb_native *wrapper, const struct xdpb_regions *regions,
                       bool prefetch, struct xdpb_exec *exec);

#endif
