/* SPDX-License-Identifier: BSD-3-Clause */
/* The suite as data: each experiment does each of its jobs in each of its ways. */
#ifndef XDPBURST_APP_BENCH_EXPERIMENTS_H
#define XDPBURST_APP_BENCH_EXPERIMENTS_H

#include <stdint.h>
#include <stdio.h>

#include <xdpburst_internal.h>

#include "ceiling/ceiling.h"
#include "message.h"
#include "traffic.h"

struct measurement;

struct job {
	const char *name;
	const char *object;  /* An embedded file. */
	const char *program; /* NULL for the object's only one. */
	void (*write_maps)(FILE *map_file);
	/* For programs that are timed alone. */
	struct traffic_plan traffic;
	struct traffic_plan earlier_traffic; /* Before a shift. */
	const struct ceiling *ceiling;
	const char *map;       /* The one that is flooded or updated. */
	uint32_t map_size;     /* 0 leaves it as it is declared. */
	uint32_t changed_byte; /* Of a value, by an update. */
	/* For measure_paths(). */
	uint32_t rx_ring; /* See wire_open(). */
	bool reads_socket;
	bool is_spoofed;        /* Each frame comes from a new source. */
	uint32_t first_packets; /* They start timers, so a drain follows each burst. */
};

enum runner {
	RUNNER_ENGINE, /* Each engine in turn. */
	RUNNER_KERNEL,
	RUNNER_CEILING, /* Only where the job has one. */
	RUNNER_NONE,    /* Mbufs are received and put straight back. */
};

/* What runs on a second core. */
enum second_kind {
	SECOND_NONE,
	SECOND_THREAD,
	SECOND_PROCESS, /* Only in an experiment's last way. */
};

struct way {
	const char *name;
	enum runner runner;
	const char *program; /* Default: the job's. */
	uint32_t burst;      /* Default: that of --burst. */
	enum second_kind second;
	bool disturbed;    /* By the experiment's flood, shift or updates. */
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
