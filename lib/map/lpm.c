/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-up of an LPM trie, and what the control plane reads of it. */
#include "map/lpm.h"

#include <rte_common.h>

#include "common/error.h"
#include "common/rcu.h"
#include "map/memory.h"
#include "map/torn.h"
#include "map/type.h"

enum {
	/* Beyond twice max_entries: room for what programs replace while a grace period lasts. */
	SPARE_ITEMS = 1 << 16,
	SCAN_STEPS = 256, /* free positions that a scan passes while it holds the lock */
};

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

	const void *stored = map->lookup(map, key, 0);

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
		xdpb_copy_torn(value, xdpb_lpm_value(lpm, leaf), map->def.value_size);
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
	xdpb_lpm_direct_complete((struct xdpb_lpm *)map);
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
	const bool has_direct = map->def.max_entries >= XDPB_LPM_DIRECT_ENTRIES &&
	                        lpm->max_length >= XDPB_LPM_DIRECT_BITS;
	uint64_t direct = xdpb_memory_place(&total, has_direct, sizeof(struct xdpb_lpm_direct));
	int err = xdpb_memory_reserve(map, total);

	if (err != 0)
		return err;
	lpm->nodes = (union xdpb_lpm_node *)(map->memory + nodes);
	lpm->leaves = map->memory + leaves;
	lpm->node_pool.links = (uint32_t *)(map->memory + links);
	lpm->leaf_pool.links = lpm->node_pool.links + capacity;
	lpm->order = (uint32_t *)(map->memory + order);
	lpm->direct = has_direct ? (struct xdpb_lpm_direct *)(map->memory + direct) : NULL;
	lpm->node_pool.capacity = capacity;
	lpm->leaf_pool.capacity = capacity;
	xdpb_memory_expect_dense(map->memory + nodes, leaves - nodes);
	xdpb_memory_expect_dense(lpm->leaves, links - leaves);
	map->update = xdpb_lpm_update;
	xdpb_lpm_choose_readers(lpm);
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
