/* SPDX-License-Identifier: BSD-3-Clause */
/* The way out of a port. */
#ifndef XDPB_DATAPATH_TRANSMIT_H
#define XDPB_DATAPATH_TRANSMIT_H

#include "datapath/burst.h"

/* Where frames are being sent, and how their ends are counted. */
struct xdpb_exit {
	const struct xdpb_port *port; /* NULL if there is none with the ifindex */
	struct xdpb_counts *counts;
	uint32_t ifindex;
	enum xdpb_action action;
	bool copies; /* of broadcast packets, which have been counted already */
};

struct xdpb_exit xdpb_exit_to(const struct xdpb_burst *burst, uint32_t ifindex,
                              enum xdpb_action action);

/* Drops the frames that the port cannot take, closes the gaps, and returns how many are left. */
uint32_t xdpb_exit_admit(const struct xdpb_burst *burst, const struct xdpb_exit *exit,
                         struct rte_mbuf **mbufs, struct xdpb_head *heads, uint32_t count);

/* Transmits admitted frames, and drops what the queue refuses. */
void xdpb_exit_send(const struct xdpb_burst *burst, const struct xdpb_exit *exit,
                    struct rte_mbuf **mbufs, uint32_t count);

/* Admits and sends the set, for XDP_TX or XDP_PASS. */
void xdpb_transmit(const struct xdpb_burst *burst, uint64_t set, uint32_t ifindex,
                   enum xdpb_action action);

/* A bond sends its LACP frames only when it is asked to transmit, so the first worker asks. */
void xdpb_transmit_for_bonds(struct xdpb_worker *worker);

#endif
