/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times the program alone, in the same way on both sides. Each restores the next frame and runs
 * the program, over and over; the same with an empty program is the overhead.
 */
#ifndef XDPBURST_APP_COMPARE_SPEED_H
#define XDPBURST_APP_COMPARE_SPEED_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include "trial.h"

/* Adds "speed" to the report or, where there can be none, the reason to its "not_compared". */
void speed_report(const struct trial *trial, json_t *report);

/* The rest is for the two sides. */

struct workload {
	const struct trial *trial;
	struct capture_packet *frames;
	uint32_t count;
	uint32_t max_length;
};

/* Nanoseconds a packet. */
struct timing {
	double program;
	double overhead;
};

/* Runs `packets` frames, going round the workload. Returns ns a packet, or < 0 with a message. */
typedef double (*speed_run_fn)(void *side, bool empty, uint32_t packets);

/* Writes a struct timing. */
enum status speed_measure(const struct workload *workload, speed_run_fn run, void *side, FILE *out);

/* A child_job for a workload, on each side. */
enum status speed_here(const void *workload, FILE *out);
enum status speed_kernel(const void *workload, FILE *out);

/* The compiled feeder.bpf.c. */
extern const uint8_t feeder_object[];
extern const uint32_t feeder_object_size;

#endif
