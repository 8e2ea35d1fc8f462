/* SPDX-License-Identifier: BSD-3-Clause */
#include "rtnetlink.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <libmnl/libmnl.h>
#include <linux/fib_rules.h>
#include <linux/icmpv6.h>
#include <linux/lwtunnel.h>
#include <linux/nexthop.h>
#include <linux/rtnetlink.h>

#include "message.h"
#include "xdpburst_rules.h"

enum {
	BUFFER_SIZE = 64 * 1024,
	MAX_HOPS = 512, /* which leaves room to spare */
	MAX_WEIGHT = 256,
};

int
rtnetlink_open(struct rtnetlink *netlink)
{
	netlink->buffer = must(calloc(1, BUFFER_SIZE));
	netlink->socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	return netlink->socket != NULL ? 0 : -errno;
}

void
rtnetlink_close(struct rtnetlink *netlink)
{
	if (netlink->socket != NULL)
		mnl_socket_close(netlink->socket);
	free(netlink->buffer);
}

static struct nlmsghdr *
start(struct rtnetlink *netlink, uint16_t type, uint16_t flags, const void *header, size_t size)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(netlink->buffer);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
	return request;
}

static int
call(struct rtnetlink *netlink, const struct nlmsghdr *request)
{
	ssize_t result = mnl_socket_sendto(netlink->socket, request, request->nlmsg_len);

	while (result > 0) {
		result = mnl_socket_recvfrom(netlink->socket, netlink->buffer, BUFFER_SIZE);
		if (result > 0)
			result = mnl_cb_run(netlink->buffer, (size_t)result, 0, 0, NULL, NULL);
	}
	return result < 0 ? -errno : 0;
}

static int
ifindex_of(const struct rtnetlink *netlink, uint32_t ifindex)
{
	return (int)netlink->ifindex_of(ifindex, netlink->arg);
}

static bool
is_zero(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void
put_address(struct nlmsghdr *request, uint16_t type, unsigned int family, const uint8_t *address)
{
	mnl_attr_put(request, type,
	             family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr), address);
}

int
rtnetlink_set_link(struct rtnetlink *netlink, const struct xdpb_link *link, bool up)
{
	const struct ifinfomsg header = {.ifi_index = ifindex_of(netlink, link->ifindex),
	                                 .ifi_flags = up ? IFF_UP : 0,
	                                 .ifi_change = IFF_UP};
	struct nlmsghdr *request = start(netlink, RTM_SETLINK, 0, &header, sizeof(header));

	mnl_attr_put_u32(request, IFLA_MTU, link->mtu);
	if (!is_zero(link->mac, sizeof(link->mac)) && !(link->flags & XDPB_LINK_POINT_TO_POINT))
		mnl_attr_put(request, IFLA_ADDRESS, sizeof(link->mac), link->mac);
	return call(netlink, request);
}

int
rtnetlink_settle_link(struct rtnetlink *netlink, const struct xdpb_link *link)
{
	const struct ifinfomsg header = {.ifi_index = ifindex_of(netlink, link->ifindex)};

	return call(netlink, start(netlink, RTM_GETLINK, 0, &header, sizeof(header)));
}

int
rtnetlink_add_address(struct rtnetlink *netlink, const struct xdpb_address *address)
{
	const struct ifaddrmsg header = {
		.ifa_family = (uint8_t)address->family,
		.ifa_prefixlen = (uint8_t)address->prefix_length,
		.ifa_scope = (uint8_t)address->scope,
		.ifa_index = (uint32_t)ifindex_of(netlink, address->ifindex),
	};
	const struct ifa_cacheinfo deprecated = {.ifa_valid = UINT32_MAX};
	struct nlmsghdr *request =
		start(netlink, RTM_NEWADDR, NLM_F_CREATE, &header, sizeof(header));

	put_address(request, IFA_LOCAL, address->family, address->address);
	if (!is_zero(address->peer, sizeof(address->peer)))
		put_address(request, IFA_ADDRESS, address->family, address->peer);
	mnl_attr_put_u32(request, IFA_FLAGS,
	                 IFA_F_NOPREFIXROUTE | (address->family == AF_INET6 ? IFA_F_NODAD : 0));
	if (address->flags & IFA_F_DEPRECATED)
		mnl_attr_put(request, IFA_CACHEINFO, sizeof(deprecated), &deprecated);
	return call(netlink, request);
}

