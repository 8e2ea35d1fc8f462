/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ranges against plain numbers. Each range carries a number that it must hold, and random
 * operations move both. XDPB_TEST_SEED and XDPB_TEST_COUNT choose the run.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/isa.h"
#include "analysis/range.h"
#include "arithmetic.h"
#include "dice.h"
#include "harness.h"

enum {
	POOL_SIZE = 8
};

struct sample {
	struct xdpb_range range;
	uint64_t number;
};

static struct dice dice;

static bool
within(const struct xdpb_bounds *bounds, uint64_t number, unsigned int width)
{
	return as_unsigned(number, width) >= bounds->umin &&
	       as_unsigned(number, width) <= bounds->umax &&
	       as_signed(number, width) >= bounds->smin && as_signed(number, width) <= bounds->smax;
}

static bool
is_sound(const struct sample *sample)
{
	const struct xdpb_range *range = &sample->range;
	int64_t past_remainder = as_signed(sample->number, 32) - range->stride.remainder;

	return (range->stride.step == 0 || past_remainder % range->stride.step == 0) &&
	       within(&range->wide, sample->number, 64) &&
	       within(&range->low, sample->number, 32) &&
	       (sample->number & ~range->unknown) == range->ones;
}

static void
print_sample(const char *name, const struct sample *sample)
{
	const struct xdpb_range *range = &sample->range;

	printf("%s: %#" PRIx64 " in bits %#" PRIx64 "/%#" PRIx64, name, sample->number, range->ones,
	       range->unknown);
	for (int low = 0; low < 2; low++) {
		const struct xdpb_bounds *bounds = low ? &range->low : &range->wide;

		printf(", [%#" PRIx64 ", %#" PRIx64 "], [%" PRId64 ", %" PRId64 "]", bounds->umin,
		       bounds->umax, bounds->smin, bounds->smax);
	}
	printf(", %u modulo %u\n", range->stride.remainder, range->stride.step);
}

static struct sample
fresh(void)
{
	uint64_t number = roll_edge(&dice);
	uint64_t other = chance(&dice, 50) ? roll_edge(&dice) : number + roll(&dice, 64) - 32;
	unsigned int width = PICK(&dice, 8, 16, 32, 64);

	switch (roll(&dice, 4)) {
	case 0:
		return (struct sample){xdpb_range_constant(number), number};
	case 1:
		return (struct sample){xdpb_range_any(width), as_unsigned(number, width)};
	case 2:
		return (struct sample){xdpb_range_from_bits(number, other), number};
	default:
		if ((int64_t)number < (int64_t)other)
			return (struct sample){xdpb_range_between(number, other), number};
		return (struct sample){xdpb_range_between(other, number), number};
	}
}

static bool
compute(struct sample *a, struct sample *b, char *what)
{
	unsigned int op = PICK(&dice, BINARY_OPERATIONS);
	unsigned int width = PICK(&dice, 32, 64);
	bool is_signed = (op == BPF_DIV || op == BPF_MOD) && chance(&dice, 50);

	sprintf(what, "operation %#x, signed %d, width %u", op, is_signed, width);
	a->range = xdpb_range_compute(op, is_signed, width, &a->range, &b->range);
	a->number = evaluate(op, is_signed, width, a->number, b->number);
	return true;
}

static bool
assume(struct sample *a, struct sample *b, char *what)
{
	unsigned int condition = PICK(&dice, CONDITIONS);
	unsigned int width = PICK(&dice, 32, 64);

	if (!holds(condition, width, a->number, b->number))
		condition = xdpb_condition_negate(condition);
	sprintf(what, "condition %#x, width %u", condition, width);
	if (chance(&dice, 50))
		return xdpb_range_assume(xdpb_condition_mirror(condition), width, &b->range,
		                         &a->range);
	return xdpb_range_assume(condition, width, &a->range, &b->range);
}

static bool
join(struct sample *a, struct sample *b, char *what)
{
	struct xdpb_range before = a->range;
	int64_t limit = (int64_t)roll_edge(&dice);
	bool widens = chance(&dice, 50);
	bool grew = xdpb_range_join(&a->range, &b->range);

	sprintf(what, "join, widening %d to %" PRId64, widens, limit);
	if (grew != (memcmp(&before, &a->range, sizeof(before)) != 0))
		return false;
	if (widens)
		xdpb_range_widen(&a->range, &before, limit);
	if (chance(&dice, 50))
		a->number = b->number;
	return true;
}

