/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring behind a cpumap entry. */
#ifndef XDPB_DATAPATH_CPUMAP_H
#define XDPB_DATAPATH_CPUMAP_H

#include "datapath/burst.h"
#include "map/redirect.h"

/* Gives the entry a ring, and the ring to the worker for its CPU. `context` is the data path. */
int xdpb_cpumap_change(void *context, struct xdpb_map *map,
                       const struct xdpb_redirect_entry *before, struct xdpb_redirect_entry *after);

void xdpb_cpumap_retire(void *context, struct xdpb_map *map,
                        const struct xdpb_redirect_entry *entry);

void xdpb_cpu_ring_enqueue(struct xdpb_cpu_ring *ring, const struct xdpb_burst *burst,
                           struct rte_mbuf *const *mbufs, const struct xdpb_head *heads,
                           uint32_t count);

/* Whether no frame is queued for a program of an object that is on no port, or running in one. */
bool xdpb_cpumap_programs_are_idle(struct xdpb_datapath *datapath, struct xdpb_object *object);

/* False if its entry has been replaced or deleted. */
bool xdpb_cpu_ring_describe(const struct xdpb_cpu_ring *ring, struct xdpb_ring_state *state);

/* Frees all rings, and their frames. */
void xdpb_cpu_rings_destroy(struct xdpb_datapath *datapath);

#endif
