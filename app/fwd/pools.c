/* SPDX-License-Identifier: BSD-3-Clause */
/* One mbuf pool for each NUMA node that has a port. */
#include <inttypes.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include "forwarder.h"

static bool
node_has_port(struct forwarder *forwarder, unsigned int node)
{
	FOR_EACH_PORT(port, forwarder)
		if (port->node == node)
			return true;
	return false;
}

/* Any pool's mbufs can end up in any ring, so each pool is sized for all of them. */
static struct xdpb_pool_opts
pool_opts(struct forwarder *forwarder)
{
	uint64_t slots = forwarder->cpumap_slots;
	uint64_t flags = 0;

	FOR_EACH_PORT(port, forwarder) {
		slots += port->plan.held_mbufs;
		if (port->plan.needs_page_per_mbuf)
			flags |= XDPB_POOL_PAGE_PER_MBUF;
		if (forwarder->has_xskmap && !port_is_tap(port))
			slots += (uint64_t)port->plan.rx_queues * XSK_RING_FRAMES;
	}
	return (struct xdpb_pool_opts){
		.size = sizeof(struct xdpb_pool_opts),
		.ring_slots = (uint32_t)RTE_MIN(slots, (uint64_t)INT32_MAX),
		.workers = forwarder->worker_count,
		.frame_size = forwarder->data_room - ROOM_AROUND_FRAME,
		.cache_size = forwarder->config.mbuf_cache ?: XDPB_POOL_NO_CACHE,
		.mbufs = forwarder->config.total_mbufs,
		.flags = flags,
	};
}

uint64_t
pools_bytes(struct forwarder *forwarder)
{
	const struct xdpb_pool_opts opts = pool_opts(forwarder);

	return xdpb_pool_bytes(&opts);
}

/* Not every driver counts its failed allocations. */
static void
warn_if_small(const struct xdpb_pool_opts *opts)
{
	struct xdpb_pool_opts ample = *opts;

	ample.mbufs = 0;
	if (xdpb_pool_bytes(opts) < xdpb_pool_bytes(&ample))
		message_warning(
			"--total-num-mbufs %zu is less than the rings and workers can hold; "
			"receiving pauses whenever the pool is empty",
			opts->mbufs);
}

/* A pool on another node only costs speed, which is no reason to leave a host unprotected. */
static struct rte_mempool *
create_pool(unsigned int node, const struct xdpb_pool_opts *opts)
{
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	snprintf(name, sizeof(name), "fwd_node%u", node);
	/* Without hugepages, the EAL's memory belongs to no node. */
	if (!rte_eal_has_hugepages())
		return xdpb_pool_create(name, SOCKET_ID_ANY, opts);
	pool = xdpb_pool_create(name, (int)node, opts);
	if (pool != NULL)
		return pool;
	pool = xdpb_pool_create(name, SOCKET_ID_ANY, opts);
	if (pool != NULL)
		message_warning("NUMA node %u lacks %" PRIu64
		                " MB of hugepages for its ports' mbufs, "
		                "so they are on another node, which is slower; reserve more with "
		                "'dpdk-hugepages.py --node %u --reserve SIZE'",
		                node, (xdpb_pool_bytes(opts) >> 20) + 1, node);
	return pool;
}

enum status
pools_create(struct forwarder *forwarder)
{
	const struct xdpb_pool_opts opts = pool_opts(forwarder);

	if (xdpb_pool_bytes(&opts) == 0)
		return FAIL_LIBRARY(STATUS_USAGE);
	warn_if_small(&opts);
	/* A device of no node has the main lcore's, which has none if its CPUs are on several. */
	FOR_EACH_PORT(port, forwarder)
		if (port->node == (unsigned int)SOCKET_ID_ANY)
			port->node = (unsigned int)rte_socket_id_by_idx(0);
	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		if (!node_has_port(forwarder, node))
			continue;
		forwarder->pools[node] = create_pool(node, &opts);
		if (forwarder->pools[node] == NULL)
			return FAIL(
				STATUS_MACHINE,
				"%s; give the EAL more memory (hugepages, or -m with --no-huge), or "
				"lower --rxd, --txd or the number of queues",
				xdpb_last_error());
	}
	return STATUS_OK;
}

uint64_t
pools_free(struct forwarder *forwarder)
{
	uint64_t missing = 0;

	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		if (forwarder->pools[node] == NULL)
			continue;
		missing += rte_mempool_in_use_count(forwarder->pools[node]);
		rte_mempool_free(forwarder->pools[node]);
		forwarder->pools[node] = NULL;
	}
	return missing;
}
