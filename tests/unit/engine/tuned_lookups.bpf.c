/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs whose keys reach a hash in many ways. */
#include "sides.bpf.h"

/* Look-ahead does not follow a write to a part of a word, so it expects another key of half of
 * them. */
SEC("xdp")
int
track_rewritten(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;
	*(volatile __u8 *)frame &= ~1U;

	const __u32 flow = frame->address.words[0];
	const __u32 next = flow + 2;

	frame->found[0] = find(&flows, &flow);
	frame->found[1] = bpf_map_update_elem(&flows, frame->address.words[1] < 25 ? &flow : &next,
	                                      &one, BPF_NOEXIST);
	return XDP_TX;
}

/* One key is read from the rewritten frame, and the other lies there. */
SEC("xdp")
int
track_translated(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	volatile __u32 *words = (void *)((__u8 *)frame + 18); /* aligned as an IP header is */

	words[0] = frame->address.words[0];
	words[1] = frame->address.words[0] + 1;
	frame->found[7] = find_number(&flows, words[0]);
	frame->found[8] = find(&flows, (const void *)&words[1]);
	bpf_map_update_elem(&flows, &frame->address, &frame->address, BPF_NOEXIST);
	return XDP_TX;
}

/* It makes no lookup. Look-ahead expects another key of half of the packets, as above. */
SEC("xdp")
int
learn(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
	*(volatile __u8 *)frame &= ~1U;

	const __u32 flow = frame->address.words[0];

	frame->found[0] = bpf_map_update_elem(&flows, &flow, &flow, frame->address.words[1] % 3);
	return XDP_TX;
}

TABLE(BPF_MAP_TYPE_HASH, __u32, 1 << 15) kept SEC(".maps");
TABLE(BPF_MAP_TYPE_LRU_PERCPU_HASH, __u32, 1 << 15) per_cpu SEC(".maps");

/* Each value is the key of the next lookup. The last often misses. */
SEC("xdp")
int
follow_chain(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	__u32 *link = bpf_map_lookup_elem(&flows, &flow);

	if (link)
		link = bpf_map_lookup_elem(&flows, link);
	if (!link)
		return XDP_DROP;
	frame->found[0] = find(&flows, link);
	return XDP_TX;
}

/* No packet makes both of the last two lookups. */
SEC("xdp")
int
follow_or_fall_back(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	const __u32 *link = bpf_map_lookup_elem(&flows, &flow);

	if (link)
		return bpf_map_lookup_elem(&flows, link) ? XDP_TX : XDP_PASS;
	return bpf_map_lookup_elem(&kept, &flow) ? XDP_DROP : XDP_REDIRECT;
}

/* It reads through the old pointer after the update, which is at times of another key. */
static __always_inline int
replace_in(void *map, const struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	const __u32 choice = frame->address.words[1];
	const __u32 written = flow + (choice < 5);
	const volatile __u32 *old = bpf_map_lookup_elem(map, &flow);
	const __u32 count = old ? *old + 1 : flow;

	frame->found[0] =
		bpf_map_update_elem(map, &written, &count, choice < 40 ? BPF_ANY : choice % 5);
	frame->found[1] = old ? *old : MISSING;
	frame->found[2] = find(map, &written);
	return XDP_TX;
}

SEC("xdp")
int
replace_flows(struct xdp_md *ctx)
{
	return replace_in(&flows, ctx);
}

SEC("xdp")
int
replace_kept(struct xdp_md *ctx)
{
	return replace_in(&kept, ctx);
}

SEC("xdp")
int
replace_per_cpu(struct xdp_md *ctx)
{
	return replace_in(&per_cpu, ctx);
}

/* Removes as many bytes as the second word says, and reads a flow from well behind the rest. */
SEC("xdp")
int
track_unwrapped(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame || bpf_xdp_adjust_head(ctx, frame->address.words[1]) != 0)
		return XDP_ABORTED;

	const __u32 *words = (void *)(long)ctx->data;
	if ((void *)(words + 8) > (void *)(long)ctx->data_end)
		return XDP_DROP;

	const __u32 flow = words[0] + words[7];
	if (!bpf_map_lookup_elem(&flows, &flow))
		bpf_map_update_elem(&flows, &flow, &flow, BPF_NOEXIST);
	return XDP_TX;
}

