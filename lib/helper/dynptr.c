/* SPDX-License-Identifier: BSD-3-Clause */
/* Dynptrs: bounded views of a map value, a ring buffer record or the packet. */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include <rte_mbuf.h>

#include "helper/holdings.h"
#include "helper/packet.h"

enum {
	MAX_DYNPTR_SIZE = (1 << 24) - 1,
	COPY_STEP = 256,
};

static const struct xdpb_dynptr null_dynptr = {.kind = XDPB_DYNPTR_NULL};

/*
 * Makes the bytes at `place` a dynptr, and passes `err` on. It is inlined since a copy of `dynptr`
 * from the stack would wait for the caller's stores.
 */
static __rte_always_inline uint64_t
create(struct xdpb_run *run, uint64_t place, struct xdpb_dynptr dynptr, int err)
{
	struct xdpb_holdings *held = run->holdings;
	int slot =
		xdpb_handle_open(run, &held->dynptr_handles, XDPB_MAX_DYNPTRS, as_pointer(place));

	if (slot >= 0)
		held->dynptrs[slot] = dynptr;
	return from_signed(err);
}

/* NULL for a null dynptr. Also for bytes that are no live dynptr, which abort the packet. */
static inline struct xdpb_dynptr *
find(struct xdpb_run *run, uint64_t place)
{
	int slot = xdpb_handle_slot(run, &run->holdings->dynptr_handles, as_pointer(place));

	if (slot < 0)
		return NULL;

	struct xdpb_dynptr *dynptr = &run->holdings->dynptrs[slot];

	if (dynptr->kind == XDPB_DYNPTR_RELEASED) {
		misuse(run);
		return NULL;
	}
	return dynptr->kind != XDPB_DYNPTR_NULL ? dynptr : NULL;
}

static bool
fits(const struct xdpb_dynptr *dynptr, uint64_t offset, uint64_t length)
{
	uint32_t size = dynptr != NULL ? dynptr->size : 0;

	return length <= size && offset <= size - length;
}

static inline int
check_range(const struct xdpb_run *run, const struct xdpb_dynptr *dynptr, uint64_t offset,
            uint64_t length)
{
	if (dynptr == NULL)
		return -EINVAL;
	if (!fits(dynptr, offset, length))
		return -E2BIG;
	/* The packet may have shrunk since the dynptr took its size. */
	if (dynptr->kind == XDPB_DYNPTR_PACKET)
		return xdpb_packet_check(run->mbuf, dynptr->offset + (uint32_t)offset,
		                         (uint32_t)length);
	return 0;
}

/* The start of a checked range. Cuts `*length` down to the bytes that are contiguous. */
static inline uint8_t *
span(const struct xdpb_run *run, const struct xdpb_dynptr *dynptr, uint64_t offset,
     uint32_t *length)
{
	uint32_t start = dynptr->offset + (uint32_t)offset;

	if (dynptr->kind == XDPB_DYNPTR_PACKET)
		return xdpb_packet_span(run->mbuf, start, length);
	return dynptr->base + start;
}

/* Copies between checked ranges. */
static void
copy_range(const struct xdpb_run *run, const struct xdpb_dynptr *to, uint64_t to_offset,
           const struct xdpb_dynptr *from, uint64_t from_offset, uint64_t length)
{
	for (uint64_t done = 0; done < length;) {
		uint32_t part = (uint32_t)(length - done);
		uint8_t *target = span(run, to, to_offset + done, &part);
		const uint8_t *source = span(run, from, from_offset + done, &part);

		xdpb_packet_copy_part(target, source, part, length);
		done += part;
	}
}

static struct xdpb_dynptr
view_of(uint64_t memory, uint64_t size)
{
	return (struct xdpb_dynptr){
		.kind = XDPB_DYNPTR_MEMORY, .base = as_pointer(memory), .size = (uint32_t)size};
}

HELPER(from_mem, memory, size, flags, place)
{
	if (size > MAX_DYNPTR_SIZE)
		return create(run, place, null_dynptr, -E2BIG);
	if (flags != 0)
		return create(run, place, null_dynptr, -EINVAL);
	return create(run, place, view_of(memory, size), 0);
}

HELPER(from_xdp, flags, place)
{
	struct xdpb_dynptr packet = {.kind = XDPB_DYNPTR_PACKET, .size = run->mbuf->pkt_len};

	return flags == 0 ? create(run, place, packet, 0)
	                  : create(run, place, null_dynptr, -EINVAL);
}

