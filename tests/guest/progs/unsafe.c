/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that is refused. */
#include "packet.h"

SEC("xdp")
int
write_to_context(struct xdp_md *ctx)
{
	ctx->data_end = 0;
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
