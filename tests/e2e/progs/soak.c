/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives a null port's packets every fate, in trains. The two VERSIONs replace each other. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "map.h"

#ifndef VERSION
#define VERSION 1
#endif
#define TRAIN 16
#define KEYS 1024

struct frame {
	__u8 bytes[64];
};

struct prefix {
	__u32 prefixlen;
	__u32 address;
};

struct tally {
	__u64 packets;
	__u64 arrivals;
	__u64 mixed; /* arrivals that another version sent */
	__u64 rule_hits;
	__u64 route_hits;
};

MAP(tallies, PERCPU_ARRAY, 1, __u32, struct tally, 0);
MAP(frames, ARRAY, 2 * TRAIN, __u32, struct frame, 0);
MAP(rules, HASH, KEYS, __u32, __u64, 0);
MAP(routes, LPM_TRIE, KEYS, struct prefix, __u64, BPF_F_NO_PREALLOC);
MAP(flows, LRU_HASH, KEYS, __u64, __u64, 0);
MAP(cpus, CPUMAP, 2, __u32, struct bpf_cpumap_val, 0);
MAP(ports, DEVMAP, 2, __u32, __u32, 0);

static __always_inline struct tally *
own_tally(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&tallies, &zero);
}

static __always_inline struct frame *
frame_of(const struct xdp_md *ctx)
{
	struct frame *frame = (void *)(long)ctx->data;

	return (void *)(frame + 1) <= (void *)(long)ctx->data_end ? frame : NULL;
}

/* The last byte of the destination's MAC address has the version. */
static __always_inline int
send_across(struct xdp_md *ctx, __u32 index, __u32 cpu)
{
	const struct frame *model = bpf_map_lookup_elem(&frames, &index);
	struct frame *frame = frame_of(ctx);

	if (!model || !frame)
		return XDP_ABORTED;
	*frame = *model;
	frame->bytes[5] = VERSION;
	return bpf_redirect_map(&cpus, cpu, XDP_DROP);
}

SEC("xdp")
int
soak(struct xdp_md *ctx)
{
	struct tally *tally = own_tally();

	if (!tally)
		return XDP_ABORTED;

	__u64 turn = tally->packets++;
	__u64 lap = turn / TRAIN / 64;
	struct prefix key = {32, turn % (KEYS - 1)};

	switch (turn / TRAIN % 64) {
	case 0:
		return send_across(ctx, (lap % 2 * TRAIN) + (turn % TRAIN), lap / 2 % 2);
	case 1:
		tally->rule_hits += bpf_map_lookup_elem(&rules, &key.address) != NULL;
		tally->route_hits += bpf_map_lookup_elem(&routes, &key) != NULL;
		bpf_map_update_elem(&flows, &turn, &lap, BPF_ANY);
		return XDP_DROP;
	case 2 ... 15:
		return bpf_redirect_map(&ports, lap % 2, XDP_ABORTED);
	case 16 ... 31:
		return XDP_TX;
	default:
		return XDP_DROP;
	}
}

SEC("xdp/cpumap")
int
arrive(struct xdp_md *ctx)
{
	struct tally *tally = own_tally();
	const struct frame *frame = frame_of(ctx);

	if (!tally || !frame)
		return XDP_ABORTED;
	tally->arrivals++;
	tally->mixed += frame->bytes[5] != VERSION;
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
