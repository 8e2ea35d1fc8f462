/* SPDX-License-Identifier: BSD-3-Clause */
/* How much work a module is for LLVM. Lengths are in its own instructions. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_SIZE_H
#define XDPB_ENGINE_LLVM_COMPILER_SIZE_H

#include <stdint.h>

#include "engine/llvm/compiler/loops.h"

struct xdpb_llvm_size {
	uint64_t length;
	uint64_t branches;
	uint64_t longest_block;
	struct xdpb_llvm_loops loops;
};

/* Marks the functions of the program, which is not yet linked with the bitcode. */
void xdpb_llvm_mark_program(LLVMModuleRef program);

/* Of the marked functions, before they are inlined: the loops are then the program's own. */
struct xdpb_llvm_size xdpb_llvm_program_size(LLVMModuleRef module);

/* Without the loops. */
struct xdpb_llvm_size xdpb_llvm_module_size(LLVMModuleRef module);

/* A function of the program that several places call is compiled only once. */
void xdpb_llvm_share_program(LLVMModuleRef module);

/* The program's lookups and helper calls stay calls, except for the first `count`. */
void xdpb_llvm_limit_inlining(LLVMModuleRef module, uint64_t count);

#endif
