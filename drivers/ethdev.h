/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries out a port's plan. */
#ifndef XDPB_DRIVERS_ETHDEV_H
#define XDPB_DRIVERS_ETHDEV_H

#include <xdpburst.h>

#include "profile.h"

/* Configures and starts the port. On failure `step` says what the driver refused to do. */
int ethdev_start(uint16_t port_id, const struct port_plan *plan, struct rte_mempool *pool,
                 const char **step);

/* Closes the port, started or not, which returns its mbufs to their pools. */
void ethdev_close(uint16_t port_id, const struct port_plan *plan);

bool ethdev_has_link(uint16_t port_id);
void ethdev_read_losses(uint16_t port_id, struct xdpb_device_counters *losses);

#endif
