/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How often a program takes each edge of its branches. A profile is an array with two items for
 * each block. The entry block has no branch, and its first item stands for the packets.
 */
#ifndef XDPB_ENGINE_TUNE_PROFILE_H
#define XDPB_ENGINE_TUNE_PROFILE_H

#include "engine/tune/usual_keys.h"

static inline uint32_t
xdpb_profile_size(const struct xdpb_ir *ir)
{
	return 2 * ir->blocks.count;
}

/* Takes the times that a packet takes an edge, on average. */
static inline bool
xdpb_profile_is_hot(float share)
{
	return share >= 1.0F / 256;
}

/* Makes a copy of the program that adds to both. Threads that run it at once may lose counts. */
int xdpb_profile_instrument(const struct xdpb_ir *ir, uint64_t *counts,
                            struct xdpb_usual_keys *keys, struct xdpb_ir *counting);

/* Whether code that was tuned for the first shares would do clearly worse than it could now. */
bool xdpb_profile_has_shifted(const float *tuned_for, const float *now, uint32_t size);

#endif
