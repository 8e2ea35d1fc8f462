/* SPDX-License-Identifier: BSD-3-Clause */
/* Feeds a capture from memory to the data path, round and round, and times it. */
#ifndef XDPBURST_APP_BENCH_CYCLE_H
#define XDPBURST_APP_BENCH_CYCLE_H

#include "events.h"
#include "input.h"
#include "subject.h"
#include "testbed.h"

struct cycle {
	struct testbed testbed;
	struct xdpb_object *object;
	struct events events;
	bool has_event_maps;
	/* The capture's packets, and then its start again, so that no burst has to wrap. */
	struct capture_packet *packets;
	size_t count;
	size_t next;
	uint32_t burst;
};

/* Leaves out runts; there must be another packet. Call cycle_close() even on failure. */
enum status cycle_open(struct cycle *cycle, const struct subject *subject,
                       const struct packet_list *list);
void cycle_close(struct cycle *cycle);

/* Runs the next `count` packets, each from its original bytes. Returns the nanoseconds taken. */
uint64_t cycle_run(struct cycle *cycle, uint64_t count);

/* The same without the data path: the mbufs are filled and put straight back. */
uint64_t cycle_feed_only(struct cycle *cycle, uint64_t count);

#endif
