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
	GRE_HAS_CHECKSUM = 0x80,
	GRE_HAS_SEQUENCE = 0x10,
	GRE_CHECKSUM_OFFSET = 4,
	MAX_TUNNEL_HEADERS = 256, /* How far into a frame an inner packet is looked for. */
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
skip_ipv6_extensions(struct ip_layer *layer, const uint8_t *frame, uint32_t limit)
{
	while (layer->protocol == IPPROTO_HOPOPTS || layer->protocol == IPPROTO_DSTOPTS ||
	       layer->protocol == IPPROTO_ROUTING) {
		const struct ip6_rthdr *header = (const struct ip6_rthdr *)(frame + layer->l4);

		if (layer->l4 + sizeof(*header) > limit)
			return false;
		if (layer->protocol == IPPROTO_ROUTING && header->ip6r_segleft != 0) {
			if (header->ip6r_type != SEGMENT_ROUTING || header->ip6r_len < 2)
				return false;
			/* Its list starts with the last segment (RFC 8754). */
			layer->destination = layer->l4 + EXTENSION_UNIT;
		}
		layer->protocol = header->ip6r_nxt;
		layer->l4 += (header->ip6r_len + 1) * EXTENSION_UNIT;
	}
	return true;
}

/* The frame has room for an IPv4 header at `l3`. */
static bool
read_layer(struct ip_layer *layer, const uint8_t *frame, uint32_t limit, uint16_t l3, bool ipv6)
{
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)(frame + l3);

	*layer = (struct ip_layer){.l3 = l3, .ipv6 = ipv6};
	if (!ipv6) {
		layer->protocol = ip->next_proto_id;
		layer->l4 = l3 + rte_ipv4_hdr_len(ip);
		return rte_ipv4_hdr_len(ip) >= sizeof(*ip);
	}
	layer->protocol = frame[l3 + offsetof(struct ip6_hdr, ip6_nxt)];
	layer->l4 = l3 + sizeof(struct ip6_hdr);
	layer->destination = l3 + offsetof(struct ip6_hdr, ip6_dst);
	return skip_ipv6_extensions(layer, frame, limit);
}

static bool
find_outer(struct ip_layer *layer, const uint8_t *frame, uint32_t limit)
{
	uint16_t l3 = RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN;
	uint16_t type;

	do {
		l3 += RTE_VLAN_HLEN;
		if (l3 + sizeof(struct rte_ipv4_hdr) > limit)
			return false;
		type = read_be16(frame + l3 - sizeof(type));
	} while (type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ);

	return (type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6) &&
	       read_layer(layer, frame, limit, l3, type == RTE_ETHER_TYPE_IPV6);
}

/* How long the IP header says that its packet is, or 0 if these bytes are no such header. */
static uint32_t
stated_length(const uint8_t *ip)
{
	if (ip[0] >> 4 == 6)
		return sizeof(struct ip6_hdr) + read_be16(ip + offsetof(struct ip6_hdr, ip6_plen));
	return ip[0] >> 4 == 4 ? read_be16(ip + offsetof(struct rte_ipv4_hdr, total_length)) : 0;
}

/*
 * Linux says only where the inner TCP or UDP header is. Its IP header is the one that ends there
 * and reaches to the end of the frame. What stands before that is the same in every segment.
 */
static bool
find_inner(struct segmenter *segmenter, const uint8_t *frame, uint32_t length, uint32_t l4)
{
	const struct ip_layer *outer = &segmenter->outer;
	const uint8_t protocol = outer->protocol;

	if (l4 <= outer->l4 || l4 > RTE_MIN(length, (uint32_t)SEGMENTER_MAX_HEADERS))
		return false;
	if (protocol == IPPROTO_GRE ? (frame[outer->l4] & GRE_HAS_SEQUENCE) != 0
	                            : protocol != IPPROTO_UDP && protocol != IPPROTO_IPIP &&
	                                      protocol != IPPROTO_IPV6)
		return false;
	for (uint16_t l3 = outer->l4; l3 + sizeof(struct rte_ipv4_hdr) <= l4; l3++)
		if (stated_length(frame + l3) == length - l3 &&
		    read_layer(&segmenter->inner, frame, l4, l3, frame[l3] >> 4 == 6) &&
		    segmenter->inner.l4 == l4)
			return true;
	return false;
}

