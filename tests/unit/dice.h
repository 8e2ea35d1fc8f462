/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random choices for property tests. */
#ifndef XDPB_TEST_DICE_H
#define XDPB_TEST_DICE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct dice {
	uint64_t state;
};

/* A number from the environment, such as XDPB_TEST_SEED or XDPB_TEST_COUNT. */
static inline uint64_t
setting(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);

	return text != NULL ? strtoull(text, NULL, 0) : fallback;
}

/* SplitMix64. */
static inline uint64_t
roll64(struct dice *dice)
{
	uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* The seed of an independent stream. */
static inline uint64_t
derive(uint64_t seed, uint64_t index)
{
	struct dice dice = {seed};

	dice.state = roll64(&dice) ^ index;
	return roll64(&dice);
}

/* From 0 to count - 1. */
static inline uint32_t
roll(struct dice *dice, uint32_t count)
{
	return (uint32_t)((roll64(dice) >> 32) * count >> 32);
}

static inline bool
chance(struct dice *dice, uint32_t percent)
{
	return roll(dice, 100) < percent;
}

#define PICK(dice, ...)                                                                     \
	((const int64_t[]){__VA_ARGS__}[roll(dice, sizeof((const int64_t[]){__VA_ARGS__}) / \
	                                                   sizeof(int64_t))])

/* Mostly a number at which some width, sign or shift changes its behaviour. */
static inline uint64_t
roll_edge(struct dice *dice)
{
	uint64_t nudge = (uint64_t)PICK(dice, -2, -1, -1, 0, 0, 0, 1, 2);
	uint64_t power = UINT64_C(1) << PICK(dice, 5, 6, 7, 8, 15, 16, 31, 31, 32, 32, 63, 63);
	uint64_t bits = roll64(dice);

	switch (roll(dice, 8)) {
	case 0:
		return nudge;
	case 1:
		return bits % 40;
	case 2:
	case 3:
		return power + nudge;
	case 4:
		return nudge - power;
	case 5:
		return bits << 32 | (uint32_t)(power + nudge);
	case 6:
		return bits >> roll(dice, 64);
	default:
		return bits;
	}
}

#endif
