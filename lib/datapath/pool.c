/* SPDX-License-Identifier: BSD-3-Clause */
/* Mempools sized from the configuration. */
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>

#include "common/error.h"
#include "common/sized.h"
#include "common/unseen.h"
#include "datapath/stage.h"

enum {
	DEFAULT_FRAME_SIZE = 2048,
	DEFAULT_CACHE_SIZE = 256,
	/* PMDs leave less headroom than programs may use; the frame moves up to make the rest. */
	ROOM_AROUND_FRAME = RTE_PKTMBUF_HEADROOM > 256 ? RTE_PKTMBUF_HEADROOM : 256,
	/* A burst, the frames that GRO holds back from a ring, and a broadcast's copies. */
	FRAMES_IN_A_WORKER = 8 * XDPB_MAX_BURST + XDPB_MAX_STAGED_COPIES,
	MAX_MBUFS = 1 << 30,
	/* A mempool's header for each object, and its padding to spread them over memory channels.
	 */
	AROUND_MBUF = 5 * RTE_CACHE_LINE_SIZE,
	/* What a mempool allocates to describe a piece of its memory. */
	CHUNK_RECORD = 4 * RTE_CACHE_LINE_SIZE,
};

static bool
has_page_per_mbuf(const struct xdpb_pool_opts *opts)
{
	return (opts->flags & XDPB_POOL_PAGE_PER_MBUF) != 0;
}

/* Lengthens the frames until an object, with the mempool's header and trailer, is a page. */
static int
fill_page(struct xdpb_pool_opts *opts)
{
	struct rte_mempool_objsz sizes;

	rte_mempool_calc_obj_size(RTE_CACHE_LINE_SIZE, RTE_MEMPOOL_F_NO_SPREAD, &sizes);

	uint32_t around = sizes.total_size - RTE_CACHE_LINE_SIZE + sizeof(struct rte_mbuf);
	uint32_t longest = getpagesize() - around - ROOM_AROUND_FRAME;
	if (opts->frame_size > longest)
		return xdpb_fail(EINVAL,
		                 "an mbuf of one page, as af_xdp needs, holds a frame of at most "
		                 "%u bytes, not %u",
		                 longest, opts->frame_size);
	opts->frame_size = longest;
	return 0;
}

static int
read_opts(struct xdpb_pool_opts *opts, const struct xdpb_pool_opts *theirs)
{
	if (xdpb_sized_read(opts, sizeof(*opts), theirs) != 0)
		return -EINVAL;
	if ((opts->flags & ~(uint64_t)XDPB_POOL_PAGE_PER_MBUF) != 0)
		return xdpb_fail(EINVAL, "unknown mempool flags in %#" PRIx64, opts->flags);
	opts->workers = RTE_MAX(opts->workers, 1U);
	if (opts->frame_size == 0)
		opts->frame_size = DEFAULT_FRAME_SIZE;
	if (has_page_per_mbuf(opts) && fill_page(opts) != 0)
		return -EINVAL;
	if (opts->cache_size == 0)
		opts->cache_size = DEFAULT_CACHE_SIZE;
	else if (opts->cache_size == XDPB_POOL_NO_CACHE)
		opts->cache_size = 0;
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
	/* Idle workers keep what their caches hold, so together those may take only half. */
	opts->cache_size = RTE_MIN((size_t)opts->cache_size, opts->mbufs / 3 / opts->workers);
	return 0;
}

