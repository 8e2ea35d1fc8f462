/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that branch and loop. */
#include <sys/param.h>

#include "writer.h"

enum {
	MAX_PINNED_REGISTERS = 3,
	MAX_PINNED_SLOTS = 3,
	MAX_TURNS = 60,
};

void
jump_maybe(struct writer *w, struct label *label)
{
	int code = PICK(&w->dice, BPF_JMP, BPF_JMP32);
	int32_t imm = (int32_t)some_number(w);
	bool with_register = chance(&w->dice, 35);

	code |= PICK(&w->dice, CONDITIONS);

	int left = operand(w, any_number);
	if (with_register)
		jump(w, code | BPF_X, left, operand(w, any_number), 0, label);
	else
		jump(w, code | BPF_K, left, 0, imm, label);
	w->held = 0;
}

void
jump_always(struct writer *w, struct label *label)
{
	jump(w, chance(&w->dice, 20) ? LONG_JUMP : BPF_JMP | BPF_JA, 0, 0, 0, label);
}

void
write_goto(struct writer *w)
{
	struct label *label = some_exit(w);

	if (chance(&w->dice, 10))
		jump(w, MAY_GOTO, 0, 0, 0, label);
	else
		jump_maybe(w, label);
}

void
write_return(struct writer *w)
{
	struct label stay = {0};

	if (w->holds_record)
		return;
	/* Seldom, or little of the program would run. */
	jump(w, BPF_JMP | BPF_JNE | BPF_K, operand(w, any_number), 0, (int32_t)some_number(w),
	     &stay);
	write_exit(w);
	place_label(w, &stay, false);
}

void
write_if(struct writer *w)
{
	struct label otherwise = {0};
	struct label done = {0};
	uint32_t first = roll(&w->dice, w->size + 1);

	jump_maybe(w, &otherwise);
	write_block(w, first + 1);
	if (chance(&w->dice, 50))
		jump_always(w, &done);
	place_label(w, &otherwise, done.last_jump == 0);
	write_block(w, w->size - first);
	place_label(w, &done, true);
}

static void
write_mixing(struct writer *w, int first, int second)
{
	for (uint32_t left = 2 + roll(&w->dice, 3); left > 0; left--) {
		emit_imm(w, PICK(&w->dice, BPF_MUL, BPF_RSH, BPF_ARSH), first,
		         3 + 2 * (int32_t)left);
		if (chance(&w->dice, 70))
			emit_reg(w, PICK(&w->dice, BPF_ADD, BPF_XOR), first, second);
		else
			emit_reg(w, BPF_SUB, second, first);
	}
}

/* Branches on bits of the packet that skip only arithmetic. Tuned code makes selects of them. */
void
write_forks(struct writer *w)
{
	const int first = take_register(w);
	const int second = take_register(w);

	load_packet_start(w, first);
	check_length(w, first, 8, some_exit(w));
	load_number(w, second, first, 4, 4);
	load_number(w, first, first, 0, 8);
	for (uint32_t left = 1 + roll(&w->dice, 3); left > 0; left--) {
		struct label otherwise = {0};
		struct label done = {0};

		jump(w, BPF_JMP | BPF_JSET | BPF_K, first, 0, 1 << roll(&w->dice, 31), &otherwise);
		write_mixing(w, first, second);
		if (chance(&w->dice, 40))
			jump(w, BPF_JMP | BPF_JEQ | BPF_K, first, 0, 0, some_exit(w));
		if (chance(&w->dice, 30))
			jump_always(w, &done);
		place_label(w, &otherwise, done.last_jump == 0);
		if (done.last_jump != 0)
			emit_reg(w, BPF_ADD, first, second);
		place_label(w, &done, true);
	}
	emit_reg(w, BPF_XOR, first, second);
	output_number(w, first);
}

