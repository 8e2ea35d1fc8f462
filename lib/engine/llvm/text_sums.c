/* SPDX-License-Identifier: BSD-3-Clause */
/* The sums of tuned code, on their way to the struct xdpb_run. */
#include "engine/llvm/text.h"

void
xdpb_llvm_sums_storage(struct xdpb_llvm_writer *writer)
{
	for (uint32_t i = 0; i < writer->ir->sum_count; i++)
		fprintf(writer->body, "  %%sum%1$u = alloca i64\n  store i64 0, ptr %%sum%1$u\n",
		        i);
}

static struct xdpb_term
in_run(struct xdpb_llvm_writer *writer, uint64_t index)
{
	return xdpb_llvm_pointer(
		writer, xdpb_ir_in_run(offsetof(struct xdpb_run, sums) + index * sizeof(uint64_t)));
}

static void
add_to(struct xdpb_llvm_writer *writer, struct xdpb_term pointer, struct xdpb_term number)
{
	const struct xdpb_term before =
		xdpb_llvm_write(writer, "load i64, ptr %s, !tbaa !11", pointer.text);

	fprintf(writer->body, "  store i64 %s, ptr %s, !tbaa !11\n",
	        xdpb_llvm_write(writer, "add i64 %s, %s", before.text, number.text).text,
	        pointer.text);
}

void
xdpb_llvm_sum(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	struct xdpb_term pointer;

	if (writer->ir->sums[op->a.value].is_deferred)
		snprintf(pointer.text, sizeof(pointer.text), "%%sum%u", (uint32_t)op->a.value);
	else
		pointer = in_run(writer, op->a.value);
	add_to(writer, pointer, xdpb_llvm_number(writer, op->b));
}

static struct xdpb_term
deferred(struct xdpb_llvm_writer *writer, uint32_t index)
{
	return xdpb_llvm_write(writer, "load i64, ptr %%sum%u", index);
}

void
xdpb_llvm_add_deferred(struct xdpb_llvm_writer *writer)
{
	for (uint32_t i = 0; i < writer->ir->sum_count; i++) {
		const struct xdpb_ir_sum *sum = &writer->ir->sums[i];

		if (!sum->is_deferred)
			continue;

		struct xdpb_term number = deferred(writer, i);
		if (sum->leader != 0)
			number = xdpb_llvm_write(writer, "sub i64 %s, %s", number.text,
			                         deferred(writer, sum->leader - 1U).text);
		add_to(writer, in_run(writer, i), number);
	}
}

static bool
leaves_hot_paths(const struct xdpb_ir *ir, const struct xdpb_ir_block *block, unsigned int edge)
{
	return ir->sum_count != 0 && !block->is_cold && block->next[edge]->is_cold;
}

struct xdpb_term
xdpb_llvm_label(const struct xdpb_llvm_writer *writer, const struct xdpb_ir_block *block,
                unsigned int edge)
{
	struct xdpb_term label;

	if (leaves_hot_paths(writer->ir, block, edge))
		snprintf(label.text, sizeof(label.text), "%%exit%u.%u", block->id, edge);
	else
		snprintf(label.text, sizeof(label.text), "%%b%u", block->next[edge]->id);
	return label;
}

void
xdpb_llvm_exits(struct xdpb_llvm_writer *writer, const struct xdpb_ir_block *block)
{
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
		if (!leaves_hot_paths(writer->ir, block, edge))
			continue;
		fprintf(writer->body, "exit%u.%u:\n", block->id, edge);
		/* A packet that restarts counts again. */
		if (block->next[edge]->ending != XDPB_IR_RESTART)
			xdpb_llvm_add_deferred(writer);
		fprintf(writer->body,
		        "  call void @xdpb_frame_add_sums(ptr %%run)\n  br label %%b%u\n",
		        block->next[edge]->id);
	}
}
