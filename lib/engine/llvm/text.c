/* SPDX-License-Identifier: BSD-3-Clause */
/* Variables, and stack slots without an address, are allocas that LLVM turns into registers. */
#include "engine/llvm/text.h"

#include <stdlib.h>

#include "common/error.h"
#include "helper/table.h"

enum {
	MAX_STORES = 128 /* that zero the stack sooner than a call does */
};

static const char declarations[] =
	"declare i16 @llvm.bswap.i16(i16)\n"
	"declare i32 @llvm.bswap.i32(i32)\n"
	"declare i64 @llvm.bswap.i64(i64)\n"
	"declare i32 @llvm.umax.i32(i32, i32)\n"
	"declare i64 @llvm.umax.i64(i64, i64)\n"
	"declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\n"
	"declare i64 @xdpb_frame_fault(ptr, i64, ptr) cold\n"
	"declare i64 @xdpb_frame_tail_call(ptr, ptr)\n"
	"declare void @xdpb_frame_show_packet(ptr, ptr, i64, ptr)\n"
	"declare void @xdpb_frame_show_index(ptr, i64)\n"
	"declare void @xdpb_frame_read_ends(ptr, ptr)\n"
	"declare i64 @xdpb_frame_move_head(ptr, ptr, i64, ptr, i64)\n"
	"declare i64 @xdpb_frame_move_slice(ptr, ptr, i64, ptr, i64)\n"
	"declare i64 @xdpb_frame_make_meta(ptr, ptr, i64, ptr, i64)\n"
	"declare i64 @xdpb_frame_make_slice_meta(ptr, ptr, i64, ptr, i64)\n"
	"declare i64 @xdpb_frame_slice_meta_length(ptr, i64, ptr)\n"
	"declare i32 @xdpb_frame_is_outside(ptr, i64, i64)\n"
	"declare i64 @xdpb_frame_adjust_head(ptr, ptr, i64, ptr, i64, ptr)\n"
	"declare void @xdpb_frame_add_sums(ptr)\n"
	"declare i64 @add_words(ptr, i64, i64, i64, i64)\n"
	"declare ptr @xdpb_frame_lookup(ptr, ptr, ptr, i32, i32)\n"
	"declare ptr @xdpb_frame_lookup_hinted(ptr, ptr, ptr, i32, i32, ptr, i64, i32)\n"
	"declare void @xdpb_frame_take_digest(ptr, ptr, ptr, i32, ptr, i64, i32, ptr)\n"
	"declare ptr @xdpb_frame_lookup_digested(ptr, ptr, ptr, i32, i32, ptr, i64, i32, ptr)\n"
	"declare ptr @xdpb_frame_lookup_inserted(ptr, ptr, ptr, i32, i32)\n"
	"declare i64 @xdpb_frame_update(ptr, ptr, ptr, ptr, i32, ptr, i32, i32, i64, i32, ptr, "
	"i64, i32, ptr)\n"
	"declare ptr @xdpb_frame_peek(ptr, ptr, ptr, ptr, i32, i32, i32)\n"
	"declare ptr @xdpb_frame_sample(ptr, i32)\n"
	"declare i32 @xdpb_frame_is_far(ptr, i32, ptr, i32)\n"
	"declare i32 @xdpb_frame_fetch(ptr, ptr, ptr, ptr, i32, i32, i32)\n"
	"declare i32 @xdpb_frame_fetch_element(ptr, ptr)\n"
	/* Type-based alias analysis, with a type for each xdpb_ir_space.
           !1N is the tag of space N. */
	"!9 = !{!\"xdpburst\"}\n"
	"!0 = !{!\"any\", !9, i64 0}\n"
	"!1 = !{!\"run\", !9, i64 0}\n"
	"!2 = !{!\"stack\", !0, i64 0}\n"
	"!3 = !{!\"packet\", !0, i64 0}\n"
	"!4 = !{!\"map\", !0, i64 0}\n"
	"!10 = !{!0, !0, i64 0}\n"
	"!11 = !{!1, !1, i64 0}\n"
	"!12 = !{!2, !2, i64 0}\n"
	"!13 = !{!3, !3, i64 0}\n"
	"!14 = !{!4, !4, i64 0}\n";

