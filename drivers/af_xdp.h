/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What DPDK's af_xdp driver needs to stand in front of a host. Left to itself it binds one queue,
 * and when it is closed, it removes whatever XDP program the interface has.
 */
#ifndef XDPB_DRIVERS_AF_XDP_H
#define XDPB_DRIVERS_AF_XDP_H

#include <stdbool.h>
#include <stdint.h>

#define AF_XDP_DRIVER "net_af_xdp"

struct xdp_attachment {
	uint32_t id;  /* 0 if the interface has no program. */
	bool is_ours; /* Attached by xdpb_af_xdp_probe_again()'s port, in this process or another.
	               */
	bool generic;
};

/* Returns 0 or a negative errno value. */
int xdpb_af_xdp_query(uint32_t ifindex, struct xdp_attachment *attachment);

/*
 * Has the driver make the port again under the same id, for all of the interface's queues and,
 * unless the arguments name another, with our XDP program. That removes the interface's program.
 *
 * Returns 0 or a negative errno value. `*program_fd`, unless it is -1, is for the caller to close
 * once the port will not be started again.
 */
int xdpb_af_xdp_probe_again(uint16_t port_id, uint16_t queues, int *program_fd);

#endif
