/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Follows one way round a loop, and writes code that counts how many turns are certain to go that
 * way. It knows numbers that move in even steps, and sums of words from the packet.
 *
 * Steps and distances are guessed by running a turn with made-up numbers. Only the checks that it
 * writes make them true.
 */
#ifndef XDPB_ENGINE_IR_TURNS_H
#define XDPB_ENGINE_IR_TURNS_H

#include "engine/ir/builder.h"

enum {
	XDPB_MAX_LOOP_BLOCKS = 48,
	XDPB_MAX_LOOP_WORDS = 16,
};

/* Each block leads to the next, and the last to the first. They neither store nor call. */
struct xdpb_loop {
	struct xdpb_ir_block *blocks[XDPB_MAX_LOOP_BLOCKS];
	uint8_t edges[XDPB_MAX_LOOP_BLOCKS]; /* that do so */
	uint32_t count;
};

/* What a variable holds at one point of each turn. */
struct xdpb_series {
	enum {
		XDPB_SERIES_UNKNOWN,
		XDPB_SERIES_EVEN, /* `first`, plus `step` for each earlier turn */
		XDPB_SERIES_SUM,  /* of some of this turn's words, and perhaps of the total */
	} kind;
	struct xdpb_ir_operand first;
	uint64_t step;
	uint32_t words; /* by bit */
	bool has_total;
	enum xdpb_upper_half {
		XDPB_UPPER_HALF_KEPT,
		XDPB_UPPER_HALF_CLEAR,
		XDPB_UPPER_HALF_UNKNOWN,
	} upper_half;
	bool is_swapped; /* each word's bytes are */
};

struct xdpb_loop_variable {
	struct xdpb_series series;
	uint64_t guessed_step;
	bool is_assigned; /* anywhere in the loop */
	bool is_set;      /* in this turn so far */
	bool is_carried;  /* a turn reads what the one before has assigned */
};

struct xdpb_turns {
	struct xdpb_builder *builder;
	const struct xdpb_loop *loop;
	struct xdpb_loop_variable *variables; /* zeros at first; as at a turn's end afterwards */
	uint32_t variable_count;
	uint32_t count; /* the variable with the result */
	uint32_t total; /* the one that the packet's words change */
	struct xdpb_loop_word {
		struct xdpb_series address;
		uint64_t guessed_address;
		uint32_t size;
	} words[XDPB_MAX_LOOP_WORDS];
	uint32_t word_count;
};

/*
 * The code assigns only temporaries, and jumps to the loop's head if no turn is certain. It is of
 * no use if the result is false. `numbers` is room for two for each variable.
 */
bool xdpb_turns_count(struct xdpb_turns *turns, uint64_t *numbers);

/* Adds a condition to those. */
void xdpb_turns_require(const struct xdpb_turns *turns, struct xdpb_ir_operand a,
                        unsigned int condition, struct xdpb_ir_operand b);

#endif