_Static_assert(XDPB_IR_SPACE_RUN == 1 && XDPB_IR_SPACE_STACK == 2 && XDPB_IR_SPACE_MAP == 4 &&
                       XDPB_IR_SPACES == 5,
               "see above");

static struct xdpb_term
narrowed(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand, unsigned int width)
{
	struct xdpb_term whole = xdpb_llvm_number(writer, operand);

	return width == 64 ? whole
	                   : xdpb_llvm_write(writer, "trunc i64 %s to i%u", whole.text, width);
}

static void
write_widened(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op, struct xdpb_term value)
{
	xdpb_llvm_result(writer, op,
	                 op->width == 64 ? value
	                                 : xdpb_llvm_write(writer, "zext i%u %s to i64", op->width,
	                                                   value.text));
}

/* A slice may have skipped the branch that keeps a divisor or a count in range. */
static struct xdpb_term
second_operand(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	const struct xdpb_term b = narrowed(writer, op->b, op->width);

	if (!writer->ir->checks_reads || !xdpb_ir_needs_range(op))
		return b;
	if (op->code != XDPB_IR_DIV && op->code != XDPB_IR_MOD)
		return xdpb_llvm_write(writer, "and i%u %s, %u", op->width, b.text, op->width - 1);
	return xdpb_llvm_write(writer, "call i%1$u @llvm.umax.i%1$u(i%1$u %2$s, i%1$u 1)",
	                       op->width, b.text);
}

static void
write_arithmetic(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	static const char *const names[] = {
		[XDPB_IR_ADD] = "add",  [XDPB_IR_SUB] = "sub",   [XDPB_IR_MUL] = "mul",
		[XDPB_IR_DIV] = "udiv", [XDPB_IR_MOD] = "urem",  [XDPB_IR_OR] = "or",
		[XDPB_IR_AND] = "and",  [XDPB_IR_XOR] = "xor",   [XDPB_IR_LSH] = "shl",
		[XDPB_IR_RSH] = "lshr", [XDPB_IR_ARSH] = "ashr",
	};
	struct xdpb_term value = narrowed(writer, op->a, op->width);

	if (op->code == XDPB_IR_SWAP_BYTES)
		value = xdpb_llvm_write(writer, "call i%u @llvm.bswap.i%u(i%u %s)", op->width,
		                        op->width, op->width, value.text);
	else if (op->code != XDPB_IR_MOVE)
		value = xdpb_llvm_write(writer, "%s i%u %s, %s", names[op->code], op->width,
		                        value.text, second_operand(writer, op).text);
	write_widened(writer, op, value);
}

static void
write_atomic_add(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                 struct xdpb_ir_operand address, struct xdpb_ir_operand number)
{
	struct xdpb_term pointer = xdpb_llvm_pointer(writer, address);

	write_widened(writer, op,
	              xdpb_llvm_write(writer, "atomicrmw add ptr %s, i%u %s seq_cst", pointer.text,
	                              op->width, narrowed(writer, number, op->width).text));
}

/* LLVM follows a pointer through the turns of a loop only as an offset from another pointer. */
static struct xdpb_term
base_of(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	if (op->a.kind == XDPB_IR_IN_STACK)
		return xdpb_llvm_slot(writer, op->a.value);
	if (!op->is_in_counted_loop || op->space != XDPB_IR_SPACE_PACKET ||
	    !(writer->ir->needs & XDPB_IR_NEEDS_DATA))
		return xdpb_llvm_pointer(writer, op->a);

	const struct xdpb_term offset = xdpb_llvm_write(writer, "sub i64 %s, %%first_data",
	                                                xdpb_llvm_number(writer, op->a).text);
	return xdpb_llvm_write(writer, "getelementptr i8, ptr %s, i64 %s",
	                       xdpb_llvm_write(writer, "inttoptr i64 %%first_data to ptr").text,
	                       offset.text);
}

