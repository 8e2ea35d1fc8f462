/* SPDX-License-Identifier: BSD-3-Clause */
/* The devices are described as DPDK 22.11's drivers describe them, and judged by their rules. */
#include <string.h>

#include "harness.h"
#include "profile.h"

#define FAST_FREE RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE
#define MULTI_SEGS RTE_ETH_TX_OFFLOAD_MULTI_SEGS
#define INTEL_RSS                                                                         \
	(RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER | RTE_ETH_RSS_FRAG_IPV6 | \
	 RTE_ETH_RSS_NONFRAG_IPV6_OTHER | RTE_ETH_RSS_NONFRAG_IPV4_TCP |                  \
	 RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV6_TCP |                    \
	 RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_L2_PAYLOAD)

static struct rte_eth_dev_info
plain_device(const char *driver)
{
	return (struct rte_eth_dev_info){
		.driver_name = driver,
		.min_mtu = RTE_ETHER_MIN_MTU,
		.max_mtu = UINT16_MAX,
		.max_rx_pktlen = UINT32_MAX,
		.max_rx_queues = 64,
		.max_tx_queues = 64,
		.rx_desc_lim = {.nb_max = UINT16_MAX, .nb_align = 1},
		.tx_desc_lim = {.nb_max = UINT16_MAX, .nb_align = 1},
	};
}

static struct rte_eth_dev_info
nic(const char *driver)
{
	struct rte_eth_dev_info device = plain_device(driver);

	device.rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH |
	                         RTE_ETH_RX_OFFLOAD_VLAN | RTE_ETH_RX_OFFLOAD_CHECKSUM;
	device.tx_offload_capa = FAST_FREE | MULTI_SEGS | RTE_ETH_TX_OFFLOAD_TCP_TSO;
	device.default_rxportconf.ring_size = 256;
	device.default_txportconf.ring_size = 256;
	return device;
}

static struct rte_eth_dev_info
intel(const char *driver)
{
	struct rte_eth_dev_info device = nic(driver);

	device.max_mtu = 9702;
	device.max_rx_pktlen = 9728;
	device.hash_key_size = 52;
	device.flow_type_rss_offloads = INTEL_RSS;
	device.rx_desc_lim =
		(struct rte_eth_desc_lim){.nb_max = 4096, .nb_min = 64, .nb_align = 32};
	device.tx_desc_lim = device.rx_desc_lim;
	return device;
}

static struct rte_eth_dev_info
mlx5(void)
{
	struct rte_eth_dev_info device = nic("mlx5_pci");

	device.hash_key_size = 40;
	device.flow_type_rss_offloads = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;
	device.rx_offload_capa |= RTE_ETH_RX_OFFLOAD_TIMESTAMP | RTE_ETH_RX_OFFLOAD_TCP_LRO;
	return device;
}

static const struct port_request usual = {
	.rx_queues = 4,
	.tx_queues = 4,
	.burst = 32,
	.mtu = RTE_ETHER_MTU,
	.data_room = RTE_MBUF_DEFAULT_BUF_SIZE,
	.simd_bits = 256,
	.plain_tx = true,
};

/* The plan, which must pass the checks of rte_eth_dev_configure() and of queue set-up. */
static struct port_plan
accepted(struct rte_eth_dev_info device, struct port_request request)
{
	struct port_plan plan;
	const struct rte_eth_rss_conf *rss = &plan.conf.rx_adv_conf.rss_conf;

	REQUIRE(xdpb_port_plan(&device, &request, &plan));
	CU_ASSERT_EQUAL(plan.conf.rxmode.offloads & ~device.rx_offload_capa, 0);
	CU_ASSERT_EQUAL(plan.conf.txmode.offloads & ~device.tx_offload_capa, 0);
	CU_ASSERT_EQUAL(rss->rss_hf & ~device.flow_type_rss_offloads, 0);
	CU_ASSERT(rss->rss_key == NULL || rss->rss_key_len == device.hash_key_size);
	CU_ASSERT(plan.tx_queues <= device.max_tx_queues);
	CU_ASSERT(plan.rx_descriptors >= device.rx_desc_lim.nb_min);
	CU_ASSERT(plan.rx_descriptors <= device.rx_desc_lim.nb_max);
	CU_ASSERT_EQUAL(plan.rx_descriptors % device.rx_desc_lim.nb_align, 0);
	CU_ASSERT(plan.tx_descriptors >= device.tx_desc_lim.nb_min);
	CU_ASSERT(plan.tx_descriptors <= device.tx_desc_lim.nb_max);
	CU_ASSERT_EQUAL(plan.tx_descriptors % device.tx_desc_lim.nb_align, 0);
	/* Programs must see the tags. */
	CU_ASSERT_EQUAL(plan.conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN, 0);
	return plan;
}

