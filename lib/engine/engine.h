/* SPDX-License-Identifier: BSD-3-Clause */
/* From linked instructions to a function that runs a burst: analysis, then one of the engines. */
#ifndef XDPB_ENGINE_ENGINE_H
#define XDPB_ENGINE_ENGINE_H

#include <xdpburst_internal.h>

#include "engine/compiled.h"
#include "map/map.h"
#include "object/code.h"

enum {
	XDPB_DEFAULT_LOOP_BUDGET = 1 << 25
};

struct xdpb_engine;

/* NULL is "auto". Errors: EINVAL, unknown; ENOTSUP, not available. */
const struct xdpb_engine *xdpb_engine_find(const char *name);

/* All of it must outlive the result. */
struct xdpb_compile_input {
	const struct xdpb_engine *engine;
	const struct xdpb_code *code;
	struct xdpb_map *const *maps; /* the object's, in the image's order; constants frozen */
	uint32_t map_count;
	struct xdpb_map *log;
	const uint32_t *loop_budget; /* read anew for each packet, as a relaxed atomic */
	uint32_t disabled;           /* xdpb_disable values */
	enum xdpb_auto_llvm auto_llvm;
	bool keep_code;
};

/* Errors: as xdpb_program_load(). The message names the program, but not the file. */
struct xdpb_compiled *xdpb_compile(const struct xdpb_compile_input *input);
void xdpb_compiled_free(struct xdpb_compiled *compiled);

#endif
