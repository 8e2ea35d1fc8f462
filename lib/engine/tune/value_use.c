/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/value_use.h"

#include <rte_common.h>

enum {
	WORD = sizeof(uint64_t)
};

static uint32_t
place_of(const struct xdpb_ir *ir, const struct xdpb_map_def *shape)
{
	uint32_t place = 0;

	while (place < ir->value_use_count && ir->value_uses[place].shape != shape)
		place++;
	return place;
}

uint8_t
xdpb_value_use_of(struct xdpb_ir *ir, const struct xdpb_ir_call *lookup)
{
	const uint32_t place = place_of(ir, lookup->shape);

	if (lookup->shape == NULL || !lookup->is_far ||
	    lookup->shape->value_size <= RTE_CACHE_LINE_SIZE || place == RTE_DIM(ir->value_uses))
		return 0;
	ir->value_uses[place].shape = lookup->shape;
	ir->value_use_count = RTE_MAX(ir->value_use_count, place + 1);
	return (uint8_t)(place + 1);
}

void
xdpb_value_use_note(struct xdpb_ir *ir, const struct xdpb_ir_op *op, const struct xdpb_path *path)
{
	if (op->code < XDPB_IR_LOAD || op->code > XDPB_IR_ATOMIC_ADD || op->is_at_data)
		return;

	const struct xdpb_number address = xdpb_path_operand(path, op->a);
	const uint64_t offset = address.value + (uint64_t)op->offset;

	if (address.use != 0 && offset < address.value_size)
		ir->value_uses[address.use - 1].words[offset / WORD / 64] |= UINT64_C(1)
		                                                             << offset / WORD % 64;
}

uint32_t
xdpb_value_use_offsets(const struct xdpb_ir *ir, const struct xdpb_map_def *shape,
                       uint16_t *offsets, uint32_t room)
{
	const uint32_t place = place_of(ir, shape);
	uint32_t count = 0;

	for (uint32_t offset = 0; place < ir->value_use_count && offset < XDPB_IR_NULL_PAGE;
	     offset += WORD) {
		if (!xdpb_bit_is_set(ir->value_uses[place].words, offset / WORD))
			continue;
		/* What lies between two bytes at most a line apart shares a line with one of them.
		 */
		if (count >= 2 && offset - offsets[count - 2] <= RTE_CACHE_LINE_SIZE)
			count--;
		if (count < room)
			offsets[count++] = (uint16_t)offset;
	}
	return count;
}
