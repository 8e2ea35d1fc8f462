/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying a data path, its workers and their queues. */
#include <stdlib.h>
#include <string.h>

#include <rte_random.h>

#include <xdpburst/network.h>

#include "common/error.h"
#include "common/sized.h"
#include "datapath/cpumap.h"
#include "datapath/gro.h"
#include "datapath/stage.h"
#include "datapath/xsk.h"

static int
read_opts(struct xdpb_datapath_opts *opts, const struct xdpb_datapath_opts *theirs)
{
	if (xdpb_sized_read(opts, sizeof(*opts), theirs) != 0)
		return -EINVAL;
	opts->workers = RTE_MAX(opts->workers, 1U);
	if (opts->workers > XDPB_RCU_MAX_READERS)
		return xdpb_fail(EINVAL, "a data path has at most %d workers, not %u",
		                 XDPB_RCU_MAX_READERS, opts->workers);
	if (opts->workers > 1 && opts->stand_in != NULL)
		return xdpb_fail(EINVAL, "a data path with a stand-in has one worker, not %u",
		                 opts->workers);
	if (opts->clock_field > UINT16_MAX)
		return xdpb_fail(EINVAL, "%u is not the offset of an mbuf field",
		                 opts->clock_field);
	return 0;
}

static int
create_timer_queues(struct xdpb_datapath *datapath)
{
	const uint32_t count = datapath->opts.workers;

	datapath->timer_queues = xdpb_alloc_lines(count * sizeof(*datapath->timer_queues));
	for (uint32_t i = 0; datapath->timer_queues != NULL && i < count; i++)
		xdpb_timer_queue_init(&datapath->timer_queues[i]);
	return datapath->timer_queues != NULL ? 0 : -ENOMEM;
}

struct xdpb_datapath *
xdpb_datapath_create(const struct xdpb_datapath_opts *theirs)
{
	struct xdpb_datapath_opts opts;

	if (read_opts(&opts, theirs) != 0)
		return NULL;

	struct xdpb_datapath *datapath =
		xdpb_alloc_lines(sizeof(*datapath) + opts.workers * sizeof(struct xdpb_worker *));
	if (datapath == NULL)
		return NULL;
	datapath->opts = opts;
	datapath->services.device_mtu = xdpb_port_mtu;
	datapath->services.context = datapath;
	if (opts.cookie_secret != NULL)
		datapath->services.secret =
			memcpy(&datapath->secret, opts.cookie_secret, XDPB_COOKIE_SECRET_SIZE);
	pthread_mutex_init(&datapath->lock, NULL);
	pthread_mutex_init(&datapath->rings_lock, NULL);
	if (create_timer_queues(datapath) != 0 ||
	    (opts.stand_in != NULL && xdpb_port_add_stand_in(datapath) != 0)) {
		xdpb_datapath_destroy(datapath);
		return NULL;
	}
	return datapath;
}

static void
destroy_worker(struct xdpb_worker *worker)
{
	while (worker->queues != NULL) {
		struct xdpb_queue *queue = worker->queues;

		worker->queues = queue->next;
		free(queue);
	}
	xdpb_rcu_unregister(&worker->reader);
	xdpb_run_destroy(worker->run);
	xdpb_run_destroy(worker->egress_run);
	xdpb_run_destroy(worker->timer_run);
	free(worker->stages);
	free(worker->gro);
	free(worker);
}

void
xdpb_datapath_destroy(struct xdpb_datapath *datapath)
{
	if (datapath == NULL)
		return;
	while (datapath->watches != NULL)
		xdpb_watch_stop(datapath->watches);
	xdpb_datapath_detach_all(datapath);
	xdpb_cpu_rings_destroy(datapath);
	for (uint32_t i = 0; datapath->timer_queues != NULL && i < datapath->opts.workers; i++)
		xdpb_timer_queue_release(&datapath->timer_queues[i]);
	free(datapath->timer_queues);
	for (uint32_t i = 0; i < datapath->worker_count; i++)
		destroy_worker(datapath->workers[i]);
	for (uint32_t i = 0; i < datapath->sockets.count; i++)
		xdpb_xsk_destroy(datapath->sockets.items[i]);
	for (uint32_t slot = 0; slot <= datapath->port_count; slot++)
		free(datapath->ports[slot]);
	free(datapath->sockets.items);
	xdpb_network_put(datapath->services.network);
	pthread_mutex_destroy(&datapath->lock);
	pthread_mutex_destroy(&datapath->rings_lock);
	free(datapath);
}

