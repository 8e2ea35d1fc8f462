/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/sums.h"

struct xdpb_known_access {
	struct xdpb_map_word place;
	uint32_t op;
};

static void
spoil(struct xdpb_sums *sums, uint32_t maps)
{
	sums->spoilt_32 |= maps;
	sums->spoilt_64 |= maps;
}

/* It may wake a reader, release a lock or run another program, and they might look. */
static bool
calls_out(const struct xdpb_ir_call *call)
{
	if (call->role == XDPB_IR_CALL_NESTED)
		return true;
	return call->helper != NULL && call->helper->bitcode_name == NULL &&
	       call->role != XDPB_IR_CALL_LOOKUP;
}

bool
xdpb_sums_note(struct xdpb_sums *sums, const struct xdpb_ir_op *op, uint32_t index,
               const struct xdpb_path *path)
{
	const struct xdpb_number address = xdpb_path_operand(path, op->a);

	if (op->code == XDPB_IR_CALL)
		spoil(sums, calls_out(op->call) ? UINT32_MAX : op->maps);
	if (op->code < XDPB_IR_LOAD || op->code > XDPB_IR_ATOMIC_ADD || op->maps == 0 ||
	    op->a.kind == XDPB_IR_IN_RUN || address.is_in_stack)
		return true;
	if (address.is_known)
		return XDPB_PUSH(&sums->accesses, (struct xdpb_known_access){
							  {address.value + (uint64_t)op->offset,
		                                           address.per_cpu, op->width / 8},
							  index,
						  });

	/* Atomic additions are aligned, so those of one width may come in any order. */
	if (op->code != XDPB_IR_ATOMIC_ADD || op->width != 32)
		sums->spoilt_32 |= op->maps;
	if (op->code != XDPB_IR_ATOMIC_ADD || op->width != 64)
		sums->spoilt_64 |= op->maps;
	return true;
}

static bool
are_same(const struct xdpb_map_word *a, const struct xdpb_map_word *b)
{
	return a->address == b->address && a->per_cpu == b->per_cpu && a->bytes == b->bytes;
}

static bool
may_overlap(const struct xdpb_map_word *a, const struct xdpb_map_word *b)
{
	return a->per_cpu != b->per_cpu ||
	       (a->address < b->address + b->bytes && b->address < a->address + a->bytes);
}

static bool
is_only_added_to(const struct xdpb_sums *sums, const struct xdpb_ir *ir,
                 const struct xdpb_known_access *counter)
{
	const struct xdpb_ir_op *op = &ir->ops.items[counter->op];

	if (op->maps & (op->width == 32 ? sums->spoilt_32 : sums->spoilt_64))
		return false;
	for (uint32_t i = 0; i < sums->accesses.count; i++) {
		const struct xdpb_known_access *access = &sums->accesses.items[i];
		const struct xdpb_ir_op *other = &ir->ops.items[access->op];

		if ((other->maps & op->maps) != 0 && may_overlap(&access->place, &counter->place) &&
		    (other->code != XDPB_IR_ATOMIC_ADD ||
		     !are_same(&access->place, &counter->place)))
			return false;
	}
	return true;
}

void
xdpb_sums_choose(struct xdpb_sums *sums, struct xdpb_ir *ir)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		if (!ir->blocks.items[i]->is_cold &&
		    ir->blocks.items[i]->ending == XDPB_IR_TAIL_CALL)
			spoil(sums, UINT32_MAX);
	for (uint32_t i = 0; i < sums->accesses.count; i++) {
		const struct xdpb_known_access *access = &sums->accesses.items[i];
		struct xdpb_ir_op *op = &ir->ops.items[access->op];
		uint8_t sum = 0;

		while (sum < ir->sum_count && !are_same(&ir->sums[sum], &access->place))
			sum++;
		if (op->code != XDPB_IR_ATOMIC_ADD || sum == XDPB_MAX_SUMS ||
		    !is_only_added_to(sums, ir, access))
			continue;
		if (sum == ir->sum_count)
			ir->sums[ir->sum_count++] = access->place;
		op->sum = sum + 1;
	}
}
