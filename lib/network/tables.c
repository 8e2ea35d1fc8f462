/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Routing tables. Each prefix is in two places: the trie, which finds the longest, and an index,
 * which finds shorter ones when the longest has no route that fits.
 */
#include <stdlib.h>

#include "common/error.h"
#include "network/lookup.h"

struct xdpb_net_table *
xdpb_net_need_table(struct xdpb_net *net, unsigned int family, uint32_t id)
{
	const struct xdpb_index_key key = {.id = id, .family = family};
	struct xdpb_net_table *table = xdpb_index_find(&net->tables, key);

	if (table != NULL)
		return table;
	table = calloc(1, sizeof(*table));
	if (table == NULL || xdpb_index_reserve(&net->tables, &net->garbage) != 0) {
		free(table);
		(void)xdpb_fail_memory();
		return NULL;
	}
	table->key = key;
	xdpb_index_insert(&net->tables, &table->key);
	return table;
}

xdpb_trie_entry
xdpb_net_shorter(const struct xdpb_net *net, const struct xdpb_net_table *table,
                 union xdpb_ip address, unsigned int length)
{
	struct xdpb_index_key key = table->key;

	while (length-- > 0) {
		if (XDPB_NET_READ(table->prefixes[length]) == 0)
			continue;
		key.address = xdpb_ip_cut(address, length);
		key.length = length;

		const struct xdpb_net_prefix *prefix = xdpb_index_find(&net->prefixes, key);
		if (prefix != NULL)
			return xdpb_trie_leaf(XDPB_NET_READ(prefix->routes), length);
	}
	return 0;
}

int
xdpb_net_open_prefix(struct xdpb_net *net, const struct xdpb_index_key *key)
{
	const struct xdpb_net_prefix *prefix = xdpb_index_find(&net->prefixes, *key);

	net->draft.count = 0;
	for (size_t i = 0; prefix != NULL && i < prefix->routes->count; i++)
		if (!XDPB_PUSH(&net->draft, prefix->routes->items[i]))
			return -ENOMEM;
	if (!XDPB_PUSH(&net->draft, (struct xdpb_net_route){0}))
		return -ENOMEM;
	net->draft.count--;
	return 0;
}

/* A list holds the paths of its routes. */
static const struct xdpb_net_routes *
share_draft(struct xdpb_net *net)
{
	const size_t bytes = net->draft.count * sizeof(*net->draft.items);
	struct xdpb_net_routes *copy = malloc(sizeof(*copy) + bytes);

	if (copy == NULL)
		return NULL;
	copy->count = net->draft.count;
	memcpy(copy->items, net->draft.items, bytes);

	const struct xdpb_net_routes *routes =
		xdpb_net_share(net, XDPB_NET_ROUTES, copy, sizeof(*copy) + bytes);
	free(copy);
	if (routes != NULL && xdpb_net_holders(routes) == 1)
		for (size_t i = 0; i < routes->count; i++)
			if (routes->items[i].paths != NULL)
				xdpb_net_hold(routes->items[i].paths);
	return routes;
}

static void
drop_routes(struct xdpb_net *net, const struct xdpb_net_routes *routes)
{
	if (routes != NULL && xdpb_net_holders(routes) == 1)
		for (size_t i = 0; i < routes->count; i++)
			xdpb_net_drop(net, routes->items[i].paths);
	xdpb_net_drop(net, routes);
}

static int
delete_prefix(struct xdpb_net *net, struct xdpb_net_table *table,
              const struct xdpb_net_prefix *prefix)
{
	const struct xdpb_net_routes *old = prefix->routes;
	const unsigned int length = prefix->key.length;
	xdpb_trie_entry heir = xdpb_net_shorter(net, table, prefix->key.address, length);

	if (xdpb_trie_length(heir) < xdpb_trie_first_length(length))
		heir = 0;
	if (xdpb_trie_set(&table->root, &net->garbage, &prefix->key, heir) != 0)
		return -ENOMEM;
	XDPB_NET_PUBLISH(table->prefixes[length], table->prefixes[length] - 1);
	XDPB_NET_PUBLISH(table->prefix_count, table->prefix_count - 1);
	xdpb_index_remove(&net->prefixes, &net->garbage, &prefix->key);
	drop_routes(net, old);
	return 0;
}

