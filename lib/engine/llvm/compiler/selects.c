/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A head block branches to a side block, and both ways then meet in a join. The side's computations
 * move into the head. The head then takes its other way, unless the side would not reach the join.
 * No edge changes, so the function stays valid, and LLVM removes those that are now never taken.
 */
#include "engine/llvm/compiler/selects.h"

#include <stdint.h>
#include <string.h>

enum {
	/* The rarer way is taken once in so many times. Below that, wrong guesses cost less. */
	MAX_RATIO = 16,
	MIN_RATIO_OF_EXITS = 200,
	MAX_COST = 12, /* in instructions, with the selects */
	TOO_COSTLY = MAX_COST + 1,
};

struct pass {
	LLVMContextRef context;
	LLVMBuilderRef builder;
	unsigned int weights;
	unsigned int unpredictable;
};

struct fork {
	LLVMValueRef branch;    /* the head's */
	unsigned int side_edge; /* LLVM's edge 0 is taken if the condition holds */
	LLVMBasicBlockRef side;
	LLVMBasicBlockRef join;
	LLVMBasicBlockRef other; /* the last block on the other way: the head, or a second side */
	unsigned int exit_edge;  /* of a side that may leave for elsewhere */
};

static bool
is_branch(LLVMValueRef ending)
{
	return LLVMIsABranchInst(ending) != NULL && LLVMIsConditional(ending);
}

/* 0 if it is not known. The node starts with its name, and may say where the weights came from. */
static uint64_t
weight_of(const struct pass *pass, LLVMValueRef branch, unsigned int edge)
{
	LLVMValueRef node = LLVMGetMetadata(branch, pass->weights);

	return node != NULL ? LLVMConstIntGetZExtValue(
				      LLVMGetOperand(node, LLVMGetNumOperands(node) - 2 + edge))
	                    : 0;
}

static bool
is_rare(const struct pass *pass, LLVMValueRef branch, unsigned int edge, uint64_t ratio)
{
	return weight_of(pass, branch, edge) * ratio < weight_of(pass, branch, !edge);
}

static bool
is_intrinsic(LLVMValueRef call, const char *name)
{
	return LLVMIsAIntrinsicInst(call) != NULL &&
	       LLVMGetIntrinsicID(LLVMGetCalledValue(call)) ==
	               LLVMLookupIntrinsicID(name, strlen(name));
}

/* All that is not TOO_COSTLY is harmless on any operands. At worst its result is poison. */
static unsigned int
cost_of(LLVMValueRef instruction)
{
	static const char *const intrinsics[] = {"llvm.bswap", "llvm.fshl", "llvm.umin",
	                                         "llvm.umax",  "llvm.smin", "llvm.smax"};

	switch (LLVMGetInstructionOpcode(instruction)) {
	case LLVMTrunc:
	case LLVMZExt:
	case LLVMIntToPtr:
	case LLVMPtrToInt:
	case LLVMFreeze:
		return 0;
	case LLVMAdd:
	case LLVMSub:
	case LLVMMul:
	case LLVMAnd:
	case LLVMOr:
	case LLVMXor:
	case LLVMShl:
	case LLVMLShr:
	case LLVMAShr:
	case LLVMSExt:
	case LLVMICmp:
	case LLVMSelect:
	case LLVMGetElementPtr:
		return 1;
	default:
		for (size_t i = 0; i < sizeof(intrinsics) / sizeof(intrinsics[0]); i++)
			if (is_intrinsic(instruction, intrinsics[i]))
				return 1;
		return TOO_COSTLY;
	}
}

/* Of running a block's computations before its one way in. */
static unsigned int
cost_of_side(LLVMBasicBlockRef block)
{
	LLVMValueRef ending = LLVMGetBasicBlockTerminator(block);
	unsigned int cost = 0;

	if (LLVMGetNextUse(LLVMGetFirstUse(LLVMBasicBlockAsValue(block))) != NULL ||
	    LLVMIsABranchInst(ending) == NULL)
		return TOO_COSTLY;
	for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != ending && cost <= MAX_COST;
	     at = LLVMGetNextInstruction(at))
		cost += cost_of(at);
	return cost;
}

static unsigned int
operand_from(LLVMValueRef phi, LLVMBasicBlockRef block)
{
	unsigned int i = 0;

	while (LLVMGetIncomingBlock(phi, i) != block)
		i++;
	return i;
}

static LLVMValueRef
value_from(LLVMValueRef phi, LLVMBasicBlockRef block)
{
	return LLVMGetIncomingValue(phi, operand_from(phi, block));
}

/* Completes a fork that has its branch and its side's edge. False if it does not suit. */
static bool
find_join(const struct pass *pass, struct fork *fork)
{
	fork->side = LLVMGetSuccessor(fork->branch, fork->side_edge);
	fork->other = LLVMGetInstructionParent(fork->branch);

	LLVMBasicBlockRef onward = LLVMGetSuccessor(fork->branch, !fork->side_edge);
	LLVMValueRef ending = LLVMGetBasicBlockTerminator(fork->side);
	unsigned int cost = cost_of_side(fork->side);

	if (cost > MAX_COST)
		return false;
	fork->exit_edge = !is_branch(ending) || is_rare(pass, ending, 1, MIN_RATIO_OF_EXITS);
	if (is_branch(ending) && !is_rare(pass, ending, fork->exit_edge, MIN_RATIO_OF_EXITS))
		return false;
	fork->join = LLVMGetSuccessor(ending, !fork->exit_edge);
	if (onward != fork->join) {
		fork->other = onward;
		ending = LLVMGetBasicBlockTerminator(onward);
		cost += cost_of_side(onward);
		if (cost > MAX_COST || is_branch(ending) ||
		    LLVMGetSuccessor(ending, 0) != fork->join)
			return false;
	}
	for (LLVMValueRef phi = LLVMGetFirstInstruction(fork->join);
	     LLVMIsAPHINode(phi) != NULL && cost <= MAX_COST; phi = LLVMGetNextInstruction(phi))
		cost += value_from(phi, fork->side) != value_from(phi, fork->other);
	return cost <= MAX_COST;
}

