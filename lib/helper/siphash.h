/* SPDX-License-Identifier: BSD-3-Clause */
/* SipHash-2-4, by Aumasson and Bernstein, of a message that is given as little-endian words. */
#ifndef XDPB_HELPER_SIPHASH_H
#define XDPB_HELPER_SIPHASH_H

#include <stdint.h>

#include <rte_common.h>

struct xdpb_siphash {
	uint64_t v[4];
};

static __rte_always_inline void
xdpb_siphash_mix(uint64_t *sum, uint64_t *other, unsigned int bits)
{
	*sum += *other;
	*other = (*other << bits | *other >> (64 - bits)) ^ *sum;
}

static __rte_always_inline void
xdpb_siphash_round(uint64_t *v)
{
	xdpb_siphash_mix(&v[0], &v[1], 13);
	xdpb_siphash_mix(&v[2], &v[3], 16);
	v[0] = v[0] << 32 | v[0] >> 32;
	xdpb_siphash_mix(&v[2], &v[1], 17);
	xdpb_siphash_mix(&v[0], &v[3], 21);
	v[2] = v[2] << 32 | v[2] >> 32;
}

static __rte_always_inline struct xdpb_siphash
xdpb_siphash_start(uint64_t key0, uint64_t key1)
{
	return (struct xdpb_siphash){{key0 ^ 0x736f6d6570736575, key1 ^ 0x646f72616e646f6d,
	                              key0 ^ 0x6c7967656e657261, key1 ^ 0x7465646279746573}};
}

static __rte_always_inline void
xdpb_siphash_add(struct xdpb_siphash *hash, uint64_t word)
{
	hash->v[3] ^= word;
	xdpb_siphash_round(hash->v);
	xdpb_siphash_round(hash->v);
	hash->v[0] ^= word;
}

/* `rest` is the message's last 0 to 7 bytes, and `length` counts all of it. */
static __rte_always_inline uint64_t
xdpb_siphash_end(struct xdpb_siphash *hash, uint64_t rest, uint8_t length)
{
	xdpb_siphash_add(hash, rest | (uint64_t)length << 56);
	hash->v[2] ^= 0xff;
	xdpb_siphash_round(hash->v);
	xdpb_siphash_round(hash->v);
	xdpb_siphash_round(hash->v);
	xdpb_siphash_round(hash->v);
	return hash->v[0] ^ hash->v[1] ^ hash->v[2] ^ hash->v[3];
}

#endif
