/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loops over memory as compilers leave them, which are safe only because values move together.
 * They reach the last byte that they may, so that a mutation is likely to go one too far.
 */
#include "writer.h"

struct counter {
	int reg;
	int class;
	int32_t first;
	int32_t step;
};

static void
start_counting(struct writer *w, struct counter *counter)
{
	counter->reg = take_register(w);
	counter->class = PICK(&w->dice, BPF_ALU, BPF_ALU64, BPF_ALU64);
	constant_argument(w, counter->reg, counter->first);
}

/* Counts, and jumps back to `head` while turns are left. */
static void
repeat(struct writer *w, const struct counter *counter, uint32_t head, uint32_t turns)
{
	int condition = PICK(&w->dice, BPF_JNE, BPF_JNE, counter->step > 0 ? BPF_JSLT : BPF_JSGT);

	emit(w, counter->class | BPF_ADD, counter->reg, 0, 0, counter->step);
	emit(w, (counter->class == BPF_ALU ? BPF_JMP32 : BPF_JMP) | condition | BPF_K, counter->reg,
	     0, (int)head - (int)w->program->length - 1,
	     counter->first + (int32_t)turns * counter->step);
}

/* A pointer goes through an array, and a counter of its own ends the loop. */
void
write_array_walk(struct writer *w)
{
	uint32_t size = PICK(&w->dice, 1, 2, 4);
	int32_t stride = (int32_t)(size * PICK(&w->dice, 1, 2, 3));
	int pointer = changeable(w, memory_of(READABLE, 3 * size, size));
	struct type array = w->shape.of[pointer];
	uint32_t turns = 1 + (array.room - size) / (uint32_t)stride;
	struct counter counter = {.step = PICK(&w->dice, -7, -1, 1, 1, 3, 12)};
	int offset = (int)((array.room - size) % (uint32_t)stride / size * size);

	counter.first = PICK(&w->dice, 0, 0, 5, -(int32_t)turns * counter.step);
	if (chance(&w->dice, 30)) {
		emit_imm(w, BPF_ADD, pointer, (int32_t)(turns - 1) * stride);
		stride = -stride;
	}
	start_counting(w, &counter);

	int sum = take_register(w);
	int element = take_register(w);
	constant_argument(w, sum, 0);

	uint32_t head = w->program->length;
	load_number(w, element, pointer, offset, size);
	if (chance(&w->dice, 50))
		emit(w, BPF_JMP | BPF_JSET | BPF_K, element, 0, 1, 1);
	emit_reg(w, BPF_ADD, sum, element);
	if (chance(&w->dice, 30) && !(array.sources & IN_CONSTANTS))
		emit(w, BPF_STX | BPF_MEM | size_code(size), pointer, sum, offset, 0);
	emit_imm(w, BPF_ADD, pointer, stride);
	set_type(w, pointer, junk);
	repeat(w, &counter, head, turns);
	output_number(w, sum);
}

static void
compute_address(struct writer *w, int reg, int payload, int index, int shift)
{
	emit_reg(w, BPF_MOV, reg, shift != 0 ? index : payload);
	if (shift != 0)
		emit_imm(w, BPF_LSH, reg, shift);
	emit_reg(w, BPF_ADD, reg, shift != 0 ? payload : index);
	set_type(w, reg, junk);
}

/* A test of the length must not count on a register that a later one may take. */
static void
forget_context(struct writer *w)
{
	for (int reg = 0; reg < REGISTERS; reg++)
		if (w->shape.of[reg].kind == CONTEXT)
			set_type(w, reg, junk);
}

/* An unrolled checksum. Each word's address is computed for its test, and often again to read it.
 */
void
write_payload_sum(struct writer *w)
{
	int shift = (int)roll(&w->dice, 2);
	int words = 1 + (int)roll(&w->dice, 3);
	struct counter counter = {.step = 2 * words >> shift};
	struct label done = {0};
	int payload = take_register(w);

	load_packet_start(w, payload);
	if (chance(&w->dice, 40))
		emit_reg(w, BPF_ADD, payload, bounded_number(w, 8));
	w->held = 1U << payload;
	start_counting(w, &counter);

	int sum = take_register(w);
	int address = take_register(w);
	constant_argument(w, sum, 0);
	forget_context(w);

	uint32_t head = w->program->length;
	for (int i = 0; i < words; i++) {
		compute_address(w, address, payload, counter.reg, shift);
		check_length(w, address, 2 * i + 2, &done);
		if (chance(&w->dice, 60))
			compute_address(w, address, payload, counter.reg, shift);
		load_number(w, address, address, 2 * i, 2);
		emit_reg(w, BPF_ADD, sum, address);
	}
	repeat(w, &counter, head, 2 + roll(&w->dice, 8));
	place_label(w, &done, true);
	output_number(w, sum);
}

/* Gives `to` the low bits of `from`, in one of the ways that compilers have. */
static void
cut_number(struct writer *w, int to, int from, int32_t mask)
{
	const uint32_t way = roll(&w->dice, 5);

	emit(w, (way == 0 ? BPF_ALU : BPF_ALU64) | BPF_MOV | BPF_X, to, from, 0, 0);
	if (way == 1)
		emit_imm(w, BPF_AND, to, mask);
	if (way == 2) {
		emit_imm(w, BPF_LSH, to, 32);
		emit_imm(w, PICK(&w->dice, BPF_RSH, BPF_ARSH), to, 32);
	}
}

