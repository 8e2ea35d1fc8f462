/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_ENGINE_LLVM_COMPILER_SELECTS_H
#define XDPB_ENGINE_LLVM_COMPILER_SELECTS_H

#include <stdbool.h>

#include <llvm-c/Core.h>

/*
 * Where the profile says that a branch goes both ways, and it only skips a few computations, these
 * are always made and a select picks the results. A CPU cannot predict a branch on the fields of a
 * flood's packets, such as the carry of a checksum. True if it has left blocks to clean up.
 */
bool xdpb_llvm_make_selects(LLVMModuleRef module);

#endif
