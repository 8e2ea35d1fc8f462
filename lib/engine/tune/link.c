/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tail call first tries the targets that its program array holds now, behind the array's guard,
 * and else makes the real call. Each target is copied once, and only calls that lead to a later
 * copy are followed, so linking makes no loops. The programs share variables and stack, since none
 * outlives its tail call.
 */
#include "engine/tune/link.h"

#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "map/type.h"

enum {
	MAX_PROGRAMS = 32,
	MAX_OPERATIONS = 40000,
	MAX_SLOTS = 1024, /* of one array, that are looked at */
	MAX_GUESSES = 32, /* in one program */
	PLAIN_IPV4 = 0x45,
};

struct program {
	const struct xdpb_ir *ir;
	const struct xdpb_target *target; /* NULL for the root */
	struct xdpb_ir_block *entry;
};

struct linker {
	struct xdpb_linked *linked;
	struct xdpb_builder builder;
	struct program found[MAX_PROGRAMS];
	uint32_t found_count;
	uint32_t operations;
	/* A program comes after those that it calls, but for calls that close a circle. */
	struct program *order[MAX_PROGRAMS];
	uint32_t order_count;
	uint32_t current; /* in `order` */
	uint32_t callees; /* of the current program, by bit */
	uint32_t chosen;  /* a variable: the callee's place in `order` plus one, or 0 */
};

/* The slots that a tail call can take, once its array is claimed. */
struct slots {
	const struct xdpb_table *table;
	uint32_t first;
	uint32_t end;
};

static struct slots
slots_of(struct linker *linker, const struct xdpb_ir_op *op)
{
	struct xdpb_tables *tables = &linker->linked->tables;
	const struct xdpb_ir_call *call = op->call;

	if (op->code != XDPB_IR_CALL || call->role != XDPB_IR_CALL_TAIL || call->map == NULL)
		return (struct slots){0};

	const int table = xdpb_tables_claim(tables, call->map, XDPB_MAP_WHOLE, "programs");
	const uint32_t size = call->map->def.max_entries;
	const uint32_t key = (uint32_t)call->args[2].value;

	if (table < 0)
		return (struct slots){0};
	if (call->args[2].kind != XDPB_IR_CONSTANT)
		return (struct slots){&tables->items[table], 0, RTE_MIN(size, (uint32_t)MAX_SLOTS)};
	return (struct slots){&tables->items[table], key, key < size ? key + 1 : key};
}

static const struct xdpb_target *
target_in(struct slots slots, uint32_t slot)
{
	return __atomic_load_n(&slots.table->map->referents[slot], __ATOMIC_ACQUIRE);
}

static void find(struct linker *linker, struct program program);

static void
find_target(struct linker *linker, const struct xdpb_target *target)
{
	const struct xdpb_ir *ir =
		target != NULL ? __atomic_load_n(&target->ir, __ATOMIC_ACQUIRE) : NULL;

	for (uint32_t i = 0; i < linker->found_count; i++)
		if (linker->found[i].ir == ir || linker->found[i].target == target)
			return;
	if (ir != NULL && linker->found_count < MAX_PROGRAMS &&
	    linker->operations + ir->ops.count <= MAX_OPERATIONS)
		find(linker, (struct program){.ir = ir, .target = target});
}

static void
find(struct linker *linker, struct program program)
{
	struct program *found = &linker->found[linker->found_count++];

	*found = program;
	found->entry = xdpb_build_block(&linker->builder);
	linker->operations += program.ir->ops.count;
	for (uint32_t i = 0; i < program.ir->ops.count; i++) {
		const struct slots slots = slots_of(linker, &program.ir->ops.items[i]);

		for (uint32_t slot = slots.first; slot < slots.end; slot++)
			find_target(linker, target_in(slots, slot));
	}
	linker->order[linker->order_count++] = found;
}

static void
add_needs(struct linker *linker, const struct xdpb_ir *program)
{
	struct xdpb_linked *linked = linker->linked;
	struct xdpb_ir *ir = &linked->ir;

	ir->variable_count = RTE_MAX(ir->variable_count, program->variable_count);
	ir->stack_size = RTE_MAX(ir->stack_size, program->stack_size);
	ir->exposes_all |= program->exposes_all;
	for (uint32_t frame = 0; frame < XDPB_IR_MAX_FRAMES; frame++)
		ir->exposed[frame] |= program->exposed[frame];
	for (uint32_t i = 0; i < program->scope->map_count; i++)
		linker->builder.failed |= !XDPB_PUSH(&linked->maps, program->scope->maps[i]);
}

