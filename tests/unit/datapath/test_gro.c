/* SPDX-License-Identifier: BSD-3-Clause */
/* GRO: which frames merge, and that cutting the result up again gives back what went in. */
#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>

#include "datapath/checksum.h"
#include "rig.h"
#include "segment.h"

#define MERGED (RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_UDP_SEG)

static const struct rig_opts with_gro = {.ports[1].flags = XDPB_PORT_GRO, .program = ""};
static const struct segment usual = {
	.ttl = 64,
	.id = 0xfffe,
	.sequence = 0xffffffc0,
	.flags = RTE_TCP_ACK_FLAG,
	.option = 1,
	.payload = 101,
};

static struct rte_mbuf *
mbuf_of(const struct segment *segment)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(rig.pool);

	REQUIRE(mbuf != NULL);
	mbuf->pkt_len = mbuf->data_len = segment_write(segment, rte_pktmbuf_mtod(mbuf, uint8_t *));
	return mbuf;
}

static struct rte_mbuf *
next_of(struct segment *flow)
{
	struct rte_mbuf *mbuf = mbuf_of(flow);

	segment_advance(flow);
	return mbuf;
}

static void
process_flow(struct segment *flow, uint32_t count)
{
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];

	for (uint32_t i = 0; i < count; i++)
		mbufs[i] = next_of(flow);
	xdpb_queue_process(rig.queue, mbufs, count);
}

/* Checks how many mbufs each passed frame has, as in "2 1", and frees them. */
static void
expect_shape(const char *expected, const char *label)
{
	char shape[256] = "";

	for (uint32_t i = 0; i < rig.passed.count; i++)
		snprintf(shape + strlen(shape), sizeof(shape) - strlen(shape), "%s%u",
		         i > 0 ? " " : "", rig.passed.mbufs[i]->nb_segs);
	if (strcmp(shape, expected) != 0)
		printf("\n%s: got %s, not %s\n", label, shape, expected);
	CU_ASSERT_STRING_EQUAL(shape, expected);
	tray_empty(&rig.passed);
}

enum scope {
	IPV4 = 1,
	IPV6 = 2,
	TCP = 4,
	UDP = 8,
	OTHER_FLOW = 16,
	ANY_IP = IPV4 | IPV6,
	ANY = ANY_IP | TCP | UDP,
};

