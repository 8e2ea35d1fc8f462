/* SPDX-License-Identifier: BSD-3-Clause */
/* BPF arithmetic on ranges. */

#include <rte_common.h>

#include "analysis/isa.h"
#include "analysis/range.h"
#include "analysis/stride.h"

/* A range seen at one width. */
struct view {
	struct xdpb_bounds bounds;
	uint64_t ones;
	uint64_t unknown;
	unsigned int width;
};

static struct view
view_of(const struct xdpb_range *range, unsigned int width)
{
	uint64_t all = xdpb_low_bits(width);

	return (struct view){width == 64 ? range->wide : range->low, range->ones & all,
	                     range->unknown & all, width};
}

/* These take an exact interval, which survives wrapping only if both ends wrap alike. */
static void
wrap_unsigned(struct view *out, __int128 min, __int128 max)
{
	if (min >> out->width == max >> out->width) {
		out->bounds.umin = (uint64_t)min & xdpb_low_bits(out->width);
		out->bounds.umax = (uint64_t)max & xdpb_low_bits(out->width);
	}
}

static void
wrap_signed(struct view *out, __int128 min, __int128 max)
{
	__int128 bias = (__int128)1 << (out->width - 1);

	if ((min + bias) >> out->width == (max + bias) >> out->width) {
		out->bounds.smin = xdpb_sign_extend((uint64_t)min, out->width);
		out->bounds.smax = xdpb_sign_extend((uint64_t)max, out->width);
	}
}

/* A carry is known wherever the smallest and the largest sum agree on it. */
static void
add_bits(struct view *out, const struct view *a, uint64_t ones, uint64_t unknown, int carry)
{
	uint64_t smallest = a->ones + ones + (uint64_t)carry;
	uint64_t largest = smallest + a->unknown + unknown;

	out->unknown = (smallest ^ largest) | a->unknown | unknown;
	out->ones = smallest;
}

static void
add(struct view *out, const struct view *a, const struct view *b)
{
	const struct xdpb_bounds *x = &a->bounds;
	const struct xdpb_bounds *y = &b->bounds;

	wrap_unsigned(out, (__int128)x->umin + y->umin, (__int128)x->umax + y->umax);
	wrap_signed(out, (__int128)x->smin + y->smin, (__int128)x->smax + y->smax);
	add_bits(out, a, b->ones, b->unknown, 0);
}

static void
subtract(struct view *out, const struct view *a, const struct view *b)
{
	const struct xdpb_bounds *x = &a->bounds;
	const struct xdpb_bounds *y = &b->bounds;

	wrap_unsigned(out, (__int128)x->umin - y->umax, (__int128)x->umax - y->umin);
	wrap_signed(out, (__int128)x->smin - y->smax, (__int128)x->smax - y->smin);
	add_bits(out, a, ~(b->ones | b->unknown), b->unknown, 1);
}

static unsigned int
trailing_zeroes(const struct view *view)
{
	uint64_t possible = view->ones | view->unknown;

	return possible != 0 ? (unsigned int)__builtin_ctzll(possible) : 64;
}

static void
multiply(struct view *out, const struct view *a, const struct view *b)
{
	const struct xdpb_bounds *x = &a->bounds;
	const struct xdpb_bounds *y = &b->bounds;
	__int128 corners[] = {(__int128)x->smin * y->smin, (__int128)x->smin * y->smax,
	                      (__int128)x->smax * y->smin, (__int128)x->smax * y->smax};
	uint64_t largest;

	wrap_signed(out, RTE_MIN(RTE_MIN(corners[0], corners[1]), RTE_MIN(corners[2], corners[3])),
	            RTE_MAX(RTE_MAX(corners[0], corners[1]), RTE_MAX(corners[2], corners[3])));
	if (!__builtin_mul_overflow(x->umax, y->umax, &largest))
		wrap_unsigned(out, (__int128)x->umin * y->umin, largest);
	out->unknown = ~xdpb_low_bits(trailing_zeroes(a) + trailing_zeroes(b));
}

