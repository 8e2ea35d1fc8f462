/* SPDX-License-Identifier: BSD-3-Clause */
/* The source of 0.1/sample.o. It uses each kind of thing that a stored file can hold. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define SIZED(kind, count)                 \
	__uint(type, BPF_MAP_TYPE_##kind); \
	__uint(max_entries, count)
#define KEYED(name, kind, count, key_type, value_type) \
	struct {                                       \
		SIZED(kind, count);                    \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

enum mode {
	MODE_COUNT = 1,
	MODE_BOUNCE = 2,
};

struct rule {
	enum mode mode;
	__be16 port;
	__u8 mac[6];
	char label[8];
	__u32 weight : 4;
	__s64 credit;
};

struct prefix {
	__u32 prefixlen;
	__be32 addr;
};

KEYED(rules, HASH, 16, __be32, struct rule);
KEYED(last_seen, LRU_HASH, 1024, __be32, __u64);
KEYED(totals, PERCPU_ARRAY, 2, __u32, __u64);
KEYED(jumps, PROG_ARRAY, 2, __u32, __u32);
KEYED(ports, DEVMAP, 2, __u32, struct bpf_devmap_val);
KEYED(cpus, CPUMAP, 1, __u32, struct bpf_cpumap_val);
KEYED(sockets, XSKMAP, 1, __u32, __u32);
KEYED(samples, PERF_EVENT_ARRAY, 1, __u32, __u32);

struct {
	SIZED(LPM_TRIE, 16);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct prefix);
	__type(value, __u8);
} blocked SEC(".maps");

struct {
	SIZED(QUEUE, 8);
	__type(value, __u32);
} tickets SEC(".maps");

struct {
	SIZED(BLOOM_FILTER, 1024);
	__type(value, __be32);
} suspects SEC(".maps");

struct {
	SIZED(RINGBUF, 4096);
} records SEC(".maps");

struct {
	SIZED(ARRAY_OF_MAPS, 2);
	__type(key, __u32);
	__array(
		values, struct {
			SIZED(ARRAY, 1);
			__type(key, __u32);
			__type(value, __u64);
		});
} tenants SEC(".maps");

volatile const __u32 mark = 1;
__u32 ticket;

enum {
	SOURCE_OFFSET = 26, /* of an IPv4 header's source address */
};

static __always_inline void
count(void *map)
{
	__u32 zero = 0;
	__u64 *value = map != NULL ? bpf_map_lookup_elem(map, &zero) : NULL;

	if (value != NULL)
		*value += 1;
}

static __always_inline void
note(struct xdp_md *ctx, __be32 source)
{
	__u64 now = bpf_ktime_get_ns();
	__u32 zero = 0;

	count(&totals);
	count(bpf_map_lookup_elem(&tenants, &zero));
	bpf_map_update_elem(&last_seen, &source, &now, BPF_ANY);
	bpf_ringbuf_output(&records, &source, sizeof(source), 0);
	bpf_perf_event_output(ctx, &samples, 0, &source, sizeof(source));
}

SEC("xdp")
int
sample(struct xdp_md *ctx)
{
	struct prefix key = {.prefixlen = 32};

	if (bpf_xdp_load_bytes(ctx, SOURCE_OFFSET, &key.addr, sizeof(key.addr)) != 0)
		return XDP_ABORTED;
	note(ctx, key.addr);
	if (bpf_map_lookup_elem(&blocked, &key) != NULL)
		return XDP_DROP;
	if (bpf_map_peek_elem(&suspects, &key.addr) == 0)
		return bpf_redirect_map(&ports, 0, XDP_ABORTED);

	const struct rule *rule = bpf_map_lookup_elem(&rules, &key.addr);
	if (rule != NULL && rule->mode == MODE_BOUNCE)
		bpf_tail_call(ctx, &jumps, 0);
	return XDP_PASS;
}

SEC("xdp")
int
bounce(struct xdp_md *ctx)
{
	__u32 stamp[] = {mark, bpf_get_prandom_u32()};

	if (bpf_map_pop_elem(&tickets, &ticket) == 0)
		bpf_printk("ticket %u", ticket);
	bpf_xdp_store_bytes(ctx, 0, stamp, sizeof(stamp));
	return XDP_TX;
}

SEC("xdp/devmap")
int
egress(struct xdp_md *ctx)
{
	return XDP_PASS;
}

/* Reads past every frame's end, for reports of a failed guard. */
SEC("xdp")
int
careless(struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data;

	return data[2000 + ticket];
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
