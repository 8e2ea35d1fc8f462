/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries out a port's plan. */
#ifndef XDPB_DRIVERS_ETHDEV_H
#define XDPB_DRIVERS_ETHDEV_H

#include <xdpburst.h>

#include "profile.h"

/* The device's arguments as the EAL got them, or "". */
const char *xdpb_ethdev_args(uint16_t port_id);
bool xdpb_ethdev_has_arg(uint16_t port_id, const char *key);

/* "" for a port that does not exist. */
const char *xdpb_ethdev_driver(uint16_t port_id);

/* Whether what the port sends can reach another host. */
bool xdpb_ethdev_has_wire(uint16_t port_id);

/* Whether the port receives from the same side as a Linux interface does. */
bool xdpb_ethdev_shares_interface(uint16_t port_id);

/* Returns false if the port has no address, or makes one up at each start. */
bool xdpb_ethdev_read_lasting_mac(uint16_t port_id, struct rte_ether_addr *mac);

/* Takes no traffic from anyone yet. */
int xdpb_ethdev_configure(uint16_t port_id, const struct port_plan *plan);

/* Starts a configured port. On failure `step` says what the driver refused to do. */
int xdpb_ethdev_start(uint16_t port_id, const struct port_plan *plan, struct rte_mempool *pool,
                      const char **step);

/* Closes the port, started or not, which returns its mbufs to their pools. */
void xdpb_ethdev_close(uint16_t port_id, const struct port_plan *plan);

bool xdpb_ethdev_has_link(uint16_t port_id);
void xdpb_ethdev_read_losses(uint16_t port_id, struct xdpb_device_counters *losses);

#endif
