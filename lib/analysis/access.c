/* SPDX-License-Identifier: BSD-3-Clause */
/* The judgement on each use of a pointer: proven, guarded or wrong. */
#include <inttypes.h>

#include <rte_common.h>

#include "analysis/step.h"

static const struct kind_words {
	enum xdpb_kind kind;
	const char *noun;
	const char *read;
	const char *write;
} kind_words[] = {
	{XDPB_KIND_PACKET, "a packet pointer", "packet read", "packet write"},
	{XDPB_KIND_META, "a metadata pointer", "metadata read", "metadata write"},
	{XDPB_KIND_STACK, "a stack pointer", "stack read", "stack write"},
	{XDPB_KIND_VALUE, "a map value pointer", "map value read", "map value write"},
	{XDPB_KIND_BORROWED, "a buffer pointer", "buffer read", "buffer write"},
	{XDPB_KIND_CONTEXT, "the context", NULL, NULL},
	{XDPB_KIND_PACKET_END, "the packet's end", NULL, NULL},
	{XDPB_KIND_MAP, "a map, whose members only the kernel has", NULL, NULL},
	{XDPB_KIND_CALLBACK, "a function", NULL, NULL},
};

#define KIND_WORDS_END (kind_words + sizeof(kind_words) / sizeof(kind_words[0]))

static const char *
noun_of(const struct xdpb_value *value)
{
	for (const struct kind_words *words = kind_words; words != KIND_WORDS_END; words++)
		if (value->kinds & words->kind)
			return words->noun;
	return xdpb_value_is_zero(value) ? "NULL"
	                                 : "a number, or a pointer that is no longer valid";
}

static const char *
name_access(unsigned int kinds, bool writes)
{
	for (const struct kind_words *words = kind_words; words != KIND_WORDS_END; words++)
		if (kinds == words->kind)
			return writes ? words->write : words->read;
	return writes ? "memory write" : "memory read";
}

/* The size of the largest object that the pointer can belong to. */
static int64_t
largest_object(const struct xdpb_step *step, const struct xdpb_value *pointer, unsigned int kinds)
{
	const struct xdpb_map_def *def;
	int64_t size = (kinds & XDPB_KIND_STACK) ? XDPB_STACK_SIZE : 0;

	if (kinds & ~(XDPB_KIND_STACK | XDPB_KIND_VALUE))
		return INT64_MAX;
	for (uint32_t i = 0; (def = xdpb_step_next_map(step, pointer, &i)) != NULL;)
		size = RTE_MAX(size, def->value_size);
	return size;
}

/* The bytes that the pointer's object certainly has, or 0. */
static int64_t
smallest_object(const struct xdpb_step *step, const struct xdpb_value *pointer)
{
	unsigned int kinds = pointer->kinds & ~XDPB_KIND_NULL;
	const struct xdpb_map_def *def;
	int64_t size = -1;

	if (kinds == XDPB_KIND_STACK)
		return XDPB_STACK_SIZE;
	if (kinds == XDPB_KIND_PACKET)
		size = xdpb_state_fixed(step->state, XDPB_PLACE_DATA)->bytes_ahead;
	for (uint32_t i = 0;
	     kinds == XDPB_KIND_VALUE && (def = xdpb_step_next_map(step, pointer, &i)) != NULL;)
		size = size < 0 ? def->value_size : RTE_MIN(size, def->value_size);
	return RTE_MAX(size, 0);
}

static bool
refuse_outside(struct xdpb_step *step, const struct xdpb_value *pointer,
               const struct xdpb_access *access, const struct xdpb_check *check)
{
	__int128 first = (__int128)pointer->range.wide.smin + access->offset;
	__int128 last = (__int128)pointer->range.wide.smax + access->offset;
	int64_t size = largest_object(step, pointer, check->kinds);
	int64_t shown = (int64_t)(last < 0 ? last : first);

	if (last >= 0 && first + access->min_size <= size)
		return true;
	if (check->kinds == XDPB_KIND_STACK)
		return xdpb_step_wrong(
			step, "%s: %" PRIu64 " bytes at r10%+" PRId64 " are outside the stack",
			access->subject, access->min_size, shown - XDPB_STACK_SIZE);
	if (size != INT64_MAX)
		return xdpb_step_wrong(step,
		                       "%s: %" PRIu64 " bytes at offset %" PRId64
		                       " are outside a map value of %" PRId64 " bytes",
		                       access->subject, access->min_size, shown, size);
	return xdpb_step_wrong(step, "%s: offset %" PRId64 " from %s is out of bounds",
	                       access->subject, shown, noun_of(pointer));
}

static unsigned int
bounds_guard(const struct xdpb_step *step, const struct xdpb_value *pointer,
             const struct xdpb_access *access, unsigned int kinds)
{
	const struct xdpb_bounds *offsets = &pointer->range.wide;

	if ((__int128)offsets->smin + access->offset < 0)
		return XDPB_GUARD_BOUNDS;
	if (pointer->bytes_ahead != XDPB_NO_BYTES_AHEAD &&
	    (__int128)access->offset + access->max_size <= pointer->bytes_ahead)
		return 0;
	/* In a loop, the offsets can be known better than the bytes ahead. */
	if ((__int128)offsets->smax + access->offset + access->max_size <=
	    smallest_object(step, pointer))
		return 0;
	if (kinds == XDPB_KIND_PACKET && offsets->smax <= INT32_MAX &&
	    access->max_size <= INT32_MAX)
		return XDPB_GUARD_PACKET_END;
	return XDPB_GUARD_BOUNDS;
}

