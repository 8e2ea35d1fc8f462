/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames that both sides route. They differ only in their destination. */
#ifndef XDPB_BENCH_ROUTES_FEEDER_H
#define XDPB_BENCH_ROUTES_FEEDER_H

#include <linux/types.h>

enum {
	DESTINATIONS = 1 << 20,
	FRAME_SIZE = 64,
};

struct destination {
	__u8 bytes[16];
};

/* Also restores the hop limit, which the router has lowered. */
static inline void
address_frame(__u8 *frame, const struct destination *destination)
{
	if (frame[12] == 0x08) {
		frame[22] = 64;
		__builtin_memcpy(frame + 30, destination, 4);
	} else {
		frame[21] = 64;
		__builtin_memcpy(frame + 38, destination, 16);
	}
}

#endif
