/* SPDX-License-Identifier: BSD-3-Clause */
/* What DPDK knows of a port, and closing one. */
#ifndef XDPB_DRIVERS_ETHDEV_H
#define XDPB_DRIVERS_ETHDEV_H

#include "profile.h"

#define AF_XDP_DRIVER "net_af_xdp"

/* The device's arguments as the EAL got them, or "". */
const char *xdpb_ethdev_args(uint16_t port_id);
bool xdpb_ethdev_has_arg(uint16_t port_id, const char *key);

/* "" for a port that does not exist. */
const char *xdpb_ethdev_driver(uint16_t port_id);
bool xdpb_ethdev_has_driver(uint16_t port_id, const char *name);

/* Whether what the port sends can reach another host. */
bool xdpb_ethdev_has_wire(uint16_t port_id);

/* Whether the port receives from the same side as a Linux interface does. */
bool xdpb_ethdev_shares_interface(uint16_t port_id);

/* Returns false if the port has no address, or makes one up at each start. */
bool xdpb_ethdev_read_lasting_mac(uint16_t port_id, struct rte_ether_addr *mac);

/* Closes the port, started or not, which returns its mbufs to their pools. */
void xdpb_ethdev_close(uint16_t port_id, const struct port_plan *plan);

bool xdpb_ethdev_has_link(uint16_t port_id);

#endif