static void
divide(struct view *out, bool remainder, const struct xdpb_bounds *x, const struct xdpb_bounds *y)
{
	/* x / 0 is 0, and x % 0 is x. */
	if (!remainder)
		wrap_unsigned(out, y->umin != 0 ? x->umin / y->umax : 0,
		              x->umax / RTE_MAX(y->umin, 1));
	else if (x->umax < y->umin)
		out->bounds = *x;
	else
		wrap_unsigned(out, 0, y->umin != 0 ? RTE_MIN(x->umax, y->umax - 1) : x->umax);
}

static void
shift(struct view *out, unsigned int op, const struct view *a, const struct view *b)
{
	const struct xdpb_bounds *x = &a->bounds;
	unsigned int last = a->width - 1;
	unsigned int least = (unsigned int)b->ones & last;
	unsigned int most = (unsigned int)(b->ones | b->unknown) & last;

	if (b->bounds.umax <= last) {
		least = (unsigned int)b->bounds.umin;
		most = (unsigned int)b->bounds.umax;
	}
	if (op == BPF_LSH) {
		wrap_unsigned(out, (__int128)x->umin << least, (__int128)x->umax << most);
		out->unknown = ~xdpb_low_bits(trailing_zeroes(a) + least);
		if (least == most) {
			__int128 factor = (__int128)1 << least;

			wrap_signed(out, x->smin * factor, x->smax * factor);
			out->ones = a->ones << least;
			out->unknown = a->unknown << least;
		}
	} else if (op == BPF_RSH) {
		wrap_unsigned(out, x->umin >> most, x->umax >> least);
		if (least == most) {
			out->ones = a->ones >> least;
			out->unknown = a->unknown >> least;
		}
	} else {
		wrap_signed(out, RTE_MIN(x->smin >> least, x->smin >> most),
		            RTE_MAX(x->smax >> least, x->smax >> most));
		if (least == most) {
			out->ones = (uint64_t)(xdpb_sign_extend(a->ones, a->width) >> least);
			out->unknown = (uint64_t)(xdpb_sign_extend(a->unknown, a->width) >> least);
		}
	}
}

static void
combine_bits(struct view *out, unsigned int op, const struct view *a, const struct view *b)
{
	if (op == BPF_AND) {
		out->ones = a->ones & b->ones;
		out->unknown = (a->ones | a->unknown) & (b->ones | b->unknown) & ~out->ones;
		out->bounds.umax = RTE_MIN(a->bounds.umax, b->bounds.umax);
	} else if (op == BPF_OR) {
		out->ones = a->ones | b->ones;
		out->unknown = (a->unknown | b->unknown) & ~out->ones;
		out->bounds.umin = RTE_MAX(a->bounds.umin, b->bounds.umin);
	} else {
		out->ones = a->ones ^ b->ones;
		out->unknown = a->unknown | b->unknown;
	}
}

static uint64_t
divide_constants(bool remainder, bool is_signed, unsigned int width, uint64_t a, uint64_t b)
{
	__int128 x = is_signed ? (__int128)xdpb_sign_extend(a, width) : (__int128)a;
	__int128 y = is_signed ? (__int128)xdpb_sign_extend(b, width) : (__int128)b;

	if (y == 0)
		return remainder ? a : 0;
	return (uint64_t)(remainder ? x % y : x / y);
}

static struct view
compute_view(unsigned int op, bool is_signed, const struct view *a, const struct view *b)
{
	struct view out = {xdpb_bounds_any(a->width), 0, UINT64_MAX, a->width};
	bool constants = (a->unknown | b->unknown) == 0;

	if (op == BPF_ADD) {
		add(&out, a, b);
	} else if (op == BPF_SUB) {
		subtract(&out, a, b);
	} else if (op == BPF_MUL) {
		multiply(&out, a, b);
	} else if (op == BPF_LSH || op == BPF_RSH || op == BPF_ARSH) {
		shift(&out, op, a, b);
	} else if (op != BPF_DIV && op != BPF_MOD) {
		combine_bits(&out, op, a, b);
	} else if (constants) {
		out.ones = divide_constants(op == BPF_MOD, is_signed, a->width, a->ones, b->ones);
		out.unknown = 0;
	} else if (!is_signed || (a->bounds.smin >= 0 && b->bounds.smin >= 0)) {
		divide(&out, op == BPF_MOD, &a->bounds, &b->bounds);
	}
	out.unknown &= xdpb_low_bits(a->width);
	out.ones &= xdpb_low_bits(a->width) & ~out.unknown;
	return out;
}

