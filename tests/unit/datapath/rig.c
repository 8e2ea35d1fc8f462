/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <stdlib.h>

#include <rte_mbuf_pool_ops.h>

#include "eal.h"

struct rig rig;
static const char *object_path;
static struct xdpb_object_opts object_opts = {.size = sizeof(object_opts), .cpus = RIG_CPUS};

int
rig_main(int argc, char **argv, const struct unit_test *tests, size_t count)
{
	struct xdpb_pool_opts opts = {.size = sizeof(opts), .mbufs = RIG_MBUFS, .cache_size = 128};

	if (argc != 3 || !eal_start())
		return EXIT_FAILURE;
	object_path = argv[1];
	object_opts.engine = argv[2];

	struct xdpb_object *probe = xdpb_object_open(object_path, &object_opts);
	if (probe == NULL && errno == ENOTSUP)
		return unit_skip(xdpb_last_error());
	xdpb_object_close(probe);
	/* The default ring crawls when more threads use it than there are CPUs. */
	rte_mbuf_set_user_mempool_ops("ring_mt_hts");
	rig.pool = xdpb_pool_create("rig", SOCKET_ID_ANY, &opts);
	return rig.pool != NULL ? unit_run("datapath", tests, count) : EXIT_FAILURE;
}

static void
require_success(bool success)
{
	if (!success)
		fprintf(stderr, "%s\n", xdpb_last_error());
	REQUIRE(success);
}

static void
add_ports(const struct rig_opts *opts)
{
	for (uint32_t i = 1; i <= RIG_PORTS; i++) {
		struct xdpb_port_opts port = opts->ports[i];

		port.size = sizeof(port);
		if (!opts->pass_nowhere && port.pass_ifindex == 0 && port.pass == NULL) {
			port.pass = tray_take;
			port.pass_arg = &rig.passed;
		}
		rig.ports[i] =
			xdpb_datapath_add_sink(rig.datapath, i, tray_take, &rig.sent[i], &port);
		require_success(rig.ports[i] != NULL);
	}
}

struct xdpb_object *
rig_open_object(void)
{
	struct xdpb_object *object = xdpb_object_open(object_path, &object_opts);

	require_success(object != NULL);
	return object;
}

void
rig_start(struct rig_opts opts)
{
	struct xdpb_worker_opts worker = {.size = sizeof(worker), .random_seed = 1};
	struct xdpb_queue_opts queue = {.size = sizeof(queue),
	                                .pool = opts.any_mbufs ? NULL : rig.pool};

	rig = (struct rig){.pool = rig.pool, .passed.room = RIG_MBUFS};
	for (uint32_t i = 0; i <= RIG_PORTS; i++)
		rig.sent[i].room = RIG_MBUFS;
	opts.datapath.size = sizeof(opts.datapath);
	rig.object = rig_open_object();
	rig.datapath = xdpb_datapath_create(&opts.datapath);
	require_success(rig.datapath != NULL);
	add_ports(&opts);
	for (uint32_t cpu = 0; cpu < RTE_MAX(opts.datapath.workers, 1U); cpu++) {
		rig.workers[cpu] = xdpb_datapath_add_worker(rig.datapath, cpu, &worker);
		require_success(rig.workers[cpu] != NULL);
	}
	rig.queue = xdpb_worker_add_queue(rig.workers[0], rig.ports[1], RIG_RX_QUEUE, &queue);
	require_success(rig.queue != NULL);
	if (opts.program == NULL)
		opts.program = "steer";
	if (opts.program[0] != '\0')
		require_success(xdpb_port_attach(rig.ports[1], rig_program(opts.program)) == 0);
}

static uint64_t
sum_of(enum xdpb_counter_kind kind)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < xdpb_counter_count(); i++)
		if (xdpb_counter_at(i)->kind == kind)
			sum += counter(xdpb_counter_at(i)->name);
	return sum;
}

uint32_t
mbufs_in_shared_ring(void)
{
	return rte_mempool_get_ops(rig.pool->ops_index)->get_count(rig.pool);
}

