/* SPDX-License-Identifier: BSD-3-Clause */
/* Every kind of mbuf goes back to its own pool, once, by the way that is safe. */
#include <pthread.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "rig.h"

static const struct rig_opts dropping_any = {.any_mbufs = true, .program = "drop"};
static const struct orders none;

static struct rte_mempool *
create_pool(uint32_t cache_size, uint16_t room)
{
	struct rte_mempool *pool =
		rte_pktmbuf_pool_create("other", 255, cache_size, 0, room, SOCKET_ID_ANY);

	REQUIRE(pool != NULL);
	return pool;
}

static void
free_full_pool(struct rte_mempool *pool)
{
	CU_ASSERT(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

static void *
drop_a_burst(void *arg __rte_unused)
{
	process_many(rig.queue, none, 32);
	return NULL;
}

static void
test_only_a_thread_with_an_lcore_uses_a_cache(void)
{
	for (int any_mbufs = 0; any_mbufs < 2; any_mbufs++) {
		pthread_t thread;

		rig_start((struct rig_opts){.any_mbufs = any_mbufs, .program = "drop"});
		drop_a_burst(NULL);
		CU_ASSERT(counter("recycled_cached") == 32 && counter("recycled_ring") == 0);

		uint32_t shared = mbufs_in_shared_ring();
		pthread_create(&thread, NULL, drop_a_burst, NULL);
		pthread_join(thread, NULL);
		CU_ASSERT(counter("recycled_cached") == 32 && counter("recycled_ring") == 32);
		CU_ASSERT_EQUAL(mbufs_in_shared_ring(), shared);
		rig_stop();
	}
}

static void
test_mixed_pools(void)
{
	struct rte_mempool *uncached = create_pool(0, 512);

	rig_start(dropping_any);
	PROCESS(FRAME(), frame_from(uncached, none, 60), frame_from(uncached, none, 60), FRAME(),
	        FRAME());
	CU_ASSERT(counter("recycled_cached") == 3 && counter("recycled_ring") == 2);
	rig_stop();
	free_full_pool(uncached);
}

static void
test_a_long_chain_from_two_pools(void)
{
	struct rte_mempool *other = create_pool(32, 512);

	rig_start(dropping_any);

	struct rte_mbuf *chain = FRAME();
	for (int i = 0; i < 200; i++)
		rte_pktmbuf_chain(chain, frame_from(i < 150 ? rig.pool : other, none, 60));
	PROCESS(FRAME(), chain, FRAME());
	CU_ASSERT(counter("program_dropped") == 3 &&
	          counter("recycled_cached") + counter("recycled_ring") == 203);

	/* The most recently freed come back first, and must be single again. */
	struct rte_mbuf *raw[160];
	REQUIRE(rte_mempool_get_bulk(rig.pool, (void **)raw, RTE_DIM(raw)) == 0);
	for (size_t i = 0; i < RTE_DIM(raw); i++)
		REQUIRE(raw[i]->next == NULL && raw[i]->nb_segs == 1);
	rte_mempool_put_bulk(rig.pool, (void **)raw, RTE_DIM(raw));
	rig_stop();
	free_full_pool(other);
}

static void
test_clones_and_references_keep_their_buffer(void)
{
	struct rte_mempool *headers = create_pool(32, 0);

	rig_start(dropping_any);

	struct rte_mbuf *original = FRAME();
	struct rte_mbuf *referenced = FRAME();
	rte_mbuf_refcnt_update(referenced, 1);
	PROCESS(referenced);
	PROCESS(rte_pktmbuf_clone(original, headers));
	CU_ASSERT(rte_mempool_in_use_count(rig.pool) == 2 && rte_mempool_full(headers));
	PROCESS(original, rte_pktmbuf_clone(original, headers), referenced);
	rig_stop();
	free_full_pool(headers);
}

static void
count_release(void *buffer __rte_unused, void *releases)
{
	++*(int *)releases;
}

static void
test_an_external_buffer_is_released_once(void)
{
	uint16_t length = 512;
	int releases = 0;
	void *buffer = rte_zmalloc(NULL, length, 0);
	struct rte_mbuf_ext_shared_info *info =
		rte_pktmbuf_ext_shinfo_init_helper(buffer, &length, count_release, &releases);

	rig_start(dropping_any);
	rte_mbuf_ext_refcnt_set(info, 2);
	for (int i = 0; i < 2; i++) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(rig.pool);

		rte_pktmbuf_attach_extbuf(mbuf, buffer, rte_malloc_virt2iova(buffer), length, info);
		rte_pktmbuf_append(mbuf, FRAME_LENGTH);
		PROCESS(FRAME(), mbuf);
		CU_ASSERT(releases == i && mbuf->buf_addr != buffer);
	}
	rig_stop();
	rte_free(buffer);
}

static void
test_pools_follow_the_configuration(void)
{
	struct xdpb_pool_opts opts = {.size = sizeof(opts), .ring_slots = 2048, .workers = 2};
	struct rte_malloc_socket_stats before;
	struct rte_malloc_socket_stats after;

	rte_malloc_get_socket_stats(rte_socket_id(), &before);
	struct rte_mempool *pool = xdpb_pool_create("sized", (int)rte_socket_id(), &opts);
	rte_malloc_get_socket_stats(rte_socket_id(), &after);
	REQUIRE(pool != NULL);
	CU_ASSERT(pool->size >= 2048 + 2 * (pool->cache_size * 3 / 2 + XDPB_MAX_BURST));
	CU_ASSERT(after.heap_allocsz_bytes - before.heap_allocsz_bytes <= xdpb_pool_bytes(&opts));
	CU_ASSERT(!xdpb_pool_create("sized", SOCKET_ID_ANY, &opts) &&
	          failed_with(EEXIST, "'sized'"));
	rte_mempool_free(pool);

	opts.ring_slots = 1000000;
	CU_ASSERT(!xdpb_pool_create("huge", SOCKET_ID_ANY, &opts) && failed_with(ENOMEM, " bytes"));
	opts.frame_size = 70000;
	CU_ASSERT(xdpb_pool_bytes(&opts) == 0 && failed_with(EINVAL, "70000"));
}

static void
note_place(struct rte_mempool *pool, void *lines, void *object, unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;
	uintptr_t offset = (uintptr_t)mbuf % getpagesize();

	CU_ASSERT(offset + pool->elt_size <= (uintptr_t)getpagesize());
	CU_ASSERT_EQUAL(rte_mbuf_iova_get(mbuf), rte_mem_virt2iova(mbuf->buf_addr));
	*(uint64_t *)lines |= UINT64_C(1) << offset / RTE_CACHE_LINE_SIZE % 64;
}

static void
test_mbufs_stay_within_pages_and_spread_over_the_cache(void)
{
	uint64_t lines = 0;

	CU_ASSERT_EQUAL(rte_mempool_obj_iter(rig.pool, note_place, &lines), RIG_MBUFS);
	CU_ASSERT(__builtin_popcountll(lines) >= 16);
}

static void
note_span(struct rte_mempool *pool, void *next, void *object, unsigned int index)
{
	const struct rte_mbuf *mbuf = object;
	uintptr_t start = (uintptr_t)object - pool->header_size;
	uintptr_t *expected = next;

	CU_ASSERT(start % getpagesize() == 0 && (index == 0 || start == *expected));
	*expected = start + getpagesize();
	CU_ASSERT_EQUAL((uintptr_t)mbuf->buf_addr + mbuf->buf_len + pool->trailer_size, *expected);
}

static void
test_mbufs_can_fill_adjoining_pages(void)
{
	struct xdpb_pool_opts opts = {
		.size = sizeof(opts), .mbufs = 100, .flags = XDPB_POOL_PAGE_PER_MBUF};
	struct rte_mempool *pool = xdpb_pool_create("paged", SOCKET_ID_ANY, &opts);
	uintptr_t next = 0;

	REQUIRE(pool != NULL);
	CU_ASSERT_EQUAL(rte_mempool_obj_iter(pool, note_span, &next), 100);
	rte_mempool_free(pool);
	opts.frame_size = getpagesize();
	CU_ASSERT(xdpb_pool_bytes(&opts) == 0 && failed_with(EINVAL, "one page"));
	opts.flags <<= 1;
	CU_ASSERT(xdpb_pool_bytes(&opts) == 0 && failed_with(EINVAL, "flags"));
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_only_a_thread_with_an_lcore_uses_a_cache),
		UNIT_TEST(test_mixed_pools),
		UNIT_TEST(test_a_long_chain_from_two_pools),
		UNIT_TEST(test_clones_and_references_keep_their_buffer),
		UNIT_TEST(test_an_external_buffer_is_released_once),
		UNIT_TEST(test_mbufs_stay_within_pages_and_spread_over_the_cache),
		UNIT_TEST(test_mbufs_can_fill_adjoining_pages),
		UNIT_TEST(test_pools_follow_the_configuration),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