/* Places that calls keep are preferred. */
int
pin(struct writer *w, bool may_be_slot)
{
	uint32_t places = chance(&w->dice, 70) ? ALL_REGISTERS & ~CALL_CLOBBERED : ALL_REGISTERS;

	if (chance(&w->dice, 25) ||
	    __builtin_popcount(w->pinned & ALL_REGISTERS) == MAX_PINNED_REGISTERS) {
		bool slots_left = __builtin_popcount(w->pinned >> REGISTERS) < MAX_PINNED_SLOTS;

		if (may_be_slot && slots_left)
			places = ALL_PLACES & ~ALL_REGISTERS;
		else if (__builtin_popcount(w->pinned & ALL_REGISTERS) == MAX_PINNED_REGISTERS)
			return -1;
	}

	int place = find_place(w, places & ~w->pinned, junk);
	w->pinned |= 1U << place;
	return place;
}

static void
set_constant(struct writer *w, int place, int32_t number)
{
	if (place < REGISTERS)
		emit_imm(w, BPF_MOV, place, number);
	else
		emit(w, BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, slot_offset(place), number);
	set_type(w, place, any_number);
}

/* `place` itself if it is a register, or else `spare` with its value. */
static int
in_register(struct writer *w, int place, int spare)
{
	if (place < REGISTERS)
		return place;
	copy_place(w, spare, place);
	return spare;
}

static void
write_arm(struct writer *w, int reg, int flag, int32_t flag_value)
{
	write_block(w, roll(&w->dice, 4));
	w->held = 1U << reg;
	if (chance(&w->dice, 20)) {
		load_packet_start(w, reg);
		check_length(w, reg, PICK(&w->dice, 4, 8, 16, 20), some_exit(w));
	} else if (chance(&w->dice, 90)) {
		create_any(w, reg);
	}
	set_constant(w, flag, flag_value);
	w->held = 0;
}

/* Goes on with what is known on one arm of a choice, for the places that are still the same. */
static void
resume_arm(struct writer *w, const struct shape *arm, uint32_t changed)
{
	static void (*const uses[])(struct writer *w) = {write_load, write_store, write_lookup,
	                                                 write_advance, write_output};

	for (int place = 0; place < PLACES; place++)
		if ((changed >> place & 1) == 0)
			w->shape.of[place] = arm->of[place];
	for (size_t i = 0; i < sizeof(uses) / sizeof(uses[0]); i++)
		if (chance(&w->dice, 50))
			write_statement(w, uses[i], 0);
}

/*
 * Gives a register different values on two paths, and sets a flag to tell which. A later test of
 * the flag may part the paths again: the kernel follows that, and a join forgets it.
 */
void
write_choice(struct writer *w)
{
	struct label labels[4] = {0};
	struct shape arms[2];
	uint32_t pinned = w->pinned;
	int flag = pin(w, true);

	if (flag < 0)
		return;

	int reg = take_register(w);
	set_type(w, flag, junk);
	jump_maybe(w, &labels[0]);
	write_arm(w, reg, flag, 0);
	arms[0] = w->shape;
	jump_always(w, &labels[1]);
	place_label(w, &labels[0], false);
	write_arm(w, reg, flag, 1);
	arms[1] = w->shape;
	place_label(w, &labels[1], true);

	uint32_t changed_before = w->changed;
	w->changed = 0;
	write_block(w, w->size);
	if (chance(&w->dice, 70)) {
		int tested = in_register(w, flag, take_register(w));
		uint32_t changed = w->changed;

		jump(w, BPF_JMP | BPF_JNE | BPF_K, tested, 0, 0, &labels[2]);
		resume_arm(w, &arms[0], changed);
		jump_always(w, &labels[3]);
		place_label(w, &labels[2], false);
		resume_arm(w, &arms[1], changed);
		place_label(w, &labels[3], true);
	}
	w->changed |= changed_before;
	w->pinned = pinned;
}

struct loop {
	int counter;
	int cursor; /* a packet pointer that moves with each turn, or -1 */
	int spare;  /* free at the loop's head and end */
	int32_t first;
	int32_t step;
	uint32_t turns;
	struct shape invariant;
};

/* Loosens the types, so that the loop's end can restore them. */
static void
choose_invariant(struct writer *w, struct loop *loop)
{
	set_type(w, loop->spare, junk);
	for (int place = 0; place < PLACES; place++) {
		struct type *type = &w->shape.of[place];

		if (w->pinned >> place & 1)
			continue;
		if (type->kind == NUMBER)
			*type = any_number;
		else if (type->kind == MEMORY && chance(&w->dice, 50))
			*type = memory_of(type->sources | WRITABLE, MIN(type->room, 8), 1);
		else if (type->kind == MEMORY)
			*type = memory_of(type->sources | IN_ARRAY, type->room, type->align);
	}
	loop->invariant = w->shape;
}

