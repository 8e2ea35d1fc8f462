/* SPDX-License-Identifier: BSD-3-Clause */
/* A network as JSON or as text, either with a line for each item. */
#include <sys/socket.h>

#include <jansson.h>
#include <linux/rtnetlink.h>
#include <rte_ether.h>

#include "common/error.h"
#include "mapfile/scalar.h"
#include "netfile/items.h"

enum {
	ESCAPED_NAME_SIZE = 128
};

struct writer {
	FILE *out;
	bool is_text;
	const char *quote;
	const char *list_start; /* before a member of the root */
	const char *item_start;
	const struct xdpb_item_type *open_list;
};

static void write_item(const struct writer *writer, const struct xdpb_item_type *type,
                       const void *item);

static void
put(const struct writer *writer, const char *as_json, const char *as_text)
{
	fputs_unlocked(writer->is_text ? as_text : as_json, writer->out);
}

static void
write_word(const struct writer *writer, const char *word)
{
	fputs_unlocked(writer->quote, writer->out);
	fputs_unlocked(word, writer->out);
	fputs_unlocked(writer->quote, writer->out);
}

static void
write_number(const struct writer *writer, const struct xdpb_word *words, uint64_t number)
{
	char text[XDPB_NUMBER_TEXT_SIZE];

	while (words != NULL && words->name != NULL && words->value != number)
		words++;
	if (words != NULL && words->name != NULL)
		write_word(writer, words->name);
	else
		fputs_unlocked(xdpb_number_text(text, number, false), writer->out);
}

static void
write_flags(const struct writer *writer, const struct xdpb_word *words, uint64_t flags)
{
	put(writer, "[", "");
	while (flags != 0) {
		write_number(writer, words, flags & -flags);
		flags &= flags - 1;
		if (flags != 0)
			put(writer, ", ", ",");
	}
	put(writer, "]", "");
}

static void
write_address(const struct writer *writer, const struct xdpb_item_type *type,
              const struct xdpb_item_member *member, const void *item)
{
	const uint8_t *bytes = (const uint8_t *)item + member->place.offset;
	uint32_t size = RTE_ETHER_ADDR_LEN;
	char text[XDPB_ADDRESS_TEXT_SIZE];

	if (member->kind != XDPB_MEMBER_MAC)
		size = xdpb_place_get(item, type->family) == AF_INET ? 4 : 16;
	fputs_unlocked(writer->quote, writer->out);
	fputs_unlocked(xdpb_address_text(text, bytes, size), writer->out);
	if (member->kind == XDPB_MEMBER_PREFIX) {
		putc_unlocked('/', writer->out);
		write_number(writer, NULL, xdpb_place_get(item, member->second));
	}
	fputs_unlocked(writer->quote, writer->out);
}

