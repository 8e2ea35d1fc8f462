/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel wants to see behind devmap and XSKMAP entries. For a child process only. */
#ifndef XDPBURST_APP_KERNEL_STAND_IN_H
#define XDPBURST_APP_KERNEL_STAND_IN_H

#include <stdint.h>

/*
 * Makes sure of a device with this ifindex. The first call moves the process to a network
 * namespace of its own. The devices stay down. Returns 0 or a negative errno value.
 */
int stand_in_device(uint32_t ifindex);

/* Returns an AF_XDP socket that is bound to nothing, or a negative errno value. */
int stand_in_socket(void);

#endif
