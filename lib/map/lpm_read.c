/* SPDX-License-Identifier: BSD-3-Clause */
/* Lookups in an LPM trie, and look-ahead for them. */
#include <rte_branch_prediction.h>

#include "map/lpm.h"

enum {
	CACHED_LEVELS = 4, /* at most 4,369 nodes */
	HINT_BYTES = 3,
};

/* Where the first stage of look-ahead stopped, and the key's next bytes. */
union hint {
	struct {
		uint32_t reference;
		uint8_t first_byte;
		uint8_t bytes[HINT_BYTES];
	};
	uint64_t word;
};

/* The longest prefix in a node on the way to `slot`, or `otherwise`. */
XDPB_INLINE uint32_t
longest_in(const union xdpb_lpm_node *node, uint32_t slot, uint32_t otherwise)
{
	uint32_t prefixes = __atomic_load_n(&node->prefixes, __ATOMIC_ACQUIRE);

	if (prefixes == 0)
		return otherwise;
	prefixes &= 1U << slot | 1U << (slot >> 1) | 1U << (slot >> 2) | 1U << (slot >> 3) |
	            1U << (slot >> 4);
	while (prefixes != 0) {
		uint32_t longest = 31 - __builtin_clz(prefixes);
		uint32_t leaf = __atomic_load_n(&node->slots[longest], __ATOMIC_ACQUIRE);

		if (leaf != 0)
			return leaf;
		prefixes ^= 1U << longest; /* it is being deleted */
	}
	return otherwise;
}

/* The leaf at the end of the prefix's way, or 0, and the longest one that was passed. */
XDPB_INLINE uint32_t
descend(const struct xdpb_lpm *lpm, uint32_t reference, struct xdpb_prefix prefix, uint32_t *passed)
{
	*passed = 0;
	while (xdpb_lpm_is_node(reference)) {
		const union xdpb_lpm_node *node = &lpm->nodes[reference];

		/* The children's line is needed next, and its miss can overlap this one. */
		__builtin_prefetch(&node->slots[XDPB_LPM_FIRST_CHILD]);
		if (node->bit > prefix.length)
			return 0;

		uint32_t slot = xdpb_lpm_slot(prefix, node->bit);

		*passed = longest_in(node, slot, *passed);
		if (slot < XDPB_LPM_FIRST_CHILD)
			return 0;
		reference = __atomic_load_n(&node->slots[slot], __ATOMIC_ACQUIRE);
	}
	return reference;
}

/* The longest match at or under a reference, or 0. */
XDPB_INLINE uint32_t
search(const struct xdpb_lpm *lpm, uint32_t start, struct xdpb_prefix prefix)
{
	for (;;) {
		uint32_t passed;
		uint32_t last = descend(lpm, start, prefix, &passed);

		if (last != 0 &&
		    xdpb_lpm_shared_bits(lpm, last, prefix) == xdpb_lpm_leaf(lpm, last)->length)
			return last;
		if (passed == 0)
			return 0;

		/* If a skipped bit differs, no match reaches it: look again with a shorter key. */
		prefix.length = xdpb_lpm_shared_bits(lpm, passed, prefix);
		if (prefix.length == xdpb_lpm_leaf(lpm, passed)->length)
			return passed;
	}
}

uint32_t
xdpb_lpm_match(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	return search(lpm, lpm->root, prefix);
}

/* False if the tables do not serve the key, or have changed meanwhile. */
XDPB_INLINE bool
read_direct(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix, bool may_have_stem,
            union xdpb_lpm_cell *cell)
{
	/* These loads pair with the releases of lpm_direct.c. */
	const uint64_t sequence = __atomic_load_n(&lpm->sequence, __ATOMIC_ACQUIRE);
	const size_t words =
		may_have_stem ? __atomic_load_n(&lpm->stem_words, __ATOMIC_ACQUIRE) : 0;

	if (sequence % 2 == 0 || prefix.length < 32 * words + XDPB_LPM_DIRECT_BITS)
		return false;
	for (size_t i = 0; i < words; i++)
		if (xdpb_load32(&prefix.bits[4 * i]) !=
		    __atomic_load_n(&lpm->stem[i], __ATOMIC_ACQUIRE))
			return false;

	const uint32_t top = be16toh(xdpb_load16(&prefix.bits[4 * words]));
	const uint32_t shortest = __atomic_load_n(&lpm->direct->covers[top >> 8], __ATOMIC_ACQUIRE);

