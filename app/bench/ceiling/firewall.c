/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_progs/firewall.c by hand, as it is by default: open. */
#include "ceiling.h"
#include "stages.h"

enum {
	RULES,
	TOTALS,
};

enum {
	ALLOW,
	DENY,
};

struct rule {
	uint32_t action;
	uint32_t protocol;
	uint16_t first_port;
	uint16_t last_port;
};

XDPB_INLINE bool
denies(const struct rule *rule, uint16_t port)
{
	return (rule->action == DENY) & ((rule->protocol == 0) | (rule->protocol == IPPROTO_TCP)) &
	       ((rule->last_port == 0) | ((port >= rule->first_port) & (port <= rule->last_port)));
}

static void
run(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	struct xdpb_map *const *maps = arg;
	const struct xdpb_lpm *lpm = (const struct xdpb_lpm *)maps[RULES];
	uint32_t sources[XDPB_MAX_BURST];
	uint32_t leaves[XDPB_MAX_BURST];
	uint16_t ports[XDPB_MAX_BURST];
	struct traffic denied = {0};
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++) {
		const uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);

		if (unlikely(!is_plain_tcp(frame, mbufs[i]->data_len)))
			return;
		sources[i] = rte_be_to_cpu_32(xdpb_load32(frame + IPV4_SOURCE));
		ports[i] = rte_be_to_cpu_16(xdpb_load16(frame + TCP_DESTINATION));
		bytes += mbufs[i]->data_len;
	}
	if (!find_leaves(lpm, sources, leaves, count))
		return;
	for (uint32_t i = 0; i < count; i++) {
		const uint8_t *leaf = (const uint8_t *)xdpb_lpm_leaf(lpm, leaves[i]);
		uint32_t deny = leaf_matches(lpm, leaves[i], sources[i]) &
		                denies((const struct rule *)(leaf + lpm->value_offset), ports[i]);

		add_traffic(&denied, deny, mbufs[i]->data_len & -deny);
		actions[i] = XDPB_PASS - deny;
	}

	struct traffic *totals = (struct traffic *)maps[TOTALS]->array.values;

	add_traffic(&totals[ALLOW], count - denied.packets, bytes - denied.bytes);
	add_traffic(&totals[DENY], denied.packets, denied.bytes);
}

const struct ceiling firewall_ceiling = {run, {"rules_v4", "totals"}};
