/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a few packets of a few bursts through a copy of the program that counts its branches. */
#ifndef XDPB_ENGINE_TUNE_SAMPLER_H
#define XDPB_ENGINE_TUNE_SAMPLER_H

#include <sched.h>

#include "helper/run.h"

/* All members are atomic. */
struct xdpb_sampler {
	int32_t wanted; /* packets; generated code calls xdpb_sample() only while it is positive */
	/* A sample waits until the rest, at this pace, would just be taken by the end. */
	uint64_t ns_per_packet;
	uint64_t end_ns;
	/* Freed after a grace period. Without it, `wanted` falls only to show that there is
	 * traffic. */
	const struct xdpb_exec *counting;
};

/*
 * Asks for so many packets, spread over that time. Taken at once, they would show only a few
 * milliseconds of the traffic.
 */
void xdpb_sampler_ask(struct xdpb_sampler *sampler, int32_t packets, uint64_t spread_ns);

/* For when run->bursts_until_sample has run out. Returns how many packets it has run, from the
 * first. */
uint32_t xdpb_sample(struct xdpb_sampler *sampler, struct xdpb_run *run,
                     struct rte_mbuf *const *mbufs, uint8_t *verdicts, uint32_t count);

/* Takes the CPUs on which samples have been run out of the set. */
void xdpb_sample_exclude_workers(cpu_set_t *cpus);

#endif
