/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_vect.h>

#include "profile_rules.h"

#define DEFAULT_DESCRIPTORS 1024

/* What drivers add to the MTU when they size buffers: header, two VLAN tags and CRC. */
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)
/* Intel's drivers round a buffer down to a multiple of this. */
#define BUFFER_STEP 128

/* The af_xdp driver ignores ring sizes: it has a fill ring and a completion ring of these. */
#define AF_XDP_HELD_PER_QUEUE (4096 + 2 * 2048)

/* For chains, bnxt fills an aggregation ring that is this many times its receive ring. */
#define BNXT_AGGREGATION_FACTOR 4

/* A Toeplitz key that repeats one 16-bit word gives both directions of a flow one hash. */
#define KEY_8 0x6d, 0x5a, 0x6d, 0x5a, 0x6d, 0x5a, 0x6d, 0x5a
#define KEY_32 KEY_8, KEY_8, KEY_8, KEY_8
static uint8_t symmetric_key[] = {KEY_32, KEY_32, KEY_32, KEY_32};

static void
tune_af_xdp(const struct port_request *request __rte_unused, struct port_plan *plan)
{
	plan->held_mbufs = plan->rx_queues * AF_XDP_HELD_PER_QUEUE;
	plan->needs_page_per_mbuf = true;
}

static void
tune_ring(const struct port_request *request __rte_unused, struct port_plan *plan)
{
	plan->loops_back = true;
}

/* Drivers that round a ring up do so to a power of two, and most do not report it. */
static uint32_t
ring_slots(uint16_t queues, uint16_t descriptors)
{
	return queues * rte_align32pow2(descriptors);
}

/* Each receive queue has a second ring of the same size, which is filled even if never used. */
static void
tune_vmxnet3(const struct port_request *request __rte_unused, struct port_plan *plan)
{
	plan->held_mbufs += ring_slots(plan->rx_queues, plan->rx_descriptors);
}

static void
tune_bnxt(const struct port_request *request __rte_unused, struct port_plan *plan)
{
	if (plan->chained_rx)
		plan->held_mbufs +=
			BNXT_AGGREGATION_FACTOR * ring_slots(plan->rx_queues, plan->rx_descriptors);
}

/* The port stands for two devices, and sets up every queue on both. */
static void
tune_two_devices(const struct port_request *request __rte_unused, struct port_plan *plan)
{
	plan->held_mbufs *= 2;
}

#define PROFILE(...) (&(const struct profile){__VA_ARGS__})

/* Many vector receive paths return nothing when asked for fewer than 4 or 8 frames. */
static const struct profile profile_generic = {.burst_step = 8};

static const struct {
	const char *driver;
	const struct profile *profile;
} drivers[] = {
	{"net_i40e", &xdpb_profile_i40e},
	{"net_iavf", &xdpb_profile_iavf},
	{"mlx5_pci", &xdpb_profile_mlx5},
	{"mlx5_auxiliary", &xdpb_profile_mlx5},
	{"net_af_xdp",
         PROFILE("af_xdp", .burst_step = 1, .paired_queues = true, .tune = tune_af_xdp)},
	{"net_null", PROFILE(.burst_step = 1, .plain_rx = true)},
	{"net_af_packet", PROFILE(.burst_step = 1)},
	{"net_pcap", PROFILE(.burst_step = 1)},
	{"net_ring", PROFILE(.burst_step = 1, .paired_queues = true, .tune = tune_ring)},
	{"net_tap", PROFILE(.burst_step = 1, .paired_queues = true)},
	{"net_virtio", PROFILE(.burst_step = 8, .paired_queues = true)},
	{"net_virtio_user", PROFILE(.burst_step = 8, .paired_queues = true)},
	{"net_mana", PROFILE(.burst_step = 8, .paired_queues = true)},
	/* The driver reports two queues for every model, but has no RSS, and most have one. */
	{"net_e1000_em", PROFILE("em", .burst_step = 1, .max_queues = 1)},
	{"net_vmxnet3", PROFILE("vmxnet3", .burst_step = 1, .tune = tune_vmxnet3)},
	{"net_bnxt", PROFILE(.burst_step = 8, .tune = tune_bnxt)},
	{"net_failsafe", PROFILE(.burst_step = 8, .tune = tune_two_devices)},
	{"net_netvsc", PROFILE(.burst_step = 8, .tune = tune_two_devices)},
};

