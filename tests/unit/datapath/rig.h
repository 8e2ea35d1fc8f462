/* SPDX-License-Identifier: BSD-3-Clause */
/* A data path with sinks for ports, and the programs of steer.bpf.c. */
#ifndef XDPB_TEST_RIG_H
#define XDPB_TEST_RIG_H

#include <linux/bpf.h>

#include <rte_mbuf.h>

#include <xdpburst_internal.h>

#include "harness.h"
#include "orders.h"

enum {
	RIG_PORTS = 3, /* with ifindexes from 1; packets arrive on the first */
	RIG_CPUS = 4,
	RIG_RX_QUEUE = 5,
	RIG_MBUFS = 4095,
	FRAME_LENGTH = 64,
};

/* Keeps what a sink is given. */
struct tray {
	uint32_t count;
	uint32_t room;
	uint32_t calls;
	struct xdpb_batch last;
	struct rte_mbuf *mbufs[RIG_MBUFS];
};

struct rig_opts {
	struct xdpb_datapath_opts datapath;
	struct xdpb_port_opts ports[1 + RIG_PORTS]; /* by ifindex */
	bool pass_nowhere;   /* otherwise, with no pass_ifindex, ports pass to rig.passed */
	bool any_mbufs;      /* the queue promises nothing */
	const char *program; /* default: steer; "" for none */
};

struct rig {
	struct rte_mempool *pool;
	struct xdpb_object *object;
	struct xdpb_datapath *datapath;
	struct xdpb_port *ports[1 + RIG_PORTS];
	struct xdpb_worker *workers[RIG_CPUS]; /* by CPU id */
	struct xdpb_queue *queue;              /* the first worker's */
	struct tray sent[1 + RIG_PORTS];       /* the first is for a stand-in */
	struct tray passed;
};

extern struct rig rig;

/* Starts the EAL and runs the tests. The arguments are the path of steer.o, and an engine. */
int rig_main(int argc, char **argv, const struct unit_test *tests, size_t count);

struct xdpb_object *rig_open_object(void);

void rig_start(struct rig_opts opts);

/* Checks that every packet has ended in one counter, and that every mbuf is back in its pool. */
void rig_stop(void);

uint32_t mbufs_in_shared_ring(void);

/* The sink for a struct tray. */
uint32_t tray_take(const struct xdpb_batch *batch, void *arg);
void tray_empty(struct tray *tray);
struct orders *tray_orders(const struct tray *tray, uint32_t index);

/* Whether the tray holds exactly the frames with these serial numbers, in this order. */
#define TRAY_HOLDS(tray, ...) \
	tray_holds(tray, (uint32_t[]){__VA_ARGS__}, RTE_DIM(((uint32_t[]){__VA_ARGS__})))
bool tray_holds(const struct tray *tray, const uint32_t *serials, uint32_t count);

/* Frees what it is given, and may be called by several threads. */
uint32_t sink_free(const struct xdpb_batch *batch, void *arg);

struct rte_mbuf *frame_from(struct rte_mempool *pool, struct orders orders, uint32_t length);
#define FRAME(...) frame_from(rig.pool, (struct orders){__VA_ARGS__}, FRAME_LENGTH)

/* Processes the mbufs as one burst. */
#define PROCESS(...)                                                              \
	do {                                                                      \
		struct rte_mbuf *burst_mbufs[] = {__VA_ARGS__};                   \
		xdpb_queue_process(rig.queue, burst_mbufs, RTE_DIM(burst_mbufs)); \
	} while (0)

/* Processes one burst of frames with the same orders, and serial numbers that count up. */
void process_many(struct xdpb_queue *queue, struct orders orders, uint32_t count);

uint64_t counter(const char *name);
uint64_t counter_of(const struct xdpb_port *port, const struct xdpb_worker *worker,
                    const char *name);

struct xdpb_program *rig_program(const char *name);

/* Sets an entry of a redirect map. `program` may be NULL. */
int rig_set(const char *name, uint32_t key, uint32_t value, const char *program);
int rig_delete(const char *name, uint32_t key);

/* Whether the last call failed with this code, and a message that has this text. */
bool failed_with(int code, const char *text);

#endif
