/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_ENGINE_LLVM_COMPILER_COMBINE_H
#define XDPB_ENGINE_LLVM_COMPILER_COMBINE_H

#include <llvm-c/Core.h>

/*
 * Does for optimised code what LLVM leaves undone. A load that spans several recent stores would
 * wait until they have reached the cache, so it is made from their values, or else from a load for
 * each. And the bytes of a copy become words.
 */
void xdpb_llvm_combine_accesses(LLVMModuleRef module);

#endif