/* If the key is `slot`, does what the helper would do for the callee, and goes to `done`. */
static void
try_slot(struct linker *linker, const struct xdpb_ir_op *op, uint32_t slot, uint32_t callee,
         struct xdpb_ir_block *done)
{
	struct xdpb_builder *builder = &linker->builder;
	struct xdpb_ir_block *other = xdpb_build_block(builder);
	const struct xdpb_place exec = {
		xdpb_ir_constant((uintptr_t)&linker->order[callee]->target->exec), 0, 64,
		XDPB_IR_SPACE_RUN};

	builder->temporaries_used = 0;
	if (op->call->args[2].kind != XDPB_IR_CONSTANT)
		xdpb_build_jump_if(builder, xdpb_build_truncate(builder, op->call->args[2], 32),
		                   BPF_JNE, xdpb_ir_constant(slot), other);

	struct xdpb_ir_operand calls = xdpb_build_load(builder, XDPB_RUN_MEMBER(tail_calls));
	xdpb_build_jump_if(builder, calls, BPF_JGE, xdpb_ir_constant(XDPB_MAX_TAIL_CALLS), other);
	xdpb_build_store(builder, XDPB_RUN_MEMBER(tail_calls),
	                 xdpb_build_with(builder, calls, XDPB_IR_ADD, 1));
	xdpb_build_assign(builder, linker->chosen, xdpb_ir_constant(callee + 1));
	builder->is_harmless = true; /* the array's guard is never skipped */
	xdpb_build_assign(builder, op->result, xdpb_build_load(builder, exec));
	builder->is_harmless = false;
	xdpb_build_jump(builder, done);
	xdpb_build_begin(builder, other);
	linker->callees |= 1U << callee;
}

static void
write_tail_call(struct linker *linker, const struct xdpb_ir_op *op, struct slots slots)
{
	struct xdpb_builder *builder = &linker->builder;
	struct xdpb_ir_block *real = xdpb_build_block(builder);
	struct xdpb_ir_block *done = xdpb_build_block(builder);
	bool is_empty = slots.end - slots.first < MAX_SLOTS;

	xdpb_tables_guard(slots.table, builder, real);
	for (uint32_t slot = slots.first; slot < slots.end; slot++) {
		const struct xdpb_target *target = target_in(slots, slot);

		is_empty &= target == NULL;
		for (uint32_t callee = 0; callee < linker->current; callee++)
			if (linker->order[callee]->target == target)
				try_slot(linker, op, slot, callee, done);
	}
	if (is_empty)
		xdpb_build_assign(builder, op->result, xdpb_ir_constant(0));
	xdpb_build_jump(builder, is_empty ? done : real);
	xdpb_build_begin(builder, real);
	xdpb_build_copy(builder, op);
	xdpb_build_join(builder, done);
}

static void
jump_to_chosen(struct linker *linker)
{
	struct xdpb_builder *builder = &linker->builder;

	for (uint32_t callee = 0; callee < linker->current; callee++) {
		if ((linker->callees >> callee & 1) == 0)
			continue;
		builder->block->is_shortcut = true;
		xdpb_build_jump_if(builder, xdpb_ir_variable(linker->chosen), BPF_JEQ,
		                   xdpb_ir_constant(callee + 1), linker->order[callee]->entry);
	}
}

/*
 * Any byte of a packet may be the one with IPv4's version and header length. If it nearly always
 * says "no options", which the profile will tell, the transport header gets a constant offset.
 */
static void
guess_plain_ipv4(struct xdpb_builder *builder, uint32_t byte)
{
	struct xdpb_ir_block *right = xdpb_build_block(builder);
	struct xdpb_ir_block *done = xdpb_build_block(builder);

	builder->block->is_shortcut = builder->block->is_guess = true;
	xdpb_build_jump_if(builder, xdpb_ir_variable(byte), BPF_JEQ, xdpb_ir_constant(PLAIN_IPV4),
	                   right);
	xdpb_build_jump(builder, done);
	xdpb_build_begin(builder, right);
	xdpb_build_assign(builder, byte, xdpb_ir_constant(PLAIN_IPV4));
	xdpb_build_join(builder, done);
}

