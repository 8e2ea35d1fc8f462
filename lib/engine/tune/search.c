/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A hash gets an index in which no two of its keys collide, so any key takes one multiplication for
 * each word and one comparison, and the function needs no secret. A trie is tried prefix by prefix.
 */
#include "engine/tune/search.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "map/contents.h"
#include "map/key.h"

enum {
	MAX_KEYS = 512,
	MAX_INDEX_BITS =
		15,      /* it must be near the square of the keys, but only their lines are read */
	ATTEMPTS = 1000, /* for each size */
	MAX_PREFIX_WORDS = 8,
};

struct entry {
	uint64_t words[XDPB_KEY_HELD_WORDS];
	uintptr_t value;
};

struct search {
	struct xdpb_builder *builder;
	struct xdpb_ir_operand key;
	uint32_t size;
	uint32_t word_count;
	struct entry *entries;
	uint32_t count;
	uint64_t factors[XDPB_KEY_HELD_WORDS]; /* 0 where all keys are alike */
	unsigned int bits;
};

static uint64_t
count_entries(const struct xdpb_map *map)
{
	struct xdpb_map_usage usage;

	xdpb_map_get_usage(map, &usage);
	return usage.entries;
}

bool
xdpb_search_suits(const struct xdpb_map *map)
{
	const uint32_t size = map->def.key_size;

	if (size > XDPB_KEY_HELD_WORDS * sizeof(uint64_t))
		return false;
	/* In other hashes a lookup counts as a use, or depends on the CPU. */
	if (map->def.type == BPF_MAP_TYPE_HASH)
		return count_entries(map) <= MAX_KEYS && map->memory_size / 8 <= UINT32_MAX;
	return map->def.type == BPF_MAP_TYPE_LPM_TRIE &&
	       count_entries(map) * (xdpb_round8(size) / sizeof(uint64_t)) <= MAX_PREFIX_WORDS;
}

/* Bytes of the key, in loads that stay within a slot of the stack. */
static struct xdpb_ir_operand
load_bytes(const struct search *search, uint32_t first, uint32_t end)
{
	const bool in_stack = search->key.kind == XDPB_IR_IN_STACK;
	struct xdpb_ir_operand word = xdpb_ir_constant(0);

	for (uint32_t at = first, bytes; at < RTE_MIN(end, search->size); at += bytes) {
		for (bytes = 4; at + bytes > search->size ||
		                (in_stack && (search->key.value + at) % bytes != 0) ||
		                at + bytes > end;)
			bytes /= 2;

		struct xdpb_ir_operand piece = xdpb_build_load(
			search->builder,
			(struct xdpb_place){search->key, (int16_t)at, (uint8_t)(8 * bytes),
		                            in_stack ? XDPB_IR_SPACE_STACK : XDPB_IR_SPACE_ANY});
		word = xdpb_build(search->builder, word, XDPB_IR_OR,
		                  xdpb_build_with(search->builder, piece, XDPB_IR_LSH,
		                                  UINT64_C(8) * (at - first)));
	}
	return word;
}

static void
load_words(const struct search *search, struct xdpb_ir_operand *words)
{
	for (uint32_t i = 0; i < search->word_count; i++)
		words[i] = load_bytes(search, 8 * i, 8 * i + 8);
}

static uint32_t
slot_of(const struct search *search, const struct entry *entry)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < search->word_count; i++)
		sum += entry->words[i] * search->factors[i];
	return (uint32_t)(sum >> (64 - search->bits));
}

static bool
varies(const struct search *search, uint32_t word)
{
	for (uint32_t i = 1; i < search->count; i++)
		if (search->entries[i].words[word] != search->entries[0].words[word])
			return true;
	return false;
}

