/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An IPv4 and IPv6 router that follows the host's routes and neighbours. It forwards what needs no
 * more than new MAC addresses and a lower hop limit, and drops what a blackhole route matches. The
 * host gets the rest: it resolves neighbours, sends ICMP errors and takes its own packets.
 */
#include "packet.h"

#define AF_INET 2
#define AF_INET6 10
#define IPV6_FLOW_INFO 0x0fffffff

/* Rules and multipath routes can depend on the ports. */
static __always_inline void
read_ports(struct cursor *cursor, struct bpf_fib_lookup *query)
{
	const __be16 *ports = cursor_take(cursor, 2 * sizeof(*ports));

	if (ports && (query->l4_protocol == IPPROTO_TCP || query->l4_protocol == IPPROTO_UDP)) {
		query->sport = ports[0];
		query->dport = ports[1];
	}
}

static __always_inline int
route(struct xdp_md *ctx, struct ethhdr *eth, struct bpf_fib_lookup *query)
{
	long result = bpf_fib_lookup(ctx, query, sizeof(*query), 0);

	if (result != BPF_FIB_LKUP_RET_SUCCESS)
		return result == BPF_FIB_LKUP_RET_BLACKHOLE ? XDP_DROP : XDP_PASS;
	__builtin_memcpy(eth->h_dest, query->dmac, ETH_ALEN);
	__builtin_memcpy(eth->h_source, query->smac, ETH_ALEN);
	return bpf_redirect(query->ifindex, 0);
}

static __always_inline int
route_ipv4(struct xdp_md *ctx, struct cursor *cursor, struct ethhdr *eth)
{
	struct iphdr *ip = cursor_take(cursor, sizeof(*ip));

	if (!ip || ip->version != 4 || ip->ihl != 5 || ip->ttl <= 1 ||
	    IN_MULTICAST(bpf_ntohl(ip->daddr)))
		return XDP_PASS;

	struct bpf_fib_lookup query = {
		.family = AF_INET,
		.l4_protocol = ip->protocol,
		.tot_len = bpf_ntohs(ip->tot_len),
		.ifindex = ctx->ingress_ifindex,
		.tos = ip->tos,
		.ipv4_src = ip->saddr,
		.ipv4_dst = ip->daddr,
	};

	/* All fragments of a packet take one path. */
	if ((ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET)) == 0)
		read_ports(cursor, &query);

	int action = route(ctx, eth, &query);

	if (action == XDP_REDIRECT) {
		__u32 sum = ip->check + bpf_htons(0x0100); /* RFC 1624 */

		ip->check = sum + (sum >= 0xffff);
		ip->ttl--;
	}
	return action;
}

static __always_inline int
route_ipv6(struct xdp_md *ctx, struct cursor *cursor, struct ethhdr *eth)
{
	struct ipv6hdr *ip = cursor_take(cursor, sizeof(*ip));

	if (!ip || ip->version != 6 || ip->hop_limit <= 1 || ip->nexthdr == IPPROTO_HOPOPTS)
		return XDP_PASS;

	struct bpf_fib_lookup query = {
		.family = AF_INET6,
		.l4_protocol = ip->nexthdr,
		.tot_len = bpf_ntohs(ip->payload_len) + sizeof(*ip),
		.ifindex = ctx->ingress_ifindex,
		.flowinfo = *(__be32 *)ip & bpf_htonl(IPV6_FLOW_INFO),
	};

	*(struct in6_addr *)query.ipv6_src = ip->saddr;
	*(struct in6_addr *)query.ipv6_dst = ip->daddr;
	read_ports(cursor, &query);

	int action = route(ctx, eth, &query);

	if (action == XDP_REDIRECT)
		ip->hop_limit--;
	return action;
}

SEC("xdp")
int
router(struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));

	if (!eth || (eth->h_dest[0] & 1) != 0)
		return XDP_PASS;
	if (eth->h_proto == bpf_htons(ETH_P_IP))
		return route_ipv4(ctx, &cursor, eth);
	if (eth->h_proto == bpf_htons(ETH_P_IPV6))
		return route_ipv6(ctx, &cursor, eth);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
