/* SPDX-License-Identifier: BSD-3-Clause */
/* Redirects to ports and to sockets, and broadcasts. */
#include "rig.h"

#define TO(target, key, number) \
	FRAME(.first = {0, target, key}, .second = {XDP_PASS}, .serial = (number))

static void
test_each_port_gets_one_bulk_in_order(void)
{
	rig_start((struct rig_opts){0});
	REQUIRE(rig_set("ports", 0, 2, NULL) == 0 && rig_set("ports", 1, 3, NULL) == 0);
	REQUIRE(rig_set("hashed_ports", 200, 2, NULL) == 0);
	PROCESS(TO(TO_DEVMAP, 0, 1), TO(TO_DEVMAP, 1, 2), TO(TO_IFINDEX, 2, 3),
	        TO(TO_IFINDEX, 3, 4), TO(TO_DEVMAP_HASH, 200, 5),
	        FRAME(.first = {XDP_PASS, TO_DEVMAP, 9}, .serial = 6));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 3, 5) && rig.sent[2].calls == 1);
	CU_ASSERT(TRAY_HOLDS(&rig.sent[3], 2, 4) && rig.sent[3].last.action == XDPB_REDIRECT);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, 6));
	CU_ASSERT(counter("devmap_frames") == 5 && counter("devmap_bulks") == 2);
	rig_stop();
}

static void
test_one_packet_that_differs_is_noticed(void)
{
	rig_start((struct rig_opts){0});
	REQUIRE(rig_set("ports", 0, 2, NULL) == 0 && rig_set("ports", 1, 2, "drop_egress") == 0);
	PROCESS(TO(TO_DEVMAP, 0, 1), TO(TO_DEVMAP, 1, 2), TO(TO_DEVMAP, 0, 3));
	PROCESS(TO(TO_IFINDEX, 2, 4), TO(TO_IFINDEX, 3, 5), TO(TO_IFINDEX, 2, 6));
	PROCESS(TO(TO_IFINDEX, 2, 7), FRAME(.first = {XDP_REDIRECT}), TO(TO_IFINDEX, 2, 8));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 3, 4, 6, 7, 8) && TRAY_HOLDS(&rig.sent[3], 5));
	rig_stop();
}

static void
test_each_failure_has_its_counter(void)
{
	struct orders to_two = {.first = {0, TO_IFINDEX, 2}, .serial = 1};

	rig_start((struct rig_opts){.ports[2].mtu = 100});
	CU_ASSERT(rig_set("ports", 0, 9, NULL) != 0 &&
	          failed_with(EINVAL, "no port has ifindex 9"));
	xdpb_port_set_up(rig.ports[3], false);
	rig.sent[2].room = 2;
	PROCESS(TO(TO_IFINDEX, 9, 0), TO(TO_IFINDEX, 0, 0), TO(TO_IFINDEX, 3, 0),
	        frame_from(rig.pool, to_two, 119), frame_from(rig.pool, to_two, 118),
	        TO(TO_IFINDEX, 2, 2), TO(TO_IFINDEX, 2, 3), FRAME(.first = {XDP_REDIRECT}));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 2));
	CU_ASSERT(counter("no_port") == 2 && counter_of(rig.ports[3], NULL, "port_down") == 1);
	CU_ASSERT(counter("too_long") == 1 && counter("tx_full") == 1 && counter("no_target") == 1);

	xdpb_port_set_up(rig.ports[3], true);
	PROCESS(TO(TO_IFINDEX, 3, 4));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[3], 4));
	rig_stop();
}

static void
test_an_earlier_packets_target_is_never_used(void)
{
	rig_start((struct rig_opts){0});
	PROCESS(TO(TO_IFINDEX, 2, 1));
	PROCESS(FRAME(.first = {XDP_REDIRECT}));
	PROCESS(TO(TO_IFINDEX, 2, 2));
	REQUIRE(xdpb_port_attach(rig.ports[1], rig_program("redirect_blindly")) == 0);
	PROCESS(FRAME());
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 2) && counter("no_target") == 2);
	rig_stop();
}

