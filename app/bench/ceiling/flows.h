/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ceilings' lookups in hashes. A first pass over the burst finds each flow's likely element, so
 * that one packet's wait for a cache line is spent on the others.
 */
#ifndef XDPBURST_APP_BENCH_CEILING_FLOWS_H
#define XDPBURST_APP_BENCH_CEILING_FLOWS_H

#include "ceiling.h"
#include "frames.h"
#include "map/hash.h"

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

enum {
	PREFETCH_DISTANCE = 3
};

struct burst {
	uint8_t *frames[XDPB_MAX_BURST];
	struct xdpb_element *elements[XDPB_MAX_BURST + PREFETCH_DISTANCE];
};

XDPB_INLINE uint32_t
flow_place(const uint8_t *frame)
{
	const uint64_t sum = xdpb_load64(frame + IPV4_SOURCE) + xdpb_load32(frame + TCP_PORTS);

	return sum * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CEILING_FLOW_BITS);
}

/* For a table that is too large for the caches: the buckets, and then the elements. */
XDPB_INLINE void
search_far(struct burst *burst, const struct xdpb_map *map, uint32_t count)
{
	const struct xdpb_hash_table table = *xdpb_hash_table_of(map);
	const struct xdpb_bucket *buckets[XDPB_MAX_BURST];
	uint8_t tags[XDPB_MAX_BURST];

	for (uint32_t i = 0; i < count; i++) {
		const struct xdpb_key key = flow_key(burst->frames[i]);
		const struct xdpb_probe probe = xdpb_hash_probe(&table, &key);

		__builtin_prefetch(probe.bucket);
		buckets[i] = probe.bucket;
		tags[i] = probe.tag;
	}
	for (uint32_t i = 0; i < count; i++)
		burst->elements[i] = xdpb_hash_element(
			&table, xdpb_hash_prefetch_match(&table, buckets[i], tags[i], 0));
}

/* Fills in the burst. False if a frame is not plain TCP. */
XDPB_INLINE bool
find_flows(struct burst *burst, const struct ceiling_state *state, const struct xdpb_map *map,
           struct rte_mbuf *const *mbufs, uint32_t count)
{
	uint8_t *const elements = xdpb_hash_table_of(map)->elements;
	const bool is_far = xdpb_map_prefetch_pays(map);

	for (uint32_t i = 0; i < count; i++) {
		uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], uint8_t *);

		if (unlikely(!is_plain_tcp(frame, mbufs[i]->data_len)))
			return false;
		burst->frames[i] = frame;
		if (!is_far)
			burst->elements[i] = (void *)(elements + state->flows[flow_place(frame)]);
	}
	memset((void *)&burst->elements[count], 0, PREFETCH_DISTANCE * sizeof(void *));
	if (is_far)
		search_far(burst, map, count);
	return true;
}

/* A whole lookup, which leaves the offset of its element in `place`. */
static __rte_noinline void *
search_and_remember(struct xdpb_map *map, const uint64_t *key, uint32_t *place)
{
	uint8_t *value = map->lookup(map, key, 0);
	const struct xdpb_hash_table *table = xdpb_hash_table_of(map);

	if (value != NULL)
		*place = value - xdpb_hash_value(table, 0, 0);
	return value;
}

/* The key's value, or NULL. It is quick if `element` has the key. */
XDPB_INLINE void *
find_value(struct xdpb_map *map, struct xdpb_key key, struct xdpb_element *element, uint32_t *place)
{
	uint64_t bytes[XDPB_KEY_HELD_WORDS];

	if (likely(xdpb_key_equals(&key, element->key))) {
		xdpb_element_touch(element);
		return &element->key[key.word_count];
	}
	xdpb_key_store(&key, bytes);
	return search_and_remember(map, bytes, place);
}

XDPB_INLINE void *
find_flow_value(const struct burst *burst, struct ceiling_state *state, struct xdpb_map *map,
                uint32_t index)
{
	const uint8_t *frame = burst->frames[index];

	__builtin_prefetch(burst->elements[index + PREFETCH_DISTANCE]);
	return find_value(map, flow_key(frame), burst->elements[index],
	                  &state->flows[flow_place(frame)]);
}

#endif
