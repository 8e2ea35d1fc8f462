/* SPDX-License-Identifier: BSD-3-Clause */
/* What it costs to drop: recycling alone, the whole path of XDP_DROP, and drops after redirects. */
#include <linux/bpf.h>
#include <stdio.h>

#include <xdpburst.h>

#include "datapath/recycle.h"
#include "eal.h"
#include "stopwatch.h"

enum {
	FRAME_LENGTH = 64,
	EGRESS_IFINDEX = 100,
	CPU = 1, /* the one that the program to_cpu_one names */
};

static struct rte_mempool *pool;
static struct xdpb_datapath *datapath;
static struct xdpb_worker *worker;
static struct xdpb_counts counts;

/* What a driver does for each burst, without the device. */
static __rte_noinline void
refill(struct rte_mbuf **mbufs)
{
	must(rte_pktmbuf_alloc_bulk(pool, mbufs, BURST) == 0);
	for (int i = 0; i < BURST; i++) {
		mbufs[i]->pkt_len = FRAME_LENGTH;
		mbufs[i]->data_len = FRAME_LENGTH;
	}
}

/* A driver does not know the count when it is compiled, and neither may the code under test. */
static volatile uint32_t received = BURST;

static void
put_bare(void *arg __rte_unused)
{
	struct rte_mbuf *mbufs[BURST];

	refill(mbufs);
	rte_mempool_put_bulk(pool, (void **)mbufs, received);
}

static void
free_bulk(void *arg __rte_unused)
{
	struct rte_mbuf *mbufs[BURST];

	refill(mbufs);
	rte_pktmbuf_free_bulk(mbufs, received);
}

static void
recycle(void *promised_pool)
{
	struct rte_mbuf *mbufs[BURST];

	refill(mbufs);
	xdpb_recycle(&counts, promised_pool, mbufs, received);
}

static void
process(void *queue)
{
	struct rte_mbuf *mbufs[BURST];

	refill(mbufs);
	xdpb_queue_process(queue, mbufs, received);
}

static void
process_and_drain(void *queue)
{
	process(queue);
	xdpb_worker_drain(worker);
}

static uint32_t
refuse(const struct xdpb_batch *batch __rte_unused, void *arg __rte_unused)
{
	return 0;
}

static struct xdpb_port *
add_port(uint32_t ifindex)
{
	struct xdpb_port_opts opts = {.size = sizeof(opts), .mtu = 1500};
	struct xdpb_port *port = xdpb_datapath_add_sink(datapath, ifindex, refuse, NULL, &opts);

	must(port != NULL);
	return port;
}

static struct xdpb_queue *
add_queue(struct xdpb_program *program, struct rte_mempool *promised)
{
	static uint32_t ports;
	struct xdpb_queue_opts opts = {.size = sizeof(opts), .pool = promised};
	struct xdpb_port *port = add_port(++ports);
	struct xdpb_queue *queue = xdpb_worker_add_queue(worker, port, 0, &opts);

	must(program != NULL && queue != NULL && xdpb_port_attach(port, program) == 0);
	return queue;
}

static void
fill_devmap(struct xdpb_object *object)
{
	struct xdpb_program *program = xdpb_object_find_program(object, "drop_egress");
	struct xdpb_map *map = xdpb_object_find_map(object, "ports");
	uint32_t key = 0;

	must(program != NULL && map != NULL);

	struct bpf_devmap_val entry = {.ifindex = EGRESS_IFINDEX,
	                               .bpf_prog.id = xdpb_program_id(program)};
	must(xdpb_map_update(map, &key, sizeof(key), &entry, sizeof(entry), BPF_ANY) == 0);
}

static void
fill_cpumap(struct xdpb_object *object)
{
	struct xdpb_map *map = xdpb_object_find_map(object, "cpus");
	struct bpf_cpumap_val entry = {.qsize = 2048};
	uint32_t key = CPU;

	must(map != NULL &&
	     xdpb_map_update(map, &key, sizeof(key), &entry, sizeof(entry), BPF_ANY) == 0);
}

static void
report_egress(const struct xdpb_port *egress)
{
	uint64_t values[XDPB_COUNTS];

	xdpb_datapath_read_counters(datapath, egress, NULL, values, XDPB_COUNTS);
	printf("devmap: average bulk %.1f, %.1f%% recycled through the cache\n",
	       (double)values[XDPB_COUNT_DEVMAP_FRAMES] / (double)values[XDPB_COUNT_DEVMAP_BULKS],
	       100 * (double)values[XDPB_COUNT_RECYCLED_CACHED] /
	               (double)values[XDPB_COUNT_EGRESS_DROPPED]);
}

static void
measure(struct xdpb_object *object)
{
	struct xdpb_program *drop = xdpb_object_find_program(object, "drop");
	struct xdpb_program *redirect = xdpb_object_find_program(object, "to_first_port");
	struct xdpb_program *to_cpu = xdpb_object_find_program(object, "to_cpu_one");
	struct trial trials[] = {
		{"rte_mempool_put_bulk", put_bare, NULL},
		{"rte_pktmbuf_free_bulk", free_bulk, NULL},
		{"recycling, known queue", recycle, pool},
		{"recycling, any mbufs", recycle, NULL},
		{"XDP_DROP, known queue", process, add_queue(drop, pool)},
		{"XDP_DROP, any mbufs", process, add_queue(drop, NULL)},
		{"devmap, egress program drops", process, add_queue(redirect, pool)},
		{"cpumap to itself, then dropped", process_and_drain, add_queue(to_cpu, pool)},
	};
	double times[RTE_DIM(trials)];

	time_trials(trials, times, RTE_DIM(trials));
	printf("%-32s %11s %7s\n", "Refill of 32, then", "ns a packet", "ratio");
	for (size_t i = 0; i < RTE_DIM(trials); i++)
		printf("%-32s %11.2f %7.3f\n", trials[i].name, times[i], times[i] / times[0]);
}

static void
measure_engine(const char *path, const char *engine)
{
	struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = engine, .cpus = CPU + 1};
	struct xdpb_object *object = xdpb_object_open(path, &opts);

	if (object == NULL && errno == ENOTSUP) {
		printf("\nskipped: %s\n", xdpb_last_error());
		return;
	}
	datapath = xdpb_datapath_create(NULL);
	must(object != NULL && datapath != NULL);

	worker = xdpb_datapath_add_worker(datapath, CPU, NULL);
	must(worker != NULL);

	struct xdpb_port *egress = add_port(EGRESS_IFINDEX);
	printf("\nengine %s\n", engine);
	fill_devmap(object);
	fill_cpumap(object);
	measure(object);
	report_egress(egress);
	xdpb_datapath_destroy(datapath);
	xdpb_object_close(object);
}

int
main(int argc, char **argv)
{
	must(argc == 2 && eal_start());
	pool = xdpb_pool_create("bench", SOCKET_ID_ANY, NULL);
	must(pool != NULL);
	measure_engine(argv[1], "rte");
	measure_engine(argv[1], "llvm");
	return rte_mempool_full(pool) ? EXIT_SUCCESS : EXIT_FAILURE;
}
