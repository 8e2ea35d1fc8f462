/* SPDX-License-Identifier: BSD-3-Clause */
/* What the examples with devices share: a thread that polls, one that maintains, and a safe stop.
 */
#ifndef SERVE_H
#define SERVE_H

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>
#include <rte_eal.h>

#include <xdpburst.h>

enum {
	BURST = 32,
	MAX_SOURCES = 64,
};

/* Ends the process unless a call into the library succeeded. */
static inline void
check(bool success)
{
	if (success)
		return;
	fprintf(stderr, "%s\n", xdpb_last_error());
	exit(EXIT_FAILURE);
}

static inline sigset_t
stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

/* Starts the EAL, and returns the operands, of which there must be `count`. */
static inline char **
start_eal(int argc, char **argv, int count, const char *usage)
{
	/* Before the EAL makes its threads, so that only serve() sees them. */
	const sigset_t signals = stop_signals();
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	int used = rte_eal_init(argc, argv);
	if (used < 0 || argc - used - 1 != count) {
		fprintf(stderr, "usage: EAL-OPTIONS -- %s\n", usage);
		exit(EXIT_FAILURE);
	}
	return argv + used + 1;
}

static inline void
print_notice(enum xdpb_notice_level level, const char *text, void *stream)
{
	fprintf(stream, "%s%s\n", level == XDPB_NOTICE_WARNING ? "warning: " : "", text);
}

static inline struct xdpb_devices *
create_devices(void)
{
	struct xdpb_devices_opts opts = {
		.size = sizeof(opts), .on_notice = print_notice, .arg = stderr};
	struct xdpb_devices *devices = xdpb_devices_create(&opts);

	check(devices != NULL);
	return devices;
}

struct poller {
	struct xdpb_worker *worker;
	struct source {
		struct xdpb_device *device;
		uint32_t index;
		struct xdpb_queue *queue;
	} sources[MAX_SOURCES];
	unsigned int source_count;
	bool stopping;
	pthread_t thread;
};

/* Every queue must be polled, and af_xdp may have more than were asked for. */
static inline void
add_queues(struct poller *poller, struct xdpb_device *device)
{
	for (uint32_t index = 0; index < xdpb_device_get_info(device)->rx_queues; index++) {
		struct xdpb_queue *queue = xdpb_device_add_queue(device, poller->worker, index);

		check(queue != NULL && poller->source_count < MAX_SOURCES);
		poller->sources[poller->source_count++] = (struct source){device, index, queue};
	}
}

static inline void *
poll_queues(void *arg)
{
	struct poller *poller = arg;
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];

	while (!__atomic_load_n(&poller->stopping, __ATOMIC_RELAXED)) {
		for (unsigned int i = 0; i < poller->source_count; i++) {
			const struct source *source = &poller->sources[i];
			uint32_t count =
				xdpb_device_receive(source->device, source->index, mbufs, BURST);

			xdpb_queue_process(source->queue, mbufs, count);
		}
		xdpb_worker_drain(poller->worker);
	}
	return NULL;
}

static inline void
join_poller(void *arg)
{
	struct poller *poller = arg;

	__atomic_store_n(&poller->stopping, true, __ATOMIC_RELAXED);
	pthread_join(poller->thread, NULL);
}

/* Returns false if a device is lost first. */
static inline bool
maintain_until_signal(struct xdpb_devices *devices)
{
	const struct timespec period = {.tv_nsec = 10000000};
	const sigset_t signals = stop_signals();

	while (sigtimedwait(&signals, NULL, &period) < 0) {
		if (xdpb_devices_maintain(devices) != 0) {
			fprintf(stderr, "%s\n", xdpb_last_error());
			return false;
		}
	}
	return true;
}

static inline void
print_counters(const struct xdpb_datapath *datapath)
{
	uint64_t values[256];
	const uint32_t count = RTE_MIN(xdpb_counter_count(), (uint32_t)RTE_DIM(values));

	xdpb_datapath_read_counters(datapath, NULL, NULL, values, count);
	for (uint32_t i = 0; i < count; i++)
		if (values[i] != 0)
			printf("%s %" PRIu64 "\n", xdpb_counter_at(i)->name, values[i]);
}

/* Runs the object's program on `device` until SIGINT or SIGTERM. `tap` may be NULL. */
static inline int
serve(struct xdpb_devices *devices, struct xdpb_device *device, struct xdpb_device *tap,
      const char *object_path)
{
	struct xdpb_object *object = xdpb_object_open(object_path, NULL);
	check(object != NULL);
	struct xdpb_program *program = xdpb_object_find_program(object, NULL);
	check(program != NULL);
	struct xdpb_datapath *datapath = xdpb_datapath_create(NULL);
	check(datapath != NULL);
	struct poller poller = {.worker = xdpb_datapath_add_worker(datapath, 0, NULL)};
	check(poller.worker != NULL);

	check(xdpb_devices_prepare(devices, NULL) == 0 &&
	      xdpb_devices_open(devices, datapath) == 0);
	add_queues(&poller, device);
	if (tap != NULL)
		add_queues(&poller, tap);
	check(xdpb_port_attach(xdpb_device_port(device), program) == 0);

	/* Only now is any traffic taken. */
	check(xdpb_devices_start(devices) == 0);
	bool well = pthread_create(&poller.thread, NULL, poll_queues, &poller) == 0;
	if (well) {
		fprintf(stderr, "serving %s\n", xdpb_device_get_info(device)->name);
		well = maintain_until_signal(devices);
		/* This returns soon even if the program spins, and leaves no frame in a ring. */
		xdpb_datapath_stop(datapath, join_poller, &poller);
	}

	print_counters(datapath);
	xdpb_datapath_destroy(datapath);
	printf("mbufs_not_returned %" PRIu64 "\n", xdpb_devices_destroy(devices));
	xdpb_object_close(object);
	return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
