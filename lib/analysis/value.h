/* SPDX-License-Identifier: BSD-3-Clause */
/* What a register or a stack slot can hold. */
#ifndef XDPB_ANALYSIS_VALUE_H
#define XDPB_ANALYSIS_VALUE_H

#include "analysis/facts.h"
#include "analysis/range.h"

enum {
	XDPB_NO_BYTES_AHEAD = INT32_MIN,
	XDPB_ANY_CALLBACK = UINT32_MAX,
};

/* Values with the same non-zero id are one unknown number, each plus its own `delta`. */
struct xdpb_link {
	uint32_t id;
	int32_t delta;
	bool low_half_only;
};

/*
 * The number or the offset, taken as signed, is `base` plus multiples of up to two unknowns. An id
 * stands for the same whole number throughout a state. The larger comes first, and 0 is none.
 */
struct xdpb_formula {
	struct {
		uint32_t id;
		int32_t factor;
	} terms[2];
	int32_t base;
};

struct xdpb_value {
	/* The number or, for a pointer, its offset in the object. A NULL adds nothing to it. */
	struct xdpb_range range;
	/* The maps, by bit, that a map or a value pointer belongs to; the outer ones of inner maps.
	 */
	uint64_t maps;
	uint64_t inner_maps;
	int64_t limit; /* what it was last compared with: a good guess for where a loop ends */
	struct xdpb_link link;
	struct xdpb_formula formula;
	int32_t bytes_ahead; /* known to exist from the pointer on */
	/* The offsets as a stack pointer alone, so that a write through it disturbs little else. */
	int32_t stack_min;
	int32_t stack_max;
	uint32_t callback;
	uint16_t kinds;  /* enum xdpb_kind: more than one after a join */
	uint16_t frames; /* by bit, for XDPB_KIND_STACK */
	uint8_t widenings;
	bool unset;     /* never written, on any path */
	bool writable;  /* on some path */
	bool read_only; /* on some path */
	bool expired;   /* borrowed memory that may be gone */
	bool blurred; /* a join has cost precision that the kernel, walking each path, would keep */
};

static inline bool
xdpb_value_is_number(const struct xdpb_value *value)
{
	return value->kinds == XDPB_KIND_NUMBER;
}

static inline bool
xdpb_value_is_zero(const struct xdpb_value *value)
{
	return xdpb_value_is_number(value) && value->range.wide.umax == 0;
}

static inline bool
xdpb_value_may_point(const struct xdpb_value *value)
{
	return (value->kinds & ~(XDPB_KIND_NUMBER | XDPB_KIND_NULL)) != 0;
}

static inline bool
xdpb_value_has_formula(const struct xdpb_value *value)
{
	return value->formula.terms[0].id != 0;
}

struct xdpb_value xdpb_value_number(struct xdpb_range range);
struct xdpb_value xdpb_value_unknown(void);
struct xdpb_value xdpb_value_unset(void);
/* The start of something with `size` known bytes. */
struct xdpb_value xdpb_value_pointer(enum xdpb_kind kind, uint64_t size, bool writable);
struct xdpb_value xdpb_value_frame_pointer(unsigned int frame);

/* The range of the value's bits, for arithmetic that does not keep pointers. */
struct xdpb_range xdpb_value_bits(const struct xdpb_value *value);

/* Adds a number to a pointer. It loses its formula; the link is the caller's to keep or drop. */
void xdpb_value_advance(struct xdpb_value *value, const struct xdpb_range *distance);

/* Pointers of these kinds, or into these frames, become plain numbers. */
void xdpb_value_revoke(struct xdpb_value *value, unsigned int kinds, unsigned int frames);

/* Grows `value` to hold `other`, with its link but no formula. True if it had to. */
bool xdpb_value_join(struct xdpb_value *value, const struct xdpb_value *other, bool widen);

static inline int32_t
xdpb_clamp_offset(__int128 offset)
{
	if (offset < INT32_MIN)
		return INT32_MIN;
	return offset > INT32_MAX ? INT32_MAX : (int32_t)offset;
}

#endif
