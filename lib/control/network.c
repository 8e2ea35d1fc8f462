/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands on the data path's network. */
#include <arpa/inet.h>

#include <linux/bpf.h>

#include "common/error.h"
#include "control/commands.h"
#include "mapfile/scalar.h"
#include "netfile/items.h"

struct query {
	size_t size;
	uint8_t to[16];
	uint8_t from[16];
	uint32_t ifindex;
	uint32_t mark;
	uint32_t table;
	uint32_t flow_label;
	uint16_t family;
	uint16_t length;
	uint16_t source_port;
	uint16_t destination_port;
	uint8_t tos;
	uint8_t protocol;
};

/* BPF_FIB_LOOKUP_* flags that are newer than the headers that the build may have. */
enum {
	LOOKUP_TABLE = 1 << 3,
	LOOKUP_MARK = 1 << 5,
	TRAFFIC_CLASS_SHIFT = 20,
	/* Where the table or the mark goes in. */
	TABLE_OFFSET = offsetof(struct bpf_fib_lookup, h_vlan_proto),
	MARK_OFFSET = offsetof(struct bpf_fib_lookup, smac),
};

#define AT(member) .place = XDPB_PLACE(struct query, member)

static const struct xdpb_item_member query_members[] = {
	{"to", XDPB_MEMBER_ADDRESS, AT(to), .is_required = true},
	{"from", XDPB_MEMBER_ADDRESS, AT(from)},
	{"ifindex", XDPB_MEMBER_NUMBER, AT(ifindex)},
	{"mark", XDPB_MEMBER_NUMBER, AT(mark)},
	{"table", XDPB_MEMBER_NUMBER, AT(table), .words = xdpb_table_words},
	{"tos", XDPB_MEMBER_NUMBER, AT(tos)},
	{"flow_label", XDPB_MEMBER_NUMBER, AT(flow_label)},
	{"ipproto", XDPB_MEMBER_NUMBER, AT(protocol), .words = xdpb_protocol_words},
	{"sport", XDPB_MEMBER_NUMBER, AT(source_port)},
	{"dport", XDPB_MEMBER_NUMBER, AT(destination_port)},
	{"length", XDPB_MEMBER_NUMBER, AT(length)},
	{0},
};

static const struct xdpb_item_type query_type = {
	.name = "query",
	.size = sizeof(struct query),
	.family = XDPB_PLACE(struct query, family),
	.members = query_members,
};

/* By BPF_FIB_LKUP_RET_* code. */
static const struct {
	const char *name;
	const char *meaning;
} results[] = {
	{"success", "it is forwarded"},
	{"blackhole", "a route or a rule drops it"},
	{"unreachable", "a route or a rule calls it unreachable"},
	{"prohibit", "a route or a rule prohibits it"},
	{"not_fwded", "it is left to the stack: it is local, has no route, needs a link that is no "
                      "port's, or meets something that is unsupported"},
	{"fwd_disabled", "forwarding is off on the link where it arrives"},
	{"unsupp_lwt", "its route leads into a lightweight tunnel"},
	{"no_neigh", "the next hop's MAC address is not known yet"},
	{"frag_needed", "it is longer than the MTU"},
	{"no_src_addr", "no source address suits it"},
};

/* After a failure, programs leave their packets to the stack while the mirror tries again. */
void
xdpb_control_start_mirror(struct xdpb_control *control, const struct xdpb_context *context)
{
	struct xdpb_mirror *mirror = control->opts.mirror;

	if (mirror == NULL || context == NULL || !context->uses_network ||
	    control->has_started_mirror)
		return;
	control->has_started_mirror = true;
	xdpb_mirror_sync(mirror);
}

/* A reference, or NULL. The answer then reflects a change that was made just before. */
static struct xdpb_network *
get_network(struct xdpb_request *request)
{
	struct xdpb_control *control = request->control;
	struct xdpb_network *network = NULL;

	if (control->opts.mirror == NULL || xdpb_mirror_sync(control->opts.mirror) == 0) {
		network = xdpb_datapath_get_network(control->datapath);
		if (network == NULL)
			xdpb_set_error(ENOENT, "the data path has no network");
	}
	if (network == NULL)
		request->failure = XDPB_FAILURE_UNAVAILABLE;
	return network;
}

int
xdpb_command_network_info(struct xdpb_request *request)
{
	const struct xdpb_mirror *mirror = request->control->opts.mirror;
	struct xdpb_network_info info = {.size = sizeof(info)};
	struct xdpb_network *network = get_network(request);

	if (network == NULL)
		return -errno;
	xdpb_network_info(network, &info);
	xdpb_network_put(network);
	return xdpb_request_reply(
		request,
		json_pack("{s:b, s:o*, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "follows_linux",
	                  mirror != NULL, "full_reads",
	                  mirror != NULL ? json_integer((json_int_t)xdpb_mirror_reads(mirror))
	                                 : NULL,
	                  "links", (json_int_t)info.links, "addresses", (json_int_t)info.addresses,
	                  "rules", (json_int_t)info.rules, "nexthops", (json_int_t)info.nexthops,
	                  "routes_ipv4", (json_int_t)info.routes_ipv4, "routes_ipv6",
	                  (json_int_t)info.routes_ipv6, "neighbours", (json_int_t)info.neighbours));
}

