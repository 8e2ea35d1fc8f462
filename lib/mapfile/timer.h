/* SPDX-License-Identifier: BSD-3-Clause */
/* The "timer" of an entry in a state file: {"clock": N, "callback": NAME, "cpu": N, "expiry": NS}
 */
#ifndef XDPB_MAPFILE_TIMER_H
#define XDPB_MAPFILE_TIMER_H

#include <stdio.h>

#include "map/timer.h"
#include "mapfile/json.h"

/* Adds the member to an entry, unless the timer is not initialised. */
void xdpb_timer_format(FILE *out, const struct xdpb_timer_state *state);

/* Stores an entry with its timer. The caller holds the context's lock. */
int xdpb_timer_store_entry(struct xdpb_map *map, const void *key, const void *value,
                           struct xdpb_json timer);

#endif
