/* SPDX-License-Identifier: BSD-3-Clause */
/* Ring buffer records and dynptrs, for the reference interpreter. Nothing consumes the ring. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "machine.h"

enum {
	DYNPTR_SIZE = 16,
	MAX_DYNPTR_LENGTH = (1 << 24) - 1,
	/* Engines have a limit, and the kernel another. */
	MAX_OPEN_RECORDS = 32,
};

static const struct word vague = {.kind = WORD_VAGUE};
static const struct word null_dynptr = {.kind = WORD_DYNPTR, .owner = LENT_BY_NOTHING};

static void
expect_no_flags(struct machine *machine, struct word flags)
{
	if (machine_number(machine, flags) != 0)
		machine_stop(machine, ENDS_UNDEFINED, "the helpers' own tests cover such flags");
}

/* The record's bytes, or the number 0. */
static struct word
reserve(struct machine *machine, struct word map, uint64_t size)
{
	struct ring *ring = &machine->ring;

	machine_expect_map(machine, map, MAP_RING);
	if (ring->open == MAX_OPEN_RECORDS)
		machine_stop(machine, ENDS_UNDEFINED, "many records are reserved at once");
	if (size >= RING_SIZE || ring->used + RECORD_HEADER_SIZE + roundup(size, 8) >= RING_SIZE) {
		machine_note(machine, EVENT_RING_FULL);
		return number_word(0);
	}

	uint32_t start = ring->used + RECORD_HEADER_SIZE;
	ring->records[ring->count] = (struct record){.start = start, .size = size};
	ring->used = start + roundup(size, 8);
	ring->open++;
	return (struct word){.kind = WORD_BORROWED,
	                     .owner = ring->count++,
	                     .value = ring->bytes + start,
	                     .length = size};
}

static void
commit(struct machine *machine, uint32_t index, bool submits)
{
	struct record *record = &machine->ring.records[index];

	if (submits && memchr(&machine->ring.known[record->start], false, record->size) != NULL)
		machine_stop(machine, ENDS_UNDEFINED, "a record has unwritten bytes");
	if (submits)
		machine_note(machine, EVENT_RECORD_SUBMITTED);
	record->submitted = submits;
	machine->ring.open--;
	machine_revoke(machine, WORD_BORROWED, index);
	machine_revoke(machine, WORD_DYNPTR, index);
}

static void
commit_pointer(struct machine *machine, struct word pointer, bool submits)
{
	if (pointer.kind == WORD_NUMBER)
		machine_misuse(machine, "a number is given for a record");
	if (pointer.kind != WORD_BORROWED || pointer.owner >= MAX_RECORDS || pointer.bits != 0 ||
	    pointer.value != machine->ring.bytes + machine->ring.records[pointer.owner].start)
		machine_stop(machine, ENDS_UNDEFINED, "some other address is given for a record");
	commit(machine, pointer.owner, submits);
}

static int64_t
output(struct machine *machine, const struct word *arguments)
{
	uint64_t size = machine_number(machine, arguments[2]);
	const uint8_t *bytes = machine_read(machine, arguments[1], size);

	expect_no_flags(machine, arguments[3]);

	struct word record = reserve(machine, arguments[0], size);
	if (record.kind == WORD_NUMBER)
		return -EAGAIN;
	memcpy(machine_write(machine, record, size), bytes, size);
	commit(machine, record.owner, true);
	return 0;
}

static uint64_t
query(struct machine *machine, const struct word *arguments)
{
	uint64_t what = machine_number(machine, arguments[1]);

	machine_expect_map(machine, arguments[0], MAP_RING);
	if (what != BPF_RB_AVAIL_DATA && what != BPF_RB_RING_SIZE)
		machine_stop(machine, ENDS_UNDEFINED, "the positions depend on earlier runs");
	return what == BPF_RB_AVAIL_DATA ? machine->ring.used : RING_SIZE;
}

void
machine_report_records(struct machine *machine, struct records *records)
{
	struct ring *ring = &machine->ring;

	for (; ring->reported < ring->count; ring->reported++) {
		const struct record *record = &ring->records[ring->reported];

		if (record->submitted)
			world_add_record(records, ring->bytes + record->start, record->size);
	}
}

