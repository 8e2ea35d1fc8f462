/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LPM_TRIE: a trie that takes four bits a step and skips those on which a subtree agrees.
 *
 * A node stands for four levels of a binary trie, numbered as a heap: slots 1 to 15 hold the
 * prefixes that end within its four bits, and slots 16 to 31 what lies below. Nodes keep no key
 * bits, so a lookup checks its candidate against the key in the leaf. Every node has at least two
 * slots in use.
 *
 * Writers hold the lock and publish each change with one store. Programs read without it, inside
 * an RCU section; nodes and leaves are reused only after a grace period. The control plane is in no
 * section, so it reads under the lock.
 *
 * A large trie also has direct tables for 16 bits of an address: the first ones, or those after a
 * stem of words that many prefixes begin with, such as ::ffff:. Programs do without the tables
 * while a change is under way, so that each change still shows all at once.
 *
 * A prefix also has a position below max_entries, which it keeps when its leaf is replaced. A walk
 * by position ends, however fast programs add prefixes ahead of it.
 */
#ifndef XDPB_MAP_LPM_H
#define XDPB_MAP_LPM_H

#include <endian.h>
#include <stdalign.h>

#include <rte_common.h>

#include "map/bytes.h"
#include "map/map.h"
#include "map/rcu_pool.h"
#include "map/spin.h"

enum {
	XDPB_LPM_STRIDE = 4,
	XDPB_LPM_FIRST_CHILD = 1 << XDPB_LPM_STRIDE,
	XDPB_LPM_SLOTS = 2 * XDPB_LPM_FIRST_CHILD,
	XDPB_LPM_DIRECT_BITS = 16,
	XDPB_LPM_DIRECT_CELLS = 1 << XDPB_LPM_DIRECT_BITS,
	XDPB_LPM_MAX_STEM = 7,          /* in words */
	XDPB_LPM_DIRECT_ENTRIES = 2048, /* a trie with a lower max_entries has no tables */
};

/* A reference is 0, a node's number, or a leaf's number with this bit. */
#define XDPB_LPM_LEAF (UINT32_C(1) << 31)

union xdpb_lpm_node {
	struct {
		uint16_t bit;      /* where its four bits start in a key */
		uint16_t prefixes; /* a bit for each of the slots 1 to 15 that is in use */
	};
	uint32_t slots[XDPB_LPM_SLOTS];
};

/* The value follows the key, 8-aligned. */
struct xdpb_lpm_leaf {
	uint32_t length;
	uint8_t bits[];
};

union xdpb_lpm_cell {
	struct {
		uint32_t below; /* all prefixes that begin with the cell's 16 bits */
		uint32_t cover; /* the longest of 8 to 15 bits that matches */
	};
	uint64_t word;
};

/* Bits count from the stem's end. With the shortest prefixes apart, a change writes few items. */
struct xdpb_lpm_direct {
	uint32_t covers[UINT8_MAX + 1]; /* by the first byte: the longest of up to 7 bits */
	union xdpb_lpm_cell cells[XDPB_LPM_DIRECT_CELLS];
};

struct xdpb_lpm {
	struct xdpb_map map;
	alignas(64) union xdpb_lpm_node *nodes;
	uint8_t *leaves;
	uint64_t leaf_size;
	uint32_t value_offset;
	uint32_t max_length;
	uint32_t root;
	struct xdpb_lpm_direct *direct; /* NULL if the trie is too small for them */
	uint64_t sequence;              /* odd while they and the stem are right */
	uint32_t stem_words;
	uint32_t stem[XDPB_LPM_MAX_STEM];

	alignas(64) struct xdpb_spin lock;
	uint32_t count;
	uint64_t refusals;
	struct xdpb_rcu_pool node_pool;
	struct xdpb_rcu_pool leaf_pool; /* the link of a leaf in use holds its position */
	uint32_t *order;        /* by position: a leaf's reference, or the next `free_position` */
	uint32_t positions;     /* given out so far */
	uint32_t free_position; /* plus 1, or 0 for none */
	uint32_t filled_cells;
	uint32_t chosen_at; /* the count when the stem was last chosen, or 0 */
};

/* A key as callers pass it, with its length read once. */
struct xdpb_prefix {
	const uint8_t *bits;
	uint32_t length;
};

XDPB_INLINE struct xdpb_prefix
xdpb_prefix_of(const void *key)
{
	return (struct xdpb_prefix){(const uint8_t *)key + sizeof(uint32_t), xdpb_load32_once(key)};
}

