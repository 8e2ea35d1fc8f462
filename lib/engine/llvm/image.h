/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The compiler's object file as code in this process. LLVM's own linker would bring all of LLVM
 * with it, and ends the process when it lacks memory.
 */
#ifndef XDPB_ENGINE_LLVM_IMAGE_H
#define XDPB_ENGINE_LLVM_IMAGE_H

#include "engine/native.h"
#include "helper/run.h"

/* Sets the functions of `exec`. `code` starts as zeros, and needs releasing after a failure too. */
int xdpb_llvm_load(int object, struct xdpb_native *code, struct xdpb_exec *exec);

#endif
