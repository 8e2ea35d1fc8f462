/* SPDX-License-Identifier: BSD-3-Clause */
/* A map of every type, and a member of every kind. */
#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/in6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum mode {
	BACKWARD = -1,
	OFF = 0,
	STRICT = 5,
};

struct sample {
	unsigned __int128 wide; /* at 0 */
	__u64 big;              /* 16 */
	__s64 low;              /* 24 */
	enum mode mode;         /* 32 */
	bool on;                /* 36 */
	__s8 small;             /* 37 */
	__be16 port;            /* 38 */
	__be32 addr;            /* 40 */
	__u32 plain;            /* 44 */
	struct in6_addr addr6;  /* 48 */
	union {                 /* 64 */
		__u32 v4;
		__u32 v6[4];
	};
	char name[16];   /* 80 */
	__u8 mac[6];     /* 96 */
	__u8 nibble : 4; /* 102 */
	__s8 tiny : 3;
	__u16 grid[2][2]; /* 104 */
};

struct prefix {
	__u32 prefixlen;
	__u32 addr;
};

#define MAP(map_type, count)                   \
	__uint(type, BPF_MAP_TYPE_##map_type); \
	__uint(max_entries, count)
#define TYPED(key_type, value_type) \
	__type(key, key_type);      \
	__type(value, value_type)
#define SIZED(key, value)      \
	__uint(key_size, key); \
	__uint(value_size, value)

struct {
	MAP(ARRAY, 4);
	TYPED(__u32, struct sample);
} samples SEC(".maps");
struct {
	MAP(HASH, 2);
	TYPED(__be16, __u32);
} by_port SEC(".maps");
struct {
	MAP(HASH, 8);
	SIZED(4, 3);
} untyped SEC(".maps");
struct {
	MAP(PERCPU_ARRAY, 4);
	TYPED(__u32, __u32);
} counts SEC(".maps");
struct {
	MAP(PERCPU_HASH, 4);
	TYPED(__u64, __u16);
} cpu_hash SEC(".maps");
struct {
	MAP(LRU_PERCPU_HASH, 4);
	TYPED(__u64, __u32);
} cpu_lru SEC(".maps");
struct {
	MAP(LPM_TRIE, 2);
	TYPED(struct prefix, __u32);
	__uint(map_flags, BPF_F_NO_PREALLOC);
} blocked SEC(".maps");
struct {
	MAP(QUEUE, 3);
	__type(value, __u32);
} queue SEC(".maps");
struct {
	MAP(STACK, 3);
	__type(value, __u32);
} stack SEC(".maps");
struct {
	MAP(BLOOM_FILTER, 1000);
	__type(value, __u32);
} bloom SEC(".maps");
struct {
	MAP(PROG_ARRAY, 4);
	SIZED(4, 4);
} jumps SEC(".maps");
struct {
	MAP(DEVMAP, 4);
	SIZED(4, 8);
} ports SEC(".maps");
struct {
	MAP(DEVMAP, 4);
	TYPED(__u32, int);
} plain_ports SEC(".maps");
struct {
	MAP(DEVMAP_HASH, 4);
	TYPED(__u32, struct bpf_devmap_val);
} port_hash SEC(".maps");
struct {
	MAP(CPUMAP, 64);
	TYPED(__u32, __u64);
} cpus SEC(".maps");
struct {
	MAP(XSKMAP, 4);
	SIZED(4, 4);
} sockets SEC(".maps");
struct {
	MAP(RINGBUF, 4096);
} ring SEC(".maps");
struct {
	MAP(PERF_EVENT_ARRAY, 0);
	SIZED(4, 4);
} perf SEC(".maps");
struct flows {
	MAP(LRU_HASH, 2);
	TYPED(__u32, __u32);
} declared SEC(".maps");
struct {
	MAP(ARRAY_OF_MAPS, 4);
	__type(key, __u32);
	__array(values, struct flows);
} by_cpu SEC(".maps");
struct {
	MAP(HASH_OF_MAPS, 4);
	__type(key, __u16);
	__array(values, struct flows);
} by_vlan SEC(".maps");

const volatile __u32 verdict = XDP_PASS;
const volatile __be32 gateway;
__u64 seen = 100;
char label[8] = "start";
struct prefix home;

/* Drops what any of the maps lists, and takes other verdicts from the queue, the stack or a
 * constant. */
SEC("xdp")
int
filter(struct xdp_md *ctx)
{
	struct prefix source = {.prefixlen = 32};
	__u32 zero = 0;
	__u32 action = 0;
	__be16 port = 0;

	seen++;
	bpf_xdp_load_bytes(ctx, 26, &source.addr, sizeof(source.addr));
	bpf_xdp_load_bytes(ctx, 36, &port, sizeof(port));

	void *flows = bpf_map_lookup_elem(&by_cpu, &zero);
	if (bpf_map_lookup_elem(&blocked, &source) || bpf_map_lookup_elem(&by_port, &port) ||
	    bpf_map_peek_elem(&bloom, &source.addr) == 0 ||
	    (flows && bpf_map_lookup_elem(flows, &source.addr)) || source.addr == gateway)
		return XDP_DROP;
	if (bpf_map_pop_elem(&queue, &action) == 0 || bpf_map_pop_elem(&stack, &action) == 0)
		return (int)action;
	bpf_tail_call(ctx, &jumps, 0);
	return (int)verdict;
}

SEC("xdp")
int
reflect(struct xdp_md *ctx)
{
	return XDP_TX;
}

SEC("xdp/devmap")
int
mark(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("xdp/cpumap")
int
remote(struct xdp_md *ctx)
{
	return XDP_PASS;
}
