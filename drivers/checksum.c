/* SPDX-License-Identifier: BSD-3-Clause */
#include "checksum.h"

#include <string.h>

#include <rte_net.h>

/* Where the addresses stand in the network header, and how long it says that its packet is. */
struct network {
	const void *addresses;
	size_t addresses_length;
	uint32_t length;
};

static struct network
read_network(const void *header, uint32_t type)
{
	const struct rte_ipv4_hdr *ipv4 = header;
	const struct rte_ipv6_hdr *ipv6 = header;

	if (RTE_ETH_IS_IPV4_HDR(type))
		return (struct network){&ipv4->src_addr, 2 * sizeof(ipv4->src_addr),
		                        rte_be_to_cpu_16(ipv4->total_length)};
	return (struct network){&ipv6->src_addr, 2 * sizeof(ipv6->src_addr),
	                        sizeof(*ipv6) + rte_be_to_cpu_16(ipv6->payload_len)};
}

void
checksum_finish(struct rte_mbuf *mbuf)
{
	const uint32_t layers = RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK;
	struct rte_net_hdr_lens lengths = {0};
	const uint32_t type = rte_net_get_ptype(mbuf, &lengths, layers);
	const bool tcp = (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP;

	if (!tcp && (type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_UDP)
		return;

	uint8_t *l3 = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, lengths.l2_len);
	uint8_t *l4 = l3 + lengths.l3_len;
	const struct network network = read_network(l3, type);
	const size_t field = tcp ? offsetof(struct rte_tcp_hdr, cksum)
	                         : offsetof(struct rte_udp_hdr, dgram_cksum);
	uint16_t sum;

	if (network.length < lengths.l3_len + field + sizeof(sum) ||
	    lengths.l2_len + network.length > mbuf->data_len)
		return;

	const uint16_t length = (uint16_t)(network.length - lengths.l3_len);
	const uint16_t pseudo_header[] = {
		rte_raw_cksum(network.addresses, network.addresses_length),
		rte_cpu_to_be_16(tcp ? IPPROTO_TCP : IPPROTO_UDP),
		rte_cpu_to_be_16(length),
	};
	memcpy(&sum, l4 + field, sizeof(sum));
	if (sum != rte_raw_cksum(pseudo_header, sizeof(pseudo_header)))
		return;
	/* For UDP, zero would mean that there is no checksum. */
	sum = (uint16_t)~rte_raw_cksum(l4, length) ?: UINT16_MAX;
	memcpy(l4 + field, &sum, sizeof(sum));
}