static void
write_access(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	bool in_stack = op->a.kind == XDPB_IR_IN_STACK;
	bool shared =
		!in_stack && (op->space == XDPB_IR_SPACE_MAP || op->space == XDPB_IR_SPACE_ANY);
	struct xdpb_term member;

	if (op->is_meta_length && writer->is_slice) {
		xdpb_llvm_result(
			writer, op,
			xdpb_llvm_write(writer, "call i64 @xdpb_frame_slice_meta_length(ptr %%run, "
		                                "i64 %%index, ptr %%packet)"));
		return;
	}
	if (op->a.kind == XDPB_IR_IN_RUN && xdpb_llvm_member(writer, op->a.value, &member)) {
		write_widened(writer, op, member);
		return;
	}

	if (op->reads_shadow && !writer->is_slice) {
		write_widened(writer, op,
		              xdpb_llvm_write(writer, "load i%u, ptr %s, align 1", op->width,
		                              xdpb_llvm_shadow(writer, op).text));
		return;
	}
	if (op->code == XDPB_IR_STORE && op->shadow != 0 && op->space == XDPB_IR_SPACE_MAP &&
	    !writer->is_slice)
		fprintf(writer->body, "  store i%u %s, ptr %s, align 1\n", op->width,
		        narrowed(writer, op->b, op->width).text, xdpb_llvm_shadow(writer, op).text);

	struct xdpb_term base = base_of(writer, op);
	struct xdpb_term pointer =
		op->offset == 0 ? base
				: xdpb_llvm_write(writer, "getelementptr i8, ptr %s, i64 %d",
	                                          base.text, op->offset);
	if (writer->is_slice && op->is_harmless && shared)
		xdpb_llvm_stop_at_null(writer, pointer);
	xdpb_llvm_check_read(writer, op, pointer);
	/* Unlike a volatile one, this goes if nothing needs it. It too has only one result. */
	if (writer->is_slice && shared && op->is_own_load)
		write_widened(
			writer, op,
			xdpb_llvm_write(writer, "freeze i%u %s", op->width,
		                        xdpb_llvm_write(writer,
		                                        "load i%u, ptr %s, align 1, !tbaa !1%u",
		                                        op->width, pointer.text, op->space)
		                                .text));
	else if (op->code == XDPB_IR_LOAD)
		write_widened(writer, op,
		              xdpb_llvm_write(writer, "load %si%u, ptr %s, align 1, !tbaa !1%u",
		                              shared ? "volatile " : "", op->width, pointer.text,
		                              op->space));
	else
		fprintf(writer->body, "  store %si%u %s, ptr %s, align 1, !tbaa !1%u\n",
		        shared ? "volatile " : "", op->width,
		        narrowed(writer, op->b, op->width).text, pointer.text, op->space);
}

static void
write_operation(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_LOAD || op->code == XDPB_IR_STORE)
		write_access(writer, op);
	else if (op->code == XDPB_IR_SUM)
		xdpb_llvm_sum(writer, op);
	else if (op->code == XDPB_IR_ATOMIC_ADD)
		write_atomic_add(writer, op, op->a, op->b);
	else if (op->call == NULL)
		write_arithmetic(writer, op);
	else if (op->call->role == XDPB_IR_CALL_FETCH_ADD)
		write_atomic_add(writer, op, op->call->args[0], op->call->args[1]);
	else
		xdpb_llvm_packet_call(writer, op);
}

