/* SPDX-License-Identifier: BSD-3-Clause */
/* One visit to a node: its instructions, and then wherever control goes. */
#include "analysis/graph.h"
#include "analysis/simplify.h"
#include "common/error.h"

static const struct xdpb_block *
block_of(const struct xdpb_node *node)
{
	return &node->instance->routine->blocks[node->block];
}

/* Follows an edge of `from`, which is the node being visited or the call that it returns to. */
static bool
follow(struct xdpb_graph *graph, const struct xdpb_node *from, int edge, int as_edge,
       const struct xdpb_state *state)
{
	struct xdpb_node *node = graph->step.node;
	uint32_t block = block_of(from)->next[edge];

	if (block == XDPB_NO_BLOCK)
		return xdpb_step_wrong(&graph->step, "control runs off the end of a function");
	node->loops[as_edge] = block <= from->block;
	node->next[as_edge] =
		xdpb_graph_flow(graph, from->instance, block, state, node->loops[as_edge]);
	return true;
}

static void
go_on(struct xdpb_graph *graph, enum xdpb_ending ending)
{
	graph->step.node->ending = ending;
	follow(graph, graph->step.node, 0, 0, graph->step.state);
}

static void
branch(struct xdpb_graph *graph)
{
	struct xdpb_step *step = &graph->step;
	const struct bpf_insn *insn = &step->fact->insn;
	struct xdpb_state *taken = graph->spare_state;

	if (!xdpb_step_read_branch(step))
		return;

	bool blurred = xdpb_branch_is_blurred(step->state, insn);
	xdpb_state_copy(taken, step->state);
	bool may_jump = xdpb_assume_branch(taken, insn, true);
	bool may_fall = xdpb_assume_branch(step->state, insn, false);

	if (may_jump && may_fall) {
		taken->doubtful |= blurred;
		step->state->doubtful |= blurred;
		step->node->ending = XDPB_END_BRANCH;
		if (follow(graph, step->node, 0, 0, step->state))
			follow(graph, step->node, 1, 1, taken);
	} else if (may_jump || may_fall) {
		step->node->ending = XDPB_END_JUMP;
		follow(graph, step->node, may_jump, 0, may_jump ? taken : step->state);
	} else {
		step->state->doubtful = true;
		xdpb_step_wrong(step, "a branch that cannot be reached");
	}
}

static void
leave_function(struct xdpb_graph *graph, struct xdpb_state *state)
{
	const struct xdpb_instance *instance = graph->step.node->instance;

	if (instance->returns == XDPB_RETURN_TO_CALLER) {
		xdpb_state_leave_frame(state);
		follow(graph, instance->caller, 0, 1, state);
	}
}

static void
exit_function(struct xdpb_graph *graph)
{
	struct xdpb_step *step = &graph->step;
	const struct xdpb_value *result = xdpb_state_fixed(step->state, BPF_REG_0);

	if (step->node->instance->returns == XDPB_RETURN_FROM_PROGRAM && result->unset) {
		xdpb_step_wrong(step, "the program ends without a verdict in r0");
		return;
	}
	step->fact->src = xdpb_step_known(step, result);
	step->node->ending = XDPB_END_RETURN;
	leave_function(graph, step->state);
}

static void
tail_call(struct xdpb_graph *graph, const struct xdpb_helper *helper)
{
	struct xdpb_step *step = &graph->step;
	struct xdpb_state *succeeded = graph->spare_state;

	if (!xdpb_step_helper(step, helper))
		return;
	xdpb_state_copy(succeeded, step->state);
	xdpb_state_revoke_packet(succeeded);
	*xdpb_state_fixed(succeeded, BPF_REG_0) = xdpb_value_unknown();
	step->node->ending = XDPB_END_TAIL_CALL;
	if (follow(graph, step->node, 0, 0, step->state))
		leave_function(graph, succeeded);
}

static void
set_callback(struct xdpb_graph *graph, const struct xdpb_helper *helper)
{
	const struct xdpb_value timer = *xdpb_state_fixed(graph->step.state, BPF_REG_1);
	const struct xdpb_value callback = *xdpb_state_fixed(graph->step.state, BPF_REG_2);

	if (!xdpb_step_helper(&graph->step, helper))
		return;
	xdpb_graph_add_callbacks(graph, &timer, &callback);
	go_on(graph, XDPB_END_JUMP);
}

