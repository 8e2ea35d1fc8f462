/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Block order: reverse postorder, regrouped so that each loop is contiguous. The analysis then
 * finishes a loop before it looks at what follows, and engines get loops in one piece. Any order
 * would be correct, so loops with several entries need no care.
 */
#include <string.h>

#include "analysis/routine.h"
#include "common/error.h"

/* By position in reverse postorder. */
struct vertex {
	uint32_t block;
	uint32_t first_edge; /* incoming */
	uint32_t head;       /* of the innermost loop around it, or XDPB_NO_BLOCK */
	uint32_t outermost;  /* union-find over the loops found so far */
	uint32_t size;       /* itself and, for a loop's head, all inside */
	uint32_t position;
	uint32_t next_free; /* position for the next member of its loop */
};

struct edge {
	uint32_t from;
	uint32_t next;
};

struct graph {
	struct vertex *vertices;
	struct edge *edges;
	uint32_t *vertex_of; /* by block */
	uint32_t *stack;
	uint32_t count;
};

static void
number_vertices(struct graph *graph, const struct xdpb_routine *routine)
{
	uint32_t *edges_tried = graph->vertex_of;
	uint32_t depth = 0;
	uint32_t free_from = routine->block_count;

	/* Trying the jump first puts the block that is fallen into right after its predecessor. */
	graph->stack[depth++] = 0;
	edges_tried[0] = 1;
	while (depth > 0) {
		uint32_t block = graph->stack[depth - 1];

		if (edges_tried[block] > 2) {
			graph->vertices[--free_from].block = graph->stack[--depth];
			continue;
		}
		uint32_t next = routine->blocks[block].next[2 - edges_tried[block]++];
		if (next != XDPB_NO_BLOCK && edges_tried[next] == 0) {
			edges_tried[next] = 1;
			graph->stack[depth++] = next;
		}
	}
	graph->vertices += free_from;
	graph->count = routine->block_count - free_from;
	for (uint32_t v = 0; v < graph->count; v++) {
		uint32_t block = graph->vertices[v].block;

		graph->vertex_of[block] = v;
		graph->vertices[v] =
			(struct vertex){block, XDPB_NO_BLOCK, XDPB_NO_BLOCK, v, 1, 0, 0};
	}
}

static void
list_edges(struct graph *graph, const struct xdpb_routine *routine)
{
	for (uint32_t edge = 0; edge < 2 * graph->count; edge++) {
		uint32_t next = routine->blocks[graph->vertices[edge / 2].block].next[edge % 2];

		if (next != XDPB_NO_BLOCK) {
			struct vertex *to = &graph->vertices[graph->vertex_of[next]];

			graph->edges[edge] = (struct edge){edge / 2, to->first_edge};
			to->first_edge = edge;
		}
	}
}

static uint32_t
outermost(struct vertex *vertices, uint32_t v)
{
	while (vertices[v].outermost != v) {
		vertices[v].outermost = vertices[vertices[v].outermost].outermost;
		v = vertices[v].outermost;
	}
	return v;
}

/* The loop holds whatever comes later than its head and leads back to it. */
static void
gather_loop(struct graph *graph, uint32_t head)
{
	struct vertex *vertices = graph->vertices;
	uint32_t depth = 0;

	graph->stack[depth++] = head;
	while (depth > 0) {
		uint32_t edge = vertices[graph->stack[--depth]].first_edge;

		for (; edge != XDPB_NO_BLOCK; edge = graph->edges[edge].next) {
			uint32_t member = outermost(vertices, graph->edges[edge].from);

			if (member <= head)
				continue;
			vertices[member].head = head;
			vertices[member].outermost = head;
			vertices[head].size += vertices[member].size;
			graph->stack[depth++] = member;
		}
	}
}

static void
assign_positions(struct graph *graph)
{
	uint32_t top_level = 0;

	for (uint32_t v = 0; v < graph->count; v++) {
		struct vertex *vertex = &graph->vertices[v];
		uint32_t *next_free = vertex->head != XDPB_NO_BLOCK
		                              ? &graph->vertices[vertex->head].next_free
		                              : &top_level;

		vertex->position = *next_free;
		vertex->next_free = vertex->position + 1;
		*next_free += vertex->size;
	}
}

static void
move_blocks(const struct graph *graph, const struct xdpb_block *from, struct xdpb_block *to)
{
	for (uint32_t v = 0; v < graph->count; v++)
		to[graph->vertices[v].position] = from[graph->vertices[v].block];
	to[0].predecessors = 1;
	for (uint32_t edge = 0; edge < 2 * graph->count; edge++) {
		uint32_t *next = &to[edge / 2].next[edge % 2];

		if (*next != XDPB_NO_BLOCK) {
			*next = graph->vertices[graph->vertex_of[*next]].position;
			to[*next].predecessors++;
		}
	}
}

int
xdpb_routine_order_blocks(struct xdpb_routine *routine, struct xdpb_arena *arena)
{
	struct xdpb_arena scratch = {0};
	size_t count = routine->block_count;
	struct graph graph = {
		.vertices = XDPB_ARENA_NEW(&scratch, struct vertex, count),
		.edges = XDPB_ARENA_NEW(&scratch, struct edge, 2 * count),
		.vertex_of = XDPB_ARENA_NEW(&scratch, uint32_t, count),
		.stack = XDPB_ARENA_NEW(&scratch, uint32_t, count),
	};
	struct xdpb_block *ordered = XDPB_ARENA_NEW(arena, struct xdpb_block, count);
	bool allocated = graph.vertices != NULL && graph.edges != NULL && graph.vertex_of != NULL &&
	                 graph.stack != NULL && ordered != NULL;

	if (allocated) {
		number_vertices(&graph, routine);
		list_edges(&graph, routine);
		for (uint32_t head = graph.count; head-- > 0;)
			gather_loop(&graph, head);
		assign_positions(&graph);
		move_blocks(&graph, routine->blocks, ordered);
		routine->blocks = ordered;
		routine->block_count = graph.count;
	}
	xdpb_arena_free(&scratch);
	return allocated ? 0 : -ENOMEM;
}
