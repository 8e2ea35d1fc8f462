/* SPDX-License-Identifier: BSD-3-Clause */
/* From linked instructions to a function that runs a burst: analysis, then one of the engines. */
#ifndef XDPB_ENGINE_ENGINE_H
#define XDPB_ENGINE_ENGINE_H

#include <xdpburst_internal.h>

#include "helper/helper.h"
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
	uint32_t loop_budget;
	uint32_t disabled; /* xdpb_disable values */
	enum xdpb_auto_llvm auto_llvm;
	bool keep_code;
};

/* A call of bpf_map_lookup_elem(). */
struct xdpb_lookup {
	struct xdpb_site place;
	const struct xdpb_map *map; /* NULL unless it is known at load */
	bool always_inlined;
	bool inlined_by_llvm;
	bool prefetched_by_llvm;
};

/* A compiled program, and what it can reach. */
struct xdpb_compiled {
	const struct xdpb_exec *exec;
	const char *engine_name; /* atomic: "auto" changes it when it swaps */
	const char *code;        /* as text, if it was asked for */
	struct xdpb_scope scope;
	const struct xdpb_helper *const *helpers;
	uint32_t helper_count;
	struct xdpb_site *sites; /* the guards first, then loops and helpers that can abort */
	uint32_t site_count;
	uint32_t guard_count;
	uint32_t proven_count; /* accesses and arguments that need no guard */
	struct xdpb_lookup *lookups;
	uint32_t lookup_count;
	uint32_t region_count; /* rte_bpf programs */
};

/* Errors: as xdpb_program_load(). The message names the program, but not the file. */
struct xdpb_compiled *xdpb_compile(const struct xdpb_compile_input *input);
void xdpb_compiled_free(struct xdpb_compiled *compiled);

#endif
