/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A second worker, which runs packets whenever the first does. It outlasts the rounds, since
 * starting a thread can take as long as 10,000 packets, and it sleeps between its turns.
 */
#ifndef XDPBURST_APP_BENCH_SECOND_H
#define XDPBURST_APP_BENCH_SECOND_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "message.h"

/* Runs that many packets of a variant, and returns the nanoseconds that they took. */
typedef uint64_t (*second_fn)(void *arg, size_t variant, uint64_t packets);

/* Zero it to start. */
struct second {
	second_fn work;
	void *arg;
	int sockets[2]; /* The first worker's end, and the second's. */
	bool has_thread;
	pthread_t thread;
	pid_t process;
	bool is_this_process;
};

/* Starts a thread that does `work` on that CPU. */
enum status second_start_thread(struct second *second, uint32_t cpu, second_fn work, void *arg);

/* Returns in both processes. The new one has `is_this_process` set, and goes on to serve. */
enum status second_fork(struct second *second);

/* Does `work` whenever the first worker asks, until that stops it. */
void second_serve(const struct second *second, second_fn work, void *arg);

/* Returns once the second worker is running. */
enum status second_begin(const struct second *second, size_t variant, uint64_t packets);

/* Waits for what its work returns. */
enum status second_finish(const struct second *second, uint64_t *nanoseconds);

/* Takes one that never started too. */
void second_stop(struct second *second);

#endif
