/* SPDX-License-Identifier: BSD-3-Clause */
/* A key that passes wrongly costs only the lookup, so the hash needs no secret. */
#include "engine/tune/index_bloom.h"

#include <rte_bitops.h>

#include "engine/tune/index.h"
#include "map/contents.h"
#include "map/key.h"

enum {
	/* With fewer, an index is as small and never passes a wrong key. */
	MIN_KEYS = 16,
	/* With more, the filter would leave the second cache, and look-ahead does better. */
	MAX_KEYS = 1 << 18,
	KEYS_PER_WORD = 3, /* at most */
	BITS_PER_KEY = 2,
	BIT_NUMBER_WIDTH = 6,
};

/* The top of a key's hash picks a word, and the bits that follow pick its bits in there. */
struct xdpb_index_bloom {
	uint32_t key_size;
	unsigned int word_shift;
	uint64_t *words;
};

bool
xdpb_index_bloom_suits(const struct xdpb_map *map)
{
	const uint32_t type = map->def.type;

	return (type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_PERCPU_HASH ||
	        type == BPF_MAP_TYPE_LRU_HASH || type == BPF_MAP_TYPE_LRU_PERCPU_HASH) &&
	       map->def.key_size <= XDPB_INDEX_MAX_KEY_SIZE &&
	       xdpb_map_element_count(map) - MIN_KEYS <= MAX_KEYS - MIN_KEYS;
}

static unsigned int
bit_shift(const struct xdpb_index_bloom *filter, unsigned int bit)
{
	return filter->word_shift - (bit + 1) * BIT_NUMBER_WIDTH;
}

static void
add_key(struct xdpb_index_bloom *filter, const struct xdpb_index_entry *entry)
{
	uint64_t hash = 0;

	for (uint32_t i = 0; i < RTE_DIM(entry->words); i++)
		hash += entry->words[i] * xdpb_key_factor(i);
	for (unsigned int bit = 0; bit < BITS_PER_KEY; bit++)
		filter->words[hash >> filter->word_shift] |=
			UINT64_C(1) << (hash >> bit_shift(filter, bit)) % 64;
}

const struct xdpb_index_bloom *
xdpb_index_bloom_create(struct xdpb_map *map, struct xdpb_arena *arena)
{
	const uint64_t count = xdpb_map_element_count(map);
	const unsigned int bits = rte_log2_u64(RTE_MAX(count / KEYS_PER_WORD, (uint64_t)MIN_KEYS));
	struct xdpb_index_bloom *filter =
		count <= MAX_KEYS ? XDPB_ARENA_NEW(arena, struct xdpb_index_bloom, 1) : NULL;
	struct xdpb_index_entry entry = {0};
	uint32_t position = 0;

	if (filter == NULL)
		return NULL;
	*filter = (struct xdpb_index_bloom){map->def.key_size, 64 - bits,
	                                    XDPB_ARENA_NEW(arena, uint64_t, (size_t)1 << bits)};
	for (uint64_t i = 0; i < count; i++) {
		/* The map may be changing, or the control plane may not read it. */
		if (filter->words == NULL || !xdpb_map_scan(map, &position, entry.words))
			return NULL;
		add_key(filter, &entry);
	}
	return filter;
}

struct xdpb_ir_operand
xdpb_index_bloom_write_test(const struct xdpb_index_bloom *filter, struct xdpb_builder *builder,
                            struct xdpb_ir_operand key)
{
	struct xdpb_ir_operand hash = xdpb_ir_constant(0);

	for (uint32_t at = 0; at < filter->key_size; at += sizeof(uint64_t)) {
		const struct xdpb_ir_operand word =
			xdpb_index_load_key(builder, key, at, RTE_MIN(filter->key_size - at, 8U));

		hash = xdpb_build(builder, hash, XDPB_IR_ADD,
		                  xdpb_build_with(builder, word, XDPB_IR_MUL,
		                                  xdpb_key_factor(at / sizeof(uint64_t))));
	}

	const struct xdpb_ir_operand word = xdpb_index_load_item(
		builder, filter->words, sizeof(*filter->words),
		xdpb_build_with(builder, hash, XDPB_IR_RSH, filter->word_shift));
	struct xdpb_ir_operand passes = xdpb_ir_constant(1);

	for (unsigned int bit = 0; bit < BITS_PER_KEY; bit++) {
		const struct xdpb_ir_operand number = xdpb_build_with(
			builder,
			xdpb_build_with(builder, hash, XDPB_IR_RSH, bit_shift(filter, bit)),
			XDPB_IR_AND, 63);

		passes = xdpb_build(builder, passes, XDPB_IR_AND,
		                    xdpb_build(builder, word, XDPB_IR_RSH, number));
	}
	return passes;
}
