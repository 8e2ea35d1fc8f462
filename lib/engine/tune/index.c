/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/index.h"

#include <stdlib.h>

#include "map/contents.h"

enum {
	MAX_HASH_KEYS = 512,
	MAX_PREFIXES = INT16_MAX,
	LENGTH_SIZE = sizeof(uint32_t), /* that starts a trie's key */
};

static uint64_t
count_entries(const struct xdpb_map *map)
{
	struct xdpb_map_usage usage;

	xdpb_map_get_usage(map, &usage);
	return usage.entries;
}

/* In other hashes a lookup counts as a use, or depends on the CPU. */
static uint32_t
most_entries(const struct xdpb_map *map)
{
	if (map->def.key_size > XDPB_INDEX_MAX_KEY_SIZE || map->memory_size / 8 > UINT32_MAX)
		return 0;
	if (map->def.type == BPF_MAP_TYPE_LPM_TRIE && map->def.key_size >= LENGTH_SIZE + 2)
		return MAX_PREFIXES;
	return map->def.type == BPF_MAP_TYPE_HASH ? MAX_HASH_KEYS : 0;
}

bool
xdpb_index_suits(const struct xdpb_map *map)
{
	return count_entries(map) - 1 < most_entries(map);
}

/* False if the map is changing, or the control plane may not read it. */
static bool
read_entries(struct xdpb_map *map, struct xdpb_index_entry *entries, uint32_t count)
{
	uint32_t position = 0;

	for (struct xdpb_index_entry *entry = entries; entry != entries + count; entry++) {
		const uint8_t *value = xdpb_map_scan(map, &position, entry->words)
		                               ? map->lookup(map, entry->words, 0)
		                               : NULL;

		if (value == NULL)
			return false;
		entry->place = (uint32_t)((value - map->memory) / 8);
	}
	return true;
}

const struct xdpb_index *
xdpb_index_create(struct xdpb_map *map, struct xdpb_arena *arena)
{
	const uint32_t count = (uint32_t)count_entries(map);
	struct xdpb_index_entry *entries =
		count - 1 < most_entries(map) ? calloc(count, sizeof(*entries)) : NULL;
	struct xdpb_index *index = NULL;

	if (entries != NULL && read_entries(map, entries, count))
		index = map->def.type == BPF_MAP_TYPE_HASH ? xdpb_index_hash(entries, count, arena)
		                                           : xdpb_index_trie(entries, count, arena);
	free(entries);
	if (index != NULL) {
		index->memory = (uintptr_t)map->memory;
		index->key_size = map->def.key_size;
	}
	return index;
}

struct xdpb_ir_operand
xdpb_index_load_key(struct xdpb_builder *builder, struct xdpb_ir_operand key, uint32_t first,
                    uint32_t size)
{
	const bool in_stack = key.kind == XDPB_IR_IN_STACK;
	struct xdpb_ir_operand word = xdpb_ir_constant(0);

	for (uint32_t done = 0, bytes; done < size; done += bytes) {
		/* A load must stay within a slot of the stack. */
		bytes = sizeof(uint32_t);
		while (bytes > size - done || (in_stack && (key.value + first + done) % bytes != 0))
			bytes /= 2;

		const struct xdpb_place place = {key, (int16_t)(first + done), (uint8_t)(8 * bytes),
		                                 in_stack ? XDPB_IR_SPACE_STACK
		                                          : XDPB_IR_SPACE_ANY};
		const struct xdpb_ir_operand piece = xdpb_build_load(builder, place);
		word = xdpb_build(builder, word, XDPB_IR_OR,
		                  xdpb_build_with(builder, piece, XDPB_IR_LSH, UINT64_C(8) * done));
	}
	return word;
}

struct xdpb_ir_operand
xdpb_index_load_item(struct xdpb_builder *builder, const void *array, size_t item_size,
                     struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand address =
		xdpb_build_with(builder, xdpb_build_with(builder, item, XDPB_IR_MUL, item_size),
	                        XDPB_IR_ADD, (uintptr_t)array);

	return xdpb_build_load(builder, (struct xdpb_place){address, 0, (uint8_t)(8 * item_size),
	                                                    XDPB_IR_SPACE_RUN});
}

struct xdpb_ir_operand
xdpb_index_value(const struct xdpb_index *index, struct xdpb_builder *builder,
                 struct xdpb_ir_operand place)
{
	return xdpb_build_with(builder, xdpb_build_with(builder, place, XDPB_IR_MUL, 8),
	                       XDPB_IR_ADD, index->memory);
}
