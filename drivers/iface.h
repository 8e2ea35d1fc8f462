/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A Linux interface as a port, through packet sockets. Frames arrive as they would on a wire:
 * with their VLAN tags, with finished checksums, and no longer than the sender's MTU.
 *
 * DPDK's af_packet driver cannot do that, since it does not ask the kernel what a frame's sender
 * left to the hardware. On veth that is all TCP traffic.
 */
#ifndef XDPB_DRIVERS_IFACE_H
#define XDPB_DRIVERS_IFACE_H

#include "vnet.h"

struct iface;

struct iface_opts {
	uint32_t ifindex;
	uint16_t queues;       /* Linux spreads flows over them. */
	uint32_t descriptors;  /* Roughly how many frames may wait in a queue. */
	uint32_t ignored_mark; /* See xdpb_takeover_mark(). */
	struct vnet_reader_opts reader;
};

/* Nothing is received until xdpb_iface_start(). Both return 0 or a negative errno value. */
int xdpb_iface_open(const struct iface_opts *opts, struct iface **result);
int xdpb_iface_start(struct iface *iface);

/* Before Linux 6.2, a packet socket loses UDP datagrams that GRO or their sender has merged. */
bool xdpb_iface_reads_merged_udp(void);

/* Takes NULL. */
void xdpb_iface_close(struct iface *iface);

/* Whether the interface has left the namespace. Its sockets stay deaf even if it comes back. */
bool xdpb_iface_is_gone(const struct iface *iface);

/* Starts on another interface, while other threads use the queues. Returns as xdpb_iface_open(). */
int xdpb_iface_reopen(struct iface *iface, const struct iface_opts *opts);

struct vnet_reader *xdpb_iface_reader(struct iface *iface, uint16_t queue);

/* An xdpb_sink_fn whose argument is the iface. Several threads may call it at once. */
uint32_t xdpb_iface_send(const struct xdpb_batch *batch, void *arg);

/* For one thread at a time. */
void xdpb_iface_read_losses(struct iface *iface, struct xdpb_device_counters *losses);

#endif
