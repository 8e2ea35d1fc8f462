/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The layout of DEVMAP, DEVMAP_HASH, CPUMAP and XSKMAP, and the usual way through it, inline.
 *
 * A slot has room for two entries. The writer fills the one that is not in use and then flips the
 * slot's state, so a reader never waits, and tries again only if the state changed as it copied.
 * The states lie together, so that a lookup in a large table touches little memory.
 */
#ifndef XDPB_MAP_REDIRECT_READ_H
#define XDPB_MAP_REDIRECT_READ_H

#include "map/bytes.h"
#include "map/redirect.h"

/* A slot's state has its key in the upper half. */
enum {
	XDPB_SLOT_SET = 1,
	XDPB_SLOT_STEP = 2, /* the bits from here up count the changes */
	XDPB_SLOT_KEY_SHIFT = 32,
};

#define XDPB_NO_SLOT UINT32_MAX

/* What the control plane reads, and a program too. */
struct xdpb_shown_entry {
	uint32_t value;
	uint32_t program_id;
};

struct xdpb_stored_entry {
	struct xdpb_shown_entry shown;
	uint32_t key;
	const struct xdpb_target *program;
	void *attachment;
};

struct xdpb_redirect_slot {
	struct xdpb_stored_entry entries[2];
};

struct xdpb_redirect_table {
	struct xdpb_map map;
	struct xdpb_map *index; /* DEVMAP_HASH: key to slot. Elsewhere the key is the slot. */
	uint64_t *states;
	struct xdpb_redirect_slot *slots;
	uint32_t home_mask;  /* a hash puts a key in the slot that its low bits name, if it can */
	uint32_t slots_used; /* none from here on has ever been set */
	uint32_t first_free; /* none before it is free */
	struct xdpb_redirect_hook hook;
	bool hook_refused;
};

XDPB_INLINE struct xdpb_redirect_table *
xdpb_redirect_table_of(const struct xdpb_map *map)
{
	return (struct xdpb_redirect_table *)map;
}

/*
 * Where a program's lookup goes in a DEVMAP or an XSKMAP, so that engines can make it inline. It
 * finds nothing unless the key is below max_entries, and its state has XDPB_SLOT_SET.
 */
struct xdpb_redirect_layout {
	const uint64_t *states; /* NULL for every other type */
	/* Plus the slot's size for each key, and the entry's if the state has XDPB_SLOT_STEP. */
	uint8_t *values;
};

struct xdpb_redirect_layout xdpb_redirect_layout_of(const struct xdpb_map *map);

/* Pairs with the writer's release. */
XDPB_INLINE uint64_t
xdpb_slot_state(const struct xdpb_map *map, uint32_t slot)
{
	return __atomic_load_n(&xdpb_redirect_table_of(map)->states[slot], __ATOMIC_ACQUIRE);
}

XDPB_INLINE bool
xdpb_slot_is_set(uint64_t state)
{
	return (state & XDPB_SLOT_SET) != 0;
}

XDPB_INLINE bool
xdpb_slot_holds(uint64_t state, uint32_t key)
{
	return xdpb_slot_is_set(state) && state >> XDPB_SLOT_KEY_SHIFT == key;
}

XDPB_INLINE struct xdpb_stored_entry *
xdpb_slot_entry(const struct xdpb_map *map, uint32_t slot, uint64_t state)
{
	return &xdpb_redirect_table_of(map)->slots[slot].entries[state / XDPB_SLOT_STEP % 2];
}

/* The slot that the key's low bits name, with its state, if that holds it. */
XDPB_INLINE uint32_t
xdpb_slot_at_home(const struct xdpb_map *map, uint32_t key, uint64_t *state)
{
	uint32_t slot = key & xdpb_redirect_table_of(map)->home_mask;

	*state = slot < map->def.max_entries ? xdpb_slot_state(map, slot) : 0;
	return xdpb_slot_holds(*state, key) ? slot : XDPB_NO_SLOT;
}

/* Copies the entry of a slot that was set in `state`. False if that has changed meanwhile. */
XDPB_INLINE bool
xdpb_slot_try_copy(const struct xdpb_map *map, uint32_t slot, uint64_t state,
                   struct xdpb_redirect_entry *entry)
{
	const struct xdpb_stored_entry *stored = xdpb_slot_entry(map, slot, state);

	/* Each pairs with a release by the writer, and precedes the state's second load. */
	entry->key = state >> XDPB_SLOT_KEY_SHIFT;
	entry->value = __atomic_load_n(&stored->shown.value, __ATOMIC_ACQUIRE);
	entry->program = __atomic_load_n(&stored->program, __ATOMIC_ACQUIRE);
	entry->attachment = __atomic_load_n(&stored->attachment, __ATOMIC_ACQUIRE);
	return xdpb_slot_state(map, slot) == state;
}

/* xdpb_redirect_resolve() without a call, for most keys. False means: ask that. */
XDPB_INLINE bool
xdpb_redirect_resolve_quickly(const struct xdpb_map *map, uint32_t key,
                              struct xdpb_redirect_entry *entry)
{
	uint64_t state;
	uint32_t slot = xdpb_slot_at_home(map, key, &state);

	return slot != XDPB_NO_SLOT && xdpb_slot_try_copy(map, slot, state, entry);
}

/* Likewise for a key without an entry, in all but a DEVMAP_HASH. */
XDPB_INLINE bool
xdpb_redirect_surely_misses(const struct xdpb_map *map, uint32_t key)
{
	uint64_t state;

	return xdpb_redirect_table_of(map)->index == NULL &&
	       xdpb_slot_at_home(map, key, &state) == XDPB_NO_SLOT;
}

#endif
