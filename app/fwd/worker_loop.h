/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPBURST_APP_FWD_WORKER_LOOP_H
#define XDPBURST_APP_FWD_WORKER_LOOP_H

#include "forwarder.h"

/* Moves packets until the forwarder is stopping. */
void worker_run(struct worker *worker);

/* Takes a burst from each of the worker's XSKMAP sockets. Returns how many frames. */
uint32_t worker_read_sockets(const struct worker *worker);

#endif
