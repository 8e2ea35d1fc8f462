/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads, stores and atomic operations. */
#include <stddef.h>
#include <string.h>

#include <rte_common.h>

#include "analysis/step.h"

/* Enough for a table of settings; the entries are read anew at each visit. */
enum {
	MAX_FROZEN_TABLE_BYTES = 512
};

static bool
sign_extends(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_LDX && BPF_MODE(insn->code) == XDPB_MODE_MEMSX;
}

/* NULL if the context has such a member. */
static const char *
context_problem(const struct xdpb_code *code, const struct bpf_insn *insn)
{
	if (insn->off < 0 || insn->off >= (int)sizeof(struct xdp_md) || insn->off % 4 != 0 ||
	    xdpb_insn_bytes(insn) != 4)
		return "the context has no such member";
	if (insn->off == offsetof(struct xdp_md, egress_ifindex) &&
	    code->attach != XDPB_ATTACH_DEVMAP)
		return "only a devmap program may read egress_ifindex";
	if (sign_extends(insn) && insn->off <= (int)offsetof(struct xdp_md, data_meta))
		return "a packet pointer cannot be sign-extended";
	return NULL;
}

static struct xdpb_value
context_member(struct xdpb_step *step, const struct bpf_insn *insn)
{
	switch (insn->off) {
	case offsetof(struct xdp_md, data):
		return xdpb_step_copy(step, xdpb_state_fixed(step->state, XDPB_PLACE_DATA));
	case offsetof(struct xdp_md, data_meta):
		return xdpb_step_copy(step, xdpb_state_fixed(step->state, XDPB_PLACE_DATA_META));
	case offsetof(struct xdp_md, data_end):
		return xdpb_value_pointer(XDPB_KIND_PACKET_END, 0, false);
	default:
		return xdpb_value_number(xdpb_range_any(32));
	}
}

static bool
check_plain(struct xdpb_step *step, struct xdpb_value *pointer, bool writes)
{
	const struct bpf_insn *insn = &step->fact->insn;
	bool atomic = BPF_MODE(insn->code) == BPF_ATOMIC;
	unsigned int size = xdpb_insn_bytes(insn);
	struct xdpb_access access = {
		.subject = writes ? "write" : "read",
		.offset = insn->off,
		.min_size = size,
		.max_size = size,
		.kinds = XDPB_KINDS_MEMORY,
		.aligned = atomic,
	};

	if (atomic) {
		access.subject = "atomic operation";
		access.kinds &= ~(XDPB_KIND_PACKET | XDPB_KIND_META);
	}
	step->fact->check.size = size;
	step->fact->check.writes = writes;
	return xdpb_check_access(step, pointer, &access, &step->fact->check);
}

/*
 * The range of the numbers that a load from frozen memory can give. Offsets outside the map are
 * left to the load's guard.
 */
static struct xdpb_range
frozen_range(const struct xdpb_map *map, const struct xdpb_range *offsets,
             const struct bpf_insn *insn)
{
	const uint8_t *bytes = xdpb_frozen_bytes(map);
	unsigned int size = xdpb_insn_bytes(insn);
	struct xdpb_range range = xdpb_range_any(size * 8);
	int64_t first = RTE_MAX(offsets->wide.smin, -(int64_t)insn->off);
	int64_t last = RTE_MIN(offsets->wide.smax, (int64_t)map->def.value_size - size - insn->off);
	bool found = false;

	if (bytes == NULL || first > last || last - first >= MAX_FROZEN_TABLE_BYTES)
		return range;
	for (int64_t offset = first; offset <= last; offset++) {
		uint64_t number = 0;

		if (((uint64_t)offset & ~offsets->unknown) != offsets->ones)
			continue;
		memcpy(&number, bytes + (offset + insn->off), size);

		struct xdpb_range entry = xdpb_range_constant(number);
		if (found)
			xdpb_range_join(&range, &entry);
		else
			range = entry;
		found = true;
	}
	return range;
}

static struct xdpb_value
read_memory(struct xdpb_step *step, const struct xdpb_value *pointer)
{
	const struct bpf_insn *insn = &step->fact->insn;
	unsigned int size = xdpb_insn_bytes(insn);
	int32_t map = pointer->kinds == XDPB_KIND_VALUE ? xdpb_step_single_map(pointer) : -1;
	struct xdpb_value result = xdpb_value_number(xdpb_range_any(size * 8));

	if (pointer->kinds & XDPB_KIND_STACK)
		return xdpb_stack_read(step, pointer, insn->off, size);
	if (map >= 0)
		result.range = frozen_range(step->analysis->maps[map], &pointer->range, insn);
	/* On each single path, the kernel may see a constant here. */
	result.blurred =
		pointer->blurred && pointer->read_only && !xdpb_range_is_constant(&result.range);
	return result;
}

