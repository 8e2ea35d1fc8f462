/* SPDX-License-Identifier: BSD-3-Clause */
/* For frames of TCP straight after a plain IP header. */
#include "packet.h"

#include <linux/tcp.h>

#define MAX_TCP_HEADER 60

/* Of the frame's own header, unless `length` is not 0. */
static __always_inline __s64
call_helper(struct xdp_md *ctx, __u64 length, const bool ipv6)
{
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));
	void *ip = cursor_take(&cursor, ipv6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr));
	struct tcphdr *tcp = cursor_take(&cursor, MAX_TCP_HEADER);

	if (!eth || !ip || !tcp)
		return 1;
	if (!tcp->syn)
		return ipv6 ? bpf_tcp_raw_check_syncookie_ipv6(ip, tcp)
		            : bpf_tcp_raw_check_syncookie_ipv4(ip, tcp);
	length = length ?: tcp->doff * 4;
	barrier_var(length);
	if (length > MAX_TCP_HEADER)
		return 1;
	return ipv6 ? bpf_tcp_raw_gen_syncookie_ipv6(ip, tcp, length)
	            : bpf_tcp_raw_gen_syncookie_ipv4(ip, tcp, length);
}

/* The helper's result replaces the frame's first 8 bytes. The last byte of a MAC is the length. */
SEC("xdp")
int
cookies(struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));

	if (!eth)
		return XDP_ABORTED;

	__u64 length = eth->h_source[ETH_ALEN - 1];
	__s64 result = eth->h_proto == bpf_htons(ETH_P_IPV6) ? call_helper(ctx, length, true)
	                                                     : call_helper(ctx, length, false);

	*(__s64 *)eth = result;
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
