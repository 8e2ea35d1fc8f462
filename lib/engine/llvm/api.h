/* SPDX-License-Identifier: BSD-3-Clause */
/* LLVM's C API, opened on first use: the library is larger than all the rest of the process. */
#ifndef XDPB_ENGINE_LLVM_API_H
#define XDPB_ENGINE_LLVM_API_H

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* clang-format off */
#define XDPB_LLVM_FUNCTIONS(X) \
	X(AddAttributeAtIndex) X(BuildCall2) X(CloneModule) X(ConstIntGetZExtValue) \
	X(ContextCreate) X(ContextDispose) X(CreateBuilderInContext) X(CreateEnumAttribute) \
	X(CreateMemoryBufferWithMemoryRange) X(CreatePassBuilderOptions) X(CreateTargetMachine) \
	X(DisposeBuilder) X(DisposeErrorMessage) X(DisposeMemoryBuffer) X(DisposeMessage) \
	X(DisposeModule) X(DisposePassBuilderOptions) X(DisposeTargetMachine) X(FunctionType) \
	X(GetBufferSize) X(GetBufferStart) X(GetDataLayoutStr) X(GetEnumAttributeAtIndex) \
	X(GetEnumAttributeKindForName) X(GetErrorMessage) X(GetFirstBasicBlock) \
	X(GetFirstFunction) X(GetFirstGlobal) X(GetFirstInstruction) X(GetFirstUse) \
	X(GetHostCPUFeatures) X(GetHostCPUName) X(GetInlineAsm) X(GetInstructionOpcode) \
	X(GetIntTypeWidth) X(GetNamedFunction) X(GetNextBasicBlock) X(GetNextFunction) \
	X(GetNextGlobal) X(GetNextInstruction) X(GetNextUse) X(GetOperand) X(GetTarget) \
	X(GetTargetFromTriple) X(InitializeX86AsmParser) X(InitializeX86AsmPrinter) \
	X(InitializeX86Target) X(InitializeX86TargetInfo) X(InitializeX86TargetMC) \
	X(IsAConstantInt) X(IsDeclaration) X(LinkModules2) X(OrcAbsoluteSymbols) \
	X(OrcCreateLLJIT) X(OrcDisposeLLJIT) X(OrcDisposeMaterializationUnit) \
	X(OrcJITDylibDefine) X(OrcLLJITAddObjectFile) X(OrcLLJITGetMainJITDylib) \
	X(OrcLLJITLookup) X(OrcLLJITMangleAndIntern) X(ParseBitcodeInContext2) \
	X(ParseIRInContext) X(PositionBuilderBefore) X(RemoveStringAttributeAtIndex) \
	X(ReplaceAllUsesWith) X(RunPasses) X(SetDataLayout) X(SetLinkage) X(SetOperand) \
	X(SetTarget) X(TargetMachineEmitToMemoryBuffer) X(TypeOf)
/* clang-format on */

#define XDPB_LLVM_MEMBER(name) __typeof__(LLVM##name) *(name);

struct xdpb_llvm_api {
	XDPB_LLVM_FUNCTIONS(XDPB_LLVM_MEMBER)
};

/* Errors: ENOTSUP. */
const struct xdpb_llvm_api *xdpb_llvm_api(void);

#endif
