/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps floods of spoofed SYNs from the listed services. A SYN from an unknown source is answered
 * with a cookie, and goes no further. A source that sends its cookie back is admitted: its SYNs
 * pass for admit_seconds. The server then makes its own handshake, so it never has to check a
 * cookie, and its replies need not come this way.
 *
 * All else passes, except malformed packets, and SYNs for a service that cannot be answered.
 * IPv4 addresses are written as ::ffff:a.b.c.d.
 */
#include "packet.h"
#include "traffic.h"

#include <linux/tcp.h>

#define MAX_SERVICES 4096
#define MAX_SOURCES 1048576
#define MAX_TCP_HEADER 60
#define NS_PER_SECOND 1000000000ULL
#define HOP_LIMIT 64
#define IPV4_DONT_FRAGMENT 0x4000
#define TCP_OPTION_MSS 0x0204 /* Its kind and its length. */

enum challenge {
	/* A handshake, and then a reset. Any client can answer, but it has to connect again. */
	RESET,
	/*
	 * A SYN-ACK that acknowledges the cookie instead of the SYN. The client's TCP answers with
	 * a reset that holds the cookie, and repeats its SYN (RFC 9293, 3.10.7.3). Its application
	 * notices nothing, but a NAT or a firewall on its side may drop such a SYN-ACK.
	 */
	WRONG_ACK,
};

enum counter {
	COUNT_CHALLENGED,
	COUNT_ADMITTED,
	COUNT_KNOWN, /* SYNs that pass. */
	COUNT_DROPPED,
	COUNTERS,
};

struct service {
	struct in6_addr address;
	__be16 port;
	__u16 zero;
};

const volatile __u32 admit_seconds = 600;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SERVICES);
	__type(key, struct service);
	__type(value, enum challenge);
} services SEC(".maps");

/* The time at which each source has to answer again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SOURCES);
	__type(key, struct in6_addr);
	__type(value, __u64);
} admitted SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, COUNTERS);
	__type(key, enum counter);
	__type(value, struct traffic);
} counters SEC(".maps");

/* Its headers are copies, without IP options or extensions. The reply is made of them. */
struct segment {
	struct packet packet;
	struct offsets offsets;
	union {
		struct iphdr ipv4;
		struct ipv6hdr ipv6;
	};
	struct tcphdr tcp;
	__be32 options[(MAX_TCP_HEADER - sizeof(struct tcphdr)) / sizeof(__be32)];
};

/* Returns the length of the TCP header, or 0 if it is malformed. */
static __always_inline __u32
copy_headers(struct xdp_md *ctx, struct segment *segment)
{
	const struct flow *flow = &segment->packet.flow;

	if (segment->packet.ipv6) {
		segment->ipv6.saddr = flow->source;
		segment->ipv6.daddr = flow->destination;
	} else {
		segment->ipv4.saddr = address_to_ipv4(&flow->source);
		segment->ipv4.daddr = address_to_ipv4(&flow->destination);
	}
	if (bpf_xdp_load_bytes(ctx, segment->offsets.transport, &segment->tcp,
	                       sizeof(segment->tcp)))
		return 0;

	__u64 length = segment->tcp.doff * 4;

	barrier_var(length);
	if (length < sizeof(segment->tcp) || length > MAX_TCP_HEADER ||
	    bpf_xdp_load_bytes(ctx, segment->offsets.transport, &segment->tcp, length))
		return 0;
	return length;
}

static __always_inline __sum16
checksum(void *bytes, __u32 size, __u32 sum)
{
	__u64 wide = (__u32)bpf_csum_diff(NULL, 0, bytes, size, sum);

	wide = (wide & 0xffff) + (wide >> 16);
	return ~(wide + (wide >> 16));
}

/* Writes the reply's IP header, and returns the sum of its addresses. */
static __always_inline __u32
turn_ip_round(struct segment *segment, __u16 tcp_length)
{
	const struct flow *flow = &segment->packet.flow;

	if (segment->packet.ipv6) {
		segment->ipv6 = (struct ipv6hdr){
			.version = 6,
			.payload_len = bpf_htons(tcp_length),
			.nexthdr = IPPROTO_TCP,
			.hop_limit = HOP_LIMIT,
		};
		segment->ipv6.saddr = flow->destination;
		segment->ipv6.daddr = flow->source;
		return (__u16)~checksum(&segment->ipv6.saddr, 2 * sizeof(struct in6_addr), 0);
	}
	segment->ipv4 = (struct iphdr){
		.version = 4,
		.ihl = sizeof(struct iphdr) / 4,
		.tot_len = bpf_htons(sizeof(struct iphdr) + tcp_length),
		.frag_off = bpf_htons(IPV4_DONT_FRAGMENT),
		.ttl = HOP_LIMIT,
		.protocol = IPPROTO_TCP,
	};
	segment->ipv4.saddr = address_to_ipv4(&flow->destination);
	segment->ipv4.daddr = address_to_ipv4(&flow->source);
	segment->ipv4.check = checksum(&segment->ipv4, sizeof(segment->ipv4), 0);
	return (__u16)~checksum(&segment->ipv4.saddr, 2 * sizeof(__be32), 0);
}

