/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies of the packets that got chosen verdicts, for a client.
 *
 * Workers copy into a ring buffer and never wait: what does not fit is counted. The serving thread
 * empties the ring as fast as the client reads.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include <rte_mbuf.h>

#include "common/clock.h"
#include "common/error.h"
#include "control/client.h"
#include "map/events.h"

enum {
	RING_BYTES = 8 << 20,
	BATCH = 16,
};

struct xdpb_capture {
	struct xdpb_watch *watch; /* NULL once stopped, while the ring is emptied */
	struct xdpb_map *ring;
	uint32_t snaplen;
	uint64_t lost;
	uint64_t reported_lost;
};

struct record {
	struct timespec time;
	uint32_t length; /* of the packet, however much of it follows */
	uint32_t ifindex;
	uint32_t queue;
	uint32_t cpu;
	enum xdpb_action action;
	uint8_t data[];
};

const char *const xdpb_capture_actions[] = {
	[XDPB_ABORTED] = "XDP_ABORTED", [XDPB_DROP] = "XDP_DROP",         [XDPB_PASS] = "XDP_PASS",
	[XDPB_TX] = "XDP_TX",           [XDPB_REDIRECT] = "XDP_REDIRECT", NULL,
};

/* Runs on the workers. */
static void
copy_packet(const struct xdpb_trace *trace, void *arg)
{
	const struct xdpb_capture *capture = arg;
	uint32_t length = RTE_MIN(trace->mbuf->pkt_len, capture->snaplen);
	struct record *record =
		xdpb_ringbuf_reserve(capture->ring, offsetof(struct record, data) + length);

	if (record == NULL)
		return;
	clock_gettime(CLOCK_REALTIME, &record->time);
	record->length = trace->mbuf->pkt_len;
	record->ifindex = trace->ifindex;
	record->queue = trace->rx_queue;
	record->cpu = trace->cpu;
	record->action = trace->action;

	const void *bytes = rte_pktmbuf_read(trace->mbuf, 0, length, record->data);
	if (bytes != NULL && bytes != record->data)
		memcpy(record->data, bytes, length);
	xdpb_ringbuf_commit(capture->ring, record, bytes == NULL);
}

static void
write_packet(void *context, uint32_t slot __rte_unused, const void *data, uint32_t size)
{
	struct xdpb_client *client = context;
	struct xdpb_capture *capture = client->capture;
	const struct record *record = data;

	fprintf(client->out,
	        "{\"event\":\"packet\",\"time_ns\":%" PRIu64
	        ",\"ifindex\":%u,\"queue\":%u,\"cpu\":%u,\"action\":\"%s\",\"length\":%u,\"data\":",
	        xdpb_timespec_ns(record->time), record->ifindex, record->queue, record->cpu,
	        xdpb_capture_actions[record->action], record->length);
	xdpb_client_write_hex(client, record->data, size - offsetof(struct record, data));
	if (capture->lost != capture->reported_lost)
		fprintf(client->out, ",\"lost\":%" PRIu64, capture->lost - capture->reported_lost);
	capture->reported_lost = capture->lost;
	fputs("}\n", client->out);
}

void
xdpb_capture_forward(struct xdpb_client *client)
{
	struct xdpb_capture *capture = client->capture;
	int count = BATCH;

	while (count == BATCH && !xdpb_client_is_behind(client) && !ferror(client->out)) {
		uint64_t lost = 0;

		count = xdpb_events_consume(capture->ring, write_packet, client, BATCH, &lost);
		capture->lost += lost;
	}
	if (count == BATCH || capture->watch != NULL)
		return;
	fprintf(client->out, "{\"event\":\"capture_end\",\"lost\":%" PRIu64 "}\n", capture->lost);
	xdpb_capture_free(capture);
	client->capture = NULL;
}

void
xdpb_capture_free(struct xdpb_capture *capture)
{
	if (capture == NULL)
		return;
	xdpb_watch_stop(capture->watch);
	xdpb_map_destroy(capture->ring);
	free(capture);
}

int
xdpb_capture_start(struct xdpb_client *client, const struct xdpb_watch_opts *opts, uint32_t snaplen)
{
	static const struct xdpb_map_def ring = {
		.name = "capture",
		.type = BPF_MAP_TYPE_RINGBUF,
		.max_entries = RING_BYTES,
	};
	struct xdpb_capture *capture = calloc(1, sizeof(*capture));

	if (capture == NULL)
		return xdpb_fail_memory();
	capture->snaplen = snaplen;
	capture->ring = xdpb_map_create(&ring, 1);
	if (capture->ring != NULL)
		capture->watch =
			xdpb_watch_start(client->control->datapath, copy_packet, capture, opts);
	if (capture->watch == NULL) {
		int err = -errno;

		xdpb_capture_free(capture);
		return err;
	}
	client->capture = capture;
	return 0;
}

void
xdpb_capture_stop(struct xdpb_capture *capture)
{
	xdpb_watch_stop(capture->watch);
	capture->watch = NULL;
}
