/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding and finding ports. */
#include <stdlib.h>
#include <string.h>

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include "common/error.h"
#include "common/sized.h"
#include "datapath/state.h"

enum {
	KNOWN_FLAGS = XDPB_PORT_GRO | XDPB_PORT_CHAINS | XDPB_PORT_GRO_TCP_ONLY,
	/* An Ethernet header and one VLAN tag, as the kernel allows a redirected frame. */
	BEYOND_MTU = 18,
};

const struct xdpb_port *
xdpb_port_find(const struct xdpb_datapath *datapath, uint32_t ifindex)
{
	for (uint32_t i = ifindex;; i++) {
		/* Pairs with the release in publish(). */
		const struct xdpb_port *port = __atomic_load_n(
			&datapath->buckets[i % XDPB_PORT_BUCKETS], __ATOMIC_ACQUIRE);

		if (port == NULL)
			return ifindex != 0 ? datapath->ports[0] : NULL;
		if (port->ifindex == ifindex)
			return port;
	}
}

int
xdpb_port_mtu(void *datapath, uint32_t ifindex)
{
	const struct xdpb_port *port = xdpb_port_find(datapath, ifindex);

	if (port == NULL)
		return -ENODEV;
	return port->opts.mtu != 0 ? (int)RTE_MIN(port->opts.mtu, (uint32_t)INT32_MAX)
	                           : RTE_ETHER_MTU;
}

/* Makes a port like `model`, with its locks behind it. */
static struct xdpb_port *
create_port(const struct xdpb_port *model)
{
	uint32_t workers = model->datapath->opts.workers;
	uint32_t queues = RTE_MAX(model->opts.tx_queues, 1U);
	uint32_t shared = workers > queues ? RTE_MIN(workers - queues, queues) : 0;
	size_t locks_offset = RTE_CACHE_LINE_ROUNDUP(sizeof(*model));
	struct xdpb_port *port = xdpb_alloc_lines(locks_offset + shared * sizeof(*port->tx_locks));
	uint32_t mtu = model->opts.mtu;

	if (port == NULL)
		return NULL;
	*port = *model;
	port->up = true;
	port->max_length =
		mtu != 0 && mtu < UINT32_MAX - BEYOND_MTU ? mtu + BEYOND_MTU : UINT32_MAX;
	port->max_segments =
		(model->opts.flags & XDPB_PORT_CHAINS) != 0 ? model->max_segments ?: UINT16_MAX : 1;
	port->opts.tx_queues = queues;
	port->shared_queues = shared;
	port->tx_locks = RTE_PTR_ADD(port, locks_offset);
	for (uint32_t i = 0; i < shared; i++)
		rte_spinlock_init(&port->tx_locks[i].lock);
	return port;
}

/* Under the data path's lock. */
static int
publish(struct xdpb_datapath *datapath, struct xdpb_port *port)
{
	uint32_t bucket = port->ifindex;

	if (datapath->port_count == XDPB_MAX_PORTS)
		return xdpb_fail(E2BIG, "a data path has at most %d ports", XDPB_MAX_PORTS);
	for (uint32_t slot = 1; slot <= datapath->port_count; slot++) {
		const struct xdpb_port *other = datapath->ports[slot];

		if (other->ifindex == port->ifindex)
			return xdpb_fail(EEXIST, "two ports have ifindex %u", port->ifindex);
		if (other->sink == NULL && port->sink == NULL && other->ethdev == port->ethdev)
			return xdpb_fail(EEXIST, "port %u already has ifindex %u", port->ethdev,
			                 other->ifindex);
	}
	while (datapath->buckets[bucket % XDPB_PORT_BUCKETS] != NULL)
		bucket++;
	port->slot = datapath->port_count + 1;
	datapath->ports[port->slot] = port;
	__atomic_store_n(&datapath->port_count, port->slot, __ATOMIC_RELEASE);
	if (port->is_bond)
		__atomic_store_n(&datapath->has_bond, true, __ATOMIC_RELAXED);
	__atomic_store_n(&datapath->buckets[bucket % XDPB_PORT_BUCKETS], port, __ATOMIC_RELEASE);
	return 0;
}

static struct xdpb_port *
add_port(const struct xdpb_port *model)
{
	struct xdpb_port *port = create_port(model);

	if (port == NULL)
		return NULL;
	pthread_mutex_lock(&model->datapath->lock);
	int err = publish(model->datapath, port);
	pthread_mutex_unlock(&model->datapath->lock);
	if (err != 0) {
		free(port);
		return NULL;
	}
	return port;
}