/* The length of the TCP or UDP header, or 0 if it is not what the offload asks for. */
static uint32_t
l4_header_length(const struct ip_layer *layer, uint8_t type, const uint8_t *frame, uint32_t length)
{
	const struct rte_tcp_hdr *tcp = (const struct rte_tcp_hdr *)(frame + layer->l4);
	uint32_t tcp_length;

	if (type == VIRTIO_NET_HDR_GSO_UDP_L4)
		return layer->protocol == IPPROTO_UDP ? sizeof(struct rte_udp_hdr) : 0;
	if (type != (layer->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4) ||
	    layer->protocol != IPPROTO_TCP || layer->l4 + sizeof(*tcp) > length)
		return 0;
	tcp_length = (tcp->data_off >> 4) * 4U;
	return tcp_length >= sizeof(*tcp) ? tcp_length : 0;
}

static bool
start_cutting(struct segmenter *segmenter, const struct virtio_net_hdr *offloads,
              const uint8_t *frame, uint32_t length)
{
	const struct ip_layer *inner = &segmenter->inner;
	uint8_t type = offloads->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
	uint32_t headers;

	if (offloads->gso_size == 0 ||
	    !find_outer(&segmenter->outer, frame, RTE_MIN(length, (uint32_t)SEGMENTER_MAX_HEADERS)))
		return false;
	segmenter->inner = segmenter->outer;
	/* A checksum further in belongs to a tunnel's inner packet. */
	if ((offloads->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) && offloads->csum_start != inner->l4 &&
	    !find_inner(segmenter, frame, length, offloads->csum_start))
		return false;
	headers = inner->l4 + l4_header_length(inner, type, frame, length);
	if (headers == inner->l4 || headers > SEGMENTER_MAX_HEADERS || headers >= length)
		return false;
	memcpy(segmenter->headers, frame, headers);
	segmenter->header_length = (uint16_t)headers;
	segmenter->segment_size = offloads->gso_size;
	return true;
}

bool
xdpb_segmenter_start(struct segmenter *segmenter, const struct virtio_net_hdr *offloads,
                     uint8_t *frame, uint32_t length)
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
rewrite_ip(const struct segmenter *segmenter, const struct ip_layer *layer, uint8_t *segment,
           uint32_t length)
{
	uint32_t number = (segmenter->offset - segmenter->header_length) / segmenter->segment_size;
	uint32_t l4_length = length - layer->l4;
	struct rte_ipv6_hdr *ip6 = (struct rte_ipv6_hdr *)(segment + layer->l3);
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(segment + layer->l3);

	if (layer->ipv6) {
		struct rte_ipv6_hdr pseudo = *ip6;

		ip6->payload_len =
			htons((uint16_t)(layer->l4 - layer->l3 - sizeof(*ip6) + l4_length));
		pseudo.payload_len = htons((uint16_t)l4_length);
		pseudo.proto = layer->protocol;
		memcpy(&pseudo.dst_addr, segmenter->headers + layer->destination,
		       sizeof(pseudo.dst_addr));
		return rte_ipv6_phdr_cksum(&pseudo, 0);
	}
	ip->total_length = htons((uint16_t)(layer->l4 - layer->l3 + l4_length));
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

static void
rewrite_inner(const struct segmenter *segmenter, uint8_t *segment, uint32_t length)
{
	const struct ip_layer *layer = &segmenter->inner;
	const uint16_t pseudo_sum = rewrite_ip(segmenter, layer, segment, length);
	uint8_t *l4 = segment + layer->l4;
	uint32_t field;

	if (layer->protocol == IPPROTO_TCP) {
		rewrite_tcp(segmenter, (struct rte_tcp_hdr *)l4);
		field = offsetof(struct rte_tcp_hdr, cksum);
	} else {
		((struct rte_udp_hdr *)l4)->dgram_len = htons((uint16_t)(length - layer->l4));
		field = offsetof(struct rte_udp_hdr, dgram_cksum);
	}
	memcpy(l4 + field, &pseudo_sum, sizeof(pseudo_sum));
	finish_checksum(l4, length - layer->l4, field);
}

/* A tunnel that has no checksum gets none. */
static void
rewrite_tunnel(const struct segmenter *segmenter, uint8_t *segment, uint32_t length)
{
	const struct ip_layer *layer = &segmenter->outer;
	const uint16_t pseudo_sum = rewrite_ip(segmenter, layer, segment, length);
	uint8_t *l4 = segment + layer->l4;
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)l4;

	if (layer->protocol == IPPROTO_UDP)
		udp->dgram_len = htons((uint16_t)(length - layer->l4));
	if (layer->protocol == IPPROTO_UDP && udp->dgram_cksum != 0) {
		udp->dgram_cksum = pseudo_sum;
		finish_checksum(l4, length - layer->l4, offsetof(struct rte_udp_hdr, dgram_cksum));
	} else if (layer->protocol == IPPROTO_GRE && (l4[0] & GRE_HAS_CHECKSUM) != 0) {
		memset(l4 + GRE_CHECKSUM_OFFSET, 0, sizeof(uint16_t));
		finish_checksum(l4, length - layer->l4, GRE_CHECKSUM_OFFSET);
	}
}

