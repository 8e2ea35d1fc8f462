/* SPDX-License-Identifier: BSD-3-Clause */
#include <netinet/in.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "harness.h"
#include "segmenter.h"

#define PAYLOAD 2501
#define SEGMENT 1000
#define FIRST_SEQUENCE 0xfffffe00U
#define ALL_FLAGS (RTE_TCP_ACK_FLAG | RTE_TCP_PSH_FLAG | RTE_TCP_FIN_FLAG | RTE_TCP_CWR_FLAG)

struct sample {
	uint8_t bytes[PAYLOAD + 256];
	uint32_t length;
	uint32_t l3, l4, payload;
	bool ipv6, tcp;
	struct virtio_net_hdr offloads;
};

static uint8_t
payload_byte(uint32_t position)
{
	return (uint8_t)(position % 251);
}

static void
build(struct sample *sample, bool ipv6, bool tcp, unsigned int tags)
{
	const uint8_t tcp_type = ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;
	const uint8_t protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP;
	uint8_t *bytes = sample->bytes;

	*sample = (struct sample){.ipv6 = ipv6, .tcp = tcp, .l3 = 14 + 4 * tags};
	sample->l4 = sample->l3 + (ipv6 ? 40 : 20);
	sample->payload = sample->l4 + (tcp ? 32 : 8);
	sample->length = sample->payload + PAYLOAD;
	for (unsigned int i = 0; i < tags; i++)
		*(uint16_t *)(bytes + 12 + 4 * i) = htons(RTE_ETHER_TYPE_VLAN);
	*(uint16_t *)(bytes + sample->l3 - 2) =
		htons(ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	memset(bytes + sample->l3, 0x11, sample->payload - sample->l3);
	bytes[sample->l3] = ipv6 ? 0x60 : 0x45;
	bytes[sample->l3 + (ipv6 ? 6 : 9)] = protocol;
	if (tcp)
		*(struct rte_tcp_hdr *)(bytes + sample->l4) =
			(struct rte_tcp_hdr){.sent_seq = htonl(FIRST_SEQUENCE),
		                             .data_off = 8 << 4,
		                             .tcp_flags = ALL_FLAGS};
	for (uint32_t i = 0; i < PAYLOAD; i++)
		bytes[sample->payload + i] = payload_byte(i);
	sample->offloads = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = tcp ? tcp_type : VIRTIO_NET_HDR_GSO_UDP_L4,
		.gso_size = SEGMENT,
		.csum_start = (uint16_t)sample->l4,
		.csum_offset = tcp ? 16 : 6,
	};
}

static void
check_ip(const struct sample *sample, const uint8_t *frame, uint32_t length, uint32_t number)
{
	const struct rte_ipv6_hdr *ip6 = (const void *)(frame + sample->l3);
	const struct rte_ipv4_hdr *ip = (const void *)(frame + sample->l3);

	if (sample->ipv6) {
		CU_ASSERT_EQUAL(ntohs(ip6->payload_len), length - sample->l4);
		CU_ASSERT_EQUAL(rte_ipv6_udptcp_cksum(ip6, frame + sample->l4),
		                sample->tcp ? 0 : 0xffff);
		return;
	}
	CU_ASSERT_EQUAL(ntohs(ip->total_length), length - sample->l3);
	CU_ASSERT_EQUAL(ntohs(ip->packet_id), 0x1111 + number);
	CU_ASSERT_EQUAL(rte_raw_cksum(ip, sizeof(*ip)), 0xffff);
	CU_ASSERT_EQUAL(rte_ipv4_udptcp_cksum(ip, frame + sample->l4), sample->tcp ? 0 : 0xffff);
}

static void
check_segments(struct sample *sample)
{
	static const uint8_t flags[] = {RTE_TCP_ACK_FLAG | RTE_TCP_CWR_FLAG, RTE_TCP_ACK_FLAG,
	                                ALL_FLAGS & ~RTE_TCP_CWR_FLAG};
	struct segmenter segmenter;

	REQUIRE(xdpb_segmenter_start(&segmenter, &sample->offloads, sample->bytes, sample->length));
	for (uint32_t number = 0; number < RTE_DIM(flags); number++) {
		const uint8_t *frame;
		uint32_t length;

		REQUIRE(!xdpb_segmenter_is_empty(&segmenter));
		/* A reader that found no mbuf asks again. */
		xdpb_segmenter_peek(&segmenter, &length);
		frame = xdpb_segmenter_peek(&segmenter, &length);
		REQUIRE(length == sample->payload + (number < 2 ? SEGMENT : PAYLOAD % SEGMENT));
		check_ip(sample, frame, length, number);
		for (uint32_t i = 0; i < length - sample->payload; i++)
			REQUIRE(frame[sample->payload + i] == payload_byte(number * SEGMENT + i));
		if (sample->tcp) {
			const struct rte_tcp_hdr *tcp = (const void *)(frame + sample->l4);

			CU_ASSERT_EQUAL(ntohl(tcp->sent_seq), FIRST_SEQUENCE + number * SEGMENT);
			CU_ASSERT_EQUAL(tcp->tcp_flags, flags[number]);
		} else {
			const struct rte_udp_hdr *udp = (const void *)(frame + sample->l4);

			CU_ASSERT_EQUAL(ntohs(udp->dgram_len), length - sample->l4);
		}
		xdpb_segmenter_advance(&segmenter);
	}
	CU_ASSERT(xdpb_segmenter_is_empty(&segmenter));
}