HELPER(reserve, map, size_arg, flags, place)
{
	struct xdpb_dynptr record = {.kind = XDPB_DYNPTR_RECORD, .size = (uint32_t)size_arg};

	if (flags != 0)
		return create(run, place, null_dynptr, -EINVAL);
	if (record.size > MAX_DYNPTR_SIZE)
		return create(run, place, null_dynptr, -E2BIG);
	record.base = xdpb_record_reserve(run, as_pointer(map), record.size);
	if (record.base == NULL)
		return create(run, place, null_dynptr, -EINVAL);
	return create(run, place, record, 0);
}

static uint64_t
commit(struct xdpb_run *run, uint64_t place, bool discard, uint64_t flags)
{
	const struct xdpb_dynptr *dynptr = find(run, place);

	if (dynptr == NULL)
		return 0;
	if (dynptr->kind != XDPB_DYNPTR_RECORD)
		return misuse(run);
	xdpb_record_commit(run, dynptr->base, discard, flags);
	return 0;
}

HELPER(submit, place, flags)
{
	return commit(run, place, false, flags);
}

HELPER(discard, place, flags)
{
	return commit(run, place, true, flags);
}

HELPER(read_bytes, to, length, place, offset)
{
	const struct xdpb_dynptr *dynptr = find(run, place);
	struct xdpb_dynptr buffer = view_of(to, length);
	int err = run->fifth_arg != 0 ? -EINVAL : check_range(run, dynptr, offset, length);

	if (err == 0)
		copy_range(run, &buffer, 0, dynptr, offset, length);
	return from_signed(err);
}

HELPER(write_bytes, place, offset, from, length)
{
	const struct xdpb_dynptr *dynptr = find(run, place);
	struct xdpb_dynptr buffer = view_of(from, length);
	int err = check_range(run, dynptr, offset, length);

	/* Unlike a read, a write has its flags checked after its size. */
	if (run->fifth_arg != 0 && err != -E2BIG)
		err = -EINVAL;
	if (err == 0)
		copy_range(run, dynptr, offset, &buffer, 0, length);
	return from_signed(err);
}

static bool
is_contiguous(const struct xdpb_run *run, const struct xdpb_dynptr *dynptr, uint64_t offset,
              uint64_t length)
{
	uint32_t contiguous = (uint32_t)length;

	if (check_range(run, dynptr, offset, length) != 0)
		return false;
	span(run, dynptr, offset, &contiguous);
	return contiguous == length;
}

static bool
is_packet(const struct xdpb_dynptr *dynptr)
{
	return dynptr != NULL && dynptr->kind == XDPB_DYNPTR_PACKET;
}

/*
 * Moves bytes across a packet's segments, from the end if the source lies first. The steps are the
 * kernel's: they decide how much is moved before a range meets the end of a packet that has shrunk.
 */
static __rte_noinline int
move_in_packet(const struct xdpb_run *run, const struct xdpb_dynptr *to, uint64_t to_offset,
               const struct xdpb_dynptr *from, uint64_t from_offset, uint64_t length)
{
	uint8_t bytes[COPY_STEP] = {0};
	const struct xdpb_dynptr buffer = view_of(from_pointer(bytes), sizeof(bytes));
	bool backwards = to->offset + to_offset > from->offset + from_offset;

	if (!fits(to, to_offset, length) || !fits(from, from_offset, length))
		return -E2BIG;
	for (uint64_t done = 0; done < length; done += sizeof(bytes)) {
		uint64_t part = RTE_MIN(length - done, sizeof(bytes));
		uint64_t at = backwards ? length - done - part : done;
		int err = check_range(run, from, from_offset + at, part);

		if (err == 0)
			err = check_range(run, to, to_offset + at, part);
		if (err != 0)
			return err;
		copy_range(run, &buffer, 0, from, from_offset + at, part);
		copy_range(run, to, to_offset + at, &buffer, 0, part);
	}
	return 0;
}

HELPER(copy_bytes, to_place, to_offset, from_place, from_offset)
{
	const struct xdpb_dynptr *to = find(run, to_place);
	const struct xdpb_dynptr *from = find(run, from_place);
	uint64_t length = run->fifth_arg;
	bool to_contiguous = is_contiguous(run, to, to_offset, length);
	bool from_contiguous = is_contiguous(run, from, from_offset, length);

	if (is_packet(to) && is_packet(from) && !(to_contiguous && from_contiguous))
		return from_signed(move_in_packet(run, to, to_offset, from, from_offset, length));
	/* The kernel then checks both sizes first, and takes a null dynptr for an empty one. */
	if (!to_contiguous && !from_contiguous) {
		if (!fits(to, to_offset, length) || !fits(from, from_offset, length))
			return from_signed(-E2BIG);
		if (length == 0)
			return 0;
	}

	int err = check_range(run, to, to_offset, length);

	if (err == 0)
		err = check_range(run, from, from_offset, length);
	if (err == 0)
		copy_range(run, to, to_offset, from, from_offset, length);
	return from_signed(err);
}

