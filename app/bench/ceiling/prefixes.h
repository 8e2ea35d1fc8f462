/* SPDX-License-Identifier: BSD-3-Clause */
/* The ceilings' lookups in tries. A direct table stands for the first two bytes of an address. */
#ifndef XDPBURST_APP_BENCH_CEILING_PREFIXES_H
#define XDPBURST_APP_BENCH_CEILING_PREFIXES_H

#include "ceiling.h"
#include "frames.h"
#include "map/lpm.h"

/* Addresses are in host order. */
XDPB_INLINE uint32_t
child_of(const union xdpb_lpm_node *node, uint32_t address)
{
	return node->slots[XDPB_LPM_FIRST_CHILD + (address << node->bit >> (32 - XDPB_LPM_STRIDE))];
}

XDPB_INLINE uint32_t
difference_from(const struct xdpb_lpm_leaf *leaf, uint32_t address)
{
	return rte_be_to_cpu_32(xdpb_load32(leaf->bits)) ^ address;
}

/* For a trie whose prefixes have at least two bytes, and are not nested. */
static inline void
index_prefixes(struct ceiling_state *state, const struct xdpb_map *map)
{
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)map;

	for (uint32_t top = 0; top < RTE_DIM(state->prefixes); top++) {
		uint32_t next = lpm->root;

		while (xdpb_lpm_is_node(next) && lpm->nodes[next].bit < 16)
			next = child_of(&lpm->nodes[next], top << 16);
		if ((next & XDPB_LPM_LEAF) != 0 &&
		    difference_from(xdpb_lpm_leaf(lpm, next), top << 16) >> 16 != 0)
			next = 0;
		state->prefixes[top] = next;
	}
}

/* The first step, which a pass over the whole burst can take. */
XDPB_INLINE uint32_t
find_subtree(const struct ceiling_state *state, const uint8_t *address)
{
	return state->prefixes[rte_be_to_cpu_16(xdpb_load16(address))];
}

/* The value of the address's prefix, or NULL. */
XDPB_INLINE const void *
find_prefix(const struct xdpb_lpm *lpm, uint32_t subtree, const uint8_t *bytes)
{
	const uint32_t address = rte_be_to_cpu_32(xdpb_load32(bytes));

	while (unlikely(xdpb_lpm_is_node(subtree)))
		subtree = child_of(&lpm->nodes[subtree], address);
	if (subtree == 0)
		return NULL;

	const struct xdpb_lpm_leaf *leaf = xdpb_lpm_leaf(lpm, subtree);

	return (uint64_t)difference_from(leaf, address) << leaf->length >> 32 == 0
	               ? (const uint8_t *)leaf + lpm->value_offset
	               : NULL;
}

#endif