/* One member of a segment is changed by adding to its low byte. */
static const struct change {
	const char *name;
	size_t offset;
	uint8_t amount;
	uint8_t scope;
	const char *shape; /* of five frames, when the third is changed */
} changes[] = {
#define CHANGE(member, amount, scope, shape) \
	{#member " + " #amount, offsetof(struct segment, member), (uint8_t)(amount), scope, shape}
	CHANGE(ttl, 0, ANY, "5"),
	CHANGE(station, 1, ANY, "2 1 2"),
	CHANGE(ttl, 1, ANY, "2 1 2"),
	CHANGE(tos, 3, ANY, "2 1 2"),
	CHANGE(id, 9, ANY, "2 1 2"),
	CHANGE(fragment, 1, IPV4 | TCP | UDP, "2 1 2"),
	CHANGE(ip_options, 1, ANY, "2 1 2"),
	CHANGE(padding, 2, ANY, "2 1 2"),
	CHANGE(bad_checksum, 1, ANY, "2 1 2"),
	CHANGE(bad_ip_checksum, 1, IPV4 | TCP | UDP, "2 1 2"),
	CHANGE(no_checksum, 1, ANY_IP | UDP, "2 1 2"),
	CHANGE(payload, -1, ANY, "3 2"),
	CHANGE(payload, 1, ANY, "2 2 1"),
	CHANGE(payload, -101, ANY, "2 1 2"),
	CHANGE(sequence, 1, ANY_IP | TCP, "2 1 2"),
	CHANGE(ack, 1, ANY_IP | TCP, "2 1 2"),
	CHANGE(window, 1, ANY_IP | TCP, "2 1 2"),
	CHANGE(option, 1, ANY_IP | TCP, "2 1 2"),
	CHANGE(option, -1, ANY_IP | TCP, "2 1 2"),
	CHANGE(flags, RTE_TCP_PSH_FLAG, ANY_IP | TCP, "3 2"),
	CHANGE(flags, RTE_TCP_FIN_FLAG, ANY_IP | TCP, "3 2"),
	CHANGE(flags, RTE_TCP_SYN_FLAG, ANY_IP | TCP, "2 1 2"),
	CHANGE(flags, RTE_TCP_RST_FLAG, ANY_IP | TCP, "2 1 2"),
	CHANGE(flags, RTE_TCP_URG_FLAG, ANY_IP | TCP, "2 1 2"),
	CHANGE(flags, RTE_TCP_ECE_FLAG, ANY_IP | TCP, "2 1 2"),
	CHANGE(flags, RTE_TCP_CWR_FLAG, ANY_IP | TCP, "2 1 2"),
	/* The frame is of another flow, and leaves a gap that only UDP over IPv6 cannot see. */
	CHANGE(port, 1, OTHER_FLOW | IPV4 | TCP | UDP, "2 1 2"),
	CHANGE(port, 1, OTHER_FLOW | IPV6 | UDP, "4 1"),
	CHANGE(host, 1, OTHER_FLOW | IPV6 | UDP, "4 1"),
	CHANGE(vlan_tags, 1, OTHER_FLOW | IPV6 | UDP, "4 1"),
};

static bool
applies(const struct change *change, const struct segment *flow)
{
	return (change->scope & (flow->ipv6 ? IPV6 : IPV4)) != 0 &&
	       (change->scope & (flow->udp ? UDP : TCP)) != 0;
}

static struct rte_mbuf *
next_changed(struct segment *flow, const struct change *change)
{
	struct segment changed = *flow;

	((uint8_t *)&changed)[change->offset] += change->amount;
	segment_advance(flow);
	flow->sequence += changed.payload - flow->payload;
	return mbuf_of(&changed);
}

/* One of twelve. */
static struct segment
kind_of_flow(uint32_t kind)
{
	struct segment flow = usual;

	flow.ipv6 = kind % 2;
	flow.udp = kind / 2 % 2;
	flow.vlan_tags = kind / 4 % 3;
	return flow;
}

static void
test_what_ends_a_merge(void)
{
	rig_start(with_gro);
	for (size_t i = 0; i < 12 * RTE_DIM(changes); i++) {
		const struct change *change = &changes[i / 12];
		struct segment flow = kind_of_flow(i);
		struct rte_mbuf *mbufs[5];

		if (!applies(change, &flow))
			continue;
		for (size_t n = 0; n < RTE_DIM(mbufs); n++)
			mbufs[n] = n == 2 ? next_changed(&flow, change) : next_of(&flow);
		xdpb_queue_process(rig.queue, mbufs, RTE_DIM(mbufs));
		expect_shape(change->shape, change->name);
	}
	rig_stop();
}

static void
test_ids_are_ignored_with_df(void)
{
	struct segment flow = usual;

	rig_start(with_gro);
	flow.fragment = RTE_IPV4_HDR_DF_FLAG;

	struct rte_mbuf *first = next_of(&flow);
	flow.id = 1234;
	PROCESS(first, next_of(&flow));
	expect_shape("2", "DF");
	rig_stop();
}

static void
test_frames_that_differ_beside_their_bytes_stay_apart(void)
{
	struct segment flow = usual;
	struct rte_mbuf *mbufs[6];

	rig_start((struct rig_opts){.ports[1].flags = XDPB_PORT_GRO, .program = "address_to_meta"});
	for (size_t i = 0; i < RTE_DIM(mbufs); i++) {
		flow.station = i >= 2;
		mbufs[i] = next_of(&flow);
		mbufs[i]->ol_flags = RTE_MBUF_F_RX_VLAN_STRIPPED;
		mbufs[i]->vlan_tci = i >= 4;
	}
	xdpb_queue_process(rig.queue, mbufs, RTE_DIM(mbufs));
	expect_shape("2 2 2", "metadata and stripped tags");
	rig_stop();
}

static void
test_a_shared_buffer_is_left_alone(void)
{
	struct segment flow = usual;

	rig_start((struct rig_opts){
		.ports[1].flags = XDPB_PORT_GRO, .any_mbufs = true, .program = ""});

	struct rte_mbuf *original = next_of(&flow);
	PROCESS(rte_pktmbuf_clone(original, rig.pool), next_of(&flow));
	expect_shape("1 1", "a clone");
	rte_pktmbuf_free(original);
	rig_stop();
}

static void
test_a_cpumap_merges_across_bursts_up_to_the_limits(void)
{
	struct segment flow = kind_of_flow(2);

	rig_start((struct rig_opts){
		.datapath.workers = 2, .ports[1].flags = XDPB_PORT_GRO, .program = "to_cpu_one"});
	REQUIRE(rig_set("cpus", 1, 256, NULL) == 0);
	for (int i = 0; i < 3; i++)
		process_flow(&flow, 50);
	CU_ASSERT_EQUAL(xdpb_worker_drain(rig.workers[1]), 150);
	expect_shape("64 64 22", "datagrams");

	flow = usual;
	flow.payload = 1448;
	process_flow(&flow, 50);
	xdpb_worker_drain(rig.workers[1]);
	expect_shape("45 5", "bytes");
	CU_ASSERT(counter("gro_in") == 200 && counter("gro_out") == 5 && counter("passed") == 200);
	rig_stop();
}

static void
test_where_nothing_is_merged(void)
{
	struct segment udp = kind_of_flow(2);
	struct segment tcp = usual;

	rig_start((struct rig_opts){.ports[1].flags = XDPB_PORT_GRO | XDPB_PORT_GRO_TCP_ONLY,
	                            .program = ""});
	process_flow(&udp, 2);
	process_flow(&tcp, 2);
	expect_shape("1 1 2", "TCP only");
	rig_stop();

	rig_start((struct rig_opts){.ports[1] = {.flags = XDPB_PORT_GRO, .pass_ifindex = 2},
	                            .program = ""});
	process_flow(&tcp, 2);
	CU_ASSERT_EQUAL(rig.sent[2].count, 2);
	rig_stop();
}

static void
test_a_refused_merge_counts_all_its_packets(void)
{
	struct segment flow = usual;

	rig_start(with_gro);
	rig.passed.room = 1;
	flow.payload = 1448;
	process_flow(&flow, 50);
	CU_ASSERT(counter("passed") == 45 && counter("pass_refused") == 5);
	rig_stop();
}

static void
check_sum(const uint8_t *bytes, uint32_t length)
{
	for (enum xdpb_simd simd = XDPB_SIMD_NONE; simd <= xdpb_simd_choose(); simd++)
		REQUIRE(xdpb_sum_fold(xdpb_sum(simd, bytes, length)) ==
		        rte_raw_cksum(bytes, length));
}

static void
test_every_checksum_routine_agrees_with_dpdk(void)
{
	static uint8_t bytes[UINT16_MAX];

	memset(bytes, UINT8_MAX, sizeof(bytes));
	check_sum(bytes, sizeof(bytes));
	rte_srand(1);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = rte_rand();
	check_sum(bytes, sizeof(bytes));
	for (uint32_t length = 0; length < 2000; length++)
		check_sum(bytes + length % 37, length);
}

enum {
	FLOWS = 90,
	FRAMES = 700,
};

/* What went in. A flow is known by the last byte of its destination MAC address. */
static struct wire {
	uint32_t length;
	uint8_t bytes[SEGMENT_MAX_LENGTH];
} input[FRAMES];
static uint32_t cursors[FLOWS];

/* The next frame of that flow that went in. */
static const struct wire *
next_input(uint8_t flow)
{
	REQUIRE(flow < FLOWS);
	while (cursors[flow] < FRAMES && input[cursors[flow]].bytes[5] != flow)
		cursors[flow]++;
	REQUIRE(cursors[flow] < FRAMES);
	return &input[cursors[flow]++];
}

/* Checks the lengths and checksums that a receiver of the whole frame would see. */
static void
check_whole(const struct rte_mbuf *mbuf, const uint8_t *whole)
{
	static uint8_t sealed[UINT16_MAX];
	uint32_t l4 = mbuf->l2_len + mbuf->l3_len;
	bool udp = (mbuf->ol_flags & RTE_MBUF_F_TX_UDP_SEG) != 0;
	uint32_t field = l4 + (udp ? 6 : 16);
	uint16_t finished = ~ones_sum(0, whole + l4, mbuf->pkt_len - l4);

	memcpy(sealed, whole, mbuf->pkt_len);
	frame_seal(sealed, mbuf->l2_len, l4, mbuf->pkt_len, udp);
	REQUIRE(memcmp(sealed, whole, field) == 0);
	REQUIRE(get_be(sealed + field, 2) % UINT16_MAX == finished % UINT16_MAX);
	REQUIRE((mbuf->ol_flags & (mbuf->l3_len == 20 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6)) !=
	        0);
}

/* Cuts a merged frame up as a NIC would, from its mbuf's fields. */
static void
check_segments(const struct rte_mbuf *mbuf, const uint8_t *whole)
{
	uint32_t l3 = mbuf->l2_len;
	uint32_t l4 = l3 + mbuf->l3_len;
	uint32_t headers = l4 + mbuf->l4_len;
	bool udp = (mbuf->ol_flags & RTE_MBUF_F_TX_UDP_SEG) != 0;

	for (uint32_t n = 0, at = headers; at < mbuf->pkt_len; n++, at += mbuf->tso_segsz) {
		const struct wire *original = next_input(whole[5]);
		uint32_t payload = RTE_MIN((uint32_t)mbuf->tso_segsz, mbuf->pkt_len - at);
		uint8_t frame[SEGMENT_MAX_LENGTH];

		REQUIRE(headers + payload == original->length);
		memcpy(frame, whole, headers);
		memcpy(frame + headers, whole + at, payload);
		if ((mbuf->ol_flags & RTE_MBUF_F_TX_IPV4) != 0)
			put_be(frame + l3 + 4, 2, get_be(whole + l3 + 4, 2) + n);
		if (!udp)
			put_be(frame + l4 + 4, 4, get_be(whole + l4 + 4, 4) + at - headers);
		if (!udp && at + payload < mbuf->pkt_len)
			frame[l4 + 13] &= ~(RTE_TCP_PSH_FLAG | RTE_TCP_FIN_FLAG);
		frame_seal(frame, l3, l4, headers + payload, udp);
		REQUIRE(memcmp(frame, original->bytes, original->length) == 0);
	}
}

static void
check_output(const struct rte_mbuf *mbuf)
{
	static uint8_t buffer[UINT16_MAX];

	rte_mbuf_sanity_check(mbuf, 1);
	REQUIRE(mbuf->pkt_len <= sizeof(buffer) && mbuf->nb_segs <= XDPB_MAX_MERGED_SEGMENTS);

	const uint8_t *whole = rte_pktmbuf_read(mbuf, 0, mbuf->pkt_len, buffer);
	if ((mbuf->ol_flags & MERGED) != 0) {
		check_whole(mbuf, whole);
		check_segments(mbuf, whole);
		return;
	}

	const struct wire *original = next_input(whole[5]);
	REQUIRE(mbuf->pkt_len == original->length &&
	        memcmp(whole, original->bytes, mbuf->pkt_len) == 0);
}

/* The flow's next frame: mostly in order, sometimes changed, cut short or damaged. */
static struct rte_mbuf *
random_frame(struct segment *flow, struct wire *record)
{
	const struct change *change = &changes[rte_rand_max(RTE_DIM(changes))];
	bool same_flow = (change->scope & OTHER_FLOW) == 0;
	bool changed = rte_rand_max(8) == 0 && same_flow && applies(change, flow);
	struct rte_mbuf *mbuf = changed ? next_changed(flow, change) : next_of(flow);
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);

	if (rte_rand_max(50) == 0)
		mbuf->pkt_len = mbuf->data_len = 6 + rte_rand_max(mbuf->data_len - 6);
	else if (rte_rand_max(50) == 0)
		bytes[mbuf->data_len - 1] ^= 0x10;
	bytes[5] = flow->port;
	record->length = mbuf->data_len;
	memcpy(record->bytes, bytes, mbuf->data_len);
	return mbuf;
}

