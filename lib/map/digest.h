/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A keyed 64-bit hash for keys that an attacker picks.
 *
 * With AES instructions, each 16 bytes go through two rounds under secret keys before they meet
 * any others, so no difference between two keys cancels with more than about 2^-28 probability.
 * They take turns in three lanes, whose rounds overlap. A
 * CRC would not do: it is linear, and its collisions are the same under every seed. Without AES,
 * secret words are multiplied in and the product's halves folded.
 */
#ifndef XDPB_MAP_DIGEST_H
#define XDPB_MAP_DIGEST_H

#ifdef XDPB_BITCODE
#include <wmmintrin.h>
#endif

#include "map/key.h"

#ifdef __x86_64__
#define XDPB_DIGEST_USUALLY_AES true
#else
#define XDPB_DIGEST_USUALLY_AES false
#endif

typedef uint64_t xdpb_block __attribute__((vector_size(16)));

struct xdpb_digest_seed {
	xdpb_block keys[6];
	bool aes;
};

extern const struct xdpb_digest_seed xdpb_digest_fixed_seed;

/* Whether random seeds do, on this CPU. */
bool xdpb_digest_uses_aes(void);

/* A random seed. Errors: those of getrandom(2). */
int xdpb_digest_seed_init(struct xdpb_digest_seed *seed);

XDPB_INLINE uint64_t
xdpb_digest_fold(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

XDPB_INLINE uint64_t
xdpb_digest_second_word(const struct xdpb_key *key, uint32_t first)
{
	return first + 1 < key->word_count ? xdpb_key_word(key, first + 1) : 0;
}

XDPB_INLINE uint64_t
xdpb_digest_by_folding(const struct xdpb_digest_seed *seed, const struct xdpb_key *key)
{
	uint64_t low = seed->keys[0][0];
	uint64_t high = seed->keys[0][1];

#pragma GCC unroll 6
	for (uint32_t i = 0; i < xdpb_key_loop_end(key); i += 2) {
		if (i >= key->word_count)
			continue;
		low = xdpb_digest_fold(low ^ xdpb_key_word(key, i),
		                       high ^ xdpb_digest_second_word(key, i));
		low = xdpb_digest_fold(low ^ seed->keys[1][0], seed->keys[1][1]) ^ seed->keys[2][0];
		high = seed->keys[2][1];
	}
	return xdpb_digest_fold(low, high) ^ seed->keys[3][0];
}

#ifdef __x86_64__
XDPB_INLINE xdpb_block
xdpb_digest_round(xdpb_block state, xdpb_block key)
{
	/* As assembly, so that callers need not be compiled for a CPU with AES. */
#if defined(XDPB_BITCODE)
	state = (xdpb_block)_mm_aesenc_si128((__m128i)state, (__m128i)key);
#elif defined(__AVX__)
	__asm__ volatile("vaesenc %1, %0, %0" : "+x"(state) : "xm"(key));
#else
	__asm__ volatile("aesenc %1, %0" : "+x"(state) : "xm"(key));
#endif
	return state;
}

XDPB_INLINE uint64_t
xdpb_digest_by_aes(const struct xdpb_digest_seed *seed, const struct xdpb_key *key)
{
	xdpb_block lane = seed->keys[0];
	xdpb_block others[2] = {seed->keys[4], seed->keys[5]};

#pragma GCC unroll 6
	for (uint32_t i = 0; i < xdpb_key_loop_end(key); i += 2) {
		if (i >= key->word_count)
			continue;
		if (i != 0) {
			xdpb_block next = others[0];

			others[0] = others[1];
			others[1] = lane;
			lane = next;
		}
		lane ^= (xdpb_block){xdpb_key_word(key, i), xdpb_digest_second_word(key, i)};
		lane = xdpb_digest_round(lane, seed->keys[1]);
		lane = xdpb_digest_round(lane, seed->keys[2]);
	}
	if (key->word_count > 2)
		lane ^= others[1];
	if (key->word_count > 4)
		lane ^= others[0];
	return xdpb_digest_round(lane, seed->keys[3])[0];
}
#endif

/* All keys under one seed have the same size. */
XDPB_INLINE uint64_t
xdpb_digest(const struct xdpb_digest_seed *seed, const struct xdpb_key *key)
{
#ifdef __x86_64__
	if (__builtin_expect(seed->aes, true))
		return xdpb_digest_by_aes(seed, key);
#endif
	return xdpb_digest_by_folding(seed, key);
}

#endif