static const struct profile *
find_profile(const char *driver)
{
	for (size_t i = 0; i < RTE_DIM(drivers); i++)
		if (strcmp(drivers[i].driver, driver) == 0)
			return drivers[i].profile;
	return &profile_generic;
}

uint32_t
xdpb_port_data_room(uint32_t mtu)
{
	return RTE_PKTMBUF_HEADROOM + RTE_ALIGN_CEIL(mtu + FRAME_OVERHEAD, BUFFER_STEP);
}

void
xdpb_plan_warn(struct port_plan *plan, const char *format, ...)
{
	va_list args;

	if (plan->warning_count == PLAN_MAX_WARNINGS)
		return;
	va_start(args, format);
	vsnprintf(plan->warnings[plan->warning_count++], PLAN_TEXT_SIZE, format, args);
	va_end(args);
}

bool
xdpb_plan_refuse(struct port_plan *plan, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(plan->refusal, sizeof(plan->refusal), format, args);
	va_end(args);
	return false;
}

static bool
plan_queues(const struct profile *profile, const struct rte_eth_dev_info *device,
            const struct port_request *request, struct port_plan *plan)
{
	uint16_t tx_queues = profile->paired_queues ? request->rx_queues : request->tx_queues;
	uint16_t most = profile->max_queues ?: UINT16_MAX;
	uint16_t most_rx = RTE_MIN(most, device->max_rx_queues);
	uint16_t most_tx = RTE_MIN(most, device->max_tx_queues);

	if (request->rx_queues > most_rx)
		return xdpb_plan_refuse(plan,
		                        "it cannot have %u receive queues; lower `rx_queues` to %u",
		                        request->rx_queues, most_rx);
	plan->rx_queues = request->rx_queues;
	plan->tx_queues = RTE_MIN(tx_queues, most_tx);
	return true;
}

static uint16_t
fit_ring(uint32_t size, const struct rte_eth_desc_lim *limits)
{
	uint32_t step = RTE_MAX(limits->nb_align, 1);
	uint32_t most = limits->nb_max != 0 ? limits->nb_max : UINT16_MAX;

	size = RTE_ALIGN_MUL_CEIL(RTE_MAX(size, (uint32_t)limits->nb_min), step);
	return (uint16_t)RTE_MIN(size, most / step * step);
}

static uint16_t
plan_ring(struct port_plan *plan, const char *option, uint16_t asked, uint16_t preferred,
          const struct rte_eth_desc_lim *limits)
{
	uint16_t size;

	if (asked == 0)
		return fit_ring(RTE_MAX(preferred, DEFAULT_DESCRIPTORS), limits);
	size = fit_ring(asked, limits);
	if (size != asked)
		xdpb_plan_warn(plan, "the driver cannot make a ring of %u; using %s %u", asked,
		               option, size);
	return size;
}

static void
plan_rings(const struct profile *profile, const struct rte_eth_dev_info *device,
           const struct port_request *request, struct port_plan *plan)
{
	plan->rx_descriptors =
		plan_ring(plan, "`rx_descriptors`", request->rx_descriptors,
	                  profile->rx_descriptors ?: device->default_rxportconf.ring_size,
	                  &device->rx_desc_lim);
	plan->tx_descriptors =
		plan_ring(plan, "`tx_descriptors`", request->tx_descriptors,
	                  profile->tx_descriptors ?: device->default_txportconf.ring_size,
	                  &device->tx_desc_lim);
	plan->burst_step = profile->burst_step;
	plan->rx_burst = RTE_ALIGN_CEIL(request->burst, profile->burst_step);
	plan->rx_conf = device->default_rxconf;
	plan->tx_conf = device->default_txconf;
	plan->rx_conf.offloads = 0;
	plan->tx_conf.offloads = 0;
}

