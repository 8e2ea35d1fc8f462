/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Small programs for bench_against.py, each with another way of keeping state for its flows. They
 * take only IPv4 without options, fill their own maps, and send every frame back.
 */
#include "packet.h"

#define ENTRIES 2000000
#define SKETCH_WIDTH (1 << 22)
#define SKETCH_ROWS 3

struct headers {
	struct ethhdr eth;
	struct iphdr ip;
	__be16 ports[2];
} __attribute__((packed));

struct tuple {
	__be32 source;
	__be32 destination;
	__be16 ports[2];
	__u32 protocol;
};

struct counts {
	__u64 packets;
	__u64 bytes;
};

struct bucket {
	struct bpf_spin_lock lock;
	__u32 tokens;
	__u64 time;
};

struct histogram {
	struct counts total;
	__u64 by_length[24];
	__u64 last_id;
};

#define MAP(name, kind, key_type, value_type)      \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, ENTRIES);      \
		__type(key, key_type);             \
		__type(value, value_type);         \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

MAP(flows, LRU_HASH, struct tuple, struct counts);
MAP(hosts, LRU_HASH, __be32, struct counts);
MAP(owners, LRU_HASH, struct tuple, __u32);
MAP(histograms, LRU_HASH, struct tuple, struct histogram);
MAP(buckets, HASH, __be32, struct bucket);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SKETCH_ROWS *SKETCH_WIDTH);
	__type(key, __u32);
	__type(value, __u32);
} cells SEC(".maps");

static __always_inline struct headers *
headers_of(const struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	struct headers *headers = cursor_take(&cursor, sizeof(*headers));

	if (!headers || headers->eth.h_proto != bpf_htons(ETH_P_IP) || headers->ip.ihl != 5)
		return NULL;
	return headers;
}

static __always_inline struct tuple
tuple_of(const struct headers *headers)
{
	return (struct tuple){headers->ip.saddr,
	                      headers->ip.daddr,
	                      {headers->ports[0], headers->ports[1]},
	                      headers->ip.protocol};
}

static __always_inline void
count(void *map, const void *key, const struct headers *headers, bool atomically)
{
	const __u64 bytes = bpf_ntohs(headers->ip.tot_len);
	struct counts *counts = bpf_map_lookup_elem(map, key);

	if (!counts) {
		bpf_map_update_elem(map, key, &(struct counts){1, bytes}, BPF_NOEXIST);
	} else if (atomically) {
		__sync_fetch_and_add(&counts->packets, 1);
		__sync_fetch_and_add(&counts->bytes, bytes);
	} else {
		counts->packets++;
		counts->bytes += bytes;
	}
}

SEC("xdp")
int
atomics(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const struct tuple tuple = tuple_of(headers);

	count(&flows, &tuple, headers, true);
	return XDP_TX;
}

SEC("xdp")
int
three_lookups(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const struct tuple tuple = tuple_of(headers);
	const struct tuple reverse = {
		tuple.destination, tuple.source, {tuple.ports[1], tuple.ports[0]}, tuple.protocol};

	if (bpf_map_lookup_elem(&flows, &reverse))
		return XDP_PASS;
	count(&flows, &tuple, headers, false);
	count(&hosts, &tuple.source, headers, false);
	return XDP_TX;
}

SEC("xdp")
int
updates(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const struct tuple tuple = tuple_of(headers);
	const struct counts *old = bpf_map_lookup_elem(&flows, &tuple);
	struct counts counts = old ? *old : (struct counts){};

	counts.packets++;
	counts.bytes += bpf_ntohs(headers->ip.tot_len);
	bpf_map_update_elem(&flows, &tuple, &counts, BPF_ANY);
	return XDP_TX;
}

SEC("xdp")
int
large_values(struct xdp_md *ctx)
{
	static const struct histogram empty;
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const struct tuple tuple = tuple_of(headers);
	const __u32 bytes = bpf_ntohs(headers->ip.tot_len);
	struct histogram *histogram = bpf_map_lookup_elem(&histograms, &tuple);

	if (!histogram) {
		bpf_map_update_elem(&histograms, &tuple, &empty, BPF_NOEXIST);
		return XDP_TX;
	}
	histogram->total.packets++;
	histogram->total.bytes += bytes;
	histogram->by_length[bytes / 128 % 16]++;
	histogram->last_id = headers->ip.id;
	return XDP_TX;
}

SEC("xdp")
int
spin_lock(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const __be32 source = headers->ip.saddr;
	const __u64 now = bpf_ktime_get_coarse_ns();
	struct bucket *bucket = bpf_map_lookup_elem(&buckets, &source);

	if (!bucket) {
		bpf_map_update_elem(&buckets, &source, &(struct bucket){.time = now}, BPF_NOEXIST);
		return XDP_TX;
	}
	bpf_spin_lock(&bucket->lock);
	bucket->tokens += (now - bucket->time) / 1024 - 1;
	bucket->time = now;
	bpf_spin_unlock(&bucket->lock);
	return XDP_TX;
}

__u32 last_owner;

/* The second key is the first lookup's value. */
SEC("xdp")
int
chained_keys(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	const struct tuple tuple = tuple_of(headers);
	const __u32 *found = bpf_map_lookup_elem(&owners, &tuple);
	const __u32 owner = found ? *found : ++last_owner;

	if (!found)
		bpf_map_update_elem(&owners, &tuple, &owner, BPF_NOEXIST);
	count(&hosts, &owner, headers, false);
	return XDP_TX;
}

SEC("xdp")
int
rewritten_headers(struct xdp_md *ctx)
{
	struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;
	if (headers->ports[1] == bpf_htons(80)) {
		headers->ip.daddr = bpf_htonl(0x0a000001);
		headers->ports[1] = bpf_htons(8080);
	}
	asm volatile("" ::: "memory"); /* as between two steps of a larger program */

	const struct tuple tuple = tuple_of(headers);

	count(&flows, &tuple, headers, false);
	return XDP_TX;
}

/* A count-min sketch, in an array. */
SEC("xdp")
int
sketch(struct xdp_md *ctx)
{
	const struct headers *headers = headers_of(ctx);

	if (!headers)
		return XDP_PASS;

	__u64 hash = headers->ip.saddr;
	__u32 least = -1;

	for (__u32 row = 0; row < SKETCH_ROWS; row++) {
		hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;

		const __u32 index = row * SKETCH_WIDTH + (hash >> 32) % SKETCH_WIDTH;
		__u32 *cell = bpf_map_lookup_elem(&cells, &index);

		if (cell && ++*cell < least)
			least = *cell;
	}
	return least > 1U << 31 ? XDP_DROP : XDP_TX;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
