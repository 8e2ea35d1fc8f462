/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes to an LPM trie. */
#include "map/lpm.h"
#include "map/type.h"

enum {
	MAX_KEY_SIZE = 260
};

/* A slot of a node, or the root if `node` is 0. */
struct place {
	uint32_t node;
	uint32_t slot;
};

static uint32_t
get(const struct xdpb_lpm *lpm, struct place place)
{
	return place.node != 0 ? lpm->nodes[place.node].slots[place.slot] : lpm->root;
}

static void
set(struct xdpb_lpm *lpm, struct place place, uint32_t reference)
{
	union xdpb_lpm_node *node = &lpm->nodes[place.node];

	__atomic_store_n(place.node != 0 ? &node->slots[place.slot] : &lpm->root, reference,
	                 __ATOMIC_RELEASE);
	if (place.node != 0 && place.slot < XDPB_LPM_FIRST_CHILD) {
		uint32_t others = node->prefixes & ~(1U << place.slot);

		__atomic_store_n(&node->prefixes, others | (uint32_t)(reference != 0) << place.slot,
		                 __ATOMIC_RELEASE);
	}
}

/* Follows the prefix through the nodes that start within `limit` bits; `above` holds the last. */
static struct place
follow(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix, uint32_t limit, struct place *above)
{
	struct place place = {0};
	uint32_t reference = lpm->root;

	*above = place;
	while (xdpb_lpm_is_node(reference)) {
		const union xdpb_lpm_node *node = &lpm->nodes[reference];

		__builtin_prefetch(&node->slots[XDPB_LPM_FIRST_CHILD]);
		if (node->bit > limit)
			break;
		*above = place;
		place = (struct place){reference, xdpb_lpm_slot(prefix, node->bit)};
		reference = node->slots[place.slot];
	}
	return place;
}

uint32_t
xdpb_lpm_find(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	struct place above;
	uint32_t leaf = get(lpm, follow(lpm, prefix, prefix.length, &above));

	return xdpb_lpm_holds(lpm, leaf, prefix) ? leaf : 0;
}

static uint32_t
position_of(const struct xdpb_lpm *lpm, uint32_t leaf)
{
	return lpm->leaf_pool.links[leaf & ~XDPB_LPM_LEAF];
}

static void
set_position(struct xdpb_lpm *lpm, uint32_t number, uint32_t position)
{
	lpm->leaf_pool.links[number] = position;
	lpm->order[position] = number | XDPB_LPM_LEAF;
}

static uint32_t
get_position(struct xdpb_lpm *lpm)
{
	if (lpm->free_position == 0)
		return lpm->positions++;

	uint32_t position = lpm->free_position - 1;

	lpm->free_position = lpm->order[position];
	return position;
}

static void
put_position(struct xdpb_lpm *lpm, uint32_t position)
{
	lpm->order[position] = lpm->free_position;
	lpm->free_position = position + 1;
}

/* Links a leaf whose prefix is new, and whose way ends at `end`. */
static int
link_leaf(struct xdpb_lpm *lpm, uint32_t leaf, struct place end)
{
	struct xdpb_prefix prefix = xdpb_prefix_of(xdpb_lpm_leaf(lpm, leaf));
	uint32_t nearest = xdpb_lpm_first_leaf(lpm, get(lpm, end) != 0 ? get(lpm, end) : end.node);
	uint32_t shared = nearest != 0 ? xdpb_lpm_shared_bits(lpm, nearest, prefix) : 0;
	struct place above;
	struct place place = follow(lpm, prefix, shared, &above);

	if (get(lpm, place) == 0) {
		set(lpm, place, leaf);
		return 0;
	}

	/* A new node parts the prefix from all that was here, which agrees with `nearest`. */
	uint32_t fork = xdpb_rcu_pool_get(&lpm->node_pool);
	uint32_t bit = shared - shared % XDPB_LPM_STRIDE;
	struct xdpb_prefix other = xdpb_prefix_of(xdpb_lpm_leaf(lpm, nearest));

	if (fork == 0)
		return -ENOMEM;
	memset(&lpm->nodes[fork], 0, sizeof(lpm->nodes[fork]));
	lpm->nodes[fork].bit = bit;
	set(lpm, (struct place){fork, xdpb_lpm_slot(other, bit)}, get(lpm, place));
	set(lpm, (struct place){fork, xdpb_lpm_slot(prefix, bit)}, leaf);
	set(lpm, place, fork);
	return 0;
}

