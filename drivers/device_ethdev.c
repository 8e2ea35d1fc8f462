/* SPDX-License-Identifier: BSD-3-Clause */
/* For rte_vect_get_max_simd_bitwidth(), which is stable from DPDK 23.11. */
#define ALLOW_EXPERIMENTAL_API

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_vect.h>

#include "bond.h"
#include "device.h"
#include "ethdev.h"

static int
read_info(const struct xdpb_device *device, struct rte_eth_dev_info *info)
{
	int err = rte_eth_dev_info_get(device->port_id, info);

	if (err != 0)
		return xdpb_fail(EIO, "port %u does not describe itself: %s", device->port_id,
		                 rte_strerror(-err));
	return 0;
}

static int
check_free(uint16_t port_id, const struct rte_eth_dev_info *info)
{
	if (xdpb_bond_has_member(port_id))
		return xdpb_fail(EBUSY, "port %u is a member of a bond", port_id);
	if (info->if_index != 0 && rte_dev_devargs(info->device) == NULL)
		return xdpb_fail(EBUSY,
		                 "port %u is left to Linux; name its device with -a to use it",
		                 port_id);
	return 0;
}

static bool
has_no_wire(uint16_t port_id)
{
	struct bond_members members;

	xdpb_bond_find_members(port_id, &members);
	for (unsigned int i = 0; i < members.count; i++)
		if (xdpb_ethdev_has_wire(members.ids[i]))
			return false;
	return members.count != 0 || !xdpb_ethdev_has_wire(port_id);
}

/*
 * af_packet and pcap use packet sockets too, but take what the host sends for arrivals, and pass on
 * frames that are cut short or lack their checksums. AF_XDP loses the merged frames that a bridge,
 * a VLAN or a tunnel gets from the device below it.
 */
static bool
needs_packet_sockets(const struct xdpb_device *device)
{
	const char *driver = device->info.driver;

	if (strcmp(driver, AF_XDP_DRIVER) == 0)
		return !device->netdev.has_bus && !device->netdev.veth;
	return strcmp(driver, "net_af_packet") == 0 || strcmp(driver, "net_pcap") == 0;
}

int
xdpb_device_describe_ethdev(struct xdpb_device *device, uint16_t port_id)
{
	struct rte_eth_dev_info info;
	uint16_t own_mtu = RTE_ETHER_MTU;

	if (!rte_eth_dev_is_valid_port(port_id))
		return xdpb_fail(ENODEV, "DPDK has no port %u", port_id);
	device->port_id = port_id;
	device->has_port_id = true;

	int err = read_info(device, &info) ?: check_free(port_id, &info);
	if (err != 0)
		return err;
	/* Under mlx5 it is the Linux interface's, which configuring the port would change. */
	rte_eth_dev_get_mtu(port_id, &own_mtu);
	rte_eth_dev_get_name_by_port(port_id, device->name);
	if (info.if_index != 0)
		xdpb_netdev_find_index(info.if_index, &device->netdev);
	device->kind = &xdpb_nic_kind;
	device->node = rte_eth_dev_socket_id(port_id) < 0
	                       ? xdpb_devices_home_node()
	                       : (unsigned int)rte_eth_dev_socket_id(port_id);
	device->info.driver = info.driver_name;
	device->info.ifindex = info.if_index ?: port_id + 1U;
	device->info.mtu = device->opts.mtu ?: own_mtu;
	device->info.has_host =
		device->netdev.ifindex != 0 && xdpb_ethdev_shares_interface(port_id);
	device->info.has_no_wire = has_no_wire(port_id);

	if (xdpb_ethdev_has_arg(port_id, "rx_iface") || xdpb_ethdev_has_arg(port_id, "rx_iface_in"))
		return xdpb_fail(
			ENOTSUP,
			"%s only listens in, so Linux would receive what the program drops; "
			"name the interface with `xdpb_devices_add_interface`",
			device->name);
	if (device->info.has_host && needs_packet_sockets(device)) {
		const struct netdev found = device->netdev;

		return xdpb_device_describe_iface(device, found.name);
	}
	device->info.is_ethdev = true;
	if (strcmp(info.driver_name, AF_XDP_DRIVER) == 0) {
		device->kind = &xdpb_af_xdp_kind;
		device->info.mtu = device->netdev.mtu;
		device->info.rx_queues = device->netdev.rx_queues;
	}
	return 0;
}