/* Turns the frame into `segment->tcp`, with `length` bytes, for its sender. Tags stay. */
static __always_inline bool
reply(struct xdp_md *ctx, struct segment *segment, const __u32 length)
{
	__u32 ip_size = segment->packet.ipv6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr);
	__u32 sum = turn_ip_round(segment, length) + bpf_htons(IPPROTO_TCP + length);
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));

	/* A group address cannot be a source. */
	if (!eth || (eth->h_dest[0] & 1))
		return false;

	struct ethhdr received = *eth;

	__builtin_memcpy(eth->h_dest, received.h_source, ETH_ALEN);
	__builtin_memcpy(eth->h_source, received.h_dest, ETH_ALEN);
	segment->tcp.source = segment->packet.flow.destination_port;
	segment->tcp.dest = segment->packet.flow.source_port;
	segment->tcp.doff = length / 4;
	segment->tcp.check = checksum(&segment->tcp, length, sum);

	int growth = segment->offsets.ip + ip_size + length - bpf_xdp_get_buff_len(ctx);

	return bpf_xdp_adjust_tail(ctx, growth) == 0 &&
	       bpf_xdp_store_bytes(ctx, segment->offsets.ip, &segment->ipv6, ip_size) == 0 &&
	       bpf_xdp_store_bytes(ctx, segment->offsets.ip + ip_size, &segment->tcp, length) == 0;
}

static __always_inline bool
send_cookie(struct xdp_md *ctx, struct segment *segment, __u32 length, enum challenge challenge)
{
	struct tcphdr *tcp = &segment->tcp;
	__u32 after_syn = bpf_ntohl(tcp->seq) + 1;

	/* The client's reset will not repeat its sequence number. */
	if (challenge == WRONG_ACK)
		tcp->seq = 0;

	__s64 result = segment->packet.ipv6
	                       ? bpf_tcp_raw_gen_syncookie_ipv6(&segment->ipv6, tcp, length)
	                       : bpf_tcp_raw_gen_syncookie_ipv4(&segment->ipv4, tcp, length);
	__u32 cookie = result;
	__u16 mss = result >> 32;

	if (result < 0)
		return false;
	/* With a window of 0, the client sends no data that would only be reset. */
	*tcp = (struct tcphdr){
		.seq = bpf_htonl(cookie),
		.ack_seq = bpf_htonl(challenge == WRONG_ACK ? cookie : after_syn),
		.syn = 1,
		.ack = 1,
	};
	segment->options[0] = bpf_htonl(TCP_OPTION_MSS << 16 | mss);
	return reply(ctx, segment, sizeof(*tcp) + sizeof(segment->options[0]));
}

static __always_inline bool
returns_cookie(struct segment *segment, enum challenge challenge)
{
	struct tcphdr *tcp = &segment->tcp;

	if (challenge == WRONG_ACK ? !tcp->rst : !tcp->ack || tcp->rst || tcp->syn)
		return false;
	/* The helper takes the ACK that would have completed the handshake. */
	if (challenge == WRONG_ACK) {
		tcp->ack_seq = bpf_htonl(bpf_ntohl(tcp->seq) + 1);
		tcp->seq = bpf_htonl(1);
	}
	return (segment->packet.ipv6 ? bpf_tcp_raw_check_syncookie_ipv6(&segment->ipv6, tcp)
	                             : bpf_tcp_raw_check_syncookie_ipv4(&segment->ipv4, tcp)) == 0;
}

static __always_inline enum xdp_action
counted(const struct xdp_md *ctx, enum counter counter, enum xdp_action verdict)
{
	count_traffic(&counters, counter, ctx);
	return verdict;
}

static __always_inline enum xdp_action
admit(struct xdp_md *ctx, struct segment *segment, enum challenge challenge)
{
	__u64 until = bpf_ktime_get_coarse_ns() + admit_seconds * NS_PER_SECOND;

	bpf_map_update_elem(&admitted, &segment->packet.flow.source, &until, BPF_ANY);
	count_traffic(&counters, COUNT_ADMITTED, ctx);
	if (challenge == WRONG_ACK)
		return XDP_DROP;

	__be32 expected = segment->tcp.ack_seq;

	segment->tcp = (struct tcphdr){.seq = expected, .rst = 1};
	return reply(ctx, segment, sizeof(segment->tcp)) ? XDP_TX : XDP_DROP;
}

static __always_inline enum xdp_action
guard(struct xdp_md *ctx, struct segment *segment, enum challenge challenge)
{
	const struct packet *packet = &segment->packet;
	__u32 length = copy_headers(ctx, segment);

	/* An IPv6 packet must not speak for an IPv4 source. */
	if (length == 0 || (packet->ipv6 && address_is_ipv4(&packet->flow.source)))
		return counted(ctx, COUNT_DROPPED, XDP_DROP);
	if (!segment->tcp.syn || segment->tcp.ack)
		return returns_cookie(segment, challenge) ? admit(ctx, segment, challenge)
		                                          : XDP_PASS;

	const __u64 *until = bpf_map_lookup_elem(&admitted, &packet->flow.source);

	if (until && *until > bpf_ktime_get_coarse_ns())
		return counted(ctx, COUNT_KNOWN, XDP_PASS);
	if (packet->fragment || segment->tcp.rst || !send_cookie(ctx, segment, length, challenge))
		return counted(ctx, COUNT_DROPPED, XDP_DROP);
	return counted(ctx, COUNT_CHALLENGED, XDP_TX);
}

SEC("xdp")
int
syngate(struct xdp_md *ctx)
{
	struct segment segment = {};
	const struct flow *flow = &segment.packet.flow;
	enum parse_result result = parse_headers(ctx, &segment.packet, &segment.offsets);

	if (result != PARSE_IP)
		return result == PARSE_NOT_IP ? XDP_PASS : counted(ctx, COUNT_DROPPED, XDP_DROP);
	if (flow->protocol != IPPROTO_TCP || segment.packet.later_fragment)
		return XDP_PASS;

	struct service service = {flow->destination, flow->destination_port};
	const enum challenge *challenge = bpf_map_lookup_elem(&services, &service);

	return challenge ? guard(ctx, &segment, *challenge) : XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
