/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Puts a program first on one side of a Linux interface: by a tcx link, which ends with the
 * process, or before Linux 6.6 by a clsact filter, which does not.
 */
#ifndef XDPB_DRIVERS_TC_H
#define XDPB_DRIVERS_TC_H

#include <stdbool.h>
#include <stdint.h>

enum tc_side {
	TC_INGRESS,
	TC_EGRESS
};

/* Zeroed, it is detached. */
struct tc_attachment {
	uint32_t ifindex;
	enum tc_side side;
	bool is_link;
	bool made_qdisc;
	int link_fd;
};

/* Replaces the filter that an earlier process left. Returns 0 or a negative errno value. */
int xdpb_tc_attach(struct tc_attachment *attachment, uint32_t ifindex, enum tc_side side,
                   int program_fd);

/* Leaves the interface as it was, but for what others have added since. */
void xdpb_tc_detach(struct tc_attachment *attachment);

#endif
