/* SPDX-License-Identifier: BSD-3-Clause */
#include "race.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

#include <rte_common.h>

#include "clock.h"

enum {
	MIN_ROUNDS = 3,
	MIN_WARM_UP_PACKETS = 256,
};

/* A race that has taken this long starts no round past MIN_ROUNDS. */
#define PATIENCE_NS UINT64_C(10000000000)

/* Descriptors of the CPU's counters for this thread in user mode, or -1. */
struct meter {
	int instructions;
	int cycles;
};

struct lane {
	struct contender *contender;
	uint64_t packets; /* In a round. */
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

/* Adds what the run takes to the lane's counts, or with a `sign` of -1 takes it off. */
static double
run_metered(struct lane *lane, const struct meter *meter, race_run_fn run, int sign)
{
	double instructions = read_counter(meter->instructions);
	double cycles = read_counter(meter->cycles);
	double nanoseconds = run(lane->contender->arg, lane->packets);

	lane->instructions += sign * (read_counter(meter->instructions) - instructions);
	lane->cycles += sign * (read_counter(meter->cycles) - cycles);
	return nanoseconds;
}

/* The first run fills maps and caches, so only the second tells how long a round will take. */
static bool
warm_up(struct lane *lane, const struct race_rules *rules)
{
	const struct contender *contender = lane->contender;

	lane->packets = roundup(MIN_WARM_UP_PACKETS, rules->pass);
	for (int i = 0; i < 2; i++) {
		double estimate = contender->run(contender->arg, lane->packets);

		if (estimate < 0)
			return false;

		uint64_t fitting = (uint64_t)((double)rules->round_ns / RTE_MAX(estimate, 1));

		lane->packets = roundup(fitting + 1, rules->pass);
	}
	return true;
}

static bool
take_turn(struct lane *lane, const struct meter *meter, uint32_t round)
{
	struct contender *contender = lane->contender;
	double overhead = 0;

	if (contender->run_overhead != NULL)
		overhead = run_metered(lane, meter, contender->run_overhead, -1);
	if (overhead < 0)
		return false;

	double gross = run_metered(lane, meter, contender->run, 1);

	contender->result.overhead[round] = overhead;
	contender->result.net[round] = RTE_MAX(gross - overhead, 0);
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
set_result(struct lane *lane, uint32_t rounds)
{
	bool counted = !lane->contender->off_thread && lane->cycles > 0 && lane->instructions > 0;
	struct race_result *result = &lane->contender->result;
	double sorted[RACE_MAX_ROUNDS];

	sort_times(sorted, result->net, rounds);
	result->rounds = rounds;
	result->fastest = sorted[0];
	result->median = sorted[rounds / 2];
	result->slowest = sorted[rounds - 1];
	result->instructions_per_cycle = counted ? lane->instructions / lane->cycles : NAN;
}

uint32_t
race_typical_round(const struct race_result *first, const struct race_result *second)
{
	double ratios[RACE_MAX_ROUNDS] = {0};
	double sorted[RACE_MAX_ROUNDS];
	uint32_t round = 0;

	for (uint32_t i = 0; i < first->rounds; i++)
		ratios[i] = second->net[i] > 0 ? first->net[i] / second->net[i] : INFINITY;
	sort_times(sorted, ratios, first->rounds);
	while (ratios[round] != sorted[first->rounds / 2])
		round++;
	return round;
}

enum status
race_run(struct contender *contenders, size_t count, const struct race_rules *rules)
{
	struct lane *lanes = must(calloc(count, sizeof(*lanes)));
	struct meter meter = meter_open();
	uint64_t deadline = clock_now_ns() + PATIENCE_NS;
	uint32_t rounds = 0;
	bool ok = true;

	for (size_t i = 0; ok && i < count; i++) {
		lanes[i].contender = &contenders[i];
		ok = warm_up(&lanes[i], rules);
	}
	do {
		for (size_t i = 0; ok && i < count; i++)
			ok = take_turn(&lanes[i], &meter, rounds);
		rounds++;
	} while (ok && rounds < RTE_MIN(rules->rounds, RACE_MAX_ROUNDS) &&
	         (rounds < MIN_ROUNDS || clock_now_ns() < deadline));
	for (size_t i = 0; ok && i < count; i++)
		set_result(&lanes[i], rounds);
	meter_close(&meter);
	free(lanes);
	return ok ? STATUS_OK : STATUS_MACHINE;
}

void
contender_close(struct contender *contender)
{
	if (contender->close != NULL)
		contender->close(contender->arg);
	*contender = (struct contender){0};
}
