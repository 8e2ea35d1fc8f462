/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An LPM trie as direct tables: one for the first two bytes of an address, and below it nodes for
 * one byte each. A prefix fills every cell that it covers. One that is alone below a cell gets that
 * cell and no nodes, and the address is compared with it. So most addresses take one or two loads.
 *
 * Where most of the first table is empty, a bitmap that stays in the nearest cache answers for it.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "engine/tune/index.h"

enum {
	ADDRESS = sizeof(uint32_t), /* its offset in a key */
	NODE_CELLS = 256,
	FIRST_BITS = 16,
	FIRST_CELLS = 1 << FIRST_BITS,
	MAX_NODES = 16384, /* 16 MB */
	COMPARED_BITS = 64,
	LENGTHS = 512, /* a power of two, and more than any prefix has bits */
};

/* A cell is this plus a node's number, or 0, or an entry: its number plus 1, and later its place.
 */
#define NODE (UINT32_C(1) << 31)

_Static_assert(8 * XDPB_INDEX_MAX_KEY_SIZE < LENGTHS, "see above");

struct trie_index {
	struct xdpb_index index;
	uint32_t *cells;
	uint32_t bytes;      /* of an address, that pick cells */
	uint32_t used_cells; /* of the first table */
	uint32_t node_cells; /* likewise */
	bool has_lone_prefix;
	uint64_t used[FIRST_CELLS / 64];
	uint64_t masks[LENGTHS]; /* of an address's first word, by a prefix's length */
};

struct node {
	uint32_t cells[NODE_CELLS];
};

struct growing {
	struct trie_index *trie;
	const struct xdpb_index_entry *entries;
	XDPB_VECTOR(struct node) nodes;
};

/* The first table is indexed by the two bytes as the CPU loads them. */
static uint32_t
first_item(uint32_t top)
{
	return rte_cpu_to_be_16(top);
}

/* Of the branch that the builder writes next. */
static void
weigh(struct xdpb_builder *builder, float taken)
{
	enum {
		WHOLE = 1024
	};

	builder->block->weights[1] = 1 + (uint32_t)(taken * WHOLE);
	builder->block->weights[0] = 1 + (uint32_t)((1 - taken) * WHOLE);
}

static struct xdpb_ir_operand
used_bit(const struct trie_index *trie, struct xdpb_builder *builder, struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand word =
		xdpb_index_load_item(builder, trie->used, sizeof(*trie->used),
	                             xdpb_build_with(builder, item, XDPB_IR_DIV, 64));

	return xdpb_build_with(builder,
	                       xdpb_build(builder, word, XDPB_IR_RSH,
	                                  xdpb_build_with(builder, item, XDPB_IR_MOD, 64)),
	                       XDPB_IR_AND, 1);
}

/* Gives the cell that is no node. */
static struct xdpb_ir_operand
write_walk(const struct trie_index *trie, struct xdpb_builder *builder, struct xdpb_ir_operand key,
           struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand cell = xdpb_ir_variable(xdpb_build_temporary(builder));
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	for (uint32_t byte = 2;; byte++) {
		xdpb_build_assign(
			builder, (uint32_t)cell.value,
			xdpb_index_load_item(builder, trie->cells, sizeof(*trie->cells), item));
		if (byte >= trie->bytes)
			break;
		if (byte == 2)
			weigh(builder, 1 - (float)trie->node_cells / (float)trie->used_cells);
		xdpb_build_jump_if(builder, cell, BPF_JLT, xdpb_ir_constant(NODE), done);
		item = xdpb_build_with(builder, xdpb_build_with(builder, cell, XDPB_IR_SUB, NODE),
		                       XDPB_IR_MUL, NODE_CELLS);
		item = xdpb_build(builder, item, XDPB_IR_ADD,
		                  xdpb_index_load_key(builder, key, ADDRESS + byte, 1));
	}
	xdpb_build_join(builder, done);
	return cell;
}

