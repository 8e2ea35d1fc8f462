/* SPDX-License-Identifier: BSD-3-Clause */
/* Statements that use ring buffer records and dynptrs. */
#include <sys/param.h>

#include "writer.h"

enum {
	DYNPTR_SIZE = 16,
	DYNPTR = CONTEXT_OFFSET - 8 * SLOTS - DYNPTR_SIZE,
	CLONE = DYNPTR - DYNPTR_SIZE,
};

enum lender {
	MAP_VALUE,
	PACKET,
	RECORD,
};

struct dynptr {
	enum lender lender;
	int place;
	uint32_t size; /* a guess, by which some accesses miss */
};

static void
call_and_output(struct writer *w, int32_t helper)
{
	call(w, 0, helper, any_number);
	output_number(w, BPF_REG_0);
}

/* These return an int, and the kernel leaves the rest of r0 open. */
static void
call_kfunc_and_output(struct writer *w, enum kfunc kfunc)
{
	call(w, BPF_PSEUDO_KFUNC_CALL, kfunc, any_number);
	emit(w, BPF_ALU | BPF_MOV | BPF_X, BPF_REG_0, BPF_REG_0, 0, 0);
	output_number(w, BPF_REG_0);
}

void
write_ring_output(struct writer *w)
{
	if (!can_call(w))
		return;
	if (chance(&w->dice, 20)) {
		map_argument(w, BPF_REG_1, MAP_RING);
		constant_argument(w, BPF_REG_2,
		                  PICK(&w->dice, BPF_RB_AVAIL_DATA, BPF_RB_RING_SIZE));
		call_and_output(w, BPF_FUNC_ringbuf_query);
		return;
	}

	/* Sixteen of the largest do not fit. */
	uint32_t size = PICK(&w->dice, 1, 5, 8, 16, DATA_SIZE, DATA_SIZE);
	argument(w, BPF_REG_2, memory_of(READABLE, size, 1));
	if (chance(&w->dice, 30)) {
		small_argument(w, BPF_REG_3, MAX(size, 2));
		emit_imm(w, size > 1 ? BPF_ADD : BPF_OR, BPF_REG_3, 1);
	} else {
		constant_argument(w, BPF_REG_3, (int32_t)size);
	}
	map_argument(w, BPF_REG_1, MAP_RING);
	constant_argument(w, BPF_REG_4, 0);
	call_and_output(w, BPF_FUNC_ringbuf_output);
}

/* Nothing in the block may leave it, since the record must be given back. */
static void
write_block_with_record(struct writer *w)
{
	struct writer outside = *w;

	w->exits = NULL;
	w->holds_record = true;
	w->may_spoil &= ~BY_TAIL_CALL;
	write_block(w, w->size + 1);
	w->exits = outside.exits;
	w->holds_record = outside.holds_record;
	w->may_spoil = outside.may_spoil;
}

static void
use_record(struct writer *w, int place)
{
	uint32_t size = PICK(&w->dice, 4, 8, 12, 32);
	struct label full = {0};

	map_argument(w, BPF_REG_1, MAP_RING);
	constant_argument(w, BPF_REG_2, (int32_t)size);
	constant_argument(w, BPF_REG_3, 0);
	call(w, 0, BPF_FUNC_ringbuf_reserve, junk);
	check_result(w, &full);
	for (uint32_t at = 0, piece; at < size; at += piece) {
		piece = size - at >= 8 ? 8 : 4;
		store_number(w, (struct address){BPF_REG_0, (int)at}, piece);
		w->held = 1U << BPF_REG_0;
	}
	set_type(w, BPF_REG_0, memory_of(IN_RECORD, size, 8));
	copy_place(w, place, BPF_REG_0);
	write_block_with_record(w);
	copy_place(w, BPF_REG_1, place);
	constant_argument(w, BPF_REG_2, 0);
	call(w, 0, chance(&w->dice, 80) ? BPF_FUNC_ringbuf_submit : BPF_FUNC_ringbuf_discard, junk);
	spoil(w, IN_RECORD);
	place_label(w, &full, true);
}

/* A function that the block calls may reserve a second one. */
void
write_record(struct writer *w)
{
	uint32_t pinned = w->pinned;

	if (w->holds_record)
		return;

	int place = pin(w, true);
	if (place >= 0 && can_call(w))
		use_record(w, place);
	w->pinned = pinned;
}

static void
offset_argument(struct writer *w, int reg, const struct dynptr *dynptr)
{
	if (chance(&w->dice, 50))
		constant_argument(w, reg, (int32_t)roll(&w->dice, dynptr->size));
	else
		small_argument(w, reg, dynptr->size);
}

static void
read_through(struct writer *w, struct dynptr *dynptr)
{
	uint32_t size = PICK(&w->dice, 1, 3, 4, 8);

	offset_argument(w, BPF_REG_4, dynptr);
	argument(w, BPF_REG_1, memory_of(WRITABLE & ~IN_PACKET, size, 1));
	constant_argument(w, BPF_REG_2, (int32_t)size);
	stack_argument(w, BPF_REG_3, dynptr->place);
	constant_argument(w, BPF_REG_5, 0);
	call_and_output(w, BPF_FUNC_dynptr_read);
}

/* r2 is the offset. */
static void
write_bytes(struct writer *w, const struct dynptr *dynptr, uint32_t size)
{
	argument(w, BPF_REG_3,
	         memory_of(dynptr->lender == PACKET ? READABLE & ~IN_PACKET : READABLE, size, 1));
	constant_argument(w, BPF_REG_4, (int32_t)size);
	stack_argument(w, BPF_REG_1, dynptr->place);
	constant_argument(w, BPF_REG_5, 0);
	call_and_output(w, BPF_FUNC_dynptr_write);
}

