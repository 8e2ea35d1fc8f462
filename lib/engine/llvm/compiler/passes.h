/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_ENGINE_LLVM_COMPILER_PASSES_H
#define XDPB_ENGINE_LLVM_COMPILER_PASSES_H

#include <llvm-c/TargetMachine.h>

/* Optimises the module as far as its size allows, and sets the code generator's options to match.
 */
void xdpb_llvm_optimise(LLVMModuleRef module, LLVMTargetMachineRef machine, unsigned int flags);

/* `passes` is in the syntax of LLVM's `opt`. */
void xdpb_llvm_run_passes(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes);

#endif
