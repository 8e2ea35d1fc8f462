/* SPDX-License-Identifier: BSD-3-Clause */
/* ConnectX and BlueField, where much is decided by device arguments before the port is set up. */
#include <stdlib.h>
#include <string.h>

#include <rte_kvargs.h>

#include "profile_rules.h"

#define DEFAULT_MPRQ_QUEUES 12

/* The low bits of rxq_cqe_comp_en choose what a compressed completion holds. */
#define COMPRESSION_FORMAT_MASK 7
#define LAST_FORMAT_WITH_HASH 1

/* Arguments that cost speed when they are given as zero, or as anything else. */
static const struct {
	const char *key;
	bool slow_when_zero;
	const char *effect;
} slow_arguments[] = {
	{"rx_vec_en", true, "turns vector receive off"},
	{"txq_mpw_en", true, "turns multi-packet transmit off"},
	{"txq_inline_min", false, "turns multi-packet transmit off"},
};

/* As in the driver, the last of several values counts. */
static unsigned long
argument(const struct rte_kvargs *arguments, const char *key, unsigned long fallback)
{
	unsigned long value = fallback;

	for (unsigned int i = 0; i < arguments->count; i++) {
		const struct rte_kvargs_pair *pair = &arguments->pairs[i];

		if (pair->value != NULL && strcmp(pair->key, key) == 0)
			value = strtoul(pair->value, NULL, 0);
	}
	return value;
}

/*
 * Where a compressed completion holds something else than the RSS hash, vector receive gives no
 * hash, and scalar receive gives that of another frame as if it were right. Any program that is
 * loaded later may ask for the hash, so this cannot depend on the first.
 */
static void
heed_compression(const struct rte_kvargs *arguments, bool mprq, struct port_plan *plan)
{
	unsigned long compression = argument(arguments, "rxq_cqe_comp_en", 1);

	if (plan->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP)
		xdpb_plan_warn(plan, "timestamps turn completion compression off; "
		                     "leave out `XDPB_DEVICE_RX_TIMESTAMPS`");
	else if (compression != 0 && mprq)
		xdpb_plan_refuse(
			plan, "with mprq_en, completion compression gives frames a wrong RSS hash "
			      "or none; leave mprq_en out of the device arguments, or add "
			      "rxq_cqe_comp_en=0");
	else if ((compression & COMPRESSION_FORMAT_MASK) > LAST_FORMAT_WITH_HASH)
		xdpb_plan_refuse(plan,
		                 "rxq_cqe_comp_en=%lu gives frames a wrong RSS hash or none; "
		                 "leave it out of the device arguments",
		                 compression);
	else if (compression == 0 && !mprq)
		xdpb_plan_warn(plan, "rxq_cqe_comp_en=0 turns completion compression off; "
		                     "leave it out of the device arguments");
}

static void
heed_arguments(const struct rte_kvargs *arguments, struct port_plan *plan)
{
	bool mprq = argument(arguments, "mprq_en", 0) != 0 &&
	            plan->rx_queues >= argument(arguments, "rxqs_min_mprq", DEFAULT_MPRQ_QUEUES);

	heed_compression(arguments, mprq, plan);
	for (size_t i = 0; i < RTE_DIM(slow_arguments); i++) {
		bool slow_when_zero = slow_arguments[i].slow_when_zero;
		unsigned long value = argument(arguments, slow_arguments[i].key, slow_when_zero);

		if ((value == 0) == slow_when_zero)
			xdpb_plan_warn(plan, "%s=%lu %s; leave it out of the device arguments",
			               slow_arguments[i].key, value, slow_arguments[i].effect);
	}
	if (mprq) {
		plan->plain_rx = false;
		plan->conf.txmode.offloads &= ~RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
		xdpb_plan_warn(
			plan,
			"mprq_en delivers external buffers, which rule out fast free and "
			"limit head growth to 128 bytes; leave it out of the device arguments");
	}
}

/* The driver rounds rings up by itself; doing it here keeps the plan true. */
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
		xdpb_plan_warn(plan, "chained mbufs turn vector receive off; use `mbuf_size` %u",
		               xdpb_port_data_room(request->mtu));
	if (arguments != NULL)
		heed_arguments(arguments, plan);
	else
		xdpb_plan_refuse(
			plan, "its device arguments cannot be read; write them as KEY=VALUE,...");
	rte_kvargs_free(arguments);
}

const struct profile xdpb_profile_mlx5 = {
	.name = "mlx5",
	.rx_descriptors = 2048,
	.tx_descriptors = 2048,
	.burst_step = 4,
	.plain_rx = true,
	.tune = tune_mlx5,
};
