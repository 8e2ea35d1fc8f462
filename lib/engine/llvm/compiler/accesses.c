/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/accesses.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <llvm-c/Target.h>

enum {
	MAX_BYTES = 32,
	MAX_DISTANCE = 150, /* in instructions; an older store has long reached the cache */
	NEARBY_BLOCKS = 48,
	MAX_RUN = 32,
};

struct access {
	LLVMValueRef instruction;
	LLVMValueRef base; /* a pointer, or the number that was made one */
	int64_t offset;
	int64_t size;
	bool may_be_stale; /* of a store, by the time of some load */
};

struct pass {
	LLVMContextRef context;
	LLVMBuilderRef builder;
	LLVMTargetDataRef layout;
	unsigned int tbaa;
};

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

static struct access
access_of(const struct pass *pass, LLVMValueRef instruction)
{
	const bool is_store = LLVMIsAStoreInst(instruction) != NULL;
	LLVMValueRef value = is_store ? LLVMGetOperand(instruction, 0) : instruction;
	struct access access = {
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

/* The first letter of the name that text.c gives to its space, or 0. */
static char
space_of(const struct pass *pass, LLVMValueRef instruction)
{
	LLVMValueRef tag = LLVMGetMetadata(instruction, pass->tbaa);
	unsigned int length;

	return tag != NULL ? *LLVMGetMDString(LLVMGetOperand(LLVMGetOperand(tag, 0), 0), &length)
	                   : 0;
}

static bool
are_apart(const struct pass *pass, const struct access *a, const struct access *b)
{
	const char first = space_of(pass, a->instruction);
	const char second = space_of(pass, b->instruction);

	if (LLVMIsAAllocaInst(a->base) != NULL && LLVMIsAAllocaInst(b->base) != NULL)
		return true;
	return first != second && first != 0 && second != 0 && first != 'a' && second != 'a';
}

static bool
is_plain(LLVMValueRef access)
{
	return !LLVMGetVolatile(access) && LLVMGetOrdering(access) == LLVMAtomicOrderingNotAtomic;
}

static LLVMTypeRef
scalar_of(LLVMTypeRef type)
{
	return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static bool
is_whole_bytes(const struct pass *pass, LLVMTypeRef type)
{
	LLVMTypeRef part = scalar_of(type);

	return LLVMGetTypeKind(part) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(part) % 8 == 0 &&
	       LLVMStoreSizeOfType(pass->layout, type) <= MAX_BYTES;
}

/* A masked store or a scatter has its values first. */
static bool
takes_pointer(LLVMValueRef call)
{
	for (unsigned int i = 0; i < LLVMGetNumArgOperands(call); i++)
		if (LLVMGetTypeKind(scalar_of(LLVMTypeOf(LLVMGetOperand(call, i)))) ==
		    LLVMPointerTypeKind)
			return true;
	return false;
}

/* Of what is neither a load nor a store. Intrinsics without a pointer only compute. */
static bool
may_touch_memory(LLVMValueRef instruction)
{
	if (LLVMIsAIntrinsicInst(instruction) != NULL)
		return LLVMGetNumArgOperands(instruction) == 0 || takes_pointer(instruction);
	return LLVMIsACallInst(instruction) != NULL || LLVMIsAAtomicRMWInst(instruction) != NULL ||
	       LLVMIsAAtomicCmpXchgInst(instruction) != NULL ||
	       LLVMIsAFenceInst(instruction) != NULL;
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
find_stores(const struct pass *pass, const struct access *load, struct access *sources)
{
	LLVMValueRef at = load->instruction;
	bool is_certain = true;

	for (int i = 0; i < MAX_DISTANCE && (at = previous(at, &is_certain)) != NULL &&
	                at != load->instruction;
	     i++) {
		is_certain &= !may_touch_memory(at);
		if (LLVMIsAStoreInst(at) == NULL)
			continue;

		struct access store = access_of(pass, at);
		if (store.base != load->base) {
			is_certain &= are_apart(pass, load, &store);
			continue;
		}
		is_certain &= is_plain(at);
		/* Another thread could tell two loads from one. */
		if (!is_certain && space_of(pass, at) != 'p' &&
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
are_all_alike(const struct access *sources, int64_t count)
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

static LLVMTypeRef
bytes_type(const struct pass *pass, int64_t size)
{
	return LLVMIntTypeInContext(pass->context, (unsigned int)(8 * size));
}

/* `size` bytes of a value, from its byte `first` on. */
static LLVMValueRef
cut(const struct pass *pass, LLVMValueRef value, int64_t first, int64_t size)
{
	LLVMTypeRef whole =
		bytes_type(pass, (int64_t)LLVMStoreSizeOfType(pass->layout, LLVMTypeOf(value)));

	value = LLVMBuildLShr(pass->builder, LLVMBuildBitCast(pass->builder, value, whole, ""),
	                      LLVMConstInt(whole, (uint64_t)(8 * first), false), "");
	return LLVMBuildTruncOrBitCast(pass->builder, value, bytes_type(pass, size), "");
}

/* Like `load`, but of other bytes. */
static LLVMValueRef
load_near(const struct pass *pass, LLVMValueRef load, int64_t distance, int64_t size)
{
	LLVMValueRef index = LLVMConstInt(bytes_type(pass, 8), (uint64_t)distance, true);
	LLVMValueRef address = LLVMBuildGEP2(pass->builder, bytes_type(pass, 1),
	                                     LLVMGetOperand(load, 0), &index, 1, "");
	LLVMValueRef near = LLVMBuildLoad2(pass->builder, bytes_type(pass, size), address, "");

	LLVMSetAlignment(near, 1);
	LLVMSetVolatile(near, LLVMGetVolatile(load));
	LLVMSetMetadata(near, pass->tbaa, LLVMGetMetadata(load, pass->tbaa));
	return near;
}

static void
replace(LLVMValueRef load, LLVMValueRef value)
{
	LLVMReplaceAllUsesWith(load, value);
	LLVMInstructionEraseFromParent(load);
}

static void
forward_stores(const struct pass *pass, LLVMValueRef instruction)
{
	const struct access load = access_of(pass, instruction);
	struct access sources[MAX_BYTES] = {0};

	if (!find_stores(pass, &load, sources))
		return;
	if (are_all_alike(sources, load.size)) {
		if (sources[0].size == load.size && load.size < 8)
			keep_apart(instruction);
		return;
	}

	LLVMTypeRef type = bytes_type(pass, load.size);
	LLVMValueRef whole = LLVMConstNull(type);
	LLVMPositionBuilderBefore(pass->builder, instruction);
	for (int64_t first = 0, end = 1; first < load.size; first = end++) {
		const struct access *store = &sources[first];

		while (end < load.size && sources[end].instruction == store->instruction)
			end++;

		LLVMValueRef piece =
			store->instruction != NULL && !store->may_be_stale
				? cut(pass, LLVMGetOperand(store->instruction, 0),
		                      load.offset + first - store->offset, end - first)
				: keep_apart(load_near(pass, instruction, first, end - first));
		piece = LLVMBuildShl(pass->builder, LLVMBuildZExt(pass->builder, piece, type, ""),
		                     LLVMConstInt(type, (uint64_t)(8 * first), false), "");
		whole = LLVMBuildOr(pass->builder, whole, piece, "");
	}
	replace(instruction, LLVMBuildBitCast(pass->builder, whole, LLVMTypeOf(instruction), ""));
}

static bool
is_within(const struct access *load, int64_t offset, int64_t size)
{
	return load->instruction != NULL && load->offset >= offset &&
	       load->offset + load->size <= offset + size;
}

/* Replaces the loads of the run that together read all of these bytes, if there are several. */
static void
merge(const struct pass *pass, struct access *run, unsigned int count, int64_t offset, int64_t size)
{
	const struct access *first = NULL;
	unsigned int covered = 0;
	unsigned int loads = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (!is_within(&run[i], offset, size))
			continue;
		first = first != NULL ? first : &run[i];
		covered |= ((1U << run[i].size) - 1) << (run[i].offset - offset);
		loads++;
	}
	if (loads < 2 || covered != (1U << size) - 1)
		return;
	LLVMPositionBuilderBefore(pass->builder, first->instruction);

	LLVMValueRef wide = load_near(pass, first->instruction, offset - first->offset, size);
	for (unsigned int i = 0; i < count; i++) {
		if (!is_within(&run[i], offset, size))
			continue;
		LLVMPositionBuilderBefore(pass->builder, run[i].instruction);
		replace(run[i].instruction, cut(pass, wide, run[i].offset - offset, run[i].size));
		run[i].instruction = NULL;
	}
}

/*
 * Only bytes are merged, and only where nothing else reads or writes shared memory in between.
 * Wider members may have an order that the program relies on, and may have been stored a moment
 * ago.
 */
static void
merge_map_loads(const struct pass *pass, LLVMBasicBlockRef block)
{
	struct access run[MAX_RUN];
	unsigned int count = 0;

	for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != NULL;
	     at = LLVMGetNextInstruction(at)) {
		const bool is_load = LLVMIsALoadInst(at) != NULL;
		const bool is_access = is_load || LLVMIsAStoreInst(at) != NULL;
		const struct access access = is_access ? access_of(pass, at) : (struct access){0};
		const char space = is_access ? space_of(pass, at) : 0;
		const bool is_byte = is_load && space == 'm' && access.size == 1;

		if (is_access ? space == 'p' || space == 's' || space == 'r'
		              : !may_touch_memory(at) && LLVMIsATerminatorInst(at) == NULL)
			continue;
		if (count != 0 && (!is_byte || access.base != run[0].base || count == MAX_RUN)) {
			for (int64_t size = 8; size > 1; size /= 2)
				for (unsigned int i = 0; i < count; i++)
					merge(pass, run, count, run[i].offset, size);
			count = 0;
		}
		if (is_byte)
			run[count++] = access_of(pass, at);
	}
}

void
xdpb_llvm_combine_accesses(LLVMModuleRef module)
{
	LLVMContextRef context = LLVMGetModuleContext(module);
	const struct pass pass = {
		.context = context,
		.builder = LLVMCreateBuilderInContext(context),
		.layout = LLVMGetModuleDataLayout(module),
		.tbaa = LLVMGetMDKindIDInContext(context, "tbaa", strlen("tbaa")),
	};

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function)) {
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block)) {
			merge_map_loads(&pass, block);
			for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at != NULL;
			     at = next) {
				next = LLVMGetNextInstruction(at);
				if (LLVMIsALoadInst(at) != NULL && is_plain(at) &&
				    is_whole_bytes(&pass, LLVMTypeOf(at)))
					forward_stores(&pass, at);
			}
		}
	}
}
