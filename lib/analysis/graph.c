/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/graph.h"

#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/memory_limit.h"

/* The kernel walks a million instructions, with at most about a hundred cells in each state. */
#define MAX_STEPS (1 << 29)
#define MAX_KEPT_BYTES (UINT64_C(4) << 30)

static void *
allocate(struct xdpb_graph *graph, size_t count, size_t size)
{
	void *items = xdpb_arena_alloc(&graph->step.analysis->arena, count, size);

	if (items == NULL)
		graph->step.err = -ENOMEM;
	return items;
}

static bool
charge(struct xdpb_graph *graph, uint32_t length)
{
	graph->expanded_length += length;
	if (graph->expanded_length <= XDPB_MAX_EXPANDED_LENGTH)
		return true;
	graph->step.err = xdpb_refuse_expansion();
	return false;
}

struct xdpb_instance *
xdpb_graph_instantiate(struct xdpb_graph *graph, struct xdpb_routine *routine,
                       struct xdpb_node *caller)
{
	if (routine->blocks == NULL)
		graph->step.err = xdpb_routine_find_blocks(routine, &graph->step.analysis->arena);
	/* Blocks that are never reached still cost a pointer each. */
	if (graph->step.err != 0 || !charge(graph, routine->block_count / 16))
		return NULL;

	struct xdpb_instance *instance = allocate(graph, 1, sizeof(*instance));
	void *nodes = allocate(graph, routine->block_count, sizeof(struct xdpb_node *));
	if (instance == NULL || nodes == NULL)
		return NULL;
	instance->routine = routine;
	instance->caller = caller;
	instance->nodes = (struct xdpb_node **)nodes;
	instance->serial = graph->instance_count++;
	return instance;
}

/* A function's nodes follow its call. Shared functions follow the program. */
static bool
precedes(const struct xdpb_node *a, const struct xdpb_node *b)
{
	bool a_is_inside = false;
	bool b_is_inside = false;

	while (a->instance != b->instance) {
		const struct xdpb_instance *x = a->instance;
		const struct xdpb_instance *y = b->instance;

		if (x->caller == y->caller)
			return x->serial < y->serial;
		if (y->caller == NULL || (x->caller != NULL && x->frame >= y->frame)) {
			a = x->caller;
			a_is_inside = true;
		} else {
			b = y->caller;
			b_is_inside = true;
		}
	}
	return a != b ? a->block < b->block : b_is_inside && !a_is_inside;
}