static bool
warns(struct port_plan plan, const char *cure)
{
	return plan.warning_count == 1 && strstr(plan.warnings[0], cure) != NULL;
}

static bool
refuses(struct rte_eth_dev_info device, struct port_request request, const char *cure)
{
	struct port_plan plan;

	return !xdpb_port_plan(&device, &request, &plan) && strstr(plan.refusal, cure) != NULL;
}

static bool
intel_takes_thresholds(const struct port_plan *plan)
{
	unsigned int report = plan->tx_conf.tx_rs_thresh;
	unsigned int reclaim = plan->tx_conf.tx_free_thresh;
	unsigned int ring = plan->tx_descriptors;

	return report + reclaim <= ring && report < ring - 2 && reclaim < ring - 3 &&
	       report <= reclaim && ring % report == 0;
}

static bool
intel_is_vectored(const struct port_plan *plan)
{
	unsigned int refill = plan->rx_conf.rx_free_thresh;

	return rte_is_power_of_2(plan->rx_descriptors) && refill >= 32 &&
	       refill < plan->rx_descriptors && plan->rx_descriptors % refill == 0 &&
	       (plan->conf.txmode.offloads & ~FAST_FREE) == 0 && plan->tx_conf.tx_rs_thresh >= 32 &&
	       plan->tx_conf.tx_rs_thresh <= 64 && plan->rx_burst % 8 == 0;
}

