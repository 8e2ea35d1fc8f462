/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/stride.h"

#include <stdlib.h>

#include <rte_common.h>

/* `start` plus any multiple of `step`. So a constant has the step 0, and any number the step 1. */
struct series {
	int64_t start;
	int64_t step;
};

static struct series
series_of(const struct xdpb_range *range)
{
	if (range->low.smin == range->low.smax)
		return (struct series){range->low.smin, 0};
	return (struct series){range->stride.remainder, RTE_MAX(range->stride.step, 1)};
}

static int64_t
common_divisor(int64_t a, int64_t b)
{
	while (b != 0) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* From 0 to step - 1, whatever the sign. */
static int64_t
modulo(int64_t number, int64_t step)
{
	return (number % step + step) % step;
}

/* Steps divide the distance between two numbers of 32 bits, so they fit in as many. */
static struct xdpb_stride
stride_of(int64_t start, int64_t step)
{
	if (step <= 1)
		return (struct xdpb_stride){0};
	return (struct xdpb_stride){(uint32_t)step, (uint32_t)modulo(start, step)};
}

struct xdpb_stride
xdpb_stride_join(const struct xdpb_range *a, const struct xdpb_range *b)
{
	struct series x = series_of(a);
	struct series y = series_of(b);

	if (x.step == 1 || y.step == 1)
		return (struct xdpb_stride){0};
	if (x.step == 0 && y.step == 0 && x.start == y.start)
		return a->stride;
	return stride_of(x.start,
	                 common_divisor(common_divisor(x.step, y.step), llabs(x.start - y.start)));
}

struct xdpb_stride
xdpb_stride_add(const struct xdpb_range *a, const struct xdpb_range *b, bool subtracts)
{
	struct series x = series_of(a);
	struct series y = series_of(b);
	int64_t min = subtracts ? a->low.smin - b->low.smax : a->low.smin + b->low.smin;
	int64_t max = subtracts ? a->low.smax - b->low.smin : a->low.smax + b->low.smax;

	/* A number that wraps around falls out of step. */
	if (min < INT32_MIN || max > INT32_MAX)
		return (struct xdpb_stride){0};
	return stride_of(subtracts ? x.start - y.start : x.start + y.start,
	                 common_divisor(x.step, y.step));
}

bool
xdpb_stride_settle(struct xdpb_range *range)
{
	struct xdpb_bounds *low = &range->low;
	const struct xdpb_stride *stride = &range->stride;

	if (stride->step == 0)
		return true;
	low->smin += modulo(stride->remainder - low->smin, stride->step);
	low->smax -= modulo(low->smax - stride->remainder, stride->step);
	return low->smin <= low->smax;
}
