/* SPDX-License-Identifier: BSD-3-Clause */
/* The EAL for commands that take no EAL options. */
#ifndef XDPBURST_APP_EAL_H
#define XDPBURST_APP_EAL_H

#include "message.h"

/*
 * Starts the EAL, unless this has done so already: silently, with no devices, hugepages, files or
 * privilege. Of its `megabytes`, only the pages in use cost memory.
 *
 * The calling thread becomes the only lcore and keeps its CPU affinity, so that the scheduler can
 * spread several commands over the machine.
 */
enum status eal_start_private(unsigned int megabytes);

#endif