static void
intel_defaults_are_vectored(void)
{
	static const char *const drivers[] = {"net_i40e", "net_iavf"};

	for (size_t i = 0; i < RTE_DIM(drivers); i++) {
		struct port_plan plan = accepted(intel(drivers[i]), usual);

		CU_ASSERT_STRING_EQUAL(plan.profile, drivers[i] + strlen("net_"));
		CU_ASSERT(intel_takes_thresholds(&plan) && intel_is_vectored(&plan));
		CU_ASSERT_EQUAL(plan.warning_count, 0);
		CU_ASSERT_EQUAL(plan.conf.txmode.offloads, FAST_FREE);
		CU_ASSERT_EQUAL(plan.conf.rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
		CU_ASSERT_EQUAL(plan.held_mbufs, 4 * (2048 + 1024));
		CU_ASSERT(plan.plain_rx);
	}
}

static void
intel_warns_whenever_a_ring_costs_the_vector_path(void)
{
	for (uint16_t size = 1; size < 5000; size++) {
		struct port_request request = usual;
		struct port_plan plan;

		request.rx_descriptors = size;
		request.tx_descriptors = size;
		plan = accepted(intel("net_i40e"), request);
		CU_ASSERT(intel_takes_thresholds(&plan));
		CU_ASSERT_EQUAL(plan.warning_count == 0,
		                intel_is_vectored(&plan) && plan.rx_descriptors == size);
	}
}

static void
intel_names_the_cure(void)
{
	struct port_request request = usual;

	request.rx_descriptors = 1536;
	CU_ASSERT(warns(accepted(intel("net_i40e"), request), "`rx_descriptors` 2048"));
	request = usual;
	request.burst = 64;
	CU_ASSERT(warns(accepted(intel("net_i40e"), request), "`burst` 32"));
	request = usual;
	request.simd_bits = 64;
	CU_ASSERT(warns(accepted(intel("net_i40e"), request), "--force-max-simd-bitwidth"));
	request = usual;
	request.rx_timestamps = true;
	CU_ASSERT(warns(accepted(intel("net_i40e"), request), "`XDPB_DEVICE_RX_TIMESTAMPS`"));
}

static void
small_bursts_still_receive(void)
{
	struct port_request request = usual;

	request.burst = 1;
	CU_ASSERT_EQUAL(accepted(intel("net_i40e"), request).rx_burst, 8);
	CU_ASSERT_EQUAL(accepted(mlx5(), request).rx_burst, 4);
	CU_ASSERT_EQUAL(accepted(nic("net_ixgbe"), request).rx_burst, 8);
	CU_ASSERT_EQUAL(accepted(plain_device("net_null"), request).rx_burst, 1);
}

static void
jumbo_frames_keep_the_fast_path_in_large_mbufs(void)
{
	struct port_request request = usual;
	struct port_plan plan;

	request.mtu = 9000;
	request.data_room = (uint16_t)xdpb_port_data_room(request.mtu);
	/* The driver's own test for scattering. */
	CU_ASSERT(RTE_ALIGN_FLOOR(request.data_room - RTE_PKTMBUF_HEADROOM, 128) >= 9000 + 26);
	plan = accepted(intel("net_i40e"), request);
	CU_ASSERT(intel_is_vectored(&plan) && plan.plain_rx && plan.warning_count == 0);

	request.data_room = RTE_MBUF_DEFAULT_BUF_SIZE;
	request.chained_tx = true;
	plan = accepted(intel("net_i40e"), request);
	CU_ASSERT(plan.chained_rx && !plan.plain_rx && warns(plan, "`mbuf_size` 9216"));
	CU_ASSERT_EQUAL(plan.conf.txmode.offloads, MULTI_SEGS);
	plan = accepted(mlx5(), request);
	CU_ASSERT(plan.conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER);
	CU_ASSERT(warns(plan, "`mbuf_size` 9216"));
	CU_ASSERT(refuses(plain_device("net_pcap"), request, "`mbuf_size` 9216"));
}

static void
fast_free_needs_a_promise(void)
{
	struct port_request request = usual;

	request.plain_tx = false;
	CU_ASSERT_EQUAL(accepted(intel("net_i40e"), request).conf.txmode.offloads, 0);
	CU_ASSERT_EQUAL(accepted(mlx5(), request).conf.txmode.offloads, 0);
	CU_ASSERT_FALSE(accepted(nic("net_unheard_of"), usual).plain_rx);
	CU_ASSERT_FALSE(accepted(plain_device("net_pcap"), usual).plain_rx);
}

static void
mlx5_defaults_are_vectored(void)
{
	struct rte_eth_dev_info device = mlx5();
	struct port_request request = usual;
	struct port_plan plan = accepted(device, request);

	CU_ASSERT_STRING_EQUAL(plan.profile, "mlx5");
	CU_ASSERT_EQUAL(plan.conf.rxmode.offloads, RTE_ETH_RX_OFFLOAD_RSS_HASH);
	CU_ASSERT(plan.needs_set_mtu);
	CU_ASSERT(plan.plain_rx && plan.warning_count == 0);

	device.driver_name = "mlx5_auxiliary";
	request.rx_queues = 1;
	request.rx_descriptors = 3000;
	plan = accepted(device, request);
	CU_ASSERT_EQUAL(plan.rx_descriptors, 4096);
	CU_ASSERT_EQUAL(plan.held_mbufs, 4096 + 4 * 2048);
	/* Without RSS this driver gives no hash. */
	CU_ASSERT_EQUAL(plan.conf.rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
}

static void
mlx5_heeds_device_arguments(void)
{
	struct port_request request = usual;
	struct port_plan plan;

	request.devargs = "dv_flow_en=1,rx_vec_en=0";
	CU_ASSERT(warns(accepted(mlx5(), request), "rx_vec_en=0"));
	request.devargs = "txq_inline_min=18";
	CU_ASSERT(warns(accepted(mlx5(), request), "txq_inline_min=18"));
	request.devargs = "mprq_en=1,rx_vec_en=1";
	plan = accepted(mlx5(), request);
	CU_ASSERT(plan.plain_rx && plan.warning_count == 0);
	request.devargs = "mprq_en=1,rxqs_min_mprq=4,rxq_cqe_comp_en=0";
	plan = accepted(mlx5(), request);
	CU_ASSERT(!plan.plain_rx && plan.conf.txmode.offloads == 0 && warns(plan, "mprq_en"));
	request = usual;
	request.rx_timestamps = true;
	CU_ASSERT(warns(accepted(mlx5(), request), "compression"));
}

static void
mlx5_never_runs_without_a_right_hash(void)
{
	static const struct {
		const char *devargs;
		const char *refusal;
	} cases[] = {
		{"rxq_cqe_comp_en=0", NULL},
		{"rxq_cqe_comp_en=1", NULL},
		{"rxq_cqe_comp_en=2", "rxq_cqe_comp_en=2 gives"},
		{"rxq_cqe_comp_en=3", "rxq_cqe_comp_en=3 gives"},
		{"rxq_cqe_comp_en=4", "rxq_cqe_comp_en=4 gives"},
		{"rx_vec_en=0,rxq_cqe_comp_en=0x4", "rxq_cqe_comp_en=4 gives"},
		/* From DPDK 23.03, 8 adds a layout to the format. */
		{"rxq_cqe_comp_en=9", NULL},
		{"rxq_cqe_comp_en=12", "rxq_cqe_comp_en=12 gives"},
		{"rxq_cqe_comp_en=1,rxq_cqe_comp_en=4", "rxq_cqe_comp_en=4 gives"},
		{"rxq_cqe_comp_en=4,rxq_cqe_comp_en=1", NULL},
		{"representor=[0,1],rxq_cqe_comp_en=4", "rxq_cqe_comp_en=4 gives"},
		{"mprq_en=1,rxqs_min_mprq=4", "add rxq_cqe_comp_en=0"},
		{"mprq_en=1,rxqs_min_mprq=4,rxq_cqe_comp_en=0", NULL},
		{"mprq_en=1,rxqs_min_mprq=5", NULL},
		{"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,0,1,2,3,4,5,6,7",
	         "cannot be read"},
	};
	struct port_request request = usual;

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		request.devargs = cases[i].devargs;
		if (cases[i].refusal != NULL) {
			CU_ASSERT(refuses(mlx5(), request, cases[i].refusal));
		} else {
			CU_ASSERT(accepted(mlx5(), request).conf.rx_adv_conf.rss_conf.rss_hf != 0);
		}
	}
	/* With timestamps, the driver compresses nothing. */
	request.devargs = "rxq_cqe_comp_en=4";
	request.rx_timestamps = true;
	CU_ASSERT(warns(accepted(mlx5(), request), "compression off"));
}

static void
every_ring_that_a_driver_fills_is_counted(void)
{
	struct port_request request = usual;

	request.rx_descriptors = 2048;
	request.tx_descriptors = 512;
	CU_ASSERT_EQUAL(accepted(nic("net_vmxnet3"), request).held_mbufs, 4 * (2 * 2048 + 512));
	CU_ASSERT_EQUAL(accepted(nic("net_failsafe"), request).held_mbufs, 2 * 4 * (2048 + 512));
	CU_ASSERT_EQUAL(accepted(nic("net_netvsc"), request).held_mbufs, 2 * 4 * (2048 + 512));
	CU_ASSERT_EQUAL(accepted(nic("net_bnxt"), request).held_mbufs, 4 * (2048 + 512));
	request.mtu = 9000;
	CU_ASSERT_EQUAL(accepted(nic("net_bnxt"), request).held_mbufs, 4 * (5 * 2048 + 512));
	request.rx_descriptors = 2049;
	request.tx_descriptors = 513;
	CU_ASSERT_EQUAL(accepted(nic("net_mlx4"), request).held_mbufs, 4 * (4096 + 1024));
}

static void
queues_that_a_driver_only_reports_are_not_used(void)
{
	struct rte_eth_dev_info device = intel("net_iavf");
	struct port_request request = usual;

	device.max_rx_queues = device.max_tx_queues = 256;
	/* One for each worker, which the user did not ask for. */
	request.tx_queues = 24;
	request.rx_queues = 16;
	CU_ASSERT_EQUAL(accepted(device, request).tx_queues, 16);
	request.rx_queues = 17;
	CU_ASSERT(refuses(device, request, "lower `rx_queues` to 16"));
	CU_ASSERT_EQUAL(accepted(intel("net_i40e"), request).tx_queues, 24);

	device = nic("net_e1000_em");
	device.max_rx_queues = device.max_tx_queues = 2;
	request.rx_queues = 1;
	CU_ASSERT_EQUAL(accepted(device, request).tx_queues, 1);
	request.rx_queues = 2;
	CU_ASSERT(refuses(device, request, "lower `rx_queues` to 1"));
}

static void
symmetric_keys_have_the_devices_size(void)
{
	const struct rte_eth_dev_info devices[] = {intel("net_i40e"), mlx5()};
	struct port_request request = usual;

	request.rss_symmetric = true;
	for (size_t i = 0; i < RTE_DIM(devices); i++) {
		struct rte_eth_rss_conf rss =
			accepted(devices[i], request).conf.rx_adv_conf.rss_conf;

		REQUIRE(rss.rss_key != NULL);
		CU_ASSERT_EQUAL(memcmp(rss.rss_key, rss.rss_key + 2, rss.rss_key_len - 2), 0);
	}

	struct rte_eth_dev_info keyless = mlx5();
	keyless.hash_key_size = 0;
	CU_ASSERT(warns(accepted(keyless, request), "`XDPB_DEVICE_RSS_SYMMETRIC`"));
	CU_ASSERT(
		warns(accepted(plain_device("net_pcap"), request), "`XDPB_DEVICE_RSS_SYMMETRIC`"));
}

static void
limits_are_respected(void)
{
	struct port_request request = usual;

	request.tx_queues = 100;
	CU_ASSERT_EQUAL(accepted(intel("net_i40e"), request).tx_queues, 64);
	request.rx_queues = 100;
	CU_ASSERT(refuses(intel("net_i40e"), request, "`rx_queues`"));
	request = usual;
	request.mtu = 9703;
	CU_ASSERT(refuses(intel("net_i40e"), request, "to 9702"));

	struct rte_eth_dev_info device = plain_device("net_af_packet");
	device.max_rx_pktlen = 1518;
	request.mtu = 1501;
	CU_ASSERT(refuses(device, request, "to 1500"));
}

static void
some_drivers_get_their_queues_in_pairs(void)
{
	static const char *const drivers[] = {"net_af_xdp", "net_mana",   "net_ring",
	                                      "net_tap",    "net_virtio", "net_virtio_user"};
	struct port_request request = usual;

	for (size_t i = 0; i < RTE_DIM(drivers); i++)
		for (request.tx_queues = 1; request.tx_queues < 8; request.tx_queues++)
			CU_ASSERT_EQUAL(accepted(plain_device(drivers[i]), request).tx_queues,
			                request.rx_queues);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(intel_defaults_are_vectored),
		UNIT_TEST(intel_warns_whenever_a_ring_costs_the_vector_path),
		UNIT_TEST(intel_names_the_cure),
		UNIT_TEST(small_bursts_still_receive),
		UNIT_TEST(jumbo_frames_keep_the_fast_path_in_large_mbufs),
		UNIT_TEST(fast_free_needs_a_promise),
		UNIT_TEST(mlx5_defaults_are_vectored),
		UNIT_TEST(mlx5_heeds_device_arguments),
		UNIT_TEST(mlx5_never_runs_without_a_right_hash),
		UNIT_TEST(every_ring_that_a_driver_fills_is_counted),
		UNIT_TEST(queues_that_a_driver_only_reports_are_not_used),
		UNIT_TEST(symmetric_keys_have_the_devices_size),
		UNIT_TEST(limits_are_respected),
		UNIT_TEST(some_drivers_get_their_queues_in_pairs),
	};

	return UNIT_RUN("profile", tests);
}
