/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A hash table of items that begin with their key, for one writer and for readers that take no
 * lock. Items never move within an array: a deleted one leaves a mark, and a crowded array is
 * replaced by a new one.
 */
#ifndef XDPB_NETWORK_INDEX_H
#define XDPB_NETWORK_INDEX_H

#include "network/garbage.h"

/* In network order. IPv4 has the first four bytes, and zeros after them. */
union xdpb_ip {
	uint8_t bytes[16];
	uint32_t ipv4;
	uint64_t halves[2];
};

/* An item's `family` is never 0. Items that have none use AF_INET. */
struct xdpb_index_key {
	union xdpb_ip address;
	uint32_t id;
	uint16_t family;
	uint16_t length;
};

struct xdpb_index_array {
	uint64_t mask;
	struct xdpb_index_key *slots[];
};

/* Ready when zeroed. */
struct xdpb_index {
	struct xdpb_index_array *array;
	uint64_t count;
	uint64_t marks;
};

static inline uint64_t
xdpb_net_mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)(a ^ UINT64_C(0x9e3779b97f4a7c15)) *
	                            (b ^ UINT64_C(0xc13fa9a902a6328f));

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t
xdpb_index_tail(const struct xdpb_index_key *key)
{
	return key->id | (uint64_t)key->family << 32 | (uint64_t)key->length << 48;
}

static inline uint64_t
xdpb_index_hash(const struct xdpb_index_key *key)
{
	return xdpb_net_mix(xdpb_net_mix(key->address.halves[0], key->address.halves[1]),
	                    xdpb_index_tail(key));
}

static inline bool
xdpb_ip_equal(union xdpb_ip a, union xdpb_ip b)
{
	return a.halves[0] == b.halves[0] && a.halves[1] == b.halves[1];
}

static inline bool
xdpb_ip_is_zero(union xdpb_ip address)
{
	return (address.halves[0] | address.halves[1]) == 0;
}

/* The item, or NULL. */
static inline void *
xdpb_index_find(const struct xdpb_index *index, struct xdpb_index_key key)
{
	struct xdpb_index_array *array = XDPB_NET_READ(index->array);

	if (array == NULL)
		return NULL;
	for (uint64_t i = xdpb_index_hash(&key);; i++) {
		struct xdpb_index_key *item = XDPB_NET_READ(array->slots[i & array->mask]);

		if (item == NULL || (xdpb_ip_equal(item->address, key.address) &&
		                     xdpb_index_tail(item) == xdpb_index_tail(&key)))
			return item;
	}
}

/* Makes room for one more item. Errors: ENOMEM. */
int xdpb_index_reserve(struct xdpb_index *index, struct xdpb_garbage *garbage);

/* After xdpb_index_reserve(), for an item from malloc() whose key is new. */
void xdpb_index_insert(struct xdpb_index *index, struct xdpb_index_key *item);

/* The item becomes garbage. */
void xdpb_index_remove(struct xdpb_index *index, struct xdpb_garbage *garbage,
                       const struct xdpb_index_key *item);

/* The next item from a cursor that starts as 0, or NULL. Items may be removed meanwhile. */
void *xdpb_index_next(const struct xdpb_index *index, uint64_t *cursor);

#define XDPB_INDEX_FOR_EACH(item, index) \
	for (uint64_t cursor = 0; ((item) = xdpb_index_next(index, &cursor)) != NULL;)

/* The items by family, id, address and length, and then NULL, for free(). Errors: ENOMEM. */
void **xdpb_index_sorted(const struct xdpb_index *index);

/* Frees the items too. */
void xdpb_index_release(struct xdpb_index *index);

#endif
