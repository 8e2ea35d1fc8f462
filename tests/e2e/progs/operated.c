/* SPDX-License-Identifier: BSD-3-Clause */
/* A program to operate on. The macros make the other versions that replace it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#ifndef VERSION
#define VERSION 1
#endif
#ifndef TABLE_SIZE
#define TABLE_SIZE 4096
#endif
#ifndef TABLE_KEY
#define TABLE_KEY __u32
#endif
#ifndef CHECK
#define CHECK check
#endif

#define MAP(name, kind, count, key_type, value_type) \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_##kind);   \
		__uint(max_entries, count);          \
		__type(key, key_type);               \
		__type(value, value_type);           \
	} name SEC(".maps")

struct rule {
	__u16 port;
	__s32 weight;
	char label[8];
};

/* Moves every map and program to another id, and every type to another number. */
#if VERSION % 2 == 0
MAP(added, ARRAY, 1, __u32, __s16);

SEC("xdp/devmap")
int
padding(struct xdp_md *ctx)
{
	return XDP_PASS;
}
#endif

MAP(table, HASH, TABLE_SIZE, TABLE_KEY, __u64);
MAP(rules, HASH, 4, __be32, struct rule);
MAP(by_version, PERCPU_ARRAY, 3, __u32, __u64);
MAP(ports, DEVMAP, 4, __u32, struct bpf_devmap_val);
MAP(cpus, CPUMAP, 2, __u32, struct bpf_cpumap_val);
MAP(jumps, PROG_ARRAY, 4, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4);
	__type(value, __u32);
} backlog SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 64);
	__type(value, __u32);
} seen SEC(".maps");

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
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(max_entries, 1);
			__type(key, __u32);
			__type(value, __u64);
		});
} tenants SEC(".maps");

volatile const __u32 constant = 5;
__u32 verdict = XDP_TX;
__u64 packets;
__u64 checked;
__u64 mixed;
__u32 announcements;

/* Finds out whether the packet's earlier stages were of this version. */
static __always_inline void
check_version(struct xdp_md *ctx)
{
	__u8 *data = (void *)(long)ctx->data;

	__sync_fetch_and_add(&checked, 1);
	if (data + 1 > (__u8 *)(long)ctx->data_end || *data != VERSION)
		__sync_fetch_and_add(&mixed, 1);
}

SEC("xdp")
int
CHECK(struct xdp_md *ctx)
{
	check_version(ctx);
	return verdict;
}

SEC("xdp/cpumap")
int
on_cpu(struct xdp_md *ctx)
{
	check_version(ctx);
	return bpf_redirect_map(&ports, 0, XDP_DROP);
}

static __always_inline void
count(void *map, __u32 key)
{
	__u64 *value = map ? bpf_map_lookup_elem(map, &key) : NULL;

	if (value)
		__sync_fetch_and_add(value, 1);
}

SEC("xdp")
int
operated(struct xdp_md *ctx)
{
	__u8 *data = (void *)(long)ctx->data;
	__u32 zero = 0;

	if (data + 1 > (__u8 *)(long)ctx->data_end)
		return XDP_ABORTED;
	*data = VERSION;
	__sync_fetch_and_add(&packets, 1);
	count(&by_version, VERSION);
	count(&table, 0);
	count(bpf_map_lookup_elem(&tenants, &zero), 0);
	if (announcements > 0) {
		__u32 left = --announcements;

		bpf_printk("%u left of %u\n", left, constant);
		bpf_ringbuf_output(&records, &left, sizeof(left), 0);
	}
	bpf_tail_call(ctx, &jumps, 0);
	return bpf_redirect_map(&cpus, bpf_get_smp_processor_id(), 0) ?: verdict;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
