/* SPDX-License-Identifier: BSD-3-Clause */
/* Packet and byte counters shared by the example programs. */
#ifndef BPF_PROGS_TRAFFIC_H
#define BPF_PROGS_TRAFFIC_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct traffic {
	__u64 packets;
	__u64 bytes;
};

/* Adds the frame to a slot of a per-CPU array of struct traffic. */
static __always_inline void
count_traffic(void *map, __u32 slot, const struct xdp_md *ctx)
{
	struct traffic *traffic = bpf_map_lookup_elem(map, &slot);

	if (traffic) {
		traffic->packets++;
		traffic->bytes += (void *)(long)ctx->data_end - (void *)(long)ctx->data;
	}
}

#endif
