/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPBURST_APP_FWD_WORKER_LOOP_H
#define XDPBURST_APP_FWD_WORKER_LOOP_H

#include "forwarder.h"

/* Moves packets until the forwarder is stopping. */
void worker_run(struct worker *worker);

/* Takes from the worker's cpumap rings and sockets, but not from ports. Returns how many frames. */
uint32_t worker_drain(struct worker *worker);

#endif
