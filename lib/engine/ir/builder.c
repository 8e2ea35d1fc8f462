/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ir/builder.h"

#include <stdlib.h>

struct xdpb_ir_block *
xdpb_build_block(struct xdpb_builder *builder)
{
	struct xdpb_ir_block *block = XDPB_ARENA_NEW(&builder->ir->arena, struct xdpb_ir_block, 1);

	builder->failed |= block == NULL;
	return block != NULL ? block : &builder->spare_block;
}

void
xdpb_build_begin(struct xdpb_builder *builder, struct xdpb_ir_block *block)
{
	builder->failed |= !XDPB_PUSH(&builder->ir->blocks, block);
	builder->block = block;
	block->first_op = builder->ir->ops.count;
}

void
xdpb_build_jump(struct xdpb_builder *builder, struct xdpb_ir_block *target)
{
	builder->block->ending = XDPB_IR_JUMP;
	builder->block->next[0] = target;
}

void
xdpb_build_end(struct xdpb_builder *builder, enum xdpb_ir_ending ending,
               struct xdpb_ir_operand operand)
{
	builder->block->ending = ending;
	builder->block->a = operand;
}

void
xdpb_build_join(struct xdpb_builder *builder, struct xdpb_ir_block *block)
{
	xdpb_build_jump(builder, block);
	xdpb_build_begin(builder, block);
}

void
xdpb_build_jump_if(struct xdpb_builder *builder, struct xdpb_ir_operand a, unsigned int condition,
                   struct xdpb_ir_operand b, struct xdpb_ir_block *target)
{
	/* rte_bpf's x86 JIT misencodes JSET with a small constant, so the IR has none. */
	if (condition == BPF_JSET || condition == XDPB_OP_JCLEAR) {
		a = xdpb_build(builder, a, XDPB_IR_AND, b);
		b = xdpb_ir_constant(0);
		condition = condition == BPF_JSET ? BPF_JNE : BPF_JEQ;
	}

	struct xdpb_ir_block *block = builder->block;
	bool mirror = a.kind == XDPB_IR_CONSTANT;

	block->ending = XDPB_IR_BRANCH;
	block->condition = (uint8_t)(mirror ? xdpb_condition_mirror(condition) : condition);
	block->a = mirror ? b : a;
	block->b = mirror ? a : b;
	block->next[0] = xdpb_build_block(builder);
	block->next[1] = target;
	xdpb_build_begin(builder, block->next[0]);
}

uint32_t
xdpb_build_temporary(struct xdpb_builder *builder)
{
	if (builder->temporaries_used == builder->temporaries.count) {
		if (!XDPB_PUSH(&builder->temporaries, builder->ir->variable_count)) {
			builder->failed = true;
			return 0;
		}
		builder->ir->variable_count++;
	}
	return builder->temporaries.items[builder->temporaries_used++];
}

void
xdpb_build_append(struct xdpb_builder *builder, struct xdpb_ir_op op)
{
	if (builder->block->op_count == XDPB_IR_MAX_BLOCK_LENGTH)
		xdpb_build_join(builder, xdpb_build_block(builder));
	op.maps |= builder->maps;
	op.is_harmless |= builder->is_harmless;
	if (XDPB_PUSH(&builder->ir->ops, op))
		builder->block->op_count++;
	else
		builder->failed = true;
}

struct xdpb_ir_op *
xdpb_build_last(struct xdpb_builder *builder)
{
	return builder->failed ? &builder->spare_op
	                       : &builder->ir->ops.items[builder->ir->ops.count - 1];
}

static struct xdpb_ir_operand
compute(struct xdpb_builder *builder, struct xdpb_ir_op op)
{
	op.result = xdpb_build_temporary(builder);
	xdpb_build_append(builder, op);
	return xdpb_ir_variable(op.result);
}

void
xdpb_build_assign(struct xdpb_builder *builder, uint32_t variable, struct xdpb_ir_operand value)
{
	if (value.kind == XDPB_IR_VARIABLE && value.value == variable)
		return;
	if (value.kind == XDPB_IR_VARIABLE && !builder->failed && builder->block->op_count > 0 &&
	    builder->temporaries_used > 0 &&
	    value.value == builder->temporaries.items[builder->temporaries_used - 1]) {
		struct xdpb_ir_op *last = &builder->ir->ops.items[builder->ir->ops.count - 1];

		if (last->result == value.value) {
			last->result = variable;
			return;
		}
	}
	xdpb_build_append(builder, (struct xdpb_ir_op){.code = XDPB_IR_MOVE,
	                                               .width = 64,
	                                               .result = variable,
	                                               .a = value});
}

