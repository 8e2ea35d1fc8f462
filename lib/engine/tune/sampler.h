/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a few packets of a few bursts through a copy of the program that counts its branches. */
#ifndef XDPB_ENGINE_TUNE_SAMPLER_H
#define XDPB_ENGINE_TUNE_SAMPLER_H

#include <sched.h>

#include "helper/run.h"

/* Both members are atomic. */
struct xdpb_sampler {
	int32_t wanted; /* packets; generated code calls xdpb_sample() only while it is positive */
	/* Freed after a grace period. Without it, `wanted` falls only to show that there is
	 * traffic. */
	const struct xdpb_exec *counting;
};

/* Returns how many packets it has run, from the start of the burst. */
uint32_t xdpb_sample(struct xdpb_sampler *sampler, struct xdpb_run *run,
                     struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count);

/* Takes the CPUs on which samples have been run out of the set. */
void xdpb_sample_exclude_workers(cpu_set_t *cpus);

#endif
