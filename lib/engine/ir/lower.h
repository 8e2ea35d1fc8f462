/* SPDX-License-Identifier: BSD-3-Clause */
/* From the analysis's facts to the IR. Only xdpb_lower() is for use outside this directory. */
#ifndef XDPB_ENGINE_IR_LOWER_H
#define XDPB_ENGINE_IR_LOWER_H

#include "engine/compiled.h"
#include "engine/ir/builder.h"

/*
 * Fills `ir`, whose loop_budget is set, and all of `compiled` that describes the program. The code
 * refers to `compiled` and to memory from `lasting`.
 */
int xdpb_lower(const struct xdpb_analysis *analysis, struct xdpb_ir *ir,
               struct xdpb_compiled *compiled, struct xdpb_arena *lasting);

/* A register or a stack slot is up to three variables. */
enum xdpb_part {
	XDPB_PART_VALUE,
	XDPB_PART_BASE,
	XDPB_PART_TAG,
	XDPB_PARTS,
};

/*
 * The object that a pointer was derived from: where it starts, and a tag. The tag is 0 for a
 * number. Else its low bits are an xdpb_kind and these flags, and its upper half is the object's
 * size, or a map's bit as xdpb_step_next_map() counts them.
 */
struct xdpb_origin {
	struct xdpb_ir_operand base;
	struct xdpb_ir_operand tag;
};

enum {
	XDPB_TAG_WRITABLE = 1 << 11,
	XDPB_TAG_FROZEN = 1 << 12,
	XDPB_TAG_FRAME_SHIFT = 13, /* a stack pointer has its frame's bit instead of a kind */
};

/* A variable's number plus one, or 0 until it is first used. */
struct xdpb_frame_variables {
	uint32_t registers[BPF_REG_10][XDPB_PARTS];
	uint32_t slots[XDPB_STACK_SLOTS][XDPB_PARTS];
	uint32_t may_goto_turns;
	uint32_t caller;                   /* of a shared function */
	uint32_t arguments[XDPB_MAX_ARGS]; /* likewise, as they were on entry */
};

struct xdpb_lowering {
	struct xdpb_builder builder;
	const struct xdpb_analysis *analysis;
	struct xdpb_compiled *compiled;
	struct xdpb_arena *lasting;
	const struct xdpb_node *node;
	const struct xdpb_fact *fact;

	struct xdpb_frame_variables frames[XDPB_MAX_FRAMES];
	uint32_t loop_turns;
	bool tracks_origins;
	/* By frame and bit, the slots whose origins are in memory, after the frames. */
	uint64_t origins_in_memory[XDPB_MAX_FRAMES];
	uint64_t *lookup_tags; /* by a map's bit */
	/* By bit, the stack offsets at which some store of less than a slot starts or ends. */
	uint64_t seams[XDPB_MAX_FRAMES * XDPB_STACK_SIZE / 64 + 1];
	uint32_t helper_flags; /* of all that it calls */

	XDPB_VECTOR(struct xdpb_ir_block *) faults; /* begun last, as they are cold */
	uint32_t next_guard_site;
};

static inline uint32_t
xdpb_lower_frame(const struct xdpb_lowering *lowering)
{
	return lowering->node->instance->frame;
}

static inline uint32_t
xdpb_lower_frames_size(const struct xdpb_lowering *lowering)
{
	return lowering->analysis->frame_count * XDPB_STACK_SIZE;
}

static inline uint32_t
xdpb_lower_variable(struct xdpb_lowering *lowering, uint32_t *number)
{
	if (*number == 0)
		*number = ++lowering->builder.ir->variable_count;
	return *number - 1;
}

/* r0 to r5 are common to all frames. */
static inline uint32_t
xdpb_lower_register(struct xdpb_lowering *lowering, unsigned int reg, enum xdpb_part part)
{
	uint32_t frame = reg >= BPF_REG_6 ? xdpb_lower_frame(lowering) : 0;

	return xdpb_lower_variable(lowering, &lowering->frames[frame].registers[reg][part]);
}

/* A register's value, in the exact form that the analysis found, if it found one. */
struct xdpb_ir_operand xdpb_lower_read(struct xdpb_lowering *lowering, unsigned int reg,
                                       const struct xdpb_known *known);
/* Sets the instruction's result. `value` is not used if the result's form is exact. */
void xdpb_lower_write(struct xdpb_lowering *lowering, unsigned int reg,
                      struct xdpb_ir_operand value);

/* Describes the program in `compiled`, allocates its sites, and chooses how origins are kept. */
int xdpb_lower_survey(struct xdpb_lowering *lowering);

/* These lower the current fact. */
void xdpb_lower_alu(struct xdpb_lowering *lowering);
void xdpb_lower_wide_load(struct xdpb_lowering *lowering);
void xdpb_lower_comparison(struct xdpb_lowering *lowering, struct xdpb_ir_block *taken);
void xdpb_lower_memory(struct xdpb_lowering *lowering);
void xdpb_lower_argument_guards(struct xdpb_lowering *lowering);
struct xdpb_ir_operand xdpb_lower_helper(struct xdpb_lowering *lowering);