int
xdpb_device_plan_ethdev(struct xdpb_device *device)
{
	struct port_request request = {
		.devargs = xdpb_ethdev_args(device->port_id),
		.rx_queues = (uint16_t)device->info.rx_queues,
		.tx_queues = (uint16_t)(device->opts.tx_queues ?: device->set->needs.workers),
		.rx_descriptors = (uint16_t)device->opts.rx_descriptors,
		.tx_descriptors = (uint16_t)device->opts.tx_descriptors,
		.burst = (uint16_t)device->opts.burst,
		.mtu = (uint16_t)device->info.mtu,
		.data_room = (uint16_t)device->set->needs.mbuf_size,
		.simd_bits = rte_vect_get_max_simd_bitwidth(),
		.plain_tx = device->set->plain_mbufs,
		.chained_tx = device->set->chained_mbufs,
		.rss_symmetric = device->opts.flags & XDPB_DEVICE_RSS_SYMMETRIC,
		.rx_timestamps = device->opts.flags & XDPB_DEVICE_RX_TIMESTAMPS,
	};
	struct rte_eth_dev_info info;
	struct bond_members members;
	int err = read_info(device, &info);

	if (err != 0)
		return err;
	/* A bond hands its settings on, and sends LACP frames from a pool of its own. */
	xdpb_bond_find_members(device->port_id, &members);
	if (members.count != 0) {
		info.driver_name = xdpb_ethdev_driver(members.ids[0]);
		request.devargs = xdpb_ethdev_args(members.ids[0]);
		request.plain_tx = false;
	}
	if (!xdpb_port_plan(&info, &request, &device->plan))
		return xdpb_fail(ENOTSUP, "%s: %s", device->name, device->plan.refusal);
	if (members.count != 0) {
		device->plan.held_mbufs *= members.count;
		device->plan.plain_rx = false;
	}
	return 0;
}

static int
explain(const struct xdpb_device *device, const char *step, int err)
{
	if (err == 0)
		return 0;
	return xdpb_fail(EIO, "%s: the driver %s could not %s: %s", device->name,
	                 device->info.driver, step, rte_strerror(abs(err)));
}

int
xdpb_device_configure(const struct xdpb_device *device)
{
	const struct port_plan *plan = &device->plan;
	struct rte_eth_conf conf = plan->conf;
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(device->port_id, &info);

	conf.intr_conf.rmv = err == 0 && (*info.dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	return explain(device, "configure it",
	               err
	                       ?: rte_eth_dev_configure(device->port_id, plan->rx_queues,
	                                                plan->tx_queues, &conf));
}

int
xdpb_device_open_ethdev(struct xdpb_device *device, struct xdpb_port_opts *opts)
{
	int err = xdpb_device_configure(device);

	if (err != 0)
		return err;
	for (unsigned int i = 0; i < device->plan.warning_count; i++)
		DEVICE_WARN(device, "%s: %s", device->name, device->plan.warnings[i]);
	if (device->plan.conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
		opts->flags |= XDPB_PORT_CHAINS;
	device->port = xdpb_datapath_add_ethdev(device->set->datapath, device->info.ifindex,
	                                        device->port_id, opts);
	return device->port != NULL ? 0 : -errno;
}

int
xdpb_device_start_driver(const struct xdpb_device *device)
{
	const struct port_plan *plan = &device->plan;
	const uint16_t id = device->port_id;
	const unsigned int node = (unsigned int)rte_eth_dev_socket_id(id);
	int err = 0;

	if (plan->needs_set_mtu)
		err = explain(device, "set its MTU",
		              rte_eth_dev_set_mtu(id, (uint16_t)plan->conf.rxmode.mtu));
	for (uint16_t queue = 0; err == 0 && queue < plan->rx_queues; queue++)
		err = explain(device, "set up a receive queue",
		              rte_eth_rx_queue_setup(id, queue, plan->rx_descriptors, node,
		                                     &plan->rx_conf,
		                                     device->set->pools[device->node]));
	for (uint16_t queue = 0; err == 0 && queue < plan->tx_queues; queue++)
		err = explain(device, "set up a transmit queue",
		              rte_eth_tx_queue_setup(id, queue, plan->tx_descriptors, node,
		                                     &plan->tx_conf));
	return err ?: explain(device, "start it", rte_eth_dev_start(id));
}

/* The af_xdp and tap drivers say "up" whatever has become of their interface. */
bool
xdpb_device_ethdev_has_link(const struct xdpb_device *device)
{
	return xdpb_ethdev_has_link(device->port_id) &&
	       (device->netdev.ifindex == 0 || xdpb_netdev_has_link(device->netdev.ifindex));
}

void
xdpb_device_read_ethdev_losses(struct xdpb_device *device, struct xdpb_device_counters *losses)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(device->port_id, &stats) == 0)
		*losses = (struct xdpb_device_counters){stats.imissed, stats.rx_nombuf,
		                                        stats.ierrors, stats.oerrors};
}
