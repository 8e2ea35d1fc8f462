/* SPDX-License-Identifier: BSD-3-Clause */
/* Liveness, and the removal of dead operations and needless jumps. */
#include <string.h>

#include "common/error.h"
#include "engine/ir/ir.h"

enum {
	/* Bounds the work on a chain, or a cycle, of empty blocks. */
	MAX_SKIPPED_BLOCKS = 8,
	UNREACHED = UINT32_MAX,
	DEAD = UINT8_MAX, /* as an operation's code */
};

struct walk {
	struct xdpb_ir *ir;
	uint64_t *live;
	uint32_t words;
	bool final; /* the solution is found, and is being written into the operations */
};

static void
use(struct walk *walk, struct xdpb_ir_operand *operand)
{
	if (operand->kind != XDPB_IR_VARIABLE)
		return;
	operand->last_use = !xdpb_bit_is_set(walk->live, (uint32_t)operand->value);
	walk->live[operand->value / 64] |= UINT64_C(1) << operand->value % 64;
}

static bool
has_effect(const struct xdpb_ir_op *op)
{
	return op->code == XDPB_IR_CALL ? !op->call->is_pure
	                                : op->code > XDPB_IR_LOAD && op->code != DEAD;
}

static void
drop_result(struct xdpb_ir_op *op)
{
	op->result = XDPB_IR_NO_VARIABLE;
	if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_FETCH_ADD)
		*op = (struct xdpb_ir_op){
			.code = XDPB_IR_ATOMIC_ADD,
			.width = op->width,
			.result = XDPB_IR_NO_VARIABLE,
			.maps = op->maps,
			.a = op->call->args[0],
			.b = op->call->args[1],
		};
	else if (!has_effect(op))
		op->code = DEAD;
}

static void
step_back(struct walk *walk, struct xdpb_ir_op *op)
{
	bool needed = op->result != XDPB_IR_NO_VARIABLE && xdpb_bit_is_set(walk->live, op->result);

	if (needed)
		walk->live[op->result / 64] &= ~(UINT64_C(1) << op->result % 64);
	else if (walk->final)
		drop_result(op);
	if (!needed && !has_effect(op))
		return;

	if (op->code != XDPB_IR_CALL) {
		use(walk, &op->b);
		use(walk, &op->a);
		return;
	}
	for (uint32_t i = 0; walk->final && i < walk->words; i++)
		walk->ir->outlives_calls[i] |= walk->live[i];
	for (uint32_t i = op->call->arg_count; i-- > 0;)
		use(walk, &op->call->args[i]);
}

/* True if the block needs more than was known. */
static bool
walk_block(struct walk *walk, struct xdpb_ir_block *block)
{
	size_t size = walk->words * sizeof(uint64_t);

	memset(walk->live, 0, size);
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++)
		for (uint32_t i = 0; i < walk->words; i++)
			walk->live[i] |= block->next[edge]->live[i];
	use(walk, &block->b);
	use(walk, &block->a);
	for (uint32_t i = block->op_count; i-- > 0;)
		step_back(walk, &walk->ir->ops.items[block->first_op + i]);

	bool grew = memcmp(block->live, walk->live, size) != 0;
	memcpy(block->live, walk->live, size);
	return grew;
}

static void
close_gaps(struct xdpb_ir *ir, struct xdpb_ir_block *block)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < block->op_count; i++)
		if (ir->ops.items[block->first_op + i].code != DEAD)
			ir->ops.items[block->first_op + kept++] =
				ir->ops.items[block->first_op + i];
	block->op_count = kept;
}

static int
remove_dead_operations(struct xdpb_ir *ir)
{
	uint32_t words = ir->variable_count / 64 + 1;
	uint64_t *sets =
		XDPB_ARENA_NEW(&ir->arena, uint64_t, (size_t)(ir->blocks.count + 2) * words);
	struct walk walk = {.ir = ir, .live = sets, .words = words};

	if (sets == NULL)
		return -ENOMEM;
	ir->outlives_calls = sets + words;
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		ir->blocks.items[i]->live = sets + (size_t)(i + 2) * words;

	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t i = ir->blocks.count; i-- > 0;)
			grew |= walk_block(&walk, ir->blocks.items[i]);
	}
	walk.final = true;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		walk_block(&walk, ir->blocks.items[i]);
		close_gaps(ir, ir->blocks.items[i]);
	}
	return 0;
}

