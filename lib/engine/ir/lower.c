/* SPDX-License-Identifier: BSD-3-Clause */
/* Control flow: nodes in order, calls, returns, tail calls and the loop budget. */
#include "engine/ir/lower.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/routine.h"
#include "common/error.h"
#include "engine/support.h"

/* The calls of a shared function, and the block that finds the way back to one of them. */
struct callers {
	XDPB_VECTOR(struct xdpb_ir_block *) ways_back;
	struct xdpb_ir_block *dispatch;
};

struct flow {
	struct xdpb_lowering lowering;
	struct xdpb_ir_block *blocks; /* by node */
	struct callers *callers;      /* by the function's first node */
};

static struct xdpb_ir_block *
block_of(struct flow *flow, const struct xdpb_node *node)
{
	return &flow->blocks[node->id];
}

/* Counts a variable down, or jumps to `exhausted` if it is zero. */
static void
count_down(struct xdpb_lowering *lowering, uint32_t *counter, struct xdpb_ir_block *exhausted)
{
	struct xdpb_builder *builder = &lowering->builder;
	uint32_t variable = xdpb_lower_variable(lowering, counter);

	xdpb_build_jump_if(builder, xdpb_ir_variable(variable), BPF_JEQ, xdpb_ir_constant(0),
	                   exhausted);
	xdpb_build_assign(builder, variable,
	                  xdpb_build_with(builder, xdpb_ir_variable(variable), XDPB_IR_SUB, 1));
}

static void
charge_budget(struct xdpb_lowering *lowering)
{
	lowering->builder.ir->needs |= XDPB_IR_NEEDS_BUDGET;
	count_down(lowering, &lowering->loop_turns,
	           xdpb_lower_fault(lowering, "loop budget", false));
}

static void
follow(struct flow *flow, unsigned int edge)
{
	const struct xdpb_node *node = flow->lowering.node;

	if (node->loops[edge])
		charge_budget(&flow->lowering);
	xdpb_build_jump(&flow->lowering.builder, block_of(flow, node->next[edge]));
}

static void
branch(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_ir_block *taken = xdpb_build_block(&lowering->builder);

	if (BPF_OP(lowering->fact->insn.code) == XDPB_OP_MAY_GOTO)
		count_down(lowering, &lowering->frames[xdpb_lower_frame(lowering)].may_goto_turns,
		           taken);
	else
		xdpb_lower_comparison(lowering, taken);
	follow(flow, 0);
	xdpb_build_begin(&lowering->builder, taken);
	follow(flow, 1);
}

static void
enter(struct flow *flow, const struct xdpb_instance *callee)
{
	struct xdpb_lowering *lowering = &flow->lowering;

	xdpb_build_assign(
		&lowering->builder,
		xdpb_lower_variable(lowering, &lowering->frames[callee->frame].may_goto_turns),
		xdpb_ir_constant(XDPB_MAX_LOOPS));
	xdpb_build_jump(&lowering->builder, block_of(flow, callee->nodes[0]));
}

static void
call_inline(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_fact *fact = lowering->fact;

	if (fact->call != NULL)
		xdpb_lower_argument_guards(lowering);
	if (fact->insn.code != XDPB_CODE_CALLBACK) {
		enter(flow, lowering->node->callees);
		return;
	}

	struct xdpb_ir_operand chosen = xdpb_lower_read(lowering, fact->insn.dst_reg, &fact->dst);
	for (const struct xdpb_instance *callee = lowering->node->callees; callee != NULL;
	     callee = callee->sibling) {
		if (chosen.kind == XDPB_IR_CONSTANT && chosen.value == callee->callback) {
			enter(flow, callee);
			return;
		}

		struct xdpb_ir_block *other = xdpb_build_block(builder);
		xdpb_build_jump_if(builder, chosen, BPF_JNE, xdpb_ir_constant(callee->callback),
		                   other);
		enter(flow, callee);
		xdpb_build_begin(builder, other);
	}
	xdpb_build_jump(builder, xdpb_lower_fault(lowering, "callback", false));
}

static struct callers *
callers_of(struct flow *flow, const struct xdpb_instance *shared)
{
	struct callers *callers = &flow->callers[shared->nodes[0]->id];

	if (callers->dispatch == NULL)
		callers->dispatch = xdpb_build_block(&flow->lowering.builder);
	return callers;
}

