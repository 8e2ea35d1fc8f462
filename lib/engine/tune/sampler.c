/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/sampler.h"

#include <rte_common.h>

#include "common/clock.h"

/* The counting code is slow, so samples are short and far apart: no RX ring fills meanwhile. */
enum {
	PACKETS = 16,
	BURSTS_BETWEEN = 30,
};

static bool has_worker[CPU_SETSIZE];

void
xdpb_sampler_ask(struct xdpb_sampler *sampler, int32_t packets, uint64_t spread_ns)
{
	__atomic_store_n(&sampler->ns_per_packet, spread_ns / (uint64_t)packets, __ATOMIC_RELAXED);
	__atomic_store_n(&sampler->end_ns, xdpb_clock_ns() + spread_ns, __ATOMIC_RELAXED);
	__atomic_store_n(&sampler->wanted, packets, __ATOMIC_RELAXED);
}

static bool
is_due(const struct xdpb_sampler *sampler)
{
	const int64_t wanted = __atomic_load_n(&sampler->wanted, __ATOMIC_RELAXED);

	return xdpb_clock_ns() +
	               wanted * __atomic_load_n(&sampler->ns_per_packet, __ATOMIC_RELAXED) >=
	       __atomic_load_n(&sampler->end_ns, __ATOMIC_RELAXED);
}

uint32_t
xdpb_sample(struct xdpb_sampler *sampler, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
            uint8_t *verdicts, uint32_t count)
{
	run->bursts_until_sample = BURSTS_BETWEEN;
	if (!is_due(sampler))
		return 0;

	/* Pairs with the release store of the tuner. */
	const struct xdpb_exec *counting = __atomic_load_n(&sampler->counting, __ATOMIC_ACQUIRE);
	const unsigned int cpu = (unsigned int)sched_getcpu();

	count = RTE_MIN(count, (uint32_t)PACKETS);
	if (cpu < CPU_SETSIZE)
		__atomic_store_n(&has_worker[cpu], true, __ATOMIC_RELAXED);
	if (counting != NULL)
		counting->run_burst(counting, run, mbufs, verdicts, count);
	__atomic_fetch_sub(&sampler->wanted, (int32_t)count, __ATOMIC_RELEASE);
	return counting != NULL ? count : 0;
}

void
xdpb_sample_exclude_workers(cpu_set_t *cpus)
{
	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (__atomic_load_n(&has_worker[cpu], __ATOMIC_RELAXED))
			CPU_CLR(cpu, cpus);
}
