/* SPDX-License-Identifier: BSD-3-Clause */
/* What an engine is. */
#ifndef XDPB_ENGINE_BACKEND_H
#define XDPB_ENGINE_BACKEND_H

#include <stdio.h>

#include <xdpburst_internal.h>

#include "engine/ir/ir.h"

struct xdpb_sampler;

enum {
	XDPB_PREFETCH_DISTANCE = 8 /* in packets */
};

/* An engine's own structure starts with this. */
struct xdpb_generated {
	struct xdpb_exec exec; /* `features` are the caller's to set */
	uint32_t region_count;
	uint32_t native_size; /* in bytes; 0 for an interpreter */
};

struct xdpb_generate_opts {
	uint32_t disabled;            /* xdpb_disable values */
	FILE *listing;                /* takes the code as text, unless it is NULL */
	struct xdpb_sampler *sampler; /* for the llvm engine's code to call, unless it is NULL */
	bool is_tuned;                /* the engine may then change the IR */
};

struct xdpb_engine {
	const char *name;
	/* The result does not refer to the IR. */
	struct xdpb_generated *(*generate)(struct xdpb_ir *ir,
	                                   const struct xdpb_generate_opts *opts);
	void (*destroy)(struct xdpb_generated *generated);
};

extern const struct xdpb_engine xdpb_engine_rte;
extern const struct xdpb_engine xdpb_engine_rte_interp;

#endif
