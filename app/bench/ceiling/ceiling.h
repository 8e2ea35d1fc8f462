/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Examples written again by hand, for speed alone: the ceiling for an engine. Each does all that
 * its program does for plain IPv4 TCP of known flows, as CPU 0, while nothing else uses the maps.
 * Any other frame gets no verdict, and may spoil its whole burst.
 */
#ifndef XDPBURST_APP_BENCH_CEILING_H
#define XDPBURST_APP_BENCH_CEILING_H

#include <xdpburst.h>

enum {
	CEILING_MAX_MAPS = 5,
	CEILING_FLOW_BITS = 16,
	CEILING_SERVICE_BITS = 8,
};

/* As tuned code does, a ceiling remembers elements and has an index of its trie. */
struct ceiling_state {
	struct xdpb_map *maps[CEILING_MAX_MAPS];
	/* The offsets of the elements that were last found, by a hash of their keys. */
	uint32_t flows[1 << CEILING_FLOW_BITS];
	uint32_t services[1 << CEILING_SERVICE_BITS];
	uint32_t prefixes[1 << 16];
};

struct ceiling {
	/* For a state that has its maps, and zeros elsewhere. It may be NULL. */
	void (*prepare)(struct ceiling_state *state);
	/* A judge_fn. */
	void (*run)(void *state, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count);
	const char *maps[CEILING_MAX_MAPS];
};

extern const struct ceiling balancer_ceiling, firewall_ceiling, gateway_ceiling;

#endif