static void
check_round_trip(uint32_t flow_count)
{
	struct segment flows[FLOWS];
	struct rte_mbuf *mbufs[FRAMES];

	for (uint32_t i = 0; i < flow_count; i++) {
		flows[i] = kind_of_flow(rte_rand_max(12));
		flows[i].port = i;
		flows[i].option = rte_rand_max(2);
		flows[i].payload = 1 + rte_rand_max(rte_rand_max(2) ? 20 : 1270);
		cursors[i] = 0;
	}
	for (uint32_t i = 0; i < FRAMES; i++)
		mbufs[i] = random_frame(&flows[rte_rand_max(flow_count)], &input[i]);
	for (uint32_t done = 0, count = 0; done < FRAMES; done += count) {
		count = 1 + rte_rand_max(RTE_MIN(FRAMES - done, (uint32_t)XDPB_MAX_BURST));
		xdpb_queue_process(rig.queue, mbufs + done, count);
	}
	while (xdpb_worker_drain(rig.workers[1]) != 0)
		continue;
	for (uint32_t i = 0; i < rig.passed.count; i++)
		check_output(rig.passed.mbufs[i]);
	for (uint32_t i = 0; i < FRAMES; i++)
		REQUIRE(i < cursors[input[i].bytes[5]]);
	tray_empty(&rig.passed);
}

