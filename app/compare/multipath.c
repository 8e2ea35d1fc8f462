/* SPDX-License-Identifier: BSD-3-Clause */
/* This takes a run of its own, one packet at a time, so that the compared run keeps its bursts. */
#include "multipath.h"

#include <xdpburst_internal.h>

#include "testbed.h"
#include "trial/child.h"

static void
ignore_event(const struct xdpb_event *event __rte_unused, void *arg __rte_unused)
{
}

static enum status
mark_packets(const void *arg, FILE *out)
{
	const struct trial *trial = arg;
	const struct testbed_opts opts = {.network = trial->subject->network};
	struct testbed testbed;
	enum status status = testbed_open(&testbed, trial->program, &opts);
	bool is_hashed;

	xdpb_network_report_hashing(opts.network, &is_hashed);
	for (size_t i = 0; status == STATUS_OK && i < trial->capture.count; i++) {
		is_hashed = false;
		if (trial_runs_frame(&trial->capture.packets[i])) {
			struct rte_mbuf *mbuf =
				frames_make(&testbed.frames, &trial->capture.packets[i]);
			uint8_t action;

			xdpb_queue_run(testbed.queue, &mbuf, &action, 1);
			rte_pktmbuf_free(mbuf);
			xdpb_object_poll_events(trial->subject->object, ignore_event, NULL);
		}
		fwrite(&is_hashed, sizeof(is_hashed), 1, out);
	}
	xdpb_network_report_hashing(opts.network, NULL);
	testbed_close(&testbed);
	return status;
}

enum status
multipath_find(const struct trial *trial, bool **is_hashed)
{
	size_t size;

	*is_hashed = NULL;
	if (trial->subject->network == NULL)
		return STATUS_OK;
	return child_run("the search for multipath routes", mark_packets, trial, (void **)is_hashed,
	                 &size);
}
