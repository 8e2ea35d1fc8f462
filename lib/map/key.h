/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A key of any alignment as 8-byte words, the last padded with zeros.
 *
 * Programs build a key field by field just before they look it up. A load that spans two such
 * stores cannot be forwarded from them, and waits until everything before has finished, which also
 * keeps the cache misses of successive lookups from overlapping. So no load here exceeds 4 bytes.
 */
#ifndef XDPB_MAP_KEY_H
#define XDPB_MAP_KEY_H

#include "map/bytes.h"

enum {
	XDPB_KEY_HELD_WORDS = 12
};

/* Where the size is a constant, the words are read once and stay in registers. */
struct xdpb_key {
	const uint8_t *bytes;
	uint32_t size;
	uint32_t word_count;
	bool held;
	uint64_t words[XDPB_KEY_HELD_WORDS];
};

/* The llvm engine inlines only keys that fit, and gives their size when it does. */
XDPB_INLINE bool
xdpb_key_is_held(const struct xdpb_key *key)
{
#ifdef XDPB_BITCODE
	(void)key;
	return true;
#else
	return key->held;
#endif
}

/* `size` is 1, 2 or 4. */
XDPB_INLINE uint64_t
xdpb_key_piece(const uint8_t *bytes, uint32_t size)
{
	uint32_t narrow = 0;

	memcpy(&narrow, bytes, size);

	uint64_t piece = narrow;

#ifndef XDPB_BITCODE
	__asm__("" : "+r"(piece)); /* or the compiler merges the loads again */
#endif
	return piece;
}

XDPB_INLINE uint64_t
xdpb_key_read_word(const struct xdpb_key *key, uint32_t index)
{
	const uint8_t *bytes = key->bytes + index * sizeof(uint64_t);
	uint32_t left = key->size - index * sizeof(uint64_t);
	uint64_t word = 0;

	if (left >= 8)
		return xdpb_key_piece(bytes, 4) | xdpb_key_piece(bytes + 4, 4) << 32;
	if ((left & 4) != 0)
		word = xdpb_key_piece(bytes, 4);
	if ((left & 2) != 0)
		word |= xdpb_key_piece(bytes + (left & 4), 2) << (left & 4) * 8;
	if ((left & 1) != 0)
		word |= xdpb_key_piece(bytes + (left & 6), 1) << (left & 6) * 8;
	return word;
}

XDPB_INLINE void
xdpb_key_init(struct xdpb_key *key, const void *bytes, uint32_t size)
{
	key->bytes = bytes;
	key->size = size;
	key->word_count = xdpb_round8(size) / sizeof(uint64_t);
	key->held = __builtin_constant_p(size) && size <= sizeof(key->words);
#pragma GCC unroll 12
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		key->words[i] = xdpb_key_is_held(key) && i < key->word_count
		                        ? xdpb_key_read_word(key, i)
		                        : 0;
}

/* For loops over the words: a constant for a held key, so that they are unrolled in any case. */
XDPB_INLINE uint32_t
xdpb_key_loop_end(const struct xdpb_key *key)
{
	return xdpb_key_is_held(key) ? XDPB_KEY_HELD_WORDS : key->word_count;
}

XDPB_INLINE uint64_t
xdpb_key_word(const struct xdpb_key *key, uint32_t index)
{
	return xdpb_key_is_held(key) ? key->words[index] : xdpb_key_read_word(key, index);
}

/* Of a word in xdpb_key_mix(). */
XDPB_INLINE uint64_t
xdpb_key_factor(uint32_t index)
{
	static const uint64_t factors[XDPB_KEY_HELD_WORDS] = {
		0x9e3779b97f4a7c15, 0xc13fa9a902a6328f, 0x91e10da5c79e7b1d, 0xd1b54a32d192ed03,
		0xabc98388fb8fac03, 0x8cb92ba72f3d8dd7, 0xe95e1dd17d35800d, 0xd4bc74e13f3c782f,
		0xb3d79c5a1e846f25, 0x86f1e3a95cd2074b, 0xf2a86d3b49c1e597, 0xa54e29c7b8136fd1};

	return factors[index];
}

/* A quick hash without a secret, for where a collision costs only time. Use its high bits. */
XDPB_INLINE uint64_t
xdpb_key_mix(const struct xdpb_key *key)
{
	uint64_t sum = 0;

#pragma GCC unroll 12
	for (uint32_t i = 0; i < XDPB_KEY_HELD_WORDS; i++)
		if (i < key->word_count)
			sum += xdpb_key_word(key, i) * xdpb_key_factor(i);
	return sum;
}

/* Stored keys are compared without a lock while writers reuse their place, hence the atomics. */
XDPB_INLINE bool
xdpb_key_equals(const struct xdpb_key *key, const uint64_t *stored)
{
	uint64_t difference = 0;

#pragma GCC unroll 12
	for (uint32_t i = 0; i < xdpb_key_loop_end(key); i++)
		if (i < key->word_count)
			difference |= __atomic_load_n(&stored[i], __ATOMIC_RELAXED) ^
			              xdpb_key_word(key, i);
	return difference == 0;
}

XDPB_INLINE void
xdpb_key_store(const struct xdpb_key *key, uint64_t *stored)
{
#pragma GCC unroll 12
	for (uint32_t i = 0; i < xdpb_key_loop_end(key); i++)
		if (i < key->word_count)
			__atomic_store_n(&stored[i], xdpb_key_word(key, i), __ATOMIC_RELAXED);
}

#endif
