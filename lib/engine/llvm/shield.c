/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/shield.h"

#include <stdbool.h>
#include <string.h>

static bool
is_at_risk(const struct xdpb_llvm_api *llvm, LLVMValueRef instruction)
{
	if (llvm->GetInstructionOpcode(instruction) != LLVMAnd)
		return false;

	LLVMValueRef mask = llvm->IsAConstantInt(llvm->GetOperand(instruction, 1));
	LLVMUseRef use = llvm->GetFirstUse(instruction);
	if (mask == NULL || use == NULL || llvm->GetNextUse(use) == NULL)
		return false;

	/* The clear low bits become the address's scale. */
	unsigned int width = llvm->GetIntTypeWidth(llvm->TypeOf(instruction));
	return (width == 32 || width == 64) && llvm->ConstIntGetZExtValue(mask) % 2 == 0 &&
	       llvm->ConstIntGetZExtValue(mask) % 16 != 0;
}

static void
shield(const struct xdpb_llvm_api *llvm, LLVMBuilderRef builder, LLVMValueRef instruction)
{
	static const char same_register[] = "=r,0";
	LLVMTypeRef type = llvm->TypeOf(instruction);
	LLVMTypeRef signature = llvm->FunctionType(type, &type, 1, false);
	LLVMValueRef nothing =
		llvm->GetInlineAsm(signature, "", 0, same_register, strlen(same_register), false,
	                           false, LLVMInlineAsmDialectATT, false);

	llvm->PositionBuilderBefore(builder, llvm->GetNextInstruction(instruction));

	LLVMValueRef hidden = llvm->BuildCall2(builder, signature, nothing, &instruction, 1, "");
	llvm->ReplaceAllUsesWith(instruction, hidden);
	llvm->SetOperand(hidden, 0, instruction);
}

void
xdpb_llvm_shield_indexes(const struct xdpb_llvm_api *llvm, LLVMContextRef context,
                         LLVMModuleRef module)
{
	LLVMBuilderRef builder = llvm->CreateBuilderInContext(context);

	for (LLVMValueRef function = llvm->GetFirstFunction(module); function != NULL;
	     function = llvm->GetNextFunction(function))
		for (LLVMBasicBlockRef block = llvm->GetFirstBasicBlock(function); block != NULL;
		     block = llvm->GetNextBasicBlock(block))
			for (LLVMValueRef at = llvm->GetFirstInstruction(block); at != NULL;
			     at = llvm->GetNextInstruction(at))
				if (is_at_risk(llvm, at))
					shield(llvm, builder, at);
	llvm->DisposeBuilder(builder);
}