static int
set_prefix(struct xdpb_net *net, struct xdpb_net_table *table, struct xdpb_net_prefix *known,
           const struct xdpb_index_key *key)
{
	const struct xdpb_net_routes *routes = share_draft(net);
	struct xdpb_net_prefix *added = NULL;

	if (known == NULL && xdpb_index_reserve(&net->prefixes, &net->garbage) == 0)
		added = malloc(sizeof(*added));
	if (routes == NULL || (known == NULL && added == NULL) ||
	    xdpb_trie_set(&table->root, &net->garbage, key, xdpb_trie_leaf(routes, key->length)) !=
	            0) {
		free(added);
		drop_routes(net, routes);
		return xdpb_fail_memory();
	}
	if (known != NULL) {
		const struct xdpb_net_routes *old = known->routes;

		XDPB_NET_PUBLISH(known->routes, routes);
		drop_routes(net, old);
		return 0;
	}
	*added = (struct xdpb_net_prefix){*key, routes};
	xdpb_index_insert(&net->prefixes, &added->key);
	XDPB_NET_PUBLISH(table->prefixes[key->length], table->prefixes[key->length] + 1);
	XDPB_NET_PUBLISH(table->prefix_count, table->prefix_count + 1);
	return 0;
}

int
xdpb_net_commit_prefix(struct xdpb_net *net, const struct xdpb_index_key *key)
{
	struct xdpb_net_table *table = xdpb_net_need_table(net, key->family, key->id);
	struct xdpb_net_prefix *known = xdpb_index_find(&net->prefixes, *key);
	const uint64_t old_count = known != NULL ? known->routes->count : 0;
	int err = 0;

	if (table == NULL)
		return -ENOMEM;
	if (net->draft.count > 0)
		err = set_prefix(net, table, known, key);
	else if (known != NULL)
		err = delete_prefix(net, table, known);
	if (err == 0)
		net->route_counts[key->family == AF_INET6] += net->draft.count - old_count;
	return err;
}

/* The draft holds the paths of its routes meanwhile. */
static int
sweep_prefix(struct xdpb_net *net, const struct xdpb_net_prefix *prefix, xdpb_net_sweep_fn judge,
             const void *arg)
{
	const struct xdpb_index_key key = prefix->key;
	bool has_changed = false;
	int err = 0;

	/* Its room is enough, since each list has once been the draft. */
	net->draft.count = 0;
	for (size_t i = 0; i < prefix->routes->count && err == 0; i++) {
		struct xdpb_net_route route = prefix->routes->items[i];
		const int fate = judge(net, &key, &route, arg);

		if (fate == XDPB_NET_KEEP && route.paths != NULL)
			xdpb_net_hold(route.paths);
		if (fate == XDPB_NET_KEEP || fate == XDPB_NET_CHANGE)
			net->draft.items[net->draft.count++] = route;
		has_changed |= fate != XDPB_NET_KEEP;
		err = RTE_MIN(fate, 0);
	}
	if (err == 0 && has_changed)
		err = xdpb_net_commit_prefix(net, &key);
	for (uint32_t i = 0; i < net->draft.count; i++)
		xdpb_net_drop(net, net->draft.items[i].paths);
	if (has_changed)
		xdpb_garbage_collect(&net->garbage);
	return err;
}

/* Most sweeps would change nothing, which the few lists show sooner than the many prefixes. */
static bool
may_change(struct xdpb_net *net, xdpb_net_sweep_fn judge, const void *arg)
{
	const struct xdpb_net_routes *routes;

	for (uint64_t cursor = 0; (routes = xdpb_net_next_routes(net, &cursor)) != NULL;) {
		for (size_t i = 0; i < RTE_DIM(net->families) * routes->count; i++) {
			struct xdpb_net_route route = routes->items[i / 2];
			const int fate = judge(net, &net->families[i % 2].main->key, &route, arg);

			if (fate == XDPB_NET_CHANGE)
				xdpb_net_drop(net, route.paths);
			if (fate != XDPB_NET_KEEP)
				return true;
		}
	}
	return false;
}

int
xdpb_net_sweep(struct xdpb_net *net, xdpb_net_sweep_fn judge, const void *arg)
{
	const struct xdpb_net_prefix *prefix;

	if (!may_change(net, judge, arg))
		return 0;
	XDPB_INDEX_FOR_EACH(prefix, &net->prefixes) {
		if (sweep_prefix(net, prefix, judge, arg) != 0) {
			net->is_damaged = true;
			return -ENOMEM;
		}
	}
	return 0;
}
