/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler/merges.h"

enum {
	MAX_RUN = 32,
	MAC_BYTES = 6,
	MAX_STEPS = 8,      /* from a byte that is stored back to its origin */
	MAX_DISTANCE = 100, /* in instructions, between two stores */
};

static bool
is_within(const struct xdpb_llvm_access *load, int64_t offset, int64_t size)
{
	return load->instruction != NULL && load->offset >= offset &&
	       load->offset + load->size <= offset + size;
}

/* Replaces the loads of the run that together read all of these bytes, if there are several. */
static void
merge(const struct xdpb_llvm_pass *pass, struct xdpb_llvm_access *run, unsigned int count,
      int64_t offset, int64_t size)
{
	const struct xdpb_llvm_access *first = NULL;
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

	LLVMValueRef wide =
		xdpb_llvm_access_load_near(pass, first->instruction, offset - first->offset, size);
	for (unsigned int i = 0; i < count; i++) {
		if (!is_within(&run[i], offset, size))
			continue;
		LLVMPositionBuilderBefore(pass->builder, run[i].instruction);
		xdpb_llvm_access_replace(
			run[i].instruction,
			xdpb_llvm_cut(pass, wide, run[i].offset - offset, run[i].size));
		run[i].instruction = NULL;
	}
}

/* Between bytes of a map, nothing else may read or write shared memory. */
static bool
may_stand_between(const struct xdpb_llvm_pass *pass, char space, LLVMValueRef instruction)
{
	const bool is_load = LLVMIsALoadInst(instruction) != NULL;

	if (!is_load && LLVMIsAStoreInst(instruction) == NULL)
		return !xdpb_llvm_may_touch_memory(instruction) &&
		       LLVMIsATerminatorInst(instruction) == NULL;

	const char own = xdpb_llvm_access_space(pass, instruction);
	return (is_load && space == 'p') || (own != space && own != 0 && own != 'a');
}

/*
 * Only bytes are merged. Wider members of a map may have an order that the program relies on, and
 * may have been stored a moment ago. Fewer bytes of the frame than an address has are fields of
 * their own, which a load gives sooner than a shift.
 */
static void
merge_loads(const struct xdpb_llvm_pass *pass, LLVMBasicBlockRef block, char space)
{
	const unsigned int fewest = space == 'p' ? MAC_BYTES : 2;
	struct xdpb_llvm_access run[MAX_RUN];
	unsigned int count = 0;

	for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != NULL;
	     at = LLVMGetNextInstruction(at)) {
		const struct xdpb_llvm_access access = LLVMIsALoadInst(at) != NULL
		                                               ? xdpb_llvm_access_of(pass, at)
		                                               : (struct xdpb_llvm_access){0};
		const bool is_byte = access.size == 1 && xdpb_llvm_access_space(pass, at) == space;

		if (!is_byte && may_stand_between(pass, space, at))
			continue;
		if (count != 0 && (!is_byte || access.base != run[0].base || count == MAX_RUN)) {
			for (int64_t size = 8; size > 1 && count >= fewest; size /= 2)
				for (unsigned int i = 0; i < count; i++)
					merge(pass, run, count, run[i].offset, size);
			count = 0;
		}
		if (is_byte)
			run[count++] = xdpb_llvm_access_of(pass, at);
	}
}

void
xdpb_llvm_merge_loads(const struct xdpb_llvm_pass *pass, LLVMBasicBlockRef block)
{
	merge_loads(pass, block, 'm');
	merge_loads(pass, block, 'p');
}

/* One byte of a number. No number stands for a byte that is zero. */
struct piece {
	LLVMValueRef number;
	int64_t byte;
};

static bool
is_number(LLVMValueRef value)
{
	return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMIntegerTypeKind &&
	       LLVMGetIntTypeWidth(LLVMTypeOf(value)) % 8 == 0 &&
	       LLVMGetIntTypeWidth(LLVMTypeOf(value)) <= 64;
}

