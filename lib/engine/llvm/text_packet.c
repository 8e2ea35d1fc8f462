/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The current packet is in variables. Its members of the struct xdpb_run are written only before a
 * call that may read them.
 */
#include "engine/llvm/text.h"

void
xdpb_llvm_packet_storage(struct xdpb_llvm_writer *writer)
{
	fputs("  %packet = alloca {i64, i64, i64}\n"
	      "  store {i64, i64, i64} zeroinitializer, ptr %packet\n"
	      "  %data = getelementptr i64, ptr %packet, i64 0\n"
	      "  %data_end = getelementptr i64, ptr %packet, i64 1\n"
	      "  store i64 %first_data, ptr %data\n"
	      "  store i64 %first_data_end, ptr %data_end\n",
	      writer->body);
}

bool
xdpb_llvm_member(struct xdpb_llvm_writer *writer, uint64_t offset, struct xdpb_term *value)
{
	switch (offset) {
	case offsetof(struct xdpb_run, cpu):
		*value = (struct xdpb_term){"%cpu"};
		return true;
	case offsetof(struct xdpb_run, index):
		*value = xdpb_llvm_write(writer, "trunc i64 %%index to i32");
		return true;
	case offsetof(struct xdpb_run, data):
		*value = xdpb_llvm_write(writer, "load i64, ptr %%data");
		return true;
	case offsetof(struct xdpb_run, data_end):
		*value = xdpb_llvm_write(writer, "load i64, ptr %%data_end");
		return true;
	default:
		return false;
	}
}

void
xdpb_llvm_show_packet(struct xdpb_llvm_writer *writer)
{
	if (writer->ir->needs & XDPB_IR_NEEDS_MBUF)
		fputs("  call void @xdpb_frame_show_packet(ptr %run, ptr %mbuf, i64 %index, ptr %packet)\n",
		      writer->body);
}

static bool
may_read_packet(const struct xdpb_ir_call *call)
{
	if (call->role == XDPB_IR_CALL_LOOKUP || call->role == XDPB_IR_CALL_UPDATE ||
	    call->role == XDPB_IR_CALL_TAIL)
		return false;
	return call->helper == NULL || call->helper->bitcode_name == NULL ||
	       (call->helper->flags & (XDPB_HELPER_USES_PACKET | XDPB_HELPER_USES_CLOCK)) != 0;
}

/* The function of the bitcode that stands for a helper which moves the packet, or NULL. */
static const char *
simple_case_of(const struct xdpb_llvm_writer *writer, const struct xdpb_ir_call *call)
{
	if (call->role == XDPB_IR_CALL_MAKE_META)
		return writer->is_slice ? "xdpb_frame_make_slice_meta" : "xdpb_frame_make_meta";
	if (writer->is_slice && xdpb_ir_moves_head(call))
		return "xdpb_frame_move_slice";
	return call->role == XDPB_IR_CALL_MOVE_HEAD ? "xdpb_frame_move_head" : NULL;
}

void
xdpb_llvm_packet_call(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	const struct xdpb_ir_call *call = op->call;
	const char *simple = simple_case_of(writer, call);

	if (simple != NULL) {
		xdpb_llvm_result(writer, op,
		                 xdpb_llvm_write(writer,
		                                 "call i64 @%s(ptr %%run, ptr %%mbuf, i64 %%index, "
		                                 "ptr %%packet, i64 %s)",
		                                 simple,
		                                 xdpb_llvm_number(writer, call->args[1]).text));
		return;
	}
	if (call->role == XDPB_IR_CALL_ADJUST_HEAD) {
		xdpb_llvm_result(
			writer, op,
			xdpb_llvm_write(
				writer,
				"call i64 @xdpb_frame_adjust_head(ptr %%run, ptr %%mbuf, i64 %%index, "
				"ptr %%packet, i64 %s, ptr %s)",
				xdpb_llvm_number(writer, call->args[1]).text,
				xdpb_llvm_pointer(writer, xdpb_ir_constant(call->function)).text));
		return;
	}
	/* A clock may be a capture's, which needs only the packet's number. */
	if (op->code == XDPB_IR_CALL && call->helper != NULL && call->helper->likely_result != 0)
		fputs("  call void @xdpb_frame_show_index(ptr %run, i64 %index)\n", writer->body);
	else if (op->code == XDPB_IR_CALL && may_read_packet(call))
		xdpb_llvm_show_packet(writer);
	xdpb_llvm_call(writer, op);
	if (xdpb_ir_moves_packet(op))
		fputs("  call void @xdpb_frame_read_ends(ptr %run, ptr %packet)\n", writer->body);
}
