/* SPDX-License-Identifier: BSD-3-Clause */
/* Clocks, random numbers and the CPU. With run->packet_times set, every run gives the same. */
#include "helper/table.h"

#include <sched.h>
#include <time.h>

#include <rte_branch_prediction.h>
#include <rte_cycles.h>

#include "common/clock.h"
#include "map/map.h"

enum {
	JIFFIES_PER_SECOND = 1000,
	/* A program that paces packets would find the last reading too early for the next one. */
	GUESSED_GAP_NS = 1000,
};

static inline uint64_t
read_clock(const struct xdpb_run *run, clockid_t clock)
{
	return run->packet_times != NULL ? run->packet_times[run->index]
	                                 : xdpb_program_clock(clock);
}

static inline uint64_t
guess_next(uint64_t *guess, uint64_t now)
{
	*guess = now + GUESSED_GAP_NS;
	return now;
}

HELPER(monotonic_time)
{
	return guess_next(&run->next_times.monotonic,
	                  unlikely(run->packet_times != NULL)
	                          ? run->packet_times[run->index]
	                          : xdpb_fast_clock_read(&run->clock, rte_rdtsc()));
}

HELPER(boot_time)
{
	return guess_next(&run->next_times.boot,
	                  unlikely(run->packet_times != NULL)
	                          ? run->packet_times[run->index]
	                          : xdpb_fast_clock_read_boot(&run->clock, rte_rdtsc()));
}

HELPER(coarse_time)
{
	return run->next_times.coarse = read_clock(run, CLOCK_MONOTONIC_COARSE);
}

HELPER(atomic_time)
{
	return guess_next(&run->next_times.atomic, read_clock(run, CLOCK_TAI));
}

HELPER(jiffies)
{
	const uint64_t now = read_clock(run, CLOCK_MONOTONIC_COARSE);

	return run->next_times.jiffies = now / (XDPB_NS_PER_SECOND / JIFFIES_PER_SECOND);
}

/* SplitMix64: any seed will do. Like the kernel's generator, it is not for secrets. */
HELPER(random_u32)
{
	uint64_t bits = run->random_state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return (bits ^ bits >> 31) >> 32;
}

HELPER(cpu_id)
{
	return run->cpu;
}

HELPER(numa_node)
{
	unsigned int node;

	if (run->packet_times != NULL || getcpu(NULL, &node) != 0)
		return 0;
	return node;
}

#define CLOCK(helper, function, last)                      \
	{.name = (helper),                                 \
	 function,                                         \
	 .likely_result = offsetof(struct xdpb_run, last), \
	 .flags = XDPB_HELPER_USES_CLOCK}

const struct xdpb_helper xdpb_system_helpers[] = {
	CLOCK("bpf_ktime_get_ns", INLINED(monotonic_time), next_times.monotonic),
	CLOCK("bpf_ktime_get_boot_ns", INLINED(boot_time), next_times.boot),
	CLOCK("bpf_ktime_get_coarse_ns", INLINED(coarse_time), next_times.coarse),
	CLOCK("bpf_ktime_get_tai_ns", INLINED(atomic_time), next_times.atomic),
	CLOCK("bpf_jiffies64", INLINED(jiffies), next_times.jiffies),
	{
		.name = "bpf_get_prandom_u32",
		INLINED(random_u32),
		.result = RETURNS_RANGE(0, UINT32_MAX),
		.flags = XDPB_HELPER_USES_RANDOM,
	},
	{
		.name = "bpf_get_smp_processor_id",
		.fn = cpu_id,
		.result = RETURNS_RANGE(0, XDPB_MAP_MAX_CPUS - 1),
		.intrinsic = XDPB_INTRINSIC_CPU_ID,
	},
	{
		.name = "bpf_get_numa_node_id",
		.fn = numa_node,
		.result = RETURNS_RANGE(0, UINT32_MAX),
	},
	{0},
};