static void
test_only_pass_gets_through_an_egress_program(void)
{
	rig_start((struct rig_opts){0});
	REQUIRE(rig_set("ports", 0, 2, "steer_egress") == 0);
	for (uint8_t verdict = 0; verdict < 6; verdict++)
		PROCESS(FRAME(.first = {0, TO_DEVMAP}, .second = {verdict}, .serial = verdict,
		              .meta = 7));
	PROCESS(FRAME(.first = {0, TO_DEVMAP}, .second = {0, TO_FAULT}));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], XDP_PASS));
	CU_ASSERT(counter("egress_dropped") == 1 && counter("egress_aborted") == 5);

	struct report report = tray_orders(&rig.sent[2], 0)->last_run;
	CU_ASSERT(report.ingress == 1 && report.egress == 2 && report.rx_queue == 0 &&
	          report.meta == 7);
	rig_stop();
}

static void
test_each_frame_meets_its_own_entrys_program(void)
{
	rig_start((struct rig_opts){0});
	REQUIRE(rig_set("ports", 0, 2, "steer_egress") == 0 &&
	        rig_set("ports", 1, 2, "drop_egress") == 0);
	PROCESS(TO(TO_DEVMAP, 0, 1), TO(TO_IFINDEX, 2, 2), TO(TO_DEVMAP, 1, 3),
	        TO(TO_DEVMAP, 0, 4));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1, 2, 4));
	CU_ASSERT_EQUAL(tray_orders(&rig.sent[2], 0)->last_run.runs, 2);
	CU_ASSERT_EQUAL(tray_orders(&rig.sent[2], 1)->last_run.runs, 1);
	rig_stop();
}

static void
test_two_programs_share_the_head_room(void)
{
	rig_start((struct rig_opts){.ports[2].mtu = 300});
	REQUIRE(rig_set("ports", 0, 2, "steer_egress") == 0);
	PROCESS(frame_from(rig.pool, (struct orders){.first = {0, TO_DEVMAP}}, 400),
	        FRAME(.first = {0, TO_DEVMAP, 0, 200}, .second = {XDP_PASS, .grow = 17}),
	        FRAME(.first = {0, TO_DEVMAP, 0, 199}, .second = {XDP_PASS, .grow = 17}));
	CU_ASSERT(!tray_orders(&rig.sent[2], 0)->last_run.grown);
	CU_ASSERT(tray_orders(&rig.sent[2], 1)->last_run.grown);
	rig_stop();
}

static void
test_a_broadcast_gives_private_copies(void)
{
	rig_start((struct rig_opts){0});
	for (uint32_t i = 1; i <= RIG_PORTS; i++)
		REQUIRE(rig_set("ports", 10 * i, i, "steer_egress") == 0);
	PROCESS(FRAME(.first = {0, TO_ALL, 0, 200}, .second = {XDP_PASS}, .serial = 1, .meta = 7),
	        TO(TO_IFINDEX, 2, 2), TO(TO_ALL_OTHERS, 0, 3), FRAME(.first = {0, TO_ALL}));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[1], 1) && TRAY_HOLDS(&rig.sent[2], 1, 2, 3));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[3], 1, 3));
	for (uint32_t i = 1; i <= RIG_PORTS; i++) {
		struct report report = tray_orders(&rig.sent[i], 0)->last_run;

		CU_ASSERT(report.egress == i && report.runs == 2 && report.meta == 7);
		CU_ASSERT_EQUAL(rig.sent[i].mbufs[0]->pkt_len, FRAME_LENGTH + 200);
	}
	CU_ASSERT(counter("broadcast") == 3 && counter("redirected") == 1);
	CU_ASSERT(counter("copies_sent") == 5 && counter("copies_dropped") == 3);
	rig_stop();
}

static void
test_a_copy_can_take_back_a_header(void)
{
	rig_start((struct rig_opts){.program = "cut_and_broadcast"});
	REQUIRE(rig_set("ports", 0, 2, "uncut") == 0 && rig_set("ports", 1, 3, "uncut") == 0);
	PROCESS(FRAME(.serial = 4711));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 4711) && TRAY_HOLDS(&rig.sent[3], 4711));
	rig_stop();
}

