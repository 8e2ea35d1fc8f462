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
add_value(struct xdpb_scratch *scratch, uint64_t address)
{
	const struct xdpb_map *map = xdpb_linked_per_cpu_array(scratch->linked, address);

	if (map == NULL || scratch->count == XDPB_MAX_SCRATCH_VALUES)
		return;

	const uint64_t within = (address - (uintptr_t)map->array.values) % map->array.stride;
	const uint32_t size =
		RTE_MIN(map->array.stride, (uint64_t)XDPB_IR_MAX_SHADOW - scratch->size);

	if (within >= size)
		return;
	scratch->values[scratch->count++] =
		(struct xdpb_shadowed){address - within, scratch->size, size};
	scratch->size += size;
}

/* The bytes that the operation reads or writes there; 0 if the shadow cannot serve it. */
static uint32_t
describe(const struct xdpb_ir_op *op, const struct xdpb_path *path, struct xdpb_number *address)
{
	if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP) {
		*address = xdpb_path_operand(path, op->call->args[op->call->key_arg]);
		return op->call->shape != NULL ? op->call->shape->key_size : 0;
	}
	if ((op->code != XDPB_IR_LOAD && op->code != XDPB_IR_STORE) ||
	    op->space != XDPB_IR_SPACE_MAP)
		return 0;
	*address = xdpb_path_operand(path, op->a);
	address->value += (uint64_t)op->offset;
	return address->value % 8 + op->width / 8 <= 8 ? op->width / 8 : 0;
}

void
xdpb_scratch_note(struct xdpb_scratch *scratch, struct xdpb_ir_op *op, const struct xdpb_path *path,
                  struct xdpb_ir *ir)
{
	struct xdpb_number address = {0};
	const uint32_t bytes = describe(op, path, &address);

	if (bytes == 0 || !address.is_known || address.base != XDPB_BASE_NONE ||
	    ir->stack_size + XDPB_IR_MAX_SHADOW > XDPB_IR_MAX_FRAMES * XDPB_STACK_SIZE)
		return;
	if (op->code == XDPB_IR_STORE && find_value(scratch, address.value) == NULL)
		add_value(scratch, address.value);

	const struct xdpb_shadowed *value = find_value(scratch, address.value);
	if (value == NULL || address.value - value->address + bytes > value->size)
		return;

	const uint32_t start = value->start + (uint32_t)(address.value - value->address);
	const uint64_t slots = xdpb_low_bits((start + bytes + 7) / 8) & ~xdpb_low_bits(start / 8);

	if (op->code == XDPB_IR_STORE)
		scratch->written |= slots;
	else if ((scratch->written & slots) != 0)
		ir->read_shadow |= slots;
	else
		return;
	op->shadow = (uint16_t)(start + 1);
}
