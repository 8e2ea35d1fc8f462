/* SPDX-License-Identifier: BSD-3-Clause */
/* Basic blocks, and the call graph. */
#include "analysis/routine.h"

#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"

enum {
	/* Inlining may grow a program to the larger of these before functions are shared. */
	FREE_INLINED_LENGTH = 20000,
	FREE_INLINED_GROWTH = 4,
	/* A call costs about as much as a function this short. */
	ALWAYS_INLINED_LENGTH = 32,
	/* Only reachable code counts against the limit, but finding that out takes long. */
	HOPELESS_EXCESS = 4,
};

const struct xdpb_helper *
xdpb_code_helper(const struct xdpb_code *code, const struct bpf_insn *insn)
{
	if (insn->src_reg == 0)
		return xdpb_helper_by_id(insn->imm);
	if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		return xdpb_kfunc_by_name(code->names[insn->imm]);
	if (insn->src_reg == XDPB_PSEUDO_BUILTIN && insn->imm == XDPB_BUILTIN_FOR_EACH_NEXT)
		return &xdpb_helper_for_each_next;
	if (insn->src_reg == XDPB_PSEUDO_BUILTIN && insn->imm == XDPB_BUILTIN_FOR_EACH_KEY)
		return &xdpb_helper_for_each_key;
	return NULL;
}

static bool
is_call(const struct bpf_insn *insn)
{
	return insn->code == XDPB_CODE_CALL || insn->code == XDPB_CODE_CALLBACK;
}

/* Numbers the instructions that start a block; the others get XDPB_NO_BLOCK. */
static uint32_t
number_blocks(const struct xdpb_routine *routine, uint32_t *block_at)
{
	uint32_t count = 0;

	block_at[0] = 1;
	for (uint32_t at = 0; at < routine->length; at += xdpb_insn_slots(&routine->insns[at])) {
		const struct bpf_insn *insn = &routine->insns[at];

		if (xdpb_insn_is_jump(insn))
			block_at[xdpb_insn_jump_target(insn, at)] = 1;
		if (xdpb_insn_is_jump(insn) || is_call(insn) || insn->code == XDPB_CODE_EXIT)
			block_at[at + 1] = 1;
	}
	for (uint32_t at = 0; at < routine->length; at++)
		block_at[at] = block_at[at] != 0 ? count++ : XDPB_NO_BLOCK;
	block_at[routine->length] = XDPB_NO_BLOCK;
	return count;
}

static void
link_block(struct xdpb_routine *routine, const uint32_t *block_at, uint32_t last, uint32_t index)
{
	const struct bpf_insn *insn = &routine->insns[last];
	struct xdpb_block *block = &routine->blocks[index];

	block->end = last + xdpb_insn_slots(insn);
	block->next[0] = insn->code == XDPB_CODE_EXIT ? XDPB_NO_BLOCK : block_at[block->end];
	block->next[1] = XDPB_NO_BLOCK;
	if (xdpb_insn_is_jump(insn))
		block->next[BPF_OP(insn->code) != BPF_JA] =
			block_at[xdpb_insn_jump_target(insn, last)];
	if (is_call(insn) && block->next[0] != XDPB_NO_BLOCK)
		routine->blocks[block->next[0]].follows_call = true;
}

int
xdpb_routine_find_blocks(struct xdpb_routine *routine, struct xdpb_arena *arena)
{
	uint32_t *block_at = calloc(routine->length + 1, sizeof(*block_at));

	if (block_at == NULL)
		return xdpb_fail_memory();
	routine->block_count = number_blocks(routine, block_at);
	routine->blocks = XDPB_ARENA_NEW(arena, struct xdpb_block, routine->block_count);
	for (uint32_t at = 0, index = 0; routine->blocks != NULL && at < routine->length;) {
		uint32_t after = at + xdpb_insn_slots(&routine->insns[at]);

		if (block_at[at] != XDPB_NO_BLOCK)
			routine->blocks[index].start = at;
		if (after == routine->length || block_at[after] != XDPB_NO_BLOCK)
			link_block(routine, block_at, at, index++);
		at = after;
	}
	free(block_at);
	return routine->blocks != NULL ? xdpb_routine_order_blocks(routine, arena) : -ENOMEM;
}

