/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/combine.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "engine/llvm/compiler/merges.h"

enum {
	MAX_BYTES = 32,
	MAX_DISTANCE = 150, /* in instructions; an older store has long reached the cache */
	NEARBY_BLOCKS = 48,
};

static bool
is_whole_bytes(const struct xdpb_llvm_pass *pass, LLVMTypeRef type)
{
	LLVMTypeRef part = xdpb_llvm_scalar_type(type);

	return LLVMGetTypeKind(part) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(part) % 8 == 0 &&
	       LLVMStoreSizeOfType(pass->layout, type) <= MAX_BYTES;
}

static bool
leads_to(LLVMBasicBlockRef from, LLVMBasicBlockRef to)
{
	LLVMValueRef ending = LLVMGetBasicBlockTerminator(from);

	for (unsigned int i = 0; i < LLVMGetNumSuccessors(ending); i++)
		if (LLVMGetSuccessor(ending, i) == to)
			return true;
	return false;
}

/*
 * What probably ran just before, or NULL. Clears `is_certain` at a block that has several ways in.
 * Of those it takes the earliest nearby, since rare paths stand after the usual one.
 */
static LLVMValueRef
previous(LLVMValueRef instruction, bool *is_certain)
{
	LLVMValueRef before = LLVMGetPreviousInstruction(instruction);
	LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
	LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block));

	if (before != NULL || use == NULL)
		return before;
	if (LLVMGetNextUse(use) == NULL)
		return LLVMIsAInstruction(LLVMGetUser(use));
	*is_certain = false;

	LLVMBasicBlockRef other = block;
	for (int i = 0; i < NEARBY_BLOCKS && (other = LLVMGetPreviousBasicBlock(other)) != NULL;
	     i++)
		if (leads_to(other, block))
			before = LLVMGetBasicBlockTerminator(other);
	return before;
}

/* For each byte of the load, the last store to it. False if one is not of whole bytes. */
static bool
find_stores(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *load,
            struct xdpb_llvm_access *sources)
{
	LLVMValueRef at = load->instruction;
	bool is_certain = true;

	for (int i = 0; i < MAX_DISTANCE && (at = previous(at, &is_certain)) != NULL &&
	                at != load->instruction;
	     i++) {
		is_certain &= !xdpb_llvm_may_touch_memory(at);
		if (LLVMIsAStoreInst(at) == NULL)
			continue;

		struct xdpb_llvm_access store = xdpb_llvm_access_of(pass, at);
		if (store.base != load->base) {
			is_certain &= xdpb_llvm_access_is_apart(pass, load, &store);
			continue;
		}
		is_certain &= xdpb_llvm_access_is_plain(at);
		/* Another thread could tell two loads from one. */
		if (!is_certain && xdpb_llvm_access_space(pass, at) != 'p' &&
		    LLVMIsAAllocaInst(store.base) == NULL)
			break;
		store.may_be_stale = !is_certain;
		for (int64_t byte = 0; byte < load->size; byte++) {
			if (sources[byte].instruction != NULL ||
			    (uint64_t)load->offset + (uint64_t)byte - (uint64_t)store.offset >=
			            (uint64_t)store.size)
				continue;
			if (!is_whole_bytes(pass, LLVMTypeOf(LLVMGetOperand(at, 0))))
				return false;
			sources[byte] = store;
		}
	}
	return true;
}

static bool
are_all_alike(const struct xdpb_llvm_access *sources, int64_t count)
{
	for (int64_t byte = 1; byte < count; byte++)
		if (sources[byte].instruction != sources[0].instruction)
			return false;
	return true;
}

/* Else the code generator may join it with a neighbour, into a load that spans two stores. */
static LLVMValueRef
keep_apart(LLVMValueRef load)
{
	LLVMSetVolatile(load, true);
	return load;
}

static void
forward_stores(const struct xdpb_llvm_pass *pass, LLVMValueRef instruction)
{
	const struct xdpb_llvm_access load = xdpb_llvm_access_of(pass, instruction);
	struct xdpb_llvm_access sources[MAX_BYTES] = {0};

	if (!find_stores(pass, &load, sources))
		return;
	if (are_all_alike(sources, load.size)) {
		if (sources[0].size == load.size && load.size < 8)
			keep_apart(instruction);
		return;
	}

	LLVMTypeRef type = xdpb_llvm_bytes_type(pass, load.size);
	LLVMValueRef whole = LLVMConstNull(type);
	LLVMPositionBuilderBefore(pass->builder, instruction);
	for (int64_t first = 0, end = 1; first < load.size; first = end++) {
		const struct xdpb_llvm_access *store = &sources[first];

		while (end < load.size && sources[end].instruction == store->instruction)
			end++;

		LLVMValueRef piece =
			store->instruction != NULL && !store->may_be_stale
				? xdpb_llvm_cut(pass, LLVMGetOperand(store->instruction, 0),
		                                load.offset + first - store->offset, end - first)
				: keep_apart(xdpb_llvm_access_load_near(pass, instruction, first,
		                                                        end - first));
		piece = LLVMBuildShl(pass->builder, LLVMBuildZExt(pass->builder, piece, type, ""),
		                     LLVMConstInt(type, (uint64_t)(8 * first), false), "");
		whole = LLVMBuildOr(pass->builder, whole, piece, "");
	}
	xdpb_llvm_access_replace(
		instruction, LLVMBuildBitCast(pass->builder, whole, LLVMTypeOf(instruction), ""));
}

void
xdpb_llvm_combine_accesses(LLVMModuleRef module)
{
	LLVMContextRef context = LLVMGetModuleContext(module);
	const struct xdpb_llvm_pass pass = {
		.context = context,
		.builder = LLVMCreateBuilderInContext(context),
		.layout = LLVMGetModuleDataLayout(module),
		.tbaa = LLVMGetMDKindIDInContext(context, "tbaa", strlen("tbaa")),
	};

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block)) {
			xdpb_llvm_merge_loads(&pass, block);
			for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at != NULL;
			     at = next) {
				next = LLVMGetNextInstruction(at);
				if (LLVMIsALoadInst(at) != NULL && xdpb_llvm_access_is_plain(at) &&
				    is_whole_bytes(&pass, LLVMTypeOf(at)))
					forward_stores(&pass, at);
			}
		}
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block))
			xdpb_llvm_merge_stores(&pass, block);
	}
}
