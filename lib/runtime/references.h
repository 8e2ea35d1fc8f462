/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counting references, and following them. Nothing here frees: it leaves notes for xdpb_reclaim().
 * Callers hold the context's lock.
 */
#ifndef XDPB_RUNTIME_REFERENCES_H
#define XDPB_RUNTIME_REFERENCES_H

#include "runtime/context.h"

static inline struct xdpb_program *
xdpb_counted_program(struct xdpb_counted *counted)
{
	return (struct xdpb_program *)((char *)counted - offsetof(struct xdpb_program, counted));
}

static inline struct xdpb_map_state *
xdpb_counted_map(struct xdpb_counted *counted)
{
	return (struct xdpb_map_state *)counted;
}

/* One user fewer. */
void xdpb_counted_put(struct xdpb_counted *counted);

/* One more, or one fewer, of the map's entries refers to `held`. Errors: ENOMEM. */
int xdpb_entries_hold(struct xdpb_map *map, uint32_t id, struct xdpb_counted *held);
void xdpb_entries_release(struct xdpb_map *map, uint32_t id);

bool xdpb_entries_have(const struct xdpb_map *map, uint32_t id);

/* Ends the references of a map's entries, or of a program to its maps. */
void xdpb_counted_release_all(struct xdpb_counted *counted);

typedef int (*xdpb_held_fn)(void *context, struct xdpb_counted *held);

/* Visits each program or map that the entries refer to once, by id, until `visit` fails. */
int xdpb_entries_walk(const struct xdpb_map *map, xdpb_held_fn visit, void *context);

/* A walk over programs and routing maps, which comes to each only once. */
struct xdpb_tour {
	uint64_t visit;
	struct xdpb_counted *pending;
};

struct xdpb_tour xdpb_tour_begin(struct xdpb_context *context);
void xdpb_tour_add(struct xdpb_tour *tour, struct xdpb_counted *start);

/* The next of what was added and all that it leads to, or NULL. More may be added after that. */
struct xdpb_counted *xdpb_tour_next(struct xdpb_tour *tour);

#endif