const uint8_t *
xdpb_segmenter_peek(struct segmenter *segmenter, uint32_t *length)
{
	uint8_t *segment = segmenter->frame + segmenter->offset - segmenter->header_length;

	*length = segmenter->header_length +
	          RTE_MIN(segmenter->segment_size, segmenter->length - segmenter->offset);
	if (segmenter->header_length == 0)
		return segment;

	memcpy(segment, segmenter->headers, segmenter->header_length);
	rewrite_inner(segmenter, segment, *length);
	if (segmenter->inner.l3 != segmenter->outer.l3)
		rewrite_tunnel(segmenter, segment, *length);
	return segment;
}

/* Returns whether the checksum was unfinished. */
static bool
finish_if_partial(const struct ip_layer *layer, uint8_t *frame, uint32_t length)
{
	const uint8_t protocol = layer->protocol;
	const uint32_t field = protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum)
	                                               : offsetof(struct rte_udp_hdr, dgram_cksum);
	const uint8_t *ip = frame + layer->l3;
	const uint16_t pseudo_header[] = {
		layer->ipv6 ? rte_raw_cksum(ip + offsetof(struct rte_ipv6_hdr, src_addr),
	                                    2 * sizeof(struct in6_addr))
			    : rte_raw_cksum(ip + offsetof(struct rte_ipv4_hdr, src_addr),
	                                    2 * sizeof(struct in_addr)),
		htons(protocol), htons((uint16_t)(length - layer->l4))};
	const uint16_t sum = rte_raw_cksum(pseudo_header, sizeof(pseudo_header));

	if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) ||
	    layer->l4 + field + sizeof(sum) > length ||
	    memcmp(frame + layer->l4 + field, &sum, sizeof(sum)) != 0)
		return false;
	finish_checksum(frame + layer->l4, length - layer->l4, field);
	return true;
}

/*
 * A frame from this machine has no padding, so each IP packet in it reaches to its end. That finds
 * the header behind VLAN tags and inside any tunnel, whose own checksum Linux has already finished.
 */
void
xdpb_checksum_finish(uint8_t *frame, uint32_t length)
{
	struct ip_layer layer;

	for (uint16_t l3 = RTE_ETHER_HDR_LEN;
	     l3 <= MAX_TUNNEL_HEADERS && l3 + sizeof(struct rte_ipv4_hdr) <= length; l3 += 2)
		if (stated_length(frame + l3) == length - l3 &&
		    read_layer(&layer, frame, length, l3, frame[l3] >> 4 == 6) &&
		    finish_if_partial(&layer, frame, length))
			return;
}