	cell->word = __atomic_load_n(&lpm->direct->cells[top].word, __ATOMIC_ACQUIRE);
	cell->cover = cell->cover ?: shortest;
	return __atomic_load_n(&lpm->sequence, __ATOMIC_RELAXED) == sequence;
}

/* Where to search, and what matches if that finds nothing. */
XDPB_INLINE union xdpb_lpm_cell
start_of(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix, bool may_have_stem)
{
	union xdpb_lpm_cell cell;

	if (read_direct(lpm, prefix, may_have_stem, &cell))
		return cell;
	return (union xdpb_lpm_cell){.below = __atomic_load_n(&lpm->root, __ATOMIC_ACQUIRE)};
}

static __rte_noinline void *
look_up_prefix(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	if (prefix.length > lpm->max_length)
		return NULL;

	const union xdpb_lpm_cell start = start_of(lpm, prefix, true);
	const uint32_t leaf = search(lpm, start.below, prefix) ?: start.cover;

	return leaf != 0 ? xdpb_lpm_value(lpm, leaf) : NULL;
}

/* An address of `width` bits, from the top of the word down. A width of 0 stands for any other. */
XDPB_INLINE uint64_t
word_of(const uint8_t *bits, uint32_t width)
{
	/* A program stores its key in halves, and a wider load would wait for both. */
	return (width >= 32 ? (uint64_t)be32toh(xdpb_load32(bits)) << 32 : 0) |
	       (width == 64 ? be32toh(xdpb_load32_once(bits + 4)) : 0);
}

XDPB_INLINE uint32_t
child_of(struct xdpb_prefix prefix, uint64_t word, uint32_t bit, uint32_t width)
{
	return width != 0 ? (uint32_t)(word << bit >> (64 - XDPB_LPM_STRIDE))
	                  : xdpb_lpm_child(prefix, bit);
}

XDPB_INLINE bool
matches(const struct xdpb_lpm *lpm, uint32_t reference, struct xdpb_prefix prefix, uint64_t word,
        uint32_t width)
{
	const struct xdpb_lpm_leaf *leaf = xdpb_lpm_leaf(lpm, reference);
	const uint64_t difference = word_of(leaf->bits, width) ^ word;

	if (width == 0)
		return xdpb_lpm_shared_bits(lpm, reference, prefix) == leaf->length;
	return (difference == 0) | ((uint32_t)__builtin_clzll(difference | 1) >= leaf->length);
}

/* By bit, the slots of the prefixes that cover a child. */
#define COVERS(child) \
	(1 << 1 | 1 << (2 | (child) >> 3) | 1 << (4 | (child) >> 2) | 1 << (8 | (child) >> 1))
#define FOUR_COVERS(first) \
	COVERS(first), COVERS((first) + 1), COVERS((first) + 2), COVERS((first) + 3)

/*
 * For the usual key, a whole address, which may be IPv4's in a key for IPv6. It has no branch on
 * the prefixes that it passes, which random addresses would mispredict, and reads only the last of
 * them.
 */
XDPB_INLINE void *
look_up_address(struct xdpb_map *map, const void *key, uint32_t width)
{
	static const uint16_t covers[] = {FOUR_COVERS(0), FOUR_COVERS(4), FOUR_COVERS(8),
	                                  FOUR_COVERS(12)};
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	const struct xdpb_prefix prefix = xdpb_prefix_of(key);

	if (unlikely(width != 0 ? prefix.length != width : prefix.length > lpm->max_length))
		return look_up_prefix(lpm, prefix);

	const uint64_t word = word_of(prefix.bits, width);
	const union xdpb_lpm_cell start = start_of(lpm, prefix, width != 32);
	const union xdpb_lpm_node *passed = NULL;
	uint32_t passed_slots = 0;
	uint32_t reference = start.below;

	while (xdpb_lpm_is_node(reference)) {
		const union xdpb_lpm_node *node = &lpm->nodes[reference];

		__builtin_prefetch(&node->slots[XDPB_LPM_FIRST_CHILD]);
		if (width == 0 && unlikely(node->bit + (uint32_t)XDPB_LPM_STRIDE > prefix.length))
			return look_up_prefix(lpm, prefix);

		const uint32_t child = child_of(prefix, word, node->bit, width);
		const uint32_t slots =
			__atomic_load_n(&node->prefixes, __ATOMIC_ACQUIRE) & covers[child];

		passed = slots != 0 ? node : passed;
		passed_slots = slots != 0 ? slots : passed_slots;
		reference = __atomic_load_n(&node->slots[XDPB_LPM_FIRST_CHILD + child],
		                            __ATOMIC_ACQUIRE);
	}
	if (reference != 0 && matches(lpm, reference, prefix, word, width))
		return xdpb_lpm_value(lpm, reference);
	if (passed == NULL)
		return start.cover != 0 ? xdpb_lpm_value(lpm, start.cover) : NULL;

	/* It may have been deleted since, or differ in a bit that the way has skipped. */
	reference =
		__atomic_load_n(&passed->slots[31 - __builtin_clz(passed_slots)], __ATOMIC_ACQUIRE);
	return likely(reference != 0 && matches(lpm, reference, prefix, word, width))
	               ? xdpb_lpm_value(lpm, reference)
	               : look_up_prefix(lpm, prefix);
}

