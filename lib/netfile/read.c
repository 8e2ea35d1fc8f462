/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole network from a file. */
#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/file.h"
#include "mapfile/scalar.h"
#include "netfile/items.h"
#include "xdpburst_rules.h"

enum {
	ALL_FLOW_LABEL_BITS = 0xfffff,
};

static const struct xdpb_file_kind network_file = {"a network file", UINT32_MAX,
                                                   xdpb_json_check_start};

union item {
	struct xdpb_link link;
	struct xdpb_address address;
	struct xdpb_rule rule;
	struct xdpb_nexthop nexthop;
	struct xdpb_route route;
	struct xdpb_neighbour neighbour;
};

/* A selector without its mask would match everything. */
static int
add_rule(struct xdpb_network *network, struct xdpb_rule *rule)
{
	if (rule->mark != 0 && rule->mark_mask == 0)
		rule->mark_mask = UINT32_MAX;
	if (rule->tos != 0 && rule->tos_mask == 0)
		rule->tos_mask = ALL_DSCP_BITS;
	if (rule->flow_label != 0 && rule->flow_label_mask == 0)
		rule->flow_label_mask = ALL_FLOW_LABEL_BITS;
	return xdpb_network_add_rule(network, rule);
}

/* The network would cut them off, but they are more likely a slip. */
static int
add_route(struct xdpb_network *network, const struct xdpb_route *route)
{
	for (size_t i = route->prefix_length / CHAR_BIT; i < sizeof(route->destination); i++) {
		const unsigned int kept =
			i == route->prefix_length / CHAR_BIT ? route->prefix_length % CHAR_BIT : 0;

		if ((route->destination[i] & (UINT8_MAX >> kept)) != 0)
			return xdpb_fail(EINVAL, "to: it has bits set past its length of %u",
			                 route->prefix_length);
	}
	return xdpb_network_add_route(network, route, XDPB_ROUTE_APPEND);
}

static int
add_item(struct xdpb_network *network, enum xdpb_item_kind kind, union item *item)
{
	switch (kind) {
	case XDPB_ITEM_LINK:
		return xdpb_network_set_link(network, &item->link);
	case XDPB_ITEM_ADDRESS:
		return xdpb_network_set_address(network, &item->address);
	case XDPB_ITEM_RULE:
		return add_rule(network, &item->rule);
	case XDPB_ITEM_NEXTHOP:
		return xdpb_network_set_nexthop(network, &item->nexthop);
	case XDPB_ITEM_ROUTE:
		return add_route(network, &item->route);
	default:
		return xdpb_network_set_neighbour(network, &item->neighbour);
	}
}

/* Whether the last of `count` items has taken the place of an earlier one. */
static bool
has_replaced(struct xdpb_network *network, enum xdpb_item_kind kind, uint64_t count)
{
	struct xdpb_network_info info = {.size = sizeof(info)};

	if (kind == XDPB_ITEM_RULE || kind == XDPB_ITEM_ROUTE)
		return false;
	xdpb_network_info(network, &info);

	const uint64_t held[XDPB_ITEM_KINDS] = {
		[XDPB_ITEM_LINK] = info.links,
		[XDPB_ITEM_ADDRESS] = info.addresses,
		[XDPB_ITEM_NEXTHOP] = info.nexthops,
		[XDPB_ITEM_NEIGHBOUR] = info.neighbours,
	};
	return held[kind] < count;
}

static int
blame_line(const char *text, struct xdpb_json at, const char *what, int err)
{
	if (err == 0 || err == -ENOMEM)
		return err;
	return xdpb_fail(EINVAL, "line %zu: %s: %s", xdpb_json_line(text, at.start), what,
	                 xdpb_last_error());
}

static int
read_list(struct xdpb_network *network, const char *text, enum xdpb_item_kind kind,
          struct xdpb_json list)
{
	const struct xdpb_item_type *type = &xdpb_item_types[kind];
	struct xdpb_json each = {0};
	xdpb_hop_list hops = {0};
	int err = 0;