static bool
meet(struct sample *a, struct sample *b, char *what)
{
	unsigned int width = PICK(&dice, 32, 64);
	struct xdpb_range other = xdpb_range_constant(as_unsigned(a->number, width));

	sprintf(what, "meet, width %u", width);
	xdpb_range_join(&other, &b->range);
	return xdpb_range_meet(&a->range, &other, width);
}

static bool
convert(struct sample *a, struct sample *b, char *what)
{
	unsigned int width = PICK(&dice, 8, 16, 32, 64);
	unsigned int shift = 8 * roll(&dice, (64 - width) / 8 + 1);
	unsigned int kind = roll(&dice, 5);
	uint64_t field = as_unsigned(UINT64_MAX, width) << shift;

	sprintf(what, "conversion %u, width %u, shift %u", kind, width, shift);
	if (kind == 0)
		*a = (struct sample){xdpb_range_truncate(&a->range, width),
		                     as_unsigned(a->number, width)};
	else if (kind == 1)
		*a = (struct sample){xdpb_range_sign_extend(&a->range, width),
		                     as_signed(a->number, width)};
	else if (kind == 2)
		*a = (struct sample){xdpb_range_swap(&a->range, width), swapped(a->number, width)};
	else if (kind == 3)
		*a = (struct sample){xdpb_range_extract(&a->range, shift, width),
		                     (a->number & field) >> shift};
	else
		*a = (struct sample){xdpb_range_insert(&a->range, shift, width, &b->range),
		                     (a->number & ~field) | (b->number << shift & field)};
	return true;
}

static void
ranges_hold_their_numbers(void)
{
	static bool (*const steps[])(struct sample *, struct sample *, char *) = {
		compute, compute, assume, assume, join, meet, convert,
	};
	uint64_t count = setting("XDPB_TEST_COUNT", 1000000);
	struct sample pool[POOL_SIZE];
	char what[80];

	dice.state = setting("XDPB_TEST_SEED", 1);
	for (int i = 0; i < POOL_SIZE; i++)
		pool[i] = fresh();
	for (uint64_t i = 0; i < count; i++) {
		struct sample *left = &pool[roll(&dice, POOL_SIZE)];
		struct sample right = chance(&dice, 50) ? fresh() : pool[roll(&dice, POOL_SIZE)];
		struct sample a = *left;
		struct sample b = right;
		bool sound = steps[roll(&dice, sizeof(steps) / sizeof(steps[0]))](&a, &b, what) &&
		             is_sound(&a) && is_sound(&b);

		if (!sound) {
			printf("\nstep %" PRIu64 ": %s\n", i, what);
			print_sample("left", left);
			print_sample("right", &right);
			print_sample("left after", &a);
			print_sample("right after", &b);
		}
		REQUIRE(sound);
		*left = chance(&dice, 25) ? fresh() : a;
	}
}

/* Holding the number is not enough: a range of everything would pass that. */
static void
constants_stay_constant(void)
{
	char what[80];

	dice.state = setting("XDPB_TEST_SEED", 1);
	for (int i = 0; i < 50000; i++) {
		struct sample a = {.number = roll_edge(&dice)};
		struct sample b = {.number = roll_edge(&dice)};

		a.range = xdpb_range_constant(a.number);
		b.range = xdpb_range_constant(b.number);
		(chance(&dice, 70) ? compute : convert)(&a, &b, what);
		if (!xdpb_range_is_constant(&a.range))
			printf("\n%s\n", what);
		REQUIRE(xdpb_range_is_constant(&a.range) && is_sound(&a));
	}
}

static void
comparisons_of_constants_are_decided(void)
{
	dice.state = setting("XDPB_TEST_SEED", 1);
	for (int i = 0; i < 50000; i++) {
		unsigned int condition = PICK(&dice, CONDITIONS);
		unsigned int width = PICK(&dice, 32, 64);
		uint64_t a = roll_edge(&dice);
		uint64_t b = roll_edge(&dice);
		struct xdpb_range left = xdpb_range_constant(a);
		struct xdpb_range right = xdpb_range_constant(b);

		if (holds(condition, width, a, b))
			condition = xdpb_condition_negate(condition);
		REQUIRE(!xdpb_range_assume(condition, width, &left, &right));
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(ranges_hold_their_numbers),
		UNIT_TEST(constants_stay_constant),
		UNIT_TEST(comparisons_of_constants_are_decided),
	};

	return UNIT_RUN("range", tests);
}
