/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A repeated test run leaves the packet as the program left it. The feeder puts the next frame in
 * its place, and tail-calls the target. It makes the same calls whatever the target has done, so
 * that its own time cancels out against that with an empty target.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "feeder.h"

const volatile struct feeder_config config;
volatile struct feeder_state state;

/* The loader sets the sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct feeder_frame));
} frames SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target SEC(".maps");

/* The way through memory makes a number of the pointer, as far as the verifier can tell. */
static __always_inline __u64
address_of(const void *pointer)
{
	state.scratch = (__u64)pointer;
	return state.scratch;
}

static __always_inline long
restore(struct xdp_md *ctx, const struct feeder_frame *frame)
{
	__u64 start = address_of((void *)(long)ctx->data);
	__u64 end = address_of((void *)(long)ctx->data_end);
	__u64 length = frame->length;

	barrier_var(length);
	if (length < 1 || length > config.max_length)
		return -1;
	if (state.origin == 0)
		state.origin = start;

	int head = state.origin - start;
	int tail = state.origin + length - end;

	/* The edge that moves outward goes first, so the frame is never too short in between. */
	long error = head < 0 ? bpf_xdp_adjust_head(ctx, head) ?: bpf_xdp_adjust_tail(ctx, tail)
	                      : bpf_xdp_adjust_tail(ctx, tail) ?: bpf_xdp_adjust_head(ctx, head);

	return error ?: bpf_xdp_store_bytes(ctx, 0, (void *)frame->data, length);
}

SEC("xdp")
int
feed(struct xdp_md *ctx)
{
	__u32 index = state.next;
	const struct feeder_frame *frame = bpf_map_lookup_elem(&frames, &index);

	state.next = index + 1 < config.frame_count ? index + 1 : 0;
	if (frame && restore(ctx, frame) == 0)
		bpf_tail_call(ctx, &target, 0);
	state.failures++;
	return XDP_ABORTED;
}

SEC("xdp")
int
empty(struct xdp_md *ctx)
{
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
