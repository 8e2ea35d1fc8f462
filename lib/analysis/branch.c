/* SPDX-License-Identifier: BSD-3-Clause */
/* What each outcome of a conditional jump teaches. */

#include <rte_common.h>

#include "analysis/formula.h"
#include "analysis/step.h"

static bool
linked(const struct xdpb_value *a, const struct xdpb_value *b)
{
	return a->link.id != 0 && a->link.id == b->link.id;
}

static bool
linked_whole(const struct xdpb_value *a, const struct xdpb_value *b)
{
	return a == b || (linked(a, b) && !a->link.low_half_only && !b->link.low_half_only);
}

static bool
same_bits(const struct xdpb_value *a, const struct xdpb_value *b)
{
	return linked_whole(a, b) && a->link.delta == b->link.delta;
}

static bool
learn_range(struct xdpb_state *state, struct xdpb_value *number, const struct xdpb_range *range,
            int64_t limit)
{
	if (!xdpb_range_meet(&number->range, range, 64))
		return false;
	number->limit = limit;

	for (uint32_t i = 0; number->link.id != 0 && i < state->count; i++) {
		struct xdpb_value *other = &state->cells[i].value;

		if (other == number || !linked(other, number) || !xdpb_value_is_number(other))
			continue;

		unsigned int width = linked_whole(other, number) ? 64 : 32;
		uint64_t distance = (uint64_t)((int64_t)other->link.delta - number->link.delta);
		struct xdpb_range by = xdpb_range_constant(distance);
		struct xdpb_range expected =
			xdpb_range_compute(BPF_ADD, false, width, &number->range, &by);
		if (!xdpb_range_meet(&other->range, &expected, width))
			return false;
		other->limit = (int64_t)((uint64_t)limit + distance);
	}
	return xdpb_state_narrow(state, number);
}

/* Where a counter that is compared with `other` is likely to stop. */
static int64_t
limit_of(const struct xdpb_range *other, unsigned int condition, unsigned int width)
{
	const struct xdpb_bounds *bounds = width == 64 ? &other->wide : &other->low;
	bool counts_down = condition == BPF_JGT || condition == BPF_JGE || condition == BPF_JSGT ||
	                   condition == BPF_JSGE;

	return counts_down ? bounds->smin : bounds->smax;
}

static bool
assume_numbers(struct xdpb_state *state, unsigned int condition, unsigned int width,
               struct xdpb_value *left, struct xdpb_value *right)
{
	struct xdpb_range a = left->range;
	struct xdpb_range b = right->range;
	int64_t left_limit = limit_of(&b, condition, width);
	int64_t right_limit = limit_of(&a, xdpb_condition_mirror(condition), width);

	return xdpb_range_assume(condition, width, &a, &b) &&
	       learn_range(state, left, &a, left_limit) &&
	       learn_range(state, right, &b, right_limit);
}

void
xdpb_learn_not_null(struct xdpb_state *state, struct xdpb_value *pointer)
{
	for (uint32_t i = 0; i < state->count; i++)
		if (same_bits(&state->cells[i].value, pointer))
			state->cells[i].value.kinds &= (uint16_t)~XDPB_KIND_NULL;
}

/* Whether the pointer is so near its object that its address cannot have wrapped around. */
static bool
is_near(const struct xdpb_value *pointer)
{
	return pointer->range.wide.smin >= INT32_MIN && pointer->range.wide.smax <= INT64_MAX / 2;
}

static bool
assume_null(struct xdpb_state *state, const struct xdpb_value *pointer)
{
	struct xdpb_value tested = *pointer;

	if (!(tested.kinds & (XDPB_KIND_NULL | XDPB_KIND_NUMBER)) && is_near(&tested) &&
	    tested.range.wide.smin >= 0)
		return false;

	for (uint32_t i = 0; i < state->count; i++) {
		struct xdpb_value *value = &state->cells[i].value;

		if (i != BPF_REG_10 && (value == pointer || same_bits(value, &tested))) {
			*value = xdpb_value_number(xdpb_range_constant(0));
			value->link = tested.link;
		}
	}
	return true;
}

void
xdpb_learn_bytes_ahead(struct xdpb_state *state, struct xdpb_value *pointer, int64_t bytes_ahead)
{
	/* The least that the packet, or its metadata, now holds. */
	int64_t length = pointer->range.wide.smin + bytes_ahead;

	for (uint32_t i = 0; i < state->count; i++) {
		struct xdpb_value *other = &state->cells[i].value;

		if ((other->kinds & ~XDPB_KIND_NULL) != pointer->kinds || !is_near(other))
			continue;

		int64_t learnt = length - other->range.wide.smax;
		int64_t distance;
		if (linked_whole(other, pointer) && other->kinds == pointer->kinds)
			learnt = RTE_MAX(learnt,
			                 bytes_ahead + pointer->link.delta - other->link.delta);
		if (xdpb_formula_distance(pointer, other, &distance))
			learnt = RTE_MAX(learnt, bytes_ahead - distance);
		if (learnt <= other->bytes_ahead)
			continue;
		other->bytes_ahead = xdpb_clamp_offset(learnt);

		/* No segment is longer than this, which keeps offsets in loops from running off. */
		struct xdpb_range offsets = other->range;
		offsets.wide.smax = RTE_MIN(offsets.wide.smax, UINT16_MAX - learnt);
		if (xdpb_range_settle(&offsets))
			other->range = offsets;
	}
	if (pointer->kinds != XDPB_KIND_PACKET)
		return;

	struct xdpb_value *tested = xdpb_state_fixed(state, XDPB_PLACE_TESTED);
	*tested = *pointer;
	tested->link = (struct xdpb_link){0};
	xdpb_state_narrow(state, tested);
}