/* A lookup does not tell one kind of tunnel from another. */
static void
put_tunnel(struct nlmsghdr *request, uint16_t type_attribute, uint16_t attribute)
{
	struct nlattr *nest = mnl_attr_nest_start(request, attribute);

	mnl_attr_put_u8(request, LWTUNNEL_IP_TTL, 1);
	mnl_attr_nest_end(request, nest);
	mnl_attr_put_u16(request, type_attribute, LWTUNNEL_ENCAP_IP);
}

static void
put_members(struct nlmsghdr *request, const struct xdpb_nexthop *group)
{
	struct nlattr *members = mnl_nlmsg_get_payload_tail(request);

	mnl_attr_put(request, NHA_GROUP, 0, "");
	for (size_t i = 0; i < group->hop_count; i++) {
		struct nexthop_grp *member = mnl_nlmsg_put_extra_header(request, sizeof(*member));

		member->id = group->hops[i].nexthop_id;
		member->weight = (uint8_t)((group->hops[i].weight - 1) % MAX_WEIGHT);
	}
	mnl_attr_nest_end(request, members);
}

static int
try_nexthop(struct rtnetlink *netlink, const struct xdpb_nexthop *nexthop, bool on_link)
{
	const struct xdpb_hop *hop = nexthop->flags == 0 ? nexthop->hops : NULL;
	struct nhmsg header = {.nh_flags = on_link ? RTNH_F_ONLINK : 0};

	/* Routes of both families can use an object of IPv6. */
	if (!(nexthop->flags & XDPB_NEXTHOP_GROUP))
		header.nh_family =
			hop != NULL && hop->gateway_family == AF_INET ? AF_INET : AF_INET6;

	struct nlmsghdr *request =
		start(netlink, RTM_NEWNEXTHOP, NLM_F_CREATE, &header, sizeof(header));
	mnl_attr_put_u32(request, NHA_ID, nexthop->id);
	if (nexthop->flags & XDPB_NEXTHOP_GROUP)
		put_members(request, nexthop);
	else if (hop == NULL)
		mnl_attr_put(request, NHA_BLACKHOLE, 0, "");
	else
		mnl_attr_put_u32(request, NHA_OIF, (uint32_t)ifindex_of(netlink, hop->ifindex));
	if (hop != NULL && hop->gateway_family != 0)
		put_address(request, NHA_GATEWAY, hop->gateway_family, hop->gateway);
	if (hop != NULL && (hop->flags & XDPB_HOP_ENCAP))
		put_tunnel(request, NHA_ENCAP_TYPE, NHA_ENCAP);
	return call(netlink, request);
}

/* Linux keeps a gateway when the route to it goes, but takes no such gateway unless it must. */
int
rtnetlink_add_nexthop(struct rtnetlink *netlink, const struct xdpb_nexthop *nexthop)
{
	if (nexthop->hop_count > MAX_HOPS)
		return -E2BIG;

	int err = try_nexthop(netlink, nexthop, false);
	return err != 0 && try_nexthop(netlink, nexthop, true) == 0 ? 0 : err;
}

static void
put_hop(struct nlmsghdr *request, uint8_t family, const struct xdpb_hop *hop)
{
	struct {
		uint16_t family;
		uint8_t address[sizeof(hop->gateway)];
	} via = {hop->gateway_family, {0}};

	memcpy(via.address, hop->gateway, sizeof(via.address));
	if (hop->gateway_family == family)
		put_address(request, RTA_GATEWAY, family, hop->gateway);
	else if (hop->gateway_family != 0)
		mnl_attr_put(request, RTA_VIA, sizeof(via), &via);
	if (hop->flags & XDPB_HOP_ENCAP)
		put_tunnel(request, RTA_ENCAP_TYPE, RTA_ENCAP);
}

