/* SPDX-License-Identifier: BSD-3-Clause */
/* Times programs alone, by the method of xdpburst compare. */
#include "programs.h"

#include <stdlib.h>
#include <string.h>

#include "ceiling/ceiling.h"
#include "kernel/speed_kernel.h"
#include "trial/digest.h"

/* A prime that divides no workload's length, so that its multiples reach every frame. */
#define PRIMING_STRIDE UINT64_C(104729)

enum {
	MAX_CHECKED_FRAMES = 8192
};

enum status
programs_measure(struct measurement *measurement,
                 enum status (*time)(struct measurement *measurement, uint64_t pass))
{
	struct packet_list traffic = traffic_make(&measurement->job->traffic);
	struct workload workload = workload_choose(&traffic);
	enum status status = STATUS_OK;

	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++)
		status = speed_open_here(&measurement->timings[i],
		                         &measurement->variants[i].subject, &workload);
	if (status == STATUS_OK)
		status = time(measurement, workload.count);
	for (size_t i = 0; i < measurement->count; i++)
		timing_close(&measurement->timings[i]);
	free(workload.frames);
	packet_list_free(&traffic);
	return status;
}

/*
 * Runs the first `count` of an order that is not the timing's, or a table's entries would lie in
 * memory just as they are later looked up. Adds the verdicts and bytes to a `digest`, if given.
 */
static void
run_scattered(const struct feed *feed, uint32_t count, uint64_t *digest)
{
	const struct workload *workload = feed->workload;

	for (uint32_t done = 0; done < count; done += feed->burst) {
		uint32_t length = RTE_MIN(count - done, feed->burst);
		struct capture_packet frames[XDPB_MAX_BURST];
		struct rte_mbuf *mbufs[XDPB_MAX_BURST];
		uint8_t actions[XDPB_MAX_BURST] = {XDPB_ABORTED};

		for (uint32_t i = 0; i < length; i++)
			frames[i] = workload->frames[(done + i) * PRIMING_STRIDE % workload->count];
		frames_make_burst(feed->frames, frames, mbufs, length);
		feed->judge(feed->arg, mbufs, actions, length);
		for (uint32_t i = 0; digest != NULL && i < length; i++) {
			*digest = digest_add(*digest, &actions[i], sizeof(actions[i]));
			*digest =
				digest_add(*digest, &mbufs[i]->pkt_len, sizeof(mbufs[i]->pkt_len));
			*digest = digest_add(*digest, rte_pktmbuf_mtod(mbufs[i], void *),
			                     mbufs[i]->data_len);
		}
		rte_pktmbuf_free_bulk(mbufs, length);
	}
}

static enum status
digest_map(struct xdpb_map *map, bool with_lru, uint64_t *digest)
{
	struct map_shape shape = map_shape_of(map, 1);
	struct contents contents = {.shape = &shape};
	enum status status =
		shape.kind != KIND_LRU || with_lru ? contents_read(&contents) : STATUS_OK;

	*digest += contents_digest(&contents);
	contents_free(&contents);
	return status;
}

static void
judge_nothing(void *arg __rte_unused, struct rte_mbuf *const *mbufs __rte_unused, uint8_t *actions,
              uint32_t count)
{
	memset(actions, XDPB_DROP, count);
}

static double
run_feed_alone(void *arg, uint64_t packets)
{
	struct feed feed = *(const struct feed *)arg;

	feed.judge = judge_nothing;
	return feed_run(&feed, packets);
}

/* Fills a variant's maps by its bytecode, and digests what it then does to some of the frames. */
static enum status
prepare(struct measurement *measurement, size_t index, uint64_t *digest)
{
	const struct ceiling *ceiling = measurement->job->ceiling;
	struct variant *variant = &measurement->variants[index];
	struct xdpb_map **maps = variant->ceiling.maps;
	struct feed *feed = programs_feed(measurement, index);
	uint32_t count = feed->workload->count;
	enum status status = STATUS_OK;

	run_scattered(feed, count, NULL);
	for (size_t i = 0; ceiling != NULL && i < CEILING_MAX_MAPS && ceiling->maps[i] != NULL; i++)
		maps[i] = xdpb_object_find_map(variant->subject.object, ceiling->maps[i]);
	if (ceiling != NULL && variant->way->runner == RUNNER_CEILING) {
		if (ceiling->prepare != NULL)
			ceiling->prepare(&variant->ceiling);
		feed->judge = ceiling->run;
		feed->arg = &variant->ceiling;
		measurement->timings[index].run_overhead = run_feed_alone;
		measurement->timings[index].program = NULL;
	}
	*digest = DIGEST_START;
	run_scattered(feed, RTE_MIN(count, (uint32_t)MAX_CHECKED_FRAMES), digest);
	for (size_t i = 0; status == STATUS_OK && i < CEILING_MAX_MAPS && maps[i] != NULL; i++)
		status = digest_map(maps[i], count <= MAX_CHECKED_FRAMES, digest);
	return status;
}

/* The kernel starts from a copy of the maps as this side has filled them. */
static enum status
move_to_kernel(struct measurement *measurement, size_t index, struct trial *trial)
{
	const struct subject *subject = &measurement->variants[index].subject;
	const struct workload *workload = programs_feed(measurement, index)->workload;
	struct timing *timing = &measurement->timings[index];

	timing_close(timing);

	enum status status = trial_open(trial, subject, subject->program, 1);

	return status == STATUS_OK ? speed_open_kernel(timing, trial, workload) : status;
}

static enum status
time_steadily(struct measurement *measurement, uint64_t pass)
{
	struct trial trial = {0};
	enum status status = STATUS_OK;
	uint64_t first_digest = 0;

	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++) {
		uint64_t digest;

		status = prepare(measurement, i, &digest);
		if (i == 0)
			first_digest = digest;
		if (status == STATUS_OK && digest != first_digest)
			status =
				FAIL(STATUS_NO, "%s: the ways of running it give different results",
			             measurement->job->name);
		if (status == STATUS_OK && measurement->variants[i].way->runner == RUNNER_KERNEL)
			status = move_to_kernel(measurement, i, &trial);
	}
	if (status == STATUS_OK)
		status = measurement_time(measurement, pass);
	/* The kernel's side holds on to the trial. */
	for (size_t i = 0; i < measurement->count; i++)
		timing_close(&measurement->timings[i]);
	trial_close(&trial);
	return status;
}

enum status
measure_programs(struct measurement *measurement)
{
	return programs_measure(measurement, time_steadily);
}
