/* SPDX-License-Identifier: BSD-3-Clause */
#include "timing.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

#include <rte_common.h>

#include <xdpburst_internal.h>

#include "clock.h"

enum {
	MIN_ROUNDS = 3,
	MIN_WARM_UP_PACKETS = 256,
};

/* A timing that has taken this long starts no round past MIN_ROUNDS. */
#define PATIENCE_NS UINT64_C(10000000000)

/* Descriptors of the CPU's counters for this thread in user mode, or -1. */
struct meter {
	int instructions;
	int cycles;
};

/* What the counters gave for one timing. */
struct tally {
	double instructions;
	double cycles;
};

static int
open_counter(uint64_t event, int group)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = event,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, group, PERF_FLAG_FD_CLOEXEC);
}

static struct meter
meter_open(void)
{
	int cycles = open_counter(PERF_COUNT_HW_CPU_CYCLES, -1);

	return (struct meter){
		.instructions = cycles < 0 ? -1 : open_counter(PERF_COUNT_HW_INSTRUCTIONS, cycles),
		.cycles = cycles,
	};
}

static void
meter_close(const struct meter *meter)
{
	if (meter->instructions >= 0)
		close(meter->instructions);
	if (meter->cycles >= 0)
		close(meter->cycles);
}

static double
read_counter(int fd)
{
	uint64_t count;

	return fd >= 0 && read(fd, &count, sizeof(count)) == sizeof(count) ? (double)count : NAN;
}

/* Adds what the run takes to the tally, or with a `sign` of -1 takes it off. */
static double
run_metered(const struct timing *timing, timing_fn run, const struct meter *meter,
            struct tally *tally, int sign)
{
	double instructions = read_counter(meter->instructions);
	double cycles = read_counter(meter->cycles);
	double nanoseconds = run(timing->arg, timing->packets);

	tally->instructions += sign * (read_counter(meter->instructions) - instructions);
	tally->cycles += sign * (read_counter(meter->cycles) - cycles);
	return nanoseconds;
}

/*
 * The first run fills maps and caches, and a short one shows mostly what it costs to start. So the
 * runs grow until one, after the first, was about as long as a round.
 */
static bool
warm_up(struct timing *timing, const struct timing_rules *rules)
{
	timing->packets = roundup(MIN_WARM_UP_PACKETS, rules->pass);
	for (bool first = true;; first = false) {
		uint64_t packets = timing->packets;
		double estimate = timing->run(timing->arg, packets);

		if (estimate < 0)
			return false;

		uint64_t fitting = (uint64_t)((double)rules->round_ns / RTE_MAX(estimate, 1));

		timing->packets = roundup(fitting + 1, rules->pass);
		if (!first && timing->packets < 2 * packets)
			return true;
	}
}

static int
feed(void *arg, uint64_t *counts __rte_unused, uint32_t size __rte_unused)
{
	const struct timing *timing = arg;

	return timing->run(timing->arg, timing->packets) < 0 ? -EIO : 0;
}

enum status
timing_warm_up(struct timing *timings, size_t count, const struct timing_rules *rules)
{
	for (size_t i = 0; i < count; i++) {
		struct timing *timing = &timings[i];

		if (!warm_up(timing, rules))
			return STATUS_MACHINE;
		if (timing->program == NULL)
			continue;
		if (xdpb_program_tune(timing->program, &(struct xdpb_feed){feed, timing}) != 0)
			return FAIL_LIBRARY(STATUS_MACHINE);
		if (!warm_up(timing, rules))
			return STATUS_MACHINE;
	}
	return STATUS_OK;
}

static bool
take_turn(struct timing *timing, const struct meter *meter, struct tally *tally, uint32_t round)
{
	double overhead = 0;

	if (timing->run_overhead != NULL)
		overhead = run_metered(timing, timing->run_overhead, meter, tally, -1);
	if (overhead < 0)
		return false;

	double gross = run_metered(timing, timing->run, meter, tally, 1);

	timing->result.overhead[round] = overhead;
	timing->result.net[round] = RTE_MAX(gross - overhead, 0);
	return gross >= 0;
}

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

static void
sort_times(double *sorted, const double *times, uint32_t count)
{
	memcpy(sorted, times, count * sizeof(*times));
	qsort(sorted, count, sizeof(*sorted), compare_doubles);
}

static void
set_result(struct timing *timing, const struct tally *tally, uint32_t rounds)
{
	bool counted = !timing->off_thread && tally->cycles > 0 && tally->instructions > 0;
	struct timing_result *result = &timing->result;
	double sorted[TIMING_MAX_ROUNDS];

	sort_times(sorted, result->net, rounds);
	result->rounds = rounds;
	result->fastest = sorted[0];
	result->median = sorted[rounds / 2];
	result->slowest = sorted[rounds - 1];
	result->instructions_per_cycle = counted ? tally->instructions / tally->cycles : NAN;
}

uint32_t
timing_typical_round(const struct timing_result *first, const struct timing_result *second)
{
	double ratios[TIMING_MAX_ROUNDS] = {0};
	double sorted[TIMING_MAX_ROUNDS];
	uint32_t round = 0;

	for (uint32_t i = 0; i < first->rounds; i++)
		ratios[i] = second->net[i] > 0 ? first->net[i] / second->net[i] : INFINITY;
	sort_times(sorted, ratios, first->rounds);
	while (ratios[round] != sorted[first->rounds / 2])
		round++;
	return round;
}

enum status
timing_take_turns(struct timing *timings, size_t count, const struct timing_rules *rules)
{
	struct tally *tallies = must(calloc(count, sizeof(*tallies)));
	struct meter meter = meter_open();
	uint64_t deadline = clock_now_ns() + PATIENCE_NS;
	uint32_t rounds = 0;
	bool ok = true;

	do {
		for (size_t i = 0; ok && i < count; i++)
			ok = take_turn(&timings[i], &meter, &tallies[i], rounds);
		rounds++;
	} while (ok && rounds < RTE_MIN(rules->rounds, TIMING_MAX_ROUNDS) &&
	         (rounds < MIN_ROUNDS || clock_now_ns() < deadline));
	for (size_t i = 0; ok && i < count; i++)
		set_result(&timings[i], &tallies[i], rounds);
	meter_close(&meter);
	free(tallies);
	return ok ? STATUS_OK : STATUS_MACHINE;
}

void
timing_close(struct timing *timing)
{
	if (timing->close != NULL)
		timing->close(timing->arg);
	*timing = (struct timing){0};
}