/* One key lies in a per-CPU array, and the other is read from there. */
SEC("xdp")
int
track_through_scratch(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 zero = 0;
	volatile struct tally *scratch = bpf_map_lookup_elem(&tallies, &zero);

	if (!frame || !scratch)
		return XDP_ABORTED;
	frame->found[2] = scratch->narrow_bytes;
	scratch->narrow_bytes = frame->address.words[0];
	scratch->bytes = frame->address.words[0] + 1;
	frame->found[0] = find(&flows, (const void *)&scratch->narrow_bytes);
	frame->found[1] = find_number(&flows, scratch->bytes);
	bpf_map_update_elem(&flows, &frame->address, &zero, BPF_NOEXIST);
	return XDP_TX;
}

/*
 * The second word says how much room the metadata gets. One key lies in it, and the other is read
 * from a part that the program has not written.
 */
SEC("xdp")
int
track_through_metadata(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

	if (bpf_xdp_adjust_head(ctx, frame->address.words[1]) != 0 ||
	    bpf_xdp_adjust_meta(ctx, -12) != 0)
		return XDP_DROP;

	volatile __u32 *meta = (void *)(long)ctx->data_meta;
	if ((void *)(meta + 3) > (void *)(long)ctx->data)
		return XDP_PASS;
	meta[2] = flow + 1;
	meta[1] = find(&flows, (const void *)&meta[2]) + find_number(&flows, meta[0]);
	bpf_map_update_elem(&flows, &flow, &flow, BPF_NOEXIST);
	bpf_xdp_adjust_meta(ctx, 8);
	return ctx->data - ctx->data_meta == 4 ? XDP_TX : XDP_REDIRECT;
}

/* The key lies at the end of metadata whose length depends on the way that has led there. */
SEC("xdp")
int
track_either_metadata(struct xdp_md *ctx)
{
	const volatile struct xdp_md *fresh = ctx;
	const struct frame *frame = frame_of(ctx);
	const __u32 *meta;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

	if (bpf_xdp_adjust_head(ctx, frame->address.words[1]) != 0)
		return XDP_ABORTED;
	if (flow % 2 != 0) {
		if (bpf_xdp_adjust_meta(ctx, -32) != 0)
			return XDP_DROP;
		asm volatile("" ::: "memory");
	} else if (bpf_xdp_adjust_meta(ctx, -36) != 0) {
		return XDP_REDIRECT;
	}
	meta = (void *)(long)fresh->data_meta;
	if ((void *)(meta + 8) > (void *)(long)fresh->data)
		return XDP_ABORTED;
	return find_number(&flows, meta[7]) == MISSING ? XDP_TX : XDP_PASS;
}

/* More lookups than there are digest sites. The update's key is neither the first nor the last. */
SEC("xdp")
int
track_neighbours(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

	frame->found[0] = find_number(&flows, flow + 1);
	frame->found[1] = find(&flows, &flow);
	frame->found[2] = find_number(&flows, flow + 2);
	frame->found[3] = find_number(&flows, flow + 3);
	frame->found[4] = find_number(&flows, flow + 4);
	frame->found[5] = bpf_map_update_elem(&flows, &flow, &one, BPF_NOEXIST);
	return XDP_TX;
}

/* It expects the right key, but often another inner map. The update may be of a third choice. */
SEC("xdp")
int
find_in_either(struct xdp_md *ctx)
{
	volatile struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;
	*(volatile __u8 *)&frame->address.words[1] /= 2;

	const __u32 flow = frame->address.words[0];
	const __u32 slot = frame->address.words[1] % 2;
	const __u32 written_slot = frame->address.words[1] / 2 % 2;
	void *written = bpf_map_lookup_elem(&hashes, &written_slot);

	frame->found[0] = find(bpf_map_lookup_elem(&hashes, &slot), &flow);
	if (written)
		frame->found[1] = bpf_map_update_elem(written, &flow, &slot, BPF_NOEXIST);
	return XDP_TX;
}

/* The key in its CPU's own table comes from two values, and each lookup may find nothing. */
SEC("xdp")
int
balance(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame || frame->address.words[3] == MISSING)
		return XDP_ABORTED;

	const struct address address = frame->address;
	const __u32 cpu = bpf_get_smp_processor_id();
	const volatile __u8 *service = bpf_map_lookup_elem(&services, &address);
	const __u32 *group = bpf_map_lookup_elem(&flows, &address.words[0]);
	void *table = bpf_map_lookup_elem(&hashes, &cpu);

	if (!service || !group || !table)
		return XDP_PASS;
	frame->found[0] = find_number(&flows, find_number(table, service[0] + *group));
	frame->found[1] = service[2];
	frame->found[2] = service[3];
	return XDP_TX;
}