static bool
has_collision(const struct search *search)
{
	uint64_t taken[(1 << MAX_INDEX_BITS) / 64];

	memset(taken, 0, ((1U << search->bits) + 63) / 64 * sizeof(*taken));
	for (uint32_t i = 0; i < search->count; i++) {
		const uint32_t slot = slot_of(search, &search->entries[i]);

		if (xdpb_bit_is_set(taken, slot))
			return true;
		taken[slot / 64] |= UINT64_C(1) << slot % 64;
	}
	return false;
}

static bool
choose_factors(struct search *search)
{
	unsigned short state[3] = {0};

	for (uint32_t i = 0; i < search->word_count; i++)
		search->factors[i] = varies(search, i);
	for (search->bits = rte_log2_u32(search->count) + 1; search->bits <= MAX_INDEX_BITS;
	     search->bits++) {
		for (uint32_t attempt = 0; attempt < ATTEMPTS; attempt++) {
			for (uint32_t i = 0; i < search->word_count; i++)
				if (search->factors[i] != 0)
					search->factors[i] = (uint64_t)jrand48(state) << 32 |
					                     (uint32_t)jrand48(state) | 1;
			if (!has_collision(search))
				return true;
		}
	}
	return false;
}

/* The index leads to a value, if only to that of another key. A hash keeps a key's words just
 * before its value. */
static struct xdpb_ir_operand
search_hash(const struct search *search, uint32_t *index, struct xdpb_ir_operand *difference)
{
	struct xdpb_builder *builder = search->builder;
	struct xdpb_ir_operand words[XDPB_KEY_HELD_WORDS];
	struct xdpb_ir_operand value = xdpb_ir_constant(search->entries[0].value);
	struct xdpb_ir_operand sum = xdpb_ir_constant(0);
	uintptr_t lowest = UINTPTR_MAX;

	for (uint32_t i = 0; i < search->count; i++)
		lowest = RTE_MIN(lowest, search->entries[i].value);
	for (uint32_t i = 0; i < search->count; i++)
		index[slot_of(search, &search->entries[i])] =
			(uint32_t)((search->entries[i].value - lowest) / 8);

	load_words(search, words);
	for (uint32_t i = 0; i < search->word_count; i++)
		if (search->factors[i] != 0)
			sum = xdpb_build(builder, sum, XDPB_IR_ADD,
			                 xdpb_build_with(builder, words[i], XDPB_IR_MUL,
			                                 search->factors[i]));
	if (search->count > 1) {
		struct xdpb_ir_operand slot =
			xdpb_build_with(builder, sum, XDPB_IR_RSH, 64 - search->bits);

		slot = xdpb_build_with(builder,
		                       xdpb_build_with(builder, slot, XDPB_IR_MUL, sizeof(*index)),
		                       XDPB_IR_ADD, (uintptr_t)index);
		value = xdpb_build_load(builder,
		                        (struct xdpb_place){slot, 0, 32, XDPB_IR_SPACE_RUN});
		value = xdpb_build_with(builder, xdpb_build_with(builder, value, XDPB_IR_MUL, 8),
		                        XDPB_IR_ADD, lowest);
	}
	for (uint32_t i = 0; i < search->word_count; i++) {
		const struct xdpb_place stored = {value,
		                                  (int16_t)(-8 * (int)(search->word_count - i)), 64,
		                                  XDPB_IR_SPACE_MAP};
		struct xdpb_ir_operand theirs =
			search->factors[i] != 0 ? xdpb_build_load(builder, stored)
						: xdpb_ir_constant(search->entries[0].words[i]);

		*difference = xdpb_build(builder, *difference, XDPB_IR_OR,
		                         xdpb_build(builder, words[i], XDPB_IR_XOR, theirs));
	}
	return value;
}

static int
compare_lengths(const void *left, const void *right)
{
	return (int)(uint32_t)((const struct entry *)left)->words[0] -
	       (int)(uint32_t)((const struct entry *)right)->words[0];
}

