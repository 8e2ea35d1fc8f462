/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A keyed 64-bit hash for keys that an attacker picks.
 *
 * With AES instructions, each 16 bytes go through two rounds under secret keys before the next are
 * mixed in, so no difference between two keys cancels with more than about 2^-28 probability. A
 * CRC would not do: it is linear, and its collisions are the same under every seed. Without AES,
 * secret words are multiplied in and the product's halves folded.
 */
#ifndef XDPB_MAP_DIGEST_H
#define XDPB_MAP_DIGEST_H

#include "map/bytes.h"

typedef uint64_t xdpb_block __attribute__((vector_size(16)));

struct xdpb_digest_seed {
	xdpb_block keys[4];
	bool aes;
};

extern const struct xdpb_digest_seed xdpb_digest_fixed_seed;

/* Random unless `fixed`. Errors: those of getrandom(2). */
int xdpb_digest_seed_init(struct xdpb_digest_seed *seed, bool fixed);

/* The end of a key, from 16 bytes before it or from its start. */
XDPB_INLINE xdpb_block
xdpb_digest_last_block(const uint8_t *key, uint32_t size)
{
	if (size <= 8)
		return (xdpb_block){xdpb_load_short(key, size), 0};
	return (xdpb_block){xdpb_load64(key + (size < 16 ? 0 : size - 16)),
	                    xdpb_load64(key + size - 8)};
}

XDPB_INLINE uint64_t
xdpb_digest_fold(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

XDPB_INLINE xdpb_block
xdpb_digest_round(xdpb_block state, xdpb_block key, bool aes)
{
#ifdef __x86_64__
	/* As assembly, so that callers need not be compiled for a CPU with AES. */
	if (aes) {
#ifdef __AVX__
		__asm__ volatile("vaesenc %1, %0, %0" : "+x"(state) : "x"(key));
#else
		__asm__ volatile("aesenc %1, %0" : "+x"(state) : "x"(key));
#endif
		return state;
	}
#endif
	(void)aes;
	return (xdpb_block){xdpb_digest_fold(state[0], state[1]) ^ key[0], key[1]};
}

XDPB_INLINE xdpb_block
xdpb_digest_absorb(const struct xdpb_digest_seed *seed, xdpb_block state, xdpb_block block,
                   bool aes)
{
	state = xdpb_digest_round(state ^ block, seed->keys[1], aes);
	return xdpb_digest_round(state, seed->keys[2], aes);
}

XDPB_INLINE uint64_t
xdpb_digest_with(const struct xdpb_digest_seed *seed, const uint8_t *key, uint32_t size, bool aes)
{
	xdpb_block state = seed->keys[0];

	for (uint32_t at = 0; at + 16 < size; at += 16) {
		xdpb_block block = {xdpb_load64(key + at), xdpb_load64(key + at + 8)};

		state = xdpb_digest_absorb(seed, state, block, aes);
	}
	state = xdpb_digest_absorb(seed, state, xdpb_digest_last_block(key, size), aes);
	return xdpb_digest_round(state, seed->keys[3], aes)[0];
}

/* `size` is at least 1, and the same in all calls with one seed. */
XDPB_INLINE uint64_t
xdpb_digest(const struct xdpb_digest_seed *seed, const void *key, uint32_t size)
{
	if (__builtin_expect(seed->aes, true))
		return xdpb_digest_with(seed, key, size, true);
	return xdpb_digest_with(seed, key, size, false);
}

#endif
