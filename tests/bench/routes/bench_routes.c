/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The router of bpf_progs with a full table, against the kernel: the program's time less that of an
 * empty one. Also what the table costs to load, and what changes to it cost forwarding.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include <xdpburst_internal.h>

#include "common/clock.h"
#include "dice.h"
#include "eal.h"
#include "internet.h"
#include "kernel.h"
#include "stopwatch.h"

enum {
	ROUNDS = 21,
	PACKETS_A_ROUND = 1 << 16,
	PACKETS_COMPARED = 4096,
	CHANGE_ROUNDS = 61,
	CHANGE_PERIOD_NS = 1000000,
	PACKETS_A_CHANGE_ROUND = 1 << 18,
};

static const uint8_t frames[2][FRAME_SIZE] = {
	{[12] = 0x08, 0x00, 0x45, 0, 0, 50, [22] = 64, IPPROTO_UDP, 0, 0, 10, 9, 9, 9},
	{[12] = 0x86, 0xdd, 0x60, [19] = 10, IPPROTO_UDP, 64, 0x20, 0x01, 0x0d, 0xb8},
};

static struct side {
	const char *name;
	const char *engine;
	uint32_t disabled;
	bool is_empty;
	struct xdpb_queue *queue;
} sides[] = {
	{.name = "empty", .engine = "llvm", .is_empty = true},
	{.name = "llvm", .engine = "llvm"},
	{.name = "llvm, no look-ahead", .engine = "llvm", .disabled = XDPB_DISABLE_LOOKAHEAD},
	{.name = "rte", .engine = "rte"},
	{.name = "rte, no look-ahead", .engine = "rte", .disabled = XDPB_DISABLE_LOOKAHEAD},
};

static struct internet internet;
static struct xdpb_network *network;
static struct rte_mbuf *mbufs[BURST];
static uint32_t next_destination;
static bool is_changing, is_over;
static uint64_t changes;

static int
compare_samples(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double
median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare_samples);
	return samples[count / 2];
}

static double
seconds_since(uint64_t start)
{
	return (double)(xdpb_clock_ns() - start) / (double)XDPB_NS_PER_SECOND;
}

static long
peak_kilobytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void
load_routes(void)
{
	const long before = peak_kilobytes();
	const uint64_t start = xdpb_clock_ns();

	network = network_start();
	for (int family = 0; family < 2; family++)
		for (uint32_t i = 0; i < internet.counts[family]; i++)
			network_change(network, family, &internet.prefixes[family][i], true);
	printf("%d IPv4 and %d IPv6 routes, in random order: %.1f s, %ld MB\n", ROUTES_IPV4,
	       ROUTES_IPV6, seconds_since(start), (peak_kilobytes() - before) / 1024);
}

static uint32_t
refuse(const struct xdpb_batch *batch __rte_unused, void *arg __rte_unused)
{
	return 0;
}

static void
start_side(struct side *side, char *const *paths)
{
	const struct xdpb_object_opts opts = {
		.size = sizeof(opts), .engine = side->engine, .cpus = 1};
	struct xdpb_object *object = xdpb_object_open(paths[side->is_empty], &opts);
	struct xdpb_datapath *datapath = xdpb_datapath_create(NULL);

	must(object != NULL && datapath != NULL);
	xdpb_object_disable(object, side->disabled | XDPB_DISABLE_TUNING);
	xdpb_datapath_set_network(datapath, network);

	struct xdpb_port *port = xdpb_datapath_add_sink(datapath, INGRESS, refuse, NULL, NULL);
	struct xdpb_worker *worker = xdpb_datapath_add_worker(datapath, 0, NULL);
	struct xdpb_program *program =
		xdpb_object_find_program(object, side->is_empty ? "empty" : "router");

	must(port != NULL && worker != NULL && program != NULL &&
	     xdpb_port_attach(port, program) == 0);
	side->queue = xdpb_worker_add_queue(worker, port, 0, NULL);
	must(side->queue != NULL);
}

static uint8_t *
frame_of(uint32_t index)
{
	return rte_pktmbuf_mtod(mbufs[index], uint8_t *);
}

static void
reset_frames(int family)
{
	for (uint32_t i = 0; i < BURST; i++)
		memcpy(frame_of(i), frames[family], FRAME_SIZE);
}

static void
route_burst(const struct side *side, int family, uint8_t *actions)
{
	const struct destination *destinations = &internet.destinations[family][next_destination];

	for (uint32_t i = 0; i < BURST; i++)
		address_frame(frame_of(i), &destinations[i]);
	next_destination = (next_destination + BURST) % DESTINATIONS;
	xdpb_queue_run(side->queue, mbufs, actions, BURST);
}

static void
compare_with_kernel(const struct side *side, int family)
{
	for (uint32_t done = 0; done < PACKETS_COMPARED; done += BURST) {
		const uint32_t first = next_destination;
		uint8_t actions[BURST];

		reset_frames(family);
		route_burst(side, family, actions);
		for (uint32_t i = 0; i < BURST; i++) {
			uint8_t frame[FRAME_SIZE];

			memcpy(frame, frames[family], FRAME_SIZE);
			address_frame(frame, &internet.destinations[family][first + i]);
			if (kernel_route(frame) != XDPB_REDIRECT || actions[i] != XDPB_REDIRECT ||
			    memcmp(frame, frame_of(i), FRAME_SIZE) != 0) {
				fprintf(stderr, "%s differs from the kernel\n", side->name);
				exit(EXIT_FAILURE);
			}
		}
	}
}

