/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/formula.h"

#include <string.h>

#include <rte_common.h>

/* In a mix of kinds, the range is an offset on one path and a number on another. */
static bool
can_have_formula(const struct xdpb_value *value)
{
	return value->kinds == XDPB_KIND_NUMBER || value->kinds == XDPB_KIND_PACKET ||
	       value->kinds == XDPB_KIND_VALUE || value->kinds == XDPB_KIND_STACK;
}

static bool
fits_32_bits(__int128 number)
{
	return number >= INT32_MIN && number <= INT32_MAX;
}

/* A constant has a formula without unknowns. */
static bool
find_formula(const struct xdpb_value *value, struct xdpb_formula *formula)
{
	if (!can_have_formula(value))
		return false;
	if (xdpb_range_is_constant(&value->range) && fits_32_bits(value->range.wide.smin)) {
		*formula = (struct xdpb_formula){.base = (int32_t)value->range.wide.smin};
		return true;
	}
	*formula = value->formula;
	return xdpb_value_has_formula(value);
}

void
xdpb_formula_name(struct xdpb_value *value, uint32_t *last_id)
{
	const struct xdpb_bounds *bounds = &value->range.wide;

	if (!xdpb_value_has_formula(value) && can_have_formula(value) &&
	    bounds->smin != bounds->smax && bounds->smin >= INT32_MIN && bounds->smax <= UINT32_MAX)
		value->formula = (struct xdpb_formula){.terms = {{++*last_id, 1}}};
}

static bool
multiply(struct xdpb_formula *formula, int64_t by)
{
	int32_t *numbers[] = {&formula->terms[0].factor, &formula->terms[1].factor, &formula->base};

	for (size_t i = 0; i < RTE_DIM(numbers); i++)
		if (__builtin_mul_overflow(*numbers[i], by, numbers[i]))
			return false;
	return by != 0;
}

static bool
add(struct xdpb_formula *sum, struct xdpb_formula other)
{
	if (sum->terms[0].id < other.terms[0].id) {
		struct xdpb_formula later = other;

		other = *sum;
		*sum = later;
	}
	if (__builtin_add_overflow(sum->base, other.base, &sum->base))
		return false;
	if (other.terms[0].id == 0)
		return true;
	if (sum->terms[1].id != 0 || other.terms[1].id != 0)
		return false;
	if (sum->terms[0].id != other.terms[0].id) {
		sum->terms[1] = other.terms[0];
		return true;
	}
	return !__builtin_add_overflow(sum->terms[0].factor, other.terms[0].factor,
	                               &sum->terms[0].factor) &&
	       sum->terms[0].factor != 0;
}

/* A formula holds of whole numbers, so it ends where the machine's result may differ from theirs.
 */
static bool
may_wrap(__int128 one_end, __int128 other_end, unsigned int width)
{
	return RTE_MIN(one_end, other_end) < (width == 64 ? INT64_MIN : 0) ||
	       RTE_MAX(one_end, other_end) > (width == 64 ? INT64_MAX : UINT32_MAX);
}

void
xdpb_formula_compute(struct xdpb_value *result, unsigned int op, unsigned int width,
                     const struct xdpb_value *left, const struct xdpb_value *right)
{
	const struct xdpb_bounds *x = &left->range.wide;
	const struct xdpb_bounds *y = &right->range.wide;
	bool of_numbers = xdpb_value_is_number(left) && xdpb_value_is_number(right);
	bool moves_pointer =
		width == 64 && ((xdpb_value_is_number(right) && result->kinds == left->kinds) ||
	                        (xdpb_value_is_number(left) && op == BPF_ADD));
	struct xdpb_formula a;
	struct xdpb_formula b;
	bool found = false;

	if (!(of_numbers || moves_pointer) || !find_formula(left, &a) || !find_formula(right, &b))
		return;
	if (op == BPF_ADD) {
		found = !may_wrap((__int128)x->smin + y->smin, (__int128)x->smax + y->smax,
		                  width) &&
		        add(&a, b);
	} else if (op == BPF_SUB) {
		found = !may_wrap((__int128)x->smin - y->smax, (__int128)x->smax - y->smin,
		                  width) &&
		        multiply(&b, -1) && add(&a, b);
	} else if (of_numbers && b.terms[0].id == 0 &&
	           (op == BPF_MUL || (op == BPF_LSH && (uint32_t)b.base < 32))) {
		int64_t by = op == BPF_MUL ? b.base : INT64_C(1) << b.base;

		found = !may_wrap((__int128)x->smin * by, (__int128)x->smax * by, width) &&
		        multiply(&a, by);
	}
	if (found && a.terms[0].id != 0)
		result->formula = a;
}