/* Not 0 if the address is outside the prefix. A trie keeps that just before its value. */
static struct xdpb_ir_operand
write_comparison(const struct trie_index *trie, struct xdpb_builder *builder,
                 struct xdpb_ir_operand key, struct xdpb_ir_operand value)
{
	const uint32_t size = RTE_MIN(trie->index.key_size - ADDRESS, COMPARED_BITS / 8U);
	const int16_t start = (int16_t)-RTE_ALIGN_CEIL((int)trie->index.key_size, 8);
	const struct xdpb_ir_operand length = xdpb_build_with(
		builder,
		xdpb_build_load(builder, (struct xdpb_place){value, start, 32, XDPB_IR_SPACE_MAP}),
		XDPB_IR_MOD, LENGTHS);
	const struct xdpb_ir_operand theirs = xdpb_build_load(
		builder, (struct xdpb_place){value, (int16_t)(start + ADDRESS), size <= 4 ? 32 : 64,
	                                     XDPB_IR_SPACE_MAP});
	const struct xdpb_ir_operand difference = xdpb_build(
		builder, xdpb_index_load_key(builder, key, ADDRESS, size), XDPB_IR_XOR, theirs);

	return xdpb_build(builder, difference, XDPB_IR_AND,
	                  xdpb_index_load_item(builder, trie->masks, sizeof(*trie->masks), length));
}

static struct xdpb_ir_operand
write_lookup(const struct xdpb_index *index, struct xdpb_builder *builder,
             struct xdpb_ir_operand key, float found_share)
{
	const struct trie_index *trie = (const struct trie_index *)index;
	const uint32_t result = xdpb_build_temporary(builder);
	const struct xdpb_ir_operand item = xdpb_index_load_key(builder, key, ADDRESS, 2);
	const bool asks_bitmap = trie->used_cells < FIRST_CELLS / 2 && found_share < 0.25F;
	const struct xdpb_ir_operand zero = xdpb_ir_constant(0);
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	xdpb_build_assign(builder, result, zero);
	if (asks_bitmap) {
		const struct xdpb_ir_operand is_used = used_bit(trie, builder, item);

		weigh(builder, 1 - found_share);
		xdpb_build_jump_if(builder, is_used, BPF_JEQ, zero, done);
	}

	const struct xdpb_ir_operand cell = write_walk(trie, builder, key, item);
	weigh(builder, asks_bitmap ? 0.1F : 1 - found_share);
	xdpb_build_jump_if(builder, cell, BPF_JEQ, zero, done);

	const struct xdpb_ir_operand value = xdpb_index_value(index, builder, cell);
	if (trie->has_lone_prefix)
		xdpb_build_jump_if(builder, write_comparison(trie, builder, key, value), BPF_JNE,
		                   zero, done);
	xdpb_build_assign(builder, result, value);
	xdpb_build_join(builder, done);
	return xdpb_ir_variable(result);
}

static uint32_t
length_of(const struct xdpb_index_entry *entry)
{
	return (uint32_t)entry->words[0];
}

static const uint8_t *
address_of(const struct xdpb_index_entry *entry)
{
	return (const uint8_t *)entry->words + ADDRESS;
}

static int
compare_lengths(const void *left, const void *right)
{
	return (int)length_of(left) - (int)length_of(right);
}

static uint32_t *
cell_at(const struct growing *growing, uint32_t item)
{
	return &growing->nodes.items[item / NODE_CELLS].cells[item % NODE_CELLS];
}

static bool
add_node(struct growing *growing, uint32_t cell)
{
	struct node node;

	for (uint32_t i = 0; i < NODE_CELLS; i++)
		node.cells[i] = cell;
	return growing->nodes.count < MAX_NODES && XDPB_PUSH(&growing->nodes, node);
}