static void
call_shared(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_instance *callee = lowering->node->callees;
	const struct xdpb_function *function = callee->routine->function;
	struct callers *callers = callers_of(flow, callee);
	struct xdpb_ir_block *back = xdpb_build_block(builder);

	xdpb_lower_argument_guards(lowering);
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++) {
		if (function->params[i].kind != XDPB_PARAM_MEMORY)
			continue;
		xdpb_origin_start(lowering, BPF_REG_1 + i,
		                  xdpb_ir_constant(XDPB_KIND_BORROWED | XDPB_TAG_WRITABLE |
		                                   (uint64_t)function->params[i].size << 32));
		xdpb_build_assign(builder,
		                  xdpb_lower_variable(
					  lowering, &lowering->frames[callee->frame].arguments[i]),
		                  xdpb_lower_argument(lowering, BPF_REG_1 + i));
	}
	/* A tree of such calls can run for as long as any loop. */
	charge_budget(lowering);
	xdpb_build_assign(builder,
	                  xdpb_lower_variable(lowering, &lowering->frames[callee->frame].caller),
	                  xdpb_ir_constant(callers->ways_back.count));
	builder->failed |= !XDPB_PUSH(&callers->ways_back, back);
	enter(flow, callee);

	xdpb_build_begin(builder, back);
	xdpb_origin_set_tag(lowering, BPF_REG_0, 0);
	follow(flow, 0);
}

/* A binary search for the caller. */
static void
return_to_one_of(struct xdpb_builder *builder, struct xdpb_ir_operand caller,
                 const struct callers *callers, uint32_t first, uint32_t end)
{
	while (end - first > 1) {
		struct xdpb_ir_block *upper = xdpb_build_block(builder);
		uint32_t middle = (first + end) / 2;

		xdpb_build_jump_if(builder, caller, BPF_JGE, xdpb_ir_constant(middle), upper);
		return_to_one_of(builder, caller, callers, first, middle);
		xdpb_build_begin(builder, upper);
		first = middle;
	}
	xdpb_build_jump(builder, callers->ways_back.items[first]);
}

/* Unless the program `ends`, it keeps its dynptrs and iterators. */
static void
release_holdings(struct xdpb_lowering *lowering, bool ends)
{
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir_call call = {.function = ends ? (uintptr_t)xdpb_run_release
	                                             : (uintptr_t)xdpb_run_leaks,
	                            .args = {xdpb_ir_in_run(0)},
	                            .arg_count = 1};

	if (!(lowering->helper_flags & XDPB_HELPER_ACQUIRES))
		return;

	struct xdpb_ir_block *done = xdpb_build_block(builder);
	struct xdpb_ir_operand held = xdpb_build_load(builder, XDPB_RUN_MEMBER(holding));
	held = xdpb_build(builder, xdpb_build_load(builder, XDPB_RUN_MEMBER(lock)), XDPB_IR_OR,
	                  held);
	xdpb_build_jump_if(builder, held, BPF_JEQ, xdpb_ir_constant(0), done);
	xdpb_build_jump_if(builder, xdpb_build_call(builder, &call, 64), BPF_JNE,
	                   xdpb_ir_constant(0),
	                   xdpb_lower_fault(lowering, "release of locks and records", false));
	xdpb_build_join(builder, done);
}

static void
return_to_caller(struct flow *flow)
{
	const struct xdpb_instance *instance = flow->lowering.node->instance;

	if (instance->returns == XDPB_RETURN_TO_CALLER)
		follow(flow, 1);
	else
		xdpb_build_jump(&flow->lowering.builder, callers_of(flow, instance)->dispatch);
}

static void
leave(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	const struct xdpb_known *known = &lowering->fact->src;

	if (lowering->node->instance->returns != XDPB_RETURN_FROM_PROGRAM) {
		return_to_caller(flow);
		return;
	}
	release_holdings(lowering, true);

	struct xdpb_ir_operand verdict = xdpb_lower_read(lowering, BPF_REG_0, known);
	if (known->max > UINT32_MAX)
		verdict = xdpb_build_truncate(&lowering->builder, verdict, 32);
	xdpb_build_end(&lowering->builder, XDPB_IR_RETURN, verdict);
}

