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

static bool
is_driver(uint16_t port_id, const char *name)
{
	return strcmp(xdpb_ethdev_driver(port_id), name) == 0;
}

bool
xdpb_ethdev_has_wire(uint16_t port_id)
{
	if (is_driver(port_id, "net_pcap"))
		return xdpb_ethdev_has_arg(port_id, "iface") ||
		       xdpb_ethdev_has_arg(port_id, "tx_iface");
	return !is_driver(port_id, "net_null") && !is_driver(port_id, "net_ring");
}

/* Under the tap driver, Linux's interface is the far end of the link. */
bool
xdpb_ethdev_shares_interface(uint16_t port_id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port_id, &info) == 0 && info.if_index != 0 &&
	       !is_driver(port_id, "net_tap");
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
	       is_driver(port_id, "net_bonding") ||
	       (xdpb_ethdev_has_arg(port_id, "mac") && !is_driver(port_id, "net_tap"));
}

int
xdpb_ethdev_configure(uint16_t port_id, const struct port_plan *plan)
{
	struct rte_eth_conf conf = plan->conf;
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(port_id, &info);

	conf.intr_conf.rmv = err == 0 && (*info.dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	return err ?: rte_eth_dev_configure(port_id, plan->rx_queues, plan->tx_queues, &conf);
}

static int
set_up_queues(uint16_t port_id, const struct port_plan *plan, struct rte_mempool *pool,
              const char **step)
{
	unsigned int node = (unsigned int)rte_eth_dev_socket_id(port_id);
	int err = 0;

	*step = "set up a receive queue";
	for (uint16_t queue = 0; err == 0 && queue < plan->rx_queues; queue++)
		err = rte_eth_rx_queue_setup(port_id, queue, plan->rx_descriptors, node,
		                             &plan->rx_conf, pool);
	if (err != 0)
		return err;
	*step = "set up a transmit queue";
	for (uint16_t queue = 0; err == 0 && queue < plan->tx_queues; queue++)
		err = rte_eth_tx_queue_setup(port_id, queue, plan->tx_descriptors, node,
		                             &plan->tx_conf);
	return err;
}

int
xdpb_ethdev_start(uint16_t port_id, const struct port_plan *plan, struct rte_mempool *pool,
                  const char **step)
{
	int err = 0;

	if (plan->needs_set_mtu) {
		*step = "set its MTU";
		err = rte_eth_dev_set_mtu(port_id, (uint16_t)plan->conf.rxmode.mtu);
	}
	if (err == 0)
		err = set_up_queues(port_id, plan, pool, step);
	if (err != 0)
		return err;
	*step = "start it";
	return rte_eth_dev_start(port_id);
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

void
xdpb_ethdev_read_losses(uint16_t port_id, struct xdpb_device_counters *losses)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(port_id, &stats) == 0)
		*losses = (struct xdpb_device_counters){stats.imissed, stats.rx_nombuf,
		                                        stats.ierrors, stats.oerrors};
}