XDPB_INLINE bool
xdpb_lpm_is_node(uint32_t reference)
{
	return (int32_t)reference > 0;
}

XDPB_INLINE struct xdpb_lpm_leaf *
xdpb_lpm_leaf(const struct xdpb_lpm *lpm, uint32_t reference)
{
	return (struct xdpb_lpm_leaf *)(lpm->leaves +
	                                (reference & ~XDPB_LPM_LEAF) * lpm->leaf_size);
}

XDPB_INLINE void *
xdpb_lpm_value(const struct xdpb_lpm *lpm, uint32_t leaf)
{
	return (uint8_t *)xdpb_lpm_leaf(lpm, leaf) + lpm->value_offset;
}

/* Which of a node's children the four bits from `bit` on pick. */
XDPB_INLINE uint32_t
xdpb_lpm_child(struct xdpb_prefix prefix, uint32_t bit)
{
	return (prefix.bits[bit / 8] >> (~bit & 4)) & 15;
}

/* The slot on a prefix's way in a node that starts at `bit`, which is within its length. */
XDPB_INLINE uint32_t
xdpb_lpm_slot(struct xdpb_prefix prefix, uint32_t bit)
{
	uint32_t left = prefix.length - bit;
	uint32_t child = XDPB_LPM_FIRST_CHILD | xdpb_lpm_child(prefix, bit);

	return left >= XDPB_LPM_STRIDE ? child : child >> (XDPB_LPM_STRIDE - left);
}

/* How many leading bits a leaf and a prefix share, within the length of both. */
XDPB_INLINE uint32_t
xdpb_lpm_shared_bits(const struct xdpb_lpm *lpm, uint32_t reference, struct xdpb_prefix prefix)
{
	const struct xdpb_lpm_leaf *leaf = xdpb_lpm_leaf(lpm, reference);
	uint32_t limit = RTE_MIN(leaf->length, prefix.length);
	uint32_t bit = 0;

	for (; bit < limit && bit + 32 <= lpm->max_length; bit += 32) {
		uint32_t difference =
			xdpb_load32(&leaf->bits[bit / 8]) ^ xdpb_load32(&prefix.bits[bit / 8]);

		if (difference != 0)
			return RTE_MIN(limit, bit + __builtin_clz(be32toh(difference)));
	}
	for (; bit < limit; bit += 8) {
		uint32_t difference = leaf->bits[bit / 8] ^ prefix.bits[bit / 8];

		if (difference != 0)
			return RTE_MIN(limit, bit + __builtin_clz(difference << 24));
	}
	return limit;
}

/* Whether the reference is a leaf with exactly this prefix. */
XDPB_INLINE bool
xdpb_lpm_holds(const struct xdpb_lpm *lpm, uint32_t reference, struct xdpb_prefix prefix)
{
	return (reference & XDPB_LPM_LEAF) != 0 &&
	       xdpb_lpm_leaf(lpm, reference)->length == prefix.length &&
	       xdpb_lpm_shared_bits(lpm, reference, prefix) == prefix.length;
}

/* What comes after `slot` in post-order: the 0 branch, the 1 branch, then their prefix. */
uint32_t xdpb_lpm_reference_after(const union xdpb_lpm_node *node, uint32_t slot);

/* The first leaf at or under a reference, in the order of iteration. The caller holds the lock. */
uint32_t xdpb_lpm_first_leaf(const struct xdpb_lpm *lpm, uint32_t reference);

/* The leaf with exactly this prefix, or 0. The caller holds the lock. */
uint32_t xdpb_lpm_find(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix);

/* Sets the map's functions that look up and look ahead. */
void xdpb_lpm_choose_readers(struct xdpb_lpm *lpm);

/* The longest match in the nodes alone, or 0. The caller holds the lock. */
uint32_t xdpb_lpm_match(const struct xdpb_lpm *lpm, struct xdpb_prefix prefix);

/* These stand around each change to a prefix, under the lock. */
void xdpb_lpm_direct_suspend(struct xdpb_lpm *lpm);
void xdpb_lpm_direct_mend(struct xdpb_lpm *lpm, struct xdpb_prefix changed);

/* Fills what the direct tables still lack, with pauses for other writers. It takes the lock. */
void xdpb_lpm_direct_complete(struct xdpb_lpm *lpm);

int xdpb_lpm_update(struct xdpb_map *map, const void *key, const void *value, uint64_t flags,
                    uint32_t cpu);
int xdpb_lpm_remove(struct xdpb_map *map, const void *key);

#endif
