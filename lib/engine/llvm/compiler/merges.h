/* SPDX-License-Identifier: BSD-3-Clause */
/* Clang copies a MAC address byte by byte, and LLVM joins the bytes only within one block. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_MERGES_H
#define XDPB_ENGINE_LLVM_COMPILER_MERGES_H

#include "engine/llvm/compiler/access.h"

/* Of neighbouring bytes in a map or in the frame. */
void xdpb_llvm_merge_loads(const struct xdpb_llvm_pass *pass, LLVMBasicBlockRef block);

/* Of neighbouring bytes of one number, to the frame. */
void xdpb_llvm_merge_stores(const struct xdpb_llvm_pass *pass, LLVMBasicBlockRef block);

#endif
