/* SPDX-License-Identifier: BSD-3-Clause */
/* What all registers and stack slots can hold at one point of a program. */
#ifndef XDPB_ANALYSIS_STATE_H
#define XDPB_ANALYSIS_STATE_H

#include "analysis/value.h"

/* Places 0 to 10 are the registers. The fixed places always exist, and come first. */
enum {
	XDPB_PLACE_DATA = XDPB_REGISTERS, /* what the context's members would give now */
	XDPB_PLACE_DATA_META,
	XDPB_PLACE_TESTED, /* the last packet pointer to pass a test, which no register may hold */
	XDPB_FIXED_PLACES,
};

enum {
	XDPB_SAVED_REGISTERS = 4,
	XDPB_PLACES_IN_FRAME = XDPB_STACK_SLOTS + XDPB_SAVED_REGISTERS,
	XDPB_PLACES = XDPB_FIXED_PLACES + XDPB_MAX_FRAMES * XDPB_PLACES_IN_FRAME,
};

struct xdpb_cell {
	struct xdpb_value value;
	uint32_t place;
};

struct xdpb_state {
	uint32_t count;
	uint32_t capacity;
	uint32_t frame; /* the current one */
	/* Every way here took a branch on a blurred value, so the kernel might never come here. */
	bool doubtful;
	bool widened; /* of a stored state: its ranges may be wider than its formulas allow */
	struct xdpb_cell cells[]; /* sorted by place; a missing place holds any number */
};

static inline uint32_t
xdpb_slot_place(uint32_t frame, uint32_t slot)
{
	return XDPB_FIXED_PLACES + frame * XDPB_PLACES_IN_FRAME + slot;
}

static inline struct xdpb_value *
xdpb_state_fixed(struct xdpb_state *state, uint32_t place)
{
	return &state->cells[place].value;
}

/* A state with room for every place, to work in. Stored states are made by xdpb_state_join(). */
struct xdpb_state *xdpb_state_create(void);

/* The state on entering `frame` with nothing known: only r10 is set. */
void xdpb_state_reset(struct xdpb_state *state, uint32_t frame);
void xdpb_state_copy(struct xdpb_state *state, const struct xdpb_state *from);

/* NULL if the place holds any number. Valid until the next xdpb_state_set(). */
struct xdpb_value *xdpb_state_find(struct xdpb_state *state, uint32_t place);
struct xdpb_value xdpb_state_get(struct xdpb_state *state, uint32_t place);
void xdpb_state_set(struct xdpb_state *state, uint32_t place, const struct xdpb_value *value);

/* Narrows the values whose formulas tie them to `known`. False if nothing is left of one. */
bool xdpb_state_narrow(struct xdpb_state *state, const struct xdpb_value *known);

/* r1 to r5 go along; r6 to r9 are put aside until the frame is left. */
void xdpb_state_enter_frame(struct xdpb_state *state);
void xdpb_state_leave_frame(struct xdpb_state *state);

/* After any call: r1 to r5 are unset. */
void xdpb_state_drop_arguments(struct xdpb_state *state);
/* After a call that may move the packet. */
void xdpb_state_revoke_packet(struct xdpb_state *state);
/* After a call that may end the life of borrowed memory. */
void xdpb_state_expire_borrowed(struct xdpb_state *state);

/*
 * Grows *stored, which may be NULL and may move, to hold `other`.
 *
 * @return 1 if it had to, 0 if not, or -ENOMEM.
 */
int xdpb_state_join(struct xdpb_state **stored, const struct xdpb_state *other, bool widen,
                    uint32_t *last_link_id);

#endif
