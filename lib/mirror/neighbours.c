/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <linux/neighbour.h>

#include "mirror/replica.h"

enum {
	/* NDA_FLAGS_EXT, which is newer than the headers that the build may have. */
	NEIGHBOUR_MORE_FLAGS = 15,
	MAC_SIZE = 6,
};

typedef XDPB_VECTOR(struct xdpb_neighbour) neighbour_list;

int
xdpb_replica_take_neighbour(const struct nlmsghdr *message, void *arg)
{
	struct xdpb_replica *replica = arg;
	struct xdpb_attributes attributes;
	const struct ndmsg *header =
		xdpb_attributes_of_message(&attributes, message, sizeof(*header));
	struct xdpb_neighbour neighbour = {
		.size = sizeof(neighbour),
		.ifindex = (uint32_t)header->ndm_ifindex,
		.family = header->ndm_family,
		.state = header->ndm_state,
	};

	if (!xdpb_is_ip_family(neighbour.family) || (header->ndm_flags & NTF_PROXY))
		return 0;
	xdpb_attribute_copy(attributes.of[NDA_DST], neighbour.address, sizeof(neighbour.address));
	xdpb_attribute_copy(attributes.of[NDA_LLADDR], neighbour.mac, MAC_SIZE);
	/* These messages take no turns with those of links, and may outlast theirs. */
	if (message->nlmsg_type == RTM_NEWNEIGH)
		return xdpb_unless_gone(xdpb_network_set_neighbour(replica->network, &neighbour));
	return xdpb_unless_gone(xdpb_network_delete_neighbour(replica->network, &neighbour));
}

static int
note_if_stale(const struct xdpb_neighbour *neighbour, void *arg)
{
	neighbour_list *stale = arg;

	return neighbour->state != NUD_STALE || XDPB_PUSH(stale, *neighbour) ? 0 : -ENOMEM;
}

static struct ndmsg *
start_request(struct xdpb_netlink *netlink, uint16_t type, const struct xdpb_neighbour *neighbour)
{
	struct nlmsghdr *request =
		xdpb_netlink_request(netlink, type, 0, neighbour->family, sizeof(struct ndmsg));
	struct ndmsg *header = mnl_nlmsg_get_payload(request);

	header->ndm_ifindex = (int)neighbour->ifindex;
	mnl_attr_put(request, NDA_DST,
	             neighbour->family == AF_INET ? sizeof(struct in_addr)
	                                          : sizeof(struct in6_addr),
	             neighbour->address);
	return header;
}

/* NTF_USE would cost a permanent entry, or one that a daemon looks after, its standing. */
static int
check_needs_use(const struct nlmsghdr *message, void *arg)
{
	struct xdpb_attributes attributes;
	const struct ndmsg *header =
		xdpb_attributes_of_message(&attributes, message, sizeof(*header));

	*(bool *)arg = header->ndm_state == NUD_STALE && !(header->ndm_flags & NTF_EXT_LEARNED) &&
	               xdpb_attribute_number(attributes.of[NEIGHBOUR_MORE_FLAGS], 0) == 0;
	return 0;
}

/* NTF_USE does to an entry what a packet of Linux's own would. */
static int
confirm(struct xdpb_netlink *netlink, const struct xdpb_neighbour *neighbour)
{
	bool needs_use = false;

	start_request(netlink, RTM_GETNEIGH, neighbour);

	int err = xdpb_netlink_call(netlink, check_needs_use, &needs_use);
	if (err == 0 && needs_use) {
		start_request(netlink, RTM_NEWNEIGH, neighbour)->ndm_flags = NTF_USE;
		err = xdpb_netlink_call(netlink, NULL, NULL);
	}
	return xdpb_unless_gone(err);
}

int
xdpb_replica_confirm_neighbours(struct xdpb_replica *replica, struct xdpb_netlink *netlink)
{
	neighbour_list stale = {0};
	int err = xdpb_network_take_used_neighbours(replica->network, note_if_stale, &stale);

	for (uint32_t i = 0; err == 0 && i < stale.count; i++)
		err = confirm(netlink, &stale.items[i]);
	free(stale.items);
	return err;
}
