/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LLVM 19's x86 back end folds `x >> n & mask` into an address by replacing it. If the instruction
 * also has that value as an operand, it is left with a deleted node, and crashes.
 */
#ifndef XDPB_ENGINE_LLVM_COMPILER_SHIELD_H
#define XDPB_ENGINE_LLVM_COMPILER_SHIELD_H

#include <llvm-c/Core.h>

/* Hides each such value that has several uses behind an empty asm. Call it after optimising. */
void xdpb_llvm_shield_indexes(LLVMModuleRef module);

#endif
