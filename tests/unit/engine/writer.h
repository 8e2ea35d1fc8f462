/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The generator's state. It knows what type each register and spill slot has on every path, and
 * writes only instructions that suit those types.
 *
 * Each frame has, from r10 down: numbers that pointers may point to, the context, the spill slots,
 * and two dynptrs.
 */
#ifndef XDPB_TEST_WRITER_H
#define XDPB_TEST_WRITER_H

#include "arithmetic.h"
#include "generator.h"
#include "world.h"

enum {
	REGISTERS = 10,
	SLOTS = 7,
	PLACES = REGISTERS + SLOTS,
	ALL_REGISTERS = (1 << REGISTERS) - 1,
	ALL_PLACES = (1 << PLACES) - 1,
	CALL_CLOBBERED = (1 << BPF_REG_6) - 1,
	SCRATCH_SIZE = 32,
	CONTEXT_OFFSET = -SCRATCH_SIZE - 8,
	MAX_STATEMENT_KINDS = 48,
	SIGNATURES = MAX_FUNCTIONS / MAX_PROGRAMS,

	/* Maps, by bit. */
	SETTINGS_MAPS = 1 << MAP_GLOBALS | 1 << MAP_SETTINGS | 1 << MAP_CPU_SETTINGS |
	                1 << MAP_TINY_HASH | 1 << MAP_EMPTY_HASH,
	INNER_MAPS = 1 << MAP_INNER_ARRAY | 1 << MAP_INNER_HASH,
	ORDINARY_MAPS = ((1 << MAP_COUNTERS) - 1) | SETTINGS_MAPS | INNER_MAPS,
};

enum kind {
	JUNK,
	NUMBER,
	CONTEXT,
	MEMORY,
	MAP,
};

enum source {
	IN_STACK = 1 << 0,
	IN_PACKET = 1 << 1, /* or in its metadata */
	IN_ARRAY = 1 << 2,
	IN_HASH = 1 << 3,
	IN_CONSTANTS = 1 << 4, /* or in any map that this program leaves alone */
	IN_RECORD = 1 << 5,
	OR_NULL = 1 << 6,
	BY_TAIL_CALL = 1 << 7, /* no pointer has it: a function that spoils it may make one */
	WRITABLE = IN_STACK | IN_PACKET | IN_ARRAY | IN_HASH | IN_RECORD,
	READABLE = WRITABLE | IN_CONSTANTS,
};

struct type {
	enum kind kind;
	uint32_t sources; /* for a map, the possible maps by bit */
	uint32_t room;    /* for a number, what it is less than; or 0 */
	uint32_t below;
	uint32_t align;
};

struct shape {
	struct type of[PLACES];
};

struct address {
	int reg;
	int offset;
};

/* A place that jumps go forward to. */
struct label {
	struct label *outer; /* if statements may leave their block for it */
	uint32_t last_jump;  /* plus 1. Jumps are chained through their distances. */
	struct shape shape;
};

enum linkage {
	STATIC,
	GLOBAL,
	CALLBACK,
	BALLAST,
};

struct signature {
	enum linkage linkage;
	struct type params[XDPB_MAX_ARGS];
	struct type result;
	uint32_t spoils; /* the sources whose pointers go stale */
	uint32_t level;  /* it calls only functions of higher levels */
	bool used;
};

struct writer {
	const struct recipe *recipe;
	struct program *program;
	struct statement_list *written;
	struct signature signatures[SIGNATURES];
	uint32_t weights[MAX_STATEMENT_KINDS];
	uint32_t size_limit; /* of the program's first function */
	uint32_t any_map;    /* the maps, by bit, that any statement may use */
	uint32_t unwritten;  /* those of them that none may write */
	bool is_target;
	bool for_any_kernel; /* some refuse bpf_xdp_adjust_meta() and bpf_dynptr_slice_rdwr() */

	const struct signature *function;
	struct shape shape;
	struct label *exits;
	uint32_t pinned;    /* places that an enclosing statement relies on */
	uint32_t changed;   /* places that have been set */
	uint32_t may_spoil; /* sources */
	uint32_t turns;     /* of the enclosing loops together */
	bool holds_record;

	/* The statement being written. */
	struct dice dice;
	uint64_t id;
	uint32_t emitted;
	uint32_t children;
	uint32_t size; /* how many statements it may hold */
	uint32_t held; /* registers that it has in use */
};

static const struct type junk = {0};
static const struct type any_number = {.kind = NUMBER};
static const struct type the_context = {.kind = CONTEXT};

static inline struct type
memory_of(uint32_t sources, uint32_t room, uint32_t align)
{
	return (struct type){.kind = MEMORY, .sources = sources, .room = room, .align = align};
}

static inline int
slot_offset(int place)
{
	return CONTEXT_OFFSET - 8 * (place - REGISTERS + 1);
}