static void
put_hops(struct rtnetlink *netlink, struct nlmsghdr *request, const struct xdpb_route *route,
         uint8_t gateway_flags)
{
	struct nlattr *nest = mnl_nlmsg_get_payload_tail(request);

	mnl_attr_put(request, RTA_MULTIPATH, 0, "");
	for (const struct xdpb_hop *hop = route->hops; hop < route->hops + route->hop_count;
	     hop++) {
		struct rtnexthop *about = mnl_nlmsg_put_extra_header(request, sizeof(*about));

		about->rtnh_flags = hop->gateway_family != 0 ? gateway_flags : 0;
		about->rtnh_hops = (uint8_t)((hop->weight - 1) % MAX_WEIGHT);
		about->rtnh_ifindex = ifindex_of(netlink, hop->ifindex);
		put_hop(request, route->family, hop);
		about->rtnh_len =
			(uint16_t)((char *)mnl_nlmsg_get_payload_tail(request) - (char *)about);
	}
	mnl_attr_nest_end(request, nest);
}

static void
put_metrics(struct nlmsghdr *request, const struct xdpb_route *route)
{
	struct nlattr *nest = mnl_attr_nest_start(request, RTA_METRICS);

	mnl_attr_put_u32(request, RTAX_MTU, route->mtu);
	if (route->flags & XDPB_ROUTE_MTU_LOCKED)
		mnl_attr_put_u32(request, RTAX_LOCK, 1U << RTAX_MTU);
	mnl_attr_nest_end(request, nest);
}

static int
try_route(struct rtnetlink *netlink, const struct xdpb_route *route, uint8_t gateway_flags)
{
	const struct rtmsg header = {
		.rtm_family = route->family,
		.rtm_dst_len = route->prefix_length,
		.rtm_tos = route->tos,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = route->scope,
		.rtm_type = route->type,
		.rtm_flags = route->hop_count == 1 ? gateway_flags : 0,
	};
	struct nlmsghdr *request =
		start(netlink, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_APPEND, &header, sizeof(header));

	put_address(request, RTA_DST, route->family, route->destination);
	mnl_attr_put_u32(request, RTA_TABLE, route->table);
	mnl_attr_put_u32(request, RTA_PRIORITY, route->metric);
	if (!is_zero(route->preferred_source, sizeof(route->preferred_source)))
		put_address(request, RTA_PREFSRC, route->family, route->preferred_source);
	if (route->preference != 0)
		mnl_attr_put_u8(request, RTA_PREF,
		                route->preference > 0 ? ICMPV6_ROUTER_PREF_HIGH
		                                      : ICMPV6_ROUTER_PREF_LOW);
	if (route->mtu != 0)
		put_metrics(request, route);
	if (route->nexthop_id != 0) {
		mnl_attr_put_u32(request, RTA_NH_ID, route->nexthop_id);
	} else if (route->hop_count == 1) {
		mnl_attr_put_u32(request, RTA_OIF,
		                 (uint32_t)ifindex_of(netlink, route->hops->ifindex));
		put_hop(request, route->family, route->hops);
	} else if (route->hop_count > 1) {
		put_hops(netlink, request, route, gateway_flags);
	}
	return call(netlink, request);
}

int
rtnetlink_add_route(struct rtnetlink *netlink, const struct xdpb_route *route)
{
	if (route->hop_count > MAX_HOPS)
		return -E2BIG;

	int err = try_route(netlink, route, 0);
	if (err == 0 || err == -EEXIST)
		return 0;
	return try_route(netlink, route, RTNH_F_ONLINK) == 0 ? 0 : err;
}

int
rtnetlink_add_neighbour(struct rtnetlink *netlink, const struct xdpb_neighbour *neighbour)
{
	const struct ndmsg header = {.ndm_family = (uint8_t)neighbour->family,
	                             .ndm_ifindex = ifindex_of(netlink, neighbour->ifindex),
	                             .ndm_state = NUD_PERMANENT};
	struct nlmsghdr *request =
		start(netlink, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof(header));

	put_address(request, NDA_DST, neighbour->family, neighbour->address);
	mnl_attr_put(request, NDA_LLADDR, sizeof(((struct xdpb_link *)NULL)->mac), neighbour->mac);
	return call(netlink, request);
}

