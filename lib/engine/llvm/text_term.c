/* SPDX-License-Identifier: BSD-3-Clause */
/* Single instructions and their operands. */
#include <inttypes.h>
#include <stdarg.h>

#include "engine/llvm/text.h"

struct xdpb_term
xdpb_llvm_write(struct xdpb_llvm_writer *writer, const char *format, ...)
{
	struct xdpb_term result;
	va_list args;

	snprintf(result.text, sizeof(result.text), "%%%u", ++writer->names);
	fprintf(writer->body, "  %s = ", result.text);
	va_start(args, format);
	vfprintf(writer->body, format, args);
	va_end(args);
	fputc('\n', writer->body);
	return result;
}

void
xdpb_llvm_constant(struct xdpb_llvm_writer *writer, const char *name, const void *bytes,
                   size_t size)
{
	fprintf(writer->globals, "%s = constant [%zu x i8] c\"", name, size);
	for (size_t i = 0; i < size; i++)
		fprintf(writer->globals, "\\%02X", ((const uint8_t *)bytes)[i]);
	fputs("\", align 16\n", writer->globals);
}

struct xdpb_term
xdpb_llvm_slot(struct xdpb_llvm_writer *writer, uint64_t offset)
{
	if (offset >= writer->ir->stack_size || xdpb_ir_is_exposed(writer->ir, offset / 8))
		return xdpb_llvm_pointer(writer, xdpb_ir_in_stack(offset));
	return xdpb_llvm_write(writer, "getelementptr i8, ptr %%s%" PRIu64 ", i64 %" PRIu64,
	                       offset / 8, offset % 8);
}

struct xdpb_term
xdpb_llvm_shadow(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	return xdpb_llvm_write(writer, "getelementptr i8, ptr %%shadow, i64 %d", op->shadow - 1);
}

static struct xdpb_term
address_in(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand)
{
	return xdpb_llvm_write(writer, "getelementptr i8, ptr %s, i64 %" PRId64,
	                       operand.kind == XDPB_IR_IN_STACK ? "%stack" : "%run",
	                       (int64_t)operand.value);
}

static struct xdpb_term
read_variable(struct xdpb_llvm_writer *writer, uint64_t variable)
{
	struct xdpb_llvm_variable *known = &writer->variables[variable];

	if (known->block != writer->block)
		*known = (struct xdpb_llvm_variable){
			xdpb_llvm_write(writer, "load i64, ptr %%v%" PRIu64, variable),
			writer->block, true};
	return known->term;
}

struct xdpb_term
xdpb_llvm_number(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand)
{
	struct xdpb_term term;

	if (operand.kind == XDPB_IR_VARIABLE)
		return read_variable(writer, operand.value);
	if (operand.kind != XDPB_IR_CONSTANT)
		return xdpb_llvm_write(writer, "ptrtoint ptr %s to i64",
		                       address_in(writer, operand).text);
	snprintf(term.text, sizeof(term.text), "%" PRId64, (int64_t)operand.value);
	return term;
}

struct xdpb_term
xdpb_llvm_pointer(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand)
{
	if (operand.kind == XDPB_IR_IN_STACK || operand.kind == XDPB_IR_IN_RUN)
		return address_in(writer, operand);
	return xdpb_llvm_write(writer, "inttoptr i64 %s to ptr",
	                       xdpb_llvm_number(writer, operand).text);
}

void
xdpb_llvm_result(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                 struct xdpb_term value)
{
	if (op->result != XDPB_IR_NO_VARIABLE)
		writer->variables[op->result] =
			(struct xdpb_llvm_variable){value, writer->block, false};
}

void
xdpb_llvm_store_variables(struct xdpb_llvm_writer *writer)
{
	const struct xdpb_ir_block *block = writer->block;

	for (uint32_t i = 0; i < block->op_count; i++) {
		const uint32_t variable = writer->ir->ops.items[block->first_op + i].result;
		bool is_needed = false;

		if (variable == XDPB_IR_NO_VARIABLE || writer->variables[variable].is_stored)
			continue;
		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
			is_needed |= xdpb_bit_is_set(block->next[edge]->live, variable);
		if (is_needed)
			fprintf(writer->body, "  store i64 %s, ptr %%v%u\n",
			        writer->variables[variable].term.text, variable);
		writer->variables[variable].is_stored = true;
	}
}
