/* SPDX-License-Identifier: BSD-3-Clause */
/* Redirected frames wait in a stage for each destination until the end of the burst. */
#ifndef XDPB_DATAPATH_STAGE_H
#define XDPB_DATAPATH_STAGE_H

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

/* Sends a stage's frames on. The stage stays open. */
void xdpb_stage_flush(const struct xdpb_burst *burst, struct xdpb_stage *stage);

/* Flushes and closes all of the worker's stages. */
void xdpb_stages_flush(const struct xdpb_burst *burst);

/* As xdpb_stage_find(), by searching. */
struct xdpb_stage *xdpb_stage_open(const struct xdpb_burst *burst, const struct xdpb_redirect *to,
                                   bool copies);

/* Stages one of a broadcast's frames for a device. */
void xdpb_stage_copy(const struct xdpb_burst *burst, const struct xdpb_redirect *to,
                     struct rte_mbuf *mbuf, struct xdpb_head head);

static __rte_always_inline bool
xdpb_stage_leads_to(const struct xdpb_stage *stage, const struct xdpb_redirect *to)
{
	return stage->kind == to->kind && stage->index == to->index &&
	       (to->kind == XDPB_REDIRECT_DEVICE || stage->attachment == to->attachment);
}

/* The destination's stage, with room for one frame at least. */
static __rte_always_inline struct xdpb_stage *
xdpb_stage_find(const struct xdpb_burst *burst, struct xdpb_stages *stages,
                const struct xdpb_redirect *to, bool copies)
{
	struct xdpb_stage *stage = &stages->open[stages->guesses[(uint8_t)to->index]];

	if (unlikely(!xdpb_stage_leads_to(stage, to) || stage->program != to->program ||
	             stage->copies != copies || stage->count == XDPB_MAX_BURST))
		return xdpb_stage_open(burst, to, copies);
	return stage;
}

static __rte_always_inline void
xdpb_stage_add(struct xdpb_stage *stage, struct rte_mbuf *mbuf, struct xdpb_head head)
{
	uint32_t position = stage->count++;

	stage->mbufs[position] = mbuf;
	stage->heads[position] = head;
}

#endif
