/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs with effects of every kind before a lookup in a large table. A packet is four words: a
 * flow, a peer, a hop count and an answer.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define CHAIN_LENGTH 4

#define MAP(name, kind, entries)              \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, entries); \
		__type(key, __u32);           \
		__type(value, __u32);         \
	} name SEC(".maps")

MAP(chain, BPF_MAP_TYPE_PROG_ARRAY, CHAIN_LENGTH);
MAP(peers, BPF_MAP_TYPE_LRU_HASH, 64);
MAP(zones, BPF_MAP_TYPE_LRU_HASH, 16);
MAP(flows, BPF_MAP_TYPE_LRU_HASH, 1 << 15);
/* These could outgrow the caches, but stay small. */
MAP(banned, BPF_MAP_TYPE_HASH, 1 << 15);
MAP(wide_zones, BPF_MAP_TYPE_HASH, 1 << 15);

__u64 packets;
__u64 atomic_packets;
__u64 root_packets;

/* The flow's key is its word plus the value in `zones`, which must have key 0. */
SEC("xdp")
int
track(struct xdp_md *ctx)
{
	__u32 *words = (void *)(long)ctx->data;
	const __u32 zero = 0;

	if ((void *)(words + 4) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;
	__sync_fetch_and_add(&atomic_packets, 1);
	words[2]++;

	/* The slice sees no count change, so it looks up peers that the program does not. */
	__u32 peer = words[1];
	__u32 *known = packets++ % 3 == 0 ? bpf_map_lookup_elem(&peers, &peer) : NULL;
	__u32 *zone = bpf_map_lookup_elem(&zones, &zero);
	if (!zone || (known && *known == ~0U))
		return XDP_ABORTED;
	if (!known && packets % 3 == 1)
		bpf_map_update_elem(&peers, &peer, &zero, BPF_ANY);

	__u32 key = words[0] + *zone;
	__u32 random = bpf_get_prandom_u32();
	__u32 *seen = bpf_map_lookup_elem(&flows, &key);
	if (seen) {
		words[3] = ++*seen;
		return known ? XDP_TX : XDP_PASS;
	}
	bpf_map_update_elem(&flows, &key, &random, BPF_ANY);
	return XDP_DROP;
}

__u64 last_time;

/* No packet ends early, unless time stands still, or a clock or a random number is 0. */
SEC("xdp")
int
timed(struct xdp_md *ctx)
{
	__u32 *words = (void *)(long)ctx->data;
	const __u64 now = bpf_ktime_get_ns();

	if ((void *)(words + 1) > (void *)(long)ctx->data_end || now <= last_time ||
	    !bpf_ktime_get_boot_ns() || !bpf_ktime_get_coarse_ns() || !bpf_ktime_get_tai_ns() ||
	    !bpf_jiffies64() || !bpf_get_prandom_u32())
		return XDP_ABORTED;
	last_time = now;

	__u32 key = words[0];
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}

SEC("xdp")
int
learn(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;
	/* No packet makes this lookup, and none that did would go on to the update. */
	if (words[0] == ~0U)
		return bpf_map_lookup_elem(&flows, &words[1]) ? XDP_PASS : XDP_ABORTED;
	return bpf_map_update_elem(&flows, &words[0], &words[1], BPF_NOEXIST) == 0 ? XDP_TX
	                                                                           : XDP_DROP;
}

/* Removes the flow's word, and takes the peer's for the key. */
SEC("xdp")
int
unwrapped(struct xdp_md *ctx)
{
	if (bpf_xdp_adjust_head(ctx, sizeof(__u32)) != 0)
		return XDP_ABORTED;

	const __u32 *words = (void *)(long)ctx->data;
	if ((void *)(words + 1) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 key = words[0];
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}

/* Leaves a frame that starts with the peer plus 1, and then the peer. */
SEC("xdp")
int
rewritten(struct xdp_md *ctx)
{
	if (bpf_xdp_adjust_head(ctx, sizeof(__u32)) != 0)
		return XDP_ABORTED;

	volatile __u32 *words = (void *)(long)ctx->data;
	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 word = words[0]++;
	if (bpf_xdp_store_bytes(ctx, sizeof(word), (void *)&word, sizeof(word)) != 0)
		return XDP_ABORTED;
	bpf_tail_call(ctx, &chain, CHAIN_LENGTH - 1);
	return XDP_ABORTED;
}

SEC("xdp")
int
add_words(struct xdp_md *ctx)
{
	__u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;
	words[0] += words[1];
	return bpf_map_lookup_elem(&flows, words) ? XDP_TX : XDP_DROP;
}

/* A peer in either blocklist ends the packet. */
SEC("xdp")
int
filtered(struct xdp_md *ctx)
{
	__u32 *words = (void *)(long)ctx->data;
	const __u32 zero = 0;

	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 peer = words[1];
	if (bpf_map_lookup_elem(&peers, &peer) || bpf_map_lookup_elem(&banned, &peer))
		return XDP_DROP;

	const __u32 *zone = bpf_map_lookup_elem(&wide_zones, &zero);
	if (!zone)
		return XDP_ABORTED;

	const __u32 key = words[0] + *zone;
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_PASS;
}

/* The key is the value that the peer has in another large table. */
SEC("xdp")
int
by_owner(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 *owner = bpf_map_lookup_elem(&wide_zones, &words[1]);
	return owner && bpf_map_lookup_elem(&flows, owner) ? XDP_TX : XDP_DROP;
}

extern int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *ptr) __ksym;
extern void *bpf_dynptr_slice_rdwr(const struct bpf_dynptr *ptr, __u32 offset, void *buffer,
                                   __u32 size) __ksym;

/* The key is the sum of the first two words, and the third is counted up. */
SEC("xdp")
int
through_dynptr(struct xdp_md *ctx)
{
	struct bpf_dynptr packet;
	__u32 buffer[2] = {0};
	__u32 key;

	if (bpf_dynptr_from_xdp(ctx, 0, &packet) != 0 ||
	    bpf_dynptr_read(&key, sizeof(key), &packet, 0, 0) != 0)
		return XDP_ABORTED;

	__u32 *words = bpf_dynptr_slice_rdwr(&packet, sizeof(key), buffer, sizeof(buffer));
	if (!words)
		return XDP_ABORTED;
	words[1]++;
	key += words[0];
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 1 << 15);
	__type(value, __u32);
} contacts SEC(".maps");

