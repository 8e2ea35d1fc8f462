/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/scratch.h"

#include <string.h>

#include <rte_common.h>

/* An address that no map has. With the frame two bytes on, its IP header is aligned. */
#define HEADERS (UINT64_C(1) << 62)
#define FRAME (HEADERS + 2)

enum {
	HEADERS_SIZE = 64 /* as a word has bits */
};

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
add_value(struct xdpb_scratch *scratch, uint64_t start, uint64_t whole_size, uint64_t address,
          const struct xdpb_map *map)
{
	const uint32_t size = RTE_MIN(RTE_ALIGN_CEIL(whole_size, sizeof(uint64_t)),
	                              (uint64_t)XDPB_IR_MAX_SHADOW - scratch->size);

	if (address - start >= size || scratch->count == XDPB_MAX_SCRATCH_VALUES)
		return;
	scratch->values[scratch->count++] = (struct xdpb_shadowed){start, scratch->size, size, map};
	scratch->size += size;
}

static void
add_value_at(struct xdpb_scratch *scratch, struct xdpb_number address, uint64_t meta_length)
{
	const struct xdpb_map *map = xdpb_linked_per_cpu_array(scratch->linked, address.value);

	if (address.value - HEADERS < HEADERS_SIZE)
		add_value(scratch, HEADERS, HEADERS_SIZE, address.value, NULL);
	else if (address.base == XDPB_BASE_DATA)
		add_value(scratch, -meta_length, meta_length, address.value, NULL);
	else if (map != NULL)
		add_value(scratch,
		          address.value - (address.value - (uintptr_t)map->array.values) %
		                                  map->array.stride,
		          map->array.stride, address.value, map);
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
	*address = op->is_at_data ? (struct xdpb_number){.is_known = true, .base = XDPB_BASE_DATA}
	                          : xdpb_path_operand(path, op->a);
	address->value += (uint64_t)op->offset;
	return op->width / 8;
}

/* Gives the address of a place that can have a shadow, as a struct xdpb_shadowed has it. */
static bool
locate(const struct xdpb_path *path, struct xdpb_number *address)
{
	const struct xdpb_number meta_length = *xdpb_path_meta_length(path);

	if (address->base != XDPB_BASE_DATA)
		return address->is_known && address->base == XDPB_BASE_NONE;
	if ((int64_t)address->value < 0)
		return meta_length.is_known && -address->value <= meta_length.value;
	address->value += FRAME;
	return address->value - HEADERS < HEADERS_SIZE;
}

/* Whether the shadow serves the access. The frame itself has all that a path may not have written.
 */
static bool
note_access(struct xdpb_stored *stored, const struct xdpb_ir_op *op, uint64_t slots,
            uint64_t headers)
{
	if (op->code != XDPB_IR_STORE)
		return (stored->slots & slots) != 0 && (stored->headers & headers) == headers;
	stored->slots |= slots;
	stored->headers |= headers;
	return true;
}

static uint64_t
bits_from(uint32_t first, uint32_t end)
{
	return xdpb_low_bits(end) & ~xdpb_low_bits(first);
}

static void
follow_bytes(struct xdpb_stored *stored, struct xdpb_ir_op *op)
{
	const uint32_t start = op->shadow - 1U;
	const uint32_t end = start + (op->call != NULL ? op->call->shape->key_size : op->width / 8);

	op->reads_shadow = op->code != XDPB_IR_STORE;
	for (uint32_t at = start; at < end; at++) {
		op->reads_shadow &= (stored->current[at / 8] >> at % 8 & 1) != 0;
		stored->current[at / 8] |= (op->code == XDPB_IR_STORE) << at % 8;
	}
}

/* True if the shadow serves it, and it is in this worker's value of a per-CPU array. */
static bool
give_shadow(struct xdpb_scratch *scratch, struct xdpb_ir_op *op, const struct xdpb_path *path,
            struct xdpb_ir *ir)
{
	struct xdpb_number address = {0};
	const uint32_t bytes = describe(op, path, &address);

	if (bytes == 0 || !locate(path, &address) ||
	    ir->stack_size + XDPB_IR_MAX_SHADOW > XDPB_IR_MAX_FRAMES * XDPB_STACK_SIZE)
		return false;
	if (op->code == XDPB_IR_STORE && find_value(scratch, address.value) == NULL)
		add_value_at(scratch, address, xdpb_path_meta_length(path)->value);

	const struct xdpb_shadowed *value = find_value(scratch, address.value);
	if (value == NULL || address.value - value->address + bytes > value->size)
		return false;

	const uint32_t within = (uint32_t)(address.value - value->address);
	const uint32_t start = value->start + within;
	const uint64_t slots = bits_from(start / 8, (start + bytes + 7) / 8);
	const uint64_t headers = value->address == HEADERS ? bits_from(within, within + bytes) : 0;

	/* An access to the stack stays within one slot. */
	if ((op->code != XDPB_IR_CALL && start % 8 + bytes > 8) ||
	    !note_access(&scratch->stored, op, slots, headers))
		return false;
	if (op->code != XDPB_IR_STORE)
		ir->read_shadow |= slots;
	op->shadow = (uint16_t)(start + 1);
	return value->map != NULL &&
	       address.per_cpu == (ir->cpus > 1 ? value->map->array.cpu_stride : 0);
}

/* As xdpb_ir_op.maps has them. */
static uint32_t
written_arrays(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_CALL && op->call->role != XDPB_IR_CALL_LOOKUP)
		return xdpb_ir_calls_out(op->call) ? UINT32_MAX : op->maps;
	return (op->code == XDPB_IR_STORE || op->code == XDPB_IR_ATOMIC_ADD) &&
	                       (op->space == XDPB_IR_SPACE_MAP || op->space == XDPB_IR_SPACE_ANY)
	               ? op->maps
	               : 0;
}

void
xdpb_scratch_note(struct xdpb_scratch *scratch, struct xdpb_ir_op *op, const struct xdpb_path *path,
                  struct xdpb_ir *ir)
{
	if (give_shadow(scratch, op, path, ir)) {
		follow_bytes(&scratch->stored, op);
		if (op->code == XDPB_IR_STORE)
			return;
	}

	const uint32_t written = written_arrays(op);
	for (const struct xdpb_shadowed *value = scratch->values;
	     value != scratch->values + scratch->count; value++)
		if (value->map != NULL && (written >> value->map->id % 32 & 1) != 0)
			memset(&scratch->stored.current[value->start / 8], 0, value->size / 8);
}
