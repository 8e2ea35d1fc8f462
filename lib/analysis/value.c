/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/value.h"

enum {
	/* A value that still grows after this many widenings is given up on. */
	MAX_WIDENINGS = 8,
	/* `bytes_ahead` often shrinks once or twice on entering a loop, and then holds. */
	PATIENT_WIDENINGS = 3,
};

struct xdpb_value
xdpb_value_number(struct xdpb_range range)
{
	return (struct xdpb_value){.range = range, .kinds = XDPB_KIND_NUMBER};
}

struct xdpb_value
xdpb_value_unknown(void)
{
	return xdpb_value_number(xdpb_range_any(64));
}

struct xdpb_value
xdpb_value_unset(void)
{
	struct xdpb_value value = xdpb_value_unknown();

	value.unset = true;
	return value;
}

struct xdpb_value
xdpb_value_pointer(enum xdpb_kind kind, uint64_t size, bool writable)
{
	return (struct xdpb_value){
		.range = xdpb_range_constant(0),
		.bytes_ahead = xdpb_clamp_offset(size),
		.kinds = kind,
		.writable = writable,
		.read_only = !writable,
	};
}

struct xdpb_value
xdpb_value_frame_pointer(unsigned int frame)
{
	struct xdpb_value value = xdpb_value_pointer(XDPB_KIND_STACK, 0, true);

	value.range = xdpb_range_constant(XDPB_STACK_SIZE);
	value.stack_min = XDPB_STACK_SIZE;
	value.stack_max = XDPB_STACK_SIZE;
	value.frames = (uint16_t)(1U << frame);
	return value;
}

struct xdpb_range
xdpb_value_bits(const struct xdpb_value *value)
{
	return xdpb_value_is_number(value) ? value->range : xdpb_range_any(64);
}

/* A bound that leaves int32_t, either way, is `unbounded` for good: the pointer may come back. */
static int32_t
move_offset(int32_t offset, __int128 distance, int32_t unbounded)
{
	__int128 moved = offset + distance;

	return offset == unbounded || moved != (int32_t)moved ? unbounded : (int32_t)moved;
}

void
xdpb_value_advance(struct xdpb_value *value, const struct xdpb_range *distance)
{
	const struct xdpb_bounds *by = &distance->wide;

	value->formula = (struct xdpb_formula){0};
	if (by->umax == 0)
		return;
	value->range = xdpb_range_compute(BPF_ADD, false, 64, &value->range, distance);
	if (value->bytes_ahead != XDPB_NO_BYTES_AHEAD)
		value->bytes_ahead = xdpb_clamp_offset((__int128)value->bytes_ahead - by->smax);
	value->stack_min = move_offset(value->stack_min, by->smin, INT32_MIN);
	value->stack_max = move_offset(value->stack_max, by->smax, INT32_MAX);
	/* Past this, wrapping around could bring the pointer back by any way. */
	if (value->range.wide.smin < INT64_MIN / 2 || value->range.wide.smax > INT64_MAX / 2 ||
	    by->smin < INT64_MIN / 2 || by->smax > INT64_MAX / 2) {
		value->bytes_ahead = XDPB_NO_BYTES_AHEAD;
		value->stack_min = INT32_MIN;
		value->stack_max = INT32_MAX;
	}
	xdpb_value_revoke(
		value, XDPB_KIND_NULL | XDPB_KIND_PACKET_END | XDPB_KIND_MAP | XDPB_KIND_CALLBACK,
		0);
}

void
xdpb_value_revoke(struct xdpb_value *value, unsigned int kinds, unsigned int frames)
{
	if ((value->kinds & kinds) == 0 && (value->frames & frames) == 0)
		return;

	value->frames &= (uint16_t)~frames;
	if (value->frames == 0)
		kinds |= XDPB_KIND_STACK;
	value->kinds = (uint16_t)((value->kinds & ~kinds) | XDPB_KIND_NUMBER);
	value->range = xdpb_range_any(64);
	value->link = (struct xdpb_link){0};
	value->formula = (struct xdpb_formula){0};
	if (!xdpb_value_may_point(value)) {
		bool blurred = value->blurred;

		*value = xdpb_value_unknown();
		value->blurred = blurred;
	}
}

