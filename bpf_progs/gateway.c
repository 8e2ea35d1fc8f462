/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A gateway that publishes private servers, over IPv4 and IPv6. A packet for a service gets its
 * server's address and port, and goes to that server's next hop. A reply gets the service's address
 * and port back, and goes to the uplink if it belongs to a session. A session keeps its server when
 * the service moves, and a TCP reset from the client ends it.
 *
 * What the host must deal with passes: other destinations and protocols, tagged frames, options,
 * fragments, and packets that are too long or at the end of their hop limit.
 *
 * `root` runs the first program in `chain`, so that another can take over under traffic. IPv4
 * addresses are written as ::ffff:a.b.c.d, except in `denied_v4`.
 */
#include "gateway.h"

#include <linux/tcp.h>
#include <linux/udp.h>

#include "packet.h"
#include "traffic.h"

#define CHAIN_LENGTH 3
#define MAX_DENIED 65536
#define MAX_SERVICES 4096
#ifndef MAX_SESSIONS
#define MAX_SESSIONS 1048576
#endif

struct prefix_v4 {
	__u32 prefixlen;
	__be32 addr;
};

struct prefix_v6 {
	__u32 prefixlen;
	struct in6_addr addr;
};

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, CHAIN_LENGTH);
	__type(key, __u32);
	__type(value, __u32);
} chain SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_DENIED);
	__type(key, struct prefix_v4);
	__type(value, __u8);
} denied_v4 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_DENIED);
	__type(key, struct prefix_v6);
	__type(value, __u8);
} denied_v6 SEC(".maps");

/* From a public endpoint to its server. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SERVICES);
	__type(key, struct endpoint);
	__type(value, struct server);
} services SEC(".maps");

/* From a server to its public endpoint. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SERVICES);
	__type(key, struct endpoint);
	__type(value, struct endpoint);
} servers SEC(".maps");

/* The key is the flow as the client sends it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SESSIONS);
	__type(key, struct flow);
	__type(value, struct session);
} sessions SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_NEXT_HOPS);
	__type(key, __u32);
	__type(value, struct next_hop);
} next_hops SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, COUNTERS);
	__type(key, enum counter);
	__type(value, struct traffic);
} counters SEC(".maps");

/* One of each pair of pointers is NULL. */
struct headers {
	struct ethhdr *eth;
	struct iphdr *ipv4;
	struct ipv6hdr *ipv6;
	struct tcphdr *tcp;
	struct udphdr *udp;
	struct flow flow;
	__u32 ip_length;
	__u8 hop_limit;
};

enum reading {
	READ_OK,
	READ_FOR_HOST,
	READ_MALFORMED,
};

static __always_inline int
finish(const struct xdp_md *ctx, enum counter counter, int verdict)
{
	count_traffic(&counters, counter, ctx);
	return verdict;
}

static __always_inline enum reading
read_ipv4(const struct xdp_md *ctx, struct cursor *cursor, struct headers *headers)
{
	struct iphdr *ip = cursor_take(cursor, sizeof(*ip));

	if (!ip || ip->version != 4 || ip->ihl < 5)
		return READ_MALFORMED;
	count_traffic(&counters, COUNT_IPV4, ctx);
	if (ip->ihl > 5 || ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET))
		return READ_FOR_HOST;
	address_from_ipv4(&headers->flow.source, ip->saddr);
	address_from_ipv4(&headers->flow.destination, ip->daddr);
	headers->flow.protocol = ip->protocol;
	headers->ip_length = bpf_ntohs(ip->tot_len);
	headers->hop_limit = ip->ttl;
	headers->ipv4 = ip;
	return READ_OK;
}

static __always_inline enum reading
read_ipv6(const struct xdp_md *ctx, struct cursor *cursor, struct headers *headers)
{
	struct ipv6hdr *ip = cursor_take(cursor, sizeof(*ip));

	/* The IPv6 form of an IPv4 address would reach an IPv4 client's session. */
	if (!ip || ip->version != 6 || address_is_ipv4(&ip->saddr) || address_is_ipv4(&ip->daddr))
		return READ_MALFORMED;
	count_traffic(&counters, COUNT_IPV6, ctx);
	headers->flow.source = ip->saddr;
	headers->flow.destination = ip->daddr;
	headers->flow.protocol = ip->nexthdr;
	headers->ip_length = bpf_ntohs(ip->payload_len) + sizeof(*ip);
	headers->hop_limit = ip->hop_limit;
	headers->ipv6 = ip;
	return READ_OK;
}

