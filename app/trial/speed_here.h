/* SPDX-License-Identifier: BSD-3-Clause */
/* This side's timing: bursts of fresh mbufs, with no action on the verdicts. */
#ifndef XDPBURST_APP_TRIAL_SPEED_HERE_H
#define XDPBURST_APP_TRIAL_SPEED_HERE_H

#include "frames.h"
#include "subject.h"
#include "timing.h"
#include "workload.h"

/* Gives each packet a verdict, and leaves the mbufs to the caller. */
typedef void (*judge_fn)(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions,
                         uint32_t count);

/* Feeds a workload to a judge, in bursts of fresh mbufs. */
struct feed {
	const struct workload *workload;
	struct frames *frames;
	uint32_t burst;
	judge_fn judge;
	void *arg;
};

/* As a timing_fn. */
double feed_run(const struct feed *feed, uint64_t packets);

/*
 * Keep the thread on first_allowed_cpu(), and call timing_close() even on failure. The timing's
 * `arg` is its feed, which runs the program.
 */
enum status speed_open_here(struct timing *timing, const struct subject *subject,
                            const struct workload *workload);

#endif