HELPER(fill_bytes, place, offset, length, byte)
{
	const struct xdpb_dynptr *dynptr = find(run, place);
	int err = check_range(run, dynptr != NULL ? dynptr : &null_dynptr, offset, length);

	for (uint64_t done = 0; dynptr != NULL && err == 0 && done < length;) {
		uint32_t part = (uint32_t)(length - done);
		uint8_t *target = span(run, dynptr, offset + done, &part);

		memset(target, (uint8_t)byte, part);
		done += part;
	}
	return from_signed(err);
}

HELPER(data, place, offset, length)
{
	const struct xdpb_dynptr *dynptr = find(run, place);

	if (dynptr == NULL || dynptr->kind == XDPB_DYNPTR_PACKET ||
	    check_range(run, dynptr, offset, length) != 0)
		return 0;
	return from_pointer(dynptr->base + dynptr->offset + offset);
}

static __rte_noinline uint64_t
copy_slice(const struct xdpb_run *run, const struct xdpb_dynptr *dynptr, uint64_t offset,
           uint64_t buffer, uint64_t length)
{
	struct xdpb_dynptr copy = view_of(buffer, length);

	if (buffer != 0)
		copy_range(run, &copy, 0, dynptr, offset, length);
	return buffer;
}

HELPER(slice, place, offset, buffer, length)
{
	const struct xdpb_dynptr *dynptr = find(run, place);
	uint32_t contiguous = (uint32_t)length;

	if (check_range(run, dynptr, offset, length) != 0)
		return 0;

	uint8_t *start = span(run, dynptr, offset, &contiguous);

	return contiguous == length ? from_pointer(start)
	                            : copy_slice(run, dynptr, offset, buffer, length);
}

/* Look-ahead makes no dynptrs, and takes each for the whole packet's. */
HELPER(guess_slice, place, offset, buffer, length)
{
	const struct xdpb_dynptr first = view_of(0, run->data_end - run->data);

	return fits(&first, offset, length) ? from_pointer(run->data + offset) : 0;
}

HELPER(guess_read, to, length, place, offset)
{
	const uint64_t from = guess_slice(run, place, offset, 0, length);

	if (from == 0)
		return from_signed(-E2BIG);
	memcpy(as_pointer(to), as_pointer(from), length);
	return 0;
}

HELPER(adjust, place, start, end)
{
	struct xdpb_dynptr *dynptr = find(run, place);

	if (dynptr == NULL || start > end)
		return from_signed(-EINVAL);
	if (end > dynptr->size)
		return from_signed(-ERANGE);
	dynptr->offset += (uint32_t)start;
	dynptr->size = (uint32_t)(end - start);
	return 0;
}

HELPER(is_null, place)
{
	return find(run, place) == NULL;
}

/* Only socket buffers and user ring buffers give read-only dynptrs. */
HELPER(is_read_only, place)
{
	find(run, place);
	return false;
}

HELPER(size_of, place)
{
	const struct xdpb_dynptr *dynptr = find(run, place);

	return dynptr != NULL ? dynptr->size : from_signed(-EINVAL);
}

HELPER(duplicate, place, copy_place)
{
	const struct xdpb_dynptr *dynptr = find(run, place);

	if (dynptr == NULL)
		return create(run, copy_place, null_dynptr, -EINVAL);
	return create(run, copy_place, *dynptr, 0);
}

#define ARG_DYNPTR ARG_FIXED(XDPB_HANDLE_SIZE, XDPB_ARG_ON_STACK)
#define ARG_NEW_DYNPTR ARG_FIXED(XDPB_HANDLE_SIZE, XDPB_ARG_ON_STACK | XDPB_ARG_WRITTEN)
#define ARG_SLICE_BUFFER ARG_SIZED_BY(4, XDPB_ARG_WRITTEN | XDPB_ARG_OR_NULL)

enum {
	KFUNC = XDPB_HELPER_GPL_ONLY,
	CHECKS = XDPB_HELPER_MAY_FAULT,
	CREATES = CHECKS | XDPB_HELPER_ACQUIRES,
	READS = CHECKS | XDPB_HELPER_USES_PACKET,
	WRITES = READS | XDPB_HELPER_WRITES_PACKET,
};

