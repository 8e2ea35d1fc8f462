/* SPDX-License-Identifier: BSD-3-Clause */
/* The way into Linux: a TAP device through which a merged frame enters the stack as one. */
#ifndef XDPB_DRIVERS_TAP_H
#define XDPB_DRIVERS_TAP_H

#include "vnet.h"

struct tap;

/*
 * Creates the device, which lasts until tap_close(), and brings it up. With a NULL `mac` Linux
 * picks one. Returns 0 or a negative errno value; EBUSY means that the name is taken.
 */
int tap_open(const char *name, uint32_t mtu, const struct rte_ether_addr *mac,
             const struct vnet_reader_opts *opts, struct tap **result);

/* Takes NULL. */
void tap_close(struct tap *tap);

/* These two hold in whichever namespace the device has been moved to. */
bool tap_is_up(const struct tap *tap);
bool tap_is_gone(const struct tap *tap);

/* Creates the device again, while other threads use the tap. Returns as tap_open(). */
int tap_reopen(struct tap *tap, const char *name, uint32_t mtu, const struct rte_ether_addr *mac);

/* Linux takes merged UDP datagrams from 6.2 on; merged TCP it always takes. */
bool tap_takes_merged_udp(const struct tap *tap);

/* What Linux sends on the device. */
struct vnet_reader *tap_reader(struct tap *tap);

/* An xdpb_sink_fn whose argument is the tap. Several threads may call it at once. */
uint32_t tap_send(const struct xdpb_batch *batch, void *arg);

#endif
