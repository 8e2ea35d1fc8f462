/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs whose results depend on each kind of state that compare has to carry to the kernel. */
#include "packet.h"

#define KEYED(name, kind, entries, value_type)     \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")

#define KEYLESS(name, kind)                        \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 1024);         \
		__type(value, __u32);              \
	} name SEC(".maps")

KEYED(large, ARRAY, 1 << 21, __u32);
KEYED(per_cpu, PERCPU_HASH, 256, __u32);
KEYED(recent, LRU_HASH, 16, __u32);
KEYED(devices, DEVMAP_HASH, 4, __u32);
KEYED(cpus, CPUMAP, 4, __u32);
KEYED(sockets, XSKMAP, 4, __u32);
KEYED(samples, PERF_EVENT_ARRAY, 0, __u32);
KEYLESS(queue, QUEUE);
KEYLESS(stack, STACK);
KEYLESS(bloom, BLOOM_FILTER);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_HASH);
			__uint(max_entries, 256);
			__type(key, __u32);
			__type(value, __u32);
		});
} outer SEC(".maps");

const volatile __u32 step = 1;
__u32 total = 7;

/* The first byte of the frame, or 0. */
static __always_inline __u32
first_byte(const struct xdp_md *ctx)
{
	struct cursor cursor = cursor_start(ctx);
	const __u8 *byte = cursor_take(&cursor, 1);

	return byte ? *byte : 0;
}

static __always_inline void
add_step(void *map, __u32 key)
{
	const __u32 *old = bpf_map_lookup_elem(map, &key);
	__u32 sum = (old ? *old : 0) + step;

	bpf_map_update_elem(map, &key, &sum, BPF_ANY);
}

/* A section name from before libbpf 1.0. */
SEC("xdp_tally")
int
tally(struct xdp_md *ctx)
{
	__u32 key = first_byte(ctx);
	__u32 cpu = bpf_get_smp_processor_id();
	void *inner = bpf_map_lookup_elem(&outer, &cpu);

	total += step;
	add_step(&large, key << 13);
	add_step(&per_cpu, key);
	if (inner)
		add_step(inner, key);
	return XDP_PASS;
}

SEC("xdp")
int
remember(struct xdp_md *ctx)
{
	add_step(&recent, first_byte(ctx));
	return XDP_PASS;
}

SEC("xdp")
int
shuffle(struct xdp_md *ctx)
{
	__u32 value = first_byte(ctx);
	int verdict = bpf_map_peek_elem(&bloom, &value) == 0 ? XDP_DROP : XDP_PASS;

	bpf_map_push_elem(&stack, &value, BPF_ANY);
	if (bpf_map_pop_elem(&queue, &value) == 0)
		bpf_map_push_elem(&stack, &value, BPF_ANY);
	return verdict;
}

SEC("xdp")
int
emit(struct xdp_md *ctx)
{
	__u32 value = first_byte(ctx);
	__u64 packet_bytes = value % 8;

	if (bpf_ringbuf_output(&records, &value, sizeof(value), 0) != 0)
		return XDP_DROP;
	if (bpf_perf_event_output(ctx, &samples, packet_bytes << 32 | BPF_F_CURRENT_CPU, &value,
	                          sizeof(value)) != 0)
		return XDP_DROP;
	return XDP_PASS;
}

SEC("xdp")
int
redirect(struct xdp_md *ctx)
{
	__u32 byte = first_byte(ctx);

	if (byte / 4 == 0)
		return bpf_redirect_map(&devices, byte % 4, XDP_DROP);
	if (byte / 4 == 1)
		return bpf_redirect_map(&cpus, byte % 4, XDP_DROP);
	return bpf_redirect_map(&sockets, byte % 4, XDP_DROP);
}

static long
add_chance(__u32 turn, __u64 *sum)
{
	*sum += bpf_get_prandom_u32();
	return 0;
}

static __noinline __u64
read_clocks(void)
{
	return bpf_ktime_get_ns() + bpf_ktime_get_boot_ns() + bpf_jiffies64();
}

/* Branches, a call and a callback all span the helper calls that the kernel's copy loses. */
SEC("xdp")
int
stamp(struct xdp_md *ctx)
{
	__u64 stamp = first_byte(ctx) % 2 ? bpf_get_prandom_u32() : read_clocks();

	bpf_loop(3, add_chance, &stamp, 0);
	return bpf_xdp_store_bytes(ctx, 0, &stamp, sizeof(stamp)) == 0 ? XDP_TX : XDP_DROP;
}

SEC("xdp.frags")
int
trim(struct xdp_md *ctx)
{
	if (bpf_xdp_adjust_head(ctx, -8) != 0 || bpf_xdp_adjust_tail(ctx, -30) != 0)
		return XDP_DROP;
	return XDP_TX;
}

SEC("xdp")
int
odd_verdict(struct xdp_md *ctx)
{
	return 77;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} jumps SEC(".maps") = {.values = {[0] = (void *)odd_verdict}};

SEC("xdp")
int
jump(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &jumps, first_byte(ctx));
	return XDP_DROP;
}

/* Neither side has a use for it, and it would not load. */
SEC("tp_btf/no_such_tracepoint")
int
bystander(void *ctx)
{
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
