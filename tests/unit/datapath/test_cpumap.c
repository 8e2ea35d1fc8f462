/* SPDX-License-Identifier: BSD-3-Clause */
/* Handing frames from CPU to CPU. */
#include <pthread.h>
#include <sched.h>

#include <rte_cycles.h>

#include "datapath/ring.h"
#include "datapath/state.h"
#include "rig.h"

static const struct rig_opts two_workers = {.datapath.workers = 2};
static const struct orders to_cpu_one = {.first = {0, TO_CPU, 1}, .second = {XDP_PASS}};

static void
test_a_ring_holds_exactly_its_qsize(void)
{
	rig_start(two_workers);
	REQUIRE(rig_set("cpus", 1, 5, NULL) == 0);
	process_many(rig.queue, to_cpu_one, 8);
	CU_ASSERT(xdpb_worker_drain(rig.workers[0]) == 0 && rig.passed.count == 0);
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 5);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, 0, 1, 2, 3, 4) && rig.passed.calls == 1);
	CU_ASSERT(rig.passed.last.ifindex == 1 && rig.passed.last.queue == 1);
	CU_ASSERT(counter("cpumap_full") == 3 && counter("cpumap_enqueue_bulks") == 1);

	/* These are left for the data path to free. */
	process_many(rig.queue, to_cpu_one, 2);
	rig_stop();
}

static void
print_ring(const char *map, uint32_t id, const struct rte_ring *ring, void *text)
{
	sprintf(strchr(text, '\0'), "%s %u: %u/%u; ", map != NULL ? map : "socket", id,
	        xdpb_ring_depth(ring), rte_ring_get_capacity(ring));
}

static void
test_rings_show_their_depth(void)
{
	char text[256] = "";

	rig_start(two_workers);
	REQUIRE(xdpb_port_add_xsk(rig.ports[1], RIG_RX_QUEUE, NULL) != NULL);
	REQUIRE(rig_set("sockets", 0, 1, NULL) == 0);
	REQUIRE(rig_set("cpus", 1, 5, NULL) == 0 && rig_set("cpus", 1, 100, NULL) == 0);
	process_many(rig.queue, to_cpu_one, 8);
	process_many(rig.queue, (struct orders){.first = {0, TO_SOCKET}}, 3);
	xdpb_datapath_for_each_ring(rig.datapath, print_ring, text);
	CU_ASSERT_STRING_EQUAL(text, "cpus 1: 8/100; socket 1: 3/2048; ");
	rig_stop();
}

static void
test_replaced_rings_are_freed(void)
{
	rig_start(two_workers);
	for (int i = 0; i < 10; i++) {
		REQUIRE(rig_set("cpus", 1, 64, NULL) == 0);
		xdpb_worker_drain(rig.workers[1]);
	}
	CU_ASSERT_EQUAL(rig.datapath->cpu_rings.count, 2);
	rig_stop();
}

static void
test_an_entry_needs_a_worker(void)
{
	rig_start(two_workers);
	CU_ASSERT_EQUAL(rig_set("cpus", 2, 64, NULL), -ENODEV);
	CU_ASSERT(failed_with(ENODEV, "map 'cpus': no worker runs as CPU 2"));
	PROCESS(FRAME(.first = {XDP_DROP, TO_CPU, 2}));
	CU_ASSERT_EQUAL(counter("program_dropped"), 1);
	rig_stop();
}

static void
test_a_second_program_passes_drops_or_redirects(void)
{
	rig_start(two_workers);
	REQUIRE(rig_set("cpus", 1, 64, "steer_remote") == 0 && rig_set("cpus", 0, 64, NULL) == 0);
	for (uint8_t verdict = 0; verdict < 6; verdict++)
		PROCESS(FRAME(.first = to_cpu_one.first, .second = {verdict}, .serial = verdict));
	PROCESS(FRAME(.first = to_cpu_one.first, .second = {0, TO_IFINDEX, 2}, .serial = 6),
	        FRAME(.first = to_cpu_one.first, .second = {0, TO_CPU, 0}, .serial = 7));
	CU_ASSERT(xdpb_worker_drain(rig.workers[1]) == 8 && xdpb_worker_drain(rig.workers[0]) == 1);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, XDP_PASS, 7) && TRAY_HOLDS(&rig.sent[2], 6));
	CU_ASSERT(counter("cpumap_dropped") == 1 && counter("cpumap_aborted") == 3);
	CU_ASSERT(counter("no_target") == 1 && counter("xdp_redirect") == 8);
	rig_stop();
}

