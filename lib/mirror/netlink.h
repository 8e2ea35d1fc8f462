/* SPDX-License-Identifier: BSD-3-Clause */
/* rtnetlink sockets and attributes, over libmnl. Calls return 0 or -errno, and set no message. */
#ifndef XDPB_MIRROR_NETLINK_H
#define XDPB_MIRROR_NETLINK_H

#include <stdbool.h>
#include <stdint.h>

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

/* Closed when zeroed. */
struct xdpb_netlink {
	struct mnl_socket *socket;
	void *buffer;
	size_t size;
	uint32_t sequence;
};

typedef int (*xdpb_message_fn)(const struct nlmsghdr *message, void *arg);

/* Linux cuts a dump into parts of `size` bytes, or of 32 KiB if that is less. */
int xdpb_netlink_open(struct xdpb_netlink *netlink, size_t size);
void xdpb_netlink_close(struct xdpb_netlink *netlink);

/* Joins or leaves RTNLGRP_* groups. The list ends in 0. */
void xdpb_netlink_listen(struct xdpb_netlink *netlink, const int *groups, bool join);

/* Takes one waiting datagram. Returns 1, or 0 if there is none; -ENOBUFS if some were lost. */
int xdpb_netlink_take(struct xdpb_netlink *netlink, xdpb_message_fn take, void *arg);

/* Throws away all that waits. Returns whether anything did. */
bool xdpb_netlink_discard(struct xdpb_netlink *netlink);

/*
 * Starts a request in the socket's buffer, and returns it. Its payload is a zeroed header of
 * `header_size` bytes that begins with `family`.
 */
struct nlmsghdr *xdpb_netlink_request(struct xdpb_netlink *netlink, uint16_t type, uint16_t flags,
                                      uint8_t family, size_t header_size);

/* Sends that request, and gives its answers to `take`, which may be NULL, until that fails. */
int xdpb_netlink_call(struct xdpb_netlink *netlink, xdpb_message_fn take, void *arg);

/* Both for a dump. A table that this kernel lacks gives -EOPNOTSUPP. */
int xdpb_netlink_dump(struct xdpb_netlink *netlink, uint16_t type, uint8_t family,
                      size_t header_size, xdpb_message_fn take, void *arg);

enum {
	XDPB_MAX_ATTRIBUTE = IFLA_LINK_NETNSID
};

/* Attributes by type, each NULL if absent. */
struct xdpb_attributes {
	const struct nlattr *of[XDPB_MAX_ATTRIBUTE + 1];
	uint16_t highest_type; /* also if it has no place above */
};

void xdpb_attributes_read(struct xdpb_attributes *attributes, const void *start, size_t length);
/* `nest` may be NULL. */
void xdpb_attributes_of_nest(struct xdpb_attributes *attributes, const struct nlattr *nest);
/* Returns the message's header, which the attributes follow. */
const void *xdpb_attributes_of_message(struct xdpb_attributes *attributes,
                                       const struct nlmsghdr *message, size_t header_size);

/* Copies at most `size` bytes, and none from NULL. */
void xdpb_attribute_copy(const struct nlattr *attribute, void *out, size_t size);

/* A number of 8, 16 or 32 bits. */
uint32_t xdpb_attribute_number(const struct nlattr *attribute, uint32_t if_absent);

#endif
