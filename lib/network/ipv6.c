/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How Linux finds an IPv6 route: the one with the best score, of the longest prefix that has a live
 * one. For this helper it follows no throw route, and suppresses no prefix.
 */
#include "network/lookup.h"

/* The query's link only breaks ties, and does so for input too. `hop` is NULL for a rejection. */
static __rte_always_inline int
score_of(const struct xdpb_net_flow *flow, const struct xdpb_net_route *route,
         const struct xdpb_net_hop *hop)
{
	const bool is_on_link =
		hop != NULL ? hop->link == flow->link : flow->link->key.id == XDPB_NET_LOOPBACK;

	return (2 * (route->preference + 2)) + is_on_link;
}

/* Takes the route if it beats `best`, and gives the new best. */
static __rte_always_inline int
consider(struct xdpb_net_flow *flow, const struct xdpb_net_route *route,
         const struct xdpb_net_paths *paths, int best)
{
	if (unlikely(paths->count == 0) && route->nexthop == NULL &&
	    score_of(flow, route, NULL) > best) {
		flow->route = route;
		return score_of(flow, route, NULL);
	}
	for (const struct xdpb_net_hop *hop = paths->hops; hop < paths->hops + paths->count;
	     hop++) {
		const int score = score_of(flow, route, hop);

		/* A local route counts whatever the state of its link. */
		if (score <= best ||
		    (unlikely(!xdpb_net_is_alive(hop, true)) && route->type == RTN_UNICAST))
			continue;
		best = score;
		flow->route = route;
		flow->paths = paths;
		flow->hop = hop;
	}
	return best;
}

/* The lowest metric is tried alone. If all its routes are dead, the others compete as equals. */
static __rte_always_inline int
try_prefix(struct xdpb_net_flow *flow, const struct xdpb_net_routes *routes)
{
	bool is_lowest = true;
	int best = 0;

	for (size_t i = 0; i < routes->count; i++) {
		const struct xdpb_net_route *route = &routes->items[i];
		const struct xdpb_net_paths *paths = xdpb_net_paths_of(route);

		/* It may come first whatever its metric, as one with a source prefix does. */
		if (unlikely((route->flags & XDPB_ROUTE_UNSUPPORTED) != 0 ||
		             (paths->flags & XDPB_NEXTHOP_UNSUPPORTED) != 0))
			return XDPB_FIB_NOT_FWDED;
		if (is_lowest && route->metric != routes->items[0].metric) {
			if (best != 0)
				continue;
			is_lowest = false;
		}
		if (unlikely((paths->flags & XDPB_NEXTHOP_BLACKHOLE) != 0))
			return XDPB_FIB_BLACKHOLE;
		best = consider(flow, route, paths, best);
	}
	return best != 0 ? xdpb_net_result_of_type(flow->route->type) : XDPB_FIB_NO_ROUTE;
}

static int
search(struct xdpb_net_flow *flow, const struct xdpb_net_table *table)
{
	xdpb_trie_entry leaf = xdpb_trie_find(&table->root, flow->destination.bytes);

	while (leaf != 0) {
		const int result = try_prefix(flow, xdpb_trie_value(leaf));

		if (likely(result != XDPB_FIB_NO_ROUTE))
			return result;
		leaf = xdpb_net_shorter(flow->net, table, flow->destination,
		                        xdpb_trie_length(leaf));
	}
	return XDPB_FIB_NO_ROUTE;
}

static int
follow_rules(struct xdpb_net_flow *flow, const struct xdpb_net_rules *rules)
{
	const struct xdpb_net_rule *rule;

	for (uint32_t position = 0; (rule = xdpb_net_next_rule(rules, flow, &position)) != NULL;) {
		/* The helper does not tell the rules that reject apart. */
		if ((rule->given.flags & XDPB_RULE_UNSUPPORTED) != 0 || rule->table == NULL)
			return XDPB_FIB_NOT_FWDED;

		const int result = search(flow, rule->table);
		if (result != XDPB_FIB_NO_ROUTE)
			return result;
	}
	return XDPB_FIB_NO_ROUTE;
}

int
xdpb_net_route_ipv6(struct xdpb_net_flow *flow)
{
	const struct xdpb_net_family *family = &flow->net->families[1];
	const struct xdpb_net_rules *rules = XDPB_NET_READ(family->rules);

	if ((flow->flags & XDPB_FIB_DIRECT) != 0) {
		const struct xdpb_net_table *table = xdpb_net_direct_table(flow);

		return table != NULL ? search(flow, table) : XDPB_FIB_NO_ROUTE;
	}
	if (rules != NULL && !rules->are_default)
		return follow_rules(flow, rules);

	const int result = search(flow, family->local);
	return result == XDPB_FIB_NO_ROUTE ? search(flow, family->main) : result;
}