static __always_inline enum reading
read_ports(const struct xdp_md *ctx, struct cursor *cursor, struct headers *headers)
{
	struct flow *flow = &headers->flow;

	if (flow->protocol == IPPROTO_TCP) {
		headers->tcp = cursor_take(cursor, sizeof(*headers->tcp));
		if (!headers->tcp)
			return READ_MALFORMED;
		flow->source_port = headers->tcp->source;
		flow->destination_port = headers->tcp->dest;
		count_traffic(&counters, COUNT_TCP, ctx);
		return READ_OK;
	}
	if (flow->protocol == IPPROTO_UDP) {
		headers->udp = cursor_take(cursor, sizeof(*headers->udp));
		if (!headers->udp)
			return READ_MALFORMED;
		flow->source_port = headers->udp->source;
		flow->destination_port = headers->udp->dest;
		count_traffic(&counters, COUNT_UDP, ctx);
		return READ_OK;
	}
	return READ_FOR_HOST;
}

static __always_inline enum reading
read_headers(const struct xdp_md *ctx, struct headers *headers)
{
	struct cursor cursor = cursor_start(ctx);
	enum reading reading = READ_FOR_HOST;

	headers->eth = cursor_take(&cursor, sizeof(*headers->eth));
	if (!headers->eth)
		return READ_MALFORMED;
	if (headers->eth->h_proto == bpf_htons(ETH_P_IP))
		reading = read_ipv4(ctx, &cursor, headers);
	else if (headers->eth->h_proto == bpf_htons(ETH_P_IPV6))
		reading = read_ipv6(ctx, &cursor, headers);
	return reading == READ_OK ? read_ports(ctx, &cursor, headers) : reading;
}

static __always_inline bool
is_denied(const struct headers *headers)
{
	if (headers->ipv6) {
		struct prefix_v6 key = {128, headers->flow.source};

		return bpf_map_lookup_elem(&denied_v6, &key);
	}

	struct prefix_v4 key = {32, address_to_ipv4(&headers->flow.source)};

	return bpf_map_lookup_elem(&denied_v4, &key);
}