/* The two slots of a dynptr. */
static struct word *
slots_at(struct machine *machine, struct word place)
{
	machine_expect(machine, place, WORD_STACK);
	machine_reach(machine, place, DYNPTR_SIZE, false);
	if (place.bits % 8 != 0)
		machine_stop(machine, ENDS_UNDEFINED, "a dynptr is misaligned");
	return &machine->frames[place.owner].spills[place.bits / 8];
}

static void
put_dynptr(struct machine *machine, struct word place, struct word dynptr)
{
	struct word *slots = slots_at(machine, place);

	/* The second slot only marks the first as whole. */
	dynptr.kind = WORD_DYNPTR;
	slots[0] = slots[1] = dynptr;
	slots[1].read_only = true;
	memset(&machine->frames[place.owner].known[place.bits], false, DYNPTR_SIZE);
}

static struct word *
find_dynptr(struct machine *machine, struct word place)
{
	struct word *slots = slots_at(machine, place);

	/* A write may have left the bytes as they were. */
	if (slots[0].kind != WORD_DYNPTR || slots[0].read_only || slots[1].kind != WORD_DYNPTR ||
	    !slots[1].read_only)
		machine_stop(machine, ENDS_UNDEFINED, "a dynptr is garbled, stale or missing");
	return slots;
}

static int64_t
from_memory(struct machine *machine, const struct word *arguments)
{
	uint64_t size = machine_number(machine, arguments[1]);

	machine_expect(machine, arguments[0], WORD_VALUE);

	uint8_t *bytes = machine_reach(machine, arguments[0], size, true);
	expect_no_flags(machine, arguments[2]);
	if (world_map_is_hash(arguments[0].owner))
		machine_stop(machine, ENDS_UNDEFINED, "a dynptr may outlast its entry");
	put_dynptr(machine, arguments[3],
	           (struct word){.owner = LENT_BY_MAP, .value = bytes, .length = size});
	return 0;
}

static int64_t
from_packet(struct machine *machine, const struct word *arguments)
{
	machine_expect(machine, arguments[0], WORD_CONTEXT);
	expect_no_flags(machine, arguments[1]);
	put_dynptr(machine, arguments[2],
	           (struct word){.owner = LENT_BY_PACKET, .length = machine->tail - machine->head});
	return 0;
}

static int64_t
from_ring(struct machine *machine, const struct word *arguments)
{
	uint32_t size = (uint32_t)machine_number(machine, arguments[1]);

	expect_no_flags(machine, arguments[2]);

	struct word record = reserve(machine, arguments[0], size);
	if (record.kind != WORD_NUMBER) {
		put_dynptr(machine, arguments[3], record);
		return 0;
	}
	put_dynptr(machine, arguments[3], null_dynptr);
	return size > MAX_DYNPTR_LENGTH ? -E2BIG : -EINVAL;
}

static void
commit_dynptr(struct machine *machine, struct word place, bool submits)
{
	uint32_t lender = find_dynptr(machine, place)->owner;

	if (lender < MAX_RECORDS)
		commit(machine, lender, submits);
	else if (lender != LENT_BY_NOTHING)
		machine_misuse(machine, "a dynptr is not that of a record");
}

/* Gives a pointer to some of a dynptr's bytes, or returns the error. */
static int64_t
borrow(struct machine *machine, const struct word *dynptr, uint64_t offset, uint64_t length,
       struct word *pointer)
{
	uint8_t *start = dynptr->value;

	if (dynptr->owner == LENT_BY_NOTHING)
		return -EINVAL;
	if (length > dynptr->length || offset > dynptr->length - length)
		return -E2BIG;
	if (dynptr->owner == LENT_BY_PACKET) {
		/* It may have shrunk since the dynptr was made. */
		if (dynptr->bits + offset + length > machine->tail - machine->head)
			return -EINVAL;
		start = machine->buffer + machine->head;
	}
	*pointer = (struct word){.kind = WORD_BORROWED,
	                         .owner = dynptr->owner,
	                         .value = start + dynptr->bits + offset,
	                         .length = length};
	return 0;
}

static int64_t
copy(struct machine *machine, const struct word *place, const struct word *buffer, bool reads)
{
	uint64_t length = machine_number(machine, buffer[1]);
	struct word lent;

	machine_reach(machine, buffer[0], length, reads);

	int64_t error = borrow(machine, find_dynptr(machine, place[0]),
	                       machine_number(machine, place[1]), length, &lent);
	if (error != 0)
		return error;
	if (word_is_in_packet(lent) && word_is_in_packet(buffer[0]))
		machine_stop(machine, ENDS_UNDEFINED, "the helpers' own tests cover such overlaps");

	const uint8_t *from = machine_read(machine, reads ? lent : buffer[0], length);
	memmove(machine_write(machine, reads ? buffer[0] : lent, length), from, length);
	machine_note(machine, EVENT_DYNPTR_COPY);
	return 0;
}