int
xdpb_command_network_dump(struct xdpb_request *request)
{
	static const char *const formats[] = {[XDPB_NETFILE_LINE] = "json",
	                                      [XDPB_NETFILE_TEXT] = "text",
	                                      [XDPB_NETFILE_FILE] = "file",
	                                      NULL};
	const char *lists[XDPB_ITEM_KINDS + 1] = {NULL};
	uint32_t format = XDPB_NETFILE_LINE;
	uint32_t only = XDPB_ITEM_KINDS;

	for (size_t kind = 0; kind < XDPB_ITEM_KINDS; kind++)
		lists[kind] = xdpb_item_types[kind].plural;

	int err = xdpb_request_choice(request, XDPB_PARAM_NAME, lists, &only)
	                  ?: xdpb_request_choice(request, XDPB_PARAM_FORMAT, formats, &format);
	if (err != 0)
		return err;

	struct xdpb_network *network = get_network(request);
	if (network == NULL)
		return -errno;
	if (format != XDPB_NETFILE_LINE)
		err = xdpb_request_reply_text(request);
	if (err == 0)
		err = xdpb_netfile_write(network, request->out, format, only);
	xdpb_network_put(network);
	return err;
}

static int
read_query(struct xdpb_request *request, struct query *query)
{
	struct xdpb_port *port = NULL;
	int err = xdpb_param_blame(
		XDPB_PARAM_QUERY,
		xdpb_item_read(&query_type, request->params[XDPB_PARAM_QUERY], query, NULL));

	if (err == 0)
		err = xdpb_request_port(request, &port);
	if (err != 0)
		return err;
	if (query->table != 0 && query->mark != 0)
		return xdpb_fail(EINVAL,
		                 "a lookup in one table passes no rule, so it takes no mark");
	if (port != NULL && query->ifindex != 0)
		return xdpb_fail(EINVAL, "give a port or an ifindex, not both");
	port = port ?: xdpb_control_next_port(request->control, NULL);
	if (query->ifindex == 0 && port != NULL)
		query->ifindex = port->ifindex;
	return 0;
}

/* Returns the flags. */
static uint32_t
encode_query(const struct query *query, struct bpf_fib_lookup *lookup)
{
	*lookup = (struct bpf_fib_lookup){
		.family = (uint8_t)query->family,
		.l4_protocol = query->protocol,
		.sport = htons(query->source_port),
		.dport = htons(query->destination_port),
		.tot_len = query->length,
		.ifindex = query->ifindex,
	};
	if (query->family == AF_INET)
		lookup->tos = query->tos;
	else
		lookup->flowinfo = htonl(query->tos << TRAFFIC_CLASS_SHIFT | query->flow_label);
	memcpy(lookup->ipv6_src, query->from, sizeof(query->from));
	memcpy(lookup->ipv6_dst, query->to, sizeof(query->to));
	memcpy((char *)lookup + TABLE_OFFSET, &query->table, sizeof(query->table));
	memcpy((char *)lookup + MARK_OFFSET, &query->mark, sizeof(query->mark));
	if (query->table != 0)
		return BPF_FIB_LOOKUP_DIRECT | LOOKUP_TABLE;
	return query->mark != 0 ? LOOKUP_MARK : 0;
}

static json_t *
address_string(const void *bytes, uint32_t size)
{
	char text[XDPB_ADDRESS_TEXT_SIZE];

	return json_string(xdpb_address_text(text, bytes, size));
}

static void
add_hop(struct xdpb_control *control, json_t *answer, const struct bpf_fib_lookup *lookup)
{
	XDPB_FOR_EACH_PORT(port, control)
		if (port->ifindex == lookup->ifindex)
			json_object_set_new(answer, "port",
			                    json_string(xdpb_control_port_name(control, port)));
	json_object_set_new(answer, "ifindex", json_integer(lookup->ifindex));
	json_object_set_new(answer, "next_hop",
	                    address_string(lookup->ipv6_dst, lookup->family == AF_INET ? 4 : 16));
	json_object_set_new(answer, "metric", json_integer(lookup->rt_metric));
}

static json_t *
describe_result(struct xdpb_control *control, int result, const struct bpf_fib_lookup *lookup,
                bool hashed)
{
	json_t *answer = json_pack("{s:s, s:i, s:s}", "result", results[result].name, "code",
	                           result, "meaning", results[result].meaning);

	if (result == BPF_FIB_LKUP_RET_SUCCESS || result == BPF_FIB_LKUP_RET_NO_NEIGH)
		add_hop(control, answer, lookup);
	if (result == BPF_FIB_LKUP_RET_SUCCESS) {
		json_object_set_new(answer, "smac",
		                    address_string(lookup->smac, sizeof(lookup->smac)));
		json_object_set_new(answer, "dmac",
		                    address_string(lookup->dmac, sizeof(lookup->dmac)));
	}
	if (result == BPF_FIB_LKUP_RET_FRAG_NEEDED)
		json_object_set_new(answer, "mtu", json_integer(lookup->mtu_result));
	json_object_set_new(answer, "multipath", json_boolean(hashed));
	return answer;
}

int
xdpb_command_network_lookup(struct xdpb_request *request)
{
	struct bpf_fib_lookup lookup;
	struct query query;
	bool hashed = false;
	int err = read_query(request, &query);

	if (err != 0)
		return err;

	struct xdpb_network *network = get_network(request);
	if (network == NULL)
		return -errno;

	const uint32_t flags = encode_query(&query, &lookup);
	const int result = xdpb_network_explain(network, &lookup, flags, &hashed);
	xdpb_network_put(network);
	if (result == -ENODEV)
		return xdpb_request_refuse(
			request,
			xdpb_fail(ENODEV, "the network has no link for ifindex %u", query.ifindex));
	if (result < 0)
		return result;
	return xdpb_request_reply(request,
	                          describe_result(request->control, result, &lookup, hashed));
}