/* RFC 1624. `change` is the sum of the new words and the complements of the old. */
static __always_inline __sum16
adjust_checksum(__sum16 checksum, __u64 change)
{
	__u64 sum = (__u16)~checksum + change;

	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static __always_inline void
rewrite_port(const struct headers *headers, enum direction direction, __be16 port, __u64 change)
{
	struct tcphdr *tcp = headers->tcp;
	struct udphdr *udp = headers->udp;

	if (tcp) {
		__be16 *field = direction == INBOUND ? &tcp->dest : &tcp->source;

		tcp->check = adjust_checksum(tcp->check, change + (__u16) ~*field + port);
		*field = port;
	} else if (udp) {
		__be16 *field = direction == INBOUND ? &udp->dest : &udp->source;

		/* In UDP, zero means that there is no checksum. */
		if (udp->check != 0)
			udp->check = adjust_checksum(udp->check, change + (__u16) ~*field + port)
			                     ?: 0xffff;
		*field = port;
	}
}

/* Replaces the destination of an inbound packet, or the source of an outbound one. */
static __always_inline void
rewrite(struct headers *headers, enum direction direction, struct endpoint *to)
{
	struct flow *flow = &headers->flow;
	struct in6_addr *from = direction == INBOUND ? &flow->destination : &flow->source;
	__u32 change = bpf_csum_diff(from->s6_addr32, sizeof(*from), to->address.s6_addr32,
	                             sizeof(to->address), 0);
	struct iphdr *ipv4 = headers->ipv4;
	struct ipv6hdr *ipv6 = headers->ipv6;

	if (ipv4) {
		*(direction == INBOUND ? &ipv4->daddr : &ipv4->saddr) =
			address_to_ipv4(&to->address);
		ipv4->ttl--;
		ipv4->check = adjust_checksum(ipv4->check, (__u64)change + bpf_htons(0xfeff));
	} else if (ipv6) {
		*(direction == INBOUND ? &ipv6->daddr : &ipv6->saddr) = to->address;
		ipv6->hop_limit--;
	}
	rewrite_port(headers, direction, to->port, change);
}

static __always_inline int
forward(const struct xdp_md *ctx, struct headers *headers, const struct settings *config,
        struct session *session, enum direction direction, struct endpoint *to)
{
	__u32 index = direction == INBOUND ? session->server.next_hop : config->uplink;
	const struct next_hop *next_hop = bpf_map_lookup_elem(&next_hops, &index);

	if (!next_hop || next_hop->mtu == 0)
		return finish(ctx, COUNT_NO_NEXT_HOP, XDP_DROP);
	if (headers->hop_limit <= 1 || headers->ip_length > next_hop->mtu)
		return finish(ctx, COUNT_FOR_HOST, XDP_PASS);
	/* No atomic operation is needed: each direction of a flow arrives on one queue. */
	if (config->accounting) {
		session->packets[direction]++;
		session->bytes[direction] += headers->ip_length;
	}
	rewrite(headers, direction, to);
	__builtin_memcpy(headers->eth->h_dest, next_hop->mac, ETH_ALEN);
	__builtin_memcpy(headers->eth->h_source, config->mac, ETH_ALEN);
	return finish(ctx, direction == INBOUND ? COUNT_INBOUND : COUNT_OUTBOUND, XDP_TX);
}

static __always_inline int
handle_reply(const struct xdp_md *ctx, struct headers *headers, const struct settings *config)
{
	const struct flow *flow = &headers->flow;
	struct endpoint sender = {flow->source, flow->source_port, flow->protocol};
	struct endpoint *service = bpf_map_lookup_elem(&servers, &sender);

	if (!service)
		return finish(ctx, COUNT_FOR_HOST, XDP_PASS);

	struct flow request = {
		.source = flow->destination,
		.destination = service->address,
		.source_port = flow->destination_port,
		.destination_port = service->port,
		.protocol = flow->protocol,
	};
	struct session *session = bpf_map_lookup_elem(&sessions, &request);

	if (!session)
		return finish(ctx, COUNT_NO_SESSION, XDP_DROP);
	return forward(ctx, headers, config, session, OUTBOUND, service);
}

static __always_inline struct session *
open_session(const struct xdp_md *ctx, const struct flow *flow, const struct server *server)
{
	struct session session = {.server = *server};

	if (bpf_map_update_elem(&sessions, flow, &session, BPF_NOEXIST) == 0)
		count_traffic(&counters, COUNT_NEW_SESSION, ctx);
	return bpf_map_lookup_elem(&sessions, flow);
}

SEC("xdp")
int
gateway(struct xdp_md *ctx)
{
	const __u32 only_slot = 0;
	const struct settings *config = bpf_map_lookup_elem(&settings, &only_slot);
	struct headers headers = {};
	const struct flow *flow = &headers.flow;

	if (!config)
		return XDP_ABORTED;
	count_traffic(&counters, COUNT_RECEIVED, ctx);

	enum reading reading = read_headers(ctx, &headers);

	if (reading == READ_MALFORMED)
		return finish(ctx, COUNT_MALFORMED, XDP_DROP);
	if (reading == READ_FOR_HOST)
		return finish(ctx, COUNT_FOR_HOST, XDP_PASS);
	if (config->filtering && is_denied(&headers))
		return finish(ctx, COUNT_DENIED, XDP_DROP);

	struct session *session = bpf_map_lookup_elem(&sessions, flow);

	if (!session) {
		struct endpoint wanted = {flow->destination, flow->destination_port,
		                          flow->protocol};
		const struct server *server = bpf_map_lookup_elem(&services, &wanted);

		if (!server)
			return handle_reply(ctx, &headers, config);
		if (config->require_syn && headers.tcp && (!headers.tcp->syn || headers.tcp->ack))
			return finish(ctx, COUNT_NO_SESSION, XDP_DROP);
		session = open_session(ctx, flow, server);
		if (!session)
			return finish(ctx, COUNT_NO_SESSION, XDP_DROP);
	}

	int verdict = forward(ctx, &headers, config, session, INBOUND, &session->server.endpoint);

	if (verdict == XDP_TX && headers.tcp && headers.tcp->rst)
		bpf_map_delete_elem(&sessions, flow);
	return verdict;
}

SEC("xdp")
int
root(struct xdp_md *ctx)
{
	for (__u32 slot = 0; slot < CHAIN_LENGTH; slot++)
		bpf_tail_call(ctx, &chain, slot);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
