/* SPDX-License-Identifier: BSD-3-Clause */
/* The process ends with its one job, so nothing is freed. */
#include "engine/llvm/compiler/compile.h"

#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

#include "engine/llvm/compiler/combine.h"
#include "engine/llvm/compiler/job.h"
#include "engine/llvm/compiler/passes.h"
#include "engine/llvm/compiler/shield.h"
#include "engine/llvm/compiler/size.h"

#ifdef XDPB_RETPOLINE
#define MITIGATIONS ",+retpoline-indirect-calls,+retpoline-indirect-branches"
#else
#define MITIGATIONS ""
#endif

/* With it, LLVM's search for uses of mask registers takes time quadratic in the program's size. */
#define AVOIDED ",-avx512bw"

static const uint8_t bitcode[] = {
#include "bitcode.h"
};

/* Helpers are static in the bitcode, and the linker would not give those to the program. */
static void
export_what_is_declared(LLVMModuleRef module, LLVMModuleRef program)
{
	for (LLVMValueRef wanted = LLVMGetFirstFunction(program); wanted != NULL;
	     wanted = LLVMGetNextFunction(wanted)) {
		size_t length;
		const char *name = LLVMGetValueName2(wanted, &length);
		LLVMValueRef function = LLVMGetNamedFunction(module, name);

		if (!LLVMIsDeclaration(wanted) || LLVMGetIntrinsicID(wanted) != 0)
			continue;
		if (function == NULL)
			errx(EXIT_FAILURE, "the bitcode lacks %s", name);
		LLVMSetLinkage(function, LLVMExternalLinkage);
	}
}

static LLVMModuleRef
link_with_bitcode(LLVMContextRef context, const char *text)
{
	LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
		(const char *)bitcode, sizeof(bitcode), "", false);
	LLVMModuleRef module;
	LLVMModuleRef program;
	char *message;

	if (LLVMParseBitcodeInContext2(context, buffer, &module))
		errx(EXIT_FAILURE, "cannot read the bitcode");
	buffer = LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "program", true);
	if (LLVMParseIRInContext(context, buffer, &program, &message))
		errx(EXIT_FAILURE, "%s", message);
	LLVMSetTarget(program, LLVMGetTarget(module));
	LLVMSetDataLayout(program, LLVMGetDataLayoutStr(module));
	export_what_is_declared(module, program);
	xdpb_llvm_mark_program(program);
	if (LLVMLinkModules2(module, program))
		errx(EXIT_FAILURE, "cannot link the program");
	return module;
}

/* Everything is for this CPU, private but for the entries, and inlined unless it says otherwise. */
static void
prepare_functions(LLVMModuleRef module, unsigned int flags)
{
	static const char *const target_attributes[] = {"target-cpu", "target-features",
	                                                "tune-cpu"};
	unsigned int never = LLVMGetEnumAttributeKindForName("noinline", strlen("noinline"));
	LLVMAttributeRef always = LLVMCreateEnumAttribute(
		LLVMGetModuleContext(module),
		LLVMGetEnumAttributeKindForName("alwaysinline", strlen("alwaysinline")), 0);

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		if (LLVMIsDeclaration(function))
			continue;
		for (size_t i = 0; i < sizeof(target_attributes) / sizeof(target_attributes[0]);
		     i++)
			LLVMRemoveStringAttributeAtIndex(
				function, LLVMAttributeFunctionIndex, target_attributes[i],
				(unsigned int)strlen(target_attributes[i]));
		if (LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, never) ==
		    NULL)
			LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, always);
		/* Zeroing the stack must stay a few stores. */
		LLVMAddTargetDependentFunctionAttr(function, "no-builtin-memset", "");
		LLVMSetLinkage(function, LLVMInternalLinkage);
	}
	for (LLVMValueRef global = LLVMGetFirstGlobal(module); global != NULL;
	     global = LLVMGetNextGlobal(global))
		if (!LLVMIsDeclaration(global))
			LLVMSetLinkage(global, LLVMInternalLinkage);
	LLVMSetLinkage(LLVMGetNamedFunction(module, XDPB_BURST_FUNCTION), LLVMExternalLinkage);
	if (flags & XDPB_JOB_RUN_ONE)
		LLVMSetLinkage(LLVMGetNamedFunction(module, XDPB_ONE_FUNCTION),
		               LLVMExternalLinkage);
}

static LLVMTargetMachineRef
create_machine(const char *triple, unsigned int flags)
{
	LLVMTargetRef target;
	char *features;
	char *message;

	LLVMInitializeX86TargetInfo();
	LLVMInitializeX86Target();
	LLVMInitializeX86TargetMC();
	LLVMInitializeX86AsmPrinter();
	LLVMInitializeX86AsmParser();
	if (LLVMGetTargetFromTriple(triple, &target, &message))
		errx(EXIT_FAILURE, "%s", message);
	if (asprintf(&features, "%s%s", LLVMGetHostCPUFeatures(), AVOIDED MITIGATIONS) < 0)
		errx(EXIT_FAILURE, "out of memory");
	return LLVMCreateTargetMachine(target, triple, LLVMGetHostCPUName(), features,
	                               (flags & XDPB_JOB_QUICK) ? LLVMCodeGenLevelNone
	                                                        : LLVMCodeGenLevelDefault,
	                               LLVMRelocPIC, LLVMCodeModelSmall);
}

/* Changes the module. */
static void
emit(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type, int fd)
{
	LLVMMemoryBufferRef output;
	char *message;

	if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &output))
		errx(EXIT_FAILURE, "%s", message);
	if (write(fd, LLVMGetBufferStart(output), LLVMGetBufferSize(output)) !=
	    (ssize_t)LLVMGetBufferSize(output))
		errx(EXIT_FAILURE, "no memory for the result");
}

void
xdpb_compile_module(const char *text, unsigned int flags)
{
	LLVMModuleRef module = link_with_bitcode(LLVMContextCreate(), text);
	LLVMTargetMachineRef machine = create_machine(LLVMGetTarget(module), flags);

	prepare_functions(module, flags);
	xdpb_llvm_optimise(module, machine, flags);
	if (!(flags & XDPB_JOB_QUICK)) {
		xdpb_llvm_combine_accesses(module);
		xdpb_llvm_run_passes(module, machine, "function(instsimplify,dce)");
	}
	xdpb_llvm_shield_indexes(module);
	if (flags & XDPB_JOB_LIST)
		emit(LLVMCloneModule(module), machine, LLVMAssemblyFile, XDPB_JOB_LISTING);
	emit(module, machine, LLVMObjectFile, XDPB_JOB_OBJECT);
}
