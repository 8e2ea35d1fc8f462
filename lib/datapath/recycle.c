/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/recycle.h"

/* Has no branch for each mbuf, since bursts are nearly always plain. */
static bool
all_plain(struct rte_mbuf *const *mbufs, uint32_t count)
{
	const struct rte_mempool *pool = mbufs[0]->pool;
	uint64_t differences = 0;
	uint64_t flags = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct rte_mbuf *mbuf = mbufs[i];

		flags |= mbuf->ol_flags;
		differences |= ((uintptr_t)mbuf->pool ^ (uintptr_t)pool) |
		               ((rte_mbuf_refcnt_read(mbuf) ^ 1U) | (mbuf->nb_segs ^ 1U));
	}
	return differences == 0 && (flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL)) == 0;
}

/* Releases each segment's references, and frees in runs that have one pool. */
static void
recycle_segments(struct xdpb_counts *counts, struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct rte_mbuf *run[XDPB_MAX_BURST];
	uint32_t length = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *next = NULL;

		for (struct rte_mbuf *segment = mbufs[i]; segment != NULL; segment = next) {
			next = segment->next;
			if (rte_pktmbuf_prefree_seg(segment) == NULL)
				continue;
			if (length == RTE_DIM(run) ||
			    (length > 0 && segment->pool != run[0]->pool)) {
				xdpb_recycle_plain(counts, run[0]->pool, run, length);
				length = 0;
			}
			run[length++] = segment;
		}
	}
	if (length > 0)
		xdpb_recycle_plain(counts, run[0]->pool, run, length);
}

void
xdpb_recycle_any(struct xdpb_counts *counts, struct rte_mbuf *const *mbufs, uint32_t count)
{
	if (all_plain(mbufs, count))
		xdpb_recycle_plain(counts, mbufs[0]->pool, mbufs, count);
	else
		recycle_segments(counts, mbufs, count);
}

void
xdpb_drop(const struct xdpb_burst *burst, struct xdpb_counts *counts, struct rte_mbuf *const *mbufs,
          uint32_t count, enum xdpb_count cause)
{
	const struct xdpb_datapath *datapath = burst->worker->datapath;

	if (count == 0)
		return;
	xdpb_count(counts, cause, count);
	if (datapath->opts.on_drop != NULL)
		for (uint32_t i = 0; i < count; i++)
			xdpb_show_drop(datapath, mbufs[i], cause);
	xdpb_recycle(counts, burst->pool, mbufs, count);
}

void
xdpb_drop_by_verdict(const struct xdpb_burst *burst, struct xdpb_counts *counts, uint64_t set,
                     const struct xdpb_verdicts *verdicts, const struct xdpb_sorted *sorted,
                     const uint8_t *causes)
{
	const struct xdpb_datapath *datapath = burst->worker->datapath;
	uint64_t one_by_one = datapath->opts.on_drop != NULL ? set : set & ~sorted->drop;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];

	xdpb_count(counts, causes[XDPB_DROP], xdpb_set_size(set & ~one_by_one));
	while (one_by_one != 0) {
		uint32_t i = xdpb_set_take(&one_by_one);

		xdpb_count(counts, causes[verdicts->of[i]], 1);
		xdpb_show_drop(datapath, burst->mbufs[i], causes[verdicts->of[i]]);
	}
	if (set == xdpb_set_all(burst->count))
		xdpb_recycle(counts, burst->pool, burst->mbufs, burst->count);
	else if (set != 0)
		xdpb_recycle(counts, burst->pool, mbufs, xdpb_burst_gather(burst, set, mbufs));
}
