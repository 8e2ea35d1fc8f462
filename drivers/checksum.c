/* SPDX-License-Identifier: BSD-3-Clause */
#include "checksum.h"

#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

/* How far into a frame a tunnel's inner packet may start. */
#define MAX_TUNNEL_HEADERS 256

static uint16_t
read_be16(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* Returns whether there was an unfinished checksum. `addresses` is the sum of the two. */
static bool
finish(uint8_t *l4, uint32_t length, uint8_t protocol, uint16_t addresses)
{
	const size_t field = protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum)
	                                             : offsetof(struct rte_udp_hdr, dgram_cksum);
	const uint16_t pseudo_header[] = {addresses, htons(protocol), htons((uint16_t)length)};
	uint16_t sum;

	if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) || length < field + sizeof(sum))
		return false;
	memcpy(&sum, l4 + field, sizeof(sum));
	if (sum != rte_raw_cksum(pseudo_header, sizeof(pseudo_header)))
		return false;
	sum = (uint16_t)~rte_raw_cksum(l4, length);
	/* To UDP, zero means that there is no checksum. */
	if (sum == 0 && protocol == IPPROTO_UDP)
		sum = UINT16_MAX;
	memcpy(l4 + field, &sum, sizeof(sum));
	return true;
}

/* As finish(), if these bytes are an IP packet of exactly that length. */
static bool
finish_packet(uint8_t *ip, uint32_t length)
{
	size_t l4;

	if (ip[0] >> 4 == 4 &&
	    read_be16(ip + offsetof(struct rte_ipv4_hdr, total_length)) == length) {
		const struct rte_ipv4_hdr *header = (const struct rte_ipv4_hdr *)ip;

		l4 = rte_ipv4_hdr_len(header);
		return l4 <= length &&
		       finish(ip + l4, length - l4, header->next_proto_id,
		              rte_raw_cksum(&header->src_addr, 2 * sizeof(header->src_addr)));
	}

	const struct rte_ipv6_hdr *header = (const struct rte_ipv6_hdr *)ip;
	l4 = sizeof(*header);
	if (ip[0] >> 4 != 6 || l4 + ntohs(header->payload_len) != length)
		return false;

	uint8_t protocol = header->proto;
	while ((protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_DSTOPTS) && l4 + 2 <= length) {
		protocol = ip[l4];
		l4 += (size_t)(ip[l4 + 1] + 1) * 8;
	}
	return l4 <= length &&
	       finish(ip + l4, length - l4, protocol,
	              rte_raw_cksum(&header->src_addr, 2 * sizeof(header->src_addr)));
}

/*
 * A frame from this machine has no padding, so each IP packet in it reaches to its end. That finds
 * the header behind VLAN tags and inside any tunnel, whose own checksum Linux has already finished.
 */
void
xdpb_checksum_finish(struct rte_mbuf *mbuf)
{
	uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
	const uint32_t length = mbuf->data_len;

	for (uint32_t l3 = RTE_ETHER_HDR_LEN;
	     l3 <= MAX_TUNNEL_HEADERS && l3 + sizeof(struct rte_ipv4_hdr) <= length; l3 += 2)
		if (finish_packet(frame + l3, length - l3))
			return;
}
