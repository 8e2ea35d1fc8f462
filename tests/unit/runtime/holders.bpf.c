/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that reach each other through maps. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 limit = 7;
__u32 counter = 41;

int ping(struct xdp_md *ctx);
int pong(struct xdp_md *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} jumps SEC(".maps") = {.values = {[0] = &ping, [1] = &pong}};

struct devices {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 4);
	__uint(key_size, 4);
	__uint(value_size, 8);
} ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct devices);
} groups SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << 24);
	__type(key, __u32);
	__type(value, __u64);
} huge SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

SEC("xdp")
int
entry(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &jumps, 0);
	return limit;
}

SEC("xdp")
int
ping(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &jumps, 1);
	return XDP_PASS;
}

SEC("xdp")
int
pong(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &jumps, 0);
	return bpf_redirect_map(&ports, 0, 0);
}

SEC("xdp")
int
by_group(struct xdp_md *ctx)
{
	__u32 key = 0;
	void *group = bpf_map_lookup_elem(&groups, &key);

	return group != NULL ? bpf_redirect_map(group, 0, 0) : XDP_DROP;
}

SEC("xdp")
int
timed(struct xdp_md *ctx)
{
	return bpf_ktime_get_ns() > bpf_get_prandom_u32() ? XDP_PASS : XDP_DROP;
}

SEC("xdp")
int
guarded(struct xdp_md *ctx)
{
	return ((const __u8 *)(long)ctx->data)[ctx->rx_queue_index];
}

SEC("xdp")
int
refused(struct xdp_md *ctx)
{
	ctx->ingress_ifindex = 1;
	return XDP_PASS;
}

SEC("xdp.frags")
int
jumbo(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &jumps, 0);
	return XDP_PASS;
}

SEC("xdp/devmap")
int
egress(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("xdp.frags/devmap")
int
jumbo_egress(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("tc")
int
classifier(struct __sk_buff *skb)
{
	return 0;
}
