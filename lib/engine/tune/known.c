/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/known.h"

#include <string.h>

#include "common/error.h"
#include "engine/ir/builder.h"
#include "engine/ir/live_stack.h"
#include "helper/holdings.h"

enum {
	BYTES_IN_A_VARIABLE = 4 /* most hold no more */
};

static const struct xdpb_number unknown;

static struct xdpb_number
constant(uint64_t value)
{
	return (struct xdpb_number){.value = value, .is_known = true};
}

static uint32_t
cell_count(const struct xdpb_ir *ir)
{
	return ir->variable_count + ir->stack_size + 2;
}

struct xdpb_number *
xdpb_path_meta_length(const struct xdpb_path *path)
{
	return &path->cells[cell_count(path->ir) - 1];
}

struct xdpb_number *
xdpb_path_packet_dynptr(const struct xdpb_path *path)
{
	return &path->cells[cell_count(path->ir) - 2];
}

int
xdpb_path_init(struct xdpb_path *path, const struct xdpb_ir *ir, struct xdpb_arena *arena)
{
	*path = (struct xdpb_path){
		.ir = ir,
		.cells = XDPB_ARENA_NEW(arena, struct xdpb_number, cell_count(ir)),
		.live_stack = xdpb_live_stack_find(ir, arena),
		.arena = arena,
	};
	return path->cells != NULL && path->live_stack != NULL ? 0 : -ENOMEM;
}

static bool
matters(const struct xdpb_path *path, const struct xdpb_ir_block *next, uint32_t index)
{
	const struct xdpb_ir *ir = path->ir;

	if (!path->cells[index].is_known)
		return false;
	if (index >= ir->variable_count + ir->stack_size)
		return true;
	if (index < ir->variable_count)
		return xdpb_bit_is_set(next->live, index);
	return xdpb_bit_is_set(xdpb_live_stack_at(ir, path->live_stack, next),
	                       index - ir->variable_count);
}

struct xdpb_constants
xdpb_path_save(const struct xdpb_path *path, const struct xdpb_ir_block *next)
{
	const uint32_t end = cell_count(path->ir);
	struct xdpb_constants saved = {0};
	uint32_t count = 0;

	for (uint32_t i = 0; i < end; i++)
		count += matters(path, next, i);
	saved.cells = XDPB_ARENA_NEW(path->arena, struct xdpb_cell, count + 1);
	for (uint32_t i = 0; saved.cells != NULL && saved.count < count; i++)
		if (matters(path, next, i))
			saved.cells[saved.count++] = (struct xdpb_cell){i, path->cells[i]};
	return saved;
}

void
xdpb_path_restore(struct xdpb_path *path, struct xdpb_constants constants)
{
	memset(path->cells, 0, cell_count(path->ir) * sizeof(*path->cells));
	for (uint32_t i = 0; i < constants.count; i++)
		path->cells[constants.cells[i].index] = constants.cells[i].number;
}

struct xdpb_number
xdpb_path_operand(const struct xdpb_path *path, struct xdpb_ir_operand operand)
{
	if (operand.kind == XDPB_IR_CONSTANT)
		return constant(operand.value);
	if (operand.kind == XDPB_IR_IN_STACK)
		return (struct xdpb_number){
			.value = operand.value, .is_known = true, .base = XDPB_BASE_STACK};
	return operand.kind == XDPB_IR_VARIABLE ? path->cells[operand.value] : unknown;
}

struct xdpb_ir_operand
xdpb_path_place(const struct xdpb_path *path, struct xdpb_ir_operand operand, int16_t offset,
                uint32_t bytes)
{
	const struct xdpb_number address = xdpb_path_operand(path, operand);
	const uint64_t start = address.value + (uint64_t)offset;
	bool fits = address.base == XDPB_BASE_STACK && xdpb_ir_is_in_stack(path->ir, start, bytes);

	/* On a path that no packet can take, it may lead anywhere. */
	for (uint64_t at = start; fits && at < start + bytes; at++)
		fits = xdpb_ir_is_exposed(path->ir, at / 8);
	return fits ? xdpb_ir_in_stack(start) : operand;
}

static bool
differ_at_most_in_value(struct xdpb_number a, struct xdpb_number b)
{
	return a.is_known == b.is_known && a.per_cpu == b.per_cpu && a.base == b.base &&
	       a.size == b.size && a.table == b.table && a.use == b.use &&
	       a.value_size == b.value_size;
}

/* Whether it stays the same when it is cut to so many bytes. */
static bool
fits(const struct xdpb_path *path, struct xdpb_number number, uint32_t bytes)
{
	return bytes == 8 || (number.base == XDPB_BASE_NONE &&
	                      number.value + (unsigned __int128)number.per_cpu * path->ir->cpus <=
	                              xdpb_low_bits(8 * bytes));
}

