/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev.h"

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>

const char *
xdpb_ethdev_args(uint16_t port_id)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port_id, &info) != 0 || rte_dev_devargs(info.device) == NULL)
		return "";
	return rte_dev_devargs(info.device)->args ?: "";
}

bool
xdpb_ethdev_has_arg(uint16_t port_id, const char *key)
{
	struct rte_kvargs *args = rte_kvargs_parse(xdpb_ethdev_args(port_id), NULL);
	bool found = args != NULL && rte_kvargs_count(args, key) != 0;

	rte_kvargs_free(args);
	return found;
}

const char *
xdpb_ethdev_driver(uint16_t port_id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_is_valid_port(port_id) && rte_eth_dev_info_get(port_id, &info) == 0
	               ? info.driver_name
	               : "";
}

bool
xdpb_ethdev_has_driver(uint16_t port_id, const char *name)
{
	return strcmp(xdpb_ethdev_driver(port_id), name) == 0;
}

bool
xdpb_ethdev_has_wire(uint16_t port_id)
{
	if (xdpb_ethdev_has_driver(port_id, "net_pcap"))
		return xdpb_ethdev_has_arg(port_id, "iface") ||
		       xdpb_ethdev_has_arg(port_id, "tx_iface");
	return !xdpb_ethdev_has_driver(port_id, "net_null") &&
	       !xdpb_ethdev_has_driver(port_id, "net_ring");
}

/* Under the tap driver, Linux's interface is the far end of the link. */
bool
xdpb_ethdev_shares_interface(uint16_t port_id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port_id, &info) == 0 && info.if_index != 0 &&
	       !xdpb_ethdev_has_driver(port_id, "net_tap");
}

bool
xdpb_ethdev_read_lasting_mac(uint16_t port_id, struct rte_ether_addr *mac)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port_id, &info) != 0 || rte_eth_macaddr_get(port_id, mac) != 0 ||
	    !rte_is_valid_assigned_ether_addr(mac))
		return false;
	/* A bond has the address of a member. */
	return strcmp(rte_bus_name(rte_dev_bus(info.device)), "vdev") != 0 ||
	       xdpb_ethdev_has_driver(port_id, "net_bonding") ||
	       (xdpb_ethdev_has_arg(port_id, "mac") && !xdpb_ethdev_has_driver(port_id, "net_tap"));
}

static void
empty_queues(uint16_t port_id, uint16_t queues)
{
	struct rte_mbuf *mbufs[64];
	uint16_t count;

	for (uint16_t queue = 0; queue < queues; queue++)
		while ((count = rte_eth_rx_burst(port_id, queue, mbufs, RTE_DIM(mbufs))) != 0)
			rte_pktmbuf_free_bulk(mbufs, count);
}

void
xdpb_ethdev_close(uint16_t port_id, const struct port_plan *plan)
{
	if (plan->loops_back && xdpb_ethdev_has_link(port_id))
		empty_queues(port_id, plan->rx_queues);
	if (rte_eth_dev_stop(port_id) == 0)
		rte_eth_dev_close(port_id);
}

bool
xdpb_ethdev_has_link(uint16_t port_id)
{
	struct rte_eth_link link;
	int err = rte_eth_link_get_nowait(port_id, &link);

	return err == -ENOTSUP || (err == 0 && link.link_status == RTE_ETH_LINK_UP);
}
