/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An LPM trie as direct tables: one for the first two bytes of an address, and below it nodes for
 * one byte each. A prefix fills every cell that it covers. One that is alone below a cell gets that
 * cell and no nodes, and the address is compared with it. So most addresses take one or two loads.
 *
 * Where most of the first table is empty, a bitmap that stays in the nearest cache answers for it.
 *
 * Prefixes that begin with the same bytes, as IPv4 ones do behind ::ffff, get tables of their own
 * that start after this stem.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "engine/tune/index_stem.h"

enum {
	NODE_CELLS = 256,
	FIRST_BITS = 8 * XDPB_INDEX_FIRST_BYTES,
	FIRST_CELLS = 1 << FIRST_BITS,
	MAX_NODES = 16384, /* 16 MB */
	/* Until there are so many, nodes under a shorter prefix are faster than a comparison. */
	FEW_NODES = FIRST_CELLS / NODE_CELLS + 256,
	COMPARED_BITS = 64,
	MAX_STEMS = 3,
};

/*
 * A cell is this plus a node's number, or 0, or an entry's number plus 1. In the end it is the
 * entry's place instead, unless a prefix is alone.
 */
#define NODE (UINT32_C(1) << 31)

struct prefix {
	uint64_t word; /* the first of its address */
	uint64_t mask;
	uint32_t place;
	uint32_t cover; /* the cell that it has taken to be alone in, and in the end a place */
};

struct tables {
	struct xdpb_stem stem; /* the bytes and bits below are counted from its end */
	uint32_t *cells;
	uint32_t bytes;      /* of an address, that pick cells */
	uint32_t used_cells; /* of the first table */
	uint32_t node_cells; /* likewise */
	bool has_lone_prefix;
	uint64_t used[FIRST_CELLS / 64];
	struct prefix *prefixes; /* by cell */
};

struct trie_index {
	struct xdpb_index index;
	/* The first whose stem an address has are its tables. The last have none. */
	struct tables *tables[MAX_STEMS + 1];
};

struct node {
	uint32_t cells[NODE_CELLS];
};

struct growing {
	struct tables *tables;
	const struct xdpb_index_entry *entries;
	uint32_t max_nodes;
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
used_bit(const struct tables *tables, struct xdpb_builder *builder, struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand word =
		xdpb_index_load_item(builder, tables->used, sizeof(*tables->used),
	                             xdpb_build_with(builder, item, XDPB_IR_DIV, 64));

	return xdpb_build_with(builder,
	                       xdpb_build(builder, word, XDPB_IR_RSH,
	                                  xdpb_build_with(builder, item, XDPB_IR_MOD, 64)),
	                       XDPB_IR_AND, 1);
}

/* Gives the cell that is no node. */
static struct xdpb_ir_operand
write_walk(const struct tables *tables, struct xdpb_builder *builder, struct xdpb_ir_operand key,
           struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand cell = xdpb_ir_variable(xdpb_build_temporary(builder));
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	for (uint32_t byte = 2;; byte++) {
		xdpb_build_assign(
			builder, (uint32_t)cell.value,
			xdpb_index_load_item(builder, tables->cells, sizeof(*tables->cells), item));
		if (byte >= tables->bytes)
			break;
		if (byte == 2)
			weigh(builder, 1 - (float)tables->node_cells / (float)tables->used_cells);
		xdpb_build_jump_if(builder, cell, BPF_JLT, xdpb_ir_constant(NODE), done);
		item = xdpb_build_with(builder, xdpb_build_with(builder, cell, XDPB_IR_SUB, NODE),
		                       XDPB_IR_MUL, NODE_CELLS);
		item = xdpb_build(builder, item, XDPB_IR_ADD,
		                  xdpb_index_load_key(builder, key,
		                                      XDPB_INDEX_ADDRESS + tables->stem.size + byte,
		                                      1));
	}
	xdpb_build_join(builder, done);
	return cell;
}

#define PREFIX_MEMBER(member)                                                                     \
	xdpb_build_load(builder, (struct xdpb_place){prefix, offsetof(struct prefix, member),     \
	                                             8 * RTE_SIZEOF_FIELD(struct prefix, member), \
	                                             XDPB_IR_SPACE_RUN})

/* Gives the place of the cell's prefix if the address is in it, and else that of its cover. */
static struct xdpb_ir_operand
write_comparison(const struct xdpb_index *index, const struct tables *tables,
                 struct xdpb_builder *builder, struct xdpb_ir_operand key,
                 struct xdpb_ir_operand cell)
{
	const uint32_t first = XDPB_INDEX_ADDRESS + tables->stem.size;
	const struct xdpb_ir_operand prefix = xdpb_build_with(
		builder, xdpb_build_with(builder, cell, XDPB_IR_MUL, sizeof(struct prefix)),
		XDPB_IR_ADD, (uintptr_t)tables->prefixes);
	const struct xdpb_ir_operand word = xdpb_index_load_key(
		builder, key, first, RTE_MIN(index->key_size - first, COMPARED_BITS / 8U));
	const struct xdpb_ir_operand difference =
		xdpb_build(builder, xdpb_build(builder, word, XDPB_IR_XOR, PREFIX_MEMBER(word)),
	                   XDPB_IR_AND, PREFIX_MEMBER(mask));

