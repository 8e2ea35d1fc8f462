/* SPDX-License-Identifier: BSD-3-Clause */
/* For rte_vect_get_max_simd_bitwidth(), which is stable from DPDK 23.11. */
#define ALLOW_EXPERIMENTAL_API

#include "port_ethdev.h"

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_vect.h>

#include "af_xdp.h"
#include "bond.h"
#include "ethdev.h"
#include "forwarder.h"

static enum status
read_info(const struct port *port, struct rte_eth_dev_info *info)
{
	int err = rte_eth_dev_info_get(port->number, info);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "port %u does not describe itself: %s", port->number,
		            rte_strerror(-err));
	return STATUS_OK;
}

bool
port_belongs_to_linux(uint16_t port_id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port_id, &info) == 0 && info.if_index != 0 &&
	       rte_dev_devargs(info.device) == NULL;
}

static bool
has_no_wire(uint16_t port_id)
{
	struct bond_members members;

	bond_find_members(port_id, &members);
	for (unsigned int i = 0; i < members.count; i++)
		if (ethdev_has_wire(members.ids[i]))
			return false;
	return members.count != 0 || !ethdev_has_wire(port_id);
}

enum status
port_describe_ethdev(const struct forwarder *forwarder, struct port *port)
{
	struct rte_eth_dev_info info;
	enum status status = read_info(port, &info);
	uint16_t own_mtu = RTE_ETHER_MTU;

	if (status != STATUS_OK)
		return status;
	/* Under mlx5 it is the Linux interface's, which configuring the port would change. */
	rte_eth_dev_get_mtu(port->number, &own_mtu);
	rte_eth_dev_get_name_by_port(port->number, port->name);
	port->kind = &nic_kind;
	port->is_ethdev = true;
	port->has_no_wire = has_no_wire(port->number);
	port->driver = info.driver_name;
	port->mtu = forwarder->config.mtu ?: own_mtu;
	port->node = rte_eth_dev_socket_id(port->number) < 0
	                     ? rte_socket_id()
	                     : (unsigned int)rte_eth_dev_socket_id(port->number);
	port->ifindex = info.if_index ?: port->number + 1U;
	if (info.if_index != 0)
		netdev_find_index(info.if_index, &port->netdev);
	port->linux_receives = port->netdev.ifindex != 0 && ethdev_shares_interface(port->number);

	if (ethdev_has_arg(port->number, "rx_iface") || ethdev_has_arg(port->number, "rx_iface_in"))
		return FAIL(STATUS_MACHINE,
		            "%s only listens in, so Linux would receive what the program drops; "
		            "name the interface with --iface",
		            port->name);
	/*
	 * These drivers use packet sockets too, but take what the host sends for arrivals, and pass
	 * on frames that are cut short or lack their checksums.
	 */
	if (port->linux_receives &&
	    (strcmp(port->driver, "net_af_packet") == 0 || strcmp(port->driver, "net_pcap") == 0)) {
		const struct netdev found = port->netdev;

		return port_describe_iface(port, found.name);
	}
	if (strcmp(port->driver, AF_XDP_DRIVER) == 0) {
		port->kind = &af_xdp_kind;
		port->mtu = port->netdev.mtu;
	}
	return STATUS_OK;
}

enum status
port_plan_ethdev(const struct forwarder *forwarder, struct port *port, uint16_t queues)
{
	const struct fwd_config *config = &forwarder->config;
	struct port_request request = {
		.devargs = ethdev_args(port->number),
		.rx_queues = queues,
		.tx_queues = (uint16_t)(config->tx_queues ?: forwarder->worker_count),
		.rx_descriptors = (uint16_t)config->rx_descriptors,
		.tx_descriptors = (uint16_t)config->tx_descriptors,
		.burst = (uint16_t)config->shared.burst,
		.mtu = (uint16_t)port->mtu,
		.data_room = (uint16_t)forwarder->data_room,
		.simd_bits = rte_vect_get_max_simd_bitwidth(),
		.plain_tx = forwarder->plain_mbufs,
		.chained_tx = forwarder->chained_mbufs,
		.rss_symmetric = config->rss_symmetric,
		.rx_timestamps = config->rx_timestamps,
	};
	struct rte_eth_dev_info info;
	struct bond_members members;
	enum status status = read_info(port, &info);

	if (status != STATUS_OK)
		return status;
	/* A bond hands its settings on, and sends LACP frames from a pool of its own. */
	bond_find_members(port->number, &members);
	if (members.count != 0) {
		info.driver_name = ethdev_driver(members.ids[0]);
		request.devargs = ethdev_args(members.ids[0]);
		request.plain_tx = false;
	}
	if (!port_plan(&info, &request, &port->plan))
		return FAIL(STATUS_MACHINE, "%s: %s", port->name, port->plan.refusal);
	if (members.count != 0) {
		port->plan.held_mbufs *= members.count;
		port->plan.plain_rx = false;
	}
	return STATUS_OK;
}

static enum status
explain(const struct port *port, const char *step, int err)
{
	if (err == 0)
		return STATUS_OK;
	return FAIL(STATUS_MACHINE, "%s: the driver %s could not %s: %s", port->name, port->driver,
	            step, rte_strerror(abs(err)));
}

enum status
port_open_ethdev(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	enum status status =
		explain(port, "configure it", ethdev_configure(port->number, &port->plan));

	if (status != STATUS_OK)
		return status;
	for (unsigned int i = 0; i < port->plan.warning_count; i++)
		message_warning("%s: %s", port->name, port->plan.warnings[i]);
	if (port->plan.conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
		opts->flags |= XDPB_PORT_CHAINS;
	opts->mtu = port->mtu;
	port->handle =
		xdpb_datapath_add_ethdev(forwarder->datapath, port->ifindex, port->number, opts);
	return port->handle != NULL ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

enum status
port_start_driver(const struct forwarder *forwarder, const struct port *port)
{
	const char *step;
	int err = ethdev_start(port->number, &port->plan, forwarder->pools[port->node], &step);

	return explain(port, step, err);
}

/* The af_xdp and tap drivers say "up" whatever has become of their interface. */
bool
port_ethdev_has_link(const struct port *port)
{
	return ethdev_has_link(port->number) &&
	       (port->netdev.ifindex == 0 || netdev_has_link(port->netdev.ifindex));
}

void
port_read_ethdev_losses(struct port *port, struct xdpb_device_counters *losses)
{
	ethdev_read_losses(port->number, losses);
}
