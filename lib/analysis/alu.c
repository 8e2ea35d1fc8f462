/* SPDX-License-Identifier: BSD-3-Clause */
/* Arithmetic, moves and wide loads. */
#include <stdlib.h>

#include "analysis/formula.h"
#include "analysis/step.h"
#include "common/error.h"

enum {
	MAX_LINK_DELTA = 1 << 29,
	/* Any number but 0 would do as the address of a kfunc that exists. */
	KFUNC_ADDRESS = 1 << 12,
};

static struct xdpb_value
moved(struct xdpb_step *step, const struct bpf_insn *insn, struct xdpb_value *src)
{
	unsigned int width = xdpb_insn_width(insn);
	struct xdpb_value copy = xdpb_step_copy(step, src);

	if (width == 64 && insn->off == 0)
		return copy;

	struct xdpb_range range = xdpb_value_bits(&copy);
	if (insn->off != 0)
		range = xdpb_range_sign_extend(&range, (unsigned int)insn->off);

	struct xdpb_value result = xdpb_value_number(xdpb_range_truncate(&range, width));
	if (insn->off == 0 || insn->off == 32) {
		result.link = copy.link;
		result.link.low_half_only |= xdpb_value_bits(&copy).wide.umax > INT32_MAX;
		result.limit = copy.limit;
	}
	if (xdpb_value_is_number(&copy) && (insn->off == 0 || insn->off == 32) &&
	    copy.range.wide.umax <= (insn->off == 0 ? UINT32_MAX : INT32_MAX))
		result.formula = copy.formula;
	return result;
}

/* `pointer` may point, and `distance` is a number at least on some paths. */
static struct xdpb_value
advanced(const struct xdpb_value *pointer, const struct xdpb_value *distance, bool backwards)
{
	struct xdpb_value result = *pointer;
	struct xdpb_range by = xdpb_value_bits(distance);

	if (backwards) {
		struct xdpb_range zero = xdpb_range_constant(0);

		by = xdpb_range_compute(BPF_SUB, false, 64, &zero, &by);
	}
	xdpb_value_advance(&result, &by);
	result.link = (struct xdpb_link){0};
	return result;
}

static bool
may_be_number(const struct xdpb_value *value)
{
	return (value->kinds & (XDPB_KIND_NUMBER | XDPB_KIND_NULL)) != 0;
}

static struct xdpb_value
pointer_arithmetic(unsigned int op, const struct xdpb_value *dst, const struct xdpb_value *src)
{
	if (xdpb_value_is_number(src))
		return advanced(dst, src, op == BPF_SUB);
	if (op == BPF_ADD && xdpb_value_is_number(dst))
		return advanced(src, dst, false);
	if (op == BPF_SUB && dst->kinds == XDPB_KIND_PACKET_END && src->kinds == XDPB_KIND_PACKET &&
	    src->bytes_ahead >= 0 && src->bytes_ahead <= UINT16_MAX && src->range.wide.smin >= 0)
		return xdpb_value_number(xdpb_range_between(src->bytes_ahead, UINT16_MAX));

	/* Which operand is the pointer, if any, depends on the path. */
	struct xdpb_value result = xdpb_value_unknown();
	if (xdpb_value_may_point(dst) && may_be_number(src)) {
		struct xdpb_value sum = advanced(dst, src, false);

		xdpb_value_join(&result, &sum, false);
	}
	if (op == BPF_ADD && may_be_number(dst)) {
		struct xdpb_value sum = advanced(src, dst, false);

		xdpb_value_join(&result, &sum, false);
	}
	return result;
}

/* Adding a constant keeps a value at a known distance from those it is linked to. */
static void
keep_link(struct xdpb_value *result, const struct bpf_insn *insn, const struct xdpb_value *dst,
          const struct xdpb_value *src)
{
	bool is_wide = xdpb_insn_width(insn) == 64;

	result->limit = dst->limit;
	if (!xdpb_value_is_number(src) || !xdpb_range_is_constant(&src->range))
		return;

	__int128 distance = is_wide ? src->range.wide.smin : src->range.low.smin;
	__int128 delta = dst->link.delta + (BPF_OP(insn->code) == BPF_ADD ? distance : -distance);
	if (dst->link.id != 0 && delta > -MAX_LINK_DELTA && delta < MAX_LINK_DELTA)
		result->link = (struct xdpb_link){dst->link.id, (int32_t)delta,
		                                  dst->link.low_half_only || !is_wide};
}

/* As where a compiler cuts a counter to its type. The number then keeps its link and formula. */
static bool
keeps_all_bits(const struct xdpb_value *number, const struct xdpb_value *mask, unsigned int width)
{
	if (!xdpb_value_is_number(number) || !xdpb_value_is_number(mask))
		return false;

	const uint64_t kept = mask->range.ones & (width == 64 ? UINT64_MAX : UINT32_MAX);
	return ((number->range.ones | number->range.unknown) & ~kept) == 0;
}

