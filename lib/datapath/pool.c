/* SPDX-License-Identifier: BSD-3-Clause */
/* Mempools sized from the configuration. */
#include <sys/param.h>
#include <unistd.h>

#include <rte_errno.h>

#include "common/error.h"
#include "common/sized.h"
#include "datapath/redirect.h"

enum {
	DEFAULT_FRAME_SIZE = 2048,
	DEFAULT_CACHE_SIZE = 256,
	/* PMDs leave less headroom than programs may use; the frame moves up to make the rest. */
	ROOM_AROUND_FRAME = MAX(RTE_PKTMBUF_HEADROOM, 256),
	/* A burst, the frames that GRO holds back from a ring, and a broadcast's copies. */
	FRAMES_IN_A_WORKER = 8 * XDPB_MAX_BURST + XDPB_MAX_STAGED_COPIES,
	MAX_MBUFS = 1 << 30,
	/* A mempool's header for each object, and its padding to spread them over memory channels.
	 */
	AROUND_MBUF = 5 * RTE_CACHE_LINE_SIZE,
};

static int
read_opts(struct xdpb_pool_opts *opts, const struct xdpb_pool_opts *theirs)
{
	if (xdpb_sized_read(opts, sizeof(*opts), theirs) != 0)
		return -EINVAL;
	opts->workers = RTE_MAX(opts->workers, 1U);
	if (opts->frame_size == 0)
		opts->frame_size = DEFAULT_FRAME_SIZE;
	if (opts->cache_size == 0)
		opts->cache_size = DEFAULT_CACHE_SIZE;
	if (opts->frame_size > UINT16_MAX - ROOM_AROUND_FRAME)
		return xdpb_fail(EINVAL, "an mbuf holds a frame of at most %d bytes, not %u",
		                 UINT16_MAX - ROOM_AROUND_FRAME, opts->frame_size);
	if (opts->cache_size > RTE_MEMPOOL_CACHE_MAX_SIZE)
		return xdpb_fail(EINVAL, "a mempool cache holds at most %d mbufs, not %u",
		                 RTE_MEMPOOL_CACHE_MAX_SIZE, opts->cache_size);

	/* A cache grows to one and a half times its size. The thread that fills RX rings has one.
	 */
	size_t cached = opts->cache_size * 3 / 2 + XDPB_MAX_BURST;
	if (opts->mbufs == 0)
		opts->mbufs =
			opts->ring_slots + cached + opts->workers * (cached + FRAMES_IN_A_WORKER);
	if (opts->mbufs > MAX_MBUFS)
		return xdpb_fail(EINVAL, "a mempool holds at most %d mbufs, not %zu", MAX_MBUFS,
		                 opts->mbufs);
	opts->cache_size = RTE_MIN((size_t)opts->cache_size, opts->mbufs / 2);
	return 0;
}

static uint64_t
bytes_for(const struct xdpb_pool_opts *opts)
{
	uint64_t page = getpagesize();
	uint64_t object =
		AROUND_MBUF + sizeof(struct rte_mbuf) + ROOM_AROUND_FRAME + opts->frame_size;
	/* Without hugepages, an object that fits in a page never crosses into the next. */
	uint64_t stride = object <= page ? page / (page / object) : object;
	uint64_t ring = rte_align64pow2(opts->mbufs + 1) * sizeof(void *);

	return opts->mbufs * stride + ring + RTE_MAX_LCORE * sizeof(struct rte_mempool_cache) +
	       4 * page;
}

uint64_t
xdpb_pool_bytes(const struct xdpb_pool_opts *theirs)
{
	struct xdpb_pool_opts opts;

	return read_opts(&opts, theirs) == 0 ? bytes_for(&opts) : 0;
}

struct rte_mempool *
xdpb_pool_create(const char *name, int numa_node, const struct xdpb_pool_opts *theirs)
{
	struct xdpb_pool_opts opts;

	if (read_opts(&opts, theirs) != 0)
		return NULL;

	struct rte_mempool *pool =
		rte_pktmbuf_pool_create(name, opts.mbufs, opts.cache_size, 0,
	                                opts.frame_size + ROOM_AROUND_FRAME, numa_node);
	if (pool == NULL)
		xdpb_set_error(rte_errno, "mempool '%s' (%zu mbufs, %" PRIu64 " bytes): %s", name,
		               opts.mbufs, bytes_for(&opts), rte_strerror(rte_errno));
	return pool;
}