uint64_t
xdpb_ir_fold(unsigned int width, uint64_t a, enum xdpb_ir_code code, uint64_t b)
{
	switch (code) {
	case XDPB_IR_SWAP_BYTES:
		return __builtin_bswap64(a) >> (64 - width);
	case XDPB_IR_ADD:
		return a + b;
	case XDPB_IR_SUB:
		return a - b;
	case XDPB_IR_MUL:
		return a * b;
	case XDPB_IR_DIV:
		return b != 0 ? a / b : 0;
	case XDPB_IR_MOD:
		return b != 0 ? a % b : a;
	case XDPB_IR_OR:
		return a | b;
	case XDPB_IR_AND:
		return a & b;
	case XDPB_IR_XOR:
		return a ^ b;
	case XDPB_IR_LSH:
		return a << (b & 63);
	case XDPB_IR_RSH:
		return a >> (b & 63);
	case XDPB_IR_ARSH:
		return (uint64_t)((int64_t)a >> (b & 63));
	default:
		return a;
	}
}

static bool
commutes(enum xdpb_ir_code code)
{
	return code == XDPB_IR_ADD || code == XDPB_IR_MUL || code == XDPB_IR_OR ||
	       code == XDPB_IR_AND || code == XDPB_IR_XOR;
}

/* Turns an operation with a constant into a cheaper one, if there is any. */
static void
reduce(struct xdpb_ir_op *op)
{
	uint64_t constant = op->b.value;
	bool power_of_two = __builtin_popcountll(constant) == 1;

	if (power_of_two && (op->code == XDPB_IR_MUL || op->code == XDPB_IR_DIV)) {
		op->code = op->code == XDPB_IR_MUL ? XDPB_IR_LSH : XDPB_IR_RSH;
		op->b.value = (uint64_t)__builtin_ctzll(constant);
	} else if (power_of_two && op->code == XDPB_IR_MOD) {
		op->code = XDPB_IR_AND;
		op->b.value--;
	}

	if (op->code == XDPB_IR_AND && op->b.value <= UINT32_MAX)
		op->width = 32;
	if (op->code == XDPB_IR_AND ? op->b.value == xdpb_low_bits(op->width)
	                            : op->b.value == 0 && op->code != XDPB_IR_MUL &&
	                                      op->code != XDPB_IR_SWAP_BYTES) {
		op->code = XDPB_IR_MOVE;
		op->b = xdpb_ir_constant(0);
	}
}

struct xdpb_ir_operand
xdpb_build_narrow(struct xdpb_builder *builder, unsigned int width, struct xdpb_ir_operand a,
                  enum xdpb_ir_code code, struct xdpb_ir_operand b)
{
	bool exchange = a.kind == XDPB_IR_CONSTANT && commutes(code);
	struct xdpb_ir_op op = {
		.code = code,
		.width = (uint8_t)width,
		.a = exchange ? b : a,
		.b = exchange ? a : b,
	};
	uint64_t mask = xdpb_low_bits(width);

	if (op.b.kind != XDPB_IR_CONSTANT)
		return compute(builder, op);
	op.b.value &= mask;
	if (op.a.kind == XDPB_IR_CONSTANT)
		return xdpb_ir_constant(xdpb_ir_fold(width, op.a.value & mask, code, op.b.value) &
		                        mask);
	if (op.a.kind != XDPB_IR_VARIABLE && code == XDPB_IR_ADD && width == 64 &&
	    op.a.value + op.b.value <= INT32_MAX) {
		op.a.value += op.b.value;
		return op.a;
	}
	reduce(&op);
	return op.code == XDPB_IR_MOVE && op.width == 64 ? op.a : compute(builder, op);
}

struct xdpb_ir_operand
xdpb_build_truncate(struct xdpb_builder *builder, struct xdpb_ir_operand a, unsigned int width)
{
	return xdpb_build_with(builder, a, XDPB_IR_AND, xdpb_low_bits(width));
}

