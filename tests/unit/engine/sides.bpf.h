/* SPDX-License-Identifier: BSD-3-Clause */
/* The maps and programs that all tests of tuned code have. */
#ifndef XDPB_TEST_SIDES_BPF_H
#define XDPB_TEST_SIDES_BPF_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "tuning.h"

#define TABLE(kind, key_type, entries)        \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, entries); \
		__type(key, key_type);        \
		__type(value, __u32);         \
	}
#define TRIE(key_type)                                \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_LPM_TRIE);  \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__uint(max_entries, 2048);            \
		__type(key, key_type);                \
		__type(value, __u32);                 \
	}

typedef TABLE(BPF_MAP_TYPE_ARRAY, __u32, 1) inner_array;

TABLE(BPF_MAP_TYPE_ARRAY, __u32, 1) settings SEC(".maps");
TABLE(BPF_MAP_TYPE_PERCPU_ARRAY, __u32, 16) rules SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, __u32, 16) named SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, __u32, 16) empty SEC(".maps");
TABLE(BPF_MAP_TYPE_HASH, struct address, 1024) services SEC(".maps");
TABLE(BPF_MAP_TYPE_LRU_HASH, __u32, 1 << 15) flows SEC(".maps");
TABLE(BPF_MAP_TYPE_PROG_ARRAY, __u32, 4) chain SEC(".maps");
TRIE(struct prefix_v4) prefixes_v4 SEC(".maps");
TRIE(struct prefix_v6) prefixes_v6 SEC(".maps");
inner_array first SEC(".maps");
inner_array second SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, inner_array);
} outer SEC(".maps") = {.values = {&first}};

typedef TABLE(BPF_MAP_TYPE_LRU_HASH, __u32, 64) inner_hash;

inner_hash odd SEC(".maps");
inner_hash even SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, inner_hash);
} hashes SEC(".maps") = {.values = {&even, &odd}};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tally);
} tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

volatile __u32 global;

static __always_inline struct frame *
frame_of(const struct xdp_md *ctx)
{
	struct frame *frame = (void *)(long)ctx->data;

	return (void *)(frame + 1) <= (void *)(long)ctx->data_end ? frame : NULL;
}

static __always_inline __u32
find(void *map, const void *key)
{
	const __u32 *value = map ? bpf_map_lookup_elem(map, key) : NULL;

	return value ? *value : MISSING;
}

static __always_inline __u32
find_number(void *map, __u32 key)
{
	return find(map, &key);
}

/* Counts a flow's packets, and forgets the flow when the second word says so. */
SEC("xdp")
int
track(struct xdp_md *ctx)
{
	struct frame *frame = frame_of(ctx);
	const __u32 one = 1;

	if (!frame)
		return XDP_ABORTED;

	const __u32 flow = frame->address.words[0];
	__u32 *packets = bpf_map_lookup_elem(&flows, &flow);

	if (!packets)
		return bpf_map_update_elem(&flows, &flow, &one, BPF_NOEXIST) == 0 ? XDP_PASS
		                                                                  : XDP_DROP;
	frame->found[0] = ++*packets;
	if (frame->address.words[1] == 0)
		bpf_map_delete_elem(&flows, &flow);
	return XDP_TX;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#endif