static struct word
slice(struct machine *machine, const struct word *arguments, struct word length, bool read_only)
{
	struct word pointer = number_word(0);

	if (borrow(machine, find_dynptr(machine, arguments[0]),
	           machine_number(machine, arguments[1]), machine_number(machine, length),
	           &pointer) == 0) {
		pointer.read_only = read_only;
		machine_note(machine, EVENT_SLICE);
	}
	return pointer;
}

/* A packet is in one piece here, so the buffer is never needed. */
static struct word
slice_with_buffer(struct machine *machine, const struct word *arguments, bool read_only)
{
	if (arguments[2].kind != WORD_NUMBER || arguments[2].bits != 0)
		machine_reach(machine, arguments[2], machine_number(machine, arguments[3]), true);
	return slice(machine, arguments, arguments[3], read_only);
}

static int64_t
narrow(struct machine *machine, const struct word *arguments)
{
	struct word *dynptr = find_dynptr(machine, arguments[0]);
	uint64_t start = machine_number(machine, arguments[1]);
	uint64_t end = machine_number(machine, arguments[2]);

	if (dynptr->owner == LENT_BY_NOTHING || start > end)
		return -EINVAL;
	if (end > dynptr->length)
		return -ERANGE;
	dynptr->bits += start;
	dynptr->length = end - start;
	return 0;
}

struct word
machine_call_lending_helper(struct machine *machine, int32_t id, const struct word *arguments)
{
	switch (id) {
	case BPF_FUNC_ringbuf_output:
		return number_word(output(machine, arguments));
	case BPF_FUNC_ringbuf_query:
		return number_word(query(machine, arguments));
	case BPF_FUNC_ringbuf_reserve:
		expect_no_flags(machine, arguments[2]);
		return reserve(machine, arguments[0], machine_number(machine, arguments[1]));
	case BPF_FUNC_ringbuf_submit:
	case BPF_FUNC_ringbuf_discard:
		commit_pointer(machine, arguments[0], id == BPF_FUNC_ringbuf_submit);
		return vague;
	case BPF_FUNC_ringbuf_reserve_dynptr:
		return number_word(from_ring(machine, arguments));
	case BPF_FUNC_ringbuf_submit_dynptr:
	case BPF_FUNC_ringbuf_discard_dynptr:
		commit_dynptr(machine, arguments[0], id == BPF_FUNC_ringbuf_submit_dynptr);
		return vague;
	case BPF_FUNC_dynptr_from_mem:
		return number_word(from_memory(machine, arguments));
	case BPF_FUNC_dynptr_read:
		expect_no_flags(machine, arguments[4]);
		return number_word(copy(machine, &arguments[2], &arguments[0], true));
	case BPF_FUNC_dynptr_write:
		expect_no_flags(machine, arguments[4]);
		return number_word(copy(machine, &arguments[0], &arguments[2], false));
	case BPF_FUNC_dynptr_data:
		if (find_dynptr(machine, arguments[0])->owner == LENT_BY_PACKET)
			return number_word(0);
		return slice(machine, arguments, arguments[2], false);
	default:
		machine_stop(machine, ENDS_UNDEFINED, "the helper is unknown");
	}
}

struct word
machine_call_kfunc(struct machine *machine, enum kfunc kfunc, const struct word *arguments)
{
	if (kfunc == KFUNC_DYNPTR_FROM_XDP)
		return number_word(from_packet(machine, arguments));

	struct word dynptr = *find_dynptr(machine, arguments[0]);
	bool is_null = dynptr.owner == LENT_BY_NOTHING;
	switch (kfunc) {
	case KFUNC_DYNPTR_ADJUST:
		return number_word(narrow(machine, arguments));
	case KFUNC_DYNPTR_SIZE:
		return number_word(is_null ? (uint64_t)-EINVAL : dynptr.length);
	case KFUNC_DYNPTR_CLONE:
		put_dynptr(machine, arguments[1], dynptr);
		return number_word(is_null ? -EINVAL : 0);
	default:
		return slice_with_buffer(machine, arguments, kfunc == KFUNC_DYNPTR_SLICE);
	}
}
