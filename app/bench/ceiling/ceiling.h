/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Examples written again by hand, for speed alone: the ceiling for an engine. Each does all that
 * its program does for plain IPv4 TCP of known flows, as CPU 0, while nothing else uses the maps.
 * Any other frame gets no verdict, and may spoil its whole burst.
 */
#ifndef XDPBURST_APP_BENCH_CEILING_H
#define XDPBURST_APP_BENCH_CEILING_H

#include <xdpburst.h>

#define CEILING_MAX_MAPS 5

struct ceiling {
	/* A judge_fn. Its argument is an array of the maps that are named below. */
	void (*run)(void *maps, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count);
	const char *maps[CEILING_MAX_MAPS];
};

extern const struct ceiling balancer_ceiling, firewall_ceiling, gateway_ceiling;

#endif