static void
write_ending(struct xdpb_llvm_writer *writer, const struct xdpb_ir_block *block)
{
	static const char *const conditions[16] = {
		[BPF_JEQ >> 4] = "eq",   [BPF_JNE >> 4] = "ne",   [BPF_JGT >> 4] = "ugt",
		[BPF_JGE >> 4] = "uge",  [BPF_JLT >> 4] = "ult",  [BPF_JLE >> 4] = "ule",
		[BPF_JSGT >> 4] = "sgt", [BPF_JSGE >> 4] = "sge", [BPF_JSLT >> 4] = "slt",
		[BPF_JSLE >> 4] = "sle",
	};
	struct xdpb_term term = xdpb_llvm_number(writer, block->a);

	switch (block->ending) {
	case XDPB_IR_JUMP:
		fprintf(writer->body, "  br label %s\n", xdpb_llvm_label(writer, block, 0).text);
		return;
	case XDPB_IR_BRANCH:
		term = xdpb_llvm_write(writer, "icmp %s i64 %s, %s",
		                       conditions[block->condition >> 4], term.text,
		                       xdpb_llvm_number(writer, block->b).text);
		fprintf(writer->body, "  br i1 %s, label %s, label %s", term.text,
		        xdpb_llvm_label(writer, block, 1).text,
		        xdpb_llvm_label(writer, block, 0).text);
		if ((block->weights[0] | block->weights[1]) != 0)
			fprintf(writer->body, ", !prof !{!\"branch_weights\", i32 %u, i32 %u}",
			        block->weights[1], block->weights[0]);
		fputc('\n', writer->body);
		return;
	case XDPB_IR_TAIL_CALL:
		xdpb_llvm_show_packet(writer);
		term = xdpb_llvm_write(writer, "call i64 @xdpb_frame_tail_call(ptr %%run, ptr %s)",
		                       xdpb_llvm_pointer(writer, block->a).text);
		break;
	case XDPB_IR_RESTART:
		term = xdpb_llvm_number(writer, xdpb_ir_constant(XDPB_RESULT_RESTART));
		break;
	case XDPB_IR_FAULT:
		term = xdpb_llvm_write(writer,
		                       "call i64 @xdpb_frame_fault(ptr %%run, i64 %%index, ptr %s)",
		                       xdpb_llvm_pointer(writer, block->a).text);
		break;
	default:
		break;
	}
	fprintf(writer->body, "  ret i64 %s\n", term.text);
}

static void
write_storage(struct xdpb_llvm_writer *writer)
{
	const struct xdpb_ir *ir = writer->ir;
	uint32_t slots = ir->stack_size / 8;

	fprintf(writer->body, "  %%stack = alloca [%u x i64], align 16\n", slots);
	fprintf(writer->body, "  %%shadow = alloca [%d x i8], align 8\n", XDPB_IR_MAX_SHADOW);
	xdpb_llvm_packet_storage(writer);
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		fprintf(writer->body, "  %%argument%u = alloca [%d x i8], align 8\n", i,
		        XDPB_IR_MAX_READ_SIZE);
	for (uint32_t site = 1; site <= ir->digest_sites; site++)
		fprintf(writer->body,
		        "  %%digested%1$u = alloca [%2$zu x i8], align 8\n"
		        "  store [%2$zu x i8] zeroinitializer, ptr %%digested%1$u\n",
		        site, sizeof(struct xdpb_digested));
	for (uint32_t site = 0; site < XDPB_MAX_SITES; site++)
		fprintf(writer->body,
		        "  %%found%1$u = alloca ptr\n  store ptr null, ptr %%found%1$u\n", site);
	xdpb_llvm_sums_storage(writer);
	for (uint32_t variable = 0; variable < ir->variable_count; variable++)
		fprintf(writer->body, "  %%v%u = alloca i64\n", variable);
	for (uint32_t slot = 0; slot < slots; slot++)
		if (!xdpb_ir_is_exposed(ir, slot))
			fprintf(writer->body, "  %%s%u = alloca i64\n", slot);
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		for (uint32_t op = 0; op < ir->blocks.items[i]->op_count; op++)
			xdpb_llvm_call_storage(writer,
			                       &ir->ops.items[ir->blocks.items[i]->first_op + op]);

	if (ir->exposes_all && slots > MAX_STORES && !ir->zeroes_stack) {
		fprintf(writer->body,
		        "  call void @llvm.memset.p0.i64(ptr %%stack, i8 0, i64 %u, i1 false)\n",
		        ir->stack_size);
		return;
	}

	const uint32_t shadow_slots = writer->is_slice ? xdpb_ir_shadow_size(ir) / 8 : 0;
	for (uint32_t slot = ir->zeroes_stack ? slots - shadow_slots : 0; slot < slots; slot++)
		fprintf(writer->body, "  store i64 0, ptr %s\n",
		        xdpb_llvm_slot(writer, 8 * (uint64_t)slot).text);
}

