/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranges as a lattice: meeting, joining, widening, and what a comparison teaches. */
#include "analysis/range.h"

#include <string.h>

#include <rte_common.h>

#include "analysis/isa.h"
#include "analysis/stride.h"

struct xdpb_bounds
xdpb_bounds_any(unsigned int width)
{
	int64_t largest = (int64_t)xdpb_low_bits(width - 1);

	return (struct xdpb_bounds){0, xdpb_low_bits(width), -largest - 1, largest};
}

struct xdpb_range
xdpb_range_constant(uint64_t number)
{
	return (struct xdpb_range){
		.wide = {number, number, (int64_t)number, (int64_t)number},
		.low = {(uint32_t)number, (uint32_t)number, (int32_t)number, (int32_t)number},
		.ones = number,
	};
}

struct xdpb_range
xdpb_range_any(unsigned int width)
{
	struct xdpb_range range = {.wide = xdpb_bounds_any(64),
	                           .low = xdpb_bounds_any(32),
	                           .unknown = xdpb_low_bits(width)};

	if (width < 64)
		range.wide = (struct xdpb_bounds){0, range.unknown, 0, (int64_t)range.unknown};
	if (width < 32)
		range.low = range.wide;
	return range;
}

struct xdpb_range
xdpb_range_from_bits(uint64_t ones, uint64_t unknown)
{
	struct xdpb_range range = xdpb_range_any(64);

	range.ones = ones & ~unknown;
	range.unknown = unknown;
	xdpb_range_settle(&range);
	return range;
}

struct xdpb_range
xdpb_range_between(int64_t min, int64_t max)
{
	struct xdpb_range range = xdpb_range_any(64);

	range.wide.smin = min;
	range.wide.smax = max;
	xdpb_range_settle(&range);
	return range;
}

static void
meet_bounds(struct xdpb_bounds *bounds, struct xdpb_bounds other)
{
	bounds->umin = RTE_MAX(bounds->umin, other.umin);
	bounds->umax = RTE_MIN(bounds->umax, other.umax);
	bounds->smin = RTE_MAX(bounds->smin, other.smin);
	bounds->smax = RTE_MIN(bounds->smax, other.smax);
}

static void
join_bounds(struct xdpb_bounds *bounds, struct xdpb_bounds other)
{
	bounds->umin = RTE_MIN(bounds->umin, other.umin);
	bounds->umax = RTE_MAX(bounds->umax, other.umax);
	bounds->smin = RTE_MIN(bounds->smin, other.smin);
	bounds->smax = RTE_MAX(bounds->smax, other.smax);
}

static bool
meet_bits(struct xdpb_range *range, uint64_t ones, uint64_t unknown)
{
	if (((range->ones ^ ones) & ~range->unknown & ~unknown) != 0)
		return false;
	range->unknown &= unknown;
	range->ones = (range->ones | (ones & ~unknown)) & ~range->unknown;
	return true;
}

/*
 * The numbers of one sign that fit the bounds and the bits. Within one sign, signed and unsigned
 * order agree, so one interval says it all.
 */
static bool
bounds_of_sign(struct xdpb_bounds *out, const struct xdpb_bounds *bounds,
               const struct xdpb_range *range, unsigned int width, bool negative)
{
	uint64_t all = xdpb_low_bits(width);
	uint64_t sign = UINT64_C(1) << (width - 1);
	uint64_t half = negative ? sign : 0;
	uint64_t ones = range->ones & all;
	uint64_t unknown = range->unknown & all;

	if ((negative ? bounds->smin >= 0 : bounds->smax < 0) || ((ones ^ half) & sign & ~unknown))
		return false;

	uint64_t min = (uint64_t)(negative ? bounds->smin : RTE_MAX(bounds->smin, 0)) & all;
	uint64_t max = (uint64_t)(negative ? RTE_MIN(bounds->smax, -1) : bounds->smax) & all;
	min = RTE_MAX(RTE_MAX(min, bounds->umin), ones | half);
	max = RTE_MIN(RTE_MIN(max, bounds->umax), ((ones | unknown) & ~sign) | half);
	if (min > max)
		return false;

	/* Known low bits leave only every so many numbers. */
	uint64_t fixed = unknown != 0 ? (unknown & -unknown) - 1 : 0;
	uint64_t rise = (ones - min) & fixed;
	if (rise > max - min)
		return false;
	min += rise;
	max -= (max - ones) & fixed;
	*out = (struct xdpb_bounds){min, max, xdpb_sign_extend(min, width),
	                            xdpb_sign_extend(max, width)};
	return true;
}