static void
put_ports(struct nlmsghdr *request, uint16_t type, const uint16_t ports[2], uint16_t mask_type,
          uint16_t mask)
{
	if (ports[0] != 0)
		mnl_attr_put(request, type, sizeof(struct fib_rule_port_range), ports);
	if (mask != 0 && mask != UINT16_MAX)
		mnl_attr_put_u16(request, mask_type, mask);
}

static void
put_selectors(struct nlmsghdr *request, const struct xdpb_rule *rule)
{
	struct fib_rule_hdr *header = mnl_nlmsg_get_payload(request);
	const struct fib_rule_uid_range other_users = {1, 1};

	if (rule->source_length != 0)
		put_address(request, FRA_SRC, rule->family, rule->source);
	if (rule->destination_length != 0)
		put_address(request, FRA_DST, rule->family, rule->destination);
	if (rule->input[0] != '\0')
		mnl_attr_put_strz(request, FRA_IIFNAME, rule->input);
	if (rule->output[0] != '\0')
		mnl_attr_put_strz(request, FRA_OIFNAME, rule->output);
	mnl_attr_put_u32(request, FRA_FWMARK, rule->mark);
	mnl_attr_put_u32(request, FRA_FWMASK, rule->mark_mask);
	if (rule->protocol != 0)
		mnl_attr_put_u8(request, FRA_IP_PROTO, rule->protocol);
	if (rule->flags & XDPB_RULE_NEVER)
		mnl_attr_put(request, FRA_UID_RANGE, sizeof(other_users), &other_users);
	put_ports(request, FRA_SPORT_RANGE, rule->source_ports, RULE_SOURCE_PORT_MASK,
	          rule->source_port_mask);
	put_ports(request, FRA_DPORT_RANGE, rule->destination_ports, RULE_DESTINATION_PORT_MASK,
	          rule->destination_port_mask);
	if (rule->flow_label_mask != 0) {
		mnl_attr_put_u32(request, RULE_FLOW_LABEL, htonl(rule->flow_label));
		mnl_attr_put_u32(request, RULE_FLOW_LABEL_MASK, htonl(rule->flow_label_mask));
	}
	if (rule->tos != 0 &&
	    rule->tos_mask == (rule->family == AF_INET ? IPV4_TOS_MASK : ALL_DSCP_BITS)) {
		header->tos = rule->tos;
	} else if (rule->tos_mask != 0) {
		mnl_attr_put_u8(request, RULE_DSCP, rule->tos >> ECN_BITS);
		mnl_attr_put_u8(request, RULE_DSCP_MASK, rule->tos_mask >> ECN_BITS);
	}
}

int
rtnetlink_add_rule(struct rtnetlink *netlink, const struct xdpb_rule *rule)
{
	const struct fib_rule_hdr header = {
		.family = rule->family,
		.dst_len = rule->destination_length,
		.src_len = rule->source_length,
		.action = rule->action,
		.flags = rule->flags & XDPB_RULE_INVERT ? FIB_RULE_INVERT : 0,
	};
	struct nlmsghdr *request =
		start(netlink, RTM_NEWRULE, NLM_F_CREATE, &header, sizeof(header));

	mnl_attr_put_u32(request, FRA_PRIORITY, rule->priority);
	if (rule->action == FR_ACT_GOTO)
		mnl_attr_put_u32(request, FRA_GOTO, rule->target);
	if (rule->action == FR_ACT_TO_TBL)
		mnl_attr_put_u32(request, FRA_TABLE, rule->target ?: RT_TABLE_MAIN);
	if (rule->flags & XDPB_RULE_SUPPRESS_PREFIX)
		mnl_attr_put_u32(request, FRA_SUPPRESS_PREFIXLEN, rule->suppress_prefix_length);
	put_selectors(request, rule);
	return call(netlink, request);
}

int
rtnetlink_delete_first_rule(struct rtnetlink *netlink, uint8_t family)
{
	const struct fib_rule_hdr header = {.family = family};

	return call(netlink, start(netlink, RTM_DELRULE, 0, &header, sizeof(header)));
}
