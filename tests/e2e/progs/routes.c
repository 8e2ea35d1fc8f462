/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that look routes up. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define AF_INET 2
#define AF_INET6 10

struct question {
	__u8 ethernet[16];
	__s32 flags_then_result;
	struct bpf_fib_lookup query;
};

/* Answers the question that the frame holds, in its place. */
SEC("xdp")
int
ask(struct xdp_md *ctx)
{
	struct question *question = (void *)(long)ctx->data;

	if ((void *)(question + 1) > (void *)(long)ctx->data_end)
		return XDP_DROP;

	struct bpf_fib_lookup query = question->query;

	question->flags_then_result =
		bpf_fib_lookup(ctx, &query, sizeof(query), question->flags_then_result);
	question->query = query;
	return XDP_TX;
}

/* It leaves the hop limit alone, by which a test can tell its packets from those of Linux. */
SEC("xdp")
int
route(struct xdp_md *ctx)
{
	struct ethhdr *ethernet = (void *)(long)ctx->data;
	struct iphdr *ipv4 = (void *)(ethernet + 1);
	struct ipv6hdr *ipv6 = (void *)(ethernet + 1);
	struct bpf_fib_lookup query = {.ifindex = ctx->ingress_ifindex};

	if ((void *)(ipv6 + 1) > (void *)(long)ctx->data_end)
		return XDP_PASS;
	if (ethernet->h_proto == bpf_htons(ETH_P_IP)) {
		query.family = AF_INET;
		query.ipv4_src = ipv4->saddr;
		query.ipv4_dst = ipv4->daddr;
	} else if (ethernet->h_proto == bpf_htons(ETH_P_IPV6)) {
		query.family = AF_INET6;
		__builtin_memcpy(query.ipv6_src, &ipv6->saddr, sizeof(query.ipv6_src));
		__builtin_memcpy(query.ipv6_dst, &ipv6->daddr, sizeof(query.ipv6_dst));
	}
	if (bpf_fib_lookup(ctx, &query, sizeof(query), 0) != BPF_FIB_LKUP_RET_SUCCESS)
		return XDP_PASS;
	__builtin_memcpy(ethernet->h_dest, query.dmac, ETH_ALEN);
	__builtin_memcpy(ethernet->h_source, query.smac, ETH_ALEN);
	return bpf_redirect(query.ifindex, 0);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
