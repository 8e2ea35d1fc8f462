/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports, their queues and programs, and where XDP_PASS goes. */
#include <pthread.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "datapath/state.h"
#include "rig.h"

static const struct orders to_pass = {.first = {XDP_PASS}};

static void
test_without_a_program_everything_is_forwarded(void)
{
	rig_start((struct rig_opts){.ports[1].pass_ifindex = 2, .program = ""});
	PROCESS(FRAME(.first = {XDP_DROP}, .serial = 1), FRAME(.serial = 2));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 2) && rig.sent[2].last.action == XDPB_PASS);
	CU_ASSERT(counter_of(rig.ports[1], NULL, "received") == 2);
	CU_ASSERT(counter_of(rig.ports[1], NULL, "forwarded") == 0);
	CU_ASSERT(counter_of(rig.ports[2], NULL, "forwarded") == 2);
	rig_stop();
}

static void
test_each_failure_to_pass_has_its_counter(void)
{
	rig_start((struct rig_opts){.pass_nowhere = true});
	process_many(rig.queue, to_pass, 3);
	CU_ASSERT_EQUAL(counter("pass_nowhere"), 3);
	rig_stop();

	rig_start((struct rig_opts){.ports[1].pass_ifindex = 9});
	process_many(rig.queue, to_pass, 3);
	CU_ASSERT_EQUAL(counter("no_port"), 3);
	rig_stop();

	rig_start((struct rig_opts){0});
	rig.passed.room = 1;
	process_many(rig.queue, to_pass, 3);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, 0) && counter("pass_refused") == 2);
	rig_stop();
}

static struct rte_mbuf *
chain_of_two(struct order order, uint32_t tail_length)
{
	struct rte_mbuf *head = FRAME(.first = order);

	REQUIRE(rte_pktmbuf_chain(head, frame_from(rig.pool, to_pass, tail_length)) == 0);
	return head;
}

static void
test_chains_reach_only_ports_that_can_send_them(void)
{
	struct order to_two = {0, TO_IFINDEX, 2, 0};
	struct order to_three = {0, TO_IFINDEX, 3, 0};

	rig_start((struct rig_opts){.ports[3].flags = XDPB_PORT_CHAINS, .any_mbufs = true});

	struct rte_mbuf *shared = chain_of_two(to_two, 100);
	PROCESS(chain_of_two(to_two, 2170), chain_of_two(to_two, 100),
	        rte_pktmbuf_clone(shared, rig.pool), chain_of_two(to_three, 2170));
	REQUIRE(rig.sent[2].count == 1 && rig.sent[3].count == 1);
	CU_ASSERT_EQUAL(rig.sent[2].mbufs[0]->data_len, FRAME_LENGTH + 100);
	CU_ASSERT(rig.sent[3].mbufs[0]->nb_segs == 2 && counter("chained") == 2);
	rte_pktmbuf_free(shared);
	rig_stop();
}

/* With no NIC to ask, a sink is given the limits of one. */
static void
test_a_nic_gets_only_frames_that_it_can_send(void)
{
	static const uint8_t zeros[18];
	struct orders back = {.first = {XDP_TX}};

	rig_start((struct rig_opts){.ports[1].flags = XDPB_PORT_CHAINS, .any_mbufs = true});
	rig.ports[1]->nic_max_length = 1000;
	rig.ports[1]->max_segments = 2;

	struct rte_mbuf *three = chain_of_two(back.first, 100);
	REQUIRE(rte_pktmbuf_chain(three, frame_from(rig.pool, back, 100)) == 0);
	PROCESS(frame_from(rig.pool, back, 1001), frame_from(rig.pool, back, 1000),
	        chain_of_two(back.first, 100), three);
	REQUIRE(rig.sent[1].count == 3 && counter("too_long") == 1);
	CU_ASSERT(rig.sent[1].mbufs[1]->nb_segs == 2 && rig.sent[1].mbufs[2]->nb_segs == 1);
	rig_stop();

	rig_start((struct rig_opts){.ports[1].pass_ifindex = 2, .program = ""});
	rig.ports[2]->nic_max_length = 1000;

	struct rte_mbuf *runt = FRAME(.serial = 1);
	memset(rte_pktmbuf_mtod(runt, void *), 0xff, FRAME_LENGTH);
	REQUIRE(rte_pktmbuf_trim(runt, FRAME_LENGTH - RTE_ETHER_HDR_LEN) == 0);
	PROCESS(runt);
	REQUIRE(rig.sent[2].count == 1 && runt->pkt_len == 32 && runt->data_len == 32);
	CU_ASSERT(memcmp(rte_pktmbuf_mtod_offset(runt, void *, RTE_ETHER_HDR_LEN), zeros,
	                 sizeof(zeros)) == 0);
	rig_stop();
}