static bool
join_pointer_parts(struct xdpb_value *value, const struct xdpb_value *other, bool give_up)
{
	struct xdpb_value before = *value;

	if (other->kinds & XDPB_KINDS_MEMORY) {
		if (!(value->kinds & XDPB_KINDS_MEMORY))
			value->bytes_ahead = other->bytes_ahead;
		else if (other->bytes_ahead < value->bytes_ahead)
			value->bytes_ahead = give_up ? XDPB_NO_BYTES_AHEAD : other->bytes_ahead;
		value->writable |= other->writable;
		value->read_only |= other->read_only;
		value->expired |= other->expired;
	}
	if (other->kinds & XDPB_KIND_STACK) {
		bool first = !(value->kinds & XDPB_KIND_STACK);

		if (first || other->stack_min < value->stack_min)
			value->stack_min = give_up && !first ? INT32_MIN : other->stack_min;
		if (first || other->stack_max > value->stack_max)
			value->stack_max = give_up && !first ? INT32_MAX : other->stack_max;
		value->frames |= other->frames;
	}
	if (other->kinds & XDPB_KIND_CALLBACK) {
		bool differs =
			(value->kinds & XDPB_KIND_CALLBACK) && value->callback != other->callback;

		value->callback = differs ? XDPB_ANY_CALLBACK : other->callback;
	}
	value->maps |= other->maps;
	value->inner_maps |= other->inner_maps;

	return value->bytes_ahead != before.bytes_ahead || value->writable != before.writable ||
	       value->read_only != before.read_only || value->expired != before.expired ||
	       value->stack_min != before.stack_min || value->stack_max != before.stack_max ||
	       value->frames != before.frames || value->callback != before.callback ||
	       value->maps != before.maps || value->inner_maps != before.inner_maps;
}

static bool
join_range(struct xdpb_value *value, const struct xdpb_value *other, bool widen)
{
	struct xdpb_range before = value->range;

	if (!xdpb_range_join(&value->range, &other->range))
		return false;
	if (widen && value->widenings >= MAX_WIDENINGS)
		value->range = xdpb_range_any(64);
	else if (widen)
		xdpb_range_widen(&value->range, &before, other->limit);
	return true;
}

/* Whether anything that decides a branch differs. */
static bool
differs(const struct xdpb_value *a, const struct xdpb_value *b)
{
	struct xdpb_range range = b->range;

	return a->kinds != b->kinds || a->maps != b->maps || xdpb_range_join(&range, &a->range);
}

bool
xdpb_value_join(struct xdpb_value *value, const struct xdpb_value *other, bool widen)
{
	unsigned int kinds = value->kinds;
	bool blurred = value->blurred || other->blurred || differs(value, other);
	bool unset = value->unset && other->unset;
	bool grew = false;

	/* A zero beside a pointer is its NULL, which must not cost the pointer its offset. */
	if (xdpb_value_is_zero(other) && xdpb_value_may_point(value)) {
		kinds |= XDPB_KIND_NULL;
	} else {
		if (xdpb_value_is_zero(value) && xdpb_value_may_point(other)) {
			kinds = XDPB_KIND_NULL;
			value->range = other->range;
		}
		grew = join_range(value, other, widen);
		grew |= join_pointer_parts(value, other,
		                           widen && value->widenings >= PATIENT_WIDENINGS);
		kinds |= other->kinds;
	}
	grew |= kinds != value->kinds;
	if (grew && widen && value->widenings < MAX_WIDENINGS)
		value->widenings++;
	if (!widen && other->limit != 0)
		value->limit = other->limit;

	bool changed = grew || unset != value->unset || (blurred || grew) != value->blurred;
	value->kinds = (uint16_t)kinds;
	value->formula = (struct xdpb_formula){0};
	value->unset = unset;
	value->blurred = blurred || grew;
	return changed;
}
