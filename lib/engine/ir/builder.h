/* SPDX-License-Identifier: BSD-3-Clause */
/* Appends to the IR, folding constants. Running out of memory only sets `failed`. */
#ifndef XDPB_ENGINE_IR_BUILDER_H
#define XDPB_ENGINE_IR_BUILDER_H

#include "engine/ir/ir.h"

struct xdpb_builder {
	struct xdpb_ir *ir;
	struct xdpb_ir_block *block;
	XDPB_VECTOR(uint32_t) temporaries;
	uint32_t temporaries_used; /* resetting it lets them be used again */
	uint32_t maps;             /* added to those of each new operation */
	bool is_harmless;          /* and so is this */
	bool failed;
	/* These stand in after a failure. */
	struct xdpb_ir_block spare_block;
	struct xdpb_ir_op spare_op;
};

/* A block takes its place in the order when it is begun. The block before must have ended. */
struct xdpb_ir_block *xdpb_build_block(struct xdpb_builder *builder);
void xdpb_build_begin(struct xdpb_builder *builder, struct xdpb_ir_block *block);

/* These end the block. */
void xdpb_build_jump(struct xdpb_builder *builder, struct xdpb_ir_block *target);
void xdpb_build_end(struct xdpb_builder *builder, enum xdpb_ir_ending ending,
                    struct xdpb_ir_operand operand);

/* Jumps if the condition holds, and else goes on in a new block. Takes BPF_JSET and its opposite.
 */
void xdpb_build_jump_if(struct xdpb_builder *builder, struct xdpb_ir_operand a,
                        unsigned int condition, struct xdpb_ir_operand b,
                        struct xdpb_ir_block *target);

/* Jumps to `block`, and begins it. */
void xdpb_build_join(struct xdpb_builder *builder, struct xdpb_ir_block *block);

uint32_t xdpb_build_temporary(struct xdpb_builder *builder);

void xdpb_build_append(struct xdpb_builder *builder, struct xdpb_ir_op op);

/* The operation that was appended last. */
struct xdpb_ir_op *xdpb_build_last(struct xdpb_builder *builder);

/* If `value` is the temporary that was last computed, it is used up. */
void xdpb_build_assign(struct xdpb_builder *builder, uint32_t variable,
                       struct xdpb_ir_operand value);

/* `b` is ignored by XDPB_IR_MOVE and XDPB_IR_SWAP_BYTES. */
struct xdpb_ir_operand xdpb_build_narrow(struct xdpb_builder *builder, unsigned int width,
                                         struct xdpb_ir_operand a, enum xdpb_ir_code code,
                                         struct xdpb_ir_operand b);

static inline struct xdpb_ir_operand
xdpb_build(struct xdpb_builder *builder, struct xdpb_ir_operand a, enum xdpb_ir_code code,
           struct xdpb_ir_operand b)
{
	return xdpb_build_narrow(builder, 64, a, code, b);
}

static inline struct xdpb_ir_operand
xdpb_build_with(struct xdpb_builder *builder, struct xdpb_ir_operand a, enum xdpb_ir_code code,
                uint64_t constant)
{
	return xdpb_build(builder, a, code, xdpb_ir_constant(constant));
}

struct xdpb_ir_operand xdpb_build_truncate(struct xdpb_builder *builder, struct xdpb_ir_operand a,
                                           unsigned int width);
struct xdpb_ir_operand xdpb_build_sign_extend(struct xdpb_builder *builder,
                                              struct xdpb_ir_operand a, unsigned int width);

/* All ones, unless `a` is zero. */
struct xdpb_ir_operand xdpb_build_nonzero_mask(struct xdpb_builder *builder,
                                               struct xdpb_ir_operand a);

/* The bits of `a` where `mask` is set, and those of `b` elsewhere. */
struct xdpb_ir_operand xdpb_build_blend(struct xdpb_builder *builder, struct xdpb_ir_operand mask,
                                        struct xdpb_ir_operand a, struct xdpb_ir_operand b);

struct xdpb_place {
	struct xdpb_ir_operand base;
	int16_t offset;
	uint8_t width;
	uint8_t space;
};

#define XDPB_RUN_MEMBER(member)                                                         \
	((struct xdpb_place){xdpb_ir_in_run(offsetof(struct xdpb_run, member)), 0,      \
	                     8 * sizeof(__typeof__(((struct xdpb_run *)NULL)->member)), \
	                     XDPB_IR_SPACE_RUN})

struct xdpb_ir_operand xdpb_build_load(struct xdpb_builder *builder, struct xdpb_place place);
void xdpb_build_store(struct xdpb_builder *builder, struct xdpb_place place,
                      struct xdpb_ir_operand value);
void xdpb_build_aligned_store(struct xdpb_builder *builder, struct xdpb_place place,
                              struct xdpb_ir_operand value);

/* Copies `call`. `width` matters only to an XDPB_IR_CALL_FETCH_ADD. */
struct xdpb_ir_operand xdpb_build_call(struct xdpb_builder *builder,
                                       const struct xdpb_ir_call *call, unsigned int width);

void xdpb_build_far_element(struct xdpb_builder *builder, struct xdpb_ir_operand element,
                            struct xdpb_lookup *report);

/* Building from another IR. */

/* Gives `ir` the variables, stack and needs of `like`, and begins its entry block. */
void xdpb_build_start(struct xdpb_builder *builder, struct xdpb_ir *ir, const struct xdpb_ir *like);

/* Frees the builder's own memory, and prunes. The IR is the caller's to release in any case. */
int xdpb_build_finish(struct xdpb_builder *builder);

/* An array of blocks, or NULL. */
struct xdpb_ir_block *xdpb_build_blocks(struct xdpb_builder *builder, uint32_t count);

/* Both copy the operation's call. Only the first keeps its report, for an IR that replaces the
 * other. */
void xdpb_build_move_in(struct xdpb_builder *builder, const struct xdpb_ir_op *op);
void xdpb_build_copy(struct xdpb_builder *builder, const struct xdpb_ir_op *op);

/* Edges lead into `blocks`, by the ids that they lead to in the original. */
void xdpb_build_copy_ending(struct xdpb_builder *builder, const struct xdpb_ir_block *block,
                            struct xdpb_ir_block *blocks);
/* The operations from `first` on, and the ending. */
void xdpb_build_copy_rest(struct xdpb_builder *builder, const struct xdpb_ir *ir,
                          const struct xdpb_ir_block *block, uint32_t first,
                          struct xdpb_ir_block *blocks);

#endif
