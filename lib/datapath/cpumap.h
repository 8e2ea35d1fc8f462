/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring behind a cpumap entry. */
#ifndef XDPB_DATAPATH_CPUMAP_H
#define XDPB_DATAPATH_CPUMAP_H

#include "datapath/burst.h"
#include "map/redirect.h"

struct xdpb_cpu_ring {
	struct rte_ring *frames;
	const struct xdpb_target *program;
	uint32_t cpu;
	bool finished;    /* the worker has let go of it */
	uint64_t retired; /* the grace period's token; 0 while the entry exists */
	struct xdpb_cpu_ring *next;
	uint32_t program_id; /* for control threads, since an empty ring may outlive its program */
	char map_name[];
};

/* What follows a frame travels beside it, so that the producer need not write to the mbuf. */
struct xdpb_queued_frame {
	struct rte_mbuf *mbuf;
	int32_t growth;
	uint16_t port_slot;
	uint8_t meta_length;
	uint8_t hops;
};

/* Gives the entry a ring, and the ring to the worker for its CPU. `context` is the data path. */
int xdpb_cpumap_change(void *context, struct xdpb_map *map,
                       const struct xdpb_redirect_entry *before, struct xdpb_redirect_entry *after);

void xdpb_cpumap_retire(void *context, struct xdpb_map *map,
                        const struct xdpb_redirect_entry *entry);

void xdpb_cpu_ring_enqueue(struct xdpb_cpu_ring *ring, const struct xdpb_burst *burst,
                           struct rte_mbuf *const *mbufs, const struct xdpb_head *heads,
                           uint32_t count);

/*
 * Whether frames are queued for a program of the object or, with NULL, for one that has left the
 * context. With no context either, any program counts. Adds how many ever were to `*entered`. Under
 * the context's lock.
 */
bool xdpb_cpumap_has_queued_frames(struct xdpb_datapath *datapath,
                                   const struct xdpb_context *context,
                                   const struct xdpb_object *object, uint32_t *entered);

/* Frees all rings, and their frames. */
void xdpb_cpu_rings_destroy(struct xdpb_datapath *datapath);

#endif
