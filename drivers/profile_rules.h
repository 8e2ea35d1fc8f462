/* SPDX-License-Identifier: BSD-3-Clause */
/* What the profile of one driver family consists of. */
#ifndef XDPB_DRIVERS_PROFILE_RULES_H
#define XDPB_DRIVERS_PROFILE_RULES_H

#include "profile.h"

struct profile {
	const char *name; /* NULL for "generic". */
	/* Default ring sizes; 0 takes the driver's preference. */
	uint16_t rx_descriptors;
	uint16_t tx_descriptors;
	/* The most queues that are sure to work, if the driver reports more; otherwise 0. */
	uint16_t max_queues;
	/* The vector receive path rounds a request down to a multiple of this. */
	uint16_t burst_step;
	/* The driver is known to take received mbufs from the queue's pool and nowhere else. */
	bool plain_rx;
	/* The driver refuses unequal numbers of queues, or receives on one for each that sends. */
	bool paired_queues;
	/* Amends the generic plan, or refuses it. May be NULL. */
	void (*tune)(const struct port_request *request, struct port_plan *plan);
};

extern const struct profile xdpb_profile_i40e;
extern const struct profile xdpb_profile_iavf;
extern const struct profile xdpb_profile_mlx5;

void xdpb_plan_warn(struct port_plan *plan, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Returns false. */
bool xdpb_plan_refuse(struct port_plan *plan, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
