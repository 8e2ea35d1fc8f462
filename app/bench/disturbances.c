/* SPDX-License-Identifier: BSD-3-Clause */
/* Times programs alone while something disturbs them: a flood, new traffic, or the control plane.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_ip.h>

#include "clock.h"
#include "machine.h"
#include "programs.h"
#include "report.h"
#include "trial/contents.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
	UPDATES_PER_SECOND = 10000,
	UPDATES_AT_ONCE = 10,
};

/* Stands between a feed and its judge. */
struct spoofer {
	judge_fn judge;
	void *arg;
	uint32_t flow;
};

/* Gives each frame a source that has not been seen. */
static void
spoof(void *arg, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	struct spoofer *spoofer = arg;

	for (uint32_t i = 0; i < count; i++)
		rte_pktmbuf_mtod_offset(mbufs[i], struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN)
			->src_addr = traffic_source(spoofer->flow++);
	spoofer->judge(spoofer->arg, mbufs, actions, count);
}

static enum status
time_floods(struct measurement *measurement, uint64_t pass)
{
	struct spoofer *spoofers = must(calloc(measurement->count + 1, sizeof(*spoofers)));

	for (size_t i = 0; i < measurement->count; i++) {
		struct feed *feed = programs_feed(measurement, i);

		if (!measurement->variants[i].way->disturbed)
			continue;
		spoofers[i] = (struct spoofer){.judge = feed->judge, .arg = feed->arg};
		feed->judge = spoof;
		feed->arg = &spoofers[i];
		feed_run(feed, 2 * (uint64_t)measurement->job->map_size);
	}

	enum status status = measurement_time(measurement, pass);

	free(spoofers);
	return status;
}

enum status
measure_floods(struct measurement *measurement)
{
	return programs_measure(measurement, time_floods);
}

static void
feed_disturbed(const struct measurement *measurement, const struct workload *workload)
{
	for (size_t i = 0; i < measurement->count; i++) {
		if (measurement->variants[i].way->disturbed)
			programs_feed(measurement, i)->workload = workload;
	}
}

/* The turns go on without a break. Those that start at these seconds are reported. */
static enum status
report_after_shift(struct measurement *measurement)
{
	static const unsigned int seconds[] = {0, 2, 5, 10};
	size_t count = measurement->conditions->quick ? 1 : RTE_DIM(seconds);
	uint64_t start = clock_now_ns();
	enum status status = STATUS_OK;

	for (size_t next = 0; status == STATUS_OK && next < count;) {
		char *job = NULL;

		if (clock_now_ns() - start >= seconds[next] * SECOND_NS)
			job = format_string("%s, after %u s", measurement->job->name,
			                    seconds[next++]);
		status = measurement_take_turns(measurement, job);
		free(job);
	}
	return status;
}

static enum status
time_shift(struct measurement *measurement, uint64_t pass)
{
	const struct workload *later = programs_feed(measurement, 0)->workload;
	struct packet_list traffic = traffic_make(&measurement->job->earlier_traffic);
	struct workload earlier = workload_choose(&traffic);

	feed_disturbed(measurement, &earlier);

	enum status status = measurement_warm_up(measurement, pass);

	feed_disturbed(measurement, later);
	if (status == STATUS_OK)
		status = report_after_shift(measurement);
	free(earlier.frames);
	packet_list_free(&traffic);
	return status;
}

enum status
measure_shift(struct measurement *measurement)
{
	return programs_measure(measurement, time_shift);
}

/* A thread that writes a map's entries in turn, each time with one bit changed. */
struct updater {
	struct map_shape shape;
	struct contents contents;
	uint32_t changed_byte;
	pthread_t thread;
	bool running;
	double rate; /* What it reached, or NAN if an update failed. */
};

static int
update_entry(struct updater *updater, size_t index)
{
	const struct map_shape *shape = &updater->shape;
	uint8_t *value = updater->contents.values + index * shape->value_size;

	value[updater->changed_byte] ^= 1;
	return xdpb_map_update(shape->map, contents_key(&updater->contents, index),
	                       shape->info.key_size, value, shape->value_size, 0);
}

static void *
be_updater(void *arg)
{
	struct updater *updater = arg;
	const struct timespec pause = {.tv_nsec = SECOND_NS / UPDATES_PER_SECOND * UPDATES_AT_ONCE};
	uint64_t start = clock_now_ns();
	uint64_t done = 0;

	do {
		if (update_entry(updater, done++ % updater->contents.count) < 0) {
			updater->rate = FAIL_LIBRARY(NAN);
			return NULL;
		}
		if (done * (SECOND_NS / UPDATES_PER_SECOND) > clock_now_ns() - start)
			nanosleep(&pause, NULL);
	} while (__atomic_load_n(&updater->running, __ATOMIC_RELAXED));
	updater->rate = round((double)done * SECOND_NS / (double)(clock_now_ns() - start));
	return NULL;
}

static enum status
start_updater(struct updater *updater, const struct measurement *measurement, size_t index)
{
	const struct job *job = measurement->job;
	struct xdpb_object *object = measurement->variants[index].subject.object;

	updater->shape = map_shape_of(xdpb_object_find_map(object, job->map), 1);
	updater->contents.shape = &updater->shape;
	updater->changed_byte = job->changed_byte;
	if (contents_read(&updater->contents) != STATUS_OK)
		return STATUS_MACHINE;
	updater->running = true;

	int error = start_thread_on(measurement->conditions->second_core, &updater->thread,
	                            be_updater, updater);

	if (error == 0)
		return STATUS_OK;
	updater->running = false;
	return FAIL(STATUS_MACHINE, "cannot start a thread for updates: %s", strerror(error));
}

static enum status
time_updates(struct measurement *measurement, uint64_t pass)
{
	struct updater *updaters = must(calloc(measurement->count + 1, sizeof(*updaters)));
	enum status status = STATUS_OK;

	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++) {
		feed_run(programs_feed(measurement, i), pass);
		if (measurement->variants[i].way->disturbed)
			status = start_updater(&updaters[i], measurement, i);
	}
	if (status == STATUS_OK)
		status = measurement_time(measurement, pass);
	for (size_t i = 0; i < measurement->count; i++) {
		if (__atomic_exchange_n(&updaters[i].running, false, __ATOMIC_RELAXED))
			pthread_join(updaters[i].thread, NULL);
		if (isnan(updaters[i].rate))
			status = STATUS_MACHINE;
		json_object_set_new(json_array_get(measurement->rows, i), "updates_per_second",
		                    report_real(updaters[i].rate));
		contents_free(&updaters[i].contents);
	}
	free(updaters);
	return status;
}

enum status
measure_updates(struct measurement *measurement)
{
	return programs_measure(measurement, time_updates);
}