const struct xdpb_helper xdpb_dynptr_helpers[] = {
	{
		.name = "bpf_dynptr_from_mem",
		.fn = from_mem,
		.args = {ARG_SIZED_BY(2, XDPB_ARG_IN_MAP_VALUE | XDPB_ARG_WRITTEN), ARG(NUMBER),
                         ARG(NUMBER), ARG_NEW_DYNPTR},
		.result = RETURNS_STATUS,
		.flags = CREATES,
	},
	{
		.name = "bpf_dynptr_from_xdp",
		.fn = from_xdp,
		.args = {ARG(CONTEXT), ARG(NUMBER), ARG_NEW_DYNPTR},
		.result = RETURNS_STATUS,
		.flags = KFUNC | CREATES | XDPB_HELPER_USES_PACKET,
		.intrinsic = XDPB_INTRINSIC_PACKET_DYNPTR,
	},
	{
		.name = "bpf_ringbuf_reserve_dynptr",
		.fn = reserve,
		.args = {ARG(MAP), ARG(NUMBER), ARG(NUMBER), ARG_NEW_DYNPTR},
		.result = RETURNS_STATUS,
		.flags = CREATES,
		.map_types = MAP_TYPE(RINGBUF),
	},
	{
		.name = "bpf_ringbuf_submit_dynptr",
		.fn = submit,
		.args = {ARG_DYNPTR, ARG(NUMBER)},
		.result = RETURNS(VOID),
		.flags = CHECKS | XDPB_HELPER_RELEASES,
	},
	{
		.name = "bpf_ringbuf_discard_dynptr",
		.fn = discard,
		.args = {ARG_DYNPTR, ARG(NUMBER)},
		.result = RETURNS(VOID),
		.flags = CHECKS | XDPB_HELPER_RELEASES,
	},
	{
		.name = "bpf_dynptr_read",
		.fn = read_bytes,
		.guess = guess_read,
		.args = {ARG_SIZED_BY(2, XDPB_ARG_WRITTEN), ARG(NUMBER), ARG_DYNPTR, ARG(NUMBER),
                         ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = READS,
	},
	{
		.name = "bpf_dynptr_write",
		.fn = write_bytes,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG_SIZED_BY(4, 0), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = WRITES,
	},
	{
		.name = "bpf_dynptr_copy",
		.fn = copy_bytes,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG_DYNPTR, ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = KFUNC | WRITES,
	},
	{
		.name = "bpf_dynptr_memset",
		.fn = fill_bytes,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = KFUNC | WRITES,
	},
	{
		.name = "bpf_dynptr_data",
		.fn = data,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG(NUMBER)},
		.result = {.kind = XDPB_RESULT_BORROWED, .writable = true, .size_arg = 3},
		.flags = CHECKS,
	},
	{
		.name = "bpf_dynptr_slice",
		.fn = slice,
		.guess = guess_slice,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG_SLICE_BUFFER, ARG(NUMBER)},
		.result = {.kind = XDPB_RESULT_BORROWED, .size_arg = 4, .buffer_arg = 3},
		.flags = KFUNC | READS,
		.intrinsic = XDPB_INTRINSIC_DYNPTR_SLICE,
	},
	{
		.name = "bpf_dynptr_slice_rdwr",
		.fn = slice,
		.guess = guess_slice,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG_SLICE_BUFFER, ARG(NUMBER)},
		.result = {.kind = XDPB_RESULT_BORROWED,
                           .writable = true,
                           .size_arg = 4,
                           .buffer_arg = 3},
		.flags = KFUNC | WRITES,
		.intrinsic = XDPB_INTRINSIC_DYNPTR_SLICE,
	},
	{
		.name = "bpf_dynptr_adjust",
		.fn = adjust,
		.args = {ARG_DYNPTR, ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = KFUNC | CHECKS,
	},
	{
		.name = "bpf_dynptr_is_null",
		.fn = is_null,
		.args = {ARG_DYNPTR},
		.result = RETURNS_RANGE(false, true),
		.flags = KFUNC | CHECKS,
	},
	{
		.name = "bpf_dynptr_is_rdonly",
		.fn = is_read_only,
		.args = {ARG_DYNPTR},
		.result = RETURNS_RANGE(false, true),
		.flags = KFUNC | CHECKS,
	},
	{
		.name = "bpf_dynptr_size",
		.fn = size_of,
		.args = {ARG_DYNPTR},
		.result = RETURNS_UP_TO(UINT32_MAX),
		.flags = KFUNC | CHECKS,
	},
	{
		.name = "bpf_dynptr_clone",
		.fn = duplicate,
		.args = {ARG_DYNPTR, ARG_NEW_DYNPTR},
		.result = RETURNS_STATUS,
		.flags = KFUNC | CREATES,
	},
	{0},
};
