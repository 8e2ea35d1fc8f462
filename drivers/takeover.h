/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stands in for XDP on a Linux interface. Linux's stack receives nothing on it but the frames that
 * are given to xdpb_takeover_send(), and those arrive as if from the wire. Its addresses, routes
 * and sending are not touched, and the takeover ends with the process.
 *
 * Calls return 0 or a negative errno value.
 */
#ifndef XDPB_DRIVERS_TAKEOVER_H
#define XDPB_DRIVERS_TAKEOVER_H

#include <xdpburst.h>

struct takeover;

struct takeover_opts {
	bool passes; /* xdpb_takeover_send() will be used. */
	bool promiscuous;
};

/*
 * Does all that leaves the interface as it is. EADDRINUSE means that another process, or another
 * takeover, has the interface.
 */
int xdpb_takeover_open(uint32_t ifindex, const struct takeover_opts *opts,
                       struct takeover **result);

/* Cuts Linux off from the interface. */
int xdpb_takeover_start(struct takeover *takeover);

/* Lets Linux receive again, in whichever namespace the interface is now. */
void xdpb_takeover_stop(struct takeover *takeover);

/* Starts on another interface instead, while other threads send. */
int xdpb_takeover_move(struct takeover *takeover, uint32_t ifindex);

/* Makes the TAP device for passed frames again if it was set down or removed. Says if it did. */
bool xdpb_takeover_mend(struct takeover *takeover);

/* Gives the interface back. Takes NULL. */
void xdpb_takeover_close(struct takeover *takeover);

/* A packet socket on the interface sees passed frames a second time, with this mark. */
uint32_t xdpb_takeover_mark(const struct takeover *takeover);

/* Whether passed frames are sure to go around a program in generic XDP. Ask once started. */
bool xdpb_takeover_skips_generic_xdp(const struct takeover *takeover);

/* As xdpb_tap_takes_merged_udp(). */
bool xdpb_takeover_takes_merged_udp(const struct takeover *takeover);

/* An xdpb_sink_fn whose argument is the takeover. Several threads may call it at once. */
uint32_t xdpb_takeover_send(const struct xdpb_batch *batch, void *arg);

#endif
