/* SPDX-License-Identifier: BSD-3-Clause */
/* Lookups in an LPM trie, and its set-up. */
#include "map/lpm.h"

#include <endian.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/rcu.h"
#include "map/memory.h"
#include "map/torn.h"
#include "map/type.h"

enum {
	/* Beyond twice max_entries: room for what programs replace while a grace period lasts. */
	SPARE_ITEMS = 1 << 16,
	CACHED_LEVELS = 4, /* at most 4,369 nodes */
	HINT_BYTES = 3,
	SCAN_STEPS = 256, /* free positions that a scan passes while it holds the lock */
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
descend(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix, uint32_t *passed)
{
	uint32_t reference = __atomic_load_n(&lpm->root, __ATOMIC_ACQUIRE);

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

static void *
value_of(const struct xdpb_lpm *lpm, uint32_t leaf)
{
	return (uint8_t *)xdpb_lpm_leaf(lpm, leaf) + lpm->value_offset;
}

static void *
lpm_lookup(struct xdpb_map *map, const void *key, uint32_t cpu)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	struct xdpb_prefix prefix = xdpb_prefix_of(key);

	(void)cpu;
	if (prefix.length > lpm->max_length)
		return NULL;
	for (;;) {
		uint32_t passed;
		uint32_t last = descend(lpm, prefix, &passed);

		if (last != 0 &&
		    xdpb_lpm_shared_bits(lpm, last, prefix) == xdpb_lpm_leaf(lpm, last)->length)
			return value_of(lpm, last);
		if (passed == 0)
			return NULL;

		/* If a skipped bit differs, no match reaches it: look again with a shorter key. */
		prefix.length = xdpb_lpm_shared_bits(lpm, passed, prefix);
		if (prefix.length == xdpb_lpm_leaf(lpm, passed)->length)
			return value_of(lpm, passed);
	}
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

/* Walks the levels that stay in the cache, and fetches the next. */
static uint64_t
lpm_prefetch(const struct xdpb_map *map, const void *key, uint32_t cpu)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	struct xdpb_prefix prefix = {xdpb_prefix_of(key).bits, lpm->max_length};
	union hint hint = {.reference = __atomic_load_n(&lpm->root, __ATOMIC_ACQUIRE)};
	uint32_t bit = 0;

	(void)cpu;
	for (int level = 0; level < CACHED_LEVELS && xdpb_lpm_is_node(hint.reference); level++) {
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

static struct xdpb_map_usage
lpm_usage(const struct xdpb_map *map)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;

	return (struct xdpb_map_usage){
		.entries = __atomic_load_n(&lpm->count, __ATOMIC_RELAXED),
		.refusals = __atomic_load_n(&lpm->refusals, __ATOMIC_RELAXED),
	};
}

/* Leaves alone: look-ahead walks the upper levels a second time, and gains only below them. */
static uint64_t
lpm_footprint(const struct xdpb_map *map)
{
	return lpm_usage(map).entries * ((const struct xdpb_lpm *)map)->leaf_size;
}

static int
lpm_read(struct xdpb_map *map, const void *key, void *value, uint64_t flags)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;

	(void)flags;
	xdpb_spin_lock(&lpm->lock);

	const void *stored = lpm_lookup(map, key, 0);

	if (stored != NULL)
		xdpb_copy(value, stored, map->def.value_size);
	xdpb_spin_unlock(&lpm->lock);
	return stored != NULL ? 0 : -ENOENT;
}

static int
lpm_read_exact(struct xdpb_map *map, const void *key, void *value)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;

	xdpb_spin_lock(&lpm->lock);

	uint32_t leaf = xdpb_lpm_find(lpm, xdpb_prefix_of(key));

	if (leaf != 0)
		xdpb_copy_torn(value, value_of(lpm, leaf), map->def.value_size);
	xdpb_spin_unlock(&lpm->lock);
	return leaf != 0 ? 0 : -ENOENT;
}

/* Unlike a program, the control plane can wait for freed items to come back. */
static int
lpm_write(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
          const void *referent)
{
	int err = xdpb_lpm_update(map, key, value, flags, 0);

	(void)referent;
	/* Once for each pool. */
	for (int waits = 0; err == -ENOMEM && waits < 2; waits++) {
		xdpb_rcu_synchronize();
		err = xdpb_lpm_update(map, key, value, flags, 0);
	}
	return err;
}