/* The first test after the lookup of the flow is that of another. */
SEC("xdp")
int
test_later(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	const __u32 *missing = bpf_map_lookup_elem(&odd, &flow);
	const __u32 *packets = bpf_map_lookup_elem(&flows, &flow);

	if (missing)
		return XDP_DROP;
	asm volatile("" : "+r"(packets));
	if (!packets)
		return XDP_PASS;
	frame->found[0] = *packets;
	return XDP_TX;
}

enum {
	RULES = 40 /* more than a slice has turns */
};

static __always_inline int
admit(__u32 flow)
{
	if (bpf_map_lookup_elem(&flows, &flow))
		return XDP_TX;
	bpf_map_update_elem(&flows, &flow, &flow, BPF_ANY);
	return XDP_PASS;
}

/* A rule that matches is switched off, so that the rules are no table. */
SEC("xdp")
int
track_behind_rules(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];

#pragma nounroll
	for (__u32 i = 0; i < RULES; i++) {
		const __u32 slot = i % 16;
		__u32 *rule = bpf_map_lookup_elem(&rules, &slot);

		if (rule && *rule == ~flow) {
			*rule = 0;
			return XDP_DROP;
		}
	}
	return admit(flow);
}

/* The key is the flow plus what the last of eight turns has found. */
SEC("xdp")
int
track_last_rule(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	volatile __u64 spilled = 0;

#pragma nounroll
	for (__u32 i = 0; i < 8; i++) {
		const __u32 name = (flow + i) % 16;

		spilled = (__u64)bpf_map_lookup_elem(&named, &name);
	}

	const __u32 *rule = (const __u32 *)spilled;
	return rule ? admit(flow + *rule) : XDP_DROP;
}

TABLE(BPF_MAP_TYPE_HASH, __u32, 16) zones SEC(".maps");
volatile __u32 banned[64];
volatile __u32 banned_count = 6;

/*
 * Tuned code enters the loop in two versions, and the one that has a pointer in `zone` goes on in
 * the other, where that is a number of the packet's.
 */
SEC("xdp")
int
track_in_zone(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);
	volatile __u64 first, second, has_zone, zone;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	const __u32 name = 0;

	if (frame->address.words[1] < 35) {
		const __u32 *value = bpf_map_lookup_elem(&zones, &name);

		if (!value) {
			banned[0] = banned_count = 6;
			return bpf_map_update_elem(&zones, &name, &name, BPF_ANY) ? XDP_ABORTED
			                                                          : XDP_DROP;
		}
		zone = (long)value;
		has_zone = 1;
		first = 7;
		second = 9;
	} else {
		zone = first = second = flow;
		has_zone = frame->address.words[1] & 2;
		if (frame->address.words[1] >= 47)
			zone = (long)&banned[flow & 30];
	}

	__u32 i = flow & 1;
#pragma nounroll
	do {
		if (banned[i & 63] == ~flow)
			return XDP_DROP;
	} while (++i < (banned_count & 31));

	__u32 key = flow;
	if (has_zone == 1)
		key += *(const __u32 *)zone;
	return admit(key + first + second);
}

/* The flow's key takes the place of its reply's. */
SEC("xdp")
int
track_after_reply(struct xdp_md *ctx)
{
	const struct frame *frame = frame_of(ctx);

	if (!frame)
		return XDP_ABORTED;

	__u32 key = ~frame->address.words[0];

	if (bpf_map_lookup_elem(&flows, &key))
		return XDP_PASS;
	key = frame->address.words[0];
	bpf_map_update_elem(&flows, &key, &frame->address, BPF_ANY);
	return XDP_TX;
}

/* As long as one that is inlined can be. */
struct long_key {
	__u32 words[24];
};

TABLE(BPF_MAP_TYPE_LRU_HASH, struct long_key, 1 << 12) long_flows SEC(".maps");

/* Keys differ in one word, which may be any. */
SEC("xdp")
int
track_long_key(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	struct long_key key = {0};

	if (!frame)
		return XDP_ABORTED;

	const __u32 place = frame->address.words[1] % 32;

	if (place >= 24)
		return XDP_DROP;
	key.words[place] = frame->address.words[0];
	frame->found[0] = find(&long_flows, &key);
	bpf_map_update_elem(&long_flows, &key, &place, BPF_ANY);
	return XDP_TX;
}