static void
write_name(const struct writer *writer, const char *name)
{
	char escaped[ESCAPED_NAME_SIZE];
	json_t *string = json_string(name);

	if (writer->is_text) {
		fputs(xdpb_text_escape(escaped, sizeof(escaped), name, strlen(name)), writer->out);
	} else if (string != NULL) {
		json_dumpf(string, writer->out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	} else {
		for (const char *at = name; *at != '\0'; at++)
			fprintf(writer->out, "%s%u", at == name ? "[" : ", ", (uint8_t)*at);
		fputc(']', writer->out);
	}
	json_decref(string);
}

static void
write_hops(const struct writer *writer, const struct xdpb_hop *hops, size_t count)
{
	put(writer, "[", "");
	for (size_t i = 0; i < count; i++) {
		struct xdpb_hop hop = hops[i];

		hop.weight = hop.weight != 1 ? hop.weight : 0;
		if (i > 0)
			put(writer, ", ", " ");
		put(writer, "", "(");
		write_item(writer, &xdpb_hop_type, &hop);
		put(writer, "", ")");
	}
	put(writer, "]", "");
}

static bool
is_zero(const void *item, struct xdpb_place place)
{
	static const char zeros[32];

	return memcmp((const char *)item + place.offset, zeros, place.size) == 0;
}

static bool
is_present(const struct xdpb_item_member *member, const void *item)
{
	if (member->is_required)
		return true;
	if (member->kind == XDPB_MEMBER_FLAGS)
		return (xdpb_place_get(item, member->place) & ~member->flag) != 0;
	if (member->flag != 0)
		return (xdpb_place_get(item, member->second) & member->flag) != 0;
	return !is_zero(item, member->second.size != 0 ? member->second : member->place);
}

static void
write_value(const struct writer *writer, const struct xdpb_item_type *type,
            const struct xdpb_item_member *member, const void *item)
{
	const void *at = (const char *)item + member->place.offset;
	const uint16_t *ports = at;

	switch (member->kind) {
	case XDPB_MEMBER_NUMBER:
		write_number(writer, member->words, xdpb_place_get(item, member->place));
		break;
	case XDPB_MEMBER_FLAGS:
		write_flags(writer, member->words,
		            xdpb_place_get(item, member->place) & ~member->flag);
		break;
	case XDPB_MEMBER_ADDRESS:
	case XDPB_MEMBER_PREFIX:
	case XDPB_MEMBER_MAC:
		write_address(writer, type, member, item);
		break;
	case XDPB_MEMBER_NAME:
		write_name(writer, at);
		break;
	case XDPB_MEMBER_PORTS:
		fprintf(writer->out, writer->is_text ? "%u-%u" : "[%u, %u]", ports[0], ports[1]);
		break;
	case XDPB_MEMBER_HOPS:
		write_hops(writer, *(const struct xdpb_hop *const *)at,
		           xdpb_place_get(item, member->second));
		break;
	}
}

static void
write_item(const struct writer *writer, const struct xdpb_item_type *type, const void *item)
{
	bool is_first = true;

	put(writer, "{", "");
	for (const struct xdpb_item_member *member = type->members; member->name != NULL;
	     member++) {
		if (!is_present(member, item))
			continue;
		if (!is_first)
			put(writer, ", ", " ");
		is_first = false;
		write_word(writer, member->name);
		put(writer, ": ", " ");
		write_value(writer, type, member, item);
	}
	put(writer, "}", "");
}

static void
write_line(const struct writer *writer, const struct xdpb_item_type *type, const void *item)
{
	put(writer, "", type->name);
	put(writer, "", " ");
	write_item(writer, type, item);
	put(writer, "", "\n");
}

static void
start_member(const struct writer *writer, const char *name)
{
	if (!writer->is_text)
		fprintf(writer->out, ",%s\"%s\": ", writer->list_start, name);
}

static void
close_list(const struct writer *writer)
{
	if (writer->open_list != NULL && !writer->is_text)
		fprintf(writer->out, "%s]", writer->list_start);
}

static int
write_listed(struct writer *writer, enum xdpb_item_kind kind, const void *item)
{
	const struct xdpb_item_type *type = &xdpb_item_types[kind];

	if (writer->open_list != type) {
		close_list(writer);
		start_member(writer, type->plural);
	}
	put(writer, writer->open_list != type ? "[" : ",", "");
	put(writer, writer->item_start, "");
	writer->open_list = type;
	write_line(writer, type, item);
	return 0;
}

static int
write_link(const struct xdpb_link *given, void *arg)
{
	struct xdpb_link link = *given;

	link.port_ifindex = link.port_ifindex != link.ifindex ? link.port_ifindex : 0;
	link.mtu_ipv6 = link.mtu_ipv6 != link.mtu ? link.mtu_ipv6 : 0;
	return write_listed(arg, XDPB_ITEM_LINK, &link);
}

static int
write_own_address(const struct xdpb_address *address, void *arg)
{
	return write_listed(arg, XDPB_ITEM_ADDRESS, address);
}

/* In a file, a selector without a mask is matched in full. */
static int
write_rule(const struct xdpb_rule *given, void *arg)
{
	struct xdpb_rule rule = *given;

	rule.mark &= rule.mark_mask;
	rule.tos &= rule.tos_mask;
	rule.flow_label &= rule.flow_label_mask;
	return write_listed(arg, XDPB_ITEM_RULE, &rule);
}

static int
write_nexthop(const struct xdpb_nexthop *nexthop, void *arg)
{
	return write_listed(arg, XDPB_ITEM_NEXTHOP, nexthop);
}

static int
write_route(const struct xdpb_route *given, void *arg)
{
	struct xdpb_route route = *given;

	route.table = route.table != RT_TABLE_MAIN ? route.table : 0;
	route.type = route.type != RTN_UNICAST ? route.type : 0;
	return write_listed(arg, XDPB_ITEM_ROUTE, &route);
}

static int
write_neighbour(const struct xdpb_neighbour *neighbour, void *arg)
{
	return write_listed(arg, XDPB_ITEM_NEIGHBOUR, neighbour);
}

static int
write_lists(struct xdpb_network *network, struct writer *writer, enum xdpb_item_kind only)
{
	const unsigned int kinds = only == XDPB_ITEM_KINDS ? ~0U : 1U << only;
	const struct xdpb_network_visitor visitor = {
		.size = sizeof(visitor),
		.link = kinds & (1U << XDPB_ITEM_LINK) ? write_link : NULL,
		.address = kinds & (1U << XDPB_ITEM_ADDRESS) ? write_own_address : NULL,
		.rule = kinds & (1U << XDPB_ITEM_RULE) ? write_rule : NULL,
		.nexthop = kinds & (1U << XDPB_ITEM_NEXTHOP) ? write_nexthop : NULL,
		.route = kinds & (1U << XDPB_ITEM_ROUTE) ? write_route : NULL,
		.neighbour = kinds & (1U << XDPB_ITEM_NEIGHBOUR) ? write_neighbour : NULL,
	};
	int err = xdpb_network_walk(network, &visitor, writer);

	close_list(writer);
	return err;
}

int
xdpb_netfile_write(struct xdpb_network *network, FILE *out, enum xdpb_netfile_form form,
                   enum xdpb_item_kind only)
{
	const bool is_file = form == XDPB_NETFILE_FILE;
	struct writer writer = {
		.out = out,
		.is_text = form == XDPB_NETFILE_TEXT,
		.quote = form == XDPB_NETFILE_TEXT ? "" : "\"",
		.list_start = is_file ? "\n  " : "",
		.item_start = is_file ? "\n    " : "",
	};
	struct xdpb_network_info info = {.size = sizeof(info)};
	struct xdpb_network_settings settings = {.size = sizeof(settings)};
	int err = xdpb_network_info(network, &info) ?: xdpb_network_settings(network, &settings);

	if (err != 0)
		return err;
	if (info.suspended)
		return xdpb_fail(EAGAIN, "the network is suspended while its tables are read");
	if (!writer.is_text)
		fprintf(out, "{%s\"format\": \"%s\",%s\"version\": %d", writer.list_start,
		        XDPB_NETFILE_FORMAT, writer.list_start, XDPB_NETFILE_VERSION);
	if (only == XDPB_ITEM_KINDS) {
		start_member(&writer, xdpb_settings_type.name);
		write_line(&writer, &xdpb_settings_type, &settings);
	}
	err = write_lists(network, &writer, only);
	put(&writer, is_file ? "\n}\n" : "}", "");
	return err;
}

int
xdpb_network_save(struct xdpb_network *network, FILE *out)
{
	return xdpb_netfile_write(network, out, XDPB_NETFILE_FILE, XDPB_ITEM_KINDS);
}