static uint64_t
bytes_for(const struct xdpb_pool_opts *opts)
{
	uint64_t page = getpagesize();
	uint64_t object = has_page_per_mbuf(opts) ? page
	                                          : AROUND_MBUF + sizeof(struct rte_mbuf) +
	                                                    ROOM_AROUND_FRAME + opts->frame_size;
	/* Without hugepages, an object that fits in a page never crosses into the next. */
	uint64_t stride = object <= page ? (page + CHUNK_RECORD) / (page / object) : object;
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

static void
free_pages(struct rte_mempool_memhdr *chunk __rte_unused, void *pages)
{
	rte_free(pages);
}

/*
 * On small pages DPDK starts every page with an mbuf, so that the headers of a burst all compete
 * for one set of the CPU's cache. Start each page a line later, as far as its spare room allows.
 */
static int
populate_staggered(struct rte_mempool *pool, size_t page, size_t object)
{
	size_t per_page = page / object;
	size_t starts = page % object / RTE_CACHE_LINE_SIZE + 1;
	size_t count = (pool->size + per_page - 1) / per_page;
	char *pages = rte_malloc_socket(NULL, count * page, page, pool->socket_id);

	if (pages == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		char *start = pages + i * page + i % starts * RTE_CACHE_LINE_SIZE;
		int added = rte_mempool_populate_iova(pool, start, rte_mem_virt2iova(start),
		                                      per_page * object, i == 0 ? free_pages : NULL,
		                                      pages);

		if (added > 0)
			continue;
		if (i == 0)
			rte_free(pages);
		return added < 0 ? added : -ENOMEM;
	}
	return 0;
}

#ifdef XDPB_THREAD_SANITIZER
static struct rte_mempool_ops drivers[RTE_MEMPOOL_MAX_OPS_IDX];

static int
enqueue_in_sight(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		XDPB_UNSEEN_RELEASE(objects[i]);
	return drivers[pool->ops_index].enqueue(pool, objects, count);
}

static int
dequeue_in_sight(struct rte_mempool *pool, void **objects, unsigned int count)
{
	int err = drivers[pool->ops_index].dequeue(pool, objects, count);

	for (unsigned int i = 0; err == 0 && i < count; i++)
		XDPB_UNSEEN_ACQUIRE(objects[i]);
	return err;
}

/* Shows ThreadSanitizer that an mbuf changes hands in the pool's driver. */
static void
bring_into_sight(const struct rte_mempool *pool)
{
	struct rte_mempool_ops *ops = rte_mempool_get_ops(pool->ops_index);

	if (ops->enqueue == enqueue_in_sight)
		return;
	drivers[pool->ops_index] = *ops;
	ops->enqueue = enqueue_in_sight;
	ops->dequeue = dequeue_in_sight;
}
#endif

static int
populate(struct rte_mempool *pool, uint16_t data_room, bool page_by_page)
{
	struct rte_pktmbuf_pool_private private = {.mbuf_data_room_size = data_room};
	size_t object = pool->header_size + pool->elt_size + pool->trailer_size;
	size_t page = getpagesize();
	int err = rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL);

	if (err != 0)
		return err;
#ifdef XDPB_THREAD_SANITIZER
	bring_into_sight(pool);
#endif
	rte_pktmbuf_pool_init(pool, &private);
	if (page_by_page || (!rte_eal_has_hugepages() && object <= page))
		err = populate_staggered(pool, page, object);
	else
		err = rte_mempool_populate_default(pool);
	if (err < 0)
		return err;
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return 0;
}

struct rte_mempool *
xdpb_pool_create(const char *name, int numa_node, const struct xdpb_pool_opts *theirs)
{
	struct xdpb_pool_opts opts;

	if (read_opts(&opts, theirs) != 0)
		return NULL;

	uint16_t data_room = opts.frame_size + ROOM_AROUND_FRAME;
	struct rte_mempool *pool = rte_mempool_create_empty(
		name, opts.mbufs, sizeof(struct rte_mbuf) + data_room, opts.cache_size,
		sizeof(struct rte_pktmbuf_pool_private), numa_node,
		has_page_per_mbuf(&opts) ? RTE_MEMPOOL_F_NO_SPREAD : 0);
	int err = pool != NULL ? populate(pool, data_room, has_page_per_mbuf(&opts)) : -rte_errno;
	if (err == 0)
		return pool;
	rte_mempool_free(pool);
	xdpb_set_error(-err, "mempool '%s' (%zu mbufs, %" PRIu64 " bytes): %s", name, opts.mbufs,
	               bytes_for(&opts), rte_strerror(-err));
	return NULL;
}