static int
store(struct xdpb_lpm *lpm, const void *key, const void *value, uint64_t flags)
{
	struct xdpb_prefix prefix = xdpb_prefix_of(key);
	struct place above;
	struct place place = follow(lpm, prefix, prefix.length, &above);
	uint32_t old = get(lpm, place);
	bool present = xdpb_lpm_holds(lpm, old, prefix);
	int err = xdpb_map_check_presence(flags, present);

	if (err != 0)
		return err;
	if (!present && lpm->count == lpm->map.def.max_entries) {
		xdpb_map_count_one(&lpm->refusals);
		return -ENOSPC;
	}

	uint32_t number = xdpb_rcu_pool_get(&lpm->leaf_pool);
	uint8_t *leaf = (uint8_t *)xdpb_lpm_leaf(lpm, number);

	if (number == 0)
		return -ENOMEM;
	xdpb_copy(leaf, key, lpm->map.def.key_size);
	xdpb_copy(leaf + lpm->value_offset, value, lpm->map.def.value_size);
	xdpb_lpm_direct_suspend(lpm);
	if (present)
		set(lpm, place, number | XDPB_LPM_LEAF);
	else
		err = link_leaf(lpm, number | XDPB_LPM_LEAF, place);
	xdpb_lpm_direct_mend(lpm, prefix);
	if (present) {
		set_position(lpm, number, position_of(lpm, old));
		xdpb_rcu_pool_put(&lpm->leaf_pool, old & ~XDPB_LPM_LEAF);
		return 0;
	}
	if (err != 0) {
		xdpb_rcu_pool_put(&lpm->leaf_pool, number);
		return err;
	}
	set_position(lpm, number, get_position(lpm));
	__atomic_store_n(&lpm->count, lpm->count + 1, __ATOMIC_RELAXED);
	return 0;
}

int
xdpb_lpm_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                uint32_t cpu)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;
	/* The key may lie in a value that another worker writes, and the trie must see one key. */
	uint8_t steady_key[MAX_KEY_SIZE];

	(void)cpu;
	xdpb_copy(steady_key, key, map->def.key_size);
	if (flags > BPF_EXIST || xdpb_prefix_of(steady_key).length > lpm->max_length)
		return -EINVAL;
	xdpb_spin_lock(&lpm->lock);

	int err = store(lpm, steady_key, value, flags);

	xdpb_spin_unlock(&lpm->lock);
	return err;
}

/* Replaces a node that has one slot left by what that holds. */
static void
collapse(struct xdpb_lpm *lpm, uint32_t number, struct place above)
{
	const union xdpb_lpm_node *node = &lpm->nodes[number];
	uint32_t in_use = 0;
	uint32_t only = 0;

	for (uint32_t slot = 1; slot < XDPB_LPM_SLOTS; slot++) {
		in_use += node->slots[slot] != 0;
		only |= node->slots[slot];
	}
	if (in_use == 1) {
		set(lpm, above, only);
		xdpb_rcu_pool_put(&lpm->node_pool, number);
	}
}

int
xdpb_lpm_remove(struct xdpb_map *map, const void *key)
{
	struct xdpb_lpm *lpm = (struct xdpb_lpm *)map;
	struct xdpb_prefix prefix = xdpb_prefix_of(key);
	struct place above;

	if (prefix.length > lpm->max_length)
		return -EINVAL;
	xdpb_spin_lock(&lpm->lock);

	struct place place = follow(lpm, prefix, prefix.length, &above);
	uint32_t leaf = get(lpm, place);
	bool present = xdpb_lpm_holds(lpm, leaf, prefix);

	if (present) {
		xdpb_lpm_direct_suspend(lpm);
		set(lpm, place, 0);
		put_position(lpm, position_of(lpm, leaf));
		if (place.node != 0)
			collapse(lpm, place.node, above);
		/* The caller's key may change meanwhile. */
		xdpb_lpm_direct_mend(lpm, xdpb_prefix_of(xdpb_lpm_leaf(lpm, leaf)));
		xdpb_rcu_pool_put(&lpm->leaf_pool, leaf & ~XDPB_LPM_LEAF);
		__atomic_store_n(&lpm->count, lpm->count - 1, __ATOMIC_RELAXED);
	}
	xdpb_spin_unlock(&lpm->lock);
	return present ? 0 : -ENOENT;
}