static void
test_programs_see_the_mtu_of_ports(void)
{
	rig_start((struct rig_opts){.ports[2].mtu = 100, .program = "pass_if_fits_port_two"});
	PROCESS(frame_from(rig.pool, to_pass, 114), frame_from(rig.pool, to_pass, 115));
	CU_ASSERT(counter("passed") == 1 && counter("program_dropped") == 1);
	rig_stop();
}

/* A ring port receives what it sends. */
static uint16_t
start_ring_port(uint16_t descriptors)
{
	struct rte_eth_conf conf = {0};
	uint16_t id = 0;

	if (rte_eth_dev_count_avail() > 0)
		return id;
	REQUIRE(rte_dev_probe("net_ring0") == 0 && rte_eth_dev_is_valid_port(id));
	CU_ASSERT(xdpb_datapath_add_ethdev(
			  rig.datapath, 7, id,
			  &(struct xdpb_port_opts){.size = sizeof(struct xdpb_port_opts),
	                                           .tx_queues = 99}) == NULL);
	CU_ASSERT(failed_with(EINVAL, "needs 99"));
	REQUIRE(rte_eth_dev_configure(id, 1, 1, &conf) == 0);
	REQUIRE(rte_eth_rx_queue_setup(id, 0, descriptors, SOCKET_ID_ANY, NULL, rig.pool) == 0);
	REQUIRE(rte_eth_tx_queue_setup(id, 0, descriptors, SOCKET_ID_ANY, NULL) == 0);
	REQUIRE(rte_eth_dev_start(id) == 0);
	return id;
}

static void
test_an_ethdev_sends_until_it_is_full(void)
{
	struct orders orders = {.first = {0, TO_IFINDEX, 7}};
	struct rte_mbuf *mbuf = NULL;
	uint64_t looped = 0;

	rig_start((struct rig_opts){0});

	uint16_t id = start_ring_port(1024);
	REQUIRE(xdpb_datapath_add_ethdev(rig.datapath, 7, id, NULL) != NULL);
	CU_ASSERT(!xdpb_datapath_add_ethdev(rig.datapath, 8, id, NULL) && failed_with(EEXIST, "7"));
	PROCESS(frame_from(rig.pool, orders, RTE_ETHER_MTU + 19));
	for (; orders.serial < 2000; orders.serial += 50)
		process_many(rig.queue, orders, 50);
	for (; rte_eth_rx_burst(id, 0, &mbuf, 1) == 1; looped++) {
		CU_ASSERT_EQUAL(rte_pktmbuf_mtod(mbuf, struct orders *)->serial, looped);
		rte_pktmbuf_free(mbuf);
	}
	CU_ASSERT(looped > 0 && counter("redirected") == looped);
	CU_ASSERT(counter("tx_full") == 2000 - looped && counter("too_long") == 1);
	rig_stop();
}

static void
test_an_rx_callback_returns_what_passes(void)
{
	static const struct order orders[] = {{.verdict = XDP_PASS},
	                                      {.verdict = XDP_DROP},
	                                      {0, TO_IFINDEX, 2, 0},
	                                      {0, TO_CPU, 0, 0}};
	struct xdpb_port_opts opts = {.size = sizeof(opts), .pass_ifindex = 3};
	struct rte_mbuf *mbufs[200];

	rig_start((struct rig_opts){0});

	uint16_t id = start_ring_port(1024);
	struct xdpb_port *port = xdpb_datapath_add_ethdev(rig.datapath, 7, id, &opts);
	REQUIRE(port != NULL && xdpb_port_attach(port, rig_program("steer")) == 0);
	REQUIRE(rig_set("cpus", 0, RTE_DIM(mbufs), NULL) == 0);

	const struct rte_eth_rxtx_callback *callback =
		rte_eth_add_rx_callback(id, 0, xdpb_queue_rx_callback,
	                                xdpb_worker_add_queue(rig.workers[0], port, 0, NULL));
	for (uint32_t i = 0; i < RTE_DIM(mbufs); i++)
		mbufs[i] = FRAME(.first = orders[i % RTE_DIM(orders)], .serial = i);
	REQUIRE(rte_eth_tx_burst(id, 0, mbufs, RTE_DIM(mbufs)) == RTE_DIM(mbufs));
	rig.passed.count = rte_eth_rx_burst(id, 0, rig.passed.mbufs, RTE_DIM(mbufs));
	CU_ASSERT(rig.passed.count == 50 && counter("passed") == 50 &&
	          counter("program_dropped") == 50);
	for (uint32_t i = 0; i < 50; i++) {
		CU_ASSERT_EQUAL(tray_orders(&rig.passed, i)->serial, 4 * i);
		CU_ASSERT_EQUAL(tray_orders(&rig.sent[2], i)->serial, 4 * i + 2);
		CU_ASSERT_EQUAL(tray_orders(&rig.sent[3], i)->serial, 4 * i + 3);
	}
	CU_ASSERT_EQUAL(rte_eth_rx_burst(id, 0, mbufs, RTE_DIM(mbufs)), 0);
	CU_ASSERT_EQUAL(rte_eth_remove_rx_callback(id, 0, callback), 0);
	rig_stop();
}

