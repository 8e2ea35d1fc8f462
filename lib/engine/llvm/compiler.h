/* SPDX-License-Identifier: BSD-3-Clause */
/* From a module's text to native code for this CPU. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_H
#define XDPB_ENGINE_LLVM_COMPILER_H

#include <stdio.h>

#include "helper/run.h"

struct xdpb_llvm_source {
	char *text;
	const char *name;
	bool needs_run_one;
	bool is_huge; /* spare the passes whose time grows faster than the program */
};

struct xdpb_llvm_code;

/* Sets the functions of `exec`. `listing` takes the assembly, unless it is NULL. */
struct xdpb_llvm_code *xdpb_llvm_compile(const struct xdpb_llvm_source *source, FILE *listing,
                                         struct xdpb_exec *exec);

/* Takes NULL. */
void xdpb_llvm_code_free(struct xdpb_llvm_code *code);

#endif