static double
time_side(const struct side *side, int family, uint32_t packets)
{
	const uint64_t start = xdpb_clock_ns();
	uint8_t actions[BURST];

	for (uint32_t done = 0; done < packets; done += BURST)
		route_burst(side, family, actions);
	return (double)(xdpb_clock_ns() - start) / packets;
}

/* Each side warms the caches before it is timed, since the one before it has used them. */
static void
race(int family)
{
	double times[RTE_DIM(sides)][ROUNDS];
	double ratios[RTE_DIM(sides)][ROUNDS];

	for (size_t i = 1; i < RTE_DIM(sides); i++)
		compare_with_kernel(&sides[i], family);
	for (int round = 0; round < ROUNDS; round++) {
		const double empty = time_side(&sides[0], family, PACKETS_A_ROUND);
		const double empty_kernel = kernel_time(frames[family], true, PACKETS_A_ROUND);

		kernel_time(frames[family], false, PACKETS_A_ROUND / 2);
		times[0][round] =
			kernel_time(frames[family], false, PACKETS_A_ROUND / 2) - empty_kernel;
		for (size_t i = 1; i < RTE_DIM(sides); i++) {
			time_side(&sides[i], family, PACKETS_A_ROUND / 2);
			times[i][round] = time_side(&sides[i], family, PACKETS_A_ROUND) - empty;
			ratios[i][round] = times[0][round] / times[i][round];
		}
	}
	printf("%s\n  %-22s %7.1f ns\n", family != 0 ? "IPv6" : "IPv4", "kernel",
	       median(times[0], ROUNDS));
	for (size_t i = 1; i < RTE_DIM(sides); i++)
		printf("  %-22s %7.1f ns %6.2fx\n", sides[i].name, median(times[i], ROUNDS),
		       median(ratios[i], ROUNDS));
}

/* Withdraws random routes and announces them again. It sleeps while there are to be no changes. */
static void *
change_routes(void *cpus)
{
	struct dice dice = {2};
	const struct prefix *prefix = NULL;

	sched_setaffinity(0, sizeof(cpu_set_t), cpus);
	for (uint64_t due = xdpb_clock_ns(); !__atomic_load_n(&is_over, __ATOMIC_RELAXED);) {
		due += CHANGE_PERIOD_NS;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
		                &(struct timespec){(time_t)(due / XDPB_NS_PER_SECOND),
		                                   (long)(due % XDPB_NS_PER_SECOND)},
		                NULL);
		if (!__atomic_load_n(&is_changing, __ATOMIC_RELAXED))
			continue;
		if (changes % 2 == 0)
			prefix = &internet.prefixes[0][roll(&dice, ROUTES_IPV4)];
		network_change(network, false, prefix, changes++ % 2 != 0);
	}
	return NULL;
}

static void
measure_changes(cpu_set_t *cpus)
{
	double ratios[CHANGE_ROUNDS];
	double nanoseconds = 0;
	pthread_t thread;

	if (CPU_COUNT(cpus) > 1)
		CPU_CLR(sched_getcpu(), cpus);
	must(pthread_create(&thread, NULL, change_routes, cpus) == 0);
	reset_frames(0);
	for (int round = 0; round < CHANGE_ROUNDS; round++) {
		const double quiet = time_side(&sides[1], 0, PACKETS_A_CHANGE_ROUND);

		__atomic_store_n(&is_changing, true, __ATOMIC_RELAXED);

		const double busy = time_side(&sides[1], 0, PACKETS_A_CHANGE_ROUND);
		__atomic_store_n(&is_changing, false, __ATOMIC_RELAXED);
		ratios[round] = busy / quiet;
		nanoseconds += busy * PACKETS_A_CHANGE_ROUND;
	}
	__atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	printf("%.0f route changes a second cost IPv4 on llvm %.1f%%\n",
	       (double)changes * (double)XDPB_NS_PER_SECOND / nanoseconds,
	       100 * (median(ratios, CHANGE_ROUNDS) - 1));
}

int
main(int argc, char **argv)
{
	cpu_set_t cpus;

	must(argc == 3 && sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && eal_start());

	const char *obstacle = kernel_enter();
	if (obstacle != NULL) {
		printf("skipped: %s\n", obstacle);
		return 77;
	}
	internet_invent(&internet);
	kernel_start(&internet, argv + 1);
	load_routes();

	const uint64_t start = xdpb_clock_ns();
	kernel_load_routes(&internet);
	printf("The same in the kernel: %.1f s\n", seconds_since(start));

	struct rte_mempool *pool = xdpb_pool_create("routes", SOCKET_ID_ANY, NULL);
	must(pool != NULL && rte_pktmbuf_alloc_bulk(pool, mbufs, BURST) == 0);
	for (uint32_t i = 0; i < BURST; i++)
		rte_pktmbuf_append(mbufs[i], FRAME_SIZE);
	for (size_t i = 0; i < RTE_DIM(sides); i++)
		start_side(&sides[i], argv + 1);
	race(0);
	race(1);
	measure_changes(&cpus);
	return EXIT_SUCCESS;
}
