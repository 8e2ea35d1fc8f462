/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bpf_xdp_load_bytes() and bpf_xdp_store_bytes() of a few bytes in the first segment, as plain
 * loads and stores. Programs for several segments parse their headers this way.
 */
#include "engine/ir/lower.h"

enum {
	OFFSET = BPF_REG_2,
	BUFFER = BPF_REG_3,
	SIZE = BPF_REG_4,
	MAX_SIZE = 64,
};

/* A buffer in the packet could overlap the bytes. */
static bool
is_simple(struct xdpb_lowering *lowering)
{
	const struct xdpb_call *call = lowering->fact->call;
	const struct xdpb_ir_operand size = xdpb_lower_argument(lowering, SIZE);

	return size.kind == XDPB_IR_CONSTANT && size.value - 1 < MAX_SIZE &&
	       (call->checks[BUFFER - BPF_REG_1].kinds == XDPB_KIND_VALUE ||
	        xdpb_lower_argument(lowering, BUFFER).kind == XDPB_IR_IN_STACK);
}

/* In the stack each piece is aligned, so a later load seldom spans two. */
static void
copy(struct xdpb_lowering *lowering, struct xdpb_ir_operand start, uint32_t size, bool is_load)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_ir_operand buffer = xdpb_lower_argument(lowering, BUFFER);
	const bool in_stack = buffer.kind == XDPB_IR_IN_STACK;
	const uint32_t temporaries = builder->temporaries_used;

	for (uint32_t done = 0, bytes; done < size; done += bytes) {
		bytes = sizeof(uint64_t);
		while (bytes > size - done || (in_stack && (buffer.value + done) % bytes != 0))
			bytes /= 2;

		const struct xdpb_place packet = {start, (int16_t)done, (uint8_t)(8 * bytes),
		                                  XDPB_IR_SPACE_PACKET};
		const struct xdpb_place own = {buffer, packet.offset, packet.width,
		                               in_stack ? XDPB_IR_SPACE_STACK : XDPB_IR_SPACE_MAP};

		builder->temporaries_used = temporaries;
		if (is_load)
			xdpb_build_store(builder, own, xdpb_build_load(builder, packet));
		else if (in_stack)
			xdpb_build_store(builder, packet,
			                 xdpb_lower_load_pieces(
						 lowering, (uint32_t)buffer.value + done, bytes));
		else
			xdpb_build_store(builder, packet, xdpb_build_load(builder, own));
		xdpb_build_last(builder)->is_in_frame = !is_load;
	}
}

struct xdpb_ir_block *
xdpb_lower_simple_copy(struct xdpb_lowering *lowering, uint32_t result)
{
	struct xdpb_builder *builder = &lowering->builder;
	const struct xdpb_helper *helper = lowering->fact->call->helper;

	if (!is_simple(lowering))
		return NULL;

	const uint32_t size = (uint32_t)xdpb_lower_argument(lowering, SIZE).value;
	struct xdpb_ir_block *other = xdpb_build_block(builder);
	struct xdpb_ir_block *done = xdpb_build_block(builder);
	const struct xdpb_ir_operand start = xdpb_build(
		builder, xdpb_lower_context_member(lowering, offsetof(struct xdp_md, data)),
		XDPB_IR_ADD,
		xdpb_build_truncate(builder, xdpb_lower_argument(lowering, OFFSET), 32));
	const struct xdpb_ir_operand end = xdpb_build_with(builder, start, XDPB_IR_ADD, size);

	xdpb_build_jump_if(builder, end, BPF_JGT,
	                   xdpb_lower_context_member(lowering, offsetof(struct xdp_md, data_end)),
	                   other);
	copy(lowering, start, size, helper->intrinsic == XDPB_INTRINSIC_LOAD_BYTES);
	xdpb_build_assign(builder, result, xdpb_ir_constant(0));
	xdpb_build_jump(builder, done);
	xdpb_build_begin(builder, other);
	return done;
}
