/* SPDX-License-Identifier: BSD-3-Clause */
#include "speed_here.h"

#include <stdlib.h>

#include "clock.h"
#include "embedded.h"
#include "testbed.h"

struct side {
	struct feed feed; /* First, for those who know only of it. */
	struct testbed testbed;
	struct xdpb_program *program;
	struct xdpb_object *feeder;
};

double
feed_run(const struct feed *feed, uint64_t packets)
{
	const struct workload *workload = feed->workload;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	uint8_t actions[XDPB_MAX_BURST];
	uint32_t next = 0;
	uint64_t start = clock_now_ns();

	for (uint64_t done = 0; done < packets; done += feed->burst) {
		uint32_t count = RTE_MIN(packets - done, feed->burst);

		frames_make_burst(feed->frames, &workload->frames[next], mbufs, count);
		feed->judge(feed->arg, mbufs, actions, count);
		rte_mempool_put_bulk(feed->frames->heads, (void **)mbufs, count);
		next = (next + count) % workload->count;
	}
	return (double)(clock_now_ns() - start) / (double)packets;
}

static void
judge(void *queue, struct rte_mbuf *const *mbufs, uint8_t *actions, uint32_t count)
{
	xdpb_queue_run(queue, mbufs, actions, count);
}

static double
run_with(struct side *side, struct xdpb_program *program, uint64_t packets)
{
	if (xdpb_port_attach(side->testbed.port, program) < 0)
		return FAIL_LIBRARY(-1);
	return feed_run(&side->feed, packets);
}

static double
run_program(void *arg, uint64_t packets)
{
	struct side *side = arg;

	return run_with(side, side->program, packets);
}

static double
run_empty(void *arg, uint64_t packets)
{
	struct side *side = arg;

	return run_with(side, xdpb_object_find_program(side->feeder, "empty"), packets);
}

static void
close_side(void *arg)
{
	struct side *side = arg;

	testbed_close(&side->testbed);
	xdpb_object_close(side->feeder);
	free(side);
}

enum status
speed_open_here(struct timing *timing, const struct subject *subject,
                const struct workload *workload)
{
	const struct embedded *feeder = embedded_find("feeder.o");
	const struct testbed_opts opts = {
		.network = subject->network, .real_clock = true, .only_linear = true};
	const struct xdpb_object_opts object_opts = {
		.size = sizeof(object_opts),
		.engine = engine_names[subject->options->engine],
		.auto_llvm = subject->options->auto_llvm,
	};
	struct side *side = must(calloc(1, sizeof(*side)));

	*timing = (struct timing){
		.run = run_program,
		.run_overhead = run_empty,
		.close = close_side,
		.arg = side,
		.program = subject->program,
	};
	side->program = subject->program;
	side->feeder =
		xdpb_object_open_memory(feeder->name, feeder->bytes, feeder->size, &object_opts);
	if (side->feeder == NULL)
		return FAIL_LIBRARY(STATUS_MACHINE);

	enum status status = testbed_open(&side->testbed, side->program, &opts);

	side->feed = (struct feed){
		.workload = workload,
		.frames = &side->testbed.frames,
		.burst = subject->options->burst,
		.judge = judge,
		.arg = side->testbed.queue,
	};
	return status;
}
