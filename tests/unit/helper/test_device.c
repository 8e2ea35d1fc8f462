/* SPDX-License-Identifier: BSD-3-Clause */
/* The MTU and the receive hints. */
#include <rte_ether.h>

#include "fixture.h"

enum {
	INGRESS = 3,
	JUMBO = 4,
};

static int
mtu_of(void *context, uint32_t ifindex)
{
	RTE_SET_USED(context);
	if (ifindex == INGRESS)
		return 1500;
	return ifindex == JUMBO ? 9000 : -ENODEV;
}

static void
check_mtu_measures_the_first_segment_or_the_given_length(void)
{
	static const struct {
		uint32_t ifindex, length;
		int32_t extra;
		int result;
		uint32_t length_after;
	} cases[] = {
		{0, 0, 0, BPF_MTU_CHK_RET_SUCCESS, 1500},
		{0, 0, 1, BPF_MTU_CHK_RET_FRAG_NEEDED, 1500},
		{INGRESS, 1500, 0, BPF_MTU_CHK_RET_SUCCESS, 1500},
		{INGRESS, 1501, 0, BPF_MTU_CHK_RET_FRAG_NEEDED, 1500},
		{INGRESS, 1520, -20, BPF_MTU_CHK_RET_SUCCESS, 1500},
		{JUMBO, 1501, 0, BPF_MTU_CHK_RET_SUCCESS, 9000},
		{99, 7, 0, -ENODEV, 7},
	};
	static const struct xdpb_services services = {.device_mtu = mtu_of};

	begin();
	SET_PACKET({0, 1514, 0}, {0, 1000, 0});
	CU_ASSERT_EQUAL(CALL(check_mtu, 0, test_stack), -ENODEV);
	test_run->ingress_ifindex = INGRESS;
	test_run->services = &services;
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		uint32_t length = cases[i].length;

		CU_ASSERT_EQUAL(CALL(check_mtu, cases[i].ifindex, &length, cases[i].extra),
		                cases[i].result);
		CU_ASSERT_EQUAL(length, cases[i].length_after);
	}
	CU_ASSERT_EQUAL(CALL(check_mtu, 0, test_stack, 0, BPF_MTU_CHK_SEGS), -EINVAL);
}

static void
the_hash_comes_with_its_type(void)
{
	/* The second numbers are those of the kernel's enum xdp_rss_hash_type. */
	static const uint32_t types[][2] = {
		{RTE_PTYPE_UNKNOWN, 0},
		{RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_TCP, 0x19},
		{RTE_PTYPE_L3_IPV4_EXT_UNKNOWN | RTE_PTYPE_L4_FRAG, 0x01},
		{RTE_PTYPE_L3_IPV6_EXT | RTE_PTYPE_L4_UDP, 0x2e},
	};
	uint32_t hash = 1;
	uint32_t type = 1;

	begin();
	CU_ASSERT(CALL(xdp_metadata_rx_hash, &hash, &type) == -ENODATA && hash == 1 && type == 1);
	test_run->mbuf->ol_flags = RTE_MBUF_F_RX_RSS_HASH;
	test_run->mbuf->hash.rss = 0xfeedbeef;
	for (size_t i = 0; i < RTE_DIM(types); i++) {
		test_run->mbuf->packet_type = RTE_PTYPE_L2_ETHER | types[i][0];
		CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_hash, &hash, &type), 0);
		CU_ASSERT(hash == 0xfeedbeef && type == types[i][1]);
	}
}

static void
the_tag_is_the_outermost_that_was_stripped(void)
{
	rte_be16_t protocol = 0;
	uint16_t tci = 0;

	begin();
	test_run->mbuf->vlan_tci = 100;
	test_run->mbuf->vlan_tci_outer = 200;
	test_run->mbuf->ol_flags = RTE_MBUF_F_RX_VLAN;
	CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_vlan_tag, &protocol, &tci), -ENODATA);
	test_run->mbuf->ol_flags |= RTE_MBUF_F_RX_VLAN_STRIPPED;
	CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_vlan_tag, &protocol, &tci), 0);
	CU_ASSERT(protocol == RTE_BE16(RTE_ETHER_TYPE_VLAN) && tci == 100);
	test_run->mbuf->ol_flags |= RTE_MBUF_F_RX_QINQ | RTE_MBUF_F_RX_QINQ_STRIPPED;
	CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_vlan_tag, &protocol, &tci), 0);
	CU_ASSERT(protocol == RTE_BE16(RTE_ETHER_TYPE_QINQ) && tci == 200);
}

static void
the_timestamp_is_the_mbufs_dynamic_field(void)
{
	static const uint64_t stamped = 123456789012;
	uint64_t timestamp = 0;

	begin();
	memcpy(test_run->mbuf->dynfield1, &stamped, sizeof(stamped));
	test_run->mbuf->ol_flags = RTE_MBUF_F_FIRST_FREE;
	CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_timestamp, &timestamp), -ENODATA);
	test_run->timestamp_flag = RTE_MBUF_F_FIRST_FREE;
	test_run->timestamp_offset = offsetof(struct rte_mbuf, dynfield1);
	CU_ASSERT(CALL(xdp_metadata_rx_timestamp, &timestamp) == 0 && timestamp == stamped);
	test_run->mbuf->ol_flags = 0;
	CU_ASSERT_EQUAL(CALL(xdp_metadata_rx_timestamp, &timestamp), -ENODATA);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(check_mtu_measures_the_first_segment_or_the_given_length),
		UNIT_TEST(the_hash_comes_with_its_type),
		UNIT_TEST(the_tag_is_the_outermost_that_was_stripped),
		UNIT_TEST(the_timestamp_is_the_mbufs_dynamic_field),
	};

	return UNIT_RUN("device helpers", tests);
}
