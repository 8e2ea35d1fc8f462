/* SPDX-License-Identifier: BSD-3-Clause */
/* For rte_vect_get_max_simd_bitwidth(), which is stable from DPDK 23.11. */
#define ALLOW_EXPERIMENTAL_API

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_vect.h>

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
	port->kind = &ethdev_kind;
	port->driver = info.driver_name;
	port->mtu = forwarder->config.mtu ?: own_mtu;
	port->node = rte_eth_dev_socket_id(port->number) < 0
	                     ? rte_socket_id()
	                     : (unsigned int)rte_eth_dev_socket_id(port->number);
	port->ifindex = info.if_index ?: port->number + 1U;
	if (info.if_index != 0)
		netdev_find_index(info.if_index, &port->netdev);
	return STATUS_OK;
}

static enum status
plan_ethdev(const struct forwarder *forwarder, struct port *port)
{
	const struct fwd_config *config = &forwarder->config;
	struct port_request request = {
		.rx_queues = (uint16_t)config->rx_queues,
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
	enum status status = read_info(port, &info);

	if (status != STATUS_OK)
		return status;
	if (rte_dev_devargs(info.device) != NULL)
		request.devargs = rte_dev_devargs(info.device)->args;
	if (!port_plan(&info, &request, &port->plan))
		return FAIL(STATUS_MACHINE, "%s: %s", port->name, port->plan.refusal);
	return STATUS_OK;
}

static void
tell_of_fast_paths(const struct port *port)
{
	struct rte_eth_burst_mode receive, transmit;

	for (unsigned int i = 0; i < port->plan.warning_count; i++)
		message_warning("%s: %s", port->name, port->plan.warnings[i]);
	if (port->netdev.veth)
		message_warning(
			"%s: over veth this driver gets frames whose checksums are unfinished; "
			"use --iface %s, or run 'ethtool -K PEER tx off' on its peer",
			port->name, port->netdev.name);
	if (rte_eth_rx_burst_mode_get(port->number, 0, &receive) == 0 &&
	    rte_eth_tx_burst_mode_get(port->number, 0, &transmit) == 0)
		message_notice("%s: %s profile; receives with '%s' and transmits with '%s'",
		               port->name, port->plan.profile, receive.info, transmit.info);
}

static void
make_promiscuous(struct port *port)
{
	int err = rte_eth_promiscuous_enable(port->number);

	port->made_promiscuous = err == 0 && !port->netdev.promiscuous;
	if (err != 0 && err != -ENOTSUP)
		message_warning("%s: cannot be made promiscuous, so it receives only for its own "
		                "address: %s",
		                port->name, rte_strerror(-err));
}

static enum status
open_ethdev(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	const char *step;
	int err = ethdev_start(port->number, &port->plan, forwarder->pools[port->node], &step);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "%s: the driver %s could not %s: %s", port->name,
		            port->driver, step, rte_strerror(abs(err)));
	make_promiscuous(port);
	tell_of_fast_paths(port);
	if (port->plan.conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
		opts->flags |= XDPB_PORT_CHAINS;
	port->handle =
		xdpb_datapath_add_ethdev(forwarder->datapath, port->ifindex, port->number, opts);
	return port->handle != NULL ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

/* The af_packet, af_xdp and pcap drivers say "up" whatever has become of their interface. */
static bool
has_link(const struct port *port)
{
	return ethdev_has_link(port->number) &&
	       (port->netdev.ifindex == 0 || netdev_has_link(port->netdev.ifindex));
}

static void
read_losses(struct port *port, struct xdpb_device_counters *losses)
{
	ethdev_read_losses(port->number, losses);
}

static void
close_ethdev(struct port *port)
{
	/* Drivers on top of a Linux interface would leave it so. */
	if (port->made_promiscuous)
		rte_eth_promiscuous_disable(port->number);
	ethdev_close(port->number, &port->plan);
}

const struct port_kind ethdev_kind = {
	.plan = plan_ethdev,
	.open = open_ethdev,
	.has_link = has_link,
	.read_losses = read_losses,
	.close = close_ethdev,
};