/* A checksum up to the packet's end, or nearly such a loop. Its counter may wrap on the way. */
void
write_checksum_loop(struct writer *w)
{
	const uint32_t size = PICK(&w->dice, 1, 2, 2, 4);
	const int words = PICK(&w->dice, 1, 1, 2, 3);
	const int32_t stride = (int32_t)size * (words + chance(&w->dice, 8));
	const bool swaps = size > 1 && chance(&w->dice, 30);
	const int class = PICK(&w->dice, BPF_ALU, BPF_ALU64);
	struct counter counter = {.step = PICK(&w->dice, -1, 1, 1, stride),
	                          .first = PICK(&w->dice, 0, 0, 240, -20, 100)};
	struct label done = {0};
	const int pointer = take_register(w);

	load_packet_start(w, pointer);
	emit_imm(w, BPF_ADD, pointer, (int32_t)roll(&w->dice, 4));
	set_type(w, pointer, junk);
	start_counting(w, &counter);

	const int sum = take_register(w);
	const int word = take_register(w);
	constant_argument(w, sum, PICK(&w->dice, 0, -1, INT32_MAX));
	constant_argument(w, word, 0);
	forget_context(w);

	const uint32_t head = w->program->length;
	check_length(w, pointer, size * (uint32_t)words + roll(&w->dice, 2), &done);
	for (int i = 0, turn = (int)roll(&w->dice, 3); i < words; i++) {
		emit(w, BPF_LDX | BPF_MEM | size_code(size), word, pointer,
		     (chance(&w->dice, 5) ? 0 : (i + turn) % words) * (int)size, 0);
		if (size > 1 && swaps != chance(&w->dice, 5))
			emit(w, BPF_ALU | BPF_END | BPF_TO_BE, word, 0, 0, 8 * (int32_t)size);
		emit(w,
		     (chance(&w->dice, 10) ? PICK(&w->dice, BPF_ALU, BPF_ALU64) : class) | BPF_ADD |
		             BPF_X,
		     sum, word, 0, 0);
	}
	emit_imm(w, BPF_ADD, pointer, stride);
	cut_number(w, word, counter.reg, PICK(&w->dice, 0xff, 0xffff));
	if (chance(&w->dice, 40))
		jump(w, BPF_JMP | PICK(&w->dice, BPF_JEQ, BPF_JGT, BPF_JSGE, BPF_JLT) | BPF_K, word,
		     0, PICK(&w->dice, 5, 60, 300), &done);
	repeat(w, &counter, head, PICK(&w->dice, 13, 30, 90));
	place_label(w, &done, true);
	output_number(w, sum);
	output_number(w, word);
	output_number(w, counter.reg);
}

/* A loop that rewrites a payload. Some of its turns may take longer steps, or end it. */
void
write_payload_rewrite(struct writer *w)
{
	const uint32_t size = PICK(&w->dice, 1, 1, 2, 4);
	struct counter counter = {.step = PICK(&w->dice, -1, 1, 1, 3),
	                          .first = PICK(&w->dice, 0, 0, 240, -20)};
	struct label done = {0};
	const int pointer = take_register(w);

	load_packet_start(w, pointer);
	set_type(w, pointer, junk);
	start_counting(w, &counter);

	const int sum = take_register(w);
	const int word = take_register(w);
	constant_argument(w, sum, PICK(&w->dice, 0, 1, -3));
	constant_argument(w, word, 0);
	forget_context(w);

	const uint32_t head = w->program->length;
	check_length(w, pointer, 2 * size, &done);
	emit(w, BPF_LDX | BPF_MEM | size_code(size), word, pointer, 0, 0);
	if (chance(&w->dice, 20))
		jump(w, BPF_JMP | BPF_JEQ | BPF_K, word, 0, 7, &done);
	if (chance(&w->dice, 60))
		emit(w, BPF_JMP | BPF_JSET | BPF_K, PICK(&w->dice, word, word, counter.reg), 0, 1,
		     2);
	emit_imm(w, BPF_ADD, PICK(&w->dice, sum, sum, word, counter.reg), counter.step);
	emit_reg(w, PICK(&w->dice, BPF_XOR, BPF_ADD), word, sum);
	emit(w, BPF_STX | BPF_MEM | size_code(size), pointer, word, (int)(size * roll(&w->dice, 2)),
	     0);
	emit_imm(w, BPF_ADD, pointer, (int32_t)size);
	cut_number(w, word, PICK(&w->dice, counter.reg, sum), PICK(&w->dice, 0xf, 0xff));
	if (chance(&w->dice, 40))
		jump(w, BPF_JMP | PICK(&w->dice, BPF_JEQ, BPF_JGT, BPF_JSGE, BPF_JLT) | BPF_K, word,
		     0, PICK(&w->dice, 5, 14, 60), &done);
	repeat(w, &counter, head, PICK(&w->dice, 13, 30, 90));
	place_label(w, &done, true);
	output_number(w, sum);
	output_number(w, word);
	output_number(w, counter.reg);
}