struct xdpb_number
xdpb_path_stack(const struct xdpb_path *path, uint64_t offset, uint32_t bytes)
{
	if (!xdpb_ir_is_in_stack(path->ir, offset, bytes))
		return unknown;

	const struct xdpb_number *cells = &path->cells[path->ir->variable_count + offset];
	struct xdpb_number number = cells[0];

	if (!number.is_known || (number.size != 0 && (number.size != bytes || offset % bytes != 0)))
		return unknown;
	for (uint32_t i = 1; i < bytes; i++) {
		if (!differ_at_most_in_value(cells[0], cells[i]))
			return unknown;
		number.value |= cells[i].value << 8 * i;
	}
	number.size = 0;
	return number;
}

static struct xdpb_number
evaluate_arithmetic(const struct xdpb_path *path, const struct xdpb_ir_op *op, struct xdpb_number a,
                    struct xdpb_number b)
{
	const uint64_t mask = xdpb_low_bits(op->width);
	struct xdpb_number result =
		constant(xdpb_ir_fold(op->width, a.value & mask, op->code, b.value & mask) & mask);

	if (!a.is_known || !b.is_known)
		return unknown;
	if (xdpb_number_is_constant(a) && xdpb_number_is_constant(b))
		return result;
	if (op->code == XDPB_IR_MOVE)
		return fits(path, a, op->width / 8) ? a : unknown;
	if (op->width != 64 || a.base == XDPB_BASE_INNER_MAP || b.base == XDPB_BASE_INNER_MAP)
		return unknown;
	if (a.base != XDPB_BASE_NONE && b.base != XDPB_BASE_NONE)
		return op->code == XDPB_IR_SUB && a.base == b.base && a.base != XDPB_BASE_VALUE
		               ? result
		               : unknown;
	if (a.base != XDPB_BASE_NONE || b.base != XDPB_BASE_NONE) {
		result = a.base != XDPB_BASE_NONE ? a : b;
		result.value = op->code == XDPB_IR_ADD ? a.value + b.value : a.value - b.value;

		const bool moves = op->code == XDPB_IR_ADD ||
		                   (op->code == XDPB_IR_SUB && b.base == XDPB_BASE_NONE);
		return moves && a.per_cpu == 0 && b.per_cpu == 0 ? result : unknown;
	}
	if (op->code == XDPB_IR_ADD)
		result.per_cpu = a.per_cpu + b.per_cpu;
	else if ((op->code == XDPB_IR_MUL || op->code == XDPB_IR_LSH) && b.per_cpu == 0)
		result.per_cpu = xdpb_ir_fold(64, a.per_cpu, op->code, b.value);
	else
		return unknown;
	return result;
}

struct xdpb_number
xdpb_path_evaluate(const struct xdpb_path *path, const struct xdpb_ir_op *op)
{
	if (op->code < XDPB_IR_LOAD)
		return evaluate_arithmetic(path, op, xdpb_path_operand(path, op->a),
		                           xdpb_path_operand(path, op->b));
	if (op->is_meta_length)
		return *xdpb_path_meta_length(path);
	if (op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_STACK)
		return xdpb_path_stack(path, op->a.value, op->width / 8);
	if (op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_RUN &&
	    op->a.value == offsetof(struct xdpb_run, cpu))
		return (struct xdpb_number){.per_cpu = path->ir->cpus > 1, .is_known = true};
	if (op->code == XDPB_IR_LOAD && op->a.kind == XDPB_IR_IN_RUN &&
	    op->a.value == offsetof(struct xdpb_run, data))
		return (struct xdpb_number){.is_known = true, .base = XDPB_BASE_DATA};
	return unknown;
}

/* What is no plain constant is kept only whole and aligned, with its other members in each byte. */
static void
store(struct xdpb_path *path, uint64_t offset, uint32_t bytes, struct xdpb_number number)
{
	if (!xdpb_number_is_constant(number)) {
		number.size = (uint8_t)bytes;
		if (!number.is_known || offset % bytes != 0 || !fits(path, number, bytes))
			number = unknown;
	}
	for (uint32_t i = 0; i < bytes && xdpb_ir_is_in_stack(path->ir, offset, i + 1); i++) {
		struct xdpb_number *cell = &path->cells[path->ir->variable_count + offset + i];

		*cell = number;
		cell->value = (uint8_t)(number.value >> 8 * i);
	}
}

static bool
may_write_stack(const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_STORE)
		return op->space == XDPB_IR_SPACE_STACK || op->space == XDPB_IR_SPACE_ANY;
	if (op->code != XDPB_IR_CALL || op->call->helper == NULL)
		return op->code == XDPB_IR_CALL || op->code == XDPB_IR_ATOMIC_ADD;
	for (unsigned int i = 0; i < XDPB_MAX_ARGS; i++)
		if (op->call->helper->args[i].flags & (XDPB_ARG_WRITTEN | XDPB_ARG_ON_STACK))
			return true;
	return false;
}

