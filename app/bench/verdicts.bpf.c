/* SPDX-License-Identifier: BSD-3-Clause */
/* The least that a program can do to redirect, so that the data path is what gets timed. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} ports SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

static __u64 random_state;

SEC("xdp")
int
to_port(struct xdp_md *ctx)
{
	return bpf_redirect_map(&ports, 0, 0);
}

SEC("xdp")
int
to_xsk(struct xdp_md *ctx)
{
	return bpf_redirect_map(&sockets, 0, 0);
}

/* DROP, PASS, TX and REDIRECT, equally often. */
SEC("xdp")
int
at_random(struct xdp_md *ctx)
{
	random_state = random_state * 6364136223846793005ULL + 1;

	int verdict = XDP_DROP + (int)(random_state >> 62);

	return verdict == XDP_REDIRECT ? bpf_redirect_map(&ports, 0, 0) : verdict;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