static void
restore_invariant(struct writer *w, const struct loop *loop)
{
	for (int place = PLACES; place-- > 0;) {
		struct type wanted = loop->invariant.of[place];

		if (fits(w->shape.of[place], wanted) || (w->pinned >> place & 1))
			continue;
		produce(w, place < REGISTERS ? place : loop->spare, wanted);
		if (place >= REGISTERS)
			copy_place(w, place, loop->spare);
	}
}

/* Counts, and jumps back to `head` while turns are left. */
static void
close_loop(struct writer *w, const struct loop *loop, uint32_t head)
{
	int32_t end = loop->first + (int32_t)loop->turns * loop->step;
	bool is_narrow = chance(&w->dice, 40);
	int condition = PICK(&w->dice, BPF_JNE, loop->step > 0 ? BPF_JSLT : BPF_JSGT);
	int reg = in_register(w, loop->counter, loop->spare);

	if (chance(&w->dice, 50) && loop->first >= 0 && end >= 0)
		condition = loop->step > 0 ? BPF_JLT : BPF_JGT;
	emit(w, (is_narrow ? BPF_ALU : BPF_ALU64) | BPF_ADD, reg, 0, 0, loop->step);
	set_type(w, reg, any_number);
	copy_place(w, loop->counter, reg);
	emit(w, (is_narrow ? BPF_JMP32 : BPF_JMP) | condition | BPF_K, reg, 0,
	     (int)head - (int)w->program->length - 1, end);
}

static void
write_turn(struct writer *w, const struct loop *loop, struct label *middle, struct label *done)
{
	uint32_t stride = PICK(&w->dice, 1, 2, 4, 8);
	uint32_t first_half = roll(&w->dice, w->size + 1);

	if (loop->first == 0 && loop->step == 1)
		w->shape.of[loop->counter].room = loop->turns;
	if (chance(&w->dice, 15))
		jump(w, MAY_GOTO, 0, 0, 0, done);
	if (loop->cursor >= 0)
		check_length(w, loop->cursor, stride + roll(&w->dice, 8), done);
	write_block(w, first_half + 1);
	place_label(w, middle, true);
	write_block(w, w->size - first_half);
	if (loop->cursor >= 0) {
		emit_imm(w, BPF_ADD, loop->cursor, (int32_t)stride);
		set_type(w, loop->cursor, junk);
	}
}

void
write_loop(struct writer *w)
{
	struct writer outside = *w;
	struct label done = {.outer = w->exits};
	struct label middle = {0};
	struct loop loop = {.cursor = -1, .step = 1, .turns = 1 + roll(&w->dice, 6)};

	if (w->turns * loop.turns > MAX_TURNS || (loop.counter = pin(w, true)) < 0)
		return;
	if (chance(&w->dice, 50)) {
		loop.first = PICK(&w->dice, -3, 1, 20, INT32_MAX - 18, INT32_MIN + 18);
		loop.step = PICK(&w->dice, -3, -1, 1, 2);
	}
	set_constant(w, loop.counter, loop.first);
	if (chance(&w->dice, 25) && (loop.cursor = pin(w, false)) >= 0) {
		load_packet_start(w, loop.cursor);
		w->may_spoil &= ~IN_PACKET;
	} else if (chance(&w->dice, 15)) {
		jump_maybe(w, &middle);
	}
	loop.spare = take_register(w);
	w->held = 0;
	choose_invariant(w, &loop);

	uint32_t head = w->program->length;
	w->turns *= loop.turns;
	w->exits = &done;
	write_turn(w, &loop, &middle, &done);
	restore_invariant(w, &loop);
	close_loop(w, &loop, head);
	place_label(w, &done, true);
	w->exits = outside.exits;
	w->turns = outside.turns;
	w->pinned = outside.pinned;
	w->may_spoil = outside.may_spoil;
}