/* Follows a byte back through the steps that only move it. */
static struct piece
origin_of(struct piece piece, unsigned int depth)
{
	if (piece.byte < 0 || 8 * piece.byte >= LLVMGetIntTypeWidth(LLVMTypeOf(piece.number)))
		return (struct piece){0};
	if (depth == 0 || LLVMIsAInstruction(piece.number) == NULL)
		return piece;

	const LLVMOpcode code = LLVMGetInstructionOpcode(piece.number);
	if (code != LLVMTrunc && code != LLVMZExt && code != LLVMLShr && code != LLVMShl &&
	    code != LLVMAnd && code != LLVMOr)
		return piece;

	struct piece left = {LLVMGetOperand(piece.number, 0), piece.byte};
	if (code == LLVMTrunc || code == LLVMZExt)
		return is_number(left.number) ? origin_of(left, depth - 1) : piece;

	LLVMValueRef right = LLVMGetOperand(piece.number, 1);
	if (code == LLVMOr) {
		const struct piece a = origin_of(left, depth - 1);
		const struct piece b = origin_of((struct piece){right, piece.byte}, depth - 1);

		if (a.number == NULL)
			return b;
		return b.number == NULL ? a : piece;
	}
	if (LLVMIsAConstantInt(right) == NULL)
		return piece;

	const uint64_t constant = LLVMConstIntGetZExtValue(right);
	if (code == LLVMAnd) {
		const uint8_t mask = constant >> 8 * piece.byte;

		if (mask == 0)
			return (struct piece){0};
		return mask == UINT8_MAX ? origin_of(left, depth - 1) : piece;
	}
	left.byte += (code == LLVMLShr ? 1 : -1) * (int64_t)(constant / 8);
	return constant % 8 == 0 ? origin_of(left, depth - 1) : piece;
}

/* Where its first byte is from, if the others follow it there. Else no number. */
static struct piece
source_of(const struct xdpb_llvm_access *store)
{
	LLVMValueRef value = LLVMGetOperand(store->instruction, 0);
	const struct piece first = is_number(value) ? origin_of((struct piece){value, 0}, MAX_STEPS)
	                                            : (struct piece){0};

	for (int64_t byte = 1; first.number != NULL && byte < store->size; byte++) {
		const struct piece piece = origin_of((struct piece){value, byte}, MAX_STEPS);

		if (piece.number != first.number || piece.byte != first.byte + byte)
			return (struct piece){0};
	}
	return first;
}

static bool
is_frame_store(const struct xdpb_llvm_pass *pass, LLVMValueRef instruction)
{
	return LLVMIsAStoreInst(instruction) != NULL && xdpb_llvm_access_is_plain(instruction) &&
	       xdpb_llvm_access_space(pass, instruction) == 'p';
}

static bool
may_overlap(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *store,
            const struct xdpb_llvm_access *other)
{
	if (other->base != store->base)
		return !xdpb_llvm_access_is_apart(pass, store, other) &&
		       LLVMIsAAllocaInst(other->base) == NULL;
	return other->offset < store->offset + store->size &&
	       store->offset < other->offset + other->size;
}

static bool
stores_neighbour(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *store,
                 const struct xdpb_llvm_access *other, int64_t distance)
{
	if (other->base != store->base || other->size != store->size ||
	    other->offset != store->offset + distance || !is_frame_store(pass, other->instruction))
		return false;

	const struct piece own = source_of(store);
	const struct piece theirs = source_of(other);
	return theirs.number == own.number && theirs.byte == own.byte + distance;
}

/* Joins the store to a later one of the other half of a number's word, if there is one. */
static void
merge_store(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *store)
{
	const struct piece source = source_of(store);
	const int64_t distance = source.byte / store->size % 2 == 0 ? store->size : -store->size;
	LLVMValueRef at = store->instruction;

	for (int i = 0;
	     source.number != NULL && i < MAX_DISTANCE &&
	     (at = LLVMGetNextInstruction(at)) != NULL && !xdpb_llvm_may_touch_memory(at);
	     i++) {
		if (LLVMIsALoadInst(at) == NULL && LLVMIsAStoreInst(at) == NULL)
			continue;

		const struct xdpb_llvm_access other = xdpb_llvm_access_of(pass, at);
		if (may_overlap(pass, store, &other))
			return;
		if (!stores_neighbour(pass, store, &other, distance))
			continue;
		LLVMPositionBuilderBefore(pass->builder, at);
		LLVMSetOperand(at, 0,
		               xdpb_llvm_cut(pass, source.number,
		                             source.byte + (distance < 0 ? distance : 0),
		                             2 * store->size));
		if (distance > 0)
			LLVMSetOperand(at, 1, LLVMGetOperand(store->instruction, 1));
		LLVMSetAlignment(at, 1);
		LLVMInstructionEraseFromParent(store->instruction);
		return;
	}
}

void
xdpb_llvm_merge_stores(const struct xdpb_llvm_pass *pass, LLVMBasicBlockRef block)
{
	for (int64_t size = 1; size < 8; size *= 2) {
		for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at != NULL;
		     at = next) {
			const struct xdpb_llvm_access store =
				is_frame_store(pass, at) ? xdpb_llvm_access_of(pass, at)
							 : (struct xdpb_llvm_access){0};

			next = LLVMGetNextInstruction(at);
			if (store.size == size)
				merge_store(pass, &store);
		}
	}
}