/* These emit nothing, except in a recording copy. The last gives the result to go on with. */
void xdpb_lower_record_node(struct xdpb_lowering *lowering);
void xdpb_lower_record_operands(struct xdpb_lowering *lowering, struct xdpb_ir_operand left,
                                struct xdpb_ir_operand right);
struct xdpb_ir_operand xdpb_lower_record_result(struct xdpb_lowering *lowering,
                                                struct xdpb_ir_operand result);

struct xdpb_ir_operand xdpb_lower_argument(struct xdpb_lowering *lowering, unsigned int reg);
/* The bytes of the stack that a helper only reads, and keeps no pointer to; else 0. */
uint16_t xdpb_lower_read_size(const struct xdpb_call *call, unsigned int index);
const struct xdpb_map_def *xdpb_lower_update_shape(const struct xdpb_lowering *lowering);
/* Whether a search in such a map may wait for memory. */
bool xdpb_lower_is_far(const struct xdpb_lowering *lowering, const struct xdpb_map_def *def);
/* `map` is NULL unless it is known at load. */
struct xdpb_ir_operand xdpb_lower_lookup(struct xdpb_lowering *lowering,
                                         const struct xdpb_map *map);

/*
 * Makes the current call's copy and sets `result`, where that is simple. What is written next runs
 * in the other cases, and must join the block that it returns. With NULL it has written nothing.
 */
struct xdpb_ir_block *xdpb_lower_simple_copy(struct xdpb_lowering *lowering, uint32_t result);

/* Sets a callback's arguments, or jumps to `other` if the timer has another function or map. */
void xdpb_lower_entry_point(struct xdpb_lowering *lowering, const struct xdpb_entry_point *entry,
                            struct xdpb_ir_block *other);

/* A block that aborts the packet, counted at the current fact. */
struct xdpb_ir_block *xdpb_lower_fault(struct xdpb_lowering *lowering, const char *what,
                                       bool is_guard);

/* Emits the check's guards on the pointer in `reg`, plus `offset`. */
void xdpb_lower_guards(struct xdpb_lowering *lowering, const struct xdpb_check *check,
                       unsigned int reg, const struct xdpb_known *known, int16_t offset);
bool xdpb_check_needs_origin(const struct xdpb_check *check);

/* Sets the bit of each stack slot that the check's access may touch. */
void xdpb_lower_mark_slots(uint64_t *frames, const struct xdpb_check *check);

/* Notes what the check's access means for the stack and the packet. */
void xdpb_lower_note_access(struct xdpb_lowering *lowering, const struct xdpb_check *check,
                            bool needs_address);

/*
 * A load that spans narrower stores waits until they have reached the cache, which takes longer
 * than loading the pieces. These take an aligned place in the stack.
 */
bool xdpb_lower_spans_seam(const struct xdpb_lowering *lowering, uint32_t offset, uint32_t bytes);
struct xdpb_ir_operand xdpb_lower_load_pieces(struct xdpb_lowering *lowering, uint32_t offset,
                                              uint32_t bytes);

/* The `maps` of the current fact's operations. */
uint32_t xdpb_lower_touched_maps(const struct xdpb_lowering *lowering);

/* Sets `scratch` or `is_in_frame` of the last operation, from the check of its address or key. */
void xdpb_lower_note_memory(struct xdpb_lowering *lowering, const struct xdpb_check *check);

enum xdpb_ir_space xdpb_lower_space(unsigned int kinds);

/* The context's member at `offset`. */
struct xdpb_ir_operand xdpb_lower_context_member(struct xdpb_lowering *lowering, size_t offset);

/* Prepares the struct xdpb_run for a function that has these xdpb_helper_flags. */
void xdpb_lower_prepare_call(struct xdpb_lowering *lowering, uint32_t flags);

/* Origins. Unless the program tracks them, these emit nothing that lasts. */
struct xdpb_origin xdpb_origin_of(struct xdpb_lowering *lowering, unsigned int reg);
void xdpb_origin_set(struct xdpb_lowering *lowering, unsigned int reg, struct xdpb_origin origin);
void xdpb_origin_set_tag(struct xdpb_lowering *lowering, unsigned int reg, uint64_t tag);
/* For a register that has just been given the start of an object, or NULL. */
void xdpb_origin_start(struct xdpb_lowering *lowering, unsigned int reg,
                       struct xdpb_ir_operand tag);
/* `a` where `mask` is all ones, and `b` where it is zero. */
struct xdpb_origin xdpb_origin_blend(struct xdpb_lowering *lowering, struct xdpb_ir_operand mask,
                                     struct xdpb_origin a, struct xdpb_origin b);
void xdpb_origin_begin_program(struct xdpb_lowering *lowering);
/* These follow the current fact's load or store. */
void xdpb_origin_load(struct xdpb_lowering *lowering, struct xdpb_ir_operand address);
void xdpb_origin_store(struct xdpb_lowering *lowering, struct xdpb_ir_operand address);
/* The tag of what a lookup gives in the map with this bit. */
uint64_t xdpb_origin_lookup_tag(const struct xdpb_analysis *analysis, uint32_t bit);

#endif