static void
mark_read(uint64_t *slots, struct xdpb_ir_operand place, uint32_t bytes)
{
	for (uint64_t at = place.value;
	     place.kind == XDPB_IR_IN_STACK && at < place.value + bytes &&
	     at / XDPB_STACK_SIZE < XDPB_IR_MAX_FRAMES;
	     at++)
		slots[at / XDPB_STACK_SIZE] |= UINT64_C(1) << at / 8 % 64;
}

/* On the llvm engine a program finds zeros wherever it has not written, also after a tail call. */
static void
zero_stack(struct xdpb_builder *builder, const struct xdpb_ir *ir)
{
	uint64_t read[XDPB_IR_MAX_FRAMES] = {0};

	for (const struct xdpb_ir_op *op = ir->ops.items; op != ir->ops.items + ir->ops.count;
	     op++) {
		if (op->code == XDPB_IR_LOAD)
			mark_read(read, op->a, op->width / 8);
		for (unsigned int arg = 0; op->code == XDPB_IR_CALL && arg < XDPB_MAX_ARGS; arg++)
			mark_read(read, op->call->args[arg], op->call->read_size[arg]);
	}
	for (uint32_t slot = 0; slot < ir->stack_size / 8; slot++)
		if (xdpb_ir_is_exposed(ir, slot) || xdpb_bit_is_set(read, slot))
			xdpb_build_store(builder,
			                 (struct xdpb_place){xdpb_ir_in_stack(8 * (uint64_t)slot),
			                                     0, 64, XDPB_IR_SPACE_STACK},
			                 xdpb_ir_constant(0));
}

static void
write_program(struct linker *linker, const struct program *program)
{
	struct xdpb_builder *builder = &linker->builder;
	const struct xdpb_ir *ir = program->ir;
	struct xdpb_ir_block *blocks = xdpb_build_blocks(builder, ir->blocks.count);
	uint32_t guesses = 0;

	if (blocks == NULL)
		return;
	linker->callees = 0;
	xdpb_build_begin(builder, program->entry);
	xdpb_build_assign(builder, linker->chosen, xdpb_ir_constant(0));
	zero_stack(builder, ir);
	xdpb_build_jump(builder, &blocks[0]);

	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		xdpb_build_begin(builder, &blocks[i]);
		for (uint32_t at = 0; at < block->op_count; at++) {
			const struct xdpb_ir_op *op = &ir->ops.items[block->first_op + at];
			const struct slots slots = slots_of(linker, op);

			if (slots.table != NULL && op->result != XDPB_IR_NO_VARIABLE)
				write_tail_call(linker, op, slots);
			else
				xdpb_build_copy(builder, op);
			if (op->code == XDPB_IR_LOAD && op->width == 8 &&
			    (op->space == XDPB_IR_SPACE_PACKET || op->space == XDPB_IR_SPACE_ANY) &&
			    guesses++ < MAX_GUESSES)
				guess_plain_ipv4(builder, op->result);
		}
		if (block->ending == XDPB_IR_TAIL_CALL)
			jump_to_chosen(linker);
		xdpb_build_copy_ending(builder, block, blocks);
	}
}

int
xdpb_link(const struct xdpb_ir *root, struct xdpb_linked *linked)
{
	struct linker linker = {.linked = linked};
	struct xdpb_builder *builder = &linker.builder;

	xdpb_build_start(builder, &linked->ir, root);
	linked->root = root;
	find(&linker, (struct program){.ir = root});
	for (uint32_t i = 0; i < linker.order_count; i++)
		add_needs(&linker, linker.order[i]->ir);
	linked->ir.zeroes_stack = true;
	linker.chosen = linked->ir.variable_count++;
	xdpb_build_jump(builder, linker.found[0].entry);
	for (linker.current = linker.order_count; linker.current-- > 0;)
		write_program(&linker, linker.order[linker.current]);
	return xdpb_build_finish(builder);
}

const struct xdpb_map *
xdpb_linked_per_cpu_array(const struct xdpb_linked *linked, uint64_t address)
{
	for (uint32_t i = 0; i < linked->maps.count; i++) {
		const struct xdpb_map *map = linked->maps.items[i];

		if (map->array.cpu_stride != 0 && xdpb_map_owns(map, (const void *)address, 1))
			return map;
	}
	return NULL;
}

void
xdpb_linked_release(struct xdpb_linked *linked)
{
	xdpb_ir_release(&linked->ir);
	free((void *)linked->maps.items);
}
