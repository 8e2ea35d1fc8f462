/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * A mirror keeps a network equal to a Linux network namespace, through netlink. It needs no EAL,
 * and has no thread of its own:
 *
 *     struct xdpb_mirror *mirror = xdpb_mirror_create(NULL);
 *
 *     xdpb_mirror_sync(mirror);
 *     xdpb_datapath_set_network(datapath, xdpb_mirror_network(mirror));
 *     while (running)
 *             xdpb_mirror_serve(mirror, 100);
 *
 * Every call but xdpb_mirror_destroy() is safe from any thread. Reading a large table takes
 * seconds, so a thread that does not poll suits them best.
 */
#ifndef XDPBURST_MIRROR_H
#define XDPBURST_MIRROR_H

#include "network.h"

struct xdpb_mirror;

struct xdpb_mirror_opts {
	size_t size;
	uint64_t multipath_seed; /**< As in struct xdpb_network_opts. */
	/**
	 * The room that Linux has for changes that wait. Without CAP_NET_ADMIN, net.core.rmem_max
	 * limits it. Default: 64 MiB.
	 */
	size_t buffer_bytes;
};

/**
 * Creates a mirror of the calling thread's namespace. It reads nothing until xdpb_mirror_sync(),
 * and its network is suspended until then.
 *
 * Errors: EINVAL; ENOMEM; those of socket(2).
 */
XDPB_API struct xdpb_mirror *xdpb_mirror_create(const struct xdpb_mirror_opts *opts);

/** Whoever holds a reference to the network keeps it as it last was. Takes NULL. */
XDPB_API void xdpb_mirror_destroy(struct xdpb_mirror *mirror);

/** The network, which only the mirror may change. */
XDPB_API struct xdpb_network *xdpb_mirror_network(const struct xdpb_mirror *mirror);

/**
 * Says that routes through Linux's link `link_ifindex` lead out of the port that programs know as
 * `port_ifindex`. A link of 0 is none. Once a port is named, lookups whose answer would name a
 * link of no port are left to the stack. xdpb_devices_set_mirror() does this for a set of devices.
 *
 * Errors: EINVAL; EEXIST, another port has the link; ENOMEM.
 */
XDPB_API int xdpb_mirror_set_port(struct xdpb_mirror *mirror, uint32_t port_ifindex,
                                  uint32_t link_ifindex);

/**
 * On return, the network has every change that Linux made before the call. After a failure it is
 * suspended until a later call, or xdpb_mirror_serve(), has read the tables.
 *
 * Errors: EAGAIN, the tables change faster than they can be read; ENOMEM; those of netlink.
 */
XDPB_API int xdpb_mirror_sync(struct xdpb_mirror *mirror);

/** For an event loop: it polls as readable when Linux has changes. */
XDPB_API int xdpb_mirror_fd(const struct xdpb_mirror *mirror);

/**
 * Waits for changes for at most `timeout_ms`, and applies them. Call it at least every 100 ms: it
 * also looks for what Linux does not announce, and has Linux confirm the neighbours that programs
 * use. If changes were lost, it suspends the network and reads the tables again.
 *
 * Errors: as for xdpb_mirror_sync(), and it tries again by itself; EPERM, once, if neighbours
 * cannot be confirmed without CAP_NET_ADMIN.
 */
XDPB_API int xdpb_mirror_serve(struct xdpb_mirror *mirror, int timeout_ms);

/** How often all tables have been read, the first time included. */
XDPB_API uint64_t xdpb_mirror_reads(const struct xdpb_mirror *mirror);

#endif
