/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A prefix firewall. The longest prefix that holds the source address picks one rule. If the
 * packet also has the rule's protocol and ports it gets the rule's action; any other IP packet
 * gets default_action. Malformed packets are dropped, and frames that are not IP pass.
 *
 * Only a datagram's first fragment has the ports, and its verdict decides whether the datagram can
 * be put together. So a rule with ports lets later fragments pass if it allows, and leaves them to
 * default_action if it denies.
 */
#include "packet.h"
#include "traffic.h"

#define MAX_PREFIXES 262144

enum action {
	ALLOW,
	DENY,
};

struct rule {
	enum action action;
	__u32 protocol; /* 0: any. */
	/* The destination ports, both included. A last_port of 0 means any. */
	__u16 first_port;
	__u16 last_port;
};

struct prefix_v4 {
	__u32 prefixlen;
	__be32 addr;
};

struct prefix_v6 {
	__u32 prefixlen;
	struct in6_addr addr;
};

const volatile enum action default_action = ALLOW;

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PREFIXES);
	__type(key, struct prefix_v4);
	__type(value, struct rule);
} rules_v4 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PREFIXES);
	__type(key, struct prefix_v6);
	__type(value, struct rule);
} rules_v6 SEC(".maps");

/* IP traffic by action. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DENY + 1);
	__type(key, __u32);
	__type(value, struct traffic);
} totals SEC(".maps");

static __always_inline const struct rule *
find_rule(const struct packet *packet)
{
	if (packet->ipv6) {
		struct prefix_v6 key = {128, packet->flow.source};

		return bpf_map_lookup_elem(&rules_v6, &key);
	}

	struct prefix_v4 key = {32, address_to_ipv4(&packet->flow.source)};

	return bpf_map_lookup_elem(&rules_v4, &key);
}

static __always_inline bool
rule_covers(const struct rule *rule, const struct packet *packet)
{
	const struct flow *flow = &packet->flow;
	__u16 port = bpf_ntohs(flow->destination_port);

	if (rule->protocol != 0 && rule->protocol != flow->protocol)
		return false;
	if (rule->last_port == 0)
		return true;
	if (packet->later_fragment)
		return rule->action == ALLOW;
	return port >= rule->first_port && port <= rule->last_port;
}

SEC("xdp")
int
firewall(struct xdp_md *ctx)
{
	struct packet packet;
	enum parse_result result = parse_packet(ctx, &packet);

	if (result != PARSE_IP)
		return result == PARSE_NOT_IP ? XDP_PASS : XDP_DROP;

	const struct rule *rule = find_rule(&packet);
	enum action action = default_action;

	if (rule && rule_covers(rule, &packet))
		action = rule->action;
	count_traffic(&totals, action, ctx);
	return action == ALLOW ? XDP_PASS : XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
