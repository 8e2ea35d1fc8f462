/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring behind an XSKMAP entry. */
#ifndef XDPB_DATAPATH_XSK_H
#define XDPB_DATAPATH_XSK_H

#include "datapath/burst.h"
#include "map/redirect.h"

struct xdpb_xsk {
	struct rte_ring *frames; /* NULL if the stand-in takes them */
	const struct xdpb_port *port;
	uint32_t rx_queue;
	uint32_t id;
};

static inline bool
xdpb_xsk_is_bound_to(const struct xdpb_xsk *socket, const struct xdpb_burst *burst)
{
	return socket->port == burst->port && socket->rx_queue == burst->rx_queue;
}

/* Gives the entry the socket that its value names. `context` is the data path. */
int xdpb_xskmap_change(void *context, struct xdpb_map *map,
                       const struct xdpb_redirect_entry *before, struct xdpb_redirect_entry *after);

void xdpb_xsk_enqueue(const struct xdpb_xsk *socket, const struct xdpb_burst *burst,
                      struct rte_mbuf **mbufs, uint32_t count);

/* Frees its frames too. */
void xdpb_xsk_destroy(struct xdpb_xsk *socket);

#endif
