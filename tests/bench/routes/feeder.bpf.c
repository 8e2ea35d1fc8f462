/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each repetition of a test run the next destination, and tail-calls the target. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "feeder.h"

__u32 next;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * DESTINATIONS); /* IPv4, then IPv6 */
	__type(key, __u32);
	__type(value, struct destination);
} destinations SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target SEC(".maps");

SEC("xdp")
int
feed(struct xdp_md *ctx)
{
	__u8 *frame = (void *)(long)ctx->data;

	if (frame + FRAME_SIZE > (__u8 *)(long)ctx->data_end)
		return XDP_ABORTED;

	__u32 index = (next++ % DESTINATIONS) + (frame[12] == 0x08 ? 0 : DESTINATIONS);
	const struct destination *destination = bpf_map_lookup_elem(&destinations, &index);

	if (!destination)
		return XDP_ABORTED;
	address_frame(frame, destination);
	bpf_tail_call(ctx, &target, 0);
	return XDP_ABORTED;
}

SEC("xdp")
int
empty(struct xdp_md *ctx)
{
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