static void
test_tx_queues_can_be_left_to_the_application(void)
{
	struct xdpb_port_opts opts = {.size = sizeof(opts), .first_tx_queue = 4};

	rig_start((struct rig_opts){.ports[1] = opts});
	PROCESS(FRAME(.first = {XDP_TX}));
	CU_ASSERT_EQUAL(rig.sent[1].last.queue, 4);
	CU_ASSERT(!xdpb_datapath_add_ethdev(rig.datapath, 7, start_ring_port(1024), &opts));
	CU_ASSERT(failed_with(EINVAL, "1 TX queues, and needs 5"));
	rig_stop();
}

enum {
	SENDERS = 3,
	SHARED_QUEUES = 2,
	BURSTS_EACH = 2000,
};

static struct {
	uint32_t inside[SHARED_QUEUES];
	uint64_t frames[SHARED_QUEUES];
	bool overlapped;
	uint32_t finished;
} shared;

static uint32_t
send_exclusively(const struct xdpb_batch *batch, void *arg)
{
	if (__atomic_fetch_add(&shared.inside[batch->queue], 1, __ATOMIC_RELAXED) != 0)
		shared.overlapped = true;
	shared.frames[batch->queue] += sink_free(batch, arg);
	__atomic_fetch_sub(&shared.inside[batch->queue], 1, __ATOMIC_RELAXED);
	return batch->count;
}