/* The subtree that follows a key; the whole trie if the key is not there. */
static uint32_t
subtree_after(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	uint32_t reference = lpm->root;
	uint32_t following = 0;

	if (prefix.length > lpm->max_length)
		return lpm->root;
	while (xdpb_lpm_is_node(reference) && lpm->nodes[reference].bit <= prefix.length) {
		const union xdpb_lpm_node *node = &lpm->nodes[reference];
		uint32_t slot = xdpb_lpm_slot(prefix, node->bit);
		uint32_t next = xdpb_lpm_reference_after(node, slot);

		following = next != 0 ? next : following;
		reference = node->slots[slot];
	}
	return xdpb_lpm_holds(lpm, reference, prefix) ? following : lpm->root;
}

static int
lpm_next_key(struct xdpb_map *map, const void *key, void *next_key)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;

	xdpb_spin_lock(&lpm->lock);

	uint32_t subtree = key != NULL ? subtree_after(lpm, xdpb_prefix_of(key)) : lpm->root;
	uint32_t leaf = xdpb_lpm_first_leaf(lpm, subtree);

	if (leaf != 0)
		memcpy(next_key, xdpb_lpm_leaf(lpm, leaf), map->def.key_size);
	xdpb_spin_unlock(&lpm->lock);
	return leaf != 0 ? 0 : -ENOENT;
}

static int
lpm_scan(struct xdpb_map *map, uint32_t *position, void *key)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;
	bool found = false;
	bool more = true;

	while (more && !found) {
		xdpb_spin_lock(&lpm->lock);

		uint32_t end = RTE_MIN(lpm->positions, *position + SCAN_STEPS);

		while (!found && *position < end) {
			uint32_t reference = lpm->order[(*position)++];

			found = (reference & XDPB_LPM_LEAF) != 0;
			if (found)
				memcpy(key, xdpb_lpm_leaf(lpm, reference), map->def.key_size);
		}
		more = *position < lpm->positions;
		xdpb_spin_unlock(&lpm->lock);
	}
	return found ? 0 : -ENOENT;
}

static bool
lpm_owns(const struct xdpb_map *map, const void *address, size_t size)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;
	const struct xdpb_memory_items values = {lpm->leaves, lpm->leaf_pool.capacity,
	                                         lpm->leaf_size, lpm->value_offset,
	                                         lpm->value_offset + map->def.value_size};

	return xdpb_memory_within(&values, address, size);
}

static int
lpm_check(const struct xdpb_map_def *def)
{
	if ((def->flags & BPF_F_NO_PREALLOC) == 0)
		return xdpb_fail(EINVAL, "an LPM trie must have BPF_F_NO_PREALLOC");
	return 0;
}

static int
lpm_init(struct xdpb_map *map)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;
	uint32_t capacity =
		RTE_MIN(2 * (uint64_t)map->def.max_entries + SPARE_ITEMS, XDPB_LPM_LEAF);
	uint64_t total = 0;

	lpm->max_length = (map->def.key_size - sizeof(struct xdpb_lpm_leaf)) * 8;
	lpm->value_offset = xdpb_round8(map->def.key_size);
	lpm->leaf_size = lpm->value_offset + xdpb_round8(map->def.value_size);

	uint64_t nodes = xdpb_memory_place(&total, capacity, sizeof(union xdpb_lpm_node));
	uint64_t leaves = xdpb_memory_place(&total, capacity, lpm->leaf_size);
	uint64_t links = xdpb_memory_place(&total, 2 * (uint64_t)capacity, sizeof(uint32_t));
	uint64_t order = xdpb_memory_place(&total, RTE_MIN(map->def.max_entries, capacity),
	                                   sizeof(uint32_t));
	int err = xdpb_memory_reserve(map, total);

	if (err != 0)
		return err;
	lpm->nodes = (union xdpb_lpm_node *)(map->memory + nodes);
	lpm->leaves = map->memory + leaves;
	lpm->node_pool.links = (uint32_t *)(map->memory + links);
	lpm->leaf_pool.links = lpm->node_pool.links + capacity;
	lpm->order = (uint32_t *)(map->memory + order);
	lpm->node_pool.capacity = capacity;
	lpm->leaf_pool.capacity = capacity;
	xdpb_memory_expect_dense(map->memory + nodes, leaves - nodes);
	xdpb_memory_expect_dense(lpm->leaves, links - leaves);
	map->lookup = lpm_lookup;
	map->update = xdpb_lpm_update;
	map->prefetch = lpm_prefetch;
	map->prefetch_value = lpm_prefetch_value;
	return 0;
}

const struct xdpb_map_ops xdpb_lpm_ops = {
	.size = sizeof(struct xdpb_lpm),
	.check = lpm_check,
	.init = lpm_init,
	.remove = xdpb_lpm_remove,
	.footprint = lpm_footprint,
	.owns = lpm_owns,
	.read = lpm_read,
	.write = lpm_write,
	.next_key = lpm_next_key,
	.scan = lpm_scan,
	.read_exact = lpm_read_exact,
	.usage = lpm_usage,
};
