/* SPDX-License-Identifier: BSD-3-Clause */
/* The loop wrapper: native code that walks a burst, around the code of the regions. */
#ifndef XDPB_ENGINE_RTE_WRAPPER_H
#define XDPB_ENGINE_RTE_WRAPPER_H

#include "engine/native.h"
#include "engine/rte/region.h"

struct xdpb_wrapper_opts {
	bool prefetch;
	bool is_slice; /* tail calls lead to the target's run_slice(), if it has one */
};

/* Its functions do not use `exec`. */
struct xdpb_wrapper {
	struct xdpb_native code;
	__typeof__(((struct xdpb_exec *)NULL)->run_burst) run_burst;
	__typeof__(((struct xdpb_exec *)NULL)->run_one) run_one;
};

/* The regions must outlive it, and its `code` needs releasing after a failure too. x86-64 only. */
int xdpb_wrapper_build(struct xdpb_wrapper *wrapper, const struct xdpb_regions *regions,
                       struct xdpb_wrapper_opts opts);

#endif