static bool
is_aligned(const struct xdpb_value *pointer, const struct xdpb_access *access)
{
	const uint64_t known = pointer->range.ones + (uint64_t)access->offset;

	return ((pointer->range.unknown | known) & (access->max_size - 1)) == 0;
}

static bool
check_alignment(struct xdpb_step *step, const struct xdpb_value *pointer,
                const struct xdpb_access *access, struct xdpb_check *check)
{
	if ((pointer->range.unknown & (access->max_size - 1)) != 0 ||
	    (check->kinds & XDPB_KIND_BORROWED))
		check->guards |= XDPB_GUARD_ALIGNED;
	else if (!is_aligned(pointer, access))
		return xdpb_step_wrong(step, "%s: the address is misaligned", access->subject);
	return true;
}

/* Whether a test is missing on some single path, and not only where paths have been joined. */
static bool
lacks_a_test(const struct xdpb_step *step, const struct xdpb_value *pointer,
             const struct xdpb_access *access, const struct xdpb_check *check)
{
	if (pointer->blurred || (check->guards & XDPB_GUARD_ORIGIN))
		return false;
	if (check->guards & XDPB_GUARD_NULL)
		return true;
	return (check->guards & (XDPB_GUARD_BOUNDS | XDPB_GUARD_PACKET_END)) != 0 &&
	       access->min_size == access->max_size && !step->state->doubtful &&
	       (check->kinds == XDPB_KIND_VALUE || check->kinds == XDPB_KIND_STACK ||
	        (check->kinds == XDPB_KIND_PACKET &&
	         !xdpb_state_fixed(step->state, XDPB_PLACE_DATA)->blurred));
}

bool
xdpb_check_access(struct xdpb_step *step, struct xdpb_value *pointer,
                  const struct xdpb_access *access, struct xdpb_check *check)
{
	unsigned int usable = pointer->kinds & access->kinds;
	unsigned int foreign = pointer->kinds & ~usable & ~XDPB_KIND_NULL;
	bool maybe_null = (pointer->kinds & (XDPB_KIND_NULL | XDPB_KIND_NUMBER)) != 0;

	if (check->or_null && xdpb_value_is_zero(pointer))
		return true;
	if (usable == 0)
		return xdpb_step_wrong(step, "%s: the address is %s", access->subject,
		                       noun_of(pointer));
	if (check->writes && !pointer->writable)
		return xdpb_step_wrong(step, "%s: the memory is read-only", access->subject);

	check->what = name_access(usable, check->writes);
	check->kinds = (uint16_t)usable;
	check->maps = pointer->maps;
	check->inner_maps = pointer->inner_maps;
	if (usable & XDPB_KIND_STACK) {
		check->frames = pointer->frames;
		xdpb_stack_note_reach(pointer, access, check);
	}
	check->or_null &= maybe_null;
	if (foreign != 0 || (check->writes && pointer->read_only))
		check->guards = XDPB_GUARD_ORIGIN | XDPB_GUARD_BOUNDS;
	else if (check->or_null || refuse_outside(step, pointer, access, check))
		check->guards = (uint16_t)bounds_guard(step, pointer, access, usable);
	else
		return false;

	if ((pointer->kinds & XDPB_KIND_NULL) && !check->or_null)
		check->guards |= XDPB_GUARD_NULL;
	if ((usable & XDPB_KIND_BORROWED) && (pointer->expired || (foreign & XDPB_KIND_NUMBER)))
		check->guards |= XDPB_GUARD_ALIVE;
	/* A number can have the origin of an earlier call's argument, where pointers lie by now. */
	if ((usable & XDPB_KIND_BORROWED) && (foreign & XDPB_KIND_NUMBER) && check->writes)
		check->guards |= XDPB_GUARD_LENT;
	if (access->aligned && !check_alignment(step, pointer, access, check))
		return false;

	check->is_aligned =
		usable == XDPB_KIND_VALUE && foreign == 0 && is_aligned(pointer, access);
	check->is_unsafe = lacks_a_test(step, pointer, access, check);

	/* Past the guards, the same need not be checked again. */
	if (check->guards & XDPB_GUARD_NULL)
		xdpb_learn_not_null(step->state, pointer);
	if ((check->guards & XDPB_GUARD_PACKET_END) && !check->or_null && !check->or_context)
		xdpb_learn_bytes_ahead(step->state, pointer,
		                       access->offset + (int64_t)access->min_size);
	return true;
}

bool
xdpb_check_context(struct xdpb_step *step, const struct xdpb_value *pointer, const char *subject,
                   struct xdpb_check *check)
{
	if (!(pointer->kinds & XDPB_KIND_CONTEXT))
		return xdpb_step_wrong(step, "%s: it takes the context, not %s", subject,
		                       noun_of(pointer));
	if (pointer->range.wide.umin != 0)
		return xdpb_step_wrong(step, "%s: the context pointer has been moved", subject);

	check->what = "context access";
	check->kinds = XDPB_KIND_CONTEXT;
	if (pointer->kinds != XDPB_KIND_CONTEXT || pointer->range.wide.umax != 0)
		check->guards = XDPB_GUARD_CONTEXT;
	return true;
}
