/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/size.h"

#include <stdbool.h>
#include <string.h>

enum {
	/* A shorter function takes no more time to inline than to call. */
	MIN_COSTLY_LENGTH = 16
};

static const char program_mark[] = "xdpb-program";

void
xdpb_llvm_mark_program(LLVMModuleRef program)
{
	for (LLVMValueRef function = LLVMGetFirstFunction(program); function != NULL;
	     function = LLVMGetNextFunction(function))
		if (!LLVMIsDeclaration(function))
			LLVMAddTargetDependentFunctionAttr(function, program_mark, "");
}

static bool
is_of_program(LLVMValueRef function)
{
	return LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, program_mark,
	                                     strlen(program_mark)) != NULL;
}

static unsigned int
attribute(const char *name)
{
	return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

static bool
is_inlined(LLVMValueRef function)
{
	return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
	                                   attribute("alwaysinline")) != NULL;
}

/* The program may be inlined twice: for the burst, and as the target of a tail call. */
static uint64_t
copies_of(LLVMValueRef function)
{
	uint64_t copies = 0;

	for (LLVMUseRef use = LLVMGetFirstUse(function); use != NULL; use = LLVMGetNextUse(use))
		copies++;
	return is_inlined(function) && copies != 0 ? copies : 1;
}

static void
add_function(struct xdpb_llvm_size *size, LLVMValueRef function, uint64_t copies)
{
	for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
	     block = LLVMGetNextBasicBlock(block)) {
		uint64_t length = xdpb_llvm_block_length(block);

		size->length += copies * length;
		size->branches +=
			copies * (LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block)) > 1);
		if (length > size->longest_block)
			size->longest_block = length;
	}
}

struct xdpb_llvm_size
xdpb_llvm_program_size(LLVMModuleRef module)
{
	struct xdpb_llvm_size size = {0};

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		if (!is_of_program(function))
			continue;

		uint64_t copies = copies_of(function);
		struct xdpb_llvm_loops loops = xdpb_llvm_find_loops(function);
		add_function(&size, function, copies);
		size.loops.count += copies * loops.count;
		size.loops.length += copies * loops.length;
	}
	return size;
}

struct xdpb_llvm_size
xdpb_llvm_module_size(LLVMModuleRef module)
{
	struct xdpb_llvm_size size = {0};

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function))
		add_function(&size, function, 1);
	return size;
}

static LLVMAttributeRef
never_inlined(LLVMModuleRef module)
{
	return LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute("noinline"), 0);
}

void
xdpb_llvm_share_program(LLVMModuleRef module)
{
	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		if (!is_of_program(function) || copies_of(function) == 1)
			continue;
		LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
		                               attribute("alwaysinline"));
		LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
		                        never_inlined(module));
	}
}

static bool
inlines_costly_helper(LLVMValueRef instruction)
{
	LLVMValueRef callee = LLVMIsACallInst(instruction) != NULL
	                              ? LLVMIsAFunction(LLVMGetCalledValue(instruction))
	                              : NULL;
	struct xdpb_llvm_size size = {0};

	if (callee == NULL || !is_inlined(callee) || is_of_program(callee))
		return false;
	add_function(&size, callee, 1);
	return size.length >= MIN_COSTLY_LENGTH;
}

void
xdpb_llvm_limit_inlining(LLVMModuleRef module, uint64_t count)
{
	LLVMAttributeRef never = never_inlined(module);
	uint64_t found = 0;

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		if (!is_of_program(function))
			continue;

		uint64_t copies = copies_of(function);
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block))
			for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != NULL;
			     at = LLVMGetNextInstruction(at))
				if (inlines_costly_helper(at) && (found += copies) > count)
					LLVMAddCallSiteAttribute(at, LLVMAttributeFunctionIndex,
					                         never);
	}
}