void
xdpb_datapath_set_network(struct xdpb_datapath *datapath, struct xdpb_network *network)
{
	pthread_mutex_lock(&datapath->lock);

	struct xdpb_network *old = __atomic_exchange_n(
		&datapath->services.network, network != NULL ? xdpb_network_get(network) : NULL,
		__ATOMIC_ACQ_REL);

	pthread_mutex_unlock(&datapath->lock);
	if (old != NULL)
		xdpb_rcu_synchronize();
	xdpb_network_put(old);
}

struct xdpb_network *
xdpb_datapath_get_network(struct xdpb_datapath *datapath)
{
	pthread_mutex_lock(&datapath->lock);

	struct xdpb_network *network = datapath->services.network;
	if (network != NULL)
		xdpb_network_get(network);
	pthread_mutex_unlock(&datapath->lock);
	return network;
}

static struct xdpb_run *
create_run(const struct xdpb_worker *worker, uint64_t seed)
{
	struct xdpb_run *run = xdpb_run_create(worker->cpu, seed);

	if (run == NULL)
		return NULL;
	run->services = &worker->datapath->services;
	run->timers = worker->timers;
	if (worker->datapath->opts.clock_field != 0)
		run->packet_times = worker->times;
	return run;
}

static int
equip_worker(struct xdpb_worker *worker, uint64_t seed)
{
	worker->run = create_run(worker, seed);
	worker->egress_run = create_run(worker, ~seed);
	worker->timer_run = create_run(worker, seed + 1);
	worker->stages = xdpb_alloc_lines(sizeof(*worker->stages));
	worker->gro = xdpb_alloc_lines(sizeof(*worker->gro));
	if (worker->run == NULL || worker->egress_run == NULL || worker->timer_run == NULL ||
	    worker->stages == NULL || worker->gro == NULL)
		return xdpb_fail_memory();
	worker->simd = xdpb_simd_choose();
	worker->gro->simd = worker->simd;
	return xdpb_rcu_register(&worker->reader);
}

/* Under the data path's lock. */
static int
publish_worker(struct xdpb_datapath *datapath, struct xdpb_worker *worker)
{
	if (xdpb_worker_find(datapath, worker->cpu) != NULL)
		return xdpb_fail(EEXIST, "two workers run as CPU %u", worker->cpu);
	if (datapath->worker_count == datapath->opts.workers)
		return xdpb_fail(E2BIG, "the data path was created for %u workers",
		                 datapath->opts.workers);
	if (xdpb_check_cpu_id(datapath, worker->cpu) != 0)
		return -EINVAL;
	worker->number = datapath->worker_count;
	datapath->workers[worker->number] = worker;
	__atomic_store_n(&datapath->worker_count, worker->number + 1, __ATOMIC_RELEASE);
	return 0;
}

struct xdpb_worker *
xdpb_datapath_add_worker(struct xdpb_datapath *datapath, uint32_t cpu,
                         const struct xdpb_worker_opts *theirs)
{
	struct xdpb_worker_opts opts;

	if (xdpb_sized_read(&opts, sizeof(opts), theirs) != 0)
		return NULL;

	struct xdpb_worker *worker = xdpb_alloc_lines(sizeof(*worker));
	if (worker == NULL)
		return NULL;
	worker->datapath = datapath;
	worker->cpu = cpu;
	pthread_mutex_lock(&datapath->lock);
	worker->timers = &datapath->timer_queues[datapath->worker_count];
	int err = equip_worker(worker, opts.random_seed != 0 ? opts.random_seed : rte_rand());
	if (err == 0)
		err = publish_worker(datapath, worker);
	pthread_mutex_unlock(&datapath->lock);
	if (err != 0) {
		destroy_worker(worker);
		return NULL;
	}
	return worker;
}

struct xdpb_queue *
xdpb_worker_add_queue(struct xdpb_worker *worker, struct xdpb_port *port, uint32_t index,
                      const struct xdpb_queue_opts *theirs)
{
	struct xdpb_queue_opts opts;

	if (xdpb_sized_read(&opts, sizeof(opts), theirs) != 0)
		return NULL;
	if (port->datapath != worker->datapath) {
		xdpb_set_error(EINVAL, "ifindex %u belongs to another data path", port->ifindex);
		return NULL;
	}

	struct xdpb_queue *queue = xdpb_alloc_lines(sizeof(*queue));
	if (queue == NULL)
		return NULL;
	queue->burst = (struct xdpb_burst){
		.worker = worker,
		.port = port,
		.counts = &worker->counts[port->slot],
		.pool = opts.pool,
		.rx_queue = index,
		.cpu = worker->cpu,
	};
	queue->plain_count = worker->datapath->opts.clock_field != 0 ? 0 : XDPB_MAX_BURST;
	queue->next = worker->queues;
	worker->queues = queue;
	xdpb_run_find_timestamps(worker->run);
	return queue;
}