static void
hoist(const struct pass *pass, LLVMBasicBlockRef block)
{
	for (LLVMValueRef at;
	     (at = LLVMGetFirstInstruction(block)) != LLVMGetLastInstruction(block);) {
		LLVMInstructionRemoveFromParent(at);
		LLVMInsertIntoBuilder(pass->builder, at);
	}
}

/* Else the code generator may make branches of it again. */
static LLVMValueRef
keep_whole(const struct pass *pass, LLVMValueRef value)
{
	if (LLVMIsAInstruction(value) != NULL)
		LLVMSetMetadata(value, pass->unpredictable,
		                LLVMMetadataAsValue(pass->context,
		                                    LLVMMDNodeInContext2(pass->context, NULL, 0)));
	return value;
}

/* The first value where the head took its side, and else the second. */
static LLVMValueRef
pick(const struct pass *pass, const struct fork *fork, const LLVMValueRef values[2])
{
	return keep_whole(pass,
	                  LLVMBuildSelect(pass->builder, LLVMGetCondition(fork->branch),
	                                  values[fork->side_edge], values[!fork->side_edge], ""));
}

/* The head now takes its side only where that leaves by its exit, which is as rare as before. */
static void
branch_to_exit(const struct pass *pass, const struct fork *fork, LLVMValueRef to_other)
{
	static const char name[] = "branch_weights";
	LLVMValueRef ending = LLVMGetBasicBlockTerminator(fork->side);
	LLVMValueRef condition = LLVMGetCondition(ending);
	LLVMValueRef weights[3] = {LLVMMDStringInContext(pass->context, name, strlen(name))};

	if (fork->exit_edge != fork->side_edge)
		condition = LLVMBuildNot(pass->builder, condition, "");
	LLVMSetCondition(fork->branch, pick(pass, fork, (LLVMValueRef[]){condition, to_other}));
	for (unsigned int edge = 0; edge < 2; edge++)
		weights[1 + (fork->side_edge ^ edge)] =
			LLVMConstInt(LLVMInt32TypeInContext(pass->context),
		                     weight_of(pass, ending, fork->exit_edge ^ edge), false);
	LLVMSetMetadata(keep_whole(pass, fork->branch), pass->weights,
	                LLVMMDNodeInContext(pass->context, weights, 3));
}

static void
flatten(const struct pass *pass, const struct fork *fork)
{
	LLVMValueRef to_other =
		LLVMConstInt(LLVMInt1TypeInContext(pass->context), fork->side_edge, false);

	LLVMPositionBuilderBefore(pass->builder, fork->branch);
	hoist(pass, fork->side);
	if (fork->other != LLVMGetInstructionParent(fork->branch))
		hoist(pass, fork->other);
	for (LLVMValueRef phi = LLVMGetFirstInstruction(fork->join); LLVMIsAPHINode(phi) != NULL;
	     phi = LLVMGetNextInstruction(phi)) {
		const LLVMValueRef values[] = {value_from(phi, fork->side),
		                               value_from(phi, fork->other)};

		if (values[0] != values[1])
			LLVMSetOperand(phi, operand_from(phi, fork->other),
			               pick(pass, fork, values));
	}
	if (is_branch(LLVMGetBasicBlockTerminator(fork->side)))
		branch_to_exit(pass, fork, to_other);
	else
		LLVMSetCondition(fork->branch, to_other);
}

static bool
try_block(const struct pass *pass, LLVMBasicBlockRef head)
{
	struct fork fork = {.branch = LLVMGetBasicBlockTerminator(head)};

	if (!is_branch(fork.branch) || weight_of(pass, fork.branch, 0) == 0 ||
	    is_rare(pass, fork.branch, 0, MAX_RATIO) || is_rare(pass, fork.branch, 1, MAX_RATIO))
		return false;
	for (; fork.side_edge < 2; fork.side_edge++) {
		if (find_join(pass, &fork)) {
			flatten(pass, &fork);
			return true;
		}
	}
	return false;
}

bool
xdpb_llvm_make_selects(LLVMModuleRef module)
{
	LLVMContextRef context = LLVMGetModuleContext(module);
	const struct pass pass = {
		.context = context,
		.builder = LLVMCreateBuilderInContext(context),
		.weights = LLVMGetMDKindIDInContext(context, "prof", strlen("prof")),
		.unpredictable =
			LLVMGetMDKindIDInContext(context, "unpredictable", strlen("unpredictable")),
	};
	bool has_changed = false;

	for (LLVMValueRef function = LLVMGetFirstFunction(module); function != NULL;
	     function = LLVMGetNextFunction(function))
		for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
		     block = LLVMGetNextBasicBlock(block))
			has_changed |= try_block(&pass, block);
	LLVMDisposeBuilder(pass.builder);
	return has_changed;
}