/* The constant that the block leaves in a variable, or NULL. */
static const struct xdpb_ir_operand *
constant_left_in(const struct xdpb_ir *ir, const struct xdpb_ir_block *block, uint64_t variable)
{
	for (uint32_t i = block->op_count; i-- > 0;) {
		const struct xdpb_ir_op *op = &ir->ops.items[block->first_op + i];

		if (op->result == variable)
			return op->code == XDPB_IR_MOVE && op->width == 64 &&
			                       op->a.kind == XDPB_IR_CONSTANT
			               ? &op->a
			               : NULL;
	}
	return NULL;
}

/* Where an empty block leads when entered from `from`, or NULL if that is not known. */
static struct xdpb_ir_block *
onward(const struct xdpb_ir *ir, const struct xdpb_ir_block *from,
       const struct xdpb_ir_block *empty)
{
	if (empty->ending == XDPB_IR_JUMP)
		return empty->next[0];
	if (empty->ending != XDPB_IR_BRANCH || empty->a.kind != XDPB_IR_VARIABLE ||
	    empty->b.kind != XDPB_IR_CONSTANT ||
	    (empty->condition != BPF_JEQ && empty->condition != BPF_JNE))
		return NULL;

	const struct xdpb_ir_operand *constant = constant_left_in(ir, from, empty->a.value);
	if (constant == NULL)
		return NULL;
	return empty->next[(constant->value == empty->b.value) == (empty->condition == BPF_JEQ)];
}

static void
skip_empty_blocks(const struct xdpb_ir *ir, struct xdpb_ir_block *block)
{
	for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
		for (unsigned int i = 0; i < MAX_SKIPPED_BLOCKS && block->next[edge]->op_count == 0;
		     i++) {
			struct xdpb_ir_block *next = onward(ir, block, block->next[edge]);

			if (next == NULL)
				break;
			block->next[edge] = next;
		}
	}
	if (block->ending == XDPB_IR_BRANCH && block->next[0] == block->next[1]) {
		block->ending = XDPB_IR_JUMP;
		block->a = block->b = xdpb_ir_constant(0);
	}
}

static int
remove_unreached_blocks(struct xdpb_ir *ir)
{
	struct xdpb_ir_block **blocks = ir->blocks.items;
	struct xdpb_ir_block **stack =
		XDPB_ARENA_NEW(&ir->arena, struct xdpb_ir_block *, ir->blocks.count);
	uint32_t count = 0;

	if (stack == NULL)
		return -ENOMEM;
	for (uint32_t i = ir->blocks.count; i-- > 0;) {
		blocks[i]->id = i == 0 ? 0 : UNREACHED;
		skip_empty_blocks(ir, blocks[i]);
	}
	for (stack[count++] = blocks[0]; count > 0;) {
		const struct xdpb_ir_block *block = stack[--count];

		for (unsigned int edge = 0; edge < xdpb_ir_successors(block); edge++) {
			if (block->next[edge]->id == UNREACHED) {
				block->next[edge]->id = 0;
				stack[count++] = block->next[edge];
			}
		}
	}
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		if (blocks[i]->id != UNREACHED) {
			blocks[i]->id = count;
			blocks[count++] = blocks[i];
		}
	}
	ir->blocks.count = count;
	return 0;
}

/* The entry block is kept empty for this. */
static int
zero_unassigned_variables(struct xdpb_ir *ir)
{
	struct xdpb_ir_block *entry = ir->blocks.items[0];

	entry->first_op = ir->ops.count;
	for (uint32_t variable = 0; variable < ir->variable_count; variable++) {
		if (!xdpb_bit_is_set(entry->live, variable))
			continue;
		if (!XDPB_PUSH(&ir->ops, (struct xdpb_ir_op){.code = XDPB_IR_MOVE,
		                                             .width = 64,
		                                             .result = variable}))
			return -ENOMEM;
		entry->op_count++;
	}
	return 0;
}

int
xdpb_ir_prune(struct xdpb_ir *ir)
{
	/* Each step makes work for the other: blocks become empty, and branches lose their use. */
	int err = remove_dead_operations(ir);

	if (err == 0)
		err = remove_unreached_blocks(ir);
	if (err == 0)
		err = remove_dead_operations(ir);
	return err == 0 ? zero_unassigned_variables(ir) : err;
}
