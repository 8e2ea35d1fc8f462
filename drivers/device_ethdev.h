/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of a DPDK port that af_xdp shares with the other drivers. */
#ifndef XDPB_DRIVERS_DEVICE_ETHDEV_H
#define XDPB_DRIVERS_DEVICE_ETHDEV_H

#include "device.h"

int xdpb_device_plan_ethdev(struct xdpb_device *device);
int xdpb_device_open_ethdev(struct xdpb_device *device, struct xdpb_port_opts *opts);
int xdpb_device_start_driver(const struct xdpb_device *device);
bool xdpb_device_ethdev_has_link(const struct xdpb_device *device);
void xdpb_device_read_ethdev_losses(struct xdpb_device *device,
                                    struct xdpb_device_counters *losses);

#endif