static int
read_opts(struct xdpb_port *model, const struct xdpb_port_opts *theirs)
{
	const struct xdpb_port_opts *opts = &model->opts;

	if (xdpb_sized_read(&model->opts, sizeof(model->opts), theirs) != 0)
		return -EINVAL;
	if (model->ifindex == 0)
		return xdpb_fail(EINVAL, "a port's ifindex cannot be 0");
	if ((opts->flags & ~KNOWN_FLAGS) != 0)
		return xdpb_fail(EINVAL, "ifindex %u: unknown flags %#x", model->ifindex,
		                 opts->flags & ~KNOWN_FLAGS);
	if (opts->first_tx_queue > UINT16_MAX)
		return xdpb_fail(EINVAL, "ifindex %u: no port has a TX queue %zu", model->ifindex,
		                 opts->first_tx_queue);
	if (opts->pass != NULL && opts->pass_ifindex != 0)
		return xdpb_fail(EINVAL,
		                 "ifindex %u: passes to a callback or to a port, not to both",
		                 model->ifindex);
	return 0;
}

static int
ask_ethdev(uint16_t port_id, struct xdpb_port *model)
{
	struct xdpb_port_opts *opts = &model->opts;
	struct rte_eth_dev_info info;
	uint16_t mtu = 0;

	if (!rte_eth_dev_is_valid_port(port_id) || rte_eth_dev_info_get(port_id, &info) != 0 ||
	    rte_eth_dev_get_mtu(port_id, &mtu) != 0)
		return xdpb_fail(ENODEV, "there is no port %u", port_id);

	size_t needed = opts->first_tx_queue + RTE_MAX(opts->tx_queues, 1U);
	if (info.nb_tx_queues < needed)
		return xdpb_fail(EINVAL, "port %u is configured with %u TX queues, and needs %zu",
		                 port_id, info.nb_tx_queues, needed);
	if (opts->tx_queues == 0)
		opts->tx_queues = info.nb_tx_queues - opts->first_tx_queue;
	if (opts->mtu == 0)
		opts->mtu = mtu;
	model->max_segments = info.tx_desc_lim.nb_mtu_seg_max;
	model->is_bond = strcmp(info.driver_name, "net_bonding") == 0;
	if (model->is_bond || strcmp(rte_bus_name(rte_dev_bus(info.device)), "vdev") != 0)
		model->nic_max_length = info.max_rx_pktlen;
	return 0;
}

struct xdpb_port *
xdpb_datapath_add_ethdev(struct xdpb_datapath *datapath, uint32_t ifindex, uint16_t port_id,
                         const struct xdpb_port_opts *opts)
{
	struct xdpb_port model = {.datapath = datapath, .ifindex = ifindex, .ethdev = port_id};

	if (read_opts(&model, opts) != 0 || ask_ethdev(port_id, &model) != 0)
		return NULL;
	return add_port(&model);
}

struct xdpb_port *
xdpb_datapath_add_sink(struct xdpb_datapath *datapath, uint32_t ifindex, xdpb_sink_fn sink,
                       void *arg, const struct xdpb_port_opts *opts)
{
	struct xdpb_port model = {
		.datapath = datapath,
		.ifindex = ifindex,
		.sink = sink,
		.sink_arg = arg,
	};

	if (sink == NULL) {
		xdpb_set_error(EINVAL, "ifindex %u: the sink is NULL", ifindex);
		return NULL;
	}
	return read_opts(&model, opts) == 0 ? add_port(&model) : NULL;
}

int
xdpb_port_add_stand_in(struct xdpb_datapath *datapath)
{
	struct xdpb_port model = {
		.datapath = datapath,
		.sink = datapath->opts.stand_in,
		.sink_arg = datapath->opts.arg,
		.opts.flags = XDPB_PORT_CHAINS,
	};

	datapath->ports[0] = create_port(&model);
	return datapath->ports[0] != NULL ? 0 : -ENOMEM;
}

void
xdpb_port_set_up(struct xdpb_port *port, bool up)
{
	__atomic_store_n(&port->up, up, __ATOMIC_RELEASE);
	if (!up)
		xdpb_rcu_synchronize();
}
