/* SPDX-License-Identifier: BSD-3-Clause */
/* Has effects of every kind before its lookups in large maps, so look-ahead must leave them out. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define FILLED 100000

#define MAP(name, kind, entries)              \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, entries); \
		__type(key, __u32);           \
		__type(value, __u32);         \
	} name SEC(".maps")

MAP(small, BPF_MAP_TYPE_HASH, 16);
MAP(flows, BPF_MAP_TYPE_LRU_HASH, FILLED);
MAP(weights, BPF_MAP_TYPE_ARRAY, 1 << 20);

__u64 packets;
__u64 atomic_packets;

static long
fill(__u64 index, void *unused)
{
	__u32 key = index;

	return bpf_map_update_elem(&flows, &key, &key, BPF_ANY);
}

SEC("xdp")
int
far(struct xdp_md *ctx)
{
	__u32 *words = (void *)(long)ctx->data;

	if ((void *)(words + 4) > (void *)(long)ctx->data_end)
		return XDP_ABORTED;
	if (packets++ == 0)
		bpf_loop(FILLED, fill, NULL, 0);
	__sync_fetch_and_add(&atomic_packets, 1);
	words[1]++;

	__u32 key = words[0];
	__u32 group = key % 16;
	__u32 random = bpf_get_prandom_u32();
	bpf_map_update_elem(&small, &group, &random, BPF_NOEXIST);
	__u32 *salt = bpf_map_lookup_elem(&small, &group);
	if (!salt)
		return XDP_ABORTED;
	words[2] = ++*salt;
	if (bpf_xdp_adjust_head(ctx, -4) != 0)
		return XDP_ABORTED;

	__u32 *seen = bpf_map_lookup_elem(&flows, &key);
	if (seen) {
		++*seen;
		return XDP_TX;
	}
	bpf_map_update_elem(&flows, &key, &group, BPF_ANY);

	__u32 *weight = bpf_map_lookup_elem(&weights, &key);
	if (weight)
		++*weight;
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
