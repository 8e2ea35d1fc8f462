/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/scratch.h"

#include <rte_common.h>

static const struct xdpb_shadowed *
find_value(const struct xdpb_scratch *scratch, uint64_t address)
{
	for (uint32_t i = 0; i < scratch->count; i++)
		if (address - scratch->values[i].address < scratch->values[i].size)
			return &scratch->values[i];
	return NULL;
}

/* Of a large value, only as much as there is room for. */
static void
add_value(struct xdpb_scratch *scratch, uint64_t start, uint64_t whole_size, uint64_t address)
{
	const uint32_t size = RTE_MIN(RTE_ALIGN_CEIL(whole_size, sizeof(uint64_t)),
	                              (uint64_t)XDPB_IR_MAX_SHADOW - scratch->size);

	if (address - start >= size || scratch->count == XDPB_MAX_SCRATCH_VALUES)
		return;
	scratch->values[scratch->count++] = (struct xdpb_shadowed){start, scratch->size, size};
	scratch->size += size;
}

static void
add_value_at(struct xdpb_scratch *scratch, struct xdpb_number address, uint64_t meta_length)
{
	const struct xdpb_map *map = xdpb_linked_per_cpu_array(scratch->linked, address.value);

	if (address.base == XDPB_BASE_DATA)
		add_value(scratch, -meta_length, meta_length, address.value);
	else if (map != NULL)
		add_value(scratch,
		          address.value - (address.value - (uintptr_t)map->array.values) %
		                                  map->array.stride,
		          map->array.stride, address.value);
}

/* The bytes that the operation reads or writes there; 0 if the shadow cannot serve it. */
static uint32_t
describe(const struct xdpb_ir_op *op, const struct xdpb_path *path, struct xdpb_number *address)
{
	if (op->code == XDPB_IR_CALL && op->call->key_arg != 0) {
		*address = xdpb_path_operand(path, op->call->args[op->call->key_arg]);
		return op->call->shape != NULL ? op->call->shape->key_size : 0;
	}
	if ((op->code != XDPB_IR_LOAD && op->code != XDPB_IR_STORE) ||
	    (op->space != XDPB_IR_SPACE_MAP && op->space != XDPB_IR_SPACE_PACKET))
		return 0;
	*address = xdpb_path_operand(path, op->a);
	address->value += (uint64_t)op->offset;
	return op->width / 8;
}

void
xdpb_scratch_note(struct xdpb_scratch *scratch, struct xdpb_ir_op *op, const struct xdpb_path *path,
                  struct xdpb_ir *ir)
{
	struct xdpb_number address = {0};
	const uint32_t bytes = describe(op, path, &address);
	const struct xdpb_number meta_length = *xdpb_path_meta_length(path);
	const bool is_in_meta = address.base == XDPB_BASE_DATA && meta_length.is_known &&
	                        address.value + meta_length.value < meta_length.value;

	if (bytes == 0 || !address.is_known || (address.base != XDPB_BASE_NONE && !is_in_meta) ||
	    ir->stack_size + XDPB_IR_MAX_SHADOW > XDPB_IR_MAX_FRAMES * XDPB_STACK_SIZE)
		return;
	if (op->code == XDPB_IR_STORE && find_value(scratch, address.value) == NULL)
		add_value_at(scratch, address, meta_length.value);

	const struct xdpb_shadowed *value = find_value(scratch, address.value);
	if (value == NULL || address.value - value->address + bytes > value->size)
		return;

	const uint32_t start = value->start + (uint32_t)(address.value - value->address);
	const uint64_t slots = xdpb_low_bits((start + bytes + 7) / 8) & ~xdpb_low_bits(start / 8);

	/* An access to the stack stays within one slot. */
	if (op->code != XDPB_IR_CALL && start % 8 + bytes > 8)
		return;
	if (op->code == XDPB_IR_STORE)
		scratch->written |= slots;
	else if ((scratch->written & slots) != 0)
		ir->read_shadow |= slots;
	else
		return;
	op->shadow = (uint16_t)(start + 1);
}
