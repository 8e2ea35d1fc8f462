/* SPDX-License-Identifier: BSD-3-Clause */
/* The lines of replay's --trace file. */
#ifndef XDPBURST_APP_REPLAY_TRACE_H
#define XDPBURST_APP_REPLAY_TRACE_H

#include <stdio.h>

#include <xdpburst.h>

#include "frames.h"

/* Zero it and set `out` to start. Each call writes the next packet's line. */
struct trace_file {
	FILE *out;
	uint64_t packets;
};

void trace_write(struct trace_file *file, struct frames *frames, const struct xdpb_trace *trace);
void trace_write_runt(struct trace_file *file, const struct capture_packet *packet);

#endif
