/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Dropping frames: mempool caches in the role of the kernel's page_pool.
 *
 * A cache belongs to one lcore and has no lock. Which way mbufs go back is decided here, for each
 * bulk, from the thread that is running; callers have no say.
 */
#ifndef XDPB_DATAPATH_RECYCLE_H
#define XDPB_DATAPATH_RECYCLE_H

#include "datapath/burst.h"

/* Frees mbufs that are direct, single, referenced once and from `pool`, without touching them. */
static __rte_always_inline void
xdpb_recycle_plain(struct xdpb_counts *counts, struct rte_mempool *pool,
                   struct rte_mbuf *const *mbufs, uint32_t count)
{
	struct rte_mempool_cache *cache = rte_mempool_default_cache(pool, rte_lcore_id());

	if (likely(cache != NULL && count <= cache->size)) {
		xdpb_count(counts, XDPB_COUNT_RECYCLED_CACHED, count);
	} else {
		xdpb_count(counts, XDPB_COUNT_RECYCLED_RING, count);
		cache = NULL;
	}
	rte_mempool_generic_put(pool, (void *const *)mbufs, count, cache);
}

/* Frees one or more frames of any kind. */
void xdpb_recycle_any(struct xdpb_counts *counts, struct rte_mbuf *const *mbufs, uint32_t count);

/* `pool` is as in struct xdpb_burst. */
static __rte_always_inline void
xdpb_recycle(struct xdpb_counts *counts, struct rte_mempool *pool, struct rte_mbuf *const *mbufs,
             uint32_t count)
{
	if (pool != NULL)
		xdpb_recycle_plain(counts, pool, mbufs, count);
	else
		xdpb_recycle_any(counts, mbufs, count);
}

static inline void
xdpb_show_drop(const struct xdpb_datapath *datapath, const struct rte_mbuf *mbuf,
               enum xdpb_count cause)
{
	if (datapath->opts.on_drop != NULL)
		datapath->opts.on_drop(mbuf, cause, datapath->opts.arg);
}

/* Counts, shows and frees any number of the burst's frames. */
void xdpb_drop(const struct xdpb_burst *burst, struct xdpb_counts *counts,
               struct rte_mbuf *const *mbufs, uint32_t count, enum xdpb_count cause);

/* Drops the set with one free. `causes` has a counter for each verdict. */
void xdpb_drop_by_verdict(const struct xdpb_burst *burst, struct xdpb_counts *counts, uint64_t set,
                          const struct xdpb_verdicts *verdicts, const struct xdpb_sorted *sorted,
                          const uint8_t *causes);

/* The causes for a program that has one counter for XDP_DROP, and one for all else. */
#define XDPB_CAUSES(dropped, aborted) \
	{aborted, dropped, aborted, aborted, aborted, aborted, aborted}

#endif
