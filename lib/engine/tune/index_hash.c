/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An index in which no two of a hash's keys collide. Any key then takes a multiplication for each
 * word and one comparison, so the function needs no secret.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "engine/tune/index.h"
#include "engine/tune/profile.h"

enum {
	MAX_WORDS = XDPB_INDEX_MAX_KEY_SIZE / sizeof(uint64_t),
	/* The slots must be near the square of the keys in number, but only the keys' are read. */
	MAX_BITS = 15,
	ATTEMPTS = 1000, /* for each size */
};

struct hash_index {
	struct xdpb_index index;
	struct xdpb_index_entry first;
	uint64_t factors[MAX_WORDS]; /* 0 where all keys are like the first */
	unsigned int bits;
	uint32_t *places; /* a slot without a key has the first's */
};

static struct xdpb_ir_operand
write_lookup(const struct xdpb_index *index, struct xdpb_builder *builder,
             struct xdpb_ir_operand key, float found_share)
{
	const struct hash_index *hash = (const struct hash_index *)index;
	const uint32_t word_count = (index->key_size + 7) / 8;
	struct xdpb_ir_operand words[MAX_WORDS];
	struct xdpb_ir_operand sum = xdpb_ir_constant(0);
	struct xdpb_ir_operand place = xdpb_ir_constant(hash->first.place);
	struct xdpb_ir_operand difference = xdpb_ir_constant(0);

	for (uint32_t i = 0; i < word_count; i++) {
		words[i] = xdpb_index_load_key(builder, key, 8 * i,
		                               RTE_MIN(index->key_size - 8 * i, 8U));
		sum = xdpb_build(builder, sum, XDPB_IR_ADD,
		                 xdpb_build_with(builder, words[i], XDPB_IR_MUL, hash->factors[i]));
	}
	if (hash->bits != 0)
		place = xdpb_index_load_item(
			builder, hash->places, sizeof(*hash->places),
			xdpb_build_with(builder, sum, XDPB_IR_RSH, 64 - hash->bits));

	const struct xdpb_ir_operand key_end = xdpb_index_address(&index->key_ends, builder, place);
	for (uint32_t i = 0; i < word_count; i++) {
		const struct xdpb_place stored = {key_end, (int16_t)(-8 * (int)(word_count - i)),
		                                  64, XDPB_IR_SPACE_MAP};
		const struct xdpb_ir_operand theirs =
			hash->factors[i] != 0 ? xdpb_build_load(builder, stored)
					      : xdpb_ir_constant(hash->first.words[i]);

		difference = xdpb_build(builder, difference, XDPB_IR_OR,
		                        xdpb_build(builder, words[i], XDPB_IR_XOR, theirs));
	}

	/* This becomes one branch with the program's test for NULL. */
	const uint32_t result = xdpb_build_temporary(builder);
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	xdpb_build_assign(builder, result, xdpb_ir_constant(0));
	if (!xdpb_profile_is_hot(1 - found_share))
		builder->block->weights[0] = XDPB_IR_CERTAIN;
	xdpb_build_jump_if(builder, difference, BPF_JNE, xdpb_ir_constant(0), done);
	xdpb_build_assign(builder, result, xdpb_index_address(&index->values, builder, place));
	xdpb_build_join(builder, done);
	return xdpb_ir_variable(result);
}

static uint32_t
slot_of(const struct hash_index *hash, const struct xdpb_index_entry *entry)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < MAX_WORDS; i++)
		sum += entry->words[i] * hash->factors[i];
	return (uint32_t)(sum >> (64 - hash->bits));
}

static bool
has_collision(const struct hash_index *hash, const struct xdpb_index_entry *entries, uint32_t count)
{
	uint64_t taken[(1 << MAX_BITS) / 64];

	memset(taken, 0, ((1U << hash->bits) + 63) / 64 * sizeof(*taken));
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t slot = slot_of(hash, &entries[i]);

		if (xdpb_bit_is_set(taken, slot))
			return true;
		taken[slot / 64] |= UINT64_C(1) << slot % 64;
	}
	return false;
}

static void
draw_factors(struct hash_index *hash, unsigned short *state, bool are_equal)
{
	uint64_t factor = 0;

	for (uint32_t word = 0; word < MAX_WORDS; word++) {
		if (hash->factors[word] == 0)
			continue;
		if (factor == 0 || !are_equal)
			factor = (uint64_t)jrand48(state) << 32 | (uint32_t)jrand48(state) | 1;
		hash->factors[word] = factor;
	}
}

static bool
choose_factors(struct hash_index *hash, const struct xdpb_index_entry *entries, uint32_t count)
{
	unsigned short state[3] = {0};

	for (uint32_t i = 1; i < count; i++)
		for (uint32_t word = 0; word < MAX_WORDS; word++)
			hash->factors[word] |= entries[i].words[word] != entries[0].words[word];
	for (hash->bits = rte_log2_u32(count) + 1; hash->bits <= MAX_BITS; hash->bits++) {
		for (uint32_t attempt = 0; attempt < ATTEMPTS; attempt++) {
			/* With one factor for all words, their sum takes one multiplication. */
			draw_factors(hash, state, attempt < ATTEMPTS / 2);
			if (!has_collision(hash, entries, count))
				return true;
		}
	}
	return false;
}

struct xdpb_index *
xdpb_index_hash(struct xdpb_index_entry *entries, uint32_t count, struct xdpb_arena *arena)
{
	struct hash_index *hash = XDPB_ARENA_NEW(arena, struct hash_index, 1);

	if (hash == NULL)
		return NULL;
	hash->index.write_lookup = write_lookup;
	hash->first = entries[0];
	if (count == 1)
		return &hash->index;
	if (choose_factors(hash, entries, count))
		hash->places = XDPB_ARENA_NEW(arena, uint32_t, (size_t)1 << hash->bits);
	if (hash->places == NULL)
		return NULL;
	for (uint32_t slot = 0; slot < 1U << hash->bits; slot++)
		hash->places[slot] = hash->first.place;
	for (uint32_t i = 0; i < count; i++)
		hash->places[slot_of(hash, &entries[i])] = entries[i].place;
	return &hash->index;
}
