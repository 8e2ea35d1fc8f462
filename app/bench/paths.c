/* SPDX-License-Identifier: BSD-3-Clause */
/* Times the whole data path between ports that cost next to nothing. */
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "machine.h"
#include "map_files.h"
#include "measurement.h"
#include "wire.h"

enum {
	INGRESS_IFINDEX = 1,
	MAX_WORKERS = 2,
};

struct path {
	struct wire *wire;
	uint32_t burst;
	const struct second *second;
	size_t variant;
	struct xdpb_datapath *datapath;
	struct xdpb_queue *queues[MAX_WORKERS]; /* NULL past the last worker. */
	struct xdpb_xsk *socket;
	enum xdpb_baseline baseline;
	bool reads_socket;
	bool is_spoofed;
	struct xdpb_worker *drained; /* Or NULL. */
};

/* With no queue, the mbufs go straight back. Returns the nanoseconds taken. */
static uint64_t
forward(const struct path *path, struct xdpb_queue *queue, uint64_t packets)
{
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	uint64_t start = clock_now_ns();
	uint64_t sources = start ^ (uintptr_t)mbufs;

	for (uint64_t done = 0; done < packets; done += path->burst) {
		uint32_t count = RTE_MIN(packets - done, (uint64_t)path->burst);

		wire_receive(path->wire, mbufs, count);
		if (unlikely(path->is_spoofed))
			wire_spoof(mbufs, count, &sources);
		if (unlikely(path->baseline != 0))
			xdpb_queue_process_baseline(queue, mbufs, count, path->baseline);
		else if (queue != NULL)
			xdpb_queue_process(queue, mbufs, count);
		else
			wire_release(path->wire, mbufs, count);
		if (path->reads_socket)
			wire_release(path->wire, mbufs,
			             xdpb_xsk_receive(path->socket, mbufs, count));
		if (path->drained != NULL)
			xdpb_worker_drain(path->drained);
	}
	return clock_now_ns() - start;
}

static double
run_one_worker(void *arg, uint64_t packets)
{
	const struct path *path = arg;

	return (double)forward(path, path->queues[0], packets) / (double)packets;
}

/* A second_fn. A thread takes the second queue, and another process its own only one. */
static uint64_t
forward_as_second(void *arg, size_t variant, uint64_t packets)
{
	const struct measurement *measurement = arg;
	const struct path *path = measurement->timings[variant].arg;

	return forward(path, path->queues[path->queues[1] != NULL], packets);
}

/* Each runs half, and the slower one's time counts. */
static double
run_two_workers(void *arg, uint64_t packets)
{
	const struct path *path = arg;
	uint64_t second_ns;

	if (second_begin(path->second, path->variant, packets / 2) != STATUS_OK)
		return -1;

	uint64_t first_ns = forward(path, path->queues[0], packets / 2);

	if (second_finish(path->second, &second_ns) != STATUS_OK)
		return -1;
	return (double)RTE_MAX(first_ns, second_ns) / (double)packets;
}

static uint32_t
transmit(const struct xdpb_batch *batch, void *wire)
{
	wire_release(wire, batch->mbufs, batch->count);
	return batch->count;
}

static struct xdpb_port *
add_port(const struct path *path, uint32_t ifindex)
{
	const struct xdpb_port_opts opts = {
		.size = sizeof(opts),
		.pass = transmit,
		.pass_arg = path->wire,
		.tx_queues = MAX_WORKERS,
	};

	return xdpb_datapath_add_sink(path->datapath, ifindex, transmit, path->wire, &opts);
}

static bool
build_datapath(struct path *path, const struct job *job, const struct variant *variant)
{
	const struct xdpb_datapath_opts opts = {
		.size = sizeof(opts),
		.workers = variant->way->second == SECOND_THREAD ? 2 : 1,
	};
	const struct xdpb_queue_opts queue_opts = {
		.size = sizeof(queue_opts),
		.pool = path->wire->pool,
	};

	path->datapath = xdpb_datapath_create(&opts);

	struct xdpb_port *port = path->datapath != NULL ? add_port(path, INGRESS_IFINDEX) : NULL;

	if (port == NULL || add_port(path, BENCH_EGRESS_IFINDEX) == NULL)
		return false;
	for (uint32_t i = 0; i < opts.workers; i++) {
		struct xdpb_worker *worker = xdpb_datapath_add_worker(path->datapath, i, NULL);

		if (worker != NULL)
			path->queues[i] = xdpb_worker_add_queue(worker, port, i, &queue_opts);
		if (path->queues[i] == NULL)
			return false;
		if (job->first_packets != 0)
			path->drained = worker;
	}
	path->socket = xdpb_port_add_xsk(port, 0, NULL);
	return path->socket != NULL && xdpb_port_attach(port, variant->subject.program) == 0;
}