static bool
load_context_or_memory(struct xdpb_step *step, const struct xdpb_value *pointer,
                       struct xdpb_value *result)
{
	const struct bpf_insn *insn = &step->fact->insn;
	struct xdpb_value memory = *pointer;

	/* Which it is shows at run time, by comparing the pointer with the context. */
	memory.link = (struct xdpb_link){0};
	if (pointer->range.wide.umax == 0)
		memory.kinds &= (uint16_t)~XDPB_KIND_CONTEXT;
	step->fact->check.or_context = true;
	if (!check_plain(step, &memory, false))
		return false;
	memory.kinds |= XDPB_KIND_CONTEXT;

	struct xdpb_value member = context_member(step, insn);
	*result = read_memory(step, &memory);
	xdpb_value_join(result, &member, false);
	return true;
}

bool
xdpb_step_load(struct xdpb_step *step)
{
	const struct bpf_insn *insn = &step->fact->insn;
	struct xdpb_value *pointer = xdpb_step_read(step, insn->src_reg);
	struct xdpb_value result;

	if (pointer == NULL)
		return false;
	step->fact->src = xdpb_step_known(step, pointer);

	bool to_context =
		(pointer->kinds & XDPB_KIND_CONTEXT) && BPF_MODE(insn->code) != BPF_ATOMIC;
	const char *problem = to_context ? context_problem(step->analysis->code, insn) : NULL;
	if (to_context && !(pointer->kinds & XDPB_KINDS_MEMORY)) {
		if (problem != NULL)
			return xdpb_step_wrong(step, "read at offset %d: %s", insn->off, problem);
		if (!xdpb_check_context(step, pointer, "read", &step->fact->check))
			return false;
		result = context_member(step, insn);
	} else if (to_context && problem == NULL) {
		if (!load_context_or_memory(step, pointer, &result))
			return false;
	} else if (check_plain(step, pointer, false)) {
		struct xdpb_value checked = *pointer;

		result = read_memory(step, &checked);
	} else {
		return false;
	}

	if (sign_extends(insn)) {
		result.range = xdpb_range_sign_extend(&result.range, xdpb_insn_bytes(insn) * 8);
		result.link.low_half_only = true;
	}
	xdpb_step_write(step, insn->dst_reg, &result);
	return true;
}

/* The pointer and the operand of a store or an atomic operation. */
static bool
check_store(struct xdpb_step *step, struct xdpb_value **value)
{
	const struct bpf_insn *insn = &step->fact->insn;
	struct xdpb_value *pointer = xdpb_step_read(step, insn->dst_reg);

	if (pointer != NULL && BPF_CLASS(insn->code) == BPF_STX)
		*value = xdpb_step_read(step, insn->src_reg);
	if (pointer == NULL || *value == NULL)
		return false;
	if (pointer->kinds == XDPB_KIND_CONTEXT)
		return xdpb_step_wrong(step, "write at offset %d: the context is read-only",
		                       insn->off);
	step->fact->dst = xdpb_step_known(step, pointer);
	step->fact->src = xdpb_step_known(step, *value);
	return check_plain(step, pointer, true);
}

static void
write_memory(struct xdpb_step *step, struct xdpb_value *value)
{
	const struct bpf_insn *insn = &step->fact->insn;
	const struct xdpb_value *pointer = xdpb_state_fixed(step->state, insn->dst_reg);

	if (pointer->kinds & XDPB_KIND_STACK)
		xdpb_stack_write(step, pointer, insn->off, xdpb_insn_bytes(insn), value);
}

bool
xdpb_step_store(struct xdpb_step *step)
{
	struct xdpb_value immediate =
		xdpb_value_number(xdpb_range_constant((uint64_t)step->fact->insn.imm));
	struct xdpb_value *value = &immediate;

	if (!check_store(step, &value))
		return false;
	write_memory(step, value);
	return true;
}

bool
xdpb_step_atomic(struct xdpb_step *step)
{
	const struct bpf_insn *insn = &step->fact->insn;
	struct xdpb_value *operand = NULL;

	if (insn->imm == XDPB_ATOMIC_LOAD)
		return xdpb_step_load(step);
	if (insn->imm == XDPB_ATOMIC_STORE)
		return xdpb_step_store(step);
	if (insn->imm == BPF_CMPXCHG && xdpb_step_read(step, BPF_REG_0) == NULL)
		return false;
	if (!check_store(step, &operand))
		return false;

	struct xdpb_value stored = xdpb_value_unknown();
	write_memory(step, &stored);
	if (insn->imm & BPF_FETCH) {
		struct xdpb_value old =
			xdpb_value_number(xdpb_range_any(xdpb_insn_bytes(insn) * 8));

		xdpb_step_write(step, insn->imm == BPF_CMPXCHG ? BPF_REG_0 : insn->src_reg, &old);
	}
	return true;
}