static void
super_frames_are_cut(void)
{
	struct sample sample;

	for (unsigned int variant = 0; variant < 12; variant++) {
		build(&sample, variant & 1, variant & 2, variant / 4);
		check_segments(&sample);
	}
}

/* Hop-by-hop options, then a route of one segment with `left` still to go. */
static void
add_extensions(struct sample *sample, uint8_t left, uint8_t routing_type)
{
	uint8_t *next_header = sample->bytes + sample->l3 + 6;
	uint8_t extensions[32] = {
		IPPROTO_ROUTING, [8] = *next_header, 2, routing_type, left, [16] = 0x20};
	uint8_t *l4 = sample->bytes + sample->l4;

	memmove(l4 + sizeof(extensions), l4, sample->length - sample->l4);
	memcpy(l4, extensions, sizeof(extensions));
	*next_header = IPPROTO_HOPOPTS;
	sample->length += sizeof(extensions);
	sample->offloads.csum_start += sizeof(extensions);
}

static void
ipv6_extensions_are_repeated(void)
{
	for (unsigned int variant = 0; variant < 4; variant++) {
		struct segmenter plain_cutter, cutter;
		struct sample plain, sample;
		uint32_t plain_length, length;
		uint8_t left = variant / 2;

		build(&plain, true, variant & 1, 0);
		sample = plain;
		add_extensions(&sample, left, 4);
		/* The checksum is that of a packet sent straight to the last segment. */
		if (left != 0)
			memcpy(plain.bytes + plain.l3 + 24, sample.bytes + sample.l4 + 16, 16);
		REQUIRE(xdpb_segmenter_start(&plain_cutter, &plain.offloads, plain.bytes,
		                             plain.length));
		REQUIRE(xdpb_segmenter_start(&cutter, &sample.offloads, sample.bytes,
		                             sample.length));
		for (; !xdpb_segmenter_is_empty(&plain_cutter);
		     xdpb_segmenter_advance(&plain_cutter)) {
			const uint8_t *expected = xdpb_segmenter_peek(&plain_cutter, &plain_length);
			const uint8_t *frame = xdpb_segmenter_peek(&cutter, &length);
			const struct rte_ipv6_hdr *ip6 = (const void *)(frame + sample.l3);

			REQUIRE(length == plain_length + 32);
			CU_ASSERT_EQUAL(ntohs(ip6->payload_len), length - plain.l4);
			CU_ASSERT(memcmp(frame + plain.l4 + 32, expected + plain.l4,
			                 plain_length - plain.l4) == 0);
			xdpb_segmenter_advance(&cutter);
		}
		CU_ASSERT(xdpb_segmenter_is_empty(&cutter));
	}
}

/* Puts the sample's packet inside IPv4, behind that tunnel header. */
static void
wrap(struct sample *sample, uint8_t protocol, const uint8_t *header, uint16_t header_length)
{
	const uint16_t added = sizeof(struct rte_ipv4_hdr) + header_length;
	const uint16_t length = (uint16_t)(sample->length - sample->l3);
	uint8_t *l3 = sample->bytes + sample->l3;

	*(uint16_t *)(l3 + (sample->ipv6 ? 4 : 2)) = htons(sample->ipv6 ? length - 40 : length);
	memmove(l3 + added, l3, length);
	*(uint16_t *)(l3 - 2) = htons(RTE_ETHER_TYPE_IPV4);
	*(struct rte_ipv4_hdr *)l3 = (struct rte_ipv4_hdr){
		.version_ihl = 0x45, .packet_id = 0x1111, .next_proto_id = protocol, .src_addr = 7};
	memcpy(l3 + sizeof(struct rte_ipv4_hdr), header, header_length);
	sample->l3 += added;
	sample->l4 += added;
	sample->payload += added;
	sample->length += added;
	sample->offloads.csum_start += added;
}

