/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device knows: its MTU, and the hints that it left in the mbuf. */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_mbuf.h>
#include <rte_mbuf_dyn.h>

/* The bits of the kernel's enum xdp_rss_hash_type, which programs get from its BTF. */
enum {
	RSS_L3_IPV4 = 1 << 0,
	RSS_L3_IPV6 = 1 << 1,
	RSS_L3_DYNHDR = 1 << 2,
	RSS_L4 = 1 << 3,
	RSS_L4_TCP = 1 << 4,
	RSS_L4_UDP = 1 << 5,
	RSS_L4_SCTP = 1 << 6,
};

static const struct {
	uint32_t mask;
	uint32_t packet_type;
	uint32_t hash_type;
} hash_types[] = {
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV4, RSS_L3_IPV4},
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV4_EXT, RSS_L3_IPV4 | RSS_L3_DYNHDR},
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV4_EXT_UNKNOWN, RSS_L3_IPV4},
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV6, RSS_L3_IPV6},
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV6_EXT, RSS_L3_IPV6 | RSS_L3_DYNHDR},
	{RTE_PTYPE_L3_MASK, RTE_PTYPE_L3_IPV6_EXT_UNKNOWN, RSS_L3_IPV6},
	{RTE_PTYPE_L4_MASK, RTE_PTYPE_L4_TCP, RSS_L4 | RSS_L4_TCP},
	{RTE_PTYPE_L4_MASK, RTE_PTYPE_L4_UDP, RSS_L4 | RSS_L4_UDP},
	{RTE_PTYPE_L4_MASK, RTE_PTYPE_L4_SCTP, RSS_L4 | RSS_L4_SCTP},
};

HELPER(check_mtu, ifindex_arg, mtu_len, len_diff, flags)
{
	uint32_t ifindex =
		(uint32_t)ifindex_arg != 0 ? (uint32_t)ifindex_arg : run->ingress_ifindex;
	uint32_t length;

	if (flags != 0)
		return from_signed(-EINVAL);

	const struct xdpb_services *services = run->services;
	int mtu = services->device_mtu != NULL ? services->device_mtu(services->context, ifindex)
	                                       : -ENODEV;

	if (mtu < 0)
		return from_signed(mtu);
	memcpy(&length, as_pointer(mtu_len), sizeof(length));
	memcpy(as_pointer(mtu_len), &mtu, sizeof(mtu));
	length = length != 0 ? length + RTE_ETHER_HDR_LEN : run->mbuf->data_len;
	if ((int32_t)(length + (uint32_t)len_diff) > (int64_t)mtu + RTE_ETHER_HDR_LEN)
		return BPF_MTU_CHK_RET_FRAG_NEEDED;
	return BPF_MTU_CHK_RET_SUCCESS;
}

HELPER(rx_hash, hash, type_out)
{
	const struct rte_mbuf *mbuf = run->mbuf;
	uint32_t type = 0;

	if ((mbuf->ol_flags & RTE_MBUF_F_RX_RSS_HASH) == 0)
		return from_signed(-ENODATA);
	for (size_t i = 0; i < RTE_DIM(hash_types); i++) {
		if ((mbuf->packet_type & hash_types[i].mask) == hash_types[i].packet_type)
			type |= hash_types[i].hash_type;
	}
	memcpy(as_pointer(hash), &mbuf->hash.rss, sizeof(mbuf->hash.rss));
	memcpy(as_pointer(type_out), &type, sizeof(type));
	return 0;
}

void
xdpb_run_find_timestamps(struct xdpb_run *run)
{
	int offset = rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL);
	int bit = rte_mbuf_dynflag_lookup(RTE_MBUF_DYNFLAG_RX_TIMESTAMP_NAME, NULL);

	if (offset >= 0 && bit >= 0) {
		run->timestamp_offset = offset;
		run->timestamp_flag = UINT64_C(1) << bit;
	}
}

HELPER(rx_timestamp, timestamp)
{
	if ((run->mbuf->ol_flags & run->timestamp_flag) == 0)
		return from_signed(-ENODATA);
	memcpy(as_pointer(timestamp), (const uint8_t *)run->mbuf + run->timestamp_offset,
	       sizeof(rte_mbuf_timestamp_t));
	return 0;
}

/* As in the kernel, the hint is the outermost tag that the device took out of the frame. */
HELPER(rx_vlan_tag, protocol_out, tci_out)
{
	const struct rte_mbuf *mbuf = run->mbuf;
	bool outer = (mbuf->ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED) != 0;
	rte_be16_t protocol = rte_cpu_to_be_16(outer ? RTE_ETHER_TYPE_QINQ : RTE_ETHER_TYPE_VLAN);
	uint16_t tci = outer ? mbuf->vlan_tci_outer : mbuf->vlan_tci;

	if (!outer && (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) == 0)
		return from_signed(-ENODATA);
	memcpy(as_pointer(protocol_out), &protocol, sizeof(protocol));
	memcpy(as_pointer(tci_out), &tci, sizeof(tci));
	return 0;
}

const struct xdpb_helper xdpb_device_helpers[] = {
	{
		.name = "bpf_check_mtu",
		.fn = check_mtu,
		.args = {ARG(CONTEXT), ARG(NUMBER), ARG_FIXED(4, XDPB_ARG_WRITTEN), ARG(NUMBER),
                         ARG(NUMBER)},
		.result = RETURNS_UP_TO(BPF_MTU_CHK_RET_FRAG_NEEDED),
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_xdp_metadata_rx_hash",
		.fn = rx_hash,
		.args = {ARG(CONTEXT), ARG_FIXED(4, XDPB_ARG_WRITTEN),
                         ARG_FIXED(4, XDPB_ARG_WRITTEN)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_xdp_metadata_rx_timestamp",
		.fn = rx_timestamp,
		.args = {ARG(CONTEXT), ARG_FIXED(8, XDPB_ARG_WRITTEN)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_USES_PACKET,
	},
	{
		.name = "bpf_xdp_metadata_rx_vlan_tag",
		.fn = rx_vlan_tag,
		.args = {ARG(CONTEXT), ARG_FIXED(2, XDPB_ARG_WRITTEN),
                         ARG_FIXED(2, XDPB_ARG_WRITTEN)},
		.result = RETURNS_STATUS,
		.flags = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_USES_PACKET,
	},
	{0},
};
