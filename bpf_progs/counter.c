/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts packets and bytes on each CPU, and passes them on. */
#include "traffic.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct traffic);
} totals SEC(".maps");

SEC("xdp")
int
counter(struct xdp_md *ctx)
{
	count_traffic(&totals, 0, ctx);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
