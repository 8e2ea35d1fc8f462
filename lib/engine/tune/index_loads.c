/* SPDX-License-Identifier: BSD-3-Clause */
/* What the code for each kind of index loads. */
#include <string.h>

#include <rte_common.h>

#include "engine/tune/index.h"

struct xdpb_ir_operand
xdpb_index_load_key(struct xdpb_builder *builder, struct xdpb_ir_operand key, uint32_t first,
                    uint32_t size)
{
	const bool in_stack = key.kind == XDPB_IR_IN_STACK;
	struct xdpb_ir_operand word = xdpb_ir_constant(0);

	for (uint32_t done = 0, bytes; done < size; done += bytes) {
		/* A load must stay within a slot of the stack. */
		bytes = sizeof(uint32_t);
		while (bytes > size - done || (in_stack && (key.value + first + done) % bytes != 0))
			bytes /= 2;

		const struct xdpb_place place = {key, (int16_t)(first + done), (uint8_t)(8 * bytes),
		                                 in_stack ? XDPB_IR_SPACE_STACK
		                                          : XDPB_IR_SPACE_ANY};
		const struct xdpb_ir_operand piece = xdpb_build_load(builder, place);
		word = xdpb_build(builder, word, XDPB_IR_OR,
		                  xdpb_build_with(builder, piece, XDPB_IR_LSH, UINT64_C(8) * done));
	}
	return word;
}

/* A program builds a key word by word, so a constant word is compared at compile time. */
struct xdpb_ir_operand
xdpb_index_compare_key(struct xdpb_builder *builder, struct xdpb_ir_operand key, uint32_t first,
                       const void *bytes, uint32_t size)
{
	struct xdpb_ir_operand difference = xdpb_ir_constant(0);

	for (uint32_t done = 0; done < size; done += sizeof(uint32_t)) {
		const uint32_t part = RTE_MIN(size - done, (uint32_t)sizeof(uint32_t));
		const struct xdpb_ir_operand theirs =
			xdpb_index_load_key(builder, key, first + done, part);
		uint32_t word = 0;

		memcpy(&word, (const uint8_t *)bytes + done, part);
		difference = xdpb_build(builder, difference, XDPB_IR_OR,
		                        xdpb_build_with(builder, theirs, XDPB_IR_XOR, word));
	}
	return difference;
}

struct xdpb_ir_operand
xdpb_index_load_item(struct xdpb_builder *builder, const void *array, size_t item_size,
                     struct xdpb_ir_operand item)
{
	const struct xdpb_ir_operand address =
		xdpb_build_with(builder, xdpb_build_with(builder, item, XDPB_IR_MUL, item_size),
	                        XDPB_IR_ADD, (uintptr_t)array);

	return xdpb_build_load(builder, (struct xdpb_place){address, 0, (uint8_t)(8 * item_size),
	                                                    XDPB_IR_SPACE_RUN});
}

struct xdpb_ir_operand
xdpb_index_address(const struct xdpb_array_layout *layout, struct xdpb_builder *builder,
                   struct xdpb_ir_operand place)
{
	struct xdpb_ir_operand first = xdpb_ir_constant((uintptr_t)layout->values);

	if (layout->cpu_stride != 0)
		first = xdpb_build(builder,
		                   xdpb_build_with(builder,
		                                   xdpb_build_load(builder, XDPB_RUN_MEMBER(cpu)),
		                                   XDPB_IR_MUL, layout->cpu_stride),
		                   XDPB_IR_ADD, first);
	return xdpb_build(builder, xdpb_build_with(builder, place, XDPB_IR_MUL, layout->stride),
	                  XDPB_IR_ADD, first);
}
