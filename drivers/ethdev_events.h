/* SPDX-License-Identifier: BSD-3-Clause */
/* What drivers say of their devices, kept from DPDK's own threads until the application asks. */
#ifndef XDPB_DRIVERS_ETHDEV_EVENTS_H
#define XDPB_DRIVERS_ETHDEV_EVENTS_H

#include <stdatomic.h>
#include <stdint.h>

enum ethdev_event {
	/* The device works again only after rte_eth_dev_reset() and a new start. */
	ETHDEV_RESET = 1 << 0,
	/* It is gone or broken for good, or Linux wants it back. */
	ETHDEV_REMOVED = 1 << 1,
};

/* Adds the port's events to `*events` from now on. Returns 0 or a negative errno value. */
int xdpb_ethdev_events_watch(uint16_t port_id, atomic_uint *events);
void xdpb_ethdev_events_unwatch(uint16_t port_id, atomic_uint *events);

#endif