static void *
send_bursts(void *queue)
{
	for (int i = 0; i < BURSTS_EACH; i++)
		process_many(queue, (struct orders){.first = {0, TO_IFINDEX, 7}}, 8);
	__atomic_fetch_add(&shared.finished, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void
test_workers_share_queues_while_programs_are_swapped(void)
{
	struct xdpb_port_opts opts = {.size = sizeof(opts), .tx_queues = SHARED_QUEUES};
	pthread_t threads[SENDERS];
	uint64_t received = 0;

	rig_start((struct rig_opts){.datapath.workers = SENDERS});
	REQUIRE(xdpb_datapath_add_sink(rig.datapath, 7, send_exclusively, NULL, &opts) != NULL);
	REQUIRE(rig_set("ports", 0, 7, NULL) == 0);
	for (uint32_t i = 0; i < SENDERS; i++)
		pthread_create(&threads[i], NULL, send_bursts,
		               xdpb_worker_add_queue(rig.workers[i], rig.ports[1], i, NULL));
	for (int i = 0; __atomic_load_n(&shared.finished, __ATOMIC_RELAXED) < SENDERS; i++) {
		REQUIRE(xdpb_port_attach(rig.ports[1],
		                         rig_program(i % 2 ? "steer" : "to_first_port")) == 0);
		REQUIRE(counter("received") >= received);
		received = counter("received");
	}
	for (uint32_t i = 0; i < SENDERS; i++) {
		pthread_join(threads[i], NULL);
		CU_ASSERT_EQUAL(counter_of(NULL, rig.workers[i], "redirected"), 8 * BURSTS_EACH);
	}
	CU_ASSERT(!shared.overlapped);
	CU_ASSERT(shared.frames[0] == 16 * BURSTS_EACH && shared.frames[1] == 8 * BURSTS_EACH);
	rig_stop();
}

static void
test_a_failed_attach_changes_nothing(void)
{
	rig_start((struct rig_opts){.program = ""});
	CU_ASSERT(xdpb_port_attach(rig.ports[1], rig_program("steer_egress")) == -EINVAL);
	CU_ASSERT(failed_with(EINVAL, "'steer_egress' is for a map's entries"));
	REQUIRE(rig_set("cpus", 0, 8, NULL) == 0 && rig_set("cpus", 2, 8, NULL) == 0);
	CU_ASSERT(xdpb_port_attach(rig.ports[1], rig_program("drop")) == -ENODEV);
	CU_ASSERT(failed_with(ENODEV, "no worker runs as CPU 2"));
	CU_ASSERT(rig_set("ports", 0, 9, NULL) == 0);
	process_many(rig.queue, to_pass, 1);
	CU_ASSERT_EQUAL(counter("passed"), 1);

	REQUIRE(rig_delete("cpus", 2) == 0 && rig_delete("ports", 0) == 0);
	CU_ASSERT(xdpb_port_attach(rig.ports[1], rig_program("drop")) == 0);
	process_many(rig.queue, to_pass, 1);
	CU_ASSERT(xdpb_port_attach(rig.ports[1], NULL) == 0);
	process_many(rig.queue, to_pass, 1);
	CU_ASSERT(counter("program_dropped") == 1 && counter("passed") == 2);
	rig_stop();
}

static void
test_an_object_needs_every_workers_cpu(void)
{
	struct xdpb_datapath_opts opts = {.size = sizeof(opts), .workers = 2};

	rig_start((struct rig_opts){0});
	CU_ASSERT(!xdpb_datapath_add_worker(rig.datapath, 0, NULL) && failed_with(EEXIST, "CPU 0"));
	CU_ASSERT(!xdpb_datapath_add_worker(rig.datapath, 1, NULL) &&
	          failed_with(E2BIG, "1 worker"));

	struct xdpb_datapath *other = xdpb_datapath_create(&opts);
	struct xdpb_port *port = xdpb_datapath_add_sink(other, 1, sink_free, NULL, NULL);
	CU_ASSERT(xdpb_port_attach(port, rig_program("drop")) == -EBUSY);
	REQUIRE(xdpb_datapath_add_worker(other, RIG_CPUS, NULL) != NULL);
	CU_ASSERT(xdpb_port_attach(port, rig_program("drop")) != 0 &&
	          failed_with(EINVAL, "4 CPUs"));
	CU_ASSERT(!xdpb_worker_add_queue(rig.workers[0], port, 0, NULL));
	xdpb_datapath_destroy(other);
	rig_stop();
}

static void
test_bad_ports_are_refused(void)
{
	struct xdpb_port_opts flags = {.size = sizeof(flags), .flags = 1 << 9};
	struct xdpb_port_opts both = {.size = sizeof(both), .pass = sink_free, .pass_ifindex = 1};
	struct xdpb_datapath *datapath = xdpb_datapath_create(NULL);

	CU_ASSERT(!xdpb_datapath_add_sink(datapath, 0, sink_free, NULL, NULL));
	CU_ASSERT(!xdpb_datapath_add_sink(datapath, 1, NULL, NULL, NULL));
	CU_ASSERT(!xdpb_datapath_add_sink(datapath, 1, sink_free, NULL, &flags));
	CU_ASSERT(!xdpb_datapath_add_sink(datapath, 1, sink_free, NULL, &both));
	CU_ASSERT(!xdpb_datapath_add_ethdev(datapath, 1, 20, NULL) && failed_with(ENODEV, "20"));
	/* These all have one bucket. */
	for (uint32_t i = 1; i <= 256; i++) {
		REQUIRE(xdpb_datapath_add_sink(datapath, i << 16, sink_free, NULL, NULL) != NULL);
		REQUIRE(xdpb_datapath_add_sink(datapath, i << 16, sink_free, NULL, NULL) == NULL);
	}
	CU_ASSERT(!xdpb_datapath_add_sink(datapath, 1, sink_free, NULL, NULL) &&
	          failed_with(E2BIG, "256"));
	xdpb_datapath_destroy(datapath);
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_without_a_program_everything_is_forwarded),
		UNIT_TEST(test_each_failure_to_pass_has_its_counter),
		UNIT_TEST(test_chains_reach_only_ports_that_can_send_them),
		UNIT_TEST(test_a_nic_gets_only_frames_that_it_can_send),
		UNIT_TEST(test_programs_see_the_mtu_of_ports),
		UNIT_TEST(test_an_ethdev_sends_until_it_is_full),
		UNIT_TEST(test_an_rx_callback_returns_what_passes),
		UNIT_TEST(test_tx_queues_can_be_left_to_the_application),
		UNIT_TEST(test_workers_share_queues_while_programs_are_swapped),
		UNIT_TEST(test_a_failed_attach_changes_nothing),
		UNIT_TEST(test_an_object_needs_every_workers_cpu),
		UNIT_TEST(test_bad_ports_are_refused),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
