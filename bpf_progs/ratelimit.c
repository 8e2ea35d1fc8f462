/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Limits the packet rate of each IPv4 address and each IPv6 /64. A source may send `burst`
 * packets at once and `packets_per_second` from then on.
 *
 * The state of a source is one number: the time at which it will have its whole burst again.
 * CPUs update it without a lock, so a source that hits several at once can get a little more.
 */
#include "packet.h"
#include "traffic.h"

#define MAX_SOURCES 262144
#define NS_PER_SECOND 1000000000ULL

struct limit {
	__u32 packets_per_second; /* 0: no limit. */
	__u32 burst;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct limit);
} limits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SOURCES);
	__type(key, struct in6_addr);
	__type(value, __u64);
} sources SEC(".maps");

/* Limited traffic by verdict. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, XDP_PASS + 1);
	__type(key, __u32);
	__type(value, struct traffic);
} totals SEC(".maps");

static __always_inline bool
admit(const struct in6_addr *source, const struct limit *limit)
{
	__u64 cost = NS_PER_SECOND / limit->packets_per_second;
	__u64 now = bpf_ktime_get_ns();
	__u64 *refilled = bpf_map_lookup_elem(&sources, source);
	__u64 next = (refilled && *refilled > now ? *refilled : now) + cost;

	if (next - now > cost * limit->burst)
		return false;
	if (refilled)
		*refilled = next;
	else
		bpf_map_update_elem(&sources, source, &next, BPF_NOEXIST);
	return true;
}

SEC("xdp")
int
ratelimit(struct xdp_md *ctx)
{
	const __u32 only_slot = 0;
	const struct limit *limit = bpf_map_lookup_elem(&limits, &only_slot);
	struct packet packet;
	enum parse_result result = parse_packet(ctx, &packet);

	if (result != PARSE_IP)
		return result == PARSE_NOT_IP ? XDP_PASS : XDP_DROP;
	if (!limit || limit->packets_per_second == 0)
		return XDP_PASS;

	struct in6_addr source = packet.flow.source;

	if (packet.ipv6) {
		source.s6_addr32[2] = 0;
		source.s6_addr32[3] = 0;
	}

	enum xdp_action verdict = admit(&source, limit) ? XDP_PASS : XDP_DROP;

	count_traffic(&totals, verdict, ctx);
	return verdict;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
