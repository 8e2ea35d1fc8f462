/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_DRIVERS_LOSSES_H
#define XDPB_DRIVERS_LOSSES_H

#include <stdint.h>

/* What went wrong on a port before the data path saw a frame. */
struct rx_losses {
	uint64_t missed;  /* Frames that found the receive queue full. */
	uint64_t no_mbuf; /* Failed allocations; the frames wait in the queue. */
	uint64_t errors;  /* Frames that were malformed, too long, or in need of an unknown offload.
	                   */
};

#endif