/* As ethdev reckons it. A driver that states no largest MTU is bound by its longest frame. */
static uint32_t
largest_mtu(const struct rte_eth_dev_info *device)
{
	if (device->max_mtu != UINT16_MAX && device->max_rx_pktlen > device->max_mtu)
		return device->max_mtu;
	return RTE_MIN(device->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN,
	               (uint32_t)device->max_mtu);
}

static bool
plan_frames(const struct rte_eth_dev_info *device, const struct port_request *request,
            struct port_plan *plan)
{
	unsigned int needed = xdpb_port_data_room(request->mtu);

	if (request->mtu < device->min_mtu || request->mtu > largest_mtu(device))
		return xdpb_plan_refuse(plan, "it takes an MTU of %u to %u, not %u; change `mtu`",
		                        device->min_mtu, largest_mtu(device), request->mtu);
	plan->conf.rxmode.mtu = request->mtu;
	plan->chained_rx = needed > request->data_room;
	if (!plan->chained_rx)
		return true;
	if (!(device->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER))
		return xdpb_plan_refuse(
			plan, "it cannot spread a frame over mbufs; use `mbuf_size` %u", needed);
	plan->conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
	return true;
}

static void
plan_offloads(const struct rte_eth_dev_info *device, const struct port_request *request,
              struct port_plan *plan)
{
	uint64_t tx = 0;

	if (request->chained_tx)
		tx = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	else if (request->plain_tx)
		tx = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	plan->conf.txmode.offloads = tx & device->tx_offload_capa;

	if (!request->rx_timestamps)
		return;
	if (device->rx_offload_capa & RTE_ETH_RX_OFFLOAD_TIMESTAMP)
		plan->conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	else
		xdpb_plan_warn(plan, "the driver offers no receive timestamps; "
		                     "leave out `XDPB_DEVICE_RX_TIMESTAMPS`");
}

/* RSS is on for one queue too, since programs can ask for the hash. */
static void
plan_rss(const struct rte_eth_dev_info *device, const struct port_request *request,
         struct port_plan *plan)
{
	struct rte_eth_rss_conf *rss = &plan->conf.rx_adv_conf.rss_conf;
	unsigned int key_size = device->hash_key_size;
	uint64_t types = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP;

	rss->rss_hf = types & device->flow_type_rss_offloads;
	if (rss->rss_hf != 0) {
		plan->conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		plan->conf.rxmode.offloads |= device->rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH;
	}
	if (!request->rss_symmetric)
		return;
	if (rss->rss_hf == 0 || key_size == 0 || key_size > sizeof(symmetric_key)) {
		xdpb_plan_warn(
			plan,
			"the driver takes no symmetric key; leave out `XDPB_DEVICE_RSS_SYMMETRIC`");
		return;
	}
	rss->rss_key = symmetric_key;
	rss->rss_key_len = (uint8_t)key_size;
}

bool
xdpb_port_plan(const struct rte_eth_dev_info *device, const struct port_request *request,
               struct port_plan *plan)
{
	const struct profile *profile = find_profile(device->driver_name);

	*plan = (struct port_plan){.profile = profile->name ?: "generic"};
	if (!plan_queues(profile, device, request, plan) || !plan_frames(device, request, plan))
		return false;
	plan_rings(profile, device, request, plan);
	plan_offloads(device, request, plan);
	plan_rss(device, request, plan);
	plan->plain_rx = profile->plain_rx && !plan->chained_rx;
	if (profile->burst_step > 1 && request->simd_bits < RTE_VECT_SIMD_128)
		xdpb_plan_warn(plan, "the EAL forbids vector instructions; "
		                     "raise --force-max-simd-bitwidth to 256");
	plan->held_mbufs = ring_slots(plan->rx_queues, plan->rx_descriptors) +
	                   ring_slots(plan->tx_queues, plan->tx_descriptors);
	if (profile->tune != NULL)
		profile->tune(request, plan);
	return plan->refusal[0] == '\0';
}