/* A key is its length in four bytes, and then the bits. Longer prefixes come later, and win. */
static struct xdpb_ir_operand
search_trie(const struct search *search)
{
	struct xdpb_builder *builder = search->builder;
	struct xdpb_ir_operand words[XDPB_KEY_HELD_WORDS] = {0};
	struct xdpb_ir_operand result = xdpb_ir_constant(0);

	load_words(search, words);

	struct xdpb_ir_operand length = xdpb_build_truncate(builder, words[0], 32);
	qsort(search->entries, search->count, sizeof(*search->entries), compare_lengths);
	for (const struct entry *entry = search->entries; entry != search->entries + search->count;
	     entry++) {
		uint64_t masks[XDPB_KEY_HELD_WORDS] = {0};
		const uint32_t own_length = (uint32_t)entry->words[0];
		/* Not 0 if the key is shorter than the prefix, or longer than any can be. */
		struct xdpb_ir_operand difference = xdpb_build_with(
			builder,
			xdpb_build(builder,
		                   xdpb_build_with(builder, length, XDPB_IR_SUB, own_length),
		                   XDPB_IR_OR,
		                   xdpb_build(builder,
		                              xdpb_ir_constant(UINT64_C(8) * (search->size - 4)),
		                              XDPB_IR_SUB, length)),
			XDPB_IR_RSH, 63);

		for (uint32_t bit = 0; bit < own_length; bit++)
			((uint8_t *)masks)[4 + bit / 8] |= 0x80 >> bit % 8;
		for (uint32_t i = 0; i < search->word_count; i++)
			difference = xdpb_build(
				builder, difference, XDPB_IR_OR,
				xdpb_build_with(builder,
			                        xdpb_build_with(builder, words[i], XDPB_IR_XOR,
			                                        entry->words[i]),
			                        XDPB_IR_AND, masks[i]));
		result = xdpb_build_blend(builder, xdpb_build_nonzero_mask(builder, difference),
		                          result, xdpb_ir_constant(entry->value));
	}
	return result;
}

/* False if the map is changing, or the control plane may not read it. */
static bool
read_entries(struct search *search, struct xdpb_map *map)
{
	const bool is_trie = map->def.type == BPF_MAP_TYPE_LPM_TRIE;
	uint32_t position = 0;

	for (uint32_t i = 0; i < search->count; i++) {
		struct entry *entry = &search->entries[i];

		if (!xdpb_map_scan(map, &position, entry->words) ||
		    (is_trie && (uint32_t)entry->words[0] > 8 * (search->size - 4)))
			return false;
		entry->value = (uintptr_t)map->lookup(map, entry->words, 0);
		if (entry->value == 0)
			return false;
	}
	return true;
}

bool
xdpb_search_write(struct xdpb_builder *builder, struct xdpb_map *map, struct xdpb_ir_operand key,
                  struct xdpb_arena *lasting, struct xdpb_ir_operand *result,
                  struct xdpb_ir_operand *difference)
{
	struct search search = {
		.builder = builder,
		.key = key,
		.size = map->def.key_size,
		.word_count = xdpb_round8(map->def.key_size) / sizeof(uint64_t),
		.count = (uint32_t)RTE_MIN(count_entries(map), (uint64_t)MAX_KEYS),
	};
	uint32_t *index = NULL;

	*difference = xdpb_ir_constant(0);
	search.entries = calloc(search.count + 1, sizeof(*search.entries));

	bool written = search.entries != NULL && search.count != 0 && xdpb_search_suits(map) &&
	               read_entries(&search, map);
	if (written && map->def.type == BPF_MAP_TYPE_LPM_TRIE) {
		*result = search_trie(&search);
	} else if (written) {
		if (choose_factors(&search))
			index = XDPB_ARENA_NEW(lasting, uint32_t, (size_t)1 << search.bits);
		written = index != NULL;
		if (written)
			*result = search_hash(&search, index, difference);
	}
	free(search.entries);
	return written;
}
