/* SPDX-License-Identifier: BSD-3-Clause */
/* Stopping the workers in bounded time, whatever their programs do. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include <rte_cycles.h>
#include <xdpburst_internal.h>

#include "common/clock.h"
#include "datapath/state.h"

struct deadline {
	struct xdpb_datapath *datapath;
	sem_t met;
	bool missed;
};

/* On a thread of its own, since the caller runs the last frames of the cpumaps itself. */
static void *
limit_loops_unless_met(void *arg)
{
	struct deadline *deadline = arg;
	const uint64_t end_ns =
		xdpb_clock_ns() + (XDPB_BURST_WAIT_MS * (XDPB_NS_PER_SECOND / MS_PER_S));
	const struct timespec end = {(time_t)(end_ns / XDPB_NS_PER_SECOND),
	                             (long)(end_ns % XDPB_NS_PER_SECOND)};

	deadline->missed = sem_clockwait(&deadline->met, CLOCK_MONOTONIC, &end) != 0;
	if (deadline->missed)
		xdpb_datapath_reduce_budgets(deadline->datapath, true);
	return NULL;
}

/* The application's signals are not for this thread. */
static bool
start_timer(pthread_t *timer, struct deadline *deadline)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	const int err = pthread_create(timer, NULL, limit_loops_unless_met, deadline);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err == 0;
}

/* A cpumap program can send a frame on to a worker that has been drained already. */
static void
drain_all(struct xdpb_datapath *datapath)
{
	uint32_t frames;

	do {
		frames = 0;
		for (uint32_t i = 0; i < xdpb_worker_count(datapath); i++)
			frames += xdpb_worker_drain(datapath->workers[i]);
	} while (frames != 0);
}

void
xdpb_datapath_stop(struct xdpb_datapath *datapath, void (*join)(void *arg), void *arg)
{
	struct deadline deadline = {.datapath = datapath};
	pthread_t timer;

	sem_init(&deadline.met, 0, 0);

	const bool timed = start_timer(&timer, &deadline);
	if (!timed)
		xdpb_datapath_reduce_budgets(datapath, true);
	if (join != NULL)
		join(arg);
	drain_all(datapath);
	sem_post(&deadline.met);
	if (timed)
		pthread_join(timer, NULL);
	sem_destroy(&deadline.met);
	if (!timed || deadline.missed)
		xdpb_datapath_reduce_budgets(datapath, false);
}
