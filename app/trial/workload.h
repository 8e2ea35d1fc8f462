/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a timing runs. Each side restores the next frame and runs the program, over and over; the
 * same with an empty program is the overhead.
 */
#ifndef XDPBURST_APP_TRIAL_WORKLOAD_H
#define XDPBURST_APP_TRIAL_WORKLOAD_H

#include "input.h"

/* The first frames are repeated after the last, so that a burst can start anywhere. */
struct workload {
	struct capture_packet *frames;
	uint32_t count;
	uint32_t max_length;
};

/* Picks the frames that both sides can restore, which may be none. free() the array. */
struct workload workload_choose(const struct packet_list *capture);

#endif
