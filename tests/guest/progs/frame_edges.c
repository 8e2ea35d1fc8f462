/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Metadata and writable slices. A frame begins with its own arguments, and each answer goes into a
 * map, so that `compare` sees it.
 */
#include "packet.h"

#define SLICE 8

extern int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *dynptr) __ksym;
extern void *bpf_dynptr_slice_rdwr(const struct bpf_dynptr *dynptr, __u32 offset, void *buffer,
                                   __u32 size) __ksym;

struct arguments {
	__u32 key;
	__s32 in[3];
};

struct answer {
	__s32 out[5];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, struct answer);
} answers SEC(".maps");

static __always_inline int
finish(const struct arguments *arguments, const struct answer *answer)
{
	return bpf_map_update_elem(&answers, &arguments->key, answer, BPF_NOEXIST) == 0
	               ? XDP_PASS
	               : XDP_ABORTED;
}

/* Makes metadata and marks it, moves the head, resizes the metadata, and reads what is there. */
SEC("xdp.frags")
int
metadata(struct xdp_md *ctx)
{
	struct arguments arguments;
	struct answer answer = {};
	__u32 *mark;
	void *data;

	if (bpf_xdp_load_bytes(ctx, 0, &arguments, sizeof(arguments)) != 0)
		return XDP_ABORTED;
	answer.out[0] = bpf_xdp_adjust_meta(ctx, arguments.in[0]);
	mark = (void *)(long)ctx->data_meta;
	if ((void *)(mark + 1) <= (void *)(long)ctx->data)
		*mark = ~arguments.key;
	answer.out[1] = bpf_xdp_adjust_head(ctx, arguments.in[1]);
	answer.out[2] = bpf_xdp_adjust_meta(ctx, arguments.in[2]);
	mark = (void *)(long)ctx->data_meta;
	data = (void *)(long)ctx->data;
	answer.out[3] = data - (void *)mark;
	if ((void *)(mark + 1) <= data)
		answer.out[4] = *mark == ~arguments.key;
	return finish(&arguments, &answer);
}

/* Inverts eight bytes: in place (1), or in the buffer (2), which it writes back if asked to. */
SEC("xdp.frags")
int
writable_slice(struct xdp_md *ctx)
{
	struct arguments arguments;
	struct answer answer = {};
	struct bpf_dynptr packet;
	__u64 buffer = 0;
	__u64 *slice;

	if (bpf_xdp_load_bytes(ctx, 0, &arguments, sizeof(arguments)) != 0)
		return XDP_ABORTED;
	bpf_dynptr_from_xdp(ctx, 0, &packet);
	slice = bpf_dynptr_slice_rdwr(&packet, arguments.in[0], &buffer, SLICE);
	if (slice) {
		*slice = ~*slice;
		answer.out[0] = slice == &buffer ? 2 : 1;
		if (slice == &buffer && arguments.in[1])
			answer.out[1] =
				bpf_dynptr_write(&packet, arguments.in[0], &buffer, SLICE, 0);
	}
	return finish(&arguments, &answer);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