bool
xdpb_formula_distance(const struct xdpb_value *from, const struct xdpb_value *to, int64_t *distance)
{
	*distance = (int64_t)to->formula.base - from->formula.base;
	return xdpb_value_has_formula(from) &&
	       memcmp(from->formula.terms, to->formula.terms, sizeof(to->formula.terms)) == 0;
}

static __int128
divide_down(__int128 number, int64_t by)
{
	return number / by - (number % by != 0 && (number < 0) != (by < 0));
}

bool
xdpb_formula_narrow(struct xdpb_value *value, const struct xdpb_value *known)
{
	const struct xdpb_formula *from = &known->formula;
	const struct xdpb_formula *to = &value->formula;

	if (from->terms[0].id == 0 || from->terms[0].id != to->terms[0].id ||
	    from->terms[1].id != 0 || to->terms[1].id != 0)
		return true;

	/* The unknown's bounds, and from those the value's. */
	int64_t factor = from->terms[0].factor;
	__int128 lowest = (__int128)known->range.wide.smin - from->base;
	__int128 highest = (__int128)known->range.wide.smax - from->base;
	__int128 least = -divide_down(-(factor > 0 ? lowest : highest), factor);
	__int128 most = divide_down(factor > 0 ? highest : lowest, factor);
	factor = to->terms[0].factor;

	struct xdpb_range range = value->range;
	__int128 min = RTE_MAX((factor > 0 ? least : most) * factor + to->base, range.wide.smin);
	__int128 max = RTE_MIN((factor > 0 ? most : least) * factor + to->base, range.wide.smax);
	if (min > max)
		return false;
	if (min == range.wide.smin && max == range.wide.smax)
		return true;
	range.wide.smin = (int64_t)min;
	range.wide.smax = (int64_t)max;
	if (!xdpb_range_settle(&range))
		return false;
	value->range = range;
	if (value->kinds == XDPB_KIND_STACK && fits_32_bits(min) && fits_32_bits(max)) {
		value->stack_min = RTE_MAX(value->stack_min, (int32_t)min);
		value->stack_max = RTE_MIN(value->stack_max, (int32_t)max);
	}
	return true;
}

bool
xdpb_formula_fit(struct xdpb_formula_fit *fit, struct xdpb_value *value,
                 const struct xdpb_value *other)
{
	struct xdpb_formula a = value->formula;
	struct xdpb_formula b;

	if (value->kinds != other->kinds || (a.terms[0].id == 0 && !find_formula(value, &a)) ||
	    !find_formula(other, &b) || a.terms[1].id != 0 || b.terms[1].id != 0)
		return false;

	int64_t distance = (int64_t)b.base - a.base;
	*fit = (struct xdpb_formula_fit){value, a.terms[0].id != 0 ? a : b, a.terms[0].id,
	                                 b.terms[0].id, 0};
	/* Between two constants, the unknown is 0 on this side and 1 on the other. */
	if (fit->old_id == 0 && fit->other_id == 0) {
		fit->formula = (struct xdpb_formula){{{0, (int32_t)distance}}, a.base};
		return distance != 0 && fits_32_bits(distance);
	}

	int64_t factor = fit->formula.terms[0].factor;
	fit->shift = distance / factor;
	return distance % factor == 0 && (fit->other_id == 0 || b.terms[0].factor == factor);
}

/* Values share an unknown only if each side gives it in one way for them all. */
bool
xdpb_formula_join(const struct xdpb_formula_fit *fits, uint32_t count, uint32_t *last_id)
{
	bool changed = false;

	for (uint32_t i = 0; i < count; i++) {
		const struct xdpb_formula_fit *fit = &fits[i];
		bool is_taken = fit->old_id == 0;
		uint32_t id = 0;

		for (uint32_t j = 0; j < i && id == 0; j++) {
			if (fits[j].old_id != fit->old_id)
				continue;
			is_taken = true;
			if (fits[j].other_id == fit->other_id && fits[j].shift == fit->shift)
				id = fits[j].value->formula.terms[0].id;
		}
		if (id == 0)
			id = is_taken ? ++*last_id : fit->old_id;
		fit->value->formula = fit->formula;
		fit->value->formula.terms[0].id = id;
		changed |= id != fit->old_id;
	}
	return changed;
}
