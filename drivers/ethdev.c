/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev.h"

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
ethdev_start(uint16_t port_id, const struct port_plan *plan, struct rte_mempool *pool,
             const char **step)
{
	int err = rte_eth_dev_configure(port_id, plan->rx_queues, plan->tx_queues, &plan->conf);

	*step = "configure it";
	if (err == 0 && plan->needs_set_mtu) {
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
ethdev_close(uint16_t port_id, const struct port_plan *plan)
{
	if (plan->loops_back && ethdev_has_link(port_id))
		empty_queues(port_id, plan->rx_queues);
	if (rte_eth_dev_stop(port_id) == 0)
		rte_eth_dev_close(port_id);
}

bool
ethdev_has_link(uint16_t port_id)
{
	struct rte_eth_link link;
	int err = rte_eth_link_get_nowait(port_id, &link);

	return err == -ENOTSUP || (err == 0 && link.link_status == RTE_ETH_LINK_UP);
}

void
ethdev_read_losses(uint16_t port_id, struct xdpb_device_counters *losses)
{
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(port_id, &stats) == 0)
		*losses = (struct xdpb_device_counters){stats.imissed, stats.rx_nombuf,
		                                        stats.ierrors, stats.oerrors};
}
