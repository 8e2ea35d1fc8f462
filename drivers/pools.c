/* SPDX-License-Identifier: BSD-3-Clause */
/* The mbufs: their size, how each device is set up for them, and a pool for each NUMA node. */
#include <inttypes.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include "device.h"

/* What xdpb_pool_create() adds to the frame size to make an mbuf's data room. */
#define ROOM_AROUND_FRAME 256
/* Lets a program grow a full-sized frame at either end. */
#define GROWTH_ROOM 384
#define MIN_MBUF_SIZE 512
#define USUAL_MBUF_SIZE (RTE_MBUF_DEFAULT_DATAROOM + 256)
#define MAX_MBUF_SIZE 32768

/* A thread has no node before the EAL starts, or if its CPUs are on several. */
unsigned int
xdpb_devices_home_node(void)
{
	if (rte_socket_id() < RTE_MAX_NUMA_NODES)
		return rte_socket_id();
	return (unsigned int)RTE_MAX(rte_socket_id_by_idx(0), 0);
}

/* Any pool's mbufs can end up in any ring, so each pool is sized for all of them. */
static struct xdpb_pool_opts
pool_opts(const struct xdpb_devices *devices)
{
	const struct xdpb_prepare_opts *needs = &devices->needs;
	uint64_t slots = needs->ring_slots;
	uint64_t flags = 0;

	FOR_EACH_DEVICE(device, devices) {
		slots += device->plan.held_mbufs;
		if (device->plan.needs_page_per_mbuf)
			flags |= XDPB_POOL_PAGE_PER_MBUF;
	}
	return (struct xdpb_pool_opts){
		.size = sizeof(struct xdpb_pool_opts),
		.ring_slots = (uint32_t)RTE_MIN(slots, (uint64_t)INT32_MAX),
		.workers = needs->workers,
		.frame_size = needs->mbuf_size - ROOM_AROUND_FRAME,
		.cache_size = needs->cache_size,
		.mbufs = needs->mbufs,
		.flags = flags,
	};
}

uint64_t
xdpb_devices_pool_bytes(const struct xdpb_devices *devices)
{
	const struct xdpb_pool_opts opts = pool_opts(devices);

	if (devices->stage == DEVICES_NEW || devices->stage == DEVICES_FAILED)
		return 0;
	return xdpb_pool_bytes(&opts);
}

static int
check_pools(const struct xdpb_devices *devices)
{
	struct xdpb_pool_opts opts = pool_opts(devices);
	const uint64_t bytes = xdpb_pool_bytes(&opts);

	if (bytes == 0)
		return -EINVAL;
	/* Not every driver counts its failed allocations. */
	opts.mbufs = 0;
	if (bytes < xdpb_pool_bytes(&opts))
		xdpb_devices_tell(devices, XDPB_NOTICE_WARNING,
		                  "`mbufs` %zu is less than the rings and workers can hold; "
		                  "receiving pauses whenever the pool is empty",
		                  devices->needs.mbufs);
	return 0;
}

/* One mbuf holds any frame, which keeps vector paths on and suits programs without xdp.frags. */
static uint32_t
choose_mbuf_size(const struct xdpb_devices *devices)
{
	uint32_t size = USUAL_MBUF_SIZE;

	FOR_EACH_DEVICE(device, devices)
		size = RTE_MAX(size, xdpb_port_data_room(device->info.mtu) + GROWTH_ROOM);
	return RTE_MIN(size, (uint32_t)MAX_MBUF_SIZE);
}

static int
plan_each(const struct xdpb_devices *devices)
{
	int err = 0;

	FOR_EACH_DEVICE(device, devices)
		err = err ?: device->kind->plan(device);
	return err;
}

/* Any device may send what any other receives, so its transmit set-up depends on them all. */
int
xdpb_devices_plan(struct xdpb_devices *devices)
{
	const uint32_t size = devices->needs.mbuf_size ?: choose_mbuf_size(devices);

	if (size < MIN_MBUF_SIZE || size > MAX_MBUF_SIZE)
		return xdpb_fail(EINVAL, "`mbuf_size` is %u to %u, not %u", MIN_MBUF_SIZE,
		                 MAX_MBUF_SIZE, size);
	devices->needs.mbuf_size = size;

	int err = plan_each(devices);
	if (err != 0)
		return err;
	devices->plain_mbufs = true;
	FOR_EACH_DEVICE(device, devices) {
		devices->plain_mbufs &=
			device->plan.plain_rx && device->node == devices->first->node;
		devices->chained_mbufs |= device->plan.chained_rx;
	}
	return plan_each(devices) ?: check_pools(devices);
}

/* A pool on another node only costs speed, which is no reason to leave a host unprotected. */
static struct rte_mempool *
create_pool(const struct xdpb_devices *devices, unsigned int node)
{
	static unsigned int serial;
	const struct xdpb_pool_opts opts = pool_opts(devices);
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	snprintf(name, sizeof(name), "xdpb%u_node%u",
	         __atomic_fetch_add(&serial, 1, __ATOMIC_SEQ_CST), node);
	/* Without hugepages, the EAL's memory belongs to no node. */
	if (!rte_eal_has_hugepages())
		return xdpb_pool_create(name, SOCKET_ID_ANY, &opts);
	pool = xdpb_pool_create(name, (int)node, &opts);
	if (pool != NULL)
		return pool;
	pool = xdpb_pool_create(name, SOCKET_ID_ANY, &opts);
	if (pool != NULL)
		xdpb_devices_tell(devices, XDPB_NOTICE_WARNING,
		                  "NUMA node %u lacks %" PRIu64
		                  " MB of hugepages for its ports' mbufs, "
		                  "so they are on another node, which is slower; reserve more with "
		                  "'dpdk-hugepages.py --node %u --reserve SIZE'",
		                  node, (xdpb_pool_bytes(&opts) >> 20) + 1, node);
	return pool;
}

int
xdpb_devices_create_pools(struct xdpb_devices *devices)
{
	FOR_EACH_DEVICE(device, devices) {
		struct rte_mempool **pool = &devices->pools[device->node];

		*pool = *pool ?: create_pool(devices, device->node);
		if (*pool == NULL)
			return xdpb_fail(
				ENOMEM,
				"%s; give the EAL more memory (hugepages, or -m with --no-huge), or "
				"lower `rx_descriptors`, `tx_descriptors` or the number of queues",
				xdpb_last_error());
	}
	return 0;
}

uint64_t
xdpb_devices_free_pools(struct xdpb_devices *devices)
{
	uint64_t missing = 0;

	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		if (devices->pools[node] == NULL)
			continue;
		missing += rte_mempool_in_use_count(devices->pools[node]);
		rte_mempool_free(devices->pools[node]);
	}
	return missing;
}
