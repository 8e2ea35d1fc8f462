/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that send each frame back by the port of arrival. */
#include "packet.h"

#define UDP_PAYLOAD 42

SEC("xdp.frags")
int
echo(struct xdp_md *ctx)
{
	return XDP_TX;
}

/* Overwrites the start of an IPv4 datagram's payload with the number of the receive queue. */
SEC("xdp")
int
name_queue(struct xdp_md *ctx)
{
	__u8 queue = ctx->rx_queue_index;

	return bpf_xdp_store_bytes(ctx, UDP_PAYLOAD, &queue, 1) == 0 ? XDP_TX : XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
