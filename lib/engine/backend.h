/* SPDX-License-Identifier: BSD-3-Clause */
/* What an engine is. */
#ifndef XDPB_ENGINE_BACKEND_H
#define XDPB_ENGINE_BACKEND_H

#include <xdpburst/object.h>

#include "engine/engine.h"
#include "engine/ir/ir.h"

enum {
	XDPB_PREFETCH_DISTANCE = 8 /* in packets */
};

/* An engine's own structure starts with this. */
struct xdpb_generated {
	struct xdpb_exec exec; /* `features` are the caller's to set */
	uint32_t region_count;
};

struct xdpb_engine {
	const char *name;
	/* `disabled` holds xdpb_disable values. The result does not refer to the IR. */
	struct xdpb_generated *(*generate)(struct xdpb_ir *ir, uint32_t disabled);
	void (*destroy)(struct xdpb_generated *generated);
};

extern const struct xdpb_engine xdpb_engine_rte;
extern const struct xdpb_engine xdpb_engine_rte_interp;

#endif
