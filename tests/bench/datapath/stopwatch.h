/* SPDX-License-Identifier: BSD-3-Clause */
/* Times pieces of work in turns, so that a drifting machine slows them all alike. */
#ifndef XDPB_BENCH_STOPWATCH_H
#define XDPB_BENCH_STOPWATCH_H

#include <stdbool.h>
#include <stddef.h>

enum {
	BURST = 32
};

struct trial {
	const char *name;
	void (*run_burst)(void *arg);
	void *arg;
};

/* Stores each trial's nanoseconds a packet: the median of many rounds. */
void time_trials(const struct trial *trials, double *nanoseconds, size_t count);

/* Exits with the library's last error. */
_Noreturn void give_up(void);

static inline void
must(bool success)
{
	if (!success)
		give_up();
}

#endif
