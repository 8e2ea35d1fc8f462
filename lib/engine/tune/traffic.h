/* SPDX-License-Identifier: BSD-3-Clause */
/* A linked program, its counting code, and what that has lately seen of the traffic. */
#ifndef XDPB_ENGINE_TUNE_TRAFFIC_H
#define XDPB_ENGINE_TUNE_TRAFFIC_H

#include "common/rcu.h"
#include "engine/backend.h"
#include "engine/tune/link.h"
#include "engine/tune/usual_keys.h"

enum {
	XDPB_WINDOW_PACKETS = 1024
};

/* The arrays are profiles. */
struct xdpb_traffic {
	struct xdpb_linked linked;
	struct xdpb_generated *counting;
	uint64_t *counts;
	uint64_t *counts_before; /* this window */
	float *last;             /* window */
	float *recent;           /* the mean of the last two */
	float *tuned_for;
	struct xdpb_usual_keys usual_keys;
	uint32_t windows;
	uint32_t shifted_windows;  /* the last ones in a row that did not fit `tuned_for` */
	uint32_t gaining_windows;  /* likewise those in which a lookup could have had better code */
	uint32_t changing_windows; /* likewise those that were unlike the one before */
	uint32_t gains;            /* the times that the code was replaced for that */
};

/* Links the program inside a section of `reader`. Errors: those of the rte engine. */
struct xdpb_traffic *xdpb_traffic_create(const struct xdpb_ir *ir, bool takes_recent,
                                         const struct xdpb_rcu_reader *reader);

/* Takes NULL. Nothing may still run the counting code. */
void xdpb_traffic_destroy(struct xdpb_traffic *traffic);

/* Ends a window, if enough packets have been counted. */
void xdpb_traffic_read(struct xdpb_traffic *traffic);

/* Whether `recent` is worth tuning for: it spans no change of traffic, or the changes do not end.
 */
bool xdpb_traffic_has_settled(const struct xdpb_traffic *traffic);

/* Whether a lookup could have had better code for long enough. */
bool xdpb_traffic_could_gain(const struct xdpb_traffic *traffic);

/* Sets `tuned_for` to the recent traffic, mixed with this part of what it held. */
const float *xdpb_traffic_adopt(struct xdpb_traffic *traffic, float kept);

#endif
