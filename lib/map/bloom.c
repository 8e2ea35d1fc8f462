/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * BLOOM_FILTER, with the kernel's number of bits and of hashes, and so its rate of false positives.
 *
 * One digest gives all of a value's bits. It has a fixed seed and is the same on every CPU, so that
 * runs repeat and saved bits can be read back. Under BPF_F_ZERO_SEED the kernel's false positives
 * repeat too, so there we take its hash function and get the very same ones.
 */
#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_jhash.h>

#include "common/error.h"
#include "map/contents.h"
#include "map/digest.h"
#include "map/memory.h"
#include "map/type.h"

enum {
	MAX_HASHES = 15,
	DEFAULT_HASHES = 5,
	WORD_BITS = 64,
	MAX_JHASH_VALUE = 512, /* the BPF stack's size */
	/* A few thousand values touch nearly all its small pages, so it starts on huge ones. */
	MAX_DENSE_SIZE = 16 << 20,
};

struct bloom {
	struct xdpb_map map;
	uint32_t bit_mask;
	uint32_t hashes;
	bool use_jhash;
};

enum visit {
	VISIT_READ,
	VISIT_SET,
	VISIT_PREFETCH,
};

/* Returns whether the bit was set before. A prefetch supposes so. */
XDPB_INLINE bool
visit_bit(const struct bloom *bloom, uint32_t hash, enum visit visit)
{
	uint32_t bit = hash & bloom->bit_mask;
	uint64_t *word = (uint64_t *)bloom->map.memory + bit / WORD_BITS;
	uint64_t mask = UINT64_C(1) << (bit % WORD_BITS);

	if (visit == VISIT_PREFETCH) {
		__builtin_prefetch(word);
		return true;
	}

	bool was_set = (__atomic_load_n(word, __ATOMIC_RELAXED) & mask) != 0;

	if (visit == VISIT_SET && !was_set)
		__atomic_fetch_or(word, mask, __ATOMIC_RELAXED);
	return was_set;
}

static bool
visit_jhash_bits(const struct bloom *bloom, const void *value, enum visit visit)
{
	/* rte_jhash() reads whole words. */
	uint32_t words[MAX_JHASH_VALUE / sizeof(uint32_t)];
	uint32_t size = bloom->map.def.value_size;
	bool all_set = true;

	words[(size - 1) / sizeof(uint32_t)] = 0;
	xdpb_copy(words, value, size);
	for (uint32_t i = 0; i < bloom->hashes && (visit == VISIT_SET || all_set); i++)
		all_set &= visit_bit(bloom, rte_jhash(words, size, i), visit);
	return all_set;
}

/* Returns whether all of the value's bits were set before. */
XDPB_INLINE bool
visit_bits(const struct bloom *bloom, const void *value, enum visit visit)
{
	if (bloom->use_jhash)
		return visit_jhash_bits(bloom, value, visit);

	struct xdpb_key key;

	xdpb_key_init(&key, value, bloom->map.def.value_size);

	uint64_t digest = xdpb_digest_by_folding(&xdpb_digest_fixed_seed, &key);
	bool all_set = true;

	/* No early exit: the loads overlap, and no branch depends on them. */
	for (uint32_t i = 0; i < bloom->hashes; i++) {
		all_set &= visit_bit(bloom, digest >> 32, visit);
		digest *= UINT64_C(0xd1342543de82ef95); /* a step of a congruential generator */
	}
	return all_set;
}

static int
bloom_push(struct xdpb_map *map, const void *value, uint64_t flags)
{
	if (flags != BPF_ANY)
		return -EINVAL;
	visit_bits((const struct bloom *)map, value, VISIT_SET);
	return 0;
}

static int
bloom_peek(struct xdpb_map *map, void *value)
{
	return visit_bits((const struct bloom *)map, value, VISIT_READ) ? 0 : -ENOENT;
}

static uint64_t
bloom_prefetch(const struct xdpb_map *map, const void *value, uint32_t cpu __rte_unused)
{
	return visit_bits((const struct bloom *)map, value, VISIT_PREFETCH);
}

static uint64_t
bloom_footprint(const struct xdpb_map *map)
{
	return map->memory_size;
}

uint64_t *
xdpb_bloom_words(struct xdpb_map *map, size_t *word_count)
{
	*word_count = ((const struct bloom *)map)->bit_mask / WORD_BITS + 1;
	return (uint64_t *)map->memory;
}

static int
bloom_check(const struct xdpb_map_def *def)
{
	if (def->value_size > XDPB_KMALLOC_MAX)
		return xdpb_fail(E2BIG, "a value can have at most %u bytes", XDPB_KMALLOC_MAX);
	if (def->extra > MAX_HASHES)
		return xdpb_fail(EINVAL, "map_extra can ask for at most %d hashes", MAX_HASHES);
	return 0;
}

static int
bloom_init(struct xdpb_map *map)
{
	struct bloom *bloom = (struct bloom *)map;
	bool zero_seed = (map->def.flags & BPF_F_ZERO_SEED) != 0;

	bloom->hashes = map->def.extra != 0 ? map->def.extra : DEFAULT_HASHES;
	bloom->use_jhash = zero_seed && map->def.value_size <= MAX_JHASH_VALUE;

	/* 7/5 is the kernel's stand-in for 1/ln(2), which gives the fewest false positives. */
	uint64_t bits = (uint64_t)map->def.max_entries * bloom->hashes / 5 * 7;

	bits = RTE_MIN(rte_align64pow2(RTE_MAX(bits, (uint64_t)WORD_BITS)), UINT64_C(1) << 32);
	bloom->bit_mask = bits - 1;
	map->prefetch = bloom_prefetch;
	return bits / 8 <= MAX_DENSE_SIZE ? xdpb_memory_reserve_growing(map, bits / 8, 0, bits / 8)
	                                  : xdpb_memory_reserve(map, bits / 8);
}

const struct xdpb_map_ops xdpb_bloom_ops = {
	.size = sizeof(struct bloom),
	.check = bloom_check,
	.init = bloom_init,
	.footprint = bloom_footprint,
	.push = bloom_push,
	.peek = bloom_peek,
	.refusal = EOPNOTSUPP,
};