static void
write_function(struct xdpb_llvm_writer *writer, const struct xdpb_ir *ir, const char *name,
               const char *inlining)
{
	writer->ir = ir;
	fprintf(writer->body,
	        "define i64 @%s(ptr %%run, ptr %%mbuf, i64 %%index, i32 %%cpu, i64 %%first_data, "
	        "i64 %%first_data_end%s) %s nounwind {\n",
	        name, writer->is_slice ? ", ptr %ahead" : "", inlining);
	if (ir->blocks.count != 0) {
		write_storage(writer);
		fputs("  br label %b0\n", writer->body);
	}
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		fprintf(writer->body, "b%u:\n", i);
		writer->block = block;
		for (uint32_t op = 0; op < block->op_count; op++)
			write_operation(writer, &ir->ops.items[block->first_op + op]);
		xdpb_llvm_store_variables(writer);
		if (!block->is_cold && xdpb_ir_successors(block) == 0)
			xdpb_llvm_add_deferred(writer);
		write_ending(writer, block);
		xdpb_llvm_exits(writer, block);
	}
	fputs("stop:\n  ret i64 0\n}\n", writer->body);
}

static void
declare_helpers(FILE *out)
{
	const struct xdpb_helper *helper;

	for (size_t i = 0; (helper = xdpb_helper_at(i)) != NULL; i++)
		if (helper->bitcode_name != NULL)
			fprintf(out, "declare i64 @%s(ptr, i64, i64, i64, i64)\n",
			        helper->bitcode_name);
}

char *
xdpb_llvm_write_module(const struct xdpb_ir *ir, const struct xdpb_ir *slice,
                       const struct xdpb_settings *settings)
{
	char *text = NULL;
	char *globals = NULL;
	size_t size;
	size_t globals_size;
	struct xdpb_llvm_writer writer = {
		.body = open_memstream(&text, &size),
		.globals = open_memstream(&globals, &globals_size),
		/* The other two have no more. */
		.variables = calloc(ir->variable_count + 1, sizeof(*writer.variables)),
	};
	bool written = writer.body != NULL && writer.globals != NULL && writer.variables != NULL;

	if (written) {
		xdpb_llvm_constant(&writer, "@xdpb_settings", settings, sizeof(*settings));
		write_function(&writer, ir, "xdpb_program_run", "alwaysinline");
		write_function(&writer, ir->original ?: &(struct xdpb_ir){0},
		               "xdpb_program_restart", "alwaysinline");
		writer.is_slice = true;
		write_function(&writer, slice, "xdpb_program_slice", "alwaysinline");
		declare_helpers(writer.globals);
		written = fflush(writer.globals) == 0 && !ferror(writer.globals) &&
		          fprintf(writer.body, "%s%s", globals, declarations) > 0 &&
		          !ferror(writer.body);
	}
	written &= writer.globals != NULL && fclose(writer.globals) == 0;
	written &= writer.body != NULL && fclose(writer.body) == 0;
	free(globals);
	free(writer.variables);
	if (written)
		return text;
	free(text);
	xdpb_fail_memory();
	return NULL;
}
