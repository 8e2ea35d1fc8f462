/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/shield.h"

#include <stdbool.h>
#include <string.h>

static bool
is_at_risk(LLVMValueRef instruction)
{
	if (LLVMGetInstructionOpcode(instruction) != LLVMAnd)
		return false;

	LLVMValueRef mask = LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
	LLVMUseRef use = LLVMGetFirstUse(instruction);
	if (mask == NULL || use == NULL || LLVMGetNextUse(use) == NULL)
		return false;

	/* The clear low bits become the address's scale. */
	unsigned int width = LLVMGetIntTypeWidth(LLVMTypeOf(instruction));
	return (width == 32 || width == 64) && LLVMConstIntGetZExtValue(mask) % 2 == 0 &&
	       LLVMConstIntGetZExtValue(mask) % 16 != 0;
}

static void
shield(LLVMBuilderRef builder, LLVMValueRef instruction)
{
	static const char same_register[] = "=r,0";
	LLVMTypeRef type = LLVMTypeOf(instruction);
	LLVMTypeRef signature = LLVMFunctionType(type, &type, 1, false);
	LLVMValueRef nothing =
		LLVMGetInlineAsm(signature, "", 0, same_register, strlen(same_register), false,
	                         false, LLVMInlineAsmDialectATT, false);

	LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(instruction));

	LLVMValueRef hidden = LLVMBuildCall2(builder, signature, nothing, &instruction, 1, "");
	LLVMReplaceAllUsesWith(instruction, hidden);
	LLVMSetOperand(hidden, 0, instruction);
}

void
xdpb_llvm_shield_indexes(LLVMModuleRef module)
{
	LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function))
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block))
			for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != NULL;
			     at = LLVMGetNextInstruction(at))
				if (is_at_risk(at))
					shield(builder, at);
	LLVMDisposeBuilder(builder);
}
