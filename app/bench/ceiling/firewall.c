/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_progs/firewall.c by hand, as it is by default: open. */
#include "prefixes.h"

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
	return rule->action == DENY && (rule->protocol == 0 || rule->protocol == IPPROTO_TCP) &&
	       (rule->last_port == 0 || (port >= rule->first_port && port <= rule->last_port));
}

static void
prepare(struct ceiling_state *state)
{
	index_prefixes(state, state->maps[RULES]);
}

static void
run(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	const struct ceiling_state *state = arg;
	struct xdpb_map *const *maps = state->maps;
	const struct xdpb_lpm lpm = *(const struct xdpb_lpm *)maps[RULES];
	const uint8_t *frames[XDPB_MAX_BURST];
	uint32_t subtrees[XDPB_MAX_BURST];
	struct traffic denied = {0};
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++) {
		frames[i] = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);
		if (unlikely(!is_plain_tcp(frames[i], mbufs[i]->data_len)))
			return;
		subtrees[i] = find_subtree(state, frames[i] + IPV4_SOURCE);
		bytes += mbufs[i]->data_len;
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct rule *rule = find_prefix(&lpm, subtrees[i], frames[i] + IPV4_SOURCE);

		actions[i] = XDPB_PASS;
		if (rule != NULL &&
		    denies(rule, rte_be_to_cpu_16(xdpb_load16(frames[i] + TCP_DESTINATION)))) {
			add_traffic(&denied, 1, mbufs[i]->data_len);
			actions[i] = XDPB_DROP;
		}
	}

	struct traffic *totals = (struct traffic *)maps[TOTALS]->array.values;

	add_traffic(&totals[ALLOW], count - denied.packets, bytes - denied.bytes);
	add_traffic(&totals[DENY], denied.packets, denied.bytes);
}

const struct ceiling firewall_ceiling = {prepare, run, {"rules_v4", "totals"}};