static struct xdpb_value
computed(const struct bpf_insn *insn, const struct xdpb_value *dst, const struct xdpb_value *src)
{
	unsigned int op = BPF_OP(insn->code);
	unsigned int width = xdpb_insn_width(insn);
	struct xdpb_range left = xdpb_value_bits(dst);
	struct xdpb_range right = xdpb_value_bits(src);
	bool adds = op == BPF_ADD || op == BPF_SUB;
	struct xdpb_value result;

	if (op == BPF_END && xdpb_insn_swaps(insn))
		return xdpb_value_number(xdpb_range_swap(&left, (unsigned int)insn->imm));
	if (op == BPF_END)
		return xdpb_value_number(xdpb_range_truncate(&left, (unsigned int)insn->imm));
	if (op == BPF_NEG)
		return xdpb_value_number(xdpb_range_compute(BPF_SUB, false, width, &right, &left));
	if (dst == src && (op == BPF_XOR || op == BPF_SUB))
		return xdpb_value_number(xdpb_range_constant(0));
	if (op == BPF_AND && keeps_all_bits(dst, src, width))
		return *dst;

	if (adds && width == 64 && (xdpb_value_may_point(dst) || xdpb_value_may_point(src)))
		result = pointer_arithmetic(op, dst, src);
	else
		result = xdpb_value_number(
			xdpb_range_compute(op, insn->off == 1, width, &left, &right));
	if (adds)
		keep_link(&result, insn, dst, src);
	xdpb_formula_compute(&result, op, width, dst, src);
	return result;
}

bool
xdpb_step_alu(struct xdpb_step *step)
{
	const struct bpf_insn *insn = &step->fact->insn;
	unsigned int op = BPF_OP(insn->code);
	struct xdpb_value immediate = xdpb_value_number(xdpb_range_constant((uint64_t)insn->imm));
	struct xdpb_value *src = &immediate;
	struct xdpb_value result;

	if (BPF_SRC(insn->code) == BPF_X && op != BPF_END)
		src = xdpb_step_read(step, insn->src_reg);
	if (src == NULL)
		return false;
	step->fact->src = xdpb_step_known(step, src);

	if (op == BPF_MOV) {
		result = moved(step, insn, src);
	} else {
		const struct xdpb_value *dst = xdpb_step_read(step, insn->dst_reg);

		if (dst == NULL)
			return false;
		step->fact->dst = xdpb_step_known(step, dst);
		if (op == BPF_ADD && xdpb_value_may_point(dst))
			xdpb_formula_name(src, &step->last_link_id);
		result = computed(insn, dst, src);
		xdpb_recall_bytes_ahead(step->state, &result);
		result.blurred = dst->blurred;
	}
	result.blurred |= src->blurred;
	xdpb_step_write(step, insn->dst_reg, &result);
	return true;
}

static int32_t
use_map(struct xdpb_step *step, uint32_t object_index)
{
	struct xdpb_analysis *analysis = step->analysis;

	if (object_index >= step->object_map_count) {
		step->err = xdpb_fail(EINVAL, "an instruction refers to a map that does not exist");
		return -1;
	}
	for (uint32_t i = 0; i < analysis->map_count; i++)
		if (analysis->maps[i] == step->object_maps[object_index])
			return (int32_t)i;
	if (analysis->map_count == XDPB_MAX_USED_MAPS) {
		step->err = xdpb_fail(E2BIG, "it uses more than %d maps", XDPB_MAX_USED_MAPS);
		return -1;
	}
	analysis->maps[analysis->map_count] = step->object_maps[object_index];
	return (int32_t)analysis->map_count++;
}

static bool
load_map_reference(struct xdpb_step *step, const struct bpf_insn *insn, struct xdpb_value *result)
{
	int32_t index = use_map(step, (uint32_t)insn->imm);

	if (index < 0)
		return false;

	const struct xdpb_map_def *def = &step->analysis->maps[index]->def;
	step->fact->map = index;
	if (insn->src_reg == BPF_PSEUDO_MAP_IDX) {
		*result = xdpb_value_pointer(XDPB_KIND_MAP, 0, false);
	} else if (def->type == BPF_MAP_TYPE_ARRAY && def->max_entries == 1) {
		struct xdpb_range offset = xdpb_range_constant((uint32_t)insn[1].imm);

		*result = xdpb_value_pointer(XDPB_KIND_VALUE, def->value_size,
		                             xdpb_values_writable(def));
		xdpb_value_advance(result, &offset);
	} else {
		return xdpb_step_wrong(step, "map %s is not a data section", def->name);
	}
	result->maps = UINT64_C(1) << index;
	return true;
}

bool
xdpb_step_wide_load(struct xdpb_step *step, const struct bpf_insn *insn)
{
	const struct xdpb_code *code = step->analysis->code;
	struct xdpb_value result;

	if (insn->src_reg == 0) {
		result = xdpb_value_number(xdpb_range_constant(
			(uint64_t)(uint32_t)insn[1].imm << 32 | (uint32_t)insn[0].imm));
	} else if (insn->src_reg == BPF_PSEUDO_BTF_ID) {
		bool exists = xdpb_kfunc_by_name(code->names[insn->imm]) != NULL;

		result = xdpb_value_number(xdpb_range_constant(exists ? KFUNC_ADDRESS : 0));
	} else if (insn->src_reg == BPF_PSEUDO_FUNC) {
		result = xdpb_value_pointer(XDPB_KIND_CALLBACK, 0, false);
		result.callback = (uint32_t)xdpb_code_callee(code, (uint32_t)(insn - code->insns));
	} else if (!load_map_reference(step, insn, &result)) {
		return false;
	}
	xdpb_step_write(step, insn->dst_reg, &result);
	return true;
}
