/* SPDX-License-Identifier: BSD-3-Clause */
#include "network/ahead.h"

#include "network/lookup.h"

enum {
	/* A table with fewer prefixes stays in a core's own caches. */
	FAR_PREFIXES = 4096,
};

static bool
is_far(const struct xdpb_net_table *table)
{
	return table != NULL && XDPB_NET_READ(table->prefix_count) >= FAR_PREFIXES;
}

/* The first large table that the lookup may come to, or NULL. It leaves the query as it is. */
static __rte_noinline const struct xdpb_net_table *
far_table(const struct xdpb_net *net, struct xdpb_fib_query query, uint32_t flags)
{
	const bool is_ipv6 = query.family == AF_INET6;
	const struct xdpb_net_rules *rules = XDPB_NET_READ(net->families[is_ipv6].rules);
	const struct xdpb_net_flow flow = {
		.net = net,
		.query = &query,
		.link = xdpb_net_visible_link(net, query.ifindex),
		.destination = xdpb_net_read_address(query.destination, is_ipv6),
		.flags = flags,
		.is_ipv6 = is_ipv6,
		.is_output = (flags & XDPB_FIB_OUTPUT) != 0,
	};
	const struct xdpb_net_rule *rule;

	if ((flags & XDPB_FIB_DIRECT) != 0)
		return xdpb_net_direct_table(&flow);
	for (uint32_t position = 0; (rule = xdpb_net_next_rule(rules, &flow, &position)) != NULL;)
		if (is_far(rule->table))
			return rule->table;
	return NULL;
}

void
xdpb_net_expect(struct xdpb_net_ahead *ahead, const struct xdpb_network *network,
                const struct xdpb_fib_query *query, uint32_t flags)
{
	const struct xdpb_net *net = XDPB_NET_READ(network->live);
	const bool is_ipv6 = query->family == AF_INET6;

	if (unlikely(net == NULL || ahead->count == RTE_DIM(ahead->descents)))
		return;

	const struct xdpb_net_rules *rules = XDPB_NET_READ(net->families[is_ipv6].rules);
	const struct xdpb_net_table *table = net->families[is_ipv6].main;

	if ((flags & XDPB_FIB_DIRECT) != 0 ? (flags & XDPB_FIB_TBID) != 0
	                                   : rules != NULL && !rules->are_default) {
		struct xdpb_fib_query copy = *query;

		copy.family = is_ipv6 ? AF_INET6 : AF_INET; /* a map's value may have changed */
		table = far_table(net, copy, flags);
	}
	if (!is_far(table))
		return;

	struct xdpb_net_descent *descent = &ahead->descents[ahead->count];
	const union xdpb_ip address = xdpb_net_read_address(query->destination, is_ipv6);
	xdpb_trie_entry entry = XDPB_NET_READ(table->root);

	memcpy(descent->address, &address, sizeof(address));
	if (likely(xdpb_trie_is_node(entry)))
		entry = XDPB_NET_READ(*xdpb_trie_slot(xdpb_trie_node(entry), address.bytes[0]));
	__builtin_prefetch(xdpb_trie_value(entry));
	descent->entry = entry;
	ahead->count += xdpb_trie_is_node(entry);
}

void
xdpb_net_fetch(struct xdpb_net_ahead *ahead)
{
	const xdpb_trie_entry *slots[RTE_DIM(ahead->descents)];
	uint32_t count = ahead->count;

	/* No branch depends on what is loaded, so the misses of a pass overlap. */
	for (unsigned int depth = 1; count > 0; depth++) {
		uint32_t kept = 0;

		for (uint32_t i = 0; i < count; i++) {
			const struct xdpb_net_descent *descent = &ahead->descents[i];

			slots[i] = xdpb_trie_slot(xdpb_trie_node(descent->entry),
			                          descent->address[depth]);
			__builtin_prefetch(slots[i]);
		}
		for (uint32_t i = 0; i < count; i++) {
			const xdpb_trie_entry entry = XDPB_NET_READ(*slots[i]);

			__builtin_prefetch(xdpb_trie_value(entry));
			memmove(ahead->descents[kept].address, ahead->descents[i].address,
			        sizeof(ahead->descents[i].address));
			ahead->descents[kept].entry = entry;
			kept += xdpb_trie_is_node(entry);
		}
		count = kept;
	}
	ahead->count = 0;
}
