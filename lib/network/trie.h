/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the longest prefix, a byte at a step, for one writer and for readers that take no lock.
 *
 * A node has 256 slots, and stores each run of equal ones once. It is replaced when its runs
 * change. rte_fib would need EAL memory, a fixed size, and a lock around changes before DPDK 25.11.
 */
#ifndef XDPB_NETWORK_TRIE_H
#define XDPB_NETWORK_TRIE_H

#include "network/index.h"

/* 0, a leaf, or a node's address plus 1. A leaf is a value's address with a length above it. */
typedef uint64_t xdpb_trie_entry;

enum {
	XDPB_TRIE_LENGTH_SHIFT = 56
};

struct xdpb_trie_node {
	uint64_t starts[4]; /* by slot, whether a run starts there */
	uint8_t before[4];  /* the runs that start in earlier words */
	/* The leaf that the parent's slot would hold. It counts where this node has nothing. */
	xdpb_trie_entry cover;
	xdpb_trie_entry runs[];
};

static inline xdpb_trie_entry
xdpb_trie_leaf(const void *value, unsigned int length)
{
	return (uintptr_t)value | (uint64_t)length << XDPB_TRIE_LENGTH_SHIFT;
}

static inline unsigned int
xdpb_trie_length(xdpb_trie_entry leaf)
{
	return leaf >> XDPB_TRIE_LENGTH_SHIFT;
}

static inline const void *
xdpb_trie_value(xdpb_trie_entry leaf)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (const void *)(uintptr_t)(leaf & ((UINT64_C(1) << XDPB_TRIE_LENGTH_SHIFT) - 1));
}

static inline bool
xdpb_trie_is_node(xdpb_trie_entry entry)
{
	return (entry & 1) != 0;
}

static inline struct xdpb_trie_node *
xdpb_trie_node(xdpb_trie_entry entry)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (struct xdpb_trie_node *)(uintptr_t)(entry - 1);
}

static inline xdpb_trie_entry *
xdpb_trie_slot(struct xdpb_trie_node *node, unsigned int byte)
{
	size_t run = node->before[byte / 64] +
	             (size_t)__builtin_popcountll(node->starts[byte / 64] << (63 - byte % 64));

	return &node->runs[run - 1];
}

/* The leaf of the longest prefix of the address, or 0. */
static inline xdpb_trie_entry
xdpb_trie_find(const xdpb_trie_entry *root, const uint8_t *address)
{
	xdpb_trie_entry entry = XDPB_NET_READ(*root);
	xdpb_trie_entry best = 0;

	while (xdpb_trie_is_node(entry)) {
		struct xdpb_trie_node *node = xdpb_trie_node(entry);

		best = XDPB_NET_READ(node->cover) ?: best;
		entry = XDPB_NET_READ(*xdpb_trie_slot(node, *address++));
	}
	return entry ?: best;
}

/* The shortest length that has its leaves in the same nodes as this one. */
static inline unsigned int
xdpb_trie_first_length(unsigned int length)
{
	return length <= 8 ? 0 : ((length - 1) / 8 * 8) + 1;
}

/*
 * Gives a prefix this leaf. To delete the prefix, give it the leaf of the next shorter one from
 * xdpb_trie_first_length() on, or 0. Errors: ENOMEM, with nothing changed.
 */
int xdpb_trie_set(xdpb_trie_entry *root, struct xdpb_garbage *garbage,
                  const struct xdpb_index_key *prefix, xdpb_trie_entry leaf);

void xdpb_trie_release(xdpb_trie_entry root);

#endif
