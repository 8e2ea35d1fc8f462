/* SPDX-License-Identifier: BSD-3-Clause */
/* Running timers' callbacks on a worker, between its bursts and outside its RCU section. */
#ifndef XDPB_DATAPATH_TIMERS_H
#define XDPB_DATAPATH_TIMERS_H

#include "datapath/state.h"

/* On the real clock: runs some of those that are due. */
void xdpb_worker_run_timers(struct xdpb_worker *worker);

/* Reading the clock can take a third as long as a burst, so a busy worker seldom does. */
static inline void
xdpb_worker_poll_timers(struct xdpb_worker *worker)
{
	if (worker->had_burst && worker->blind_polls_left != 0)
		worker->blind_polls_left--;
	else if (xdpb_timer_queue_first_time(worker->timers) != XDPB_NEVER)
		xdpb_worker_run_timers(worker);
	worker->had_burst = false;
}

/*
 * On the packets' clock: runs all that are due at the time of the first packet, and returns how
 * many packets may follow as a burst.
 */
uint32_t xdpb_worker_reach_packet(struct xdpb_worker *worker, struct rte_mbuf *const *mbufs,
                                  uint32_t count);

#endif
