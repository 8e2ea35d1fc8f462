/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Indexes that are made for the keys that a table has now, and that code reads in its place. They
 * lead only to memory that lives as long as the map. What they give holds if the table's guard
 * passes afterwards.
 */
#ifndef XDPB_ENGINE_TUNE_INDEX_H
#define XDPB_ENGINE_TUNE_INDEX_H

#include "engine/ir/builder.h"
#include "map/writes.h"

enum {
	XDPB_INDEX_MAX_KEY_SIZE = 48,
	XDPB_INDEX_COMPARED_SIZE = 64,         /* of each value */
	XDPB_INDEX_ADDRESS = sizeof(uint32_t), /* its offset in a trie's key */
	XDPB_INDEX_FIRST_BYTES = 2, /* of an address, that a trie's index takes at once */
};

/* An entry of the table, while its index is made. */
struct xdpb_index_entry {
	uint64_t words[XDPB_INDEX_MAX_KEY_SIZE / sizeof(uint64_t)];
	uint32_t place; /* of the value, in the index's `values`; not 0 */
};

/* Each kind's own structure starts with this. */
struct xdpb_index {
	/* Gives the value's address, or 0. `found_share` of the keys are expected to be there. */
	struct xdpb_ir_operand (*write_lookup)(const struct xdpb_index *index,
	                                       struct xdpb_builder *builder,
	                                       struct xdpb_ir_operand key, float found_share);
	struct xdpb_array_layout values;   /* by place */
	struct xdpb_array_layout key_ends; /* likewise, of a hash */
	uint32_t key_size;
	uint8_t first_value[XDPB_INDEX_COMPARED_SIZE];
	uint64_t alike; /* by bit, the bytes that are the same in all values */
};

/* Whether the map's type, key and number of entries allow one, for now. */
bool xdpb_index_suits(const struct xdpb_map *map);

/*
 * NULL if none can be made. An index of a trie takes only keys whose length ends at `key_size`,
 * which for a hash is the map's. `part` is what no program writes.
 */
const struct xdpb_index *xdpb_index_create(struct xdpb_map *map, uint32_t key_size,
                                           enum xdpb_map_part part, struct xdpb_arena *arena);

/* False unless all values have the same number in these bytes. */
bool xdpb_index_read_alike(const struct xdpb_index *index, uint64_t offset, uint32_t bytes,
                           uint64_t *number);

/* For the two kinds, which set only `write_lookup`. They may reorder the entries. */
struct xdpb_index *xdpb_index_hash(struct xdpb_index_entry *entries, uint32_t count,
                                   struct xdpb_arena *arena);
struct xdpb_index *xdpb_index_trie(struct xdpb_index_entry *entries, uint32_t count,
                                   uint32_t key_size, struct xdpb_arena *arena);

/* Up to 8 bytes of the key from `first` on, as a little-endian number. */
struct xdpb_ir_operand xdpb_index_load_key(struct xdpb_builder *builder, struct xdpb_ir_operand key,
                                           uint32_t first, uint32_t size);

/* Gives 0 if the key has these bytes from `first` on. */
struct xdpb_ir_operand xdpb_index_compare_key(struct xdpb_builder *builder,
                                              struct xdpb_ir_operand key, uint32_t first,
                                              const void *bytes, uint32_t size);

/* An item of a constant array of unsigned numbers. */
struct xdpb_ir_operand xdpb_index_load_item(struct xdpb_builder *builder, const void *array,
                                            size_t item_size, struct xdpb_ir_operand item);

/* The address that a place has on this CPU. */
struct xdpb_ir_operand xdpb_index_address(const struct xdpb_array_layout *layout,
                                          struct xdpb_builder *builder,
                                          struct xdpb_ir_operand place);

#endif
