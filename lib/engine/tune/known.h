/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The constants that variables and the stack hold on one path. Each variable is a cell, and so is
 * each byte of the stack, the length of the metadata, and the place of the packet's dynptr.
 * Forgetting a cell is always safe.
 */
#ifndef XDPB_ENGINE_TUNE_KNOWN_H
#define XDPB_ENGINE_TUNE_KNOWN_H

#include "engine/ir/ir.h"

enum xdpb_base {
	XDPB_BASE_NONE,
	XDPB_BASE_STACK,
	XDPB_BASE_DATA, /* the frame's start, as it is now */
	/* NULL or an inner map, from a slot that only the CPU picks. `value` is the outer map. */
	XDPB_BASE_INNER_MAP,
	XDPB_BASE_VALUE, /* NULL or a value of a hash or a trie */
};

/* `value`, plus `per_cpu` times the CPU's number as in a per-CPU array, or plus a base. */
struct xdpb_number {
	uint64_t value;
	uint64_t per_cpu;
	bool is_known;
	uint8_t base;
	uint8_t size; /* in a byte of the stack that is part of no constant: that of the whole */
	/* Of an XDPB_BASE_VALUE. */
	uint8_t table;       /* plus 1, if the table's index has found it; else 0 */
	uint8_t use;         /* plus 1, its place in xdpb_ir.value_uses; else 0 */
	uint16_t value_size; /* at least */
};

static inline bool
xdpb_number_is_constant(struct xdpb_number number)
{
	return number.is_known && number.per_cpu == 0 && number.base == XDPB_BASE_NONE;
}

struct xdpb_cell {
	uint32_t index;
	struct xdpb_number number;
};

/* What is known where a block begins, of the cells that it may read. */
struct xdpb_constants {
	struct xdpb_cell *cells; /* in order of index */
	uint32_t count;
};

struct xdpb_path {
	const struct xdpb_ir *ir;
	struct xdpb_number *cells;
	uint64_t *live_stack; /* by block and byte */
	struct xdpb_arena *arena;
};

int xdpb_path_init(struct xdpb_path *path, const struct xdpb_ir *ir, struct xdpb_arena *arena);

/* `cells` is NULL without memory. */
struct xdpb_constants xdpb_path_save(const struct xdpb_path *path,
                                     const struct xdpb_ir_block *next);
void xdpb_path_restore(struct xdpb_path *path, struct xdpb_constants constants);

struct xdpb_number *xdpb_path_meta_length(const struct xdpb_path *path);
/* The offset in the stack of a dynptr that is certain to be live, and to span the whole packet. */
struct xdpb_number *xdpb_path_packet_dynptr(const struct xdpb_path *path);
struct xdpb_number xdpb_path_operand(const struct xdpb_path *path, struct xdpb_ir_operand operand);
struct xdpb_number xdpb_path_stack(const struct xdpb_path *path, uint64_t offset, uint32_t bytes);

/* The operand as an XDPB_IR_IN_STACK, if it is known to lead to so many bytes there. Else itself.
 */
struct xdpb_ir_operand xdpb_path_place(const struct xdpb_path *path, struct xdpb_ir_operand operand,
                                       int16_t offset, uint32_t bytes);

/* What the operation gives, as far as that follows without reading a map. */
struct xdpb_number xdpb_path_evaluate(const struct xdpb_path *path, const struct xdpb_ir_op *op);

/* Takes note of the operation's result, and of what it does to the stack. */
void xdpb_path_apply(struct xdpb_path *path, const struct xdpb_ir_op *op,
                     struct xdpb_number result);

/* The edge that a branch takes on every CPU, or -1. */
int xdpb_path_decide(const struct xdpb_path *path, const struct xdpb_ir_block *block);

/* Whether `other` knows all that `own` does. */
bool xdpb_constants_hold(struct xdpb_constants own, struct xdpb_constants other);

/* About how many bytes of what `own` knows are not known alike in `other`. */
uint32_t xdpb_constants_lost(const struct xdpb_path *path, struct xdpb_constants own,
                             struct xdpb_constants other);

/* Leaves in `own` what both know. */
void xdpb_constants_keep_common(struct xdpb_constants *own, struct xdpb_constants other);

#endif
