/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The steps that the ceilings share. Each runs over the whole burst before the next, so that one
 * packet's wait for a hash or a cache line is spent on the others.
 */
#ifndef XDPBURST_APP_BENCH_CEILING_STAGES_H
#define XDPBURST_APP_BENCH_CEILING_STAGES_H

#include <netinet/in.h>

#include <rte_byteorder.h>
#include <rte_mbuf.h>

#include "map/hash.h"
#include "map/lpm.h"

/* Offsets in a frame. */
enum {
	ETHER_SOURCE = 6,
	ETHER_TYPE = 12,
	IPV4_HEADER = 14,
	IPV4_LENGTH = 16,
	IPV4_FRAGMENT = 20,
	IPV4_TTL = 22,
	IPV4_CHECKSUM = 24,
	IPV4_SOURCE = 26,
	IPV4_DESTINATION = 30,
	TCP_PORTS = 34,
	TCP_DESTINATION = 36,
	TCP_FLAGS = 47,
	TCP_CHECKSUM = 50,
	TCP_END = 54,
};

/* As in the examples' traffic.h. */
struct traffic {
	uint64_t packets;
	uint64_t bytes;
};

XDPB_INLINE void
store16(void *bytes, uint16_t word)
{
	memcpy(bytes, &word, sizeof(word));
}

XDPB_INLINE void
store64(void *bytes, uint64_t word)
{
	memcpy(bytes, &word, sizeof(word));
}

/* No tag, no options, and no fragment. */
XDPB_INLINE bool
is_plain_tcp(const uint8_t *frame, uint32_t length)
{
	return length >= TCP_END &&
	       (xdpb_load32(frame + ETHER_TYPE) & RTE_BE32(0xffffff00)) == RTE_BE32(0x08004500) &&
	       (xdpb_load32(frame + IPV4_FRAGMENT) & RTE_BE32(0x3fff00ff)) == RTE_BE32(IPPROTO_TCP);
}

/* The second half of ::ffff:a.b.c.d. */
XDPB_INLINE uint64_t
mapped(const uint8_t *address)
{
	return RTE_BE32(0xffff) | (uint64_t)xdpb_load32(address) << 32;
}

XDPB_INLINE uint16_t
fold_checksum(uint32_t sum)
{
	return ~(sum + (sum << 16 | sum >> 16)) >> 16;
}

XDPB_INLINE void
add_traffic(struct traffic *traffic, uint64_t packets, uint64_t bytes)
{
	traffic->packets += packets;
	traffic->bytes += bytes;
}

/* A key that stays in registers. */
#define KEY(key_size, ...)                                     \
	((struct xdpb_key){.size = (key_size),                 \
	                   .word_count = ((key_size) + 7) / 8, \
	                   .held = true,                       \
	                   .words = {__VA_ARGS__}})

/* The examples' struct flow. */
static inline struct xdpb_key
flow_key(const uint8_t *frame)
{
	return KEY(40, 0, mapped(frame + IPV4_SOURCE), 0, mapped(frame + IPV4_DESTINATION),
	           xdpb_load32(frame + TCP_PORTS) | (uint64_t)IPPROTO_TCP << 32);
}

XDPB_INLINE bool
find_frames(struct rte_mbuf *const *mbufs, uint8_t **frames, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], uint8_t *);

		if (unlikely(!is_plain_tcp(frame, mbufs[i]->data_len)))
			return false;
		frames[i] = frame;
	}
	return true;
}

typedef struct xdpb_key (*key_fn)(const uint8_t *frame);

/* A lookup in a hash for each frame, in three steps. */
struct lookups {
	const struct xdpb_bucket *buckets[XDPB_MAX_BURST];
	uint8_t tags[XDPB_MAX_BURST];
	void *found[XDPB_MAX_BURST]; /* The likely element, and in the end the value. */
};

XDPB_INLINE void
find_buckets(struct lookups *lookups, const struct xdpb_map *map, key_fn key_of,
             uint8_t *const *frames, uint32_t count, bool prefetch)
{
	const struct xdpb_hash_table table = *xdpb_hash_table_of(map);

	for (uint32_t i = 0; i < count; i++) {
		struct xdpb_key key = key_of(frames[i]);
		struct xdpb_probe probe = xdpb_hash_place(&table, xdpb_digest(&table.seed, &key));

		if (prefetch)
			__builtin_prefetch(probe.bucket);
		lookups->buckets[i] = probe.bucket;
		lookups->tags[i] = probe.tag;
	}
}

