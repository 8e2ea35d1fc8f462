/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A switch with a static table. A frame for a known station leaves by that station's port, and
 * any other by every port but the one it came in on. Ports that have the egress program
 * `add_vlan` and an entry in `port_vlans` send their frames tagged.
 */
#include "packet.h"

#define MAX_PORTS 64
#define MAX_STATIONS 4096

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, MAX_PORTS);
	__type(key, __u32);
	__type(value, struct bpf_devmap_val);
} ports SEC(".maps");

/* From a MAC address to a slot in `ports`. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_STATIONS);
	__type(key, __u8[ETH_ALEN]);
	__type(value, __u32);
} stations SEC(".maps");

/* From an ifindex to a VLAN id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PORTS);
	__type(key, __u32);
	__type(value, __u16);
} port_vlans SEC(".maps");

SEC("xdp")
int
forwarder(struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));

	if (!eth)
		return XDP_DROP;

	const __u32 *port = bpf_map_lookup_elem(&stations, eth->h_dest);

	if (port)
		return bpf_redirect_map(&ports, *port, XDP_DROP);
	return bpf_redirect_map(&ports, 0, BPF_F_BROADCAST | BPF_F_EXCLUDE_INGRESS);
}

SEC("xdp/devmap")
int
add_vlan(struct xdp_md *ctx)
{
	__u32 ifindex = ctx->egress_ifindex;
	const __u16 *vlan = bpf_map_lookup_elem(&port_vlans, &ifindex);

	if (!vlan)
		return XDP_PASS;
	if (bpf_xdp_adjust_head(ctx, -(int)sizeof(struct vlan_tag)) != 0)
		return XDP_DROP;

	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth) + sizeof(struct vlan_tag));

	if (!eth)
		return XDP_DROP;

	/* The old EtherType already lies where the tag's belongs. */
	struct vlan_tag *tag = (void *)(eth + 1);

	__builtin_memmove(eth, (void *)eth + sizeof(*tag), 2 * ETH_ALEN);
	eth->h_proto = bpf_htons(ETH_P_8021Q);
	tag->control = bpf_htons(*vlan);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