static void
follow_packet_dynptr(struct xdpb_path *path, const struct xdpb_ir_op *op)
{
	struct xdpb_number *place = xdpb_path_packet_dynptr(path);

	if (op->code == XDPB_IR_STORE && op->a.kind == XDPB_IR_IN_STACK) {
		if (op->a.value < place->value + XDPB_HANDLE_SIZE &&
		    place->value < op->a.value + op->width / 8)
			*place = unknown;
	} else if (xdpb_ir_has_intrinsic(op, XDPB_INTRINSIC_PACKET_DYNPTR)) {
		const struct xdpb_number flags = xdpb_path_operand(path, op->call->args[1]);
		const struct xdpb_number address = xdpb_path_operand(path, op->call->args[2]);

		*place = xdpb_number_is_constant(flags) && flags.value == 0 &&
		                         address.base == XDPB_BASE_STACK
		                 ? constant(address.value)
		                 : unknown;
	} else if (may_write_stack(op) || xdpb_ir_moves_packet(op)) {
		*place = unknown;
	}
}

void
xdpb_path_apply(struct xdpb_path *path, const struct xdpb_ir_op *op, struct xdpb_number result)
{
	follow_packet_dynptr(path, op);
	if (op->code == XDPB_IR_STORE && op->a.kind == XDPB_IR_IN_STACK) {
		store(path, op->a.value, op->width / 8, xdpb_path_operand(path, op->b));
	} else if (may_write_stack(op)) {
		for (uint64_t slot = 0; slot < path->ir->stack_size / 8; slot++)
			if (xdpb_ir_is_exposed(path->ir, slot))
				store(path, 8 * slot, 8, unknown);
	}
	for (uint32_t i = 0; xdpb_ir_moves_packet(op) && i < cell_count(path->ir); i++)
		if (path->cells[i].base == XDPB_BASE_DATA)
			path->cells[i] = unknown;
	if (op->code == XDPB_IR_CALL &&
	    (op->call->role == XDPB_IR_CALL_ADJUST_META || op->call->role == XDPB_IR_CALL_NESTED))
		*xdpb_path_meta_length(path) = unknown;
	if (op->result != XDPB_IR_NO_VARIABLE)
		path->cells[op->result] = result;
}

static bool
holds(uint64_t a, unsigned int condition, uint64_t b)
{
	if (xdpb_condition_is_signed(condition)) {
		a ^= UINT64_C(1) << 63;
		b ^= UINT64_C(1) << 63;
	}
	switch (condition) {
	case BPF_JEQ:
		return a == b;
	case BPF_JNE:
		return a != b;
	case BPF_JGT:
	case BPF_JSGT:
		return a > b;
	case BPF_JGE:
	case BPF_JSGE:
		return a >= b;
	case BPF_JLT:
	case BPF_JSLT:
		return a < b;
	default:
		return a <= b;
	}
}

int
xdpb_path_decide(const struct xdpb_path *path, const struct xdpb_ir_block *block)
{
	const struct xdpb_number a = xdpb_path_operand(path, block->a);
	const struct xdpb_number b = xdpb_path_operand(path, block->b);
	const bool first = holds(a.value, block->condition, b.value);

	if (!a.is_known || !b.is_known || a.base != XDPB_BASE_NONE || b.base != XDPB_BASE_NONE)
		return -1;
	for (uint64_t cpu = 1; (a.per_cpu | b.per_cpu) != 0 && cpu < path->ir->cpus; cpu++)
		if (holds(a.value + cpu * a.per_cpu, block->condition, b.value + cpu * b.per_cpu) !=
		    first)
			return -1;
	return first;
}

/* `*at` is where to go on in `other`, and only rises. */
static bool
is_also_in(const struct xdpb_cell *cell, struct xdpb_constants other, uint32_t *at)
{
	while (*at < other.count && other.cells[*at].index < cell->index)
		++*at;
	return *at < other.count && other.cells[*at].index == cell->index &&
	       other.cells[*at].number.value == cell->number.value &&
	       differ_at_most_in_value(other.cells[*at].number, cell->number);
}

bool
xdpb_constants_hold(struct xdpb_constants own, struct xdpb_constants other)
{
	for (uint32_t i = 0, at = 0; i < own.count; i++)
		if (!is_also_in(&own.cells[i], other, &at))
			return false;
	return true;
}

/* A pointer that is only known to be safe spares the program nothing. */
static bool
spares_work(struct xdpb_number number)
{
	return number.base != XDPB_BASE_INNER_MAP && number.base != XDPB_BASE_VALUE;
}

uint32_t
xdpb_constants_lost(const struct xdpb_path *path, struct xdpb_constants own,
                    struct xdpb_constants other)
{
	uint32_t lost = 0;

	for (uint32_t i = 0, at = 0; i < own.count; i++)
		if (spares_work(own.cells[i].number) && !is_also_in(&own.cells[i], other, &at))
			lost += own.cells[i].index < path->ir->variable_count ? BYTES_IN_A_VARIABLE
			                                                      : 1;
	return lost;
}

void
xdpb_constants_keep_common(struct xdpb_constants *own, struct xdpb_constants other)
{
	uint32_t kept = 0;

	for (uint32_t i = 0, at = 0; i < own->count; i++)
		if (is_also_in(&own->cells[i], other, &at))
			own->cells[kept++] = own->cells[i];
	own->count = kept;
}
