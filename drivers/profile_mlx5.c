/* SPDX-License-Identifier: BSD-3-Clause */
/* ConnectX and BlueField, where much is decided by device arguments before the port is set up. */
#include <stdlib.h>

#include <rte_kvargs.h>

#include "profile_rules.h"

#define DEFAULT_MPRQ_QUEUES 12

/* Arguments that cost speed when they are given as zero, or as anything else. */
static const struct {
	const char *key;
	bool slow_when_zero;
	const char *effect;
} slow_arguments[] = {
	{"rx_vec_en", true, "turns vector receive off"},
	{"rxq_cqe_comp_en", true, "turns completion compression off"},
	{"txq_mpw_en", true, "turns multi-packet transmit off"},
	{"txq_inline_min", false, "turns multi-packet transmit off"},
};

static unsigned long
argument(const struct rte_kvargs *arguments, const char *key, unsigned long fallback)
{
	const char *text = rte_kvargs_get(arguments, key);

	return text != NULL ? strtoul(text, NULL, 0) : fallback;
}

static void
heed_arguments(const struct rte_kvargs *arguments, struct port_plan *plan)
{
	for (size_t i = 0; i < RTE_DIM(slow_arguments); i++) {
		bool slow_when_zero = slow_arguments[i].slow_when_zero;
		unsigned long value = argument(arguments, slow_arguments[i].key, slow_when_zero);

		if ((value == 0) == slow_when_zero)
			plan_warn(plan, "%s=%lu %s; leave it out of the device arguments",
			          slow_arguments[i].key, value, slow_arguments[i].effect);
	}
	if (argument(arguments, "mprq_en", 0) != 0 &&
	    plan->rx_queues >= argument(arguments, "rxqs_min_mprq", DEFAULT_MPRQ_QUEUES)) {
		plan->plain_rx = false;
		plan->conf.txmode.offloads &= ~RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
		plan_warn(plan,
		          "mprq_en delivers external buffers, which rule out fast free and "
		          "limit head growth to 128 bytes; leave it out of the device arguments");
	}
}

/* The driver rounds rings up by itself; doing it here lets the pool be sized for the result. */
static uint16_t
round_ring(uint16_t size)
{
	return (uint16_t)RTE_MIN(rte_align32pow2(size), UINT32_C(1) << 15);
}

static void
tune_mlx5(const struct port_request *request, struct port_plan *plan)
{
	struct rte_kvargs *arguments = rte_kvargs_parse(request->devargs ?: "", NULL);

	/* Only later patch releases of DPDK 22.11 and 23.11 take it from the configuration. */
	plan->needs_set_mtu = true;
	plan->rx_descriptors = round_ring(plan->rx_descriptors);
	plan->tx_descriptors = round_ring(plan->tx_descriptors);
	if (plan->chained_rx)
		plan_warn(plan, "chained mbufs turn vector receive off; use --mbuf-size %u",
		          port_data_room(request->mtu));
	if (plan->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP)
		plan_warn(plan, "timestamps turn completion compression off; "
		                "leave out --enable-rx-timestamp");
	if (arguments != NULL)
		heed_arguments(arguments, plan);
	else
		plan->plain_rx = false;
	rte_kvargs_free(arguments);
}

const struct profile profile_mlx5 = {
	.name = "mlx5",
	.rx_descriptors = 2048,
	.tx_descriptors = 2048,
	.burst_step = 4,
	.plain_rx = true,
	.tune = tune_mlx5,
};