static void
close_path(void *arg)
{
	struct path *path = arg;

	xdpb_datapath_destroy(path->datapath);
	free(path);
}

static enum status
open_path(const struct measurement *measurement, size_t index, struct wire *wire,
          const struct second *thread)
{
	const struct variant *variant = &measurement->variants[index];
	enum second_kind second = variant->way->second;
	struct path *path = must(calloc(1, sizeof(*path)));

	*path = (struct path){
		.wire = wire,
		.burst = variant->options.burst,
		.second = second == SECOND_THREAD ? thread : &measurement->second_process,
		.variant = index,
		.baseline = variant->way->baseline,
		.reads_socket = measurement->job->reads_socket,
		.is_spoofed = measurement->job->is_spoofed,
	};
	measurement->timings[index] = (struct timing){
		.run = second != SECOND_NONE ? run_two_workers : run_one_worker,
		.close = close_path,
		.arg = path,
		.program = variant->way->runner != RUNNER_NONE ? variant->subject.program : NULL,
		.off_thread = second != SECOND_NONE,
	};
	if (variant->way->runner != RUNNER_NONE && !build_datapath(path, measurement->job, variant))
		return FAIL_LIBRARY(STATUS_MACHINE);
	if (variant->way->disturbed)
		forward(path, path->queues[0], measurement->job->first_packets);
	/* The other ways then open no session. */
	if (measurement->job->first_packets != 0 &&
	    xdpb_object_set_global(variant->subject.object, "sessions_opened", "0xffffffff") != 0)
		return FAIL_LIBRARY(STATUS_MACHINE);
	return STATUS_OK;
}

/* A packet that failed on its way would have been timed on a short cut. */
static enum status
check_outcomes(const struct measurement *measurement, const struct path *path)
{
	uint32_t count = xdpb_counter_count();
	uint64_t *values = must(calloc(count, sizeof(*values)));
	enum status status = STATUS_OK;

	if (path->datapath != NULL)
		xdpb_datapath_read_counters(path->datapath, NULL, NULL, values, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct xdpb_counter *counter = xdpb_counter_at(i);

		if (counter->kind == XDPB_COUNTER_DROPPED && values[i] != 0 &&
		    strcmp(counter->name, "program_dropped") != 0)
			status = FAIL(STATUS_NO, "%s: packets were lost: %s",
			              measurement->job->name, counter->description);
	}
	free(values);
	return status;
}

static enum status
take_part(struct measurement *measurement, struct second *thread)
{
	int second_core = measurement->conditions->second_core;
	enum status status = STATUS_OK;

	if (measurement->second_process.is_this_process) {
		status = pin_to_cpu(second_core);
		for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++) {
			struct timing alone = measurement->timings[i];
			struct timing_rules rules = measurement->conditions->rules;

			alone.run = run_one_worker;
			rules.pass = XDPB_MAX_BURST;
			if (measurement->variants[i].way->second == SECOND_PROCESS)
				status = timing_warm_up(&alone, 1, &rules);
		}
		if (status == STATUS_OK)
			second_serve(&measurement->second_process, forward_as_second, measurement);
		return status;
	}
	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++) {
		if (measurement->variants[i].way->second == SECOND_THREAD && !thread->has_thread)
			status = second_start_thread(thread, second_core, forward_as_second,
			                             measurement);
	}
	return status == STATUS_OK ? measurement_time(measurement, XDPB_MAX_BURST) : status;
}

enum status
measure_paths(struct measurement *measurement)
{
	struct second thread = {0};
	struct wire wire;
	enum status status = wire_open(&wire, measurement->job->rx_ring);

	for (size_t i = 0; status == STATUS_OK && i < measurement->count; i++)
		status = open_path(measurement, i, &wire, &thread);
	if (status == STATUS_OK)
		status = take_part(measurement, &thread);
	second_stop(&thread);
	for (size_t i = 0; i < measurement->count; i++) {
		if (status == STATUS_OK)
			status = check_outcomes(measurement, measurement->timings[i].arg);
		timing_close(&measurement->timings[i]);
	}
	wire_close(&wire);
	return status;
}
