/* SPDX-License-Identifier: BSD-3-Clause */
/* What takeover.c tells its tc programs. */
#ifndef XDPB_DRIVERS_TAKEOVER_SETTINGS_H
#define XDPB_DRIVERS_TAKEOVER_SETTINGS_H

#include <linux/types.h>

struct takeover_settings {
	__u32 ifindex;
	__u32 mark; /* Of frames that the program has passed. */
};

#endif
