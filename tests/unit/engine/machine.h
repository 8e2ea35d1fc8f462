/* SPDX-License-Identifier: BSD-3-Clause */
/* The reference interpreter's state, shared by its instructions and its helpers. */
#ifndef XDPB_TEST_MACHINE_H
#define XDPB_TEST_MACHINE_H

#include <setjmp.h>

#include "reference.h"

enum {
	FRAME_SIZE = 512,
	MAX_DEPTH = 8,
};

enum word_kind {
	WORD_NUMBER,
	WORD_VAGUE, /* bits that differ between engines or runs */
	WORD_CONTEXT,
	WORD_PACKET,
	WORD_STACK,
	WORD_VALUE,
	WORD_MAP,
	WORD_FUNCTION,
};

struct word {
	enum word_kind kind;
	uint32_t owner; /* the frame, the map, or the function's first instruction */
	uint64_t bits;  /* the number, or the offset in the object */
	uint8_t *value;
};

struct frame {
	uint8_t bytes[FRAME_SIZE];
	bool known[FRAME_SIZE];
	struct word spills[FRAME_SIZE / 8]; /* a number where no pointer is spilled */
	struct word registers[BPF_REG_10 + 1];
};

struct machine {
	const struct program *program;
	struct claims *claims;
	struct table tables[MAP_COUNT];
	uint8_t buffer[HEADROOM + LINEAR_SIZE];
	uint32_t head;
	uint32_t tail;
	struct frame frames[MAX_DEPTH];
	uint32_t depth;
	uint64_t steps_left;
	struct reference_stop stop;
	jmp_buf on_stop;
};

static inline struct word
number_word(uint64_t bits)
{
	return (struct word){.bits = bits};
}

_Noreturn void machine_stop(struct machine *machine, enum ending ending, const char *reason);

/* These stop the machine unless all is well. */
uint64_t machine_number(struct machine *machine, struct word word);
void machine_expect(struct machine *machine, struct word word, enum word_kind kind);
uint8_t *machine_reach(struct machine *machine, struct word pointer, uint64_t size, bool writes);
const uint8_t *machine_read(struct machine *machine, struct word pointer, uint64_t size);
uint8_t *machine_write(struct machine *machine, struct word pointer, uint64_t size);

/* Makes the pointers into an object vague. */
void machine_revoke(struct machine *machine, enum word_kind kind, uint32_t owner);

/* `arguments` are five. These return r0. */
struct word machine_call(struct machine *machine, uint32_t start, const struct word *arguments);
struct word machine_call_helper(struct machine *machine, int32_t id, const struct word *arguments);

#endif
