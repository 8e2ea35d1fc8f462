/* SPDX-License-Identifier: BSD-3-Clause */
/* What programs can learn of the host around them. A data path has one table for all its workers.
 */
#ifndef XDPB_HELPER_SERVICES_H
#define XDPB_HELPER_SERVICES_H

#include <stdint.h>

struct xdpb_network;
struct xdpb_secret;

/* A member that is NULL is a service that the host lacks. */
struct xdpb_services {
	/* Gives -ENODEV for an ifindex that it lacks. */
	int (*device_mtu)(void *context, uint32_t ifindex);
	void *context;
	/* Swapped with release order, and let go of after a grace period. */
	struct xdpb_network *network;
	/* The key of SYN cookies. Without one, the process's serves. */
	const struct xdpb_secret *secret;
};

#endif
