/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that read back what they have stored in a per-CPU array. */
#include "shadow.h"
#include "sides.bpf.h"

enum {
	WORDS = 6
};

struct notes {
	__u32 words[WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct notes);
} notes SEC(".maps");

static const __u32 zero;

__attribute__((noinline)) int
overwrite(struct notes *value, __u32 number)
{
	if (value)
		value->words[1] = number;
	return 0;
}

static __always_inline void
change(struct xdp_md *ctx, volatile __u32 *words, __u32 how, __u32 number)
{
	struct notes other = {{number, number, number}};
	volatile __u32 *volatile either = number % 2 != 0 ? words : other.words;

	if (how == CHANGE_A_BYTE) {
		((volatile __u8 *)words)[5] = number;
	} else if (how == CHANGE_ACROSS_WORDS) {
		*(volatile __u64 *)&words[1] = number;
	} else if (how == CHANGE_BY_INDEX) {
		words[number % 4] = 7;
	} else if (how == CHANGE_ATOMICALLY) {
		__sync_fetch_and_add(&words[1], number);
	} else if (how == CHANGE_BY_EXCHANGE) {
		__sync_lock_test_and_set((volatile __u64 *)words, number);
	} else if (how == CHANGE_BY_HELPER) {
		bpf_xdp_load_bytes(ctx, 1, (void *)&words[1], sizeof(__u32));
	} else if (how == CHANGE_BY_UPDATE) {
		bpf_map_update_elem(&notes, &zero, &other, BPF_ANY);
	} else if (how == CHANGE_BY_CPU_NUMBER) {
		__u32 *own = bpf_map_lookup_percpu_elem(&notes, &zero, bpf_get_smp_processor_id());

		if (own)
			own[1] = number;
	} else if (how == CHANGE_THIS_OR_THE_STACK) {
		either[1] = number;
	} else if (how == CHANGE_IN_A_LOOP) {
#pragma nounroll
		for (volatile __u32 left = number % 16; left != 0; left--)
			words[left % 4] = words[1] + 1;
	} else if (how == CHANGE_IN_A_CALLEE) {
		overwrite((struct notes *)words, number);
	}
}

/* The third word says what happens in between. Only some packets store the fourth. */
SEC("xdp")
int
read_back(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	volatile __u32 *words = bpf_map_lookup_elem(&notes, &(__u32){0});

	if (!frame || !words)
		return XDP_ABORTED;

	const __u32 number = frame->address.words[0] >> 8;

	words[0] = NAME;
	((volatile __u16 *)words)[2] = frame->address.words[1];
	((volatile __u16 *)words)[3] = 1;
	words[2] = frame->address.words[1];
	if (number & 2)
		words[3] = number;
	change(ctx, words, frame->address.words[2], number);
#pragma unroll
	for (__u32 i = 0; i < WORDS; i++)
		frame->found[i] = words[i];
	frame->found[WORDS] = find(&flows, (const void *)&words[1]);
	bpf_map_update_elem(&flows, (const void *)&words[2], &number, BPF_ANY);
	return XDP_TX;
}

/* As a tracker of connections orders a flow's two ends. */
SEC("xdp")
int
track_either_key(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);
	volatile __u32 *words = bpf_map_lookup_elem(&notes, &(__u32){0});
	__u64 offset = 0;

	if (!frame || !words)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

	words[0] = flow;
	words[4] = flow + 1;
	if (flow % 2 != 0)
		asm volatile("%0 = 16" : "=r"(offset));
	asm volatile("" : "+r"(offset));
	if (!bpf_map_lookup_elem(&flows, (const __u8 *)words + offset))
		bpf_map_update_elem(&flows, &flow, &flow, BPF_NOEXIST);
	return XDP_TX;
}
