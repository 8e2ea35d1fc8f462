/* SPDX-License-Identifier: BSD-3-Clause */
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include <xdpburst.h>

enum {
	BURSTS_A_ROUND = 1000,
	ROUNDS = 201,
};

static int
compare_samples(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double
time_round(const struct trial *trial)
{
	uint64_t start = rte_rdtsc_precise();

	for (int i = 0; i < BURSTS_A_ROUND; i++)
		trial->run_burst(trial->arg);
	return (double)(rte_rdtsc_precise() - start) * NS_PER_S / (double)rte_get_tsc_hz() /
	       (BURSTS_A_ROUND * BURST);
}

void
time_trials(const struct trial *trials, double *nanoseconds, size_t count)
{
	double(*samples)[ROUNDS] = calloc(count, sizeof(*samples));

	must(samples != NULL);
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < count; i++)
			samples[i][round] = time_round(&trials[i]);
	for (size_t i = 0; i < count; i++) {
		qsort(samples[i], ROUNDS, sizeof(double), compare_samples);
		nanoseconds[i] = samples[i][ROUNDS / 2];
	}
	free(samples);
}

void
give_up(void)
{
	fprintf(stderr, "the benchmark could not run: %s\n", xdpb_last_error());
	exit(EXIT_FAILURE);
}
