/* SPDX-License-Identifier: BSD-3-Clause */
/* Drops packets from listed source addresses, and malformed ones. An entry counts its drops. */
#include "packet.h"

#define MAX_BLOCKED 65536

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_BLOCKED);
	__type(key, __be32);
	__type(value, __u64);
} blocked_v4 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_BLOCKED);
	__type(key, struct in6_addr);
	__type(value, __u64);
} blocked_v6 SEC(".maps");

SEC("xdp")
int
blocklist(struct xdp_md *ctx)
{
	struct packet packet;
	enum parse_result result = parse_packet(ctx, &packet);

	if (result != PARSE_IP)
		return result == PARSE_NOT_IP ? XDP_PASS : XDP_DROP;

	__be32 ipv4 = address_to_ipv4(&packet.flow.source);
	__u64 *drops = packet.ipv6 ? bpf_map_lookup_elem(&blocked_v6, &packet.flow.source)
	                           : bpf_map_lookup_elem(&blocked_v4, &ipv4);

	if (!drops)
		return XDP_PASS;
	__sync_fetch_and_add(drops, 1);
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
