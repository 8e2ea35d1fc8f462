/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Spreads IP flows over a set of CPUs, both directions of a flow to the same one. Other frames
 * pass on the receiving CPU, as do flows whose CPU has no entry in `cpus`.
 */
#include "packet.h"
#include "traffic.h"

#define MAX_CPUS 64

struct cpu_set {
	__u32 count;
	__u32 cpus[MAX_CPUS];
};

struct {
	__uint(type, BPF_MAP_TYPE_CPUMAP);
	__uint(max_entries, MAX_CPUS);
	__type(key, __u32);
	__type(value, struct bpf_cpumap_val);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_set);
} targets SEC(".maps");

/* What each CPU received, if its entry has the program `count_arrival`. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct traffic);
} arrivals SEC(".maps");

SEC("xdp")
int
spreader(struct xdp_md *ctx)
{
	const __u32 only_slot = 0;
	const struct cpu_set *set = bpf_map_lookup_elem(&targets, &only_slot);
	struct packet packet;

	if (!set || set->count == 0 || parse_packet(ctx, &packet) != PARSE_IP)
		return XDP_PASS;
	/* The fragments of a datagram are sure to share only their addresses. */
	if (packet.fragment)
		packet.flow = (struct flow){.source = packet.flow.source,
		                            .destination = packet.flow.destination};

	__u64 choice = (__u64)flow_hash(&packet.flow) * set->count >> 32;

	/* Keeps the compiler from checking one copy of the index and using another. */
	barrier_var(choice);
	if (choice >= MAX_CPUS)
		return XDP_PASS;
	return bpf_redirect_map(&cpus, set->cpus[choice], XDP_PASS);
}

SEC("xdp/cpumap")
int
count_arrival(struct xdp_md *ctx)
{
	count_traffic(&arrivals, 0, ctx);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
