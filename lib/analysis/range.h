/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is known of a 64-bit number: intervals of the whole and of its low half, single bits, and
 * the steps in which the low half moves.
 */
#ifndef XDPB_ANALYSIS_RANGE_H
#define XDPB_ANALYSIS_RANGE_H

#include <stdbool.h>
#include <stdint.h>

struct xdpb_bounds {
	uint64_t umin;
	uint64_t umax;
	int64_t smin;
	int64_t smax;
};

/*
 * The low half, as a signed number, is `remainder` plus a multiple of `step`. It lets a loop that
 * counts in such steps end at a test for equality. Both are 0 if nothing is known.
 */
struct xdpb_stride {
	uint32_t step;
	uint32_t remainder;
};

/* A number lies in the range if it fits every part. */
struct xdpb_range {
	struct xdpb_bounds wide;
	struct xdpb_bounds low;
	uint64_t ones;    /* bits known to be set */
	uint64_t unknown; /* the remaining bits are known to be clear */
	struct xdpb_stride stride;
};

static inline bool
xdpb_range_is_constant(const struct xdpb_range *range)
{
	return range->unknown == 0;
}

struct xdpb_range xdpb_range_constant(uint64_t number);
struct xdpb_range xdpb_range_between(int64_t min, int64_t max);
struct xdpb_range xdpb_range_from_bits(uint64_t ones, uint64_t unknown);
/* Any number of `width` bits. */
struct xdpb_range xdpb_range_any(unsigned int width);
struct xdpb_bounds xdpb_bounds_any(unsigned int width);

/* Lets the parts tighten each other. False if no number fits. */
bool xdpb_range_settle(struct xdpb_range *range);

/* Narrows `range` to `other`, in the low `width` bits (32 or 64). False if no number fits. */
bool xdpb_range_meet(struct xdpb_range *range, const struct xdpb_range *other, unsigned int width);

/* Grows `range` to hold `other`. True if it had to. */
bool xdpb_range_join(struct xdpb_range *range, const struct xdpb_range *other);

/* Moves the bounds that have grown since `before` on to `limit`, or to the next round number. */
void xdpb_range_widen(struct xdpb_range *range, const struct xdpb_range *before, int64_t limit);

/* Narrows both to where a BPF_J* condition holds. False if it cannot. */
bool xdpb_range_assume(unsigned int condition, unsigned int width, struct xdpb_range *left,
                       struct xdpb_range *right);

/*
 * The result of a binary BPF operation of `width` bits. `is_signed` selects the signed forms of
 * division and remainder.
 */
struct xdpb_range xdpb_range_compute(unsigned int op, bool is_signed, unsigned int width,
                                     const struct xdpb_range *left, const struct xdpb_range *right);

/* These keep the low `width` bits (8, 16, 32 or 64). */
struct xdpb_range xdpb_range_truncate(const struct xdpb_range *range, unsigned int width);
struct xdpb_range xdpb_range_sign_extend(const struct xdpb_range *range, unsigned int width);
struct xdpb_range xdpb_range_swap(const struct xdpb_range *range, unsigned int width);

/* A field of `width` bits, `shift` bits up in a little-endian word. */
struct xdpb_range xdpb_range_extract(const struct xdpb_range *word, unsigned int shift,
                                     unsigned int width);
struct xdpb_range xdpb_range_insert(const struct xdpb_range *word, unsigned int shift,
                                    unsigned int width, const struct xdpb_range *field);

#endif