static void
test_head_metadata_and_port_follow_the_frame(void)
{
	rig_start((struct rig_opts){.datapath.workers = 2, .ports[2].pass_ifindex = 3});
	REQUIRE(rig_set("cpus", 1, 64, "steer_remote") == 0);
	REQUIRE(xdpb_port_attach(rig.ports[2], rig_program("steer")) == 0);
	PROCESS(FRAME(.first = {0, TO_CPU, 1, 200}, .second = {XDP_PASS, .grow = 13}, .meta = 7));
	process_many(xdpb_worker_add_queue(rig.workers[0], rig.ports[2], 0, NULL), to_cpu_one, 1);
	PROCESS(FRAME(.first = {0, TO_CPU, 1, 200}, .second = {XDP_PASS, .grow = 12}, .meta = 8));
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 3);

	struct report report = tray_orders(&rig.passed, 0)->last_run;
	CU_ASSERT(report.cpu == 1 && report.ingress == 1 && report.rx_queue == 0);
	CU_ASSERT(report.meta == 7 && !report.grown);
	report = tray_orders(&rig.passed, 1)->last_run;
	CU_ASSERT(report.meta == 8 && report.grown);
	report = tray_orders(&rig.sent[3], 0)->last_run;
	CU_ASSERT(report.ingress == 2 && report.meta == 0);
	rig_stop();
}

static void
test_an_old_ring_drains_through_its_old_program(void)
{
	struct orders orders = to_cpu_one;

	rig_start(two_workers);
	REQUIRE(rig_set("cpus", 1, 64, "steer_remote") == 0);
	process_many(rig.queue, orders, 2);
	REQUIRE(rig_set("cpus", 1, 64, NULL) == 0);
	orders.serial = 2;
	process_many(rig.queue, orders, 1);
	REQUIRE(rig_delete("cpus", 1) == 0);
	process_many(rig.queue, orders, 1);
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 3);
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 0);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, 0, 1, 2) && counter("program_aborted") == 1);
	CU_ASSERT_EQUAL(tray_orders(&rig.passed, 1)->last_run.runs, 2);
	CU_ASSERT_EQUAL(tray_orders(&rig.passed, 2)->last_run.runs, 1);
	rig_stop();
}

static void
test_a_simulation_drains_as_any_cpu_and_loses_nothing(void)
{
	rig_start((struct rig_opts){.datapath.stand_in = sink_free});
	REQUIRE(rig_set("cpus", 3, 1, "steer_remote") == 0);
	process_many(rig.queue, (struct orders){.first = {0, TO_CPU, 3}, .second = {XDP_PASS}},
	             200);
	CU_ASSERT(rig.passed.count == 200 && tray_orders(&rig.passed, 199)->last_run.cpu == 3);
	PROCESS(FRAME(.first = {XDP_TX}));
	CU_ASSERT_EQUAL(tray_orders(&rig.sent[1], 0)->last_run.cpu, 0);

	process_many(rig.queue, (struct orders){.first = {0, TO_CPU, 3}, .second = {0, TO_CPU, 3}},
	             64);
	CU_ASSERT_EQUAL(counter("cpumap_loop"), 64);
	rig_stop();
}

enum {
	CHANGES = 300,
	MAX_QUEUED = 1024,
};

static bool stopping;

static void *
produce(void *queue)
{
	struct orders orders = to_cpu_one;

	orders.first.verdict = XDP_DROP;
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		if (rte_mempool_in_use_count(rig.pool) < MAX_QUEUED)
			process_many(queue, orders, 32);
		else
			sched_yield();
	}
	return NULL;
}

static void *
consume(void *worker)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED))
		if (xdpb_worker_drain(worker) == 0)
			sched_yield();
	return NULL;
}

static void
test_entries_change_under_traffic_and_nothing_is_lost(void)
{
	pthread_t threads[3];

	rig_start((struct rig_opts){.datapath.workers = 3, .ports[1].pass = sink_free});
	pthread_create(&threads[0], NULL, produce, rig.queue);
	pthread_create(&threads[1], NULL, consume, rig.workers[1]);
	pthread_create(&threads[2], NULL, produce,
	               xdpb_worker_add_queue(rig.workers[2], rig.ports[1], 1, NULL));
	for (int i = 0; i < CHANGES || counter("passed") == 0; i++) {
		const char *program = i % 2 ? "steer_remote" : NULL;
		int status = i % 5 == 4 ? rig_delete("cpus", 1)
		                        : rig_set("cpus", 1, 2 * MAX_QUEUED, program);

		CU_ASSERT_EQUAL(status, 0);
		rte_delay_us_sleep(200);
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		pthread_join(threads[i], NULL);
	while (xdpb_worker_drain(rig.workers[1]) != 0)
		continue;
	CU_ASSERT_EQUAL(counter("passed"), counter("xdp_redirect"));
	rig_stop();
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_a_ring_holds_exactly_its_qsize),
		UNIT_TEST(test_rings_show_their_depth),
		UNIT_TEST(test_replaced_rings_are_freed),
		UNIT_TEST(test_an_entry_needs_a_worker),
		UNIT_TEST(test_a_second_program_passes_drops_or_redirects),
		UNIT_TEST(test_head_metadata_and_port_follow_the_frame),
		UNIT_TEST(test_an_old_ring_drains_through_its_old_program),
		UNIT_TEST(test_a_simulation_drains_as_any_cpu_and_loses_nothing),
		UNIT_TEST(test_entries_change_under_traffic_and_nothing_is_lost),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