SEC("xdp")
int
first_sight(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 1) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	__u32 flow = words[0];
	if (bpf_map_peek_elem(&contacts, &flow) == 0)
		return XDP_DROP;
	return bpf_map_push_elem(&contacts, &flow, BPF_ANY) == 0 ? XDP_TX : XDP_ABORTED;
}

/* Only a peer that has a zone reaches the flows. */
SEC("xdp")
int
allowed(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 peer = words[1];
	const __u32 key = words[0];
	const __u32 *zone = bpf_map_lookup_elem(&zones, &peer);
	if (!zone || *zone == 0)
		return XDP_PASS;
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}

struct parsed {
	__u32 zone; /* no program writes it */
	__u32 flow;
	__u32 packets;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct parsed);
} scratch SEC(".maps");

static __always_inline volatile __u32 *
meta_of(const struct xdp_md *ctx)
{
	__u32 *meta = (void *)(long)ctx->data_meta;

	return (void *)(meta + 1) <= (void *)(long)ctx->data ? meta : NULL;
}

/* Passes the flow on in a per-CPU array, and the peer in metadata that takes the flow's place. */
SEC("xdp")
int
parse(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;
	struct parsed *parsed = bpf_map_lookup_elem(&scratch, &(__u32){0});

	if (!parsed || (void *)(words + 2) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;

	const __u32 peer = words[1];

	parsed->flow = words[0];
	parsed->packets++;
	if (bpf_xdp_adjust_head(ctx, sizeof(__u32)) != 0 || bpf_xdp_adjust_meta(ctx, -4) != 0)
		return XDP_ABORTED;

	volatile __u32 *meta = meta_of(ctx);
	if (!meta)
		return XDP_ABORTED;
	*meta = peer;
	bpf_tail_call(ctx, &chain, CHAIN_LENGTH - 1);
	return XDP_ABORTED;
}

SEC("xdp")
int
add_parsed(struct xdp_md *ctx)
{
	const struct parsed *parsed = bpf_map_lookup_elem(&scratch, &(__u32){0});
	const volatile __u32 *meta = meta_of(ctx);

	if (!parsed || !meta)
		return XDP_ABORTED;

	const __u32 key = parsed->zone + parsed->flow + *meta;
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}

SEC("xdp")
int
find_parsed(struct xdp_md *ctx)
{
	const struct parsed *parsed = bpf_map_lookup_elem(&scratch, &(__u32){0});

	return parsed && bpf_map_lookup_elem(&flows, &parsed->flow) ? XDP_TX : XDP_DROP;
}

SEC("xdp")
int
root(struct xdp_md *ctx)
{
	root_packets++;
#pragma nounroll
	for (__u32 i = 0; i < CHAIN_LENGTH; i++)
		bpf_tail_call(ctx, &chain, i);
	return XDP_ABORTED;
}

static __noinline int
call_last(struct xdp_md *ctx)
{
	volatile int missed = XDP_ABORTED;

	bpf_tail_call(ctx, &chain, CHAIN_LENGTH - 1);
	return missed;
}

SEC("xdp")
int
nested_root(struct xdp_md *ctx)
{
	int verdict = call_last(ctx);

	root_packets += verdict;
	return verdict;
}

SEC("xdp")
int
plain(struct xdp_md *ctx)
{
	return packets++ % 2 ? XDP_TX : XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

MAP(offsets, BPF_MAP_TYPE_ARRAY, 1);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, __typeof__(offsets));
} tables SEC(".maps") = {.values = {&offsets}};

/* The key is the flow plus a value in an inner array. */
SEC("xdp")
int
through_inner_array(struct xdp_md *ctx)
{
	const __u32 *words = (void *)(long)ctx->data;
	const __u32 zero = 0;
	void *table = bpf_map_lookup_elem(&tables, &zero);
	const __u32 *offset = table ? bpf_map_lookup_elem(table, &zero) : NULL;

	if ((void *)(words + 1) > (void *)(long)ctx->data_end || !offset)
		return XDP_ABORTED;

	const __u32 key = words[0] + *offset;
	return bpf_map_lookup_elem(&flows, &key) ? XDP_TX : XDP_DROP;
}
