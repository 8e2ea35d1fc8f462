/* SPDX-License-Identifier: BSD-3-Clause */
/* A table from ids to things. Ids rise, so that a stale one names nothing for a long time. */
#ifndef XDPB_RUNTIME_IDS_H
#define XDPB_RUNTIME_IDS_H

#include "common/arena.h"

struct xdpb_id_entry {
	uint32_t id;
	void *item; /* NULL once it is removed */
};

/* Ready when zeroed. It holds no memory whenever it is empty. */
struct xdpb_ids {
	XDPB_VECTOR(struct xdpb_id_entry) entries; /* sorted */
	uint32_t count;
	uint32_t last;
};

/* Returns the id, or 0 if memory runs out. */
uint32_t xdpb_ids_add(struct xdpb_ids *ids, void *item);
void xdpb_ids_remove(struct xdpb_ids *ids, uint32_t id);

/* NULL if there is none. */
void *xdpb_ids_find(const struct xdpb_ids *ids, uint32_t id);

/* The lowest id above `previous`, or 0. */
uint32_t xdpb_ids_next(const struct xdpb_ids *ids, uint32_t previous);

#endif
