/* SPDX-License-Identifier: BSD-3-Clause */
/* This side's timing: bursts of fresh mbufs, with no action on the verdicts. */
#include <sys/param.h>

#include "kernel.h"
#include "progress.h"
#include "speed.h"
#include "testbed.h"

struct side {
	struct workload workload;
	struct testbed testbed;
	struct xdpb_program *empty;
};

static double
run_frames(void *arg, bool empty, uint32_t packets)
{
	struct side *side = arg;
	const struct workload *workload = &side->workload;
	uint32_t burst = workload->trial->subject->options->burst;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	uint8_t actions[XDPB_MAX_BURST];
	uint32_t next = 0;

	if (xdpb_port_attach(side->testbed.port, empty ? side->empty : workload->trial->program) <
	    0)
		return FAIL_LIBRARY(-1);

	uint64_t start = clock_now_ns();

	for (uint32_t done = 0; done < packets; done += burst) {
		uint32_t count = MIN(packets - done, burst);

		frames_make_burst(&side->testbed.frames, &workload->frames[next], mbufs, count);
		xdpb_queue_run(side->testbed.queue, mbufs, actions, count);
		rte_mempool_put_bulk(side->testbed.frames.heads, (void **)mbufs, count);
		next = (next + count) % workload->count;
	}
	return (double)(clock_now_ns() - start) / packets;
}

/* Repeats the first frames after the last, so that a burst can start anywhere. */
static struct capture_packet *
unroll(const struct workload *workload)
{
	size_t count = (size_t)workload->count + XDPB_MAX_BURST;
	struct capture_packet *frames = must(calloc(count, sizeof(*frames)));

	for (size_t i = 0; i < count; i++)
		frames[i] = workload->frames[i % workload->count];
	return frames;
}

enum status
speed_here(const void *workload, FILE *out)
{
	struct side side = {.workload = *(const struct workload *)workload};
	const struct trial *trial = side.workload.trial;
	const struct testbed_opts opts = {.real_clock = true, .only_linear = true};
	const struct xdpb_object_opts object_opts = {
		.size = sizeof(object_opts),
		.engine = engine_names[trial->subject->options->engine],
	};
	struct xdpb_object *feeder =
		xdpb_object_open_memory("feeder", feeder_object, feeder_object_size, &object_opts);

	if (feeder == NULL)
		return FAIL_LIBRARY(STATUS_MACHINE);
	side.empty = xdpb_object_find_program(feeder, "empty");
	side.workload.frames = unroll(workload);

	enum status status = pin_to_first_cpu();

	if (status == STATUS_OK)
		status = testbed_open(&side.testbed, trial->program, &opts);
	if (status == STATUS_OK)
		status = speed_measure(workload, run_frames, &side, out);
	testbed_close(&side.testbed);
	xdpb_object_close(feeder);
	free(side.workload.frames);
	return status;
}
