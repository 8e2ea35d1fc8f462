/* SPDX-License-Identifier: BSD-3-Clause */
/* Tarjan's search for strongly connected components, without recursion. */
#include "engine/llvm/compiler/loops.h"

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

struct vertex {
	LLVMBasicBlockRef block;
	struct vertex *parent;
	struct vertex *below; /* on the stack of those whose component is open */
	uint32_t order;       /* from 1, or 0 until it is reached */
	uint32_t lowest;
	uint32_t edges_followed;
	bool is_open;
	bool is_on_path; /* from the entry to where the search is */
	bool is_head;
	bool on_cycle;
};

struct search {
	struct vertex *vertices; /* sorted by block */
	uint32_t count;
	uint32_t reached;
	struct vertex *top;
};

uint64_t
xdpb_llvm_block_length(LLVMBasicBlockRef block)
{
	uint64_t length = 0;

	for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != NULL;
	     at = LLVMGetNextInstruction(at))
		length++;
	return length;
}

static int
compare_vertices(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)((const struct vertex *)a)->block;
	uintptr_t y = (uintptr_t)((const struct vertex *)b)->block;

	return (x > y) - (x < y);
}

static struct vertex *
vertex_of(const struct search *search, LLVMBasicBlockRef block)
{
	return bsearch(&(struct vertex){.block = block}, search->vertices, search->count,
	               sizeof(struct vertex), compare_vertices);
}

static struct vertex *
enter(struct search *search, struct vertex *vertex, struct vertex *parent)
{
	vertex->parent = parent;
	vertex->below = search->top;
	vertex->order = vertex->lowest = ++search->reached;
	vertex->is_open = vertex->is_on_path = true;
	search->top = vertex;
	return vertex;
}

static struct vertex *
leave(struct search *search, struct vertex *vertex)
{
	vertex->is_on_path = false;
	while (vertex->lowest == vertex->order && vertex->is_open) {
		search->top->is_open = false;
		search->top = search->top->below;
	}
	return vertex->parent;
}

/* An edge is looked at again after the search has come back from its end. */
static struct vertex *
advance(struct search *search, struct vertex *vertex)
{
	LLVMValueRef ending = LLVMGetBasicBlockTerminator(vertex->block);

	if (vertex->edges_followed == LLVMGetNumSuccessors(ending))
		return leave(search, vertex);

	struct vertex *next = vertex_of(search, LLVMGetSuccessor(ending, vertex->edges_followed));
	if (next->order == 0)
		return enter(search, next, vertex);
	vertex->edges_followed++;
	next->is_head |= next->is_on_path;
	vertex->on_cycle |= next->is_open;
	if (next->is_open && next->lowest < vertex->lowest)
		vertex->lowest = next->lowest;
	return vertex;
}

struct xdpb_llvm_loops
xdpb_llvm_find_loops(LLVMValueRef function)
{
	struct search search = {
		.vertices = calloc(LLVMCountBasicBlocks(function), sizeof(struct vertex))};
	struct xdpb_llvm_loops loops = {0};

	if (search.vertices == NULL)
		errx(EXIT_FAILURE, "out of memory");
	for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != NULL;
	     block = LLVMGetNextBasicBlock(block))
		search.vertices[search.count++].block = block;
	qsort(search.vertices, search.count, sizeof(struct vertex), compare_vertices);

	struct vertex *at =
		enter(&search, vertex_of(&search, LLVMGetEntryBasicBlock(function)), NULL);
	while (at != NULL)
		at = advance(&search, at);
	for (uint32_t i = 0; i < search.count; i++) {
		loops.count += search.vertices[i].is_head;
		if (search.vertices[i].on_cycle)
			loops.length += xdpb_llvm_block_length(search.vertices[i].block);
	}
	free(search.vertices);
	return loops;
}
