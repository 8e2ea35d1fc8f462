/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs under floods. A null port's frames are all alike, so each program makes up what a
 * sender would vary. With `flood` at 0 it does the same work for ordinary traffic.
 */
#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "map.h"

#define TABLE_SIZE 1024
#define LIVE_FLOWS 128
#define PREFIXES 1000000
#define CRC32C_POLYNOMIAL 0x105ec76f1ULL

struct flow {
	__u64 words[2];
};

struct prefix {
	__u32 prefixlen;
	__be32 address;
};

MAP(recent, LRU_HASH, TABLE_SIZE, struct flow, __u64, 0);
MAP(flows, HASH, TABLE_SIZE, struct flow, __u64, 0);
MAP(routes, LPM_TRIE, PREFIXES, struct prefix, __u32, BPF_F_NO_PREALLOC);
MAP(cpus, CPUMAP, 1, __u32, struct bpf_cpumap_val, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

__u32 flood;
__u64 turn;
volatile __u64 laps; /* of the current or the last packet that spun */
__u64 cut_short;     /* packets that were stopped well before their whole budget */

/* A flow that has or gets an entry is sent back, and any other dropped. */
static __always_inline int
track(void *table, const struct flow *flow)
{
	__u64 first = turn;

	if (bpf_map_lookup_elem(table, flow) != NULL)
		return XDP_TX;
	return bpf_map_update_elem(table, flow, &first, BPF_NOEXIST) == 0 ? XDP_TX : XDP_DROP;
}

/* In a flood, three packets in four come from a source that never returns. */
static __always_inline int
track_sources(void *table)
{
	__u64 number = turn++;
	struct flow flow = {
		{flood && number % 4 != 0 ? LIVE_FLOWS + number : number / 4 % LIVE_FLOWS}};

	return track(table, &flow);
}

SEC("xdp")
int
spoofed(struct xdp_md *ctx)
{
	return track_sources(&recent);
}

SEC("xdp")
int
crowded(struct xdp_md *ctx)
{
	return track_sources(&flows);
}

/* In a flood, all keys have one CRC-32C under every seed, and their words cancel by xor. */
SEC("xdp")
int
colliding(struct xdp_md *ctx)
{
	__u64 number = turn++ % (TABLE_SIZE / 2);
	__u64 multiple = 0;

#pragma unroll
	for (int bit = 0; bit < 9; bit++)
		multiple ^= (number >> bit & 1) * (CRC32C_POLYNOMIAL << bit);

	struct flow flow = {{multiple, flood ? multiple : ~number}};

	return track(&flows, &flow);
}

/* Adds a /24 for each packet until there are enough; a flood then spreads over them all. */
SEC("xdp")
int
routed(struct xdp_md *ctx)
{
	__u64 number = turn++;
	__u32 index = flood || number <= PREFIXES ? number % (PREFIXES + 1) : number % LIVE_FLOWS;
	struct prefix key = {24, bpf_htonl(index * 2654435761U << 8)};

	if (number <= PREFIXES)
		bpf_map_update_elem(&routes, &key, &index, BPF_NOEXIST);
	key.prefixlen = 32;

	const __u32 *route = bpf_map_lookup_elem(&routes, &key);

	if (route == NULL)
		return XDP_DROP;
	return *route == index ? XDP_TX : XDP_ABORTED;
}

SEC("xdp")
int
reporting(struct xdp_md *ctx)
{
	__u64 number = turn++;

	if (flood || number % (1 << 16) == 0)
		bpf_ringbuf_output(&records, &number, sizeof(number), 0);
	return XDP_TX;
}

/* In a flood, a cpumap gets every packet. Otherwise it gets few enough for a slow program. */
SEC("xdp")
int
handing_over(struct xdp_md *ctx)
{
	return flood || turn++ % (1 << 12) == 0 ? bpf_redirect_map(&cpus, 0, XDP_DROP) : XDP_DROP;
}

SEC("xdp/cpumap")
int
slow(struct xdp_md *ctx)
{
	for (volatile int lap = 0; lap < 1000; lap++)
		continue;
	return XDP_DROP;
}

/* In a flood the loop has no end. Never load this into a kernel. */
static __always_inline int
spin(void)
{
	__u64 end = flood ? -1 : 16;

	cut_short += laps > 16 && laps < 1 << 20;
	for (laps = 0; laps != end; laps++)
		continue;
	return XDP_DROP;
}

SEC("xdp")
int
spinning(struct xdp_md *ctx)
{
	return spin();
}

SEC("xdp/cpumap")
int
spinning_later(struct xdp_md *ctx)
{
	return spin();
}

/* Far more turns than a reduced budget has, and far fewer than a whole one. */
SEC("xdp")
int
lengthy(struct xdp_md *ctx)
{
	for (volatile __u32 turns = 100000; turns != 0; turns--)
		continue;
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
