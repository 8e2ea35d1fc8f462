/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps whose slots the source fills. The macros make other versions. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#ifndef STAGES
#define STAGES deny, deny
#endif

struct zone {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} east SEC(".maps"), west SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct zone);
} zones SEC(".maps") = {.values = {&east, &west}};

SEC("xdp")
int
deny(struct xdp_md *ctx)
{
	return XDP_DROP;
}

SEC("xdp")
int
allow(struct xdp_md *ctx)
{
	return XDP_PASS;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__uint(key_size, 4);
	__array(values, int(struct xdp_md *));
} stages SEC(".maps") = {.values = {STAGES}};

SEC("xdp")
int
entry(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &stages, 0);
	return XDP_PASS;
}