static bool
is_running(const struct xdpb_node *node, const struct xdpb_routine *routine)
{
	for (; node != NULL; node = node->instance->caller)
		if (node->instance->routine == routine)
			return true;
	return false;
}

/* A new instance one frame above the node being visited. */
static struct xdpb_instance *
create_callee(struct xdpb_graph *graph, struct xdpb_routine *routine, bool shared)
{
	struct xdpb_step *step = &graph->step;
	const struct xdpb_instance *caller = step->node->instance;
	bool own = routine->function != NULL;
	bool recursive = own && is_running(step->node, routine);
	struct xdpb_site site = {0};

	if (recursive || caller->frame + 1 == XDPB_MAX_FRAMES) {
		xdpb_locate(step->analysis->code, step->node, step->fact, &site);
		step->err =
			recursive ? xdpb_refuse_at(EACCES, step->analysis->code, site.insn,
		                                   "recursive call of %s", routine->function->name)
				  : xdpb_refuse_at(EACCES, step->analysis->code, site.insn,
		                                   "calls nest more than %d deep", XDPB_MAX_FRAMES);
		return NULL;
	}

	struct xdpb_instance *callee =
		xdpb_graph_instantiate(graph, routine, shared ? NULL : step->node);
	if (callee != NULL) {
		callee->frame = caller->frame + 1;
		callee->callback = own ? (uint32_t)(routine - graph->routines) : 0;
		callee->returns = shared ? XDPB_RETURN_TO_ANY_CALLER : XDPB_RETURN_TO_CALLER;
	}
	return callee;
}

static void
call_inline(struct xdpb_graph *graph, struct xdpb_routine *routine)
{
	struct xdpb_node *node = graph->step.node;
	struct xdpb_instance *callee = node->callees;

	while (callee != NULL && callee->routine != routine)
		callee = callee->sibling;
	if (callee == NULL) {
		callee = create_callee(graph, routine, false);
		if (callee == NULL)
			return;
		if (routine == &graph->builtins[XDPB_INTRINSIC_THROW])
			callee->returns = XDPB_RETURN_FROM_PROGRAM;
		callee->sibling = node->callees;
		node->callees = callee;
	}
	node->ending = XDPB_END_CALL;
	xdpb_state_copy(graph->spare_state, graph->step.state);
	xdpb_state_enter_frame(graph->spare_state);
	xdpb_graph_flow(graph, callee, 0, graph->spare_state, false);
}

static void
call_shared(struct xdpb_graph *graph, struct xdpb_routine *routine)
{
	struct xdpb_node *node = graph->step.node;
	uint32_t frame = node->instance->frame;

	if (routine->shared_instances[frame] == NULL) {
		struct xdpb_instance *callee = create_callee(graph, routine, true);

		if (callee == NULL)
			return;
		routine->shared_instances[frame] = callee;
		xdpb_step_enter_shared(graph->spare_state, callee);
		xdpb_graph_flow(graph, callee, 0, graph->spare_state, false);
	}
	node->callees = routine->shared_instances[frame];
	if (xdpb_step_shared_call(&graph->step, routine))
		go_on(graph, XDPB_END_SHARED_CALL);
}

/* A shared function's callers allow only for the effects of the callbacks that it names. */
static bool
may_call_back(const struct xdpb_node *node, const struct xdpb_routine *routine)
{
	const struct xdpb_instance *root = xdpb_instance_root(node->instance);

	if (root->returns == XDPB_RETURN_TO_ANY_CALLER &&
	    (routine->helper_flags & ~root->routine->helper_flags) != 0)
		return false;
	return routine->is_callback && !is_running(node, routine);
}

