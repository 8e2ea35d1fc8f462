/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/sampler.h"

#include <rte_common.h>

/* The counting code is slow, so samples are short and far apart: no RX ring fills meanwhile. */
enum {
	PACKETS = 16,
	BURSTS_BETWEEN = 30,
};

static bool has_worker[CPU_SETSIZE];

uint32_t
xdpb_sample(struct xdpb_sampler *sampler, struct xdpb_run *run, struct rte_mbuf *const *mbufs,
            uint8_t *verdicts, uint32_t count)
{
	if (run->bursts_until_sample-- != 0)
		return 0;
	run->bursts_until_sample = BURSTS_BETWEEN;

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
