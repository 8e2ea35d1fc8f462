/* SPDX-License-Identifier: BSD-3-Clause */
/* How Linux finds an IPv4 route: the first that fits, of the longest prefix that has one. */
#include <linux/fib_rules.h>

#include "network/lookup.h"
#include "xdpburst_rules.h"

enum {
	/* More results of trying a prefix, after which the search of the table goes on. */
	NONE_FITS = XDPB_FIB_NO_ROUTE + 1,
	OBJECT_MISSED = XDPB_FIB_NO_ROUTE + 2,
};

static __rte_always_inline bool
find_hop(struct xdpb_net_flow *flow, const struct xdpb_net_paths *paths)
{
	for (const struct xdpb_net_hop *hop = paths->hops; hop < paths->hops + paths->count;
	     hop++) {
		if ((!flow->is_output || hop->link == flow->link) &&
		    (likely(xdpb_net_is_alive(hop, false)) ||
		     flow->route->scope == RT_SCOPE_HOST)) {
			flow->paths = paths;
			flow->hop = hop;
			return true;
		}
	}
	return false;
}

/* Success means that flow->route is set. It may be of a type that is not forwarded. */
static __rte_always_inline int
try_prefix(struct xdpb_net_flow *flow, xdpb_trie_entry leaf)
{
	const struct xdpb_net_routes *routes = xdpb_trie_value(leaf);

	flow->length = xdpb_trie_length(leaf);
	for (size_t i = 0; i < routes->count; i++) {
		const struct xdpb_net_route *route = &routes->items[i];
		const struct xdpb_net_paths *paths = xdpb_net_paths_of(route);

		if (unlikely(route->tos != 0) && route->tos != (flow->query->tos & IPV4_TOS_MASK))
			continue;
		if (unlikely((route->flags & XDPB_ROUTE_UNSUPPORTED) != 0 ||
		             (paths->flags & XDPB_NEXTHOP_UNSUPPORTED) != 0))
			return XDPB_FIB_NOT_FWDED;
		if (unlikely(route->type >= RTN_BLACKHOLE))
			return route->type == RTN_THROW ? XDPB_FIB_NO_ROUTE
			                                : xdpb_net_result_of_type(route->type);
		if (unlikely((paths->flags & XDPB_NEXTHOP_BLACKHOLE) != 0))
			return XDPB_FIB_BLACKHOLE;
		flow->route = route;
		if (likely(find_hop(flow, paths)) ||
		    (paths->count == 0 && route->type != RTN_UNICAST))
			return XDPB_FIB_SUCCESS;
		if (route->nexthop != NULL)
			return OBJECT_MISSED;
	}
	return NONE_FITS;
}

/* Goes through the prefixes of two tables as one. At each length the first table comes first. */
static __rte_noinline int
search_all(struct xdpb_net_flow *flow, const struct xdpb_net_table *const *tables,
           xdpb_trie_entry *leaves)
{
	union xdpb_ip missed = {.halves = {0, 1}}; /* no IPv4 address */

	while (leaves[0] != 0 || leaves[1] != 0) {
		const size_t i =
			leaves[0] == 0 || xdpb_trie_length(leaves[1]) > xdpb_trie_length(leaves[0]);
		const unsigned int length = xdpb_trie_length(leaves[i]);
		const union xdpb_ip start = xdpb_ip_cut(flow->destination, length);
		const int result =
			xdpb_ip_equal(start, missed) ? NONE_FITS : try_prefix(flow, leaves[i]);

		if (result < NONE_FITS)
			return result;
		/* After such a miss, Linux skips the shorter prefixes that start there too. */
		if (result == OBJECT_MISSED)
			missed = start;
		leaves[i] = xdpb_net_shorter(flow->net, tables[i], flow->destination, length);
	}
	return XDPB_FIB_NO_ROUTE;
}

/* `local` is NULL unless it is one with `table`. */
static __rte_always_inline int
search(struct xdpb_net_flow *flow, const struct xdpb_net_table *local,
       const struct xdpb_net_table *table)
{
	const uint8_t *address = flow->destination.bytes;
	const xdpb_trie_entry own = local != NULL ? xdpb_trie_find(&local->root, address) : 0;
	const xdpb_trie_entry leaf = xdpb_trie_find(&table->root, address);

	if (likely(own == 0)) {
		const int result = leaf != 0 ? try_prefix(flow, leaf) : XDPB_FIB_NO_ROUTE;

		if (likely(result < NONE_FITS))
			return result;
	}
	return search_all(flow, (const struct xdpb_net_table *[]){local, table},
	                  (xdpb_trie_entry[]){own, leaf});
}

static __rte_noinline int
search_one(struct xdpb_net_flow *flow, const struct xdpb_net_table *table)
{
	return table != NULL ? search(flow, NULL, table) : XDPB_FIB_NO_ROUTE;
}

static int
follow_rules(struct xdpb_net_flow *flow, const struct xdpb_net_rules *rules)
{
	const struct xdpb_net_rule *item;

	for (uint32_t position = 0; (item = xdpb_net_next_rule(rules, flow, &position)) != NULL;) {
		const struct xdpb_rule *rule = &item->given;

		if ((rule->flags & XDPB_RULE_UNSUPPORTED) != 0 ||
		    rule->action == FR_ACT_UNREACHABLE)
			return XDPB_FIB_NOT_FWDED;
		if (rule->action != FR_ACT_TO_TBL)
			return rule->action == FR_ACT_PROHIBIT ? XDPB_FIB_PROHIBIT
			                                       : XDPB_FIB_BLACKHOLE;

		const int result = search_one(flow, item->table);
		if (result == XDPB_FIB_SUCCESS && (rule->flags & XDPB_RULE_SUPPRESS_PREFIX) != 0 &&
		    flow->length <= rule->suppress_prefix_length)
			continue;
		if (result != XDPB_FIB_NO_ROUTE)
			return result;
	}
	return XDPB_FIB_NO_ROUTE;
}

static __rte_always_inline int
find_route(struct xdpb_net_flow *flow)
{
	const struct xdpb_net_family *family = &flow->net->families[0];
	const struct xdpb_net_rules *rules = XDPB_NET_READ(family->rules);
	const bool has_own_rules = rules != NULL && !rules->are_default;
	const bool is_split =
		has_own_rules || (XDPB_NET_READ(flow->net->flags) & XDPB_NETWORK_SPLIT_LOCAL) != 0;
	const bool is_direct = (flow->flags & XDPB_FIB_DIRECT) != 0;
	int result = XDPB_FIB_NO_ROUTE;

	if (is_direct) {
		const struct xdpb_net_table *table = xdpb_net_direct_table(flow);

		if (is_split || (table != family->main && table != family->local))
			return search_one(flow, table);
	} else if (has_own_rules) {
		return follow_rules(flow, rules);
	} else if (is_split) {
		result = search_one(flow, family->local);
	}
	if (result == XDPB_FIB_NO_ROUTE)
		result = search(flow, is_split ? NULL : family->local, family->main);
	if (unlikely(result == XDPB_FIB_NO_ROUTE) && !is_direct)
		result = search_one(flow, family->last_resort);
	return result;
}

int
xdpb_net_route_ipv4(struct xdpb_net_flow *flow)
{
	const int result = find_route(flow);

	if (likely(result == XDPB_FIB_SUCCESS) && flow->route->type != RTN_UNICAST)
		return XDPB_FIB_NOT_FWDED;
	return result;
}
