/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An LPM trie as direct tables: one for the first two bytes of an address, and below it nodes for
 * one byte each. A prefix fills every cell that it covers, so most addresses take one or two loads.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "engine/tune/index.h"

enum {
	ADDRESS = sizeof(uint32_t), /* its offset in a key */
	NODE_CELLS = 256,
	FIRST_NODES = 256, /* those of the first table */
	MAX_NODES = 16384, /* 8 MB */
	/* A cell is this plus a node's number, or else an entry's plus 1, or 0. */
	NODE = 1 << 15,
};

struct trie_index {
	struct xdpb_index index;
	uint16_t *cells;
	uint32_t *places; /* by cell */
	uint32_t bytes;   /* of an address, that some prefix reaches into */
};

struct node {
	uint16_t cells[NODE_CELLS];
};

struct nodes {
	XDPB_VECTOR(struct node) all;
};

static struct xdpb_index_result
write_lookup(const struct xdpb_index *index, struct xdpb_builder *builder,
             struct xdpb_ir_operand key)
{
	const struct trie_index *trie = (const struct trie_index *)index;
	const struct xdpb_ir_operand cell = xdpb_ir_variable(xdpb_build_temporary(builder));
	struct xdpb_ir_block *done = xdpb_build_block(builder);
	struct xdpb_ir_operand item =
		xdpb_build_narrow(builder, 16, xdpb_index_load_key(builder, key, ADDRESS, 2),
	                          XDPB_IR_SWAP_BYTES, xdpb_ir_constant(0));

	for (uint32_t byte = 2;; byte++) {
		xdpb_build_assign(
			builder, (uint32_t)cell.value,
			xdpb_index_load_item(builder, trie->cells, sizeof(*trie->cells), item));
		if (byte >= trie->bytes)
			break;
		xdpb_build_jump_if(builder, cell, BPF_JLT, xdpb_ir_constant(NODE), done);
		item = xdpb_build_with(builder, xdpb_build_with(builder, cell, XDPB_IR_SUB, NODE),
		                       XDPB_IR_MUL, NODE_CELLS);
		item = xdpb_build(builder, item, XDPB_IR_ADD,
		                  xdpb_index_load_key(builder, key, ADDRESS + byte, 1));
	}
	xdpb_build_join(builder, done);
	return (struct xdpb_index_result){
		xdpb_index_value(
			index, builder,
			xdpb_index_load_item(builder, trie->places, sizeof(*trie->places), cell)),
		xdpb_build_with(builder, xdpb_build_with(builder, cell, XDPB_IR_SUB, 1),
	                        XDPB_IR_RSH, 63),
	};
}

static uint32_t
length_of(const struct xdpb_index_entry *entry)
{
	return (uint32_t)entry->words[0];
}

static int
compare_lengths(const void *left, const void *right)
{
	return (int)length_of(left) - (int)length_of(right);
}

static uint16_t *
cell_at(const struct nodes *nodes, uint32_t item)
{
	return &nodes->all.items[item / NODE_CELLS].cells[item % NODE_CELLS];
}

static bool
add_node(struct nodes *nodes, uint16_t cell)
{
	struct node node;

	for (uint32_t i = 0; i < NODE_CELLS; i++)
		node.cells[i] = cell;
	return nodes->all.count < MAX_NODES && XDPB_PUSH(&nodes->all, node);
}

/* Shorter prefixes must come first: then none covers a node. */
static bool
add_prefix(struct nodes *nodes, const struct xdpb_index_entry *entry, uint16_t cell)
{
	const uint8_t *address = (const uint8_t *)entry->words + ADDRESS;
	uint32_t item = address[0] << 8 | address[1];
	uint32_t bits = 16;

	for (; bits < length_of(entry); bits += 8) {
		if (*cell_at(nodes, item) < NODE) {
			if (!add_node(nodes, *cell_at(nodes, item)))
				return false;
			*cell_at(nodes, item) = NODE + nodes->all.count - 1;
		}
		item = (*cell_at(nodes, item) - NODE) * NODE_CELLS + address[bits / 8];
	}

	const uint32_t covered = 1U << (bits - length_of(entry));
	for (uint32_t i = 0; i < covered; i++)
		*cell_at(nodes, (item & -covered) + i) = cell;
	return true;
}

struct xdpb_index *
xdpb_index_trie(struct xdpb_index_entry *entries, uint32_t count, struct xdpb_arena *arena)
{
	struct trie_index *trie = XDPB_ARENA_NEW(arena, struct trie_index, 1);
	uint32_t *places = XDPB_ARENA_NEW(arena, uint32_t, count + 1);
	struct nodes nodes = {0};
	bool fits = trie != NULL && places != NULL;

	qsort(entries, count, sizeof(*entries), compare_lengths);
	while (fits && nodes.all.count < FIRST_NODES)
		fits = add_node(&nodes, 0);
	for (uint32_t i = 0; fits && i < count; i++) {
		places[i + 1] = entries[i].place;
		fits = add_prefix(&nodes, &entries[i], (uint16_t)(i + 1));
	}

	struct node *kept = fits ? XDPB_ARENA_NEW(arena, struct node, nodes.all.count) : NULL;
	if (kept != NULL)
		*trie = (struct trie_index){
			.index.write_lookup = write_lookup,
			.cells = memcpy(kept, nodes.all.items, nodes.all.count * sizeof(*kept)),
			.places = places,
			.bytes = (length_of(&entries[count - 1]) + 7) / 8,
		};
	free(nodes.all.items);
	return kept != NULL ? &trie->index : NULL;
}
