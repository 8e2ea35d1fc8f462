/* SPDX-License-Identifier: BSD-3-Clause */
/* The workers' queues and threads. */
#include <string.h>

#include <rte_launch.h>

#include "message.h"
#include "worker_loop.h"

/* Asking an empty TAP device is a system call, which would slow a NIC's queue beside it. */
#define TAP_REST_POLLS 32

/* Every queue has one, since a client may load an object with an XSKMAP at any time. */
static enum status
add_socket(struct source *source, const struct port *port, bool is_wanted)
{
	const struct xdpb_xsk_opts opts = {.size = sizeof(opts), .frames = XSK_RING_FRAMES};

	source->socket = xdpb_port_add_xsk(port->handle, source->index, &opts);
	if (source->socket == NULL)
		return FAIL_LIBRARY(STATUS_MACHINE);
	if (is_wanted)
		message_notice("%s queue %u has socket %u for XSKMAP entries", port->name,
		               source->index, xdpb_xsk_id(source->socket));
	return STATUS_OK;
}

static enum status
add_source(struct worker *worker, struct port *port, uint32_t index)
{
	const struct forwarder *forwarder = worker->forwarder;
	struct source *source = &worker->sources[worker->source_count++];

	*source = (struct source){
		.queue = xdpb_device_add_queue(port->device, worker->handle, index),
		.device = port->device,
		.index = index,
		.rest_length = port->is_tap && port->next->info->is_ethdev ? TAP_REST_POLLS : 0,
		.swap_macs = forwarder->config.mode == MODE_MACSWAP && !port->is_tap,
	};
	if (source->queue == NULL)
		return FAIL_LIBRARY(STATUS_MACHINE);
	return port->is_tap ? STATUS_OK : add_socket(source, port, forwarder->has_xskmap);
}

enum status
workers_connect(struct forwarder *forwarder)
{
	enum status status = STATUS_OK;
	unsigned int turn = 0;
	size_t queues = 0;

	FOR_EACH_PORT(port, forwarder)
		queues += port->info->rx_queues;

	const size_t share = queues / forwarder->config.cores + 1;
	const size_t bytes = RTE_CACHE_LINE_ROUNDUP(share * sizeof(struct source));
	for (unsigned int i = 0; i < forwarder->worker_count; i++) {
		struct worker *worker = &forwarder->workers[i];

		worker->sources = must(aligned_alloc(RTE_CACHE_LINE_SIZE, bytes));
		worker->handle = xdpb_datapath_add_worker(forwarder->datapath, worker->cpu, NULL);
		if (worker->handle == NULL)
			return FAIL_LIBRARY(STATUS_MACHINE);
	}
	FOR_EACH_PORT(port, forwarder)
		for (uint32_t index = 0; status == STATUS_OK && index < port->info->rx_queues;
		     index++)
			status = add_source(&forwarder->workers[turn++ % forwarder->config.cores],
			                    port, index);
	return status;
}

/* Repeats, where ThreadSanitizer sees it, the order that rte_eal_wait_lcore() gives. */
static unsigned int lcore_returns;

static int
run_on_lcore(void *worker)
{
	worker_run(worker);
	__atomic_fetch_add(&lcore_returns, 1, __ATOMIC_SEQ_CST);
	return 0;
}

/* The thread has the main thread's CPUs. An lcore id only adds a mempool cache, so may fail. */
static void *
run_on_thread(void *worker)
{
	rte_thread_register();
	worker_run(worker);
	rte_thread_unregister();
	return NULL;
}

static int
start_worker(struct worker *worker)
{
	bool on_lcore =
		worker->forwarder->config.eal_argv != NULL && worker->cpu != rte_get_main_lcore();
	int err = on_lcore ? -rte_eal_remote_launch(run_on_lcore, worker, worker->cpu)
	                   : pthread_create(&worker->thread, NULL, run_on_thread, worker);

	if (err == 0)
		worker->state = on_lcore ? WORKER_ON_LCORE : WORKER_ON_THREAD;
	return err;
}

enum status
workers_start(struct forwarder *forwarder)
{
	__atomic_store_n(&forwarder->stopping, false, __ATOMIC_SEQ_CST);
	for (unsigned int i = 0; i < forwarder->worker_count; i++) {
		int err = start_worker(&forwarder->workers[i]);

		if (err != 0) {
			workers_stop(forwarder);
			return FAIL(STATUS_MACHINE, "cannot start the worker for CPU %u: %s",
			            forwarder->workers[i].cpu, strerror(err));
		}
	}
	forwarder->forwarding = true;
	return STATUS_OK;
}

void
workers_announce(const struct forwarder *forwarder)
{
	message_notice("forwarding on %u worker%s; stop with %s", forwarder->worker_count,
	               plural(forwarder->worker_count),
	               forwarder->config.interactive ? "'stop'" : "Ctrl-C");
}

static void
join_workers(void *arg)
{
	struct forwarder *forwarder = arg;

	__atomic_store_n(&forwarder->stopping, true, __ATOMIC_SEQ_CST);
	for (unsigned int i = 0; i < forwarder->worker_count; i++) {
		struct worker *worker = &forwarder->workers[i];

		if (worker->state == WORKER_ON_LCORE)
			rte_eal_wait_lcore(worker->cpu);
		else if (worker->state == WORKER_ON_THREAD)
			pthread_join(worker->thread, NULL);
		worker->state = WORKER_STOPPED;
	}
	(void)__atomic_load_n(&lcore_returns, __ATOMIC_SEQ_CST);
}

void
workers_stop(struct forwarder *forwarder)
{
	forwarder->forwarding = false;
	xdpb_datapath_stop(forwarder->datapath, join_workers, forwarder);
	for (unsigned int i = 0; i < forwarder->worker_count; i++)
		while (worker_read_sockets(&forwarder->workers[i]) != 0)
			continue;
}

void
workers_free(struct forwarder *forwarder)
{
	for (unsigned int i = 0; i < forwarder->worker_count; i++)
		free(forwarder->workers[i].sources);
	forwarder->worker_count = 0;
}
