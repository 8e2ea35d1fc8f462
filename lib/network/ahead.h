/* SPDX-License-Identifier: BSD-3-Clause */
/* Brings the routes of a burst into the cache, so that its lookups do not wait one by one. */
#ifndef XDPB_NETWORK_AHEAD_H
#define XDPB_NETWORK_AHEAD_H

#include <stdint.h>

#include <xdpburst/base.h>

struct xdpb_fib_query;
struct xdpb_network;

/* Ready when zeroed. It must be emptied within the RCU section in which it was filled. */
struct xdpb_net_ahead {
	uint32_t count;
	struct xdpb_net_descent {
		uint64_t entry;      /* a node of a trie */
		uint8_t address[16]; /* of the destination */
	} descents[XDPB_MAX_BURST];
};

/* Notes where a lookup would search, unless that table is small or there is no more room. */
void xdpb_net_expect(struct xdpb_net_ahead *ahead, const struct xdpb_network *network,
                     const struct xdpb_fib_query *query, uint32_t flags);

/* Takes all the noted lookups down their tries together, and forgets them. */
void xdpb_net_fetch(struct xdpb_net_ahead *ahead);

#endif