void
xdpb_recall_bytes_ahead(struct xdpb_state *state, struct xdpb_value *pointer)
{
	const struct xdpb_value *tested = xdpb_state_fixed(state, XDPB_PLACE_TESTED);
	int64_t distance;

	if (pointer->kinds == XDPB_KIND_PACKET && tested->kinds == XDPB_KIND_PACKET &&
	    tested->bytes_ahead != XDPB_NO_BYTES_AHEAD &&
	    xdpb_formula_distance(tested, pointer, &distance))
		pointer->bytes_ahead = RTE_MAX(pointer->bytes_ahead,
		                               xdpb_clamp_offset(tested->bytes_ahead - distance));
}

/* The bytes from `bound` on in the object of `pointer`, or XDPB_NO_BYTES_AHEAD. */
static int32_t
bytes_ahead_at(const struct xdpb_value *pointer, const struct xdpb_value *bound)
{
	if (pointer->kinds == XDPB_KIND_PACKET && bound->kinds == XDPB_KIND_PACKET_END)
		return 0;
	if (bound->kinds != XDPB_KIND_PACKET || !is_near(bound) || bound->range.wide.smin < 0)
		return XDPB_NO_BYTES_AHEAD;
	if (pointer->kinds == XDPB_KIND_META && bound->range.wide.umax == 0)
		return 0;
	return pointer->kinds == XDPB_KIND_PACKET ? bound->bytes_ahead : XDPB_NO_BYTES_AHEAD;
}

static void
assume_before(struct xdpb_state *state, unsigned int condition, struct xdpb_value *pointer,
              const struct xdpb_value *bound)
{
	int32_t bytes_ahead = bytes_ahead_at(pointer, bound);

	if (bytes_ahead == XDPB_NO_BYTES_AHEAD || !is_near(pointer))
		return;
	if (condition == BPF_JLE || condition == BPF_JEQ)
		xdpb_learn_bytes_ahead(state, pointer, bytes_ahead);
	else if (condition == BPF_JLT ||
	         (condition == BPF_JNE && bound->kinds == XDPB_KIND_PACKET_END &&
	          pointer->bytes_ahead == 0))
		xdpb_learn_bytes_ahead(state, pointer, (int64_t)bytes_ahead + 1);
}

/* `pointer` may point. False if the outcome is impossible. */
static bool
assume_pointer(struct xdpb_state *state, unsigned int condition, struct xdpb_value *pointer,
               const struct xdpb_value *other)
{
	if (!xdpb_value_is_zero(other))
		assume_before(state, condition, pointer, other);
	else if (condition == BPF_JNE || condition == BPF_JGT)
		xdpb_learn_not_null(state, pointer);
	else if (condition == BPF_JEQ || condition == BPF_JLE)
		return assume_null(state, pointer);
	return true;
}

bool
xdpb_assume_branch(struct xdpb_state *state, const struct bpf_insn *insn, bool taken)
{
	if (BPF_OP(insn->code) == XDPB_OP_MAY_GOTO)
		return true;

	unsigned int condition =
		taken ? BPF_OP(insn->code) : xdpb_condition_negate(BPF_OP(insn->code));
	struct xdpb_value immediate = xdpb_value_number(xdpb_range_constant((uint64_t)insn->imm));
	struct xdpb_value *left = xdpb_state_fixed(state, insn->dst_reg);
	struct xdpb_value *right =
		BPF_SRC(insn->code) == BPF_X ? xdpb_state_fixed(state, insn->src_reg) : &immediate;

	if (xdpb_value_is_number(left) && xdpb_value_is_number(right))
		return assume_numbers(state, condition, xdpb_insn_width(insn), left, right);
	if (xdpb_insn_width(insn) == 32)
		return true;
	if (xdpb_value_may_point(left) && !assume_pointer(state, condition, left, right))
		return false;
	return !xdpb_value_may_point(right) ||
	       assume_pointer(state, xdpb_condition_mirror(condition), right, left);
}

bool
xdpb_branch_is_blurred(struct xdpb_state *state, const struct bpf_insn *insn)
{
	if (BPF_OP(insn->code) == XDPB_OP_MAY_GOTO)
		return false;

	const struct xdpb_value *left = xdpb_state_fixed(state, insn->dst_reg);
	if (BPF_SRC(insn->code) == BPF_K)
		return left->blurred;

	const struct xdpb_value *right = xdpb_state_fixed(state, insn->src_reg);
	bool tests_length =
		left->kinds == XDPB_KIND_PACKET_END || right->kinds == XDPB_KIND_PACKET_END;
	return !tests_length && (left->blurred || right->blurred);
}

bool
xdpb_step_read_branch(struct xdpb_step *step)
{
	struct xdpb_fact *fact = step->fact;

	if (BPF_OP(fact->insn.code) == XDPB_OP_MAY_GOTO)
		return true;

	struct xdpb_value immediate =
		xdpb_value_number(xdpb_range_constant((uint64_t)fact->insn.imm));
	const struct xdpb_value *left = xdpb_step_read(step, fact->insn.dst_reg);
	const struct xdpb_value *right = &immediate;
	if (left != NULL && BPF_SRC(fact->insn.code) == BPF_X)
		right = xdpb_step_read(step, fact->insn.src_reg);
	if (left == NULL || right == NULL)
		return false;
	fact->dst = xdpb_step_known(step, left);
	fact->src = xdpb_step_known(step, right);
	return true;
}
