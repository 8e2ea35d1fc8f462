/* SPDX-License-Identifier: BSD-3-Clause */
/* LLVM's C interface does not tell where the loops are. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_LOOPS_H
#define XDPB_ENGINE_LLVM_COMPILER_LOOPS_H

#include <stdint.h>

#include <llvm-c/Core.h>

struct xdpb_llvm_loops {
	uint64_t count;  /* of the blocks that a loop goes back to */
	uint64_t length; /* the instructions of all blocks that lie on a cycle */
};

/* In instructions. */
uint64_t xdpb_llvm_block_length(LLVMBasicBlockRef block);

struct xdpb_llvm_loops xdpb_llvm_find_loops(LLVMValueRef function);

#endif
