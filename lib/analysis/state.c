/* SPDX-License-Identifier: BSD-3-Clause */
#include "analysis/state.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/formula.h"
#include "common/error.h"

static size_t
state_size(uint32_t cells)
{
	return sizeof(struct xdpb_state) + cells * sizeof(struct xdpb_cell);
}

struct xdpb_state *
xdpb_state_create(void)
{
	struct xdpb_state *state = malloc(state_size(XDPB_PLACES));

	if (state == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	state->capacity = XDPB_PLACES;
	xdpb_state_reset(state, 0);
	return state;
}

static void
reset_packet(struct xdpb_state *state)
{
	*xdpb_state_fixed(state, XDPB_PLACE_DATA) = xdpb_value_pointer(XDPB_KIND_PACKET, 0, true);
	*xdpb_state_fixed(state, XDPB_PLACE_DATA_META) =
		xdpb_value_pointer(XDPB_KIND_META, 0, true);
}

void
xdpb_state_reset(struct xdpb_state *state, uint32_t frame)
{
	state->count = XDPB_FIXED_PLACES;
	state->frame = frame;
	state->doubtful = false;
	state->widened = false;
	for (uint32_t place = 0; place < XDPB_FIXED_PLACES; place++)
		state->cells[place] = (struct xdpb_cell){xdpb_value_unset(), place};
	*xdpb_state_fixed(state, BPF_REG_10) = xdpb_value_frame_pointer(frame);
	reset_packet(state);
}

void
xdpb_state_copy(struct xdpb_state *state, const struct xdpb_state *from)
{
	uint32_t capacity = state->capacity;

	memcpy(state, from, state_size(from->count));
	state->capacity = capacity;
}

/* The index of the first cell at or after `place`. */
static uint32_t
search(const struct xdpb_state *state, uint32_t place)
{
	uint32_t first = 0;

	for (uint32_t end = state->count; first < end;) {
		uint32_t middle = (first + end) / 2;

		if (state->cells[middle].place < place)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

struct xdpb_value *
xdpb_state_find(struct xdpb_state *state, uint32_t place)
{
	uint32_t index = search(state, place);

	if (index == state->count || state->cells[index].place != place)
		return NULL;
	return &state->cells[index].value;
}

struct xdpb_value
xdpb_state_get(struct xdpb_state *state, uint32_t place)
{
	const struct xdpb_value *value = xdpb_state_find(state, place);

	return value != NULL ? *value : xdpb_value_unknown();
}

void
xdpb_state_set(struct xdpb_state *state, uint32_t place, const struct xdpb_value *value)
{
	struct xdpb_cell cell = {*value, place};
	uint32_t index = search(state, place);

	if (index == state->count || state->cells[index].place != place) {
		memmove(&state->cells[index + 1], &state->cells[index],
		        (state->count - index) * sizeof(cell));
		state->count++;
	}
	state->cells[index] = cell;
}

bool
xdpb_state_narrow(struct xdpb_state *state, const struct xdpb_value *known)
{
	for (uint32_t i = 0; xdpb_value_has_formula(known) && i < state->count; i++)
		if (!xdpb_formula_narrow(&state->cells[i].value, known))
			return false;
	return true;
}

static uint32_t
saved_place(uint32_t frame, uint32_t reg)
{
	return xdpb_slot_place(frame, XDPB_STACK_SLOTS + reg - BPF_REG_6);
}

void
xdpb_state_enter_frame(struct xdpb_state *state)
{
	state->frame++;
	for (uint32_t reg = BPF_REG_6; reg <= BPF_REG_9; reg++) {
		xdpb_state_set(state, saved_place(state->frame, reg), xdpb_state_fixed(state, reg));
		*xdpb_state_fixed(state, reg) = xdpb_value_unset();
	}
	*xdpb_state_fixed(state, BPF_REG_0) = xdpb_value_unset();
	*xdpb_state_fixed(state, BPF_REG_10) = xdpb_value_frame_pointer(state->frame);
}

void
xdpb_state_leave_frame(struct xdpb_state *state)
{
	for (uint32_t reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		*xdpb_state_fixed(state, reg) =
			xdpb_state_get(state, saved_place(state->frame, reg));
	state->count = search(state, xdpb_slot_place(state->frame, 0));
	for (uint32_t i = 0; i < state->count; i++)
		xdpb_value_revoke(&state->cells[i].value, 0, 1U << state->frame);
	state->frame--;
	*xdpb_state_fixed(state, BPF_REG_10) = xdpb_value_frame_pointer(state->frame);
	xdpb_state_drop_arguments(state);
}

void
xdpb_state_drop_arguments(struct xdpb_state *state)
{
	for (uint32_t reg = BPF_REG_1; reg <= BPF_REG_5; reg++)
		*xdpb_state_fixed(state, reg) = xdpb_value_unset();
}

void
xdpb_state_revoke_packet(struct xdpb_state *state)
{
	for (uint32_t i = 0; i < state->count; i++)
		xdpb_value_revoke(&state->cells[i].value,
		                  XDPB_KIND_PACKET | XDPB_KIND_PACKET_END | XDPB_KIND_META, 0);
	reset_packet(state);
	xdpb_state_expire_borrowed(state);
}

void
xdpb_state_expire_borrowed(struct xdpb_state *state)
{
	for (uint32_t i = 0; i < state->count; i++)
		if (state->cells[i].value.kinds & XDPB_KIND_BORROWED)
			state->cells[i].value.expired = true;
}

/* A cell that had a link before a join, and the link of its counterpart. */
struct link_pair {
	struct xdpb_value *value;
	struct xdpb_link old;
	struct xdpb_link other;
};

static bool
stay_linked(const struct link_pair *a, const struct link_pair *b)
{
	return a->other.id != 0 && a->other.id == b->other.id &&
	       (int64_t)a->old.delta - b->old.delta == (int64_t)a->other.delta - b->other.delta;
}

/* Values stay linked only if they are so on both sides, at the same distance. */
static bool
join_links(struct link_pair *pairs, uint32_t count, uint32_t *last_link_id)
{
	bool changed = false;

	for (uint32_t i = 0; i < count; i++) {
		struct xdpb_link *link = &pairs[i].value->link;
		const struct link_pair *kin = NULL;
		bool has_kin = false;

		for (uint32_t j = 0; j < i && kin == NULL; j++) {
			if (pairs[j].old.id != link->id)
				continue;
			has_kin = true;
			if (stay_linked(&pairs[i], &pairs[j]))
				kin = &pairs[j];
		}
		if (kin != NULL) {
			link->id = kin->value->link.id;
		} else if (has_kin) {
			link->id = ++*last_link_id;
			pairs[i].value->blurred = true;
			changed = true;
		}
		if (pairs[i].other.low_half_only && !link->low_half_only) {
			link->low_half_only = true;
			changed = true;
		}
	}
	return changed;
}

static int
reserve(struct xdpb_state **stored, uint32_t cells)
{
	if (*stored != NULL && (*stored)->capacity >= cells)
		return 0;

	struct xdpb_state *grown = realloc(*stored, state_size(cells));
	if (grown == NULL)
		return xdpb_fail_memory();
	grown->capacity = cells;
	*stored = grown;
	return 0;
}

/* Gives *stored a cell wherever `other` has one that says more than a missing one would. */
static int
add_missing_cells(struct xdpb_state **stored, const struct xdpb_state *other)
{
	struct xdpb_value unknown = xdpb_value_unknown();

	for (uint32_t i = XDPB_FIXED_PLACES; i < other->count; i++) {
		if (xdpb_state_find(*stored, other->cells[i].place) != NULL)
			continue;
		if (reserve(stored, (*stored)->count + 1) != 0)
			return -ENOMEM;
		xdpb_state_set(*stored, other->cells[i].place, &unknown);
	}
	return 0;
}

int
xdpb_state_join(struct xdpb_state **stored, const struct xdpb_state *other, bool widen,
                uint32_t *last_link_id)
{
	if (*stored == NULL) {
		if (reserve(stored, other->count) != 0 || *stored == NULL)
			return -ENOMEM;
		xdpb_state_copy(*stored, other);
		(*stored)->widened = false;
		for (uint32_t i = 0; i < other->count; i++)
			(*stored)->cells[i].value.widenings = 0;
		return 1;
	}
	if (add_missing_cells(stored, other) != 0)
		return -ENOMEM;

	struct xdpb_state *state = *stored;
	struct xdpb_value unknown = xdpb_value_unknown();
	struct link_pair pairs[XDPB_PLACES];
	struct xdpb_formula_fit fits[XDPB_PLACES];
	uint32_t pair_count = 0;
	uint32_t fit_count = 0;
	bool changed = state->doubtful && !other->doubtful;

	state->doubtful &= other->doubtful;
	state->widened |= widen;
	for (uint32_t i = 0, j = 0; i < state->count; i++) {
		struct xdpb_value *value = &state->cells[i].value;
		const struct xdpb_value *counterpart = &unknown;

		if (j < other->count && other->cells[j].place == state->cells[i].place)
			counterpart = &other->cells[j++].value;
		if (xdpb_formula_fit(&fits[fit_count], value, counterpart))
			fit_count++;
		else
			changed |= xdpb_value_has_formula(value);
		changed |= xdpb_value_join(value, counterpart, widen);
		if (value->link.id != 0)
			pairs[pair_count++] =
				(struct link_pair){value, value->link, counterpart->link};
	}
	changed |= join_links(pairs, pair_count, last_link_id);
	changed |= xdpb_formula_join(fits, fit_count, last_link_id);
	return changed;
}
