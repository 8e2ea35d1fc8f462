/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program as LLVM's textual IR. It leaves LLVM nothing undefined to exploit: no operation has a
 * wrapping or alignment promise, the stack starts as zeros, and what other threads can write is
 * read at most once.
 */
#ifndef XDPB_ENGINE_LLVM_TEXT_H
#define XDPB_ENGINE_LLVM_TEXT_H

#include <stdio.h>

#include "engine/ir/ir.h"
#include "engine/llvm/frame.h"

/* A number, or a name, as it stands in the text. */
struct xdpb_term {
	char text[48];
};

/* What a variable holds, in the block that has last read or assigned it. */
struct xdpb_llvm_variable {
	struct xdpb_term term;
	const struct xdpb_ir_block *block;
	bool is_stored; /* in its alloca, for other blocks */
};

/* One function. */
struct xdpb_llvm_writer {
	FILE *body;
	FILE *globals;
	const struct xdpb_ir *ir;
	const struct xdpb_ir_block *block;
	struct xdpb_llvm_variable *variables;
	uint32_t names; /* given out in the whole module */
	uint32_t far_lookups;
	bool is_slice;
};

/* `slice` has no blocks if there is no look-ahead. free() the result. */
char *xdpb_llvm_write_module(const struct xdpb_ir *ir, const struct xdpb_ir *slice,
                             const struct xdpb_settings *settings);

/* Writes one instruction, and gives its result. */
struct xdpb_term xdpb_llvm_write(struct xdpb_llvm_writer *writer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* An operand as an i64, and as a ptr. */
struct xdpb_term xdpb_llvm_number(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand);
struct xdpb_term xdpb_llvm_pointer(struct xdpb_llvm_writer *writer, struct xdpb_ir_operand operand);

/* A ptr to the stack, valid to the end of the slot. */
struct xdpb_term xdpb_llvm_slot(struct xdpb_llvm_writer *writer, uint64_t offset);

/* A ptr to the operation's `shadow`, outside the slice. */
struct xdpb_term xdpb_llvm_shadow(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op);

void xdpb_llvm_result(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                      struct xdpb_term value);

/* Stores the variables that the block has assigned, and that the blocks after it need. */
void xdpb_llvm_store_variables(struct xdpb_llvm_writer *writer);

/* Defines a constant with these bytes. */
void xdpb_llvm_constant(struct xdpb_llvm_writer *writer, const char *name, const void *bytes,
                        size_t size);

/* In the slice: ends it if the pointer leads into the first page. */
void xdpb_llvm_stop_at_null(struct xdpb_llvm_writer *writer, struct xdpb_term pointer);

/* Likewise if it `checks_reads`, and the load or the lookup's key is not where it should be. */
void xdpb_llvm_check_read(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                          struct xdpb_term pointer);

/* An XDPB_IR_CALL or an XDPB_IR_FAR_ELEMENT; and what it needs at the function's start. */
void xdpb_llvm_call(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op);
void xdpb_llvm_call_storage(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op);

/* xdpb_llvm_call(), with what it needs of the current packet and does to it. */
void xdpb_llvm_packet_call(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op);
void xdpb_llvm_packet_storage(struct xdpb_llvm_writer *writer);

/* Writes the current packet into the struct xdpb_run. */
void xdpb_llvm_show_packet(struct xdpb_llvm_writer *writer);

/* False unless that member of the struct xdpb_run is kept in a variable. */
bool xdpb_llvm_member(struct xdpb_llvm_writer *writer, uint64_t offset, struct xdpb_term *value);

/* An XDPB_IR_SUM; what those need at the function's start; and where a packet ends on a hot path.
 */
void xdpb_llvm_sum(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op);
void xdpb_llvm_sums_storage(struct xdpb_llvm_writer *writer);
void xdpb_llvm_add_deferred(struct xdpb_llvm_writer *writer);

/* Where an edge leads; and the blocks that settle the sums on edges that leave the hot paths. */
struct xdpb_term xdpb_llvm_label(const struct xdpb_llvm_writer *writer,
                                 const struct xdpb_ir_block *block, unsigned int edge);
void xdpb_llvm_exits(struct xdpb_llvm_writer *writer, const struct xdpb_ir_block *block);

#endif