static bool
settle_width(struct xdpb_range *range, struct xdpb_bounds *bounds, unsigned int width)
{
	struct xdpb_bounds positive;
	struct xdpb_bounds negative;
	bool has_positive = bounds_of_sign(&positive, bounds, range, width, false);
	bool has_negative = bounds_of_sign(&negative, bounds, range, width, true);

	if (!has_positive && !has_negative)
		return false;
	*bounds = has_positive ? positive : negative;
	if (has_positive && has_negative)
		join_bounds(bounds, negative);

	uint64_t differing = bounds->umin ^ bounds->umax;
	uint64_t varying = differing != 0 ? UINT64_MAX >> __builtin_clzll(differing) : 0;
	return meet_bits(range, bounds->umin, varying | ~xdpb_low_bits(width));
}

static void
settle_halves(struct xdpb_range *range)
{
	struct xdpb_bounds *wide = &range->wide;
	struct xdpb_bounds *low = &range->low;

	if (wide->umin >> 32 == wide->umax >> 32) {
		uint64_t high = wide->umin & ~xdpb_low_bits(32);

		low->umin = RTE_MAX(low->umin, wide->umin - high);
		low->umax = RTE_MIN(low->umax, wide->umax - high);
		wide->umin = high | low->umin;
		wide->umax = high | low->umax;
	}
	if (wide->smin >= INT32_MIN && wide->smax <= INT32_MAX) {
		wide->smin = low->smin = RTE_MAX(low->smin, wide->smin);
		wide->smax = low->smax = RTE_MIN(low->smax, wide->smax);
	}
}

bool
xdpb_range_settle(struct xdpb_range *range)
{
	for (int round = 0; round < 2; round++) {
		if (!settle_width(range, &range->low, 32) ||
		    !settle_width(range, &range->wide, 64) || !xdpb_stride_settle(range))
			return false;
		if (xdpb_range_is_constant(range))
			break;
		settle_halves(range);
	}
	return settle_width(range, &range->low, 32) && settle_width(range, &range->wide, 64);
}

bool
xdpb_range_meet(struct xdpb_range *range, const struct xdpb_range *other, unsigned int width)
{
	if (width == 64)
		meet_bounds(&range->wide, other->wide);
	meet_bounds(&range->low, other->low);
	if (other->stride.step > range->stride.step)
		range->stride = other->stride;
	return meet_bits(range, other->ones, other->unknown | ~xdpb_low_bits(width)) &&
	       xdpb_range_settle(range);
}

bool
xdpb_range_join(struct xdpb_range *range, const struct xdpb_range *other)
{
	struct xdpb_range before = *range;

	range->stride = xdpb_stride_join(range, other);
	join_bounds(&range->wide, other->wide);
	join_bounds(&range->low, other->low);
	range->unknown |= other->unknown | (range->ones ^ other->ones);
	range->ones &= ~range->unknown;
	return memcmp(&before, range, sizeof(before)) != 0;
}

/* The nearest stop at or beyond `bound`, going up (`direction` 1) or down (-1) as far as `end`. */
static __int128
next_stop(__int128 bound, int direction, __int128 end, int64_t limit)
{
	const __int128 stops[] = {
		(__int128)limit - direction, limit, INT32_MIN, 0, 1 << 20, INT32_MAX, UINT32_MAX,
	};

	for (size_t i = 0; i < sizeof(stops) / sizeof(stops[0]); i++)
		if ((stops[i] - bound) * direction >= 0 && (end - stops[i]) * direction > 0)
			end = stops[i];
	return end;
}