/* writer.c: instructions, labels and types */
void emit(struct writer *w, int code, int dst, int src, int off, int32_t imm);
void emit_wide(struct writer *w, int dst, int src, uint64_t imm);
void emit_imm(struct writer *w, int op, int dst, int32_t imm);
void emit_reg(struct writer *w, int op, int dst, int src);
int size_code(uint32_t bytes);
void jump(struct writer *w, int code, int dst, int src, int32_t imm, struct label *label);
/* `falls_in` tells whether the instruction before leads there too. */
void place_label(struct writer *w, struct label *label, bool falls_in);
/* The end of some enclosing block. */
struct label *some_exit(struct writer *w);

void set_type(struct writer *w, int place, struct type type);
void spoil(struct writer *w, uint32_t sources);
struct type join_types(struct type a, struct type b);
bool fits(struct type type, struct type wanted);
/* One of the places, by bit, that has a fitting type; or -1. */
int find_place(struct writer *w, uint32_t places, struct type wanted);
uint64_t some_number(struct writer *w);

/* These hold their register until the statement ends. */
int take_register(struct writer *w);
/* One that calls keep. */
int take_saved_register(struct writer *w);
int operand(struct writer *w, struct type wanted);
/* A register that may be changed, with a value of that type. */
int changeable(struct writer *w, struct type wanted);

/* These use no other register, and do not branch. */
void copy_place(struct writer *w, int to, int from);
void create(struct writer *w, int reg, struct type wanted);
void produce(struct writer *w, int reg, struct type wanted);

/* write_data.c */
void write_alu(struct writer *w);
void write_move(struct writer *w);
void write_input(struct writer *w);
void write_output(struct writer *w);
void write_load(struct writer *w);
void write_store(struct writer *w);
void write_atomic(struct writer *w);
void write_spill(struct writer *w);
void write_fill(struct writer *w);
void write_either_slot(struct writer *w);
void write_index(struct writer *w);
void write_advance(struct writer *w);
void write_packet_pointer(struct writer *w);
void write_null_test(struct writer *w);
/* Puts a number below `limit` in a new register. */
int bounded_number(struct writer *w, uint32_t limit);
void load_packet_start(struct writer *w, int reg);
/* Leaves for `label` unless the packet has `room` bytes at `pointer`. */
void check_length(struct writer *w, int pointer, uint32_t room, struct label *label);
/* Likewise for the metadata. */
void check_metadata_length(struct writer *w, int pointer, uint32_t room, struct label *label);
void load_member(struct writer *w, int reg, int offset);
void load_number(struct writer *w, int reg, int pointer, int offset, uint32_t size);
void store_number(struct writer *w, struct address address, uint32_t size);
/* Adds the register's number to an output. */
void output_number(struct writer *w, int reg);
/* Gives the register a new value of any type. */
void create_any(struct writer *w, int reg);

/* write_calls.c */
bool can_call(const struct writer *w);
/* These set and hold the register. */
void argument(struct writer *w, int reg, struct type type);
void constant_argument(struct writer *w, int reg, int32_t number);
void small_argument(struct writer *w, int reg, uint32_t limit);
void map_argument(struct writer *w, int reg, enum world_map map);
void stack_argument(struct writer *w, int reg, int offset);
/* `kind` is the call's src_reg. No register is held afterwards. */
void call(struct writer *w, int kind, int32_t id, struct type result);
/* What a lookup in one of these maps gives. */
struct type value_in(const struct writer *w, uint32_t maps);
/* Leaves for `label` if r0 is NULL. */
void check_result(struct writer *w, struct label *label);
void write_tail_call(struct writer *w);
void write_lookup(struct writer *w);
void write_map_change(struct writer *w);
void write_packet_helper(struct writer *w);
void write_checksum(struct writer *w);
void write_call(struct writer *w);

/* write_tables.c */
/* r0 then points to a value of at least 8 bytes, unless the code has left for `missing`. */
void find_setting(struct writer *w, struct label *missing);
void write_setting(struct writer *w);
void write_rare_match(struct writer *w);
void write_table_loop(struct writer *w);
void write_counter(struct writer *w);
void write_flow_lookup(struct writer *w);
void write_lookup_and_insert(struct writer *w);
void write_inner_map(struct writer *w);

/* write_headers.c */
void write_header_fields(struct writer *w);
void write_byte_copy(struct writer *w);
void write_new_head(struct writer *w);
void write_metadata(struct writer *w);

/* write_lending.c */
void write_ring_output(struct writer *w);
void write_record(struct writer *w);
void write_dynptr(struct writer *w);

/* write_walks.c */
void write_array_walk(struct writer *w);
void write_payload_sum(struct writer *w);
void write_checksum_loop(struct writer *w);
void write_payload_rewrite(struct writer *w);

/* write_flow.c */
/* A place that no statement inside will change, or -1. The caller restores `pinned`. */
int pin(struct writer *w, bool may_be_slot);
void jump_maybe(struct writer *w, struct label *label);
void jump_always(struct writer *w, struct label *label);
void write_if(struct writer *w);
void write_forks(struct writer *w);
void write_choice(struct writer *w);
void write_goto(struct writer *w);
void write_return(struct writer *w);
void write_loop(struct writer *w);

/* generator.c */
void write_block(struct writer *w, uint32_t size);
void write_statement(struct writer *w, void (*write)(struct writer *w), uint32_t size);
void write_exit(struct writer *w);

#endif
