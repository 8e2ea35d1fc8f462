/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of a DPDK port that af_xdp shares with the other drivers. */
#ifndef XDPBURST_APP_FWD_PORT_ETHDEV_H
#define XDPBURST_APP_FWD_PORT_ETHDEV_H

#include "port.h"

enum status port_plan_ethdev(const struct forwarder *forwarder, struct port *port, uint16_t queues);
enum status port_open_ethdev(struct forwarder *forwarder, struct port *port,
                             struct xdpb_port_opts *opts);
enum status port_start_driver(const struct forwarder *forwarder, const struct port *port);
bool port_ethdev_has_link(const struct port *port);
void port_read_ethdev_losses(struct port *port, struct xdpb_device_counters *losses);

#endif