struct xdpb_ir_operand
xdpb_build_sign_extend(struct xdpb_builder *builder, struct xdpb_ir_operand a, unsigned int width)
{
	struct xdpb_ir_operand raised = xdpb_build_with(builder, a, XDPB_IR_LSH, 64 - width);

	return xdpb_build_with(builder, raised, XDPB_IR_ARSH, 64 - width);
}

struct xdpb_ir_operand
xdpb_build_nonzero_mask(struct xdpb_builder *builder, struct xdpb_ir_operand a)
{
	struct xdpb_ir_operand negated = xdpb_build(builder, xdpb_ir_constant(0), XDPB_IR_SUB, a);

	return xdpb_build_with(builder, xdpb_build(builder, negated, XDPB_IR_OR, a), XDPB_IR_ARSH,
	                       63);
}

struct xdpb_ir_operand
xdpb_build_blend(struct xdpb_builder *builder, struct xdpb_ir_operand mask,
                 struct xdpb_ir_operand a, struct xdpb_ir_operand b)
{
	struct xdpb_ir_operand difference = xdpb_build(builder, a, XDPB_IR_XOR, b);

	return xdpb_build(builder, xdpb_build(builder, difference, XDPB_IR_AND, mask), XDPB_IR_XOR,
	                  b);
}

static struct xdpb_ir_op
access_op(enum xdpb_ir_code code, struct xdpb_place place)
{
	if (place.base.kind != XDPB_IR_VARIABLE) {
		place.base.value += (uint64_t)place.offset;
		place.offset = 0;
	}
	return (struct xdpb_ir_op){
		.code = code,
		.width = place.width,
		.space = place.space,
		.offset = place.offset,
		.result = XDPB_IR_NO_VARIABLE,
		.a = place.base,
	};
}

struct xdpb_ir_operand
xdpb_build_load(struct xdpb_builder *builder, struct xdpb_place place)
{
	return compute(builder, access_op(XDPB_IR_LOAD, place));
}

static void
append_store(struct xdpb_builder *builder, struct xdpb_place place, struct xdpb_ir_operand value,
             bool is_aligned)
{
	struct xdpb_ir_op op = access_op(XDPB_IR_STORE, place);

	op.b = value;
	op.is_aligned = is_aligned;
	xdpb_build_append(builder, op);
}

void
xdpb_build_store(struct xdpb_builder *builder, struct xdpb_place place,
                 struct xdpb_ir_operand value)
{
	append_store(builder, place, value, false);
}

void
xdpb_build_aligned_store(struct xdpb_builder *builder, struct xdpb_place place,
                         struct xdpb_ir_operand value)
{
	append_store(builder, place, value, true);
}

struct xdpb_ir_operand
xdpb_build_call(struct xdpb_builder *builder, const struct xdpb_ir_call *call, unsigned int width)
{
	struct xdpb_ir_call *copy = XDPB_ARENA_NEW(&builder->ir->arena, struct xdpb_ir_call, 1);

	if (copy == NULL) {
		builder->failed = true;
		return xdpb_ir_constant(0);
	}
	*copy = *call;
	return compute(
		builder,
		(struct xdpb_ir_op){.code = XDPB_IR_CALL, .width = (uint8_t)width, .call = copy});
}

void
xdpb_build_far_element(struct xdpb_builder *builder, struct xdpb_ir_operand element,
                       struct xdpb_lookup *report)
{
	struct xdpb_ir_call *call = XDPB_ARENA_NEW(&builder->ir->arena, struct xdpb_ir_call, 1);

	builder->failed |= call == NULL;
	if (call == NULL)
		return;
	*call = (struct xdpb_ir_call){.is_far = true, .report = report};
	xdpb_build_append(builder, (struct xdpb_ir_op){.code = XDPB_IR_FAR_ELEMENT,
	                                               .result = XDPB_IR_NO_VARIABLE,
	                                               .a = element,
	                                               .call = call});
}

void
xdpb_ir_release(struct xdpb_ir *ir)
{
	free((void *)ir->blocks.items);
	free(ir->ops.items);
	xdpb_arena_free(&ir->arena);
	*ir = (struct xdpb_ir){0};
}