XDPB_INLINE void
find_elements(struct lookups *lookups, const struct xdpb_map *map, uint32_t count, bool prefetch)
{
	const struct xdpb_hash_table table = *xdpb_hash_table_of(map);

	for (uint32_t i = 0; i < count; i++) {
		const struct xdpb_bucket *bucket = lookups->buckets[i];
		uint32_t matches = xdpb_bucket_match(bucket, lookups->tags[i]);
		uint32_t slot = __builtin_ctz(matches | 1U << XDPB_BUCKET_SLOTS);
		uint8_t *element = (uint8_t *)xdpb_hash_element(&table, bucket->numbers[slot]);

		if (prefetch) {
			__builtin_prefetch(element);
			__builtin_prefetch(element + table.element_size / 2);
			__builtin_prefetch(element + table.element_size - 1);
		}
		lookups->found[i] = element;
	}
}

/* False if a key is missing. */
XDPB_INLINE bool
find_values(struct lookups *lookups, struct xdpb_map *map, key_fn key_of, uint8_t *const *frames,
            uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct xdpb_element *element = lookups->found[i];
		struct xdpb_key key = key_of(frames[i]);
		uint64_t bytes[XDPB_KEY_HELD_WORDS];

		if (likely(xdpb_key_equals(&key, element->key))) {
			xdpb_element_touch(element);
			lookups->found[i] = &element->key[key.word_count];
			continue;
		}
		xdpb_key_store(&key, bytes);
		lookups->found[i] = map->lookup(map, bytes, 0);
		if (lookups->found[i] == NULL)
			return false;
	}
	return true;
}

/* One step down a trie. Collects the nodes' own prefixes. */
XDPB_INLINE uint32_t
child_of(const union xdpb_lpm_node *node, uint32_t address, uint32_t *prefixes)
{
	size_t child = address << node->bit >> (32 - XDPB_LPM_STRIDE);

	*prefixes |= node->prefixes;
	return node->slots[XDPB_LPM_FIRST_CHILD + child];
}

/*
 * Walks a trie for IPv4 addresses in host order, a level at a time, so that no branch depends on
 * an address. Gives the only leaf that each can match, or 0. False if it met nested prefixes,
 * or the trie has fewer than two.
 */
XDPB_INLINE bool
find_leaves(const struct xdpb_lpm *lpm, const uint32_t *addresses, uint32_t *leaves, uint32_t count)
{
	const union xdpb_lpm_node *nodes = lpm->nodes;
	const uint32_t root = lpm->root;
	uint32_t prefixes = 0;
	uint64_t walking = 0;

	if (!xdpb_lpm_is_node(root))
		return false;

	/* Only a tiny trie ends within its first two levels. */
	for (uint32_t i = count; i-- > 0;) {
		uint32_t next = child_of(&nodes[root], addresses[i], &prefixes);

		if (likely(xdpb_lpm_is_node(next)))
			next = child_of(&nodes[next], addresses[i], &prefixes);
		leaves[i] = next;
		walking = 2 * walking + xdpb_lpm_is_node(next);
	}
	while (walking != 0) {
		uint64_t left = walking;

		for (walking = 0; left != 0; left &= left - 1) {
			uint32_t i = __builtin_ctzll(left);
			uint32_t next = child_of(&nodes[leaves[i]], addresses[i], &prefixes);

			leaves[i] = next;
			walking |= left & -left & -(uint64_t)xdpb_lpm_is_node(next);
		}
	}
	return prefixes == 0;
}

XDPB_INLINE bool
leaf_matches(const struct xdpb_lpm *lpm, uint32_t reference, uint32_t address)
{
	const struct xdpb_lpm_leaf *leaf = xdpb_lpm_leaf(lpm, reference);
	uint64_t difference = rte_be_to_cpu_32(xdpb_load32(leaf->bits)) ^ address;

	return (reference != 0) & (difference << leaf->length >> 32 == 0);
}

#endif
