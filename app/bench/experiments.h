/* SPDX-License-Identifier: BSD-3-Clause */
/* The suite as data: each experiment does each of its jobs in each of its ways. */
#ifndef XDPBURST_APP_BENCH_EXPERIMENTS_H
#define XDPBURST_APP_BENCH_EXPERIMENTS_H

#include <stdint.h>
#include <stdio.h>

#include <xdpburst_internal.h>

#include "message.h"
#include "traffic.h"

struct measurement;

struct job {
	const char *name;
	const char *object;  /* An embedded file. */
	const char *program; /* NULL for the object's only one. */
	void (*write_maps)(FILE *map_file);
	struct traffic_plan traffic; /* For measure_programs(). */
	/* For measure_paths(). */
	uint32_t rx_ring; /* See wire_open(). */
	bool reads_socket;
};

enum runner {
	RUNNER_ENGINE, /* Each engine in turn. */
	RUNNER_KERNEL,
	RUNNER_NATIVE, /* The program's C source, compiled with the command. */
	RUNNER_NONE,   /* Mbufs are received and put straight back. */
};

struct way {
	const char *name;
	enum runner runner;
	uint32_t burst; /* Default: that of --burst. */
	bool second_worker;
	uint32_t disabled; /* xdpb_disable values. */
	enum xdpb_baseline baseline;
};

/* Lists end in an empty row. Speed-ups are over the first way. */
struct experiment {
	const char *name;
	const char *measures;
	enum status (*time)(struct measurement *measurement);
	const struct job *jobs;
	const struct way *ways;
};

extern const struct experiment experiments[];

#endif
