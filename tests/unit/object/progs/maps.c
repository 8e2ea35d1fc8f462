/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct locked {
	__u64 count;
	struct bpf_spin_lock lock;
};

struct timed {
	struct bpf_timer timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 7);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(pinning, LIBBPF_PIN_BY_NAME);
	__type(key, __u16);
	__type(value, struct locked);
} locks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct timed);
} timers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 1U << 31);
	__uint(value_size, 6);
	__uint(map_extra, 3);
} bloom SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	enum {
		HASHES = 5
	} map_extra; /* what __ulong() expands to */
} wide_extra SEC(".maps");

struct leaf {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
};

struct leaf exported SEC(".maps");
static struct leaf private_a SEC(".maps");
static struct leaf private_b SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 5);
	__type(key, __u32);
	__array(values, struct leaf);
} outer SEC(".maps") = {.values = {[0] = &exported, [4] = &private_b}};

SEC("xdp")
int
tail(struct xdp_md *ctx)
{
	return XDP_TX;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} jumps SEC(".maps") = {.values = {[2] = tail}};

SEC("xdp")
int
user(struct xdp_md *ctx)
{
	__u32 key = 0;

	bpf_map_delete_elem(&private_b, &key);
	bpf_map_delete_elem(&private_a, &key);
	bpf_tail_call(ctx, &jumps, 2);
	return XDP_PASS;
}
