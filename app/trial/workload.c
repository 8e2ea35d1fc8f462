/* SPDX-License-Identifier: BSD-3-Clause */
#include "workload.h"

#include <stdlib.h>

#include <xdpburst.h>

#include "frames.h"

enum {
	MAX_FRAMES = 1 << 20,
	MAX_FRAME_BYTES = 256 << 20, /* In the kernel, each frame takes as much as the longest. */
};

struct workload
workload_choose(const struct packet_list *capture)
{
	size_t capacity = RTE_MIN(capture->count, MAX_FRAMES) + XDPB_MAX_BURST;
	struct workload workload = {.frames = must(calloc(capacity, sizeof(*workload.frames)))};

	for (size_t i = 0; i < capture->count && workload.count < MAX_FRAMES; i++) {
		const struct capture_packet *packet = &capture->packets[i];
		size_t max_length = RTE_MAX(workload.max_length, packet->length);

		/* The feeder cannot restore fragments. */
		if (frame_is_runt(packet) || packet->length > FRAME_MAX_LINEAR)
			continue;
		if (max_length * (workload.count + 1) > MAX_FRAME_BYTES)
			break;
		workload.max_length = max_length;
		workload.frames[workload.count++] = *packet;
	}
	for (size_t i = 0; i < XDPB_MAX_BURST; i++)
		workload.frames[workload.count + i] = workload.frames[i];
	return workload;
}
