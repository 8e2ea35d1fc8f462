/* SPDX-License-Identifier: BSD-3-Clause */
/* Times programs alone, by the method of xdpburst compare. */
#include <stdlib.h>

#include "kernel/speed_kernel.h"
#include "measurement.h"
#include "native.h"
#include "trial/digest.h"
#include "trial/speed_here.h"

/* A prime that divides no workload's length, so that its multiples reach every frame. */
#define PRIMING_STRIDE UINT64_C(104729)

struct native_side {
	struct frames frames;
	struct feed program;
	struct feed empty;
};

static double
run_native(void *arg, uint64_t packets)
{
	const struct native_side *side = arg;

	return feed_run(&side->program, packets);
}

static double
run_native_empty(void *arg, uint64_t packets)
{
	const struct native_side *side = arg;

	return feed_run(&side->empty, packets);
}

static void
close_native(void *arg)
{
	struct native_side *side = arg;

	frames_close(&side->frames);
	free(side);
}

static enum status
open_native(struct timing *timing, const struct subject *subject, const struct workload *workload)
{
	struct native_side *side = must(calloc(1, sizeof(*side)));

	*timing = (struct timing){run_native, run_native_empty, close_native, .arg = side};
	side->empty = (struct feed){
		.workload = workload,
		.frames = &side->frames,
		.burst = subject->options->burst,
		.judge = native_empty,
	};
	side->program = side->empty;
	side->program.judge = native_bind(subject->object, xdpb_program_name(subject->program));
	if (side->program.judge == NULL)
		return FAIL(STATUS_MACHINE, "program '%s' has no native form",
		            xdpb_program_name(subject->program));
	return frames_open(&side->frames);
}

/*
 * Runs each frame once, and returns a digest of the verdicts and bytes. The order is not that of
 * the timing, or a table's entries would lie in memory just as they are later looked up.
 */
static uint64_t
prime(const struct feed *feed)
{
	const struct workload *workload = feed->workload;
	uint64_t digest = DIGEST_START;

	for (uint64_t i = 0; i < workload->count; i++) {
		struct rte_mbuf *mbuf;
		uint8_t action = XDPB_ABORTED;

		frames_make_burst(feed->frames,
		                  &workload->frames[i * PRIMING_STRIDE % workload->count], &mbuf,
		                  1);
		feed->judge(feed->arg, &mbuf, &action, 1);
		digest = digest_add(digest, &action, sizeof(action));
		digest = digest_add(digest, rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len);
		rte_pktmbuf_free(mbuf);
	}
	return digest;
}

/* The kernel starts from a copy of the maps as this side has primed them. */
static enum status
move_to_kernel(struct timing *timing, const struct subject *subject,
               const struct workload *workload, struct trial *trial)
{
	timing_close(timing);

	enum status status = trial_open(trial, subject, subject->program, 1);

	return status == STATUS_OK ? speed_open_kernel(timing, trial, workload) : status;
}

static enum status
open_timings(struct measurement *measurement, const struct workload *workload, struct trial *trial)
{
	uint64_t first_digest = 0;

	for (size_t i = 0; i < measurement->count; i++) {
		const struct variant *variant = &measurement->variants[i];
		struct timing *timing = &measurement->timings[i];
		bool native = variant->way->runner == RUNNER_NATIVE;
		enum status status = native ? open_native(timing, &variant->subject, workload)
		                            : speed_open_here(timing, &variant->subject, workload);

		if (status != STATUS_OK)
			return status;

		uint64_t digest = prime(native ? &((struct native_side *)timing->arg)->program
		                               : speed_feed_here(timing));

		if (i == 0)
			first_digest = digest;
		if (digest != first_digest)
			return FAIL(STATUS_NO, "%s: the ways of running it give different results",
			            measurement->job->name);
		if (variant->way->runner == RUNNER_KERNEL)
			status = move_to_kernel(timing, &variant->subject, workload, trial);
		if (status != STATUS_OK)
			return status;
	}
	return STATUS_OK;
}

enum status
measure_programs(struct measurement *measurement)
{
	struct packet_list traffic = traffic_make(&measurement->job->traffic);
	struct workload workload = workload_choose(&traffic);
	struct trial trial = {0};
	enum status status = open_timings(measurement, &workload, &trial);

	if (status == STATUS_OK)
		status = measurement_time(measurement, workload.count);
	for (size_t i = 0; i < measurement->count; i++)
		timing_close(&measurement->timings[i]);
	trial_close(&trial);
	free(workload.frames);
	packet_list_free(&traffic);
	return status;
}