static void
test_a_broadcast_skips_ports_that_cannot_take_it(void)
{
	rig_start((struct rig_opts){.ports[2].mtu = 40});
	PROCESS(TO(TO_ALL, 0, 1));
	for (uint32_t i = 1; i <= RIG_PORTS; i++)
		REQUIRE(rig_set("ports", i, i, NULL) == 0);
	xdpb_port_set_up(rig.ports[3], false);
	PROCESS(TO(TO_ALL_OTHERS, 0, 2), TO(TO_ALL, 0, 3));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[1], 3) && counter("copies") == 1);
	CU_ASSERT_EQUAL(counter("broadcast_empty"), 2);
	rig_stop();
}

static void
test_a_broadcast_copies_chains_and_clones(void)
{
	struct rte_mempool *headers = rte_pktmbuf_pool_create("headers", 7, 0, 0, 0, SOCKET_ID_ANY);
	uint8_t copied[2][FRAME_LENGTH + 2000];

	rig_start((struct rig_opts){.ports[2].flags = XDPB_PORT_CHAINS,
	                            .ports[3].flags = XDPB_PORT_CHAINS,
	                            .any_mbufs = true});
	REQUIRE(rig_set("ports", 0, 2, NULL) == 0 && rig_set("ports", 1, 3, NULL) == 0);

	struct rte_mbuf *chain = TO(TO_ALL, 0, 1);
	rte_pktmbuf_chain(chain, frame_from(rig.pool, (struct orders){.serial = 9}, 2000));
	PROCESS(rte_pktmbuf_clone(chain, headers));
	rte_pktmbuf_free(chain);
	REQUIRE(rig.sent[2].count == 1 && rig.sent[3].count == 1);
	for (int i = 0; i < 2; i++) {
		rte_mbuf_sanity_check(rig.sent[2 + i].mbufs[0], 1);
		REQUIRE(rte_pktmbuf_read(rig.sent[2 + i].mbufs[0], 0, sizeof(copied[i]),
		                         copied[i]) == copied[i]);
	}
	CU_ASSERT(memcmp(copied[0], copied[1], sizeof(copied[0])) == 0);
	rig_stop();
	CU_ASSERT(rte_mempool_full(headers));
	rte_mempool_free(headers);
}

static void
test_an_empty_pool_is_counted_and_recovers(void)
{
	struct rte_mempool *tiny = rte_pktmbuf_pool_create("tiny", 2, 0, 0, 512, SOCKET_ID_ANY);
	struct orders orders = {.first = {0, TO_ALL}};

	rig_start((struct rig_opts){.any_mbufs = true});
	REQUIRE(rig_set("ports", 0, 2, NULL) == 0 && rig_set("ports", 1, 3, NULL) == 0);
	PROCESS(frame_from(tiny, orders, 60), frame_from(tiny, orders, 60));
	CU_ASSERT(counter("copies_no_mbuf") == 2 && rig.sent[3].count == 2);
	tray_empty(&rig.sent[3]);
	PROCESS(frame_from(tiny, orders, 60));
	CU_ASSERT(rig.sent[2].count == 1 && rig.sent[3].count == 1);
	rig_stop();
	CU_ASSERT(rte_mempool_full(tiny));
	rte_mempool_free(tiny);
}

static void
test_a_port_listed_twice_overflows_its_stage(void)
{
	rig_start((struct rig_opts){0});
	REQUIRE(rig_set("ports", 0, 2, "steer_egress") == 0 &&
	        rig_set("ports", 1, 2, "steer_egress") == 0);
	process_many(rig.queue, (struct orders){.first = {0, TO_ALL}, .second = {XDP_PASS}}, 64);
	CU_ASSERT(rig.sent[2].count == 128 && rig.sent[2].calls == 2);
	for (uint32_t i = 0; i < rig.sent[2].count; i++)
		REQUIRE(tray_orders(&rig.sent[2], i)->serial == i / 2);
	rig_stop();
}

static uint32_t next_serials[256];

static uint32_t
check_order(const struct xdpb_batch *batch, void *arg)
{
	for (uint32_t i = 0; i < batch->count; i++)
		CU_ASSERT_EQUAL(rte_pktmbuf_mtod(batch->mbufs[i], struct orders *)->serial,
		                next_serials[batch->ifindex >> 8]++);
	return sink_free(batch, arg);
}

