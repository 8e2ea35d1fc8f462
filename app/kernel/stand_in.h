/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel wants to see behind devmap and XSKMAP entries. For a child process only. */
#ifndef XDPBURST_APP_KERNEL_STAND_IN_H
#define XDPBURST_APP_KERNEL_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

/* Moves the process to a network namespace of its own, and back. Devices outlast its leaving. */
int stand_in_enter(void);
int stand_in_leave(void);

/*
 * Makes a TAP device, or a TUN device, which lives as long as the descriptor that is returned. An
 * empty name leaves that to Linux. Fails with a negative errno value, as do the two above.
 */
int stand_in_open(uint32_t ifindex, const char *name, bool is_tun);

/*
 * Makes sure of a device with this ifindex. It enters the process's own namespace first.
 * A new device stays down. Returns 0 or a negative errno value.
 */
int stand_in_device(uint32_t ifindex);

/* Returns an AF_XDP socket that is bound to nothing, or a negative errno value. */
int stand_in_socket(void);

#endif
