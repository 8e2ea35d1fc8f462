/* SPDX-License-Identifier: BSD-3-Clause */
#include "cycle.h"

#include <stdlib.h>

#include <linux/bpf.h>

#include "clock.h"

static bool
has_event_maps(struct xdpb_object *object)
{
	struct xdpb_map_info info = {.size = sizeof(info)};
	struct xdpb_map *map = NULL;

	while ((map = xdpb_object_next_map(object, map)) != NULL) {
		if (xdpb_map_get_info(map, &info) == 0 &&
		    (info.type == BPF_MAP_TYPE_RINGBUF ||
		     info.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY))
			return true;
	}
	return false;
}

enum status
cycle_open(struct cycle *cycle, const struct subject *subject, const struct packet_list *list)
{
	struct testbed_opts opts = {
		.network = subject->network,
		.gro = subject->options->gro,
		.real_clock = true,
		.only_linear = true,
	};

	*cycle = (struct cycle){
		.object = subject->object,
		.events.count_only = true,
		.has_event_maps = has_event_maps(subject->object),
		.packets = must(calloc(list->count + XDPB_MAX_BURST, sizeof(*cycle->packets))),
		.burst = subject->options->burst,
	};
	for (size_t i = 0; i < list->count; i++) {
		if (!frame_is_runt(&list->packets[i]))
			cycle->packets[cycle->count++] = list->packets[i];
		opts.only_linear &= list->packets[i].length <= FRAME_MAX_LINEAR;
	}
	for (size_t i = 0; i < XDPB_MAX_BURST; i++)
		cycle->packets[cycle->count + i] = cycle->packets[i];
	return testbed_open(&cycle->testbed, subject->program, &opts);
}

void
cycle_close(struct cycle *cycle)
{
	testbed_close(&cycle->testbed);
	free(cycle->packets);
	cycle->packets = NULL;
}

static void
put_back(struct testbed *testbed, struct rte_mbuf **mbufs, uint32_t count)
{
	if (testbed->opts.only_linear)
		rte_mempool_put_bulk(testbed->frames.heads, (void **)mbufs, count);
	else
		rte_pktmbuf_free_bulk(mbufs, count);
}

static __rte_always_inline uint64_t
time_bursts(struct cycle *cycle, uint64_t count, bool with_datapath)
{
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	uint64_t start = clock_now_ns();

	while (count > 0) {
		uint32_t length = RTE_MIN(count, (uint64_t)cycle->burst);

		frames_make_burst(&cycle->testbed.frames, cycle->packets + cycle->next, mbufs,
		                  length);
		if (with_datapath)
			xdpb_queue_process(cycle->testbed.queue, mbufs, length);
		else
			put_back(&cycle->testbed, mbufs, length);
		/* A program that found its ring full would be timed on its failure path. */
		if (with_datapath && cycle->has_event_maps)
			events_poll(&cycle->events, cycle->object);

		count -= length;
		cycle->next += length;
		if (cycle->next >= cycle->count)
			cycle->next %= cycle->count;
	}
	return clock_now_ns() - start;
}

uint64_t
cycle_run(struct cycle *cycle, uint64_t count)
{
	uint64_t nanoseconds = time_bursts(cycle, count, true);

	events_poll(&cycle->events, cycle->object);
	return nanoseconds;
}

uint64_t
cycle_feed_only(struct cycle *cycle, uint64_t count)
{
	size_t next = cycle->next;
	uint64_t nanoseconds = time_bursts(cycle, count, false);

	cycle->next = next;
	return nanoseconds;
}