static void
enqueue(struct xdpb_graph *graph, struct xdpb_node *node)
{
	if (node->queued)
		return;
	if (!XDPB_PUSH(&graph->queue, node)) {
		graph->step.err = -ENOMEM;
		return;
	}
	node->queued = true;

	struct xdpb_node **heap = graph->queue.items;
	uint32_t at = graph->queue.count - 1;
	for (; at > 0 && precedes(node, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = node;
}

static struct xdpb_node *
dequeue(struct xdpb_graph *graph)
{
	struct xdpb_node **heap = graph->queue.items;
	struct xdpb_node *first = heap[0];
	struct xdpb_node *last = heap[--graph->queue.count];
	uint32_t at = 0;

	for (uint32_t child = 1; child < graph->queue.count; at = child, child = 2 * at + 1) {
		if (child + 1 < graph->queue.count && precedes(heap[child + 1], heap[child]))
			child++;
		if (!precedes(heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	first->queued = false;
	return first;
}

static struct xdpb_node *
create_node(struct xdpb_graph *graph, struct xdpb_instance *instance, uint32_t index)
{
	const struct xdpb_block *block = &instance->routine->blocks[index];

	if (!charge(graph, block->end - block->start))
		return NULL;

	struct xdpb_node *node = allocate(graph, 1, sizeof(*node));
	struct xdpb_fact *facts = allocate(graph, block->end - block->start, sizeof(*facts));
	if (node == NULL || facts == NULL || !XDPB_PUSH(&graph->created, node)) {
		graph->step.err = -ENOMEM;
		return NULL;
	}
	node->instance = instance;
	node->block = index;
	node->facts = facts;
	instance->nodes[index] = node;
	return node;
}

/* Where paths meet, the state is kept and only grows. Elsewhere it just passes through. */
static bool
keeps_state(const struct xdpb_node *node)
{
	const struct xdpb_block *block = &node->instance->routine->blocks[node->block];

	return block->predecessors > 1 || block->follows_call;
}

static uint64_t
kept_by(const struct xdpb_node *node)
{
	return node->state != NULL ? node->state->capacity * sizeof(struct xdpb_cell) : 0;
}

static int
check_effort(struct xdpb_graph *graph)
{
	if (graph->steps > MAX_STEPS)
		return xdpb_fail(E2BIG, "its analysis is past the limit of %d steps", MAX_STEPS);
	if (graph->kept_bytes > MAX_KEPT_BYTES)
		return xdpb_fail(E2BIG, "its analysis is past the limit of %d MiB",
		                 (int)(MAX_KEPT_BYTES >> 20));
	if (graph->kept_bytes <= graph->bytes_known_to_fit)
		return 0;
	graph->bytes_known_to_fit = graph->kept_bytes + (graph->kept_bytes / 8);
	if (xdpb_memory_check_half(graph->bytes_known_to_fit) != 0)
		return xdpb_fail(ENOMEM, "in the analysis, %s", xdpb_last_error());
	return 0;
}

static void
drop_state(struct xdpb_graph *graph, struct xdpb_node *node)
{
	graph->kept_bytes -= kept_by(node);
	free(node->state);
	node->state = NULL;
}

struct xdpb_node *
xdpb_graph_flow(struct xdpb_graph *graph, struct xdpb_instance *instance, uint32_t block,
                const struct xdpb_state *state, bool loops)
{
	struct xdpb_node *node = instance->nodes[block];

	if (node == NULL)
		node = create_node(graph, instance, block);
	if (node == NULL)
		return NULL;
	if (!keeps_state(node))
		drop_state(graph, node);

	uint64_t before = kept_by(node);
	int grew = xdpb_state_join(&node->state, state, loops, &graph->step.last_link_id);

	graph->kept_bytes += kept_by(node) - before;
	graph->steps += state->count;
	if (grew < 0)
		graph->step.err = grew;
	else if (grew > 0)
		enqueue(graph, node);
	return node;
}

/* A loop's counter has stopped at its limit, and so must what moves in step with it. */
static void
undo_widening(struct xdpb_graph *graph)
{
	struct xdpb_state *state = graph->step.state;

	for (uint32_t i = 0; i < state->count; i++) {
		if (!xdpb_value_has_formula(&state->cells[i].value))
			continue;
		xdpb_state_narrow(state, &state->cells[i].value);
		graph->steps += state->count / 8;
	}
}

struct xdpb_node *
xdpb_graph_take(struct xdpb_graph *graph)
{
	if (graph->step.err == 0)
		graph->step.err = check_effort(graph);
	if (graph->queue.count == 0 || graph->step.err != 0)
		return NULL;

	struct xdpb_node *node = dequeue(graph);
	const struct xdpb_block *block = &node->instance->routine->blocks[node->block];

	graph->steps += block->end - block->start;
	xdpb_state_copy(graph->step.state, node->state);
	if (node->state->widened)
		undo_widening(graph);
	if (!keeps_state(node))
		drop_state(graph, node);
	return node;
}

static bool
reach(struct xdpb_analysis *analysis, struct xdpb_node *node)
{
	if (node == NULL || node->reachable)
		return true;
	node->reachable = true;
	return XDPB_PUSH(&analysis->nodes, node);
}

static int
compare_nodes(const void *a, const void *b)
{
	const struct xdpb_node *x = *(struct xdpb_node *const *)a;
	const struct xdpb_node *y = *(struct xdpb_node *const *)b;

	return (int)precedes(y, x) - (int)precedes(x, y);
}

int
xdpb_graph_list_reachable(struct xdpb_graph *graph)
{
	struct xdpb_analysis *analysis = graph->step.analysis;
	bool listed = reach(analysis, graph->created.items[0]);

	for (uint32_t i = 0; listed && i < analysis->callbacks.count; i++)
		listed = reach(analysis, analysis->callbacks.items[i].instance->nodes[0]);
	for (uint32_t i = 0; listed && i < analysis->nodes.count; i++) {
		struct xdpb_node *node = analysis->nodes.items[i];
		bool calls = node->ending == XDPB_END_CALL || node->ending == XDPB_END_SHARED_CALL;

		listed = reach(analysis, node->next[0]) && reach(analysis, node->next[1]);
		for (struct xdpb_instance *callee = node->callees; calls && callee != NULL;
		     callee = callee->sibling)
			listed = listed && reach(analysis, callee->nodes[0]);
		analysis->frame_count = RTE_MAX(analysis->frame_count, node->instance->frame + 1);
	}
	if (!listed)
		return -ENOMEM;

	qsort((void *)analysis->nodes.items, analysis->nodes.count, sizeof(struct xdpb_node *),
	      compare_nodes);
	for (uint32_t i = 0; i < analysis->nodes.count; i++)
		analysis->nodes.items[i]->id = i;
	return 0;
}

void
xdpb_graph_release(struct xdpb_graph *graph)
{
	for (uint32_t i = 0; i < graph->created.count; i++)
		free(graph->created.items[i]->state);
	free((void *)graph->created.items);
	free((void *)graph->queue.items);
	free(graph->step.state);
	free(graph->spare_state);
}
