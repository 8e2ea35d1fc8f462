/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Follows a turn of a loop, and writes code that counts how many turns are certain to pass its
 * tests. It knows numbers that move in even steps, and sums of words from the packet.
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
	XDPB_MAX_LOOP_OPERATIONS = 160,
	XDPB_MAX_LOOP_PREMISES = 64,
	XDPB_MAX_FOUND_LOOPS = 64,
	XDPB_EITHER_EDGE = 2,
};

/* A turn goes through the blocks in order, and from the last to the first. None makes a call. */
struct xdpb_loop {
	struct xdpb_ir_block *blocks[XDPB_MAX_LOOP_BLOCKS];
	uint8_t edges[XDPB_MAX_LOOP_BLOCKS]; /* by which it stays in the loop */
	uint64_t optional;                   /* the blocks that it may skip, by bit */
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
	uint64_t premises; /* by bit */
	uint32_t words;    /* likewise */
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
	bool is_uneven;   /* from one turn to the next */
};

struct xdpb_turns {
	struct xdpb_builder *builder;
	struct xdpb_loop *loop;
	uint32_t first_new;                   /* the place of the code's first block */
	struct xdpb_loop_variable *variables; /* room at first; as at a turn's end afterwards */
	uint64_t *numbers;                    /* room for two for each of those */
	uint32_t variable_count;
	uint32_t count; /* the variable with the result */
	uint32_t total; /* the one that the packet's words change */
	struct xdpb_loop_word {
		struct xdpb_series address;
		uint64_t guessed_address;
		uint32_t size;
	} words[XDPB_MAX_LOOP_WORDS];
	uint32_t word_count;
	/* What must be checked before a series is relied on. */
	struct xdpb_premise {
		struct xdpb_series series;
		/* Either the series stops before this, or it is that of `variable` in all turns. */
		struct xdpb_ir_operand end;
		uint32_t variable;
	} premises[XDPB_MAX_LOOP_PREMISES];
	uint32_t premise_count;
	uint64_t needed_premises; /* by bit; those of the tests are added */
	uint64_t passed;          /* the blocks whose tests the turns pass, by bit */
	bool knows_all;           /* no series is unknown, and no other test remains */
};

/*
 * The code begins a block and assigns only temporaries. It may jump to the loop's head if no turn
 * is certain. It is of no use if the result is false.
 */
bool xdpb_turns_count(struct xdpb_turns *turns);

/* Adds a condition to those. */
void xdpb_turns_require(const struct xdpb_turns *turns, struct xdpb_ir_operand a,
                        unsigned int condition, struct xdpb_ir_operand b);

/* Gives how many it has found, of up to XDPB_MAX_FOUND_LOOPS, or -ENOMEM. */
typedef int (*xdpb_loop_finder)(const struct xdpb_ir *ir, struct xdpb_loop *loops,
                                struct xdpb_arena *arena);

/* Starts with xdpb_turns_count(), and ends at the loop's head. False to drop what it has written.
 */
typedef bool (*xdpb_loop_writer)(struct xdpb_turns *turns);

/* Does so for the last `most` loops that take it. `ir` is and stays pruned. Errors: ENOMEM. */
int xdpb_ir_precede_loops(struct xdpb_ir *ir, xdpb_loop_finder find, xdpb_loop_writer write,
                          uint32_t most);

#endif