/* From a subprogram, the target replaces only that frame. */
static void
tail_call_and_return(struct flow *flow, struct xdpb_ir_operand target)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir_block *returned = xdpb_build_block(builder);
	struct xdpb_ir_call call = {
		.function = (uintptr_t)xdpb_support_nested_call,
		.args = {xdpb_ir_in_run(0), target},
		.arg_count = 3,
		.role = XDPB_IR_CALL_NESTED,
	};
	uint32_t r0 = xdpb_lower_register(lowering, BPF_REG_0, XDPB_PART_VALUE);

	xdpb_build_assign(builder, r0, xdpb_build_call(builder, &call, 64));
	xdpb_build_jump_if(builder, xdpb_ir_variable(r0), BPF_JNE,
	                   xdpb_ir_constant(XDPB_RESULT_FAULT), returned);
	xdpb_build_end(builder, XDPB_IR_RETURN, xdpb_ir_constant(XDPB_RESULT_FAULT));
	xdpb_build_begin(builder, returned);
	return_to_caller(flow);
}

static void
tail_call(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_ir_block *missed = xdpb_build_block(builder);
	struct xdpb_ir_operand target = xdpb_lower_helper(lowering);
	const bool ends = lowering->node->instance->returns == XDPB_RETURN_FROM_PROGRAM;

	/* Any program may follow. */
	builder->ir->needs = UINT32_MAX;
	builder->ir->features = XDPB_FEATURE_READS_PACKET | XDPB_FEATURE_WRITES_PACKET |
	                        XDPB_FEATURE_HEADS | XDPB_FEATURE_REDIRECTS;
	xdpb_build_jump_if(builder, target, BPF_JEQ, xdpb_ir_constant(0), missed);
	release_holdings(lowering, ends);
	xdpb_build_store(builder, XDPB_RUN_MEMBER(loop_turns_left),
	                 xdpb_ir_variable(xdpb_lower_variable(lowering, &lowering->loop_turns)));
	if (ends)
		xdpb_build_end(builder, XDPB_IR_TAIL_CALL, target);
	else
		tail_call_and_return(flow, target);
	xdpb_build_begin(builder, missed);
	follow(flow, 0);
}

static void
trap(struct xdpb_lowering *lowering)
{
	size_t size = strlen(lowering->node->problem) + 1;
	char *problem = xdpb_arena_alloc(lowering->lasting, size, 1);

	if (problem != NULL)
		memcpy(problem, lowering->node->problem, size);
	lowering->builder.failed |= problem == NULL;
	xdpb_build_jump(&lowering->builder, xdpb_lower_fault(lowering, problem, true));
}

static void
lower_fact(struct xdpb_lowering *lowering)
{
	switch (BPF_CLASS(lowering->fact->insn.code)) {
	case BPF_ALU:
	case BPF_ALU64:
		xdpb_lower_alu(lowering);
		break;
	case BPF_LD:
		xdpb_lower_wide_load(lowering);
		break;
	case BPF_JMP:
	case BPF_JMP32:
		/* A jump that gets here always goes the same way. */
		if (lowering->fact->insn.code == XDPB_CODE_CALL)
			xdpb_lower_helper(lowering);
		break;
	default:
		xdpb_lower_memory(lowering);
	}
}

static void
lower_node(struct flow *flow, const struct xdpb_node *node)
{
	struct xdpb_lowering *lowering = &flow->lowering;

	lowering->node = node;
	xdpb_build_begin(&lowering->builder, block_of(flow, node));
	xdpb_lower_record_node(lowering);
	for (uint32_t i = 0; i < node->fact_count; i++) {
		lowering->fact = &node->facts[i];
		lowering->builder.temporaries_used = 0;
		lowering->builder.maps = xdpb_lower_touched_maps(lowering);
		if (i + 1 < node->fact_count || node->ending == XDPB_END_JUMP)
			lower_fact(lowering);
	}

	switch (node->ending) {
	case XDPB_END_JUMP:
		follow(flow, 0);
		break;
	case XDPB_END_BRANCH:
		branch(flow);
		break;
	case XDPB_END_CALL:
		call_inline(flow);
		break;
	case XDPB_END_SHARED_CALL:
		call_shared(flow);
		break;
	case XDPB_END_RETURN:
		leave(flow);
		break;
	case XDPB_END_TAIL_CALL:
		tail_call(flow);
		break;
	case XDPB_END_TRAP:
		trap(lowering);
		break;
	}
}