	if (xdpb_json_kind(list) != XDPB_JSON_LIST)
		return blame_line(text, list, type->plural, xdpb_json_expected("a list", list));
	for (uint64_t count = 1; err == 0 && xdpb_json_next(list, &each); count++) {
		union item item;

		err = xdpb_item_read(type, each, &item, &hops) ?: add_item(network, kind, &item);
		if (err == 0 && has_replaced(network, kind, count))
			err = xdpb_fail(EINVAL, "it is listed twice");
	}
	free(hops.items);
	return blame_line(text, each, type->name, err);
}

static int
read_settings(struct xdpb_network *network, const char *text, struct xdpb_json given)
{
	struct xdpb_network_settings settings;
	int err = xdpb_item_read(&xdpb_settings_type, given, &settings, NULL)
	                  ?: xdpb_network_set_settings(network, &settings);

	return blame_line(text, given, xdpb_settings_type.name, err);
}

/* Before all else, since a later version may have anything in it. */
static int
check_version(struct xdpb_json root)
{
	const struct xdpb_json given = xdpb_json_member(root, "version");
	char format[sizeof(XDPB_NETFILE_FORMAT)];
	uint32_t version = 0;

	if (!xdpb_json_text(xdpb_json_member(root, "format"), format, sizeof(format)) ||
	    strcmp(format, XDPB_NETFILE_FORMAT) != 0)
		return xdpb_fail(EINVAL, "not a network file, which has \"format\": \"%s\"",
		                 XDPB_NETFILE_FORMAT);
	if (given.start == NULL || !xdpb_number_read_u32(given, &version) || version == 0)
		return xdpb_blame("version", xdpb_json_expected("a number from 1", given));
	if (version > XDPB_NETFILE_VERSION)
		return xdpb_fail(ENOTSUP, "a network file of version %u; only version %u is known",
		                 version, XDPB_NETFILE_VERSION);
	return 0;
}

static int
read_root(struct xdpb_network *network, const char *text, struct xdpb_json root)
{
	const char *names[] = {[XDPB_ITEM_KINDS] = xdpb_settings_type.name, "format", "version"};
	struct xdpb_json values[RTE_DIM(names)];

	for (size_t kind = 0; kind < XDPB_ITEM_KINDS; kind++)
		names[kind] = xdpb_item_types[kind].plural;

	int err = check_version(root) ?: xdpb_json_split(root, names, RTE_DIM(names), values);
	if (err == 0 && values[XDPB_ITEM_KINDS].start != NULL)
		err = read_settings(network, text, values[XDPB_ITEM_KINDS]);
	for (enum xdpb_item_kind kind = 0; err == 0 && kind < XDPB_ITEM_KINDS; kind++)
		if (values[kind].start != NULL)
			err = read_list(network, text, kind, values[kind]);
	return err;
}

/* Frees `text`, which ends in a NUL. `err` is what came of getting it. */
static struct xdpb_network *
open_text(const char *name, char *text, size_t length, int err,
          const struct xdpb_network_opts *opts)
{
	struct xdpb_json_document document = {0};
	struct xdpb_network *network = NULL;

	if (err == 0)
		err = xdpb_json_parse(text, length, &document);
	if (err == 0) {
		network = xdpb_network_create(opts);
		err = network != NULL ? read_root(network, text, document.root) : -errno;
	}
	free(document.extents.items);
	free(text);
	if (err == 0)
		return network;
	xdpb_network_put(network);
	xdpb_blame(name, err);
	return NULL;
}

struct xdpb_network *
xdpb_network_open(const char *path, const struct xdpb_network_opts *opts)
{
	char *text = NULL;
	size_t length = 0;
	int err = xdpb_file_read(&network_file, path, &text, &length);

	return open_text(path, text, length, err, opts);
}

struct xdpb_network *
xdpb_network_open_memory(const char *name, const void *bytes, size_t size,
                         const struct xdpb_network_opts *opts)
{
	int err = xdpb_file_check_size(&network_file, size);
	char *text = err == 0 ? calloc(1, size + 1) : NULL;

	if (text != NULL)
		memcpy(text, bytes, size);
	else if (err == 0)
		err = xdpb_fail_memory();
	return open_text(name, text, size, err, opts);
}