struct xdpb_range
xdpb_range_compute(unsigned int op, bool is_signed, unsigned int width,
                   const struct xdpb_range *left, const struct xdpb_range *right)
{
	struct view a = view_of(left, width);
	struct view b = view_of(right, width);
	struct view result = compute_view(op, is_signed, &a, &b);

	if (result.unknown == 0)
		return xdpb_range_constant(result.ones);

	struct xdpb_range range = xdpb_range_any(64);
	range.ones = result.ones;
	range.unknown = result.unknown;
	if (op == BPF_ADD || op == BPF_SUB)
		range.stride = xdpb_stride_add(left, right, op == BPF_SUB);
	if (width == 32) {
		range.low = result.bounds;
	} else {
		range.wide = result.bounds;
		/* In these, the low half of the result depends only on the low halves. */
		if (op == BPF_ADD || op == BPF_SUB || op == BPF_MUL || op == BPF_AND) {
			a = view_of(left, 32);
			b = view_of(right, 32);
			range.low = compute_view(op, false, &a, &b).bounds;
		}
	}
	xdpb_range_settle(&range);
	return range;
}

struct xdpb_range
xdpb_range_truncate(const struct xdpb_range *range, unsigned int width)
{
	uint64_t all = xdpb_low_bits(width);

	if (range->wide.umax <= all)
		return *range;

	struct xdpb_range result = xdpb_range_any(64);
	result.ones = range->ones & all;
	result.unknown = range->unknown & all;
	if (range->low.umax <= all) {
		result.low = range->low;
		result.stride = range->stride;
	}
	xdpb_range_settle(&result);
	return result;
}

struct xdpb_range
xdpb_range_sign_extend(const struct xdpb_range *range, unsigned int width)
{
	if (width == 64)
		return *range;

	struct xdpb_range field = xdpb_range_truncate(range, width);
	struct xdpb_bounds limits = xdpb_bounds_any(width);
	struct xdpb_range result = xdpb_range_any(64);
	result.ones = (uint64_t)xdpb_sign_extend(field.ones, width);
	result.unknown = (uint64_t)xdpb_sign_extend(field.unknown, width);
	if (field.low.smin >= limits.smin && field.low.smax <= limits.smax) {
		limits = field.low;
		result.stride = field.stride;
	}
	result.wide.smin = limits.smin;
	result.wide.smax = limits.smax;
	xdpb_range_settle(&result);
	return result;
}

struct xdpb_range
xdpb_range_swap(const struct xdpb_range *range, unsigned int width)
{
	return xdpb_range_from_bits(__builtin_bswap64(range->ones) >> (64 - width),
	                            __builtin_bswap64(range->unknown) >> (64 - width));
}

struct xdpb_range
xdpb_range_extract(const struct xdpb_range *word, unsigned int shift_bits, unsigned int width)
{
	if (shift_bits == 0)
		return xdpb_range_truncate(word, width);

	struct xdpb_range distance = xdpb_range_constant(shift_bits);
	struct xdpb_range field = xdpb_range_compute(BPF_RSH, false, 64, word, &distance);
	return xdpb_range_truncate(&field, width);
}

struct xdpb_range
xdpb_range_insert(const struct xdpb_range *word, unsigned int shift_bits, unsigned int width,
                  const struct xdpb_range *field)
{
	struct xdpb_range cut = xdpb_range_truncate(field, width);
	uint64_t kept = ~(xdpb_low_bits(width) << shift_bits);
	struct xdpb_range result = xdpb_range_any(64);

	result.ones = (word->ones & kept) | cut.ones << shift_bits;
	result.unknown = (word->unknown & kept) | cut.unknown << shift_bits;
	if (shift_bits >= 32) {
		result.low = word->low;
		result.stride = word->stride;
	} else if (shift_bits + width <= 32) {
		result.wide.umin = word->wide.umin & ~xdpb_low_bits(32);
		result.wide.umax = word->wide.umax | xdpb_low_bits(32);
	}
	if (width == 32 && shift_bits == 0) {
		result.low = cut.low;
		result.stride = cut.stride;
	}
	if (shift_bits + width == 64) {
		result.wide.umin = cut.wide.umin << shift_bits;
		result.wide.umax = cut.wide.umax << shift_bits | kept;
	}
	xdpb_range_settle(&result);
	return result;
}
