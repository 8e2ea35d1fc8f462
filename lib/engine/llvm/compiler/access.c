/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/access.h"

static bool
is_constant_step(LLVMValueRef value)
{
	if (LLVMIsAGetElementPtrInst(value) != NULL) {
		LLVMTypeRef type = LLVMGetGEPSourceElementType(value);

		if (LLVMGetNumOperands(value) != 2 ||
		    LLVMGetTypeKind(type) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) != 8)
			return false;
	} else if (LLVMIsAInstruction(value) == NULL ||
	           LLVMGetInstructionOpcode(value) != LLVMAdd) {
		return false;
	}
	return LLVMIsAConstantInt(LLVMGetOperand(value, 1)) != NULL;
}

struct xdpb_llvm_access
xdpb_llvm_access_of(const struct xdpb_llvm_pass *pass, LLVMValueRef instruction)
{
	const bool is_store = LLVMIsAStoreInst(instruction) != NULL;
	LLVMValueRef value = is_store ? LLVMGetOperand(instruction, 0) : instruction;
	struct xdpb_llvm_access access = {
		.instruction = instruction,
		.base = LLVMGetOperand(instruction, is_store),
		.size = (int64_t)LLVMStoreSizeOfType(pass->layout, LLVMTypeOf(value)),
	};

	for (;; access.base = LLVMGetOperand(access.base, 0)) {
		if (is_constant_step(access.base))
			access.offset = (int64_t)((uint64_t)access.offset +
			                          (uint64_t)LLVMConstIntGetSExtValue(
							  LLVMGetOperand(access.base, 1)));
		else if (LLVMIsAIntToPtrInst(access.base) == NULL)
			return access;
	}
}

char
xdpb_llvm_access_space(const struct xdpb_llvm_pass *pass, LLVMValueRef instruction)
{
	LLVMValueRef tag = LLVMGetMetadata(instruction, pass->tbaa);
	unsigned int length;

	return tag != NULL ? *LLVMGetMDString(LLVMGetOperand(LLVMGetOperand(tag, 0), 0), &length)
	                   : 0;
}

bool
xdpb_llvm_access_is_apart(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *a,
                          const struct xdpb_llvm_access *b)
{
	const char first = xdpb_llvm_access_space(pass, a->instruction);
	const char second = xdpb_llvm_access_space(pass, b->instruction);

	if (LLVMIsAAllocaInst(a->base) != NULL && LLVMIsAAllocaInst(b->base) != NULL)
		return true;
	return first != second && first != 0 && second != 0 && first != 'a' && second != 'a';
}

bool
xdpb_llvm_access_is_plain(LLVMValueRef access)
{
	return !LLVMGetVolatile(access) && LLVMGetOrdering(access) == LLVMAtomicOrderingNotAtomic;
}

LLVMTypeRef
xdpb_llvm_scalar_type(LLVMTypeRef type)
{
	return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

/* A masked store or a scatter has its values first. */
static bool
takes_pointer(LLVMValueRef call)
{
	for (unsigned int i = 0; i < LLVMGetNumArgOperands(call); i++)
		if (LLVMGetTypeKind(xdpb_llvm_scalar_type(LLVMTypeOf(LLVMGetOperand(call, i)))) ==
		    LLVMPointerTypeKind)
			return true;
	return false;
}

bool
xdpb_llvm_may_touch_memory(LLVMValueRef instruction)
{
	if (LLVMIsAIntrinsicInst(instruction) != NULL)
		return LLVMGetNumArgOperands(instruction) == 0 || takes_pointer(instruction);
	return LLVMIsACallInst(instruction) != NULL || LLVMIsAAtomicRMWInst(instruction) != NULL ||
	       LLVMIsAAtomicCmpXchgInst(instruction) != NULL ||
	       LLVMIsAFenceInst(instruction) != NULL;
}

LLVMTypeRef
xdpb_llvm_bytes_type(const struct xdpb_llvm_pass *pass, int64_t size)
{
	return LLVMIntTypeInContext(pass->context, (unsigned int)(8 * size));
}

LLVMValueRef
xdpb_llvm_cut(const struct xdpb_llvm_pass *pass, LLVMValueRef value, int64_t first, int64_t size)
{
	LLVMTypeRef whole = xdpb_llvm_bytes_type(
		pass, (int64_t)LLVMStoreSizeOfType(pass->layout, LLVMTypeOf(value)));

	value = LLVMBuildLShr(pass->builder, LLVMBuildBitCast(pass->builder, value, whole, ""),
	                      LLVMConstInt(whole, (uint64_t)(8 * first), false), "");
	return LLVMBuildTruncOrBitCast(pass->builder, value, xdpb_llvm_bytes_type(pass, size), "");
}

LLVMValueRef
xdpb_llvm_access_load_near(const struct xdpb_llvm_pass *pass, LLVMValueRef load, int64_t distance,
                           int64_t size)
{
	LLVMValueRef index = LLVMConstInt(xdpb_llvm_bytes_type(pass, 8), (uint64_t)distance, true);
	LLVMValueRef address = LLVMBuildGEP2(pass->builder, xdpb_llvm_bytes_type(pass, 1),
	                                     LLVMGetOperand(load, 0), &index, 1, "");
	LLVMValueRef near =
		LLVMBuildLoad2(pass->builder, xdpb_llvm_bytes_type(pass, size), address, "");

	LLVMSetAlignment(near, 1);
	LLVMSetVolatile(near, LLVMGetVolatile(load));
	LLVMSetMetadata(near, pass->tbaa, LLVMGetMetadata(load, pass->tbaa));
	return near;
}

void
xdpb_llvm_access_replace(LLVMValueRef load, LLVMValueRef value)
{
	LLVMReplaceAllUsesWith(load, value);
	LLVMInstructionEraseFromParent(load);
}
