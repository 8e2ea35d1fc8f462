/* SPDX-License-Identifier: BSD-3-Clause */
/* XDP_REDIRECT: frames are staged for each destination, and flushed at the end of the burst. */
#ifndef XDPB_DATAPATH_REDIRECT_H
#define XDPB_DATAPATH_REDIRECT_H

#include "datapath/burst.h"

/* Frames for one destination that are to be treated alike. */
struct xdpb_stage {
	uint32_t count;
	uint32_t kind;  /* an xdpb_redirect_kind; a broadcast's copies are staged as DEVICE */
	uint32_t index; /* the ifindex, or the key in a cpumap or XSKMAP */
	bool copies;
	void *attachment;
	const struct xdpb_target *program;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	struct xdpb_head heads[XDPB_MAX_BURST];
};

enum {
	/* So that a wide broadcast cannot empty the pool. */
	XDPB_MAX_STAGED_COPIES = 8 * XDPB_MAX_BURST
};

struct xdpb_stages {
	uint32_t count;
	uint32_t copies;      /* mbufs that broadcasts have staged */
	uint8_t guesses[256]; /* by the low byte of the index: the stage that last had it */
	struct xdpb_stage open[XDPB_MAX_BURST];
};

/* Sees the set to its destinations, by the records of a program with these features. */
void xdpb_redirect(const struct xdpb_burst *burst, uint64_t set, uint32_t features);

/* Stages one packet, in bulks of at most `bulk`, and leaves the last flush to the caller. */
void xdpb_redirect_one(const struct xdpb_burst *burst, uint32_t packet, uint32_t features,
                       uint32_t bulk);

void xdpb_redirect_flush(const struct xdpb_burst *burst);

/* Stages one of a broadcast's frames for a device. */
void xdpb_stage_copy(const struct xdpb_burst *burst, const struct xdpb_redirect *to,
                     struct rte_mbuf *mbuf, struct xdpb_head head);

/* broadcast.c: stages a private frame for each of the map's ports. */
void xdpb_broadcast(const struct xdpb_burst *burst, uint32_t packet,
                    const struct xdpb_redirect *record);

#endif