static void
widen_bounds(struct xdpb_bounds *bounds, const struct xdpb_bounds *before, unsigned int width,
             int64_t limit)
{
	struct xdpb_bounds ends = xdpb_bounds_any(width);

	if (bounds->umin < before->umin)
		bounds->umin = (uint64_t)next_stop(bounds->umin, -1, ends.umin, limit);
	if (bounds->umax > before->umax)
		bounds->umax = (uint64_t)next_stop(bounds->umax, 1, ends.umax, limit);
	if (bounds->smin < before->smin)
		bounds->smin = (int64_t)next_stop(bounds->smin, -1, ends.smin, limit);
	if (bounds->smax > before->smax)
		bounds->smax = (int64_t)next_stop(bounds->smax, 1, ends.smax, limit);
}

void
xdpb_range_widen(struct xdpb_range *range, const struct xdpb_range *before, int64_t limit)
{
	uint64_t lost = range->unknown & ~before->unknown;
	bool bounds_grew = memcmp(&range->wide, &before->wide, sizeof(range->wide)) != 0;

	widen_bounds(&range->wide, &before->wide, 64, limit);
	widen_bounds(&range->low, &before->low, 32, limit);
	/* Keep only the alignment; settling finds the high bits again from the bounds. */
	if (lost != 0 || bounds_grew) {
		range->unknown |= -range->unknown;
		range->ones &= ~range->unknown;
	}
	xdpb_range_settle(range);
}

static bool
assume_less(struct xdpb_bounds *left, struct xdpb_bounds *right, bool is_signed, int gap)
{
	if (is_signed) {
		if ((__int128)left->smin + gap > right->smax)
			return false;
		left->smax = RTE_MIN(left->smax, right->smax - gap);
		right->smin = RTE_MAX(right->smin, left->smin + gap);
	} else {
		if ((__int128)left->umin + gap > right->umax)
			return false;
		left->umax = RTE_MIN(left->umax, right->umax - (uint64_t)gap);
		right->umin = RTE_MAX(right->umin, left->umin + (uint64_t)gap);
	}
	return true;
}

static bool
assume_other_than(struct xdpb_bounds *bounds, const struct xdpb_bounds *excluded)
{
	if (excluded->umin != excluded->umax)
		return true;
	if (bounds->umin == bounds->umax || bounds->smin == bounds->smax)
		return bounds->umin != excluded->umin || bounds->umax != excluded->umin;
	bounds->umin += bounds->umin == excluded->umin;
	bounds->umax -= bounds->umax == excluded->umin;
	bounds->smin += bounds->smin == excluded->smin;
	bounds->smax -= bounds->smax == excluded->smin;
	return true;
}

static bool
assume_common_bit(struct xdpb_range *left, struct xdpb_range *right, uint64_t all)
{
	uint64_t possible = (left->ones | left->unknown) & (right->ones | right->unknown) & all;

	if (possible == 0)
		return false;
	if ((possible & (possible - 1)) != 0)
		return true;
	return meet_bits(left, possible, ~possible) && meet_bits(right, possible, ~possible);
}

bool
xdpb_range_assume(unsigned int condition, unsigned int width, struct xdpb_range *left,
                  struct xdpb_range *right)
{
	struct xdpb_bounds *a = width == 64 ? &left->wide : &left->low;
	struct xdpb_bounds *b = width == 64 ? &right->wide : &right->low;
	uint64_t all = xdpb_low_bits(width);
	bool is_signed = xdpb_condition_is_signed(condition);
	bool possible;

	switch (condition) {
	case BPF_JEQ:
		return xdpb_range_meet(left, right, width) && xdpb_range_meet(right, left, width);
	case BPF_JNE:
		possible = assume_other_than(a, b) && assume_other_than(b, a);
		break;
	case BPF_JSET:
		possible = assume_common_bit(left, right, all);
		break;
	case XDPB_OP_JCLEAR:
		possible = meet_bits(left, 0, ~(right->ones & all)) &&
		           meet_bits(right, 0, ~(left->ones & all));
		break;
	case BPF_JLT:
	case BPF_JSLT:
		possible = assume_less(a, b, is_signed, 1);
		break;
	case BPF_JLE:
	case BPF_JSLE:
		possible = assume_less(a, b, is_signed, 0);
		break;
	default:
		possible =
			assume_less(b, a, is_signed, condition == BPF_JGT || condition == BPF_JSGT);
	}
	return possible && xdpb_range_settle(left) && xdpb_range_settle(right);
}
