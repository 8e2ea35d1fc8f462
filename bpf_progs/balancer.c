/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A layer 4 load balancer with direct server return. A packet for a service is wrapped in an IP
 * header addressed to one of the service's backends, and goes back to the router that sent it.
 * Either IP version can carry the other. A connection keeps its backend when the service's
 * backends change. Tagged frames, fragments and all other traffic pass.
 *
 * IPv4 addresses are written as ::ffff:a.b.c.d, and `port` is in host order.
 */
#include "packet.h"
#include "traffic.h"

#define MAX_SERVICES 1024
#define MAX_BACKENDS 4096
#define MAX_CONNECTIONS 1048576
#define TUNNEL_TTL 64
#define IPV4_DONT_FRAGMENT 0x4000

struct service {
	struct in6_addr address;
	__u16 port;
	__u16 protocol;
};

/* A run of slots in `backends`. */
struct pool {
	__u32 first;
	__u32 count;
};

/* The source addresses of the outer headers. */
struct tunnel {
	__be32 source_v4;
	struct in6_addr source_v6;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tunnel);
} tunnel SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SERVICES);
	__type(key, struct service);
	__type(value, struct pool);
} services SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_BACKENDS);
	__type(key, __u32);
	__type(value, struct in6_addr);
} backends SEC(".maps");

/* Each connection's slot in `backends`. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_CONNECTIONS);
	__type(key, struct flow);
	__type(value, __u32);
} connections SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MAX_BACKENDS);
	__type(key, __u32);
	__type(value, struct traffic);
} backend_traffic SEC(".maps");

static __always_inline __u32
choose_backend(const struct flow *flow, const struct pool *pool)
{
	const __u32 *known = bpf_map_lookup_elem(&connections, flow);

	if (known)
		return *known;

	__u32 slot = pool->first + ((__u64)flow_hash(flow) * pool->count >> 32);

	bpf_map_update_elem(&connections, flow, &slot, BPF_ANY);
	return slot;
}

/* Makes room for an outer header behind a return Ethernet header, and returns that room. */
static __always_inline void *
push_header(struct xdp_md *ctx, __u32 size, __u16 ethertype)
{
	if (bpf_xdp_adjust_head(ctx, -(int)size) != 0)
		return NULL;

	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, size + sizeof(*eth));

	if (!eth)
		return NULL;

	const struct ethhdr *old = (void *)eth + size;

	__builtin_memcpy(eth->h_dest, old->h_source, ETH_ALEN);
	__builtin_memcpy(eth->h_source, old->h_dest, ETH_ALEN);
	eth->h_proto = bpf_htons(ethertype);
	return eth + 1;
}

static __always_inline __sum16
ipv4_checksum(const struct iphdr *ip)
{
	__u16 words[sizeof(*ip) / sizeof(__u16)];
	__u32 sum = 0;

	__builtin_memcpy(words, ip, sizeof(words));
	for (__u32 i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static __always_inline __u8
tunnel_protocol(const struct packet *inner)
{
	return inner->ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
}

static __always_inline bool
wrap_in_ipv4(struct xdp_md *ctx, const struct packet *inner, __be32 from, __be32 to)
{
	struct iphdr *ip = push_header(ctx, sizeof(*ip), ETH_P_IP);

	if (!ip)
		return false;
	*ip = (struct iphdr){
		.version = 4,
		.ihl = sizeof(*ip) / 4,
		.tot_len = bpf_htons(inner->ip_length + sizeof(*ip)),
		.frag_off = bpf_htons(IPV4_DONT_FRAGMENT),
		.ttl = TUNNEL_TTL,
		.protocol = tunnel_protocol(inner),
		.saddr = from,
		.daddr = to,
	};
	ip->check = ipv4_checksum(ip);
	return true;
}

static __always_inline bool
wrap_in_ipv6(struct xdp_md *ctx, const struct packet *inner, const struct in6_addr *from,
             const struct in6_addr *to)
{
	struct ipv6hdr *ip = push_header(ctx, sizeof(*ip), ETH_P_IPV6);

	if (!ip)
		return false;
	*ip = (struct ipv6hdr){
		.version = 6,
		.payload_len = bpf_htons(inner->ip_length),
		.nexthdr = tunnel_protocol(inner),
		.hop_limit = TUNNEL_TTL,
		.saddr = *from,
		.daddr = *to,
	};
	return true;
}

static __always_inline bool
send_to_backend(struct xdp_md *ctx, const struct packet *packet, __u32 slot)
{
	const __u32 only_slot = 0;
	const struct tunnel *from = bpf_map_lookup_elem(&tunnel, &only_slot);
	const struct in6_addr *to = bpf_map_lookup_elem(&backends, &slot);

	if (!from || !to)
		return false;
	count_traffic(&backend_traffic, slot, ctx);
	if (address_is_ipv4(to))
		return wrap_in_ipv4(ctx, packet, from->source_v4, address_to_ipv4(to));
	return wrap_in_ipv6(ctx, packet, &from->source_v6, to);
}

SEC("xdp")
int
balancer(struct xdp_md *ctx)
{
	struct packet packet;
	enum parse_result result = parse_packet(ctx, &packet);

	if (result == PARSE_MALFORMED)
		return XDP_DROP;
	if (result == PARSE_NOT_IP || packet.tagged || packet.fragment)
		return XDP_PASS;

	struct service service = {
		.address = packet.flow.destination,
		.port = bpf_ntohs(packet.flow.destination_port),
		.protocol = packet.flow.protocol,
	};
	const struct pool *pool = bpf_map_lookup_elem(&services, &service);

	if (!pool)
		return XDP_PASS;
	if (pool->count == 0)
		return XDP_DROP;
	return send_to_backend(ctx, &packet, choose_backend(&packet.flow, pool)) ? XDP_TX
	                                                                         : XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
