/* SPDX-License-Identifier: BSD-3-Clause */
/* What a slice checks before it reads, in place of the program's branches that it has skipped. */
#include <inttypes.h>

#include "engine/llvm/text.h"

static void
stop_if(struct xdpb_llvm_writer *writer, struct xdpb_term condition)
{
	fprintf(writer->body,
	        "  br i1 %1$s, label %%stop, label %%on%2$u, !prof !{!\"branch_weights\", i32 0, i32 1}\n"
	        "on%2$u:\n",
	        condition.text, writer->names++);
}

void
xdpb_llvm_stop_at_null(struct xdpb_llvm_writer *writer, struct xdpb_term pointer)
{
	const struct xdpb_term address =
		xdpb_llvm_write(writer, "ptrtoint ptr %s to i64", pointer.text);

	stop_if(writer,
	        xdpb_llvm_write(writer, "icmp ult i64 %s, %d", address.text, XDPB_IR_NULL_PAGE));
}

static struct xdpb_term
is_outside_values(struct xdpb_llvm_writer *writer, const struct xdpb_map *map,
                  struct xdpb_term address, uint32_t bytes)
{
	const bool is_array = map->array.values != NULL;
	const struct xdpb_array_layout *layout =
		is_array ? &map->array : &xdpb_hash_table_of(map)->values;
	const uint64_t count =
		is_array ? map->def.max_entries : xdpb_hash_table_of(map)->element_count;
	const uint64_t size = (map->cpus - 1) * layout->cpu_stride + (count - 1) * layout->stride +
	                      map->def.value_size;
	const struct xdpb_term offset = xdpb_llvm_write(writer, "sub i64 %s, %" PRIuPTR,
	                                                address.text, (uintptr_t)layout->values);

	return xdpb_llvm_write(writer, "icmp uge i64 %s, %" PRIu64, offset.text,
	                       bytes <= size ? size - bytes + 1 : 0);
}

static struct xdpb_term
is_outside_buffer(struct xdpb_llvm_writer *writer, struct xdpb_term address, uint32_t bytes)
{
	const struct xdpb_term answer = xdpb_llvm_write(
		writer, "call i32 @xdpb_frame_is_outside(ptr %%mbuf, i64 %s, i64 %u)", address.text,
		bytes);

	return xdpb_llvm_write(writer, "icmp ne i32 %s, 0", answer.text);
}

static uint32_t
bytes_read_by(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_LOAD)
		return op->width / 8;
	return op->call->has_cpu_map ? op->call->shape->key_size : op->call->map->def.key_size;
}

void
xdpb_llvm_check_read(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                     struct xdpb_term pointer)
{
	if (!writer->ir->checks_reads || !xdpb_ir_can_check(op))
		return;

	const struct xdpb_term address =
		xdpb_llvm_write(writer, "ptrtoint ptr %s to i64", pointer.text);
	const uint32_t bytes = bytes_read_by(op);

	stop_if(writer, op->values_of != NULL
	                        ? is_outside_values(writer, op->values_of, address, bytes)
	                        : is_outside_buffer(writer, address, bytes));
}