static void *
lookup_32_bits(struct xdpb_map *map, const void *key, uint32_t cpu __rte_unused)
{
	return look_up_address(map, key, 32);
}

static void *
lookup_64_bits(struct xdpb_map *map, const void *key, uint32_t cpu __rte_unused)
{
	return look_up_address(map, key, 64);
}

static void *
lookup_bytes(struct xdpb_map *map, const void *key, uint32_t cpu __rte_unused)
{
	return look_up_address(map, key, 0);
}

XDPB_INLINE void
fetch(const struct xdpb_lpm *lpm, uint32_t reference)
{
	if (xdpb_lpm_is_node(reference)) {
		__builtin_prefetch(&lpm->nodes[reference]);
		__builtin_prefetch(&lpm->nodes[reference].slots[XDPB_LPM_FIRST_CHILD]);
	} else {
		__builtin_prefetch(xdpb_lpm_leaf(lpm, reference));
	}
}

/* What a lookup most likely reads after the node: the child, or else a prefix that ends here. */
XDPB_INLINE uint32_t
step(const union xdpb_lpm_node *node, uint32_t slot)
{
	uint32_t reference = __atomic_load_n(&node->slots[slot], __ATOMIC_ACQUIRE);

	return reference != 0 ? reference : longest_in(node, slot, 0);
}

/* Fetches what lies below the direct tables, or else below the levels that stay in the cache. */
static uint64_t
lpm_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	struct xdpb_prefix prefix = {xdpb_prefix_of(key).bits, lpm->max_length};
	const union xdpb_lpm_cell start = start_of(lpm, prefix, true);
	union hint hint = {.reference = start.below ?: start.cover};
	const bool is_at_root = hint.reference == __atomic_load_n(&lpm->root, __ATOMIC_RELAXED);
	uint32_t bit = 32 * __atomic_load_n(&lpm->stem_words, __ATOMIC_RELAXED) +
	               XDPB_LPM_DIRECT_BITS - XDPB_LPM_STRIDE;

	(void)cpu;
	for (int level = 0; is_at_root && level < CACHED_LEVELS && xdpb_lpm_is_node(hint.reference);
	     level++) {
		const union xdpb_lpm_node *node = &lpm->nodes[hint.reference];

		bit = node->bit;
		if (bit >= prefix.length)
			return 0;
		hint.reference = step(node, xdpb_lpm_slot(prefix, bit));
	}
	fetch(lpm, hint.reference);

	uint32_t last_byte = lpm->max_length / 8 - 1;

	hint.first_byte = RTE_MIN((bit + XDPB_LPM_STRIDE) / 8, last_byte);
#pragma GCC unroll 3
	for (uint32_t i = 0; i < HINT_BYTES; i++)
		hint.bytes[i] = prefix.bits[RTE_MIN(hint.first_byte + i, last_byte)];
	return hint.word;
}

static uint32_t
lpm_prefetch_value(const struct xdpb_map *map, uint64_t word, uint32_t cpu)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	union hint hint = {.word = word};

	(void)cpu;
	if (!xdpb_lpm_is_node(hint.reference) || hint.reference >= lpm->node_pool.capacity)
		return 0;

	const union xdpb_lpm_node *node = &lpm->nodes[hint.reference];
	struct xdpb_prefix rest = {hint.bytes, HINT_BYTES * 8};
	uint32_t bit = node->bit - hint.first_byte * 8;

	if (bit < rest.length)
		fetch(lpm, step(node, xdpb_lpm_slot(rest, bit)));
	return 0;
}

void
xdpb_lpm_choose_readers(struct xdpb_lpm *lpm)
{
	lpm->map.lookup = lookup_bytes;
	if (lpm->max_length == 32)
		lpm->map.lookup = lookup_32_bits;
	if (lpm->max_length == 64)
		lpm->map.lookup = lookup_64_bits;
	lpm->map.prefetch = lpm_prefetch;
	lpm->map.prefetch_value = lpm_prefetch_value;
}
