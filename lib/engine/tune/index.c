/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/index.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "engine/tune/index_stem.h"
#include "map/contents.h"
#include "map/hash.h"
#include "map/torn.h"

enum {
	MAX_HASH_KEYS = 512,
	MAX_PREFIXES = INT16_MAX,
};

static uint64_t
count_entries(const struct xdpb_map *map)
{
	struct xdpb_map_usage usage;

	xdpb_map_get_usage(map, &usage);
	return usage.entries;
}

/* In an LRU a lookup counts as a use. */
static uint32_t
most_entries(const struct xdpb_map *map)
{
	if (map->def.key_size > XDPB_INDEX_MAX_KEY_SIZE || map->memory_size / 8 > INT32_MAX)
		return 0;
	if (map->def.type == BPF_MAP_TYPE_LPM_TRIE &&
	    map->def.key_size >= XDPB_INDEX_ADDRESS + XDPB_INDEX_FIRST_BYTES)
		return MAX_PREFIXES;
	return map->def.type == BPF_MAP_TYPE_HASH || map->def.type == BPF_MAP_TYPE_PERCPU_HASH
	               ? MAX_HASH_KEYS
	               : 0;
}

bool
xdpb_index_suits(const struct xdpb_map *map)
{
	return count_entries(map) - 1 < most_entries(map);
}

/* A place counts words where it can, since x86 scales an address by 8 for free. */
static struct xdpb_array_layout
values_of(const struct xdpb_map *map)
{
	if (map->def.type == BPF_MAP_TYPE_PERCPU_HASH)
		return xdpb_hash_table_of(map)->values;
	return (struct xdpb_array_layout){map->memory, sizeof(uint64_t), 0};
}

/* Unless it is per-CPU, a hash keeps a key's words just before its value. */
static struct xdpb_array_layout
key_ends_of(const struct xdpb_map *map)
{
	if (map->def.type != BPF_MAP_TYPE_PERCPU_HASH)
		return values_of(map);

	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);
	return (struct xdpb_array_layout){(uint8_t *)xdpb_hash_element(table, 0)->key +
	                                          xdpb_round8(map->def.key_size),
	                                  table->element_size, 0};
}

/* False if the map is changing, or the control plane may not read it. */
static bool
read_entries(struct xdpb_map *map, struct xdpb_index_entry *entries, uint32_t count)
{
	const struct xdpb_array_layout values = values_of(map);
	uint32_t position = 0;

	for (struct xdpb_index_entry *entry = entries; entry != entries + count; entry++) {
		const uint8_t *value = xdpb_map_scan(map, &position, entry->words)
		                               ? map->lookup(map, entry->words, 0)
		                               : NULL;

		if (value == NULL)
			return false;
		entry->place = (uint32_t)((value - values.values) / values.stride);
	}
	return true;
}

static void
compare_values(struct xdpb_index *index, const struct xdpb_map *map,
               const struct xdpb_index_entry *entries, uint32_t count)
{
	const uint32_t size = RTE_MIN(map->def.value_size, (uint32_t)XDPB_INDEX_COMPARED_SIZE);
	uint8_t value[XDPB_INDEX_COMPARED_SIZE];

	index->alike = xdpb_low_bits(size);
	for (uint32_t i = 0; i < count; i++) {
		xdpb_copy_torn(value,
		               index->values.values + index->values.stride * entries[i].place,
		               size);
		if (i == 0)
			memcpy(index->first_value, value, size);
		for (uint32_t byte = 0; byte < size; byte++)
			index->alike &=
				~((uint64_t)(value[byte] != index->first_value[byte]) << byte);
	}
}

bool
xdpb_index_read_alike(const struct xdpb_index *index, uint64_t offset, uint32_t bytes,
                      uint64_t *number)
{
	if (offset > XDPB_INDEX_COMPARED_SIZE - bytes ||
	    (~index->alike >> offset & xdpb_low_bits(bytes)) != 0)
		return false;
	*number = 0;
	memcpy(number, &index->first_value[offset], bytes);
	return true;
}

/* No key matches a prefix that is longer than itself. Those move to the end. */
static struct xdpb_index *
index_prefixes(struct xdpb_index_entry *entries, uint32_t count, uint32_t key_size,
               struct xdpb_arena *arena)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (xdpb_entry_length(&entries[i]) <= 8 * (key_size - XDPB_INDEX_ADDRESS)) {
			RTE_SWAP(entries[kept], entries[i]);
			kept++;
		}
	}
	return xdpb_index_trie(entries, kept, key_size, arena);
}

const struct xdpb_index *
xdpb_index_create(struct xdpb_map *map, uint32_t key_size, enum xdpb_map_part part,
                  struct xdpb_arena *arena)
{
	const uint32_t count = (uint32_t)count_entries(map);
	struct xdpb_index_entry *entries =
		count - 1 < most_entries(map) ? calloc(count, sizeof(*entries)) : NULL;
	struct xdpb_index *index = NULL;

	if (entries != NULL && read_entries(map, entries, count))
		index = map->def.type != BPF_MAP_TYPE_LPM_TRIE
		                ? xdpb_index_hash(entries, count, arena)
		                : index_prefixes(entries, count, key_size, arena);
	if (index != NULL) {
		index->values = values_of(map);
		index->key_ends = key_ends_of(map);
		index->key_size = key_size;
	}
	if (index != NULL && (part & XDPB_MAP_VALUES) && index->values.cpu_stride == 0) {
		compare_values(index, map, entries, count);
		xdpb_map_put_values_in_code(map);
	}
	free(entries);
	return index;
}