static void
call_back(struct xdpb_graph *graph)
{
	struct xdpb_step *step = &graph->step;
	const struct xdpb_value *target = xdpb_state_fixed(step->state, step->fact->insn.dst_reg);

	step->fact->dst = xdpb_step_known(step, target);
	if (!(target->kinds & XDPB_KIND_CALLBACK)) {
		xdpb_step_wrong(step, "the callback is no function");
	} else if (target->callback != XDPB_ANY_CALLBACK) {
		call_inline(graph, &graph->routines[target->callback]);
	} else {
		/* Not every candidate need be meant, so their faults are not certain. */
		step->state->doubtful = true;
		for (uint32_t i = 0; i < step->analysis->code->function_count && step->err == 0;
		     i++)
			if (may_call_back(step->node, &graph->routines[i]))
				call_inline(graph, &graph->routines[i]);
		if (step->node->callees == NULL)
			xdpb_step_wrong(step, "the callback calls itself");
	}
}

static void
call(struct xdpb_graph *graph)
{
	struct xdpb_step *step = &graph->step;
	const struct xdpb_code *code = step->analysis->code;
	const struct bpf_insn *insn = &step->fact->insn;
	const struct xdpb_helper *helper = xdpb_code_helper(code, insn);

	if (insn->src_reg == BPF_PSEUDO_CALL) {
		uint32_t at = step->node->instance->routine->function->start + step->fact->index;
		struct xdpb_routine *routine = &graph->routines[xdpb_code_callee(code, at)];

		(routine->shared ? call_shared : call_inline)(graph, routine);
	} else if (insn->src_reg == XDPB_PSEUDO_BUILTIN && helper == NULL) {
		call_inline(graph, &graph->routines[code->exception_callback]);
	} else if (helper == NULL) {
		xdpb_step_missing_call(step);
		go_on(graph, XDPB_END_JUMP);
	} else if (helper->intrinsic == XDPB_INTRINSIC_TAIL_CALL) {
		tail_call(graph, helper);
	} else if (helper->flags & XDPB_HELPER_SETS_CALLBACK) {
		set_callback(graph, helper);
	} else if (xdpb_builtin_routine(code, helper->intrinsic,
	                                &graph->builtins[helper->intrinsic])) {
		if (xdpb_step_arguments(step, helper))
			call_inline(graph, &graph->builtins[helper->intrinsic]);
	} else if (xdpb_step_helper(step, helper)) {
		go_on(graph, XDPB_END_JUMP);
	}
}

/* False if the instruction has ended the node. */
static bool
run_insn(struct xdpb_graph *graph, const struct bpf_insn *original)
{
	struct xdpb_step *step = &graph->step;
	const struct bpf_insn *insn = &step->fact->insn;

	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		return xdpb_step_alu(step);
	case BPF_LD:
		return xdpb_step_wide_load(step, original);
	case BPF_LDX:
		return xdpb_step_load(step);
	case BPF_ST:
	case BPF_STX:
		return BPF_MODE(insn->code) == BPF_ATOMIC ? xdpb_step_atomic(step)
		                                          : xdpb_step_store(step);
	default:
		break;
	}

	if (insn->code == XDPB_CODE_CALL)
		call(graph);
	else if (insn->code == XDPB_CODE_CALLBACK)
		call_back(graph);
	else if (insn->code == XDPB_CODE_EXIT)
		exit_function(graph);
	else if (BPF_OP(insn->code) == BPF_JA)
		go_on(graph, XDPB_END_JUMP);
	else
		branch(graph);
	return false;
}

void
xdpb_graph_visit(struct xdpb_graph *graph, struct xdpb_node *node)
{
	const struct xdpb_block *block = block_of(node);
	const struct bpf_insn *insns = node->instance->routine->insns;

	graph->step.node = node;
	node->fact_count = 0;
	node->next[0] = node->next[1] = NULL;
	node->problem = NULL;
	for (uint32_t at = block->start; at < block->end;) {
		struct xdpb_fact *fact = &node->facts[node->fact_count++];

		*fact = (struct xdpb_fact){
			.index = at,
			.call = fact->call,
			.map = -1,
			.stack_offset = XDPB_NOT_ON_STACK,
		};
		graph->step.fact = fact;
		at += xdpb_simplify(&insns[block->start], block->end - block->start,
		                    at - block->start, &fact->insn);
		if (!run_insn(graph, &insns[fact->index]))
			return;
	}
	go_on(graph, XDPB_END_JUMP);
}
