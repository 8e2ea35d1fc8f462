/* SPDX-License-Identifier: BSD-3-Clause */
/* i40e and its virtual functions (iavf), whose vector paths have the same conditions. */
#include <rte_version.h>

#include "profile_rules.h"

/* One vector receive call refills this many descriptors, and transmit frees as many at once. */
#define VECTOR_BATCH 32
/*
 * iavf reports 256, but configures more than this only if the physical function grants "large VF",
 * which ethdev does not show.
 */
#define VF_QUEUES 16

static void
tune_intel(const struct port_request *request, struct port_plan *plan)
{
	/* Rings are multiples of 32 and at least 64, so these divide them and fit twice. */
	plan->rx_conf.rx_free_thresh = VECTOR_BATCH;
	plan->tx_conf.tx_rs_thresh = VECTOR_BATCH;
	plan->tx_conf.tx_free_thresh = VECTOR_BATCH;
	/* Otherwise one full queue holds up the port's others. */
	plan->rx_conf.rx_drop_en = plan->rx_queues > 1;

	if (!rte_is_power_of_2(plan->rx_descriptors))
		xdpb_plan_warn(
			plan,
			"vector receive needs a ring that is a power of two; use `rx_descriptors` %u",
			rte_align32pow2(plan->rx_descriptors));
	if (plan->rx_burst > VECTOR_BATCH)
		xdpb_plan_warn(plan,
		               "the driver refills only %u descriptors a call; use `burst` %u",
		               VECTOR_BATCH, VECTOR_BATCH);
	if (plan->conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS)
		xdpb_plan_warn(plan, "chained mbufs turn vector transmit off; use `mbuf_size` %u",
		               xdpb_port_data_room(request->mtu));
	if (RTE_VERSION < RTE_VERSION_NUM(23, 7, 0, 0) &&
	    (plan->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP))
		xdpb_plan_warn(
			plan,
			"timestamps turn vector receive off; leave out `XDPB_DEVICE_RX_TIMESTAMPS`");
}

const struct profile xdpb_profile_i40e = {
	.name = "i40e",
	.rx_descriptors = 2048,
	.tx_descriptors = 1024,
	.burst_step = 8,
	.plain_rx = true,
	.tune = tune_intel,
};

const struct profile xdpb_profile_iavf = {
	.name = "iavf",
	.max_queues = VF_QUEUES,
	.rx_descriptors = 2048,
	.tx_descriptors = 1024,
	.burst_step = 8,
	.plain_rx = true,
	.tune = tune_intel,
};