static void
enter_callbacks(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;

	for (uint32_t i = 0; i < lowering->analysis->callbacks.count; i++) {
		const struct xdpb_entry_point *entry = &lowering->analysis->callbacks.items[i];
		struct xdpb_ir_block *other = xdpb_build_block(builder);

		xdpb_lower_entry_point(lowering, entry, other);
		enter(flow, entry->instance);
		xdpb_build_begin(builder, other);
	}
	xdpb_build_end(builder, XDPB_IR_RETURN, xdpb_ir_constant(0));
}

static void
enter_program(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;

	if (lowering->analysis->callbacks.count != 0) {
		struct xdpb_ir_block *packet = xdpb_build_block(builder);

		xdpb_build_jump_if(builder,
		                   xdpb_build_load(builder, XDPB_RUN_MEMBER(call_back.map)),
		                   BPF_JEQ, xdpb_ir_constant(0), packet);
		enter_callbacks(flow);
		xdpb_build_begin(builder, packet);
	}
	if (lowering->analysis->code->is_extension)
		xdpb_build_end(builder, XDPB_IR_RETURN, xdpb_ir_constant(XDP_ABORTED));
	else
		enter(flow, lowering->node->instance);
}

static void
lower_nodes(struct flow *flow)
{
	struct xdpb_lowering *lowering = &flow->lowering;
	struct xdpb_builder *builder = &lowering->builder;
	struct xdpb_node *const *nodes = lowering->analysis->nodes.items;
	uint32_t count = lowering->analysis->nodes.count;

	lowering->node = nodes[0];
	xdpb_build_begin(builder, xdpb_build_block(builder));
	xdpb_build_join(builder, xdpb_build_block(builder));
	xdpb_origin_begin_program(lowering);
	xdpb_build_assign(builder, xdpb_lower_register(lowering, BPF_REG_1, XDPB_PART_VALUE),
	                  xdpb_ir_in_run(0));
	xdpb_build_assign(builder, xdpb_lower_variable(lowering, &lowering->loop_turns),
	                  xdpb_build_load(builder, XDPB_RUN_MEMBER(loop_turns_left)));
	enter_program(flow);

	for (uint32_t i = 0; i < count; i++)
		lower_node(flow, nodes[i]);
	for (uint32_t i = 0; i < count; i++) {
		struct callers *callers = &flow->callers[i];
		uint32_t *caller = &lowering->frames[nodes[i]->instance->frame].caller;

		if (callers->ways_back.count != 0) {
			xdpb_build_begin(builder, callers->dispatch);
			return_to_one_of(builder,
			                 xdpb_ir_variable(xdpb_lower_variable(lowering, caller)),
			                 callers, 0, callers->ways_back.count);
		}
		free((void *)callers->ways_back.items);
	}
	for (uint32_t i = 0; i < lowering->faults.count; i++)
		xdpb_build_begin(builder, lowering->faults.items[i]);
}

int
xdpb_lower(const struct xdpb_analysis *analysis, struct xdpb_ir *ir, struct xdpb_compiled *compiled,
           struct xdpb_arena *lasting)
{
	struct flow *flow = XDPB_ARENA_NEW(&ir->arena, struct flow, 1);

	if (flow == NULL)
		return -ENOMEM;
	flow->blocks = XDPB_ARENA_NEW(&ir->arena, struct xdpb_ir_block, analysis->nodes.count);
	flow->callers = XDPB_ARENA_NEW(&ir->arena, struct callers, analysis->nodes.count);

	struct xdpb_lowering *lowering = &flow->lowering;
	lowering->builder.ir = ir;
	lowering->analysis = analysis;
	lowering->compiled = compiled;
	lowering->lasting = lasting;

	int err = flow->blocks != NULL && flow->callers != NULL ? xdpb_lower_survey(lowering)
	                                                        : -ENOMEM;
	if (err != 0)
		return err;

	ir->name = analysis->code->name;
	ir->scope = &compiled->scope;
	ir->stack_size = xdpb_lower_frames_size(lowering);
	lower_nodes(flow);
	free(lowering->builder.temporaries.items);
	free((void *)lowering->faults.items);
	err = lowering->builder.failed ? -ENOMEM : xdpb_ir_prune(ir);
	return err != 0 ? err : xdpb_ir_shorten_sum_loops(ir);
}