static void
check_tunnel(struct sample *sample, bool has_checksum)
{
	struct segmenter segmenter;

	REQUIRE(xdpb_segmenter_start(&segmenter, &sample->offloads, sample->bytes, sample->length));
	for (uint32_t number = 0; !xdpb_segmenter_is_empty(&segmenter); number++) {
		uint32_t length;
		const uint8_t *frame = xdpb_segmenter_peek(&segmenter, &length);
		const struct rte_ipv4_hdr *ip = (const void *)(frame + 14);
		const struct rte_udp_hdr *udp = (const void *)(ip + 1);

		CU_ASSERT_EQUAL(ntohs(ip->total_length), length - 14);
		CU_ASSERT_EQUAL(ntohs(ip->packet_id), 0x1111 + number);
		CU_ASSERT_EQUAL(rte_raw_cksum(ip, sizeof(*ip)), 0xffff);
		if (ip->next_proto_id == IPPROTO_UDP) {
			CU_ASSERT_EQUAL(ntohs(udp->dgram_len), length - 34);
			CU_ASSERT(has_checksum ? rte_ipv4_udptcp_cksum(ip, udp) == 0xffff
			                       : udp->dgram_cksum == 0);
		} else if (has_checksum) {
			CU_ASSERT_EQUAL(rte_raw_cksum(ip + 1, length - 34), 0xffff);
		}
		xdpb_segmenter_advance(&segmenter);
	}
}

static void
super_frames_are_cut_inside_tunnels(void)
{
	static const struct {
		uint8_t protocol;
		uint8_t length;
		bool has_checksum;
		uint8_t header[30];
	} tunnels[] = {
		{IPPROTO_IPIP, 0, false, {0}},
		{IPPROTO_GRE, 4, false, {0}},
		{IPPROTO_GRE, 8, true, {0x80, [4] = 0x12}},
		{IPPROTO_UDP, 30, false, {0x45}},
		{IPPROTO_UDP, 30, true, {[7] = 0x12}},
	};

	for (unsigned int variant = 0; variant < 4 * RTE_DIM(tunnels); variant++) {
		const unsigned int tunnel = variant / 4;
		struct sample sample, copy;

		build(&sample, variant & 1, variant & 2, 0);
		wrap(&sample, tunnels[tunnel].protocol, tunnels[tunnel].header,
		     tunnels[tunnel].length);
		copy = sample;
		check_segments(&sample);
		check_tunnel(&copy, tunnels[tunnel].has_checksum);
	}
}

static void
checksums_are_finished(void)
{
	struct virtio_net_hdr offloads = {.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_offset = 6};
	uint8_t udp[] = {0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7};
	uint8_t sums_to_zero[8] = {0xff, 0xff};
	uint8_t sctp[32] = {0};
	struct segmenter segmenter;

	/* The example of RFC 1071. */
	REQUIRE(xdpb_segmenter_start(&segmenter, &offloads, udp, sizeof(udp)));
	CU_ASSERT_EQUAL(memcmp(udp + 6, "\x22\x0d", 2), 0);
	REQUIRE(xdpb_segmenter_start(&segmenter, &offloads, sums_to_zero, sizeof(sums_to_zero)));
	CU_ASSERT_EQUAL(memcmp(sums_to_zero + 6, "\xff\xff", 2), 0);
	/* The CRC32c of 32 zero bytes, from RFC 3720. */
	offloads.csum_offset = 8;
	REQUIRE(xdpb_segmenter_start(&segmenter, &offloads, sctp, sizeof(sctp)));
	CU_ASSERT_EQUAL(memcmp(sctp + 8, "\xaa\x36\x91\x8a", 4), 0);
}

static bool
is_refused(struct sample *sample)
{
	struct segmenter segmenter;

	return !xdpb_segmenter_start(&segmenter, &sample->offloads, sample->bytes,
	                             sample->length) &&
	       xdpb_segmenter_is_empty(&segmenter);
}

static void
unknown_offloads_are_refused(void)
{
	struct sample sample;

	build(&sample, false, true, 1);
	for (sample.length = 0; sample.length <= sample.payload; sample.length++)
		CU_ASSERT(is_refused(&sample));
	CU_ASSERT_FALSE(is_refused(&sample));

	build(&sample, false, true, 0);
	sample.offloads.gso_size = 0;
	CU_ASSERT(is_refused(&sample));
	sample.offloads.gso_type = VIRTIO_NET_HDR_GSO_NONE;
	sample.offloads.csum_start = (uint16_t)(sample.length - 17);
	CU_ASSERT(is_refused(&sample));

	build(&sample, true, true, 0);
	add_extensions(&sample, 1, 3);
	CU_ASSERT(is_refused(&sample));

	/* A checksum further in, with no IP header before it. */
	build(&sample, true, false, 0);
	sample.offloads.csum_start += 50;
	CU_ASSERT(is_refused(&sample));

	/* Each segment would need a sequence number of its own. */
	build(&sample, false, true, 0);
	wrap(&sample, IPPROTO_GRE, (const uint8_t[8]){0x10}, 8);
	CU_ASSERT(is_refused(&sample));
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(super_frames_are_cut),
		UNIT_TEST(ipv6_extensions_are_repeated),
		UNIT_TEST(super_frames_are_cut_inside_tunnels),
		UNIT_TEST(checksums_are_finished),
		UNIT_TEST(unknown_offloads_are_refused),
	};

	return UNIT_RUN("segmenter", tests);
}
