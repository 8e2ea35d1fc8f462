/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-up that the examples share: first of DPDK, then of the library. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include <xdpburst.h>

enum {
	PORT = 0,
	IFINDEX = 1, /* what programs call that port */
	BURST = 32,
	DESCRIPTORS = 512,
	PACKETS = 100000, /* each example ends after so many, at full bursts */
};

/* Ends the process unless a call into the library succeeded. */
static inline void
check(bool success)
{
	if (!success)
		rte_exit(EXIT_FAILURE, "%s\n", xdpb_last_error());
}

/* Starts the EAL, and the port with one queue each way. Returns the operands: `least` or more. */
static inline char **
start_dpdk(int argc, char **argv, int least, const char *usage)
{
	struct rte_eth_conf conf = {0};
	int used = rte_eal_init(argc, argv);

	if (used < 0 || argc - used - 1 < least)
		rte_exit(EXIT_FAILURE, "usage: EAL-OPTIONS -- %s\n", usage);

	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"example", 2047, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	if (pool == NULL || rte_eth_dev_configure(PORT, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(PORT, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) != 0 ||
	    rte_eth_tx_queue_setup(PORT, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) != 0 ||
	    rte_eth_dev_start(PORT) != 0)
		rte_exit(EXIT_FAILURE, "cannot start port %d\n", PORT);
	return argv + used + 1;
}

/* One object, on one port, on this thread. */
struct xdp {
	struct xdpb_object *object;
	struct xdpb_datapath *datapath;
	struct xdpb_port *port;
	struct xdpb_worker *worker;
	struct xdpb_queue *queue;
};

/* The port has no program yet. */
static inline struct xdp
start_datapath(const struct xdpb_port_opts *opts)
{
	struct xdp xdp = {.datapath = xdpb_datapath_create(NULL)};

	check(xdp.datapath != NULL);
	xdp.port = xdpb_datapath_add_ethdev(xdp.datapath, IFINDEX, PORT, opts);
	check(xdp.port != NULL);
	xdp.worker = xdpb_datapath_add_worker(xdp.datapath, 0, NULL);
	check(xdp.worker != NULL);
	xdp.queue = xdpb_worker_add_queue(xdp.worker, xdp.port, 0, NULL);
	check(xdp.queue != NULL);
	return xdp;
}

static inline void
attach(const struct xdp *xdp, struct xdpb_object *object)
{
	struct xdpb_program *program = xdpb_object_find_program(object, NULL);

	check(program != NULL && xdpb_port_attach(xdp->port, program) == 0);
}

static inline struct xdp
start_xdp(const char *object_path, const char *maps_path, const struct xdpb_port_opts *opts)
{
	struct xdp xdp = start_datapath(opts);

	xdp.object = xdpb_object_open(object_path, NULL);
	check(xdp.object != NULL);
	if (maps_path != NULL) {
		struct xdpb_mapfile *maps = xdpb_mapfile_open(maps_path);

		check(maps != NULL && xdpb_mapfile_apply(maps, xdp.object) == 0);
		xdpb_mapfile_close(maps);
	}
	attach(&xdp, xdp.object);
	return xdp;
}

static inline void
process_packets(const struct xdp *xdp)
{
	for (unsigned int seen = 0; seen < PACKETS;) {
		struct rte_mbuf *mbufs[BURST];
		uint16_t count = rte_eth_rx_burst(PORT, 0, mbufs, BURST);

		xdpb_queue_process(xdp->queue, mbufs, count);
		xdpb_worker_drain(xdp->worker);
		seen += count;
	}
}

static inline int
stop(struct xdp *xdp)
{
	xdpb_datapath_destroy(xdp->datapath);
	xdpb_object_close(xdp->object);
	return rte_eth_dev_stop(PORT) == 0 && rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
