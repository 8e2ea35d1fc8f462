/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "frame_loops.h"

#define PROGRAM(name, ...)                                            \
	SEC("xdp") int name(struct xdp_md *ctx)                       \
	{                                                             \
		struct loop_header *header = (void *)(long)ctx->data; \
		const void *end = (void *)(long)ctx->data_end;        \
                                                                      \
		if ((void *)(header + 1) > end)                       \
			return XDP_DROP;                              \
		name##_loop(header, end);                             \
		return XDP_TX;                                        \
	}

QUICK_LOOPS(PROGRAM)
OTHER_LOOPS(PROGRAM)

char LICENSE[] SEC("license") = "Dual BSD/GPL";
