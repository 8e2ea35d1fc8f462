/* SPDX-License-Identifier: BSD-3-Clause */
#include "tuning.h"

#include <errno.h>
#include <stdlib.h>

#include <xdpburst_internal.h>

#include "child.h"
#include "clock.h"
#include "testbed.h"

enum {
	COUNTED_PACKETS = 1024,
	BURST = 16, /* A sample takes no more of one. */
};

/* A slow program is tuned for fewer packets. */
#define PATIENCE_NS UINT64_C(1000000000)

struct counting {
	const struct trial *trial;
	const uint64_t *counts; /* The library's. The first is of packets. */
	uint32_t size;
	void *counted; /* What the child has left in those. */
	enum status status;
};

static void
run_in_circles(const struct counting *counting, struct testbed *testbed)
{
	const struct packet_list *capture = &counting->trial->capture;
	const uint64_t deadline = clock_now_ns() + PATIENCE_NS;
	struct rte_mbuf *mbufs[BURST];
	uint8_t actions[BURST];
	size_t next = 0;

	do {
		for (uint32_t count = 0; count < BURST; next = (next + 1) % capture->count) {
			if (trial_runs_frame(&capture->packets[next]))
				mbufs[count++] =
					frames_make(&testbed->frames, &capture->packets[next]);
		}
		xdpb_queue_run(testbed->queue, mbufs, actions, BURST);
		rte_pktmbuf_free_bulk(mbufs, BURST);
	} while (counting->counts[0] < COUNTED_PACKETS && clock_now_ns() < deadline);
}

/* A child_job that writes the counts. */
static enum status
count_branches(const void *arg, FILE *out)
{
	const struct counting *counting = arg;
	const struct testbed_opts opts = {.network = counting->trial->subject->network};
	struct testbed testbed;
	enum status status = testbed_open(&testbed, counting->trial->program, &opts);

	if (status == STATUS_OK) {
		run_in_circles(counting, &testbed);
		fwrite(counting->counts, sizeof(*counting->counts), counting->size, out);
	}
	testbed_close(&testbed);
	return status;
}

/* The library asks until it has enough, and gets the same counts each time. */
static int
feed(void *arg, uint64_t *counts, uint32_t size)
{
	struct counting *counting = arg;
	size_t length;

	if (counting->counted == NULL) {
		counting->counts = counts;
		counting->size = size;
		counting->status = child_run("the counting of branches", count_branches, counting,
		                             &counting->counted, &length);
	}
	if (counting->status != STATUS_OK)
		return -EIO;
	for (uint32_t i = 0; i < size; i++)
		counts[i] += ((const uint64_t *)counting->counted)[i];
	return 0;
}

enum status
tuning_apply(const struct trial *trial, bool *is_tuned)
{
	struct counting counting = {.trial = trial};
	int err = xdpb_program_tune(trial->program, &(struct xdpb_feed){feed, &counting});

	free(counting.counted);
	if (err != 0)
		return counting.status != STATUS_OK ? counting.status
		                                    : FAIL_LIBRARY(STATUS_MACHINE);

	json_t *description = describe_program(trial->program);

	*is_tuned = json_is_true(json_object_get(description, "tuned"));
	json_decref(description);
	return STATUS_OK;
}
