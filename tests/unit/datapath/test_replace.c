/* SPDX-License-Identifier: BSD-3-Clause */
/* Replacing one object with another, and closing the old one. */
#include <pthread.h>

#include <rte_cycles.h>

#include "rig.h"

enum {
	MAX_QUEUED = 1024,
	SWAPS = 100,
};

/* Through the second program on CPU 1, and from there to CPU 0. */
static const struct orders two_hops = {.first = {0, TO_CPU, 1}, .second = {0, TO_CPU, 0}};

static void
attach_with_two_hops(void)
{
	REQUIRE(rig_set("cpus", 1, 2 * MAX_QUEUED, "steer_remote") == 0);
	REQUIRE(rig_set("cpus", 0, 2 * MAX_QUEUED, NULL) == 0);
	REQUIRE(xdpb_port_attach(rig.ports[1], rig_program("steer")) == 0);
}

/* Makes a second copy the rig's object, and returns the first. */
static struct xdpb_object *
open_another(void)
{
	struct xdpb_object *old = rig.object;

	rig.object = rig_open_object();
	return old;
}

static void
test_ports_run_programs_of_different_objects(void)
{
	rig_start((struct rig_opts){0});

	struct xdpb_object *first = open_another();
	struct xdpb_queue *other = xdpb_worker_add_queue(rig.workers[0], rig.ports[2], 0, NULL);
	REQUIRE(xdpb_port_attach(rig.ports[2], rig_program("drop")) == 0);
	process_many(rig.queue, (struct orders){.first = {XDP_TX}}, 3);
	process_many(other, (struct orders){.first = {XDP_TX}}, 2);
	CU_ASSERT(rig.sent[1].count == 3 && counter_of(rig.ports[2], NULL, "program_dropped") == 2);

	CU_ASSERT_EQUAL(xdpb_datapath_release_object(rig.datapath, first), -EBUSY);
	CU_ASSERT(failed_with(EBUSY, "'steer' still runs on ifindex 1"));
	REQUIRE(xdpb_port_attach(rig.ports[1], NULL) == 0);
	CU_ASSERT_EQUAL(xdpb_datapath_release_object(rig.datapath, first), 0);
	CU_ASSERT_EQUAL(xdpb_datapath_release_object(rig.datapath, first), 0);
	xdpb_object_close(first);
	CU_ASSERT(rig_set("ports", 0, 9, NULL) != 0 && failed_with(EINVAL, "ifindex 9"));
	rig_stop();
}

static void
test_an_object_stays_until_its_rings_have_drained(void)
{
	rig_start((struct rig_opts){.datapath.workers = 2});
	attach_with_two_hops();
	process_many(rig.queue, two_hops, 3);

	struct xdpb_object *old = open_another();
	attach_with_two_hops();
	CU_ASSERT(xdpb_datapath_release_object(rig.datapath, old) != 0 &&
	          failed_with(EAGAIN, "queued"));
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 3);

	/* The second ring has no program, and so does not need the object. */
	REQUIRE(xdpb_datapath_release_object(rig.datapath, old) == 0);
	xdpb_object_close(old);
	CU_ASSERT(xdpb_worker_drain(rig.workers[0]) == 3 && TRAY_HOLDS(&rig.passed, 0, 1, 2));
	rig_stop();
}

static void
test_a_released_object_can_be_attached_again(void)
{
	rig_start((struct rig_opts){.datapath.workers = 2});
	attach_with_two_hops();
	REQUIRE(xdpb_port_attach(rig.ports[1], NULL) == 0);
	REQUIRE(xdpb_datapath_release_object(rig.datapath, rig.object) == 0);
	REQUIRE(xdpb_port_attach(rig.ports[1], rig_program("steer")) == 0);
	process_many(rig.queue, two_hops, 1);
	CU_ASSERT(xdpb_worker_drain(rig.workers[1]) == 1 && xdpb_worker_drain(rig.workers[0]) == 1);
	CU_ASSERT_EQUAL(counter("passed"), 1);
	rig_stop();
}

static bool stopping;

static void *
poll_worker(void *worker)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		if (worker == rig.workers[0] && rte_mempool_in_use_count(rig.pool) < MAX_QUEUED)
			process_many(rig.queue, two_hops, 32);
		if (xdpb_worker_drain(worker) == 0)
			rte_delay_us_sleep(1);
	}
	return NULL;
}

static uint32_t
require_both_programs(const struct xdpb_batch *batch, void *arg)
{
	for (uint32_t i = 0; i < batch->count; i++)
		if (rte_pktmbuf_mtod(batch->mbufs[i], struct orders *)->last_run.runs != 2)
			return 0;
	return sink_free(batch, arg);
}

static void
count_trace(const struct xdpb_trace *trace __rte_unused, void *count)
{
	++*(uint64_t *)count;
}

static void
test_objects_are_replaced_under_traffic_and_nothing_is_lost(void)
{
	pthread_t threads[2];
	uint64_t watched = 0;

	rig_start((struct rig_opts){.datapath.workers = 2, .ports[1].pass = require_both_programs});
	attach_with_two_hops();
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		pthread_create(&threads[i], NULL, poll_worker, rig.workers[i]);
	for (int i = 0; i < SWAPS || watched == 0; i++) {
		struct xdpb_watch *watch =
			xdpb_watch_start(rig.datapath, count_trace, &watched, NULL);
		struct xdpb_object *old = open_another();

		attach_with_two_hops();
		while (xdpb_datapath_release_object(rig.datapath, old) == -EAGAIN)
			rte_delay_us_sleep(10);
		xdpb_object_close(old);
		xdpb_watch_stop(watch);
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		pthread_join(threads[i], NULL);
	while (xdpb_worker_drain(rig.workers[1]) + xdpb_worker_drain(rig.workers[0]) != 0)
		continue;
	CU_ASSERT_EQUAL(counter("passed"), counter("received"));
	rig_stop();
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_ports_run_programs_of_different_objects),
		UNIT_TEST(test_an_object_stays_until_its_rings_have_drained),
		UNIT_TEST(test_a_released_object_can_be_attached_again),
		UNIT_TEST(test_objects_are_replaced_under_traffic_and_nothing_is_lost),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