/* Gives the cell to the items of one table that an entry covers, or to the one that it is below. */
static void
fill(struct growing *growing, uint32_t cell, uint32_t node, uint32_t bits)
{
	const struct xdpb_index_entry *entry = &growing->entries[cell - 1];
	const uint8_t *address = address_of(entry);
	const uint32_t covered = 1U << (bits - RTE_MIN(bits, length_of(entry)));

	for (uint32_t i = 0; i < covered; i++) {
		const uint32_t item =
			bits == FIRST_BITS
				? first_item(((address[0] << 8 | address[1]) & -covered) + i)
				: node * NODE_CELLS + (address[bits / 8 - 1] & -covered) + i;

		*cell_at(growing, item) = cell;
	}
	growing->trie->has_lone_prefix |= length_of(entry) > bits;
	growing->trie->bytes = RTE_MAX(growing->trie->bytes, bits / 8);
}

/* Puts a node in the place of a cell that stands for so many bits. It gives the same answers. */
static bool
split(struct growing *growing, uint32_t item, uint32_t bits)
{
	const uint32_t cell = *cell_at(growing, item);
	const bool is_lone = cell != 0 && length_of(&growing->entries[cell - 1]) > bits;

	if (!add_node(growing, is_lone ? 0 : cell))
		return false;
	*cell_at(growing, item) = NODE + growing->nodes.count - 1;
	if (is_lone)
		fill(growing, cell, growing->nodes.count - 1, bits + 8);
	return true;
}

/* Shorter prefixes must come first: then none covers a node, or a lone prefix. */
static bool
add_prefix(struct growing *growing, uint32_t cell)
{
	const struct xdpb_index_entry *entry = &growing->entries[cell - 1];
	const uint8_t *address = address_of(entry);
	uint32_t item = first_item(address[0] << 8 | address[1]);
	uint32_t bits = FIRST_BITS;

	for (; bits < length_of(entry); bits += 8) {
		if (*cell_at(growing, item) == 0 && length_of(entry) <= COMPARED_BITS)
			break;
		if (*cell_at(growing, item) < NODE && !split(growing, item, bits))
			return false;
		item = (*cell_at(growing, item) - NODE) * NODE_CELLS + address[bits / 8];
	}
	fill(growing, cell, item / NODE_CELLS, bits);
	return true;
}

static void
finish(const struct growing *growing)
{
	struct trie_index *trie = growing->trie;

	trie->index.write_lookup = write_lookup;
	for (uint32_t item = 0; item < growing->nodes.count * NODE_CELLS; item++) {
		const uint32_t cell = *cell_at(growing, item);

		trie->cells[item] =
			cell == 0 || cell >= NODE ? cell : growing->entries[cell - 1].place;
	}
	for (uint32_t item = 0; item < FIRST_CELLS; item++) {
		trie->used[item / 64] |= (uint64_t)(trie->cells[item] != 0) << item % 64;
		trie->used_cells += trie->cells[item] != 0;
		trie->node_cells += trie->cells[item] >= NODE;
	}
	for (uint32_t length = 1; length < LENGTHS; length++)
		trie->masks[length] = rte_cpu_to_be_64(
			UINT64_MAX << (COMPARED_BITS - RTE_MIN(length, (uint32_t)COMPARED_BITS)));
}

struct xdpb_index *
xdpb_index_trie(struct xdpb_index_entry *entries, uint32_t count, struct xdpb_arena *arena)
{
	struct growing growing = {XDPB_ARENA_NEW(arena, struct trie_index, 1), entries, {0}};
	bool fits = growing.trie != NULL;

	qsort(entries, count, sizeof(*entries), compare_lengths);
	while (fits && growing.nodes.count < FIRST_CELLS / NODE_CELLS)
		fits = add_node(&growing, 0);
	for (uint32_t i = 0; fits && i < count; i++)
		fits = add_prefix(&growing, i + 1);
	if (fits) {
		growing.trie->cells =
			XDPB_ARENA_NEW(arena, uint32_t, (size_t)growing.nodes.count *NODE_CELLS);
		fits = growing.trie->cells != NULL;
	}
	if (fits)
		finish(&growing);
	free(growing.nodes.items);
	return fits ? &growing.trie->index : NULL;
}