static uint32_t
call_effects(const struct xdpb_helper *helper)
{
	if (helper == NULL)
		return 0;
	/* Any program may follow a tail call. */
	if (helper->intrinsic == XDPB_INTRINSIC_TAIL_CALL)
		return XDPB_HELPER_MOVES_PACKET | XDPB_HELPER_RELEASES;
	return helper->flags;
}

/* One pass carries lengths and effects one call further up the graph. */
static void
measure(const struct xdpb_code *code, struct xdpb_routine *routines, struct xdpb_routine *routine,
        bool first_pass)
{
	uint64_t length = routine->length;

	for (uint32_t at = 0; at < routine->length; at++) {
		const struct bpf_insn *insn = &routine->insns[at];
		bool calls = insn->code == XDPB_CODE_CALL && insn->src_reg == BPF_PSEUDO_CALL;
		bool refers = insn->code == XDPB_CODE_WIDE_LOAD && insn->src_reg == BPF_PSEUDO_FUNC;

		if (calls || refers) {
			struct xdpb_routine *callee =
				&routines[xdpb_code_callee(code, routine->function->start + at)];

			/* A timer's callback may name itself, which inlines nothing. */
			if (!callee->shared && (calls || callee != routine))
				length = RTE_MIN(length + callee->expanded_length,
				                 (uint64_t)INT64_MAX);
			routine->helper_flags |= callee->helper_flags;
			callee->call_sites += first_pass;
			callee->is_callback |= refers;
		} else if (insn->code == XDPB_CODE_CALL && first_pass) {
			routine->helper_flags |= call_effects(xdpb_code_helper(code, insn));
		}
	}
	routine->expanded_length = length;
}

static bool
can_share(const struct xdpb_routine *routine)
{
	for (uint32_t i = 0; i < XDPB_MAX_ARGS; i++)
		if (routine->function->params[i].kind == XDPB_PARAM_OTHER)
			return false;
	return routine->function->global && routine->call_sites > 1 &&
	       routine->expanded_length > ALWAYS_INLINED_LENGTH;
}

static void
measure_all(const struct xdpb_code *code, struct xdpb_routine *routines, uint32_t passes,
            bool first_time)
{
	for (uint32_t pass = 0; pass < passes; pass++)
		for (uint32_t i = code->function_count; i-- > 0;)
			measure(code, routines, &routines[i], first_time && pass == 0);
}

int
xdpb_refuse_expansion(void)
{
	return xdpb_fail(E2BIG,
	                 "with its static functions inlined, it has more than %d instructions",
	                 XDPB_MAX_EXPANDED_LENGTH);
}

int
xdpb_routines_plan_sharing(const struct xdpb_code *code, struct xdpb_routine *routines)
{
	uint32_t passes = RTE_MIN(code->function_count, XDPB_MAX_FRAMES);

	measure_all(code, routines, passes, true);

	if (routines[0].expanded_length <=
	    RTE_MAX(FREE_INLINED_LENGTH, (uint64_t)FREE_INLINED_GROWTH * code->insn_count))
		return 0;
	for (uint32_t i = 1; i < code->function_count; i++)
		routines[i].shared = can_share(&routines[i]);

	/* A length that keeps growing is recursion, which the analysis will name. */
	measure_all(code, routines, passes, false);
	uint64_t length = routines[0].expanded_length;
	measure_all(code, routines, passes, false);
	if (length == routines[0].expanded_length &&
	    length > (uint64_t)HOPELESS_EXCESS * XDPB_MAX_EXPANDED_LENGTH)
		return xdpb_refuse_expansion();
	return 0;
}
