/* SPDX-License-Identifier: BSD-3-Clause */
/* GRO's own time: the same bursts passed to a sink that does nothing, with GRO and without. */
#include <stdio.h>

#include <rte_mbuf.h>
#include <rte_tcp.h>

#include <xdpburst.h>

#include "eal.h"
#include "segment.h"
#include "stopwatch.h"

enum {
	HEADERS_LENGTH = 96
};

static const struct workload {
	const char *name;
	struct segment first;
	int flows;
} workloads[] = {
	{"UDP, 18 bytes, 32 flows", {.udp = true, .payload = 18}, BURST},
	{"UDP, IPv6, 18 bytes, 32 flows", {.udp = true, .ipv6 = true, .payload = 18}, BURST},
	{"UDP, no checksum, 1 flow", {.udp = true, .no_checksum = true, .payload = 18}, 1},
	{"TCP, bare ACKs, 1 flow", {.flags = RTE_TCP_ACK_FLAG, .option = 1}, 1},
	{"UDP, 18 bytes, 1 flow", {.udp = true, .payload = 18}, 1},
	{"UDP, 18 bytes, 4 flows", {.udp = true, .payload = 18}, 4},
	{"TCP, 1448 bytes, 1 flow", {.flags = RTE_TCP_ACK_FLAG, .option = 1, .payload = 1448}, 1},
};

/* A burst that is put back as it was before each use. */
struct source {
	struct xdpb_queue *queue;
	struct rte_mbuf *mbufs[BURST];
	uint8_t headers[BURST][HEADERS_LENGTH];
	uint32_t length;
};

static uint32_t last_batch_size;

static uint32_t
ignore(const struct xdpb_batch *batch, void *arg __rte_unused)
{
	last_batch_size = batch->count;
	return batch->count;
}

static void
pass_burst(void *arg)
{
	struct source *source = arg;

	for (int i = 0; i < BURST; i++) {
		struct rte_mbuf *mbuf = source->mbufs[i];

		rte_pktmbuf_reset(mbuf);
		mbuf->pkt_len = mbuf->data_len = source->length;
		memcpy(rte_pktmbuf_mtod(mbuf, void *), source->headers[i], HEADERS_LENGTH);
	}
	xdpb_queue_process(source->queue, source->mbufs, BURST);
}

static void
fill(struct source *source, const struct workload *workload)
{
	struct segment segment = workload->first;

	for (int i = 0; i < BURST; i++) {
		uint8_t *frame = rte_pktmbuf_mtod(source->mbufs[i], uint8_t *);

		segment.port = i % workload->flows;
		source->length = segment_write(&segment, frame);
		memcpy(source->headers[i], frame, HEADERS_LENGTH);
		if (segment.port == workload->flows - 1)
			segment_advance(&segment);
	}
}

static struct xdpb_queue *
add_queue(struct xdpb_datapath *datapath, struct xdpb_worker *worker, uint32_t flags)
{
	struct xdpb_port_opts opts = {.size = sizeof(opts), .pass = ignore, .flags = flags};
	struct xdpb_port *port = xdpb_datapath_add_sink(datapath, 1 + flags, ignore, NULL, &opts);

	must(port != NULL);

	struct xdpb_queue *queue = xdpb_worker_add_queue(worker, port, 0, NULL);
	must(queue != NULL);
	return queue;
}

int
main(void)
{
	static struct source off;
	static struct source on;
	const struct trial trials[] = {{"off", pass_burst, &off}, {"on", pass_burst, &on}};

	must(eal_start());

	struct rte_mempool *pool = xdpb_pool_create("bench", SOCKET_ID_ANY, NULL);
	must(pool != NULL && rte_pktmbuf_alloc_bulk(pool, off.mbufs, BURST) == 0);

	struct xdpb_datapath *datapath = xdpb_datapath_create(NULL);
	must(datapath != NULL);

	struct xdpb_worker *worker = xdpb_datapath_add_worker(datapath, 0, NULL);
	must(worker != NULL);

	struct xdpb_queue *plain = add_queue(datapath, worker, 0);
	struct xdpb_queue *merging = add_queue(datapath, worker, XDPB_PORT_GRO);
	printf("%-32s %10s %8s %8s %10s\n", "Bursts of 32, ns a packet", "frames out", "GRO off",
	       "GRO on", "GRO's own");
	for (size_t i = 0; i < RTE_DIM(workloads); i++) {
		double times[RTE_DIM(trials)];

		for (int n = 0; n < BURST; n++)
			rte_pktmbuf_reset(off.mbufs[n]);
		fill(&off, &workloads[i]);
		on = off;
		off.queue = plain;
		on.queue = merging;
		time_trials(trials, times, RTE_DIM(trials));
		printf("%-32s %10u %8.2f %8.2f %10.2f\n", workloads[i].name, last_batch_size,
		       times[0], times[1], times[1] - times[0]);
	}
	xdpb_datapath_destroy(datapath);
	return EXIT_SUCCESS;
}
