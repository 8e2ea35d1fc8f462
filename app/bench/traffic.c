/* SPDX-License-Identifier: BSD-3-Clause */
#include "traffic.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

enum {
	/* A branch predictor would learn a shorter sequence by heart. */
	MIN_FRAMES = 8192,
	MIN_MIX_FRAMES = 65536,
	SMALL_FRAME = 64,
	SMALL_IPV6_FRAME = 74,
	MEDIUM_FRAME = 594,
	LARGE_FRAME = 1514,
	HOP_LIMIT = 64,
	FIRST_CLIENT_PORT = 1024,
};

uint32_t
traffic_source(uint32_t flow)
{
	/* Each step can be undone, so no two flows meet. */
	uint32_t mixed = (flow + 1) * UINT32_C(0x9e3779b1);

	return (mixed ^ mixed >> 15) * UINT32_C(0x85ebca6b);
}

static bool
is_ipv6(const struct traffic_plan *plan, uint32_t flow)
{
	return plan->kind == TRAFFIC_IPV6_UDP ||
	       (plan->kind == TRAFFIC_EVEN_MIX && flow % 2 == 0) ||
	       (plan->kind == TRAFFIC_MIXED_SIZES && flow % 4 == 0);
}

static uint8_t
protocol_of(const struct traffic_plan *plan, uint32_t flow)
{
	bool udp =
		plan->kind == TRAFFIC_IPV6_UDP || (plan->kind == TRAFFIC_EVEN_MIX && flow % 4 < 2);

	return udp ? IPPROTO_UDP : IPPROTO_TCP;
}

static uint32_t
frame_length(const struct traffic_plan *plan, uint32_t flow)
{
	uint32_t twelfth = plan->kind == TRAFFIC_MIXED_SIZES ? traffic_source(flow) % 12 : 0;

	if (twelfth < 7)
		return is_ipv6(plan, flow) ? SMALL_IPV6_FRAME : SMALL_FRAME;
	return twelfth < 11 ? MEDIUM_FRAME : LARGE_FRAME;
}

/* These two return the end of the header. */
static void *
write_ipv4(struct rte_ipv4_hdr *ip, uint32_t flow, uint8_t protocol, uint32_t length)
{
	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = htons(length),
		.time_to_live = HOP_LIMIT,
		.next_proto_id = protocol,
		.src_addr = htonl(traffic_source(flow)),
		.dst_addr = inet_addr(TRAFFIC_SERVER_V4),
	};
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	return ip + 1;
}

static void *
write_ipv6(struct rte_ipv6_hdr *ip, uint32_t flow, uint8_t protocol, uint32_t length)
{
	const uint32_t source[] = {htonl(0x20010db8), htonl(traffic_source(flow)), 0, htonl(1)};

	*ip = (struct rte_ipv6_hdr){
		.vtc_flow = htonl(6U << 28),
		.payload_len = htons(length - sizeof(*ip)),
		.proto = protocol,
		.hop_limits = HOP_LIMIT,
	};
	memcpy(&ip->src_addr, source, sizeof(source));
	inet_pton(AF_INET6, TRAFFIC_SERVER_V6, &ip->dst_addr);
	return ip + 1;
}

/* No program of the suite verifies a TCP or UDP checksum, so they need not be right. */
static void
write_frame(uint8_t *frame, const struct traffic_plan *plan, uint32_t flow)
{
	struct rte_ether_hdr *ether = (void *)frame;
	uint32_t length = frame_length(plan, flow) - sizeof(*ether);
	bool ipv6 = is_ipv6(plan, flow);
	uint8_t protocol = protocol_of(plan, flow);
	uint8_t *segment = ipv6 ? write_ipv6((void *)(ether + 1), flow, protocol, length)
	                        : write_ipv4((void *)(ether + 1), flow, protocol, length);
	rte_be16_t port = htons(FIRST_CLIENT_PORT + flow % (UINT16_MAX - FIRST_CLIENT_PORT));

	*ether = (struct rte_ether_hdr){
		.dst_addr = {{2, 0, 0, 0, 0, 2}},
		.src_addr = {{2, 0, 0, 0, 0, 1}},
		.ether_type = htons(ipv6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4),
	};
	if (protocol == IPPROTO_UDP)
		*(struct rte_udp_hdr *)segment = (struct rte_udp_hdr){
			.src_port = port,
			.dst_port = htons(TRAFFIC_PORT),
			.dgram_len = htons((uint8_t *)(ether + 1) + length - segment),
			.dgram_cksum = port,
		};
	else
		*(struct rte_tcp_hdr *)segment = (struct rte_tcp_hdr){
			.src_port = port,
			.dst_port = htons(TRAFFIC_PORT),
			.data_off = sizeof(struct rte_tcp_hdr) / 4 << 4,
			.tcp_flags = RTE_TCP_ACK_FLAG,
			.cksum = port,
		};
}

static uint32_t *
shuffled_flows(uint32_t flows, size_t count)
{
	uint32_t *order = must(calloc(count, sizeof(*order)));
	unsigned short seed[3] = {1, 2, 3};

	for (size_t i = 0; i < count; i++) {
		size_t other = (size_t)nrand48(seed) % (i + 1);

		order[i] = order[other];
		order[other] = i % flows;
	}
	return order;
}

struct packet_list
traffic_make(const struct traffic_plan *plan)
{
	uint32_t least = plan->kind == TRAFFIC_EVEN_MIX ? MIN_MIX_FRAMES : MIN_FRAMES;
	struct packet_list list = {.count = roundup(least, plan->flows)};
	uint32_t *order = shuffled_flows(plan->flows, list.count);
	size_t size = 0;

	list.packets = must(calloc(list.count, sizeof(*list.packets)));
	for (size_t i = 0; i < list.count; i++) {
		list.packets[i].length = frame_length(plan, order[i]);
		size += list.packets[i].length;
	}
	list.bytes = must(calloc(1, size));

	uint8_t *frame = list.bytes;

	for (size_t i = 0; i < list.count; i++) {
		write_frame(frame, plan, order[i]);
		list.packets[i].data = frame;
		frame += list.packets[i].length;
	}
	free(order);
	return list;
}
