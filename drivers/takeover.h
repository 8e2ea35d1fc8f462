/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stands in for XDP on a Linux interface. Linux's stack receives nothing on it but the frames that
 * are sent to its `tap`, and those arrive as if from the wire. Its addresses, routes
 * and sending are not touched, and the takeover ends with the process.
 *
 * A call that fails has set the error.
 */
#ifndef XDPB_DRIVERS_TAKEOVER_H
#define XDPB_DRIVERS_TAKEOVER_H

#include "takeover_settings.h"
#include "tap.h"
#include "tc.h"

struct takeover_opts {
	bool passes; /* It needs a `tap`. */
	bool promiscuous;
};

struct takeover {
	struct takeover_opts opts;
	const char *name;
	/* A packet socket on the interface sees passed frames a second time, with their mark. */
	struct takeover_settings settings;
	struct bpf_object *object;
	int lock_fd;
	int promiscuous_fd;
	struct tc_attachment gate;
	struct tap *tap;
	struct tc_attachment turn;
	struct tc_attachment pass;
};

/*
 * Does all that leaves the interface as it is. `netdev` must outlive the takeover, which the caller
 * closes whatever the result. With EBUSY, another process or another takeover has the interface.
 */
int xdpb_takeover_open(const struct netdev *netdev, const struct takeover_opts *opts,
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

#endif
