/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that rewrite headers and metadata as real programs do. */
#include "writer.h"

enum {
	HEADER_SIZE = 20,
	MAX_BYTES_HELD = 3,
};

/* A new register that points to HEADER_SIZE bytes, unless the code has left for `too_short`. */
static int
find_header(struct writer *w, struct label *too_short)
{
	uint32_t held = w->held;
	int header = take_register(w);

	load_packet_start(w, header);
	if (chance(&w->dice, 30))
		emit_imm(w, BPF_ADD, header, (int32_t)PICK(&w->dice, 1, 2, 14));
	if (chance(&w->dice, 15))
		emit_reg(w, BPF_ADD, header, bounded_number(w, PICK(&w->dice, 2, 8)));
	w->held = held | 1U << header;
	check_length(w, header, HEADER_SIZE, too_short);
	return header;
}

/* Through some other pointer, which may lead to the same bytes. */
static void
store_elsewhere(struct writer *w)
{
	int other = operand(w, memory_of(WRITABLE, 1, 1));

	store_number(w, (struct address){other, (int)roll(&w->dice, w->shape.of[other].room)}, 1);
}

/* Narrow stores, then wider loads over them, as when a new header gets its checksum. */
void
write_header_fields(struct writer *w)
{
	struct label done = {0};
	int header = find_header(w, &done);
	int first = (int)roll(&w->dice, 4);
	int end = first;

	for (uint32_t stores = 2 + roll(&w->dice, 6); stores > 0 && end < HEADER_SIZE - 8;
	     stores--) {
		uint32_t size = PICK(&w->dice, 1, 1, 1, 2, 2, 4);

		store_number(w, (struct address){header, end}, size);
		end += (int)size + (int)PICK(&w->dice, 0, 0, 0, 0, 0, 0, 1, -1);
		w->held = 1U << header;
		if (chance(&w->dice, 10))
			store_elsewhere(w);
		w->held = 1U << header;
	}

	int sum = take_register(w);
	int word = take_register(w);
	constant_argument(w, sum, 0);
	for (int at = first - (int)roll(&w->dice, first + 1); at <= end && at <= HEADER_SIZE - 8;) {
		uint32_t size = PICK(&w->dice, 2, 2, 2, 4, 4, 8);

		load_number(w, word, header, at, size);
		emit_reg(w, BPF_ADD, sum, word);
		at += chance(&w->dice, 80) ? (int)size : 1;
	}
	if (chance(&w->dice, 50))
		emit(w, BPF_STX | BPF_MEM | BPF_H, header, sum,
		     (int)roll(&w->dice, HEADER_SIZE - 1), 0);
	else
		output_number(w, sum);
	place_label(w, &done, true);
}

/* A few bytes are loaded before they are stored, and the two ranges may overlap. */
static void
copy_bytewise(struct writer *w, struct address to, struct address from, int count)
{
	int together = 1 + (int)roll(&w->dice, MAX_BYTES_HELD);
	bool backwards = chance(&w->dice, 40);
	int bytes[MAX_BYTES_HELD] = {0};

	for (int i = 0; i < together; i++)
		bytes[i] = take_register(w);
	for (int done = 0; done < count; done += together) {
		int part = count - done < together ? count - done : together;
		int start = backwards ? count - done - part : done;

		for (int i = 0; i < part; i++)
			load_number(w, bytes[i], from.reg, from.offset + start + i, 1);
		for (int i = 0; i < part; i++)
			emit(w, BPF_STX | BPF_MEM | BPF_B, to.reg, bytes[i], to.offset + start + i,
			     0);
	}
}

/* As for a MAC address, which mostly comes from a map. */
void
write_byte_copy(struct writer *w)
{
	int count = (int)PICK(&w->dice, 2, 4, 6, 6, 6, 7, 8);
	uint32_t choice = roll(&w->dice, 5);
	struct label done = {0};
	int source = BPF_REG_0;

	if (choice <= 2 && can_call(w))
		find_setting(w, &done);
	else if (choice <= 3)
		source = operand(w, memory_of(READABLE, count, 1));

	int header = find_header(w, &done);
	if (choice == 4)
		source = header;

	struct address to = {header, (int)roll(&w->dice, HEADER_SIZE - count + 1)};
	struct address from = {source, (int)roll(&w->dice, w->shape.of[source].room - count + 1)};
	copy_bytewise(w, to, from, count);
	place_label(w, &done, true);
}

/* Puts a header on or takes one off, and then checks the bounds anew. */
void
write_new_head(struct writer *w)
{
	struct label done = {0};

	if (!can_call(w) || !(w->may_spoil & IN_PACKET))
		return;
	if (chance(&w->dice, 50))
		write_statement(w, write_header_fields, 0);
	argument(w, BPF_REG_1, the_context);
	constant_argument(w, BPF_REG_2, (int32_t)PICK(&w->dice, -120, -40, -20, -20, -4, 4, 20));
	call(w, 0, BPF_FUNC_xdp_adjust_head, any_number);
	spoil(w, IN_PACKET);
	if (chance(&w->dice, 75))
		jump(w, BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, 0, 0, &done);
	if (chance(&w->dice, 60))
		write_statement(w, write_byte_copy, 0);
	write_statement(w, write_header_fields, 0);
	place_label(w, &done, true);
}

static void
resize_metadata(struct writer *w)
{
	argument(w, BPF_REG_1, the_context);
	constant_argument(w, BPF_REG_2, (int32_t)PICK(&w->dice, -200, -32, -16, -8, -8, -3, 4, 8));
	call(w, 0, BPF_FUNC_xdp_adjust_meta, any_number);
	spoil(w, IN_PACKET);
	output_number(w, BPF_REG_0);
}

void
write_metadata(struct writer *w)
{
	uint32_t room = PICK(&w->dice, 4, 4, 8, 16);
	uint32_t size = PICK(&w->dice, 1, 2, 4);
	struct label done = {0};

	if (chance(&w->dice, 70) && !w->for_any_kernel && can_call(w) && (w->may_spoil & IN_PACKET))
		resize_metadata(w);

	int pointer = take_register(w);
	int number = take_register(w);
	load_member(w, pointer, offsetof(struct xdp_md, data_meta));
	if (chance(&w->dice, 25)) {
		load_packet_start(w, number);
		emit_reg(w, BPF_SUB, number, pointer);
		set_type(w, number, any_number);
		output_number(w, number);
	}
	check_metadata_length(w, pointer, room, chance(&w->dice, 70) ? &done : some_exit(w));
	load_number(w, number, pointer, (int)roll(&w->dice, room - size + 1), size);
	output_number(w, number);
	store_number(w, (struct address){pointer, (int)(room - size)}, size);
	place_label(w, &done, true);
}