static void
test_more_destinations_than_stages(void)
{
	rig_start((struct rig_opts){.datapath.stand_in = check_order});
	/* Their low bytes are alike, so that every guess at a stage is wrong. */
	for (uint32_t i = 1; i <= 100; i++)
		REQUIRE(rig_set("ports", i, i << 8, NULL) == 0);
	process_many(rig.queue, (struct orders){.first = {0, TO_ALL}}, 5);
	CU_ASSERT(counter("copies_sent") == 500 && next_serials[1] == 5 && next_serials[100] == 5);
	rig_stop();
}

static void
test_a_stand_in_takes_what_has_no_port_or_socket(void)
{
	rig_start((struct rig_opts){.datapath = {.stand_in = tray_take, .arg = &rig.sent[0]}});
	REQUIRE(rig_set("sockets", 1, 42, NULL) == 0);
	PROCESS(TO(TO_IFINDEX, 2, 1), TO(TO_IFINDEX, 77, 2), TO(TO_IFINDEX, 0, 3));
	CU_ASSERT(TRAY_HOLDS(&rig.sent[2], 1) && rig.sent[0].last.ifindex == 77);
	PROCESS(TO(TO_SOCKET, 1, 4));
	CU_ASSERT(rig.sent[0].last.ifindex == 0 && rig.sent[0].last.xsk == 42);
	CU_ASSERT(TRAY_HOLDS(&rig.sent[0], 2, 4) && counter("no_port") == 1);
	rig_stop();
}

static void
test_a_socket_takes_the_frames_of_its_own_queue(void)
{
	struct xdpb_xsk_opts opts = {.size = sizeof(opts), .frames = 3};

	rig_start((struct rig_opts){0});

	struct xdpb_xsk *sockets[] = {
		xdpb_port_add_xsk(rig.ports[1], RIG_RX_QUEUE, &opts),
		xdpb_port_add_xsk(rig.ports[1], 0, NULL),
		xdpb_port_add_xsk(rig.ports[2], RIG_RX_QUEUE, NULL),
	};
	for (size_t i = 0; i < RTE_DIM(sockets); i++) {
		REQUIRE(rig_set("sockets", i, xdpb_xsk_id(sockets[i]), NULL) == 0);
		process_many(rig.queue, (struct orders){.first = {0, TO_SOCKET, i}}, 5);
	}
	CU_ASSERT(rig_set("sockets", 3, 4, NULL) != 0 && failed_with(EINVAL, "no socket 4"));
	CU_ASSERT(counter("xsk_full") == 2 && counter("xsk_mismatch") == 10);

	/* The third is left for the data path to free. */
	rig.passed.count = xdpb_xsk_receive(sockets[0], rig.passed.mbufs, 2);
	CU_ASSERT(TRAY_HOLDS(&rig.passed, 0, 1) && counter("to_xsk") == 3);
	rig_stop();
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_each_port_gets_one_bulk_in_order),
		UNIT_TEST(test_one_packet_that_differs_is_noticed),
		UNIT_TEST(test_each_failure_has_its_counter),
		UNIT_TEST(test_an_earlier_packets_target_is_never_used),
		UNIT_TEST(test_only_pass_gets_through_an_egress_program),
		UNIT_TEST(test_each_frame_meets_its_own_entrys_program),
		UNIT_TEST(test_two_programs_share_the_head_room),
		UNIT_TEST(test_a_broadcast_gives_private_copies),
		UNIT_TEST(test_a_copy_can_take_back_a_header),
		UNIT_TEST(test_a_broadcast_skips_ports_that_cannot_take_it),
		UNIT_TEST(test_a_broadcast_copies_chains_and_clones),
		UNIT_TEST(test_an_empty_pool_is_counted_and_recovers),
		UNIT_TEST(test_a_port_listed_twice_overflows_its_stage),
		UNIT_TEST(test_more_destinations_than_stages),
		UNIT_TEST(test_a_stand_in_takes_what_has_no_port_or_socket),
		UNIT_TEST(test_a_socket_takes_the_frames_of_its_own_queue),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