static void
test_segmenting_the_output_gives_back_each_flows_input(void)
{
	static const char *const programs[] = {"", "to_cpu_one"};

	for (size_t i = 0; i < RTE_DIM(programs); i++) {
		rig_start((struct rig_opts){.datapath.workers = 2,
		                            .ports[1].flags = XDPB_PORT_GRO,
		                            .program = programs[i]});
		REQUIRE(rig_set("cpus", 1, FRAMES, NULL) == 0);
		for (uint32_t seed = 1; seed <= 60; seed++) {
			rte_srand(seed);
			check_round_trip(1 + rte_rand_max(seed % 4 == 0 ? FLOWS : 6));
		}
		CU_ASSERT(counter("gro_out") < counter("gro_in") * 2 / 3);
		rig_stop();
	}
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_what_ends_a_merge),
		UNIT_TEST(test_ids_are_ignored_with_df),
		UNIT_TEST(test_frames_that_differ_beside_their_bytes_stay_apart),
		UNIT_TEST(test_a_shared_buffer_is_left_alone),
		UNIT_TEST(test_a_cpumap_merges_across_bursts_up_to_the_limits),
		UNIT_TEST(test_where_nothing_is_merged),
		UNIT_TEST(test_a_refused_merge_counts_all_its_packets),
		UNIT_TEST(test_every_checksum_routine_agrees_with_dpdk),
		UNIT_TEST(test_segmenting_the_output_gives_back_each_flows_input),
	};

	return rig_main(argc, argv, tests, RTE_DIM(tests));
}