	return xdpb_build_blend(builder, xdpb_build_nonzero_mask(builder, difference),
	                        PREFIX_MEMBER(cover), PREFIX_MEMBER(place));
}

/* Ends in a block that has the value, unless it has gone to `missing`. */
static struct xdpb_ir_operand
write_search(const struct xdpb_index *index, const struct tables *tables,
             struct xdpb_builder *builder, struct xdpb_ir_operand key, float found_share,
             struct xdpb_ir_block *missing)
{
	const struct xdpb_ir_operand item =
		xdpb_index_load_key(builder, key, XDPB_INDEX_ADDRESS + tables->stem.size, 2);
	const bool asks_bitmap = tables->used_cells < FIRST_CELLS / 2 && found_share < 0.25F;
	const struct xdpb_ir_operand zero = xdpb_ir_constant(0);

	if (asks_bitmap) {
		const struct xdpb_ir_operand is_used = used_bit(tables, builder, item);

		weigh(builder, 1 - found_share);
		xdpb_build_jump_if(builder, is_used, BPF_JEQ, zero, missing);
	}

	struct xdpb_ir_operand place = write_walk(tables, builder, key, item);
	if (tables->has_lone_prefix)
		place = write_comparison(index, tables, builder, key, place);
	weigh(builder, asks_bitmap ? 0.1F : 1 - found_share);
	xdpb_build_jump_if(builder, place, BPF_JEQ, zero, missing);
	return xdpb_index_address(&index->values, builder, place);
}

static struct xdpb_ir_operand
write_lookup(const struct xdpb_index *index, struct xdpb_builder *builder,
             struct xdpb_ir_operand key, float found_share)
{
	const uint32_t result = xdpb_build_temporary(builder);
	const uint32_t temporaries = builder->temporaries_used;
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	xdpb_build_assign(builder, result, xdpb_ir_constant(0));
	for (struct tables *const *each = ((const struct trie_index *)index)->tables;; each++) {
		const struct xdpb_stem *stem = &(*each)->stem;
		struct xdpb_ir_block *next = stem->size != 0 ? xdpb_build_block(builder) : done;

		builder->temporaries_used = temporaries;
		if (stem->size != 0)
			xdpb_build_jump_if(builder,
			                   xdpb_index_compare_key(builder, key, XDPB_INDEX_ADDRESS,
			                                          stem->bytes, stem->size),
			                   BPF_JNE, xdpb_ir_constant(0), next);
		xdpb_build_assign(builder, result,
		                  write_search(index, *each, builder, key, found_share, done));
		xdpb_build_jump(builder, done);
		xdpb_build_begin(builder, next);
		if (next == done)
			return xdpb_ir_variable(result);
	}
}

/* 0 for a prefix that covers the stem. */
static uint32_t
length_of(const struct growing *growing, uint32_t cell)
{
	const uint32_t length = xdpb_entry_length(&growing->entries[cell - 1]);

	return length - RTE_MIN(length, 8 * growing->tables->stem.size);
}

static const uint8_t *
address_of(const struct growing *growing, uint32_t cell)
{
	return xdpb_entry_address(&growing->entries[cell - 1]) + growing->tables->stem.size;
}

static int
compare_lengths(const void *left, const void *right)
{
	return (int)xdpb_entry_length(left) - (int)xdpb_entry_length(right);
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
	return growing->nodes.count < growing->max_nodes && XDPB_PUSH(&growing->nodes, node);
}

/* Gives the cell to the items of one table that an entry covers, or to the one that it is below. */
static void
fill(struct growing *growing, uint32_t cell, uint32_t node, uint32_t bits)
{
	const uint8_t *address = address_of(growing, cell);
	const uint32_t covered = 1U << (bits - RTE_MIN(bits, length_of(growing, cell)));

	for (uint32_t i = 0; i < covered; i++) {
		const uint32_t item =
			bits == FIRST_BITS
				? first_item(((address[0] << 8 | address[1]) & -covered) + i)
				: node * NODE_CELLS + (address[bits / 8 - 1] & -covered) + i;

		*cell_at(growing, item) = cell;
	}
	growing->tables->has_lone_prefix |= length_of(growing, cell) > bits;
	growing->tables->bytes = RTE_MAX(growing->tables->bytes, bits / 8);
}

static bool
is_alone(const struct growing *growing, uint32_t cell, uint32_t bits)
{
	return cell != 0 && length_of(growing, cell) > bits;
}

/* Puts a node in the place of a cell that stands for so many bits. It gives the same answers. */
static bool
split(struct growing *growing, uint32_t item, uint32_t bits)
{
	const uint32_t cell = *cell_at(growing, item);
	const bool is_lone = is_alone(growing, cell, bits);

	if (!add_node(growing, is_lone ? growing->tables->prefixes[cell].cover : cell))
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
	const uint8_t *address = address_of(growing, cell);
	uint32_t item = first_item(address[0] << 8 | address[1]);
	uint32_t bits = FIRST_BITS;

	for (; bits < length_of(growing, cell); bits += 8) {
		const uint32_t there = *cell_at(growing, item);

		if (there < NODE && !is_alone(growing, there, bits) &&
		    length_of(growing, cell) <= COMPARED_BITS &&
		    (there == 0 || growing->nodes.count >= FEW_NODES)) {
			growing->tables->prefixes[cell].cover = there;
			break;
		}
		if (there < NODE && !split(growing, item, bits))
			return false;
		item = (*cell_at(growing, item) - NODE) * NODE_CELLS + address[bits / 8];
	}
	fill(growing, cell, item / NODE_CELLS, bits);
	return true;
}

static uint32_t
place_of(const struct growing *growing, uint32_t cell)
{
	return cell != 0 ? growing->entries[cell - 1].place : 0;
}

static void
describe_prefix(const struct growing *growing, uint32_t cell)
{
	struct prefix *prefix = &growing->tables->prefixes[cell];
	const uint32_t bits = RTE_MIN(length_of(growing, cell), (uint32_t)COMPARED_BITS);

	memcpy(&prefix->word, address_of(growing, cell), (bits + 7) / 8);
	prefix->mask = bits != 0 ? rte_cpu_to_be_64(UINT64_MAX << (COMPARED_BITS - bits)) : 0;
	prefix->place = place_of(growing, cell);
	prefix->cover = place_of(growing, prefix->cover);
}

static void
finish(const struct growing *growing, uint32_t count)
{
	struct tables *tables = growing->tables;

	for (uint32_t cell = 1; cell <= count; cell++)
		describe_prefix(growing, cell);
	for (uint32_t item = 0; item < growing->nodes.count * NODE_CELLS; item++) {
		const uint32_t cell = *cell_at(growing, item);

		tables->cells[item] =
			cell >= NODE || tables->has_lone_prefix ? cell : place_of(growing, cell);
	}
	for (uint32_t item = 0; item < FIRST_CELLS; item++) {
		tables->used[item / 64] |= (uint64_t)(tables->cells[item] != 0) << item % 64;
		tables->used_cells += tables->cells[item] != 0;
		tables->node_cells += tables->cells[item] >= NODE;
	}
}

/* NULL without memory, or if they need more nodes than are left. */
static struct tables *
make_tables(const struct xdpb_index_entry *entries, uint32_t count, const struct xdpb_stem *stem,
            uint32_t *nodes_left, struct xdpb_arena *arena)
{
	struct growing growing = {
		XDPB_ARENA_NEW(arena, struct tables, 1), entries, *nodes_left, {0}};
	bool fits = growing.tables != NULL;

	if (fits) {
		growing.tables->stem = *stem;
		growing.tables->prefixes = XDPB_ARENA_NEW(arena, struct prefix, count + 1);
		fits = growing.tables->prefixes != NULL;
	}
	while (fits && growing.nodes.count < FIRST_CELLS / NODE_CELLS)
		fits = add_node(&growing, 0);
	for (uint32_t i = 0; fits && i < count; i++)
		fits = !xdpb_stem_meets(stem, &entries[i]) || add_prefix(&growing, i + 1);
	if (fits) {
		growing.tables->cells =
			XDPB_ARENA_NEW(arena, uint32_t, (size_t)growing.nodes.count *NODE_CELLS);
		fits = growing.tables->cells != NULL;
	}
	if (fits)
		finish(&growing, count);
	*nodes_left -= growing.nodes.count;
	free(growing.nodes.items);
	return fits ? growing.tables : NULL;
}

struct xdpb_index *
xdpb_index_trie(struct xdpb_index_entry *entries, uint32_t count, uint32_t key_size,
                struct xdpb_arena *arena)
{
	struct trie_index *trie = XDPB_ARENA_NEW(arena, struct trie_index, 1);
	uint32_t nodes_left = MAX_NODES;

	if (trie == NULL)
		return NULL;
	trie->index.write_lookup = write_lookup;

	struct xdpb_stem stem = {0};
	for (uint32_t i = 0;; i++) {
		stem = i < MAX_STEMS ? xdpb_stem_choose(entries, count, key_size, &stem)
		                     : (struct xdpb_stem){0};
		qsort(entries, count, sizeof(*entries), compare_lengths);
		trie->tables[i] = make_tables(entries, count, &stem, &nodes_left, arena);
		if (trie->tables[i] == NULL)
			return NULL;
		if (stem.size == 0)
			return &trie->index;
		count = xdpb_stem_set_aside(&stem, entries, count);
	}
}
