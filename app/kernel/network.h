/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives the kernel the network of a file. For a child process only. */
#ifndef XDPBURST_APP_KERNEL_NETWORK_H
#define XDPBURST_APP_KERNEL_NETWORK_H

#include <xdpburst.h>

#include "message.h"

/* Builds it in the process's private namespace, with a TAP device for each link. */
enum status kernel_build_network(struct xdpb_network *network, const char *path);

#endif
