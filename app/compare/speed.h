/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Times the program alone, in the same way on both sides. Each restores the next frame and runs
 * the program, over and over; the same with an empty program is the overhead.
 */
#ifndef XDPBURST_APP_COMPARE_SPEED_H
#define XDPBURST_APP_COMPARE_SPEED_H

#include <jansson.h>

#include "race.h"
#include "trial.h"

/* Adds "speed" to the report or, where there can be none, the reason to its "not_compared". */
void speed_report(const struct trial *trial, json_t *report);

/* The first frames are repeated after the last, so that a burst can start anywhere. */
struct workload {
	struct capture_packet *frames;
	uint32_t count;
	uint32_t max_length;
};

/* Picks the frames that both sides can restore, which may be none. free() the array. */
struct workload workload_choose(const struct packet_list *capture);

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

/* As a race_run_fn. */
double feed_run(const struct feed *feed, uint64_t packets);

/*
 * The two sides. The caller keeps the thread on first_allowed_cpu(), and calls contender_close()
 * even on failure. Open the kernel's in a child process only, as kernel_start() says.
 */
enum status speed_open_here(struct contender *contender, const struct subject *subject,
                            const struct workload *workload);
enum status speed_open_kernel(struct contender *contender, const struct trial *trial,
                              const struct workload *workload);

/* The feed of a contender from speed_open_here(), until that is run. */
const struct feed *speed_feed_here(const struct contender *contender);

#endif