static void
write_through(struct writer *w, struct dynptr *dynptr)
{
	offset_argument(w, BPF_REG_2, dynptr);
	write_bytes(w, dynptr, PICK(&w->dice, 1, 3, 4, 8));
}

/* Returns whether the slice may be written. */
static bool
call_for_slice(struct writer *w, const struct dynptr *dynptr, uint32_t size)
{
	bool writable = chance(&w->dice, 60) && !w->for_any_kernel;

	offset_argument(w, BPF_REG_2, dynptr);
	stack_argument(w, BPF_REG_1, dynptr->place);
	if (chance(&w->dice, 60) && dynptr->lender != PACKET) {
		constant_argument(w, BPF_REG_3, (int32_t)size);
		call(w, 0, BPF_FUNC_dynptr_data, junk);
		return true;
	}
	if (chance(&w->dice, 50))
		stack_argument(w, BPF_REG_3, -SCRATCH_SIZE);
	else
		constant_argument(w, BPF_REG_3, 0);
	constant_argument(w, BPF_REG_4, (int32_t)size);
	call(w, BPF_PSEUDO_KFUNC_CALL, writable ? KFUNC_DYNPTR_SLICE_RDWR : KFUNC_DYNPTR_SLICE,
	     junk);
	return writable;
}

/* The pointer goes no further, as the kernel has many reasons to end a slice. */
static void
use_slice(struct writer *w, struct dynptr *dynptr)
{
	uint32_t room = PICK(&w->dice, 4, 4, 8, 14);
	uint32_t size = PICK(&w->dice, 1, 2, 4);
	bool writable = call_for_slice(w, dynptr, room);
	struct label done = {0};

	check_result(w, &done);
	if (writable)
		store_number(w, (struct address){BPF_REG_0, (int)(room - size)}, size);
	load_number(w, BPF_REG_0, BPF_REG_0, (int)PICK(&w->dice, 0, room - size), size);
	output_number(w, BPF_REG_0);
	place_label(w, &done, true);
	w->held = 0;
}

static void
narrow(struct writer *w, struct dynptr *dynptr)
{
	small_argument(w, BPF_REG_2, 4);
	constant_argument(w, BPF_REG_3, (int32_t)(dynptr->size + PICK(&w->dice, -4, -1, 0, 1)));
	stack_argument(w, BPF_REG_1, dynptr->place);
	call_kfunc_and_output(w, KFUNC_DYNPTR_ADJUST);
	stack_argument(w, BPF_REG_1, dynptr->place);
	call_kfunc_and_output(w, KFUNC_DYNPTR_SIZE);
}

static void
go_on_with_clone(struct writer *w, struct dynptr *dynptr)
{
	if (dynptr->place == CLONE)
		return;
	stack_argument(w, BPF_REG_1, dynptr->place);
	stack_argument(w, BPF_REG_2, CLONE);
	call_kfunc_and_output(w, KFUNC_DYNPTR_CLONE);
	dynptr->place = CLONE;
}

/* A dynptr outlasts this, and keeps its size. */
static void
change_packet(struct writer *w, struct dynptr *dynptr)
{
	if (dynptr->lender == PACKET)
		write_statement(w, write_packet_helper, 0);
}

static void
make_dynptr(struct writer *w, const struct dynptr *dynptr)
{
	if (dynptr->lender == PACKET) {
		argument(w, BPF_REG_1, the_context);
		constant_argument(w, BPF_REG_2, 0);
		stack_argument(w, BPF_REG_3, dynptr->place);
		call_kfunc_and_output(w, KFUNC_DYNPTR_FROM_XDP);
		return;
	}
	if (dynptr->lender == MAP_VALUE)
		argument(w, BPF_REG_1, memory_of(IN_ARRAY, dynptr->size, 1));
	else
		map_argument(w, BPF_REG_1, MAP_RING);
	constant_argument(w, BPF_REG_2, (int32_t)dynptr->size);
	constant_argument(w, BPF_REG_3, 0);
	stack_argument(w, BPF_REG_4, dynptr->place);
	call_and_output(w, dynptr->lender == MAP_VALUE ? BPF_FUNC_dynptr_from_mem
	                                               : BPF_FUNC_ringbuf_reserve_dynptr);
	if (dynptr->lender == RECORD) {
		constant_argument(w, BPF_REG_2, 0);
		write_bytes(w, dynptr, dynptr->size);
	}
}

void
write_dynptr(struct writer *w)
{
	static void (*const uses[])(struct writer *w, struct dynptr *dynptr) = {
		read_through, read_through, write_through,    write_through, use_slice,
		use_slice,    narrow,       go_on_with_clone, change_packet,
	};
	struct dynptr dynptr = {.lender = roll(&w->dice, RECORD + 1), .place = DYNPTR};

	if (!can_call(w))
		return;
	dynptr.size = PICK(&w->dice, 12, 16, 32);
	make_dynptr(w, &dynptr);
	for (uint32_t count = 1 + roll(&w->dice, 4); count > 0; count--)
		uses[roll(&w->dice, sizeof(uses) / sizeof(uses[0]))](w, &dynptr);
	if (dynptr.lender != RECORD)
		return;
	stack_argument(w, BPF_REG_1, dynptr.place);
	constant_argument(w, BPF_REG_2, 0);
	call(w, 0,
	     chance(&w->dice, 80) ? BPF_FUNC_ringbuf_submit_dynptr
	                          : BPF_FUNC_ringbuf_discard_dynptr,
	     junk);
}
