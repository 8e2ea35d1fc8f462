/* SPDX-License-Identifier: BSD-3-Clause */
#include "segmenter.h"

#include <netinet/in.h>
#include <netinet/ip6.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_hash_crc.h>
#include <rte_ip.h>
#include <rte_sctp.h>
#include <rte_tcp.h>
#include <rte_udp.h>

enum {
	EXTENSION_UNIT = 8,
	SEGMENT_ROUTING = 4,
};

static uint16_t
read_be16(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* The field holds the pseudo-header's sum. To UDP zero means "none", so it gets the other zero. */
static void
finish_checksum(uint8_t *l4, uint32_t length, uint32_t field)
{
	uint16_t sum = (uint16_t)~rte_raw_cksum(l4, length);

	if (sum == 0 && field == offsetof(struct rte_udp_hdr, dgram_cksum))
		sum = UINT16_MAX;
	memcpy(l4 + field, &sum, sizeof(sum));
}

static void
finish_sctp_checksum(uint8_t *l4, uint32_t length)
{
	struct rte_sctp_hdr *sctp = (struct rte_sctp_hdr *)l4;

	sctp->cksum = 0;
	sctp->cksum = rte_cpu_to_le_32(~rte_hash_crc(l4, length, UINT32_MAX));
}

static bool
finish_frame(const struct virtio_net_hdr *offloads, uint8_t *frame, uint32_t length)
{
	uint32_t start = offloads->csum_start;
	uint32_t field = offloads->csum_offset;
	/* The header does not say which algorithm; only SCTP has its checksum at this offset. */
	bool sctp = field == offsetof(struct rte_sctp_hdr, cksum);

	if (!(offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM))
		return true;
	if (start + field + (sctp ? sizeof(uint32_t) : sizeof(uint16_t)) > length)
		return false;
	if (sctp)
		finish_sctp_checksum(frame + start, length - start);
	else
		finish_checksum(frame + start, length - start, field);
	return true;
}

/* Linux leaves segmentation to the device behind these headers too. */
static bool
skip_ipv6_extensions(struct segmenter *segmenter, const uint8_t *frame, uint32_t limit)
{
	while (segmenter->protocol == IPPROTO_HOPOPTS || segmenter->protocol == IPPROTO_DSTOPTS ||
	       segmenter->protocol == IPPROTO_ROUTING) {
		const struct ip6_rthdr *header = (const struct ip6_rthdr *)(frame + segmenter->l4);

		if (segmenter->l4 + sizeof(*header) > limit)
			return false;
		if (segmenter->protocol == IPPROTO_ROUTING && header->ip6r_segleft != 0) {
			if (header->ip6r_type != SEGMENT_ROUTING || header->ip6r_len < 2)
				return false;
			/* Its list starts with the last segment (RFC 8754). */
			segmenter->destination = segmenter->l4 + EXTENSION_UNIT;
		}
		segmenter->protocol = header->ip6r_nxt;
		segmenter->l4 += (header->ip6r_len + 1) * EXTENSION_UNIT;
	}
	return true;
}

static bool
find_l4(struct segmenter *segmenter, const uint8_t *frame, uint32_t length)
{
	uint32_t limit = RTE_MIN(length, (uint32_t)SEGMENTER_MAX_HEADERS);
	uint32_t l3 = RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN;
	uint32_t ip_length;
	uint16_t type;

	do {
		l3 += RTE_VLAN_HLEN;
		if (l3 + sizeof(struct rte_ipv4_hdr) > limit)
			return false;
		type = read_be16(frame + l3 - sizeof(type));
	} while (type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ);

	segmenter->ipv6 = type == RTE_ETHER_TYPE_IPV6;
	if (segmenter->ipv6) {
		segmenter->protocol = frame[l3 + offsetof(struct ip6_hdr, ip6_nxt)];
		ip_length = sizeof(struct ip6_hdr);
	} else if (type == RTE_ETHER_TYPE_IPV4) {
		const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)(frame + l3);

		segmenter->protocol = ip->next_proto_id;
		ip_length = rte_ipv4_hdr_len(ip);
	} else {
		return false;
	}
	segmenter->l3 = (uint16_t)l3;
	segmenter->l4 = (uint16_t)(l3 + ip_length);
	if (!segmenter->ipv6)
		return ip_length >= sizeof(struct rte_ipv4_hdr);
	segmenter->destination = (uint16_t)(l3 + offsetof(struct ip6_hdr, ip6_dst));
	return skip_ipv6_extensions(segmenter, frame, limit);
}