void
rig_stop(void)
{
	uint64_t queued = counter("cpumap_enqueued") - counter("cpumap_dequeued");

	CU_ASSERT_EQUAL(counter("received"), sum_of(XDPB_COUNTER_VERDICT));
	CU_ASSERT_EQUAL(counter("received"),
	                sum_of(XDPB_COUNTER_DELIVERED) + sum_of(XDPB_COUNTER_DROPPED) + queued);
	CU_ASSERT_EQUAL(counter("copies"), counter("copies_sent") + counter("copies_dropped") +
	                                           counter("copies_no_mbuf"));
	xdpb_datapath_destroy(rig.datapath);
	xdpb_object_close(rig.object);
	for (uint32_t i = 0; i <= RIG_PORTS; i++)
		tray_empty(&rig.sent[i]);
	tray_empty(&rig.passed);

	/* The pool's own count stops at its size, and would hide an mbuf that was freed twice. */
	uint32_t cached = rte_mempool_default_cache(rig.pool, rte_lcore_id())->len;
	CU_ASSERT_EQUAL(mbufs_in_shared_ring() + cached, RIG_MBUFS);
}

uint32_t
tray_take(const struct xdpb_batch *batch, void *arg)
{
	struct tray *tray = arg;
	uint32_t count = RTE_MIN(batch->count, tray->room - tray->count);

	memcpy(&tray->mbufs[tray->count], batch->mbufs, count * sizeof(struct rte_mbuf *));
	tray->count += count;
	tray->calls++;
	tray->last = *batch;
	return count;
}

void
tray_empty(struct tray *tray)
{
	rte_pktmbuf_free_bulk(tray->mbufs, tray->count);
	tray->count = 0;
}

struct orders *
tray_orders(const struct tray *tray, uint32_t index)
{
	static struct orders aligned;

	REQUIRE(index < tray->count);
	return memcpy(&aligned, rte_pktmbuf_mtod(tray->mbufs[index], void *), sizeof(aligned));
}

bool
tray_holds(const struct tray *tray, const uint32_t *serials, uint32_t count)
{
	for (uint32_t i = 0; i < RTE_MIN(count, tray->count); i++)
		if (tray_orders(tray, i)->serial != serials[i])
			return false;
	return tray->count == count;
}

uint32_t
sink_free(const struct xdpb_batch *batch, void *arg __rte_unused)
{
	rte_pktmbuf_free_bulk(batch->mbufs, batch->count);
	return batch->count;
}

struct rte_mbuf *
frame_from(struct rte_mempool *pool, struct orders orders, uint32_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	char *bytes = mbuf != NULL ? rte_pktmbuf_append(mbuf, length) : NULL;

	/* Not REQUIRE, which belongs to the main thread. */
	if (bytes == NULL)
		abort();
	memset(bytes, (int)orders.serial, length);
	memcpy(bytes, &orders, RTE_MIN(sizeof(orders), length));
	return mbuf;
}

void
process_many(struct xdpb_queue *queue, struct orders orders, uint32_t count)
{
	struct rte_mbuf *mbufs[4 * XDPB_MAX_BURST];

	for (uint32_t i = 0; i < count; i++, orders.serial++)
		mbufs[i] = frame_from(rig.pool, orders, FRAME_LENGTH);
	xdpb_queue_process(queue, mbufs, count);
}

uint64_t
counter_of(const struct xdpb_port *port, const struct xdpb_worker *worker, const char *name)
{
	uint64_t values[128];
	int index = xdpb_counter_find(name);

	if (index < 0 || index >= (int)RTE_DIM(values))
		abort();
	xdpb_datapath_read_counters(rig.datapath, port, worker, values, RTE_DIM(values));
	return values[index];
}

uint64_t
counter(const char *name)
{
	return counter_of(NULL, NULL, name);
}

struct xdpb_program *
rig_program(const char *name)
{
	struct xdpb_program *program = xdpb_object_find_program(rig.object, name);

	require_success(program != NULL);
	return program;
}

int
rig_set(const char *name, uint32_t key, uint32_t value, const char *program)
{
	struct xdpb_map *map = xdpb_object_find_map(rig.object, name);
	struct xdpb_map_info info = {.size = sizeof(info)};
	uint32_t entry[] = {value, program != NULL ? xdpb_program_id(rig_program(program)) : 0};

	require_success(map != NULL && xdpb_map_get_info(map, &info) == 0);
	return xdpb_map_update(map, &key, sizeof(key), entry, info.value_size, BPF_ANY);
}

int
rig_delete(const char *name, uint32_t key)
{
	return xdpb_map_delete(xdpb_object_find_map(rig.object, name), &key, sizeof(key));
}

bool
failed_with(int code, const char *text)
{
	return errno == code && strstr(xdpb_last_error(), text) != NULL;
}
