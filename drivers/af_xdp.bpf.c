/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What DPDK's af_xdp driver attaches for us. Its name tells a later start that it is ours, and once
 * the sockets are closed it passes everything to Linux.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The driver looks for this name. */
struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} xsks_map SEC(".maps");

SEC("xdp")
int
xdpburst_xsk(struct xdp_md *ctx)
{
	return (int)bpf_redirect_map(&xsks_map, ctx->rx_queue_index, XDP_PASS);
}

char LICENSE[] SEC("license") = "BSD";