/* The length of the TCP or UDP header, or 0 if it is not what the offload asks for. */
static uint32_t
l4_header_length(const struct segmenter *segmenter, uint8_t type, const uint8_t *frame,
                 uint32_t length)
{
	const struct rte_tcp_hdr *tcp = (const struct rte_tcp_hdr *)(frame + segmenter->l4);
	uint32_t tcp_length;

	if (type == VIRTIO_NET_HDR_GSO_UDP_L4)
		return segmenter->protocol == IPPROTO_UDP ? sizeof(struct rte_udp_hdr) : 0;
	if (type != (segmenter->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4) ||
	    segmenter->protocol != IPPROTO_TCP || segmenter->l4 + sizeof(*tcp) > length)
		return 0;
	tcp_length = (tcp->data_off >> 4) * 4U;
	return tcp_length >= sizeof(*tcp) ? tcp_length : 0;
}

static bool
start_cutting(struct segmenter *segmenter, const struct virtio_net_hdr *offloads,
              const uint8_t *frame, uint32_t length)
{
	uint8_t type = offloads->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
	uint32_t headers;

	if (offloads->gso_size == 0 || !find_l4(segmenter, frame, length))
		return false;
	/* A checksum further in belongs to a tunnel's inner packet. */
	if ((offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) &&
	    offloads->csum_start != segmenter->l4)
		return false;
	headers = segmenter->l4 + l4_header_length(segmenter, type, frame, length);
	if (headers == segmenter->l4 || headers > SEGMENTER_MAX_HEADERS || headers >= length)
		return false;
	memcpy(segmenter->headers, frame, headers);
	segmenter->header_length = (uint16_t)headers;
	segmenter->segment_size = offloads->gso_size;
	return true;
}

bool
segmenter_start(struct segmenter *segmenter, const struct virtio_net_hdr *offloads, uint8_t *frame,
                uint32_t length)
{
	bool usable;

	segmenter->header_length = 0;
	segmenter->segment_size = length;
	if (offloads->gso_type == VIRTIO_NET_HDR_GSO_NONE)
		usable = finish_frame(offloads, frame, length);
	else
		usable = start_cutting(segmenter, offloads, frame, length);
	segmenter->frame = frame;
	segmenter->length = usable ? length : 0;
	segmenter->offset = segmenter->header_length;
	return usable;
}

/* Returns the sum of the pseudo-header. */
static uint16_t
rewrite_ip(const struct segmenter *segmenter, uint8_t *l3, uint32_t l4_length)
{
	uint32_t number = (segmenter->offset - segmenter->header_length) / segmenter->segment_size;
	struct rte_ipv6_hdr *ip6 = (struct rte_ipv6_hdr *)l3;
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)l3;

	if (segmenter->ipv6) {
		struct rte_ipv6_hdr pseudo = *ip6;

		ip6->payload_len =
			htons((uint16_t)(segmenter->l4 - segmenter->l3 - sizeof(*ip6) + l4_length));
		pseudo.payload_len = htons((uint16_t)l4_length);
		pseudo.proto = segmenter->protocol;
		memcpy(&pseudo.dst_addr, segmenter->headers + segmenter->destination,
		       sizeof(pseudo.dst_addr));
		return rte_ipv6_phdr_cksum(&pseudo, 0);
	}
	ip->total_length = htons((uint16_t)(segmenter->l4 - segmenter->l3 + l4_length));
	ip->packet_id = htons((uint16_t)(ntohs(ip->packet_id) + number));
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	return rte_ipv4_phdr_cksum(ip, 0);
}

static void
rewrite_tcp(const struct segmenter *segmenter, struct rte_tcp_hdr *tcp)
{
	uint32_t sent = segmenter->offset - segmenter->header_length;

	tcp->sent_seq = htonl(ntohl(tcp->sent_seq) + sent);
	if (sent != 0)
		tcp->tcp_flags &= ~RTE_TCP_CWR_FLAG;
	if (segmenter->offset + segmenter->segment_size < segmenter->length)
		tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
}

const uint8_t *
segmenter_peek(struct segmenter *segmenter, uint32_t *length)
{
	uint8_t *segment = segmenter->frame + segmenter->offset - segmenter->header_length;
	uint32_t l4_length;
	uint16_t pseudo_sum;
	uint32_t field;
	uint8_t *l4;

	*length = segmenter->header_length +
	          RTE_MIN(segmenter->segment_size, segmenter->length - segmenter->offset);
	if (segmenter->header_length == 0)
		return segment;

	memcpy(segment, segmenter->headers, segmenter->header_length);
	l4 = segment + segmenter->l4;
	l4_length = *length - segmenter->l4;
	pseudo_sum = rewrite_ip(segmenter, segment + segmenter->l3, l4_length);
	if (segmenter->protocol == IPPROTO_TCP) {
		rewrite_tcp(segmenter, (struct rte_tcp_hdr *)l4);
		field = offsetof(struct rte_tcp_hdr, cksum);
	} else {
		((struct rte_udp_hdr *)l4)->dgram_len = htons((uint16_t)l4_length);
		field = offsetof(struct rte_udp_hdr, dgram_cksum);
	}
	memcpy(l4 + field, &pseudo_sum, sizeof(pseudo_sum));
	finish_checksum(l4, l4_length, field);
	return segment;
}
