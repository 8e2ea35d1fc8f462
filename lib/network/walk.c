/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows a network's contents in the public structures, in an order that only they decide. */
#include <stdlib.h>

#include <linux/fib_rules.h>

#include "common/error.h"
#include "common/sized.h"
#include "network/state.h"

struct walk {
	const struct xdpb_net *net;
	struct xdpb_network_visitor visitor;
	void *arg;
	XDPB_VECTOR(struct xdpb_hop) hops;
	bool wants_groups;
};

static int
in_order(struct walk *walk, const struct xdpb_index *index,
         int (*show)(struct walk *walk, const void *item))
{
	void **items = xdpb_index_sorted(index);
	int result = items != NULL ? 0 : -ENOMEM;

	for (size_t i = 0; result == 0 && items[i] != NULL; i++)
		result = show(walk, items[i]);
	free((void *)items);
	return result;
}

static int
show_link(struct walk *walk, const void *item)
{
	return walk->visitor.link(((const struct xdpb_net_link *)item)->now, walk->arg);
}

static int
show_neighbour(struct walk *walk, const void *item)
{
	const struct xdpb_neighbour neighbour = xdpb_net_describe_neighbour(item);

	return walk->visitor.neighbour(&neighbour, walk->arg);
}

/* IPv6 goes backwards, since each address is added before the older ones. */
static int
show_addresses(const struct walk *walk, bool is_ipv6)
{
	const struct xdpb_net_addresses *list = walk->net->families[is_ipv6].addresses;
	int result = 0;

	for (size_t i = 0; result == 0 && i < list->count; i++)
		result = walk->visitor.address(&list->items[is_ipv6 ? list->count - 1 - i : i],
		                               walk->arg);
	return result;
}

static int
show_rules(const struct walk *walk, bool is_ipv6)
{
	const struct xdpb_net_rules *rules = walk->net->families[is_ipv6].rules;
	int result = 0;

	/* Another network would take the lack of any rule for the defaults. */
	if (rules != NULL && rules->count == 0)
		return walk->visitor.rule(
			&(struct xdpb_rule){.size = sizeof(struct xdpb_rule),
		                            .family = is_ipv6 ? AF_INET6 : AF_INET,
		                            .action = FR_ACT_NOP},
			walk->arg);
	for (uint32_t i = 0; result == 0 && rules != NULL && i < rules->count; i++)
		result = walk->visitor.rule(&rules->items[i].given, walk->arg);
	return result;
}

/* Fills walk->hops. Takes NULL. */
static bool
describe_hops(struct walk *walk, const struct xdpb_net_paths *paths)
{
	walk->hops.count = 0;
	for (uint32_t i = 0; paths != NULL && i < paths->count; i++) {
		const struct xdpb_net_hop *hop = &paths->hops[i];
		struct xdpb_hop shown = {.size = sizeof(shown),
		                         .nexthop_id = hop->nexthop_id,
		                         .weight = hop->weight};

		if (hop->nexthop_id == 0) {
			shown.ifindex = hop->link->key.id;
			shown.flags = hop->flags;
			shown.gateway_family = hop->gateway_family;
			memcpy(shown.gateway, &hop->gateway, sizeof(shown.gateway));
		}
		if (!XDPB_PUSH(&walk->hops, shown))
			return false;
	}
	return true;
}

static int
show_nexthop(struct walk *walk, const void *item)
{
	const struct xdpb_net_nexthop *nexthop = item;

	if (((nexthop->flags & XDPB_NEXTHOP_GROUP) != 0) != walk->wants_groups)
		return 0;
	if (!describe_hops(walk, nexthop->paths))
		return -ENOMEM;

	const struct xdpb_nexthop shown = {sizeof(shown), nexthop->key.id, nexthop->flags,
	                                   walk->hops.items, walk->hops.count};
	return walk->visitor.nexthop(&shown, walk->arg);
}

static int
show_prefix(struct walk *walk, const void *item)
{
	const struct xdpb_net_prefix *prefix = item;
	int result = 0;

	for (size_t i = 0; result == 0 && i < prefix->routes->count; i++) {
		const struct xdpb_net_route *route = &prefix->routes->items[i];

		if (!describe_hops(walk, route->paths))
			return -ENOMEM;

		struct xdpb_route shown = {
			.size = sizeof(shown),
			.table = prefix->key.id,
			.metric = route->metric,
			.mtu = route->mtu,
			.nexthop_id = route->nexthop != NULL ? route->nexthop->key.id : 0,
			.family = prefix->key.family,
			.prefix_length = prefix->key.length,
			.type = route->type,
			.scope = route->scope,
			.tos = route->tos,
			.preference = route->preference,
			.flags = route->flags,
			.tag = route->tag,
			.hops = walk->hops.items,
			.hop_count = walk->hops.count,
		};
		memcpy(shown.destination, &prefix->key.address, sizeof(shown.destination));
		memcpy(shown.preferred_source, &route->source, sizeof(shown.preferred_source));
		result = walk->visitor.route(&shown, walk->arg);
	}
	return result;
}

static int
show_all(struct walk *walk)
{
	const struct xdpb_network_visitor *visitor = &walk->visitor;
	const struct xdpb_net *net = walk->net;
	int result = visitor->link != NULL ? in_order(walk, &net->links, show_link) : 0;

	if (result == 0 && visitor->address != NULL)
		result = show_addresses(walk, false) ?: show_addresses(walk, true);
	if (result == 0 && visitor->rule != NULL)
		result = show_rules(walk, false) ?: show_rules(walk, true);
	for (int pass = 0; pass < 2 && result == 0 && visitor->nexthop != NULL; pass++) {
		walk->wants_groups = pass == 1;
		result = in_order(walk, &net->nexthops, show_nexthop);
	}
	if (result == 0 && visitor->route != NULL)
		result = in_order(walk, &net->prefixes, show_prefix);
	if (result == 0 && visitor->neighbour != NULL)
		result = in_order(walk, &net->neighbours, show_neighbour);
	return result;
}

int
xdpb_network_walk(struct xdpb_network *network, const struct xdpb_network_visitor *visitor,
                  void *arg)
{
	struct walk walk = {.arg = arg};

	if (xdpb_sized_read(&walk.visitor, sizeof(walk.visitor), visitor) != 0)
		return -EINVAL;
	walk.net = xdpb_net_lock(network);

	const int result = xdpb_net_unlock(network, show_all(&walk));
	free(walk.hops.items);
	return result;
}
