/* SPDX-License-Identifier: BSD-3-Clause */
/* A network's items as requests to Linux. Calls return 0 or a negative errno value. */
#ifndef XDPBURST_APP_KERNEL_RTNETLINK_H
#define XDPBURST_APP_KERNEL_RTNETLINK_H

#include <xdpburst.h>

struct rtnetlink {
	struct mnl_socket *socket;
	char *buffer;
	/* Gives the ifindex that Linux has for one of the network's. */
	uint32_t (*ifindex_of)(uint32_t ifindex, const void *arg);
	const void *arg;
};

/* Set the last two members first. Close it whatever happens. */
int rtnetlink_open(struct rtnetlink *netlink);
void rtnetlink_close(struct rtnetlink *netlink);

/* Sets the MTU, the address of an Ethernet link, and whether it is up. */
int rtnetlink_set_link(struct rtnetlink *netlink, const struct xdpb_link *link, bool up);

/* Returns once Linux has acted on a change of the link's carrier. */
int rtnetlink_settle_link(struct rtnetlink *netlink, const struct xdpb_link *link);

int rtnetlink_add_address(struct rtnetlink *netlink, const struct xdpb_address *address);
int rtnetlink_add_nexthop(struct rtnetlink *netlink, const struct xdpb_nexthop *nexthop);
int rtnetlink_add_route(struct rtnetlink *netlink, const struct xdpb_route *route);
/* As a permanent one, so that it outlasts the run. */
int rtnetlink_add_neighbour(struct rtnetlink *netlink, const struct xdpb_neighbour *neighbour);
int rtnetlink_add_rule(struct rtnetlink *netlink, const struct xdpb_rule *rule);
int rtnetlink_delete_first_rule(struct rtnetlink *netlink, uint8_t family);

#endif
