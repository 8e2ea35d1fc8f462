/* SPDX-License-Identifier: BSD-3-Clause */
/* The reference interpreter's state, shared by its instructions and its helpers. */
#ifndef XDPB_TEST_MACHINE_H
#define XDPB_TEST_MACHINE_H

#include <setjmp.h>
#include <stdalign.h>

#include "reference.h"

enum {
	FRAME_SIZE = 512,
	MAX_DEPTH = 8, /* within one program */
	MAX_TAIL_CALLS = 33,
	RECORD_HEADER_SIZE = 8,
	MAX_RECORDS = RING_SIZE / RECORD_HEADER_SIZE,
};

enum word_kind {
	WORD_NUMBER,
	WORD_VAGUE, /* bits that differ between engines or runs */
	WORD_CONTEXT,
	WORD_PACKET,
	WORD_META,
	WORD_STACK,
	WORD_BORROWED, /* a record or a slice */
	WORD_VALUE,
	WORD_MAP,
	WORD_FUNCTION,
	WORD_DYNPTR, /* only ever in both of its stack slots */
};

/* What borrowed bytes and dynptrs belong to. A record is its index. */
enum {
	LENT_BY_PACKET = MAX_RECORDS,
	LENT_BY_MAP,
	LENT_BY_NOTHING, /* a null dynptr */
};

struct word {
	enum word_kind kind;
	uint32_t owner; /* the frame, the map, the lender, or the function's first instruction */
	uint64_t bits;  /* the number, or the offset in the object */
	uint8_t *value;
	uint32_t length; /* of borrowed bytes, or of a dynptr from `bits` on */
	bool read_only;
};

struct frame {
	uint8_t bytes[FRAME_SIZE];
	bool known[FRAME_SIZE];
	struct word spills[FRAME_SIZE / 8]; /* a number where no pointer is spilled */
	struct word registers[BPF_REG_10 + 1];
};

struct ring {
	alignas(8) uint8_t bytes[RING_SIZE];
	bool known[RING_SIZE];
	struct record {
		uint16_t start;
		uint16_t size;
		bool submitted;
	} records[MAX_RECORDS];
	uint32_t count;
	uint32_t used;
	uint32_t open;
	uint32_t reported; /* to the world */
};

struct machine {
	const struct program *program;
	struct parts parts;
	struct claims *claims;
	struct table tables[MAP_COUNT];
	uint8_t buffer[HEADROOM + LINEAR_SIZE];
	uint32_t meta;
	uint32_t head;
	uint32_t tail;
	struct ring ring;
	struct frame *frames; /* a tail call's target runs in those above its caller's */
	uint32_t depth;
	uint32_t first_frame; /* of the program that is running */
	uint32_t tail_calls;
	uint64_t steps_left;
	struct reference_stop stop;
	jmp_buf on_stop;
};

static inline struct word
number_word(uint64_t bits)
{
	return (struct word){.bits = bits};
}

static inline bool
word_is_in_packet(struct word word)
{
	return word.kind == WORD_PACKET || word.kind == WORD_META ||
	       (word.kind == WORD_BORROWED && word.owner == LENT_BY_PACKET);
}

static inline void
machine_note(struct machine *machine, enum event event)
{
	machine->stop.events |= 1U << event;
}

_Noreturn void machine_stop(struct machine *machine, enum ending ending, const char *reason);
_Noreturn void machine_misuse(struct machine *machine, const char *reason);

/* These stop the machine unless all is well. */
uint64_t machine_number(struct machine *machine, struct word word);
void machine_expect(struct machine *machine, struct word word, enum word_kind kind);
void machine_expect_map(struct machine *machine, struct word word, enum world_map map);
uint8_t *machine_reach(struct machine *machine, struct word pointer, uint64_t size, bool writes);
const uint8_t *machine_read(struct machine *machine, struct word pointer, uint64_t size);
uint8_t *machine_write(struct machine *machine, struct word pointer, uint64_t size);

/* Makes the pointers into an object vague. */
void machine_revoke(struct machine *machine, enum word_kind kind, uint32_t owner);
void machine_revoke_packet(struct machine *machine);

/* `arguments` are five. These return r0. */
struct word machine_call(struct machine *machine, uint32_t start, const struct word *arguments);
struct word machine_call_helper(struct machine *machine, int32_t id, const struct word *arguments);

/* reference_lending.c: ring buffers and dynptrs */
struct word machine_call_lending_helper(struct machine *machine, int32_t id,
                                        const struct word *arguments);
struct word machine_call_kfunc(struct machine *machine, enum kfunc kfunc,
                               const struct word *arguments);
/* Adds what has been submitted since the last call. */
void machine_report_records(struct machine *machine, struct records *records);

#endif
