/* SPDX-License-Identifier: BSD-3-Clause */
/* The router of bpf_progs in a data path. The arguments are its object and an engine. */
#include <rte_ip.h>
#include <rte_mbuf.h>

#include "datapath/state.h"
#include "eal.h"
#include "sketch.h"

enum {
	FRAME_SIZE = 80,
	EGRESS = 3,
	BURST = 8,
};

struct __attribute__((packed, aligned(2))) frame {
	uint8_t destination[6];
	uint8_t source[6];
	uint16_t type;
	union {
		struct rte_ipv4_hdr ipv4;
		struct rte_ipv6_hdr ipv6;
	};
};

static struct rte_mempool *pool;
static struct xdpb_datapath *datapath;
static struct xdpb_queue *queue;
static struct frame sent;
static uint32_t sent_count;
static enum xdpb_action action;
static const char *fault;

static uint32_t
note_frame(const struct xdpb_batch *batch, void *arg __rte_unused)
{
	sent = *rte_pktmbuf_mtod(batch->mbufs[0], struct frame *);
	sent_count += batch->ifindex == EGRESS ? batch->count : 0;
	return 0;
}

static void
note_action(const struct xdpb_trace *trace, void *arg __rte_unused)
{
	action = trace->action;
	fault = trace->fault != NULL ? trace->fault->check : "";
}

static struct frame
frame_to(const char *destination, uint8_t hops)
{
	struct frame frame;
	uint8_t address[16];

	memset(&frame, 0, sizeof(frame));
	if (parse(destination, address, NULL) == AF_INET) {
		frame.type = htobe16(0x0800);
		frame.ipv4.version_ihl = RTE_IPV4_VHL_DEF;
		frame.ipv4.total_length = htobe16(1500);
		frame.ipv4.time_to_live = hops;
		memcpy(&frame.ipv4.dst_addr, address, sizeof(uint32_t));
		frame.ipv4.hdr_checksum = rte_ipv4_cksum(&frame.ipv4);
	} else {
		frame.type = htobe16(0x86dd);
		frame.ipv6.vtc_flow = htobe32(6 << 28);
		frame.ipv6.proto = IPPROTO_UDP;
		frame.ipv6.hop_limits = hops;
		memcpy(&frame.ipv6.dst_addr, address, sizeof(address));
	}
	return frame;
}

static enum xdpb_action
route(struct frame frame)
{
	struct rte_mbuf *mbufs[BURST];

	REQUIRE(rte_pktmbuf_alloc_bulk(pool, mbufs, BURST) == 0);
	for (size_t i = 0; i < BURST; i++)
		*(struct frame *)memset(rte_pktmbuf_append(mbufs[i], FRAME_SIZE), 0, FRAME_SIZE) =
			frame;
	sent_count = 0;
	xdpb_queue_process(queue, mbufs, BURST);
	return action;
}

static bool
is_forwarded(const char *destination)
{
	struct frame expected = frame_to(destination, 63);

	memcpy(&expected, (uint8_t[]){2, 0, 0, 0, 1, 9, 2, 0, 0, 0, 0, EGRESS}, 12);
	return route(frame_to(destination, 64)) == XDPB_REDIRECT && sent_count == BURST &&
	       memcmp((const char *)&sent, (const char *)&expected, sizeof(sent)) == 0;
}

static void
connect_network(void)
{
	begin();
	ROUTE("0.0.0.0/0", VIA(EGRESS, "10.0.0.9"));
	ROUTE("::/0", VIA(EGRESS, "fe80::9"));
	set_neighbour(EGRESS, "10.0.0.9", NUD_REACHABLE);
	set_neighbour(EGRESS, "fe80::9", NUD_REACHABLE);
	xdpb_datapath_set_network(datapath, network);
}

static void
it_forwards_both_families(void)
{
	connect_network();
	CU_ASSERT(is_forwarded("192.0.2.1"));
	CU_ASSERT(is_forwarded("2001:db8::1"));
	/* The checksum is 0xfeff before, and wraps. */
	CU_ASSERT(is_forwarded("0.0.118.35"));
	ROUTE("192.0.2.0/24", .type = RTN_BLACKHOLE);
	CU_ASSERT_EQUAL(route(frame_to("192.0.2.1", 64)), XDPB_DROP);
}

static void
it_leaves_the_rest_to_the_host(void)
{
	connect_network();
	ROUTE("10.1.0.0/16", .type = RTN_UNREACHABLE);
	ROUTE("10.2.0.0/16", VIA(EGRESS, NULL));
	ROUTE("10.3.0.0/16", VIA(EGRESS, "10.0.0.9"), .mtu = 1499, .flags = XDPB_ROUTE_MTU_LOCKED);
	CU_ASSERT_EQUAL(route(frame_to("10.1.0.1", 64)), XDPB_PASS);
	CU_ASSERT_EQUAL(route(frame_to("10.2.0.1", 64)), XDPB_PASS);
	CU_ASSERT_EQUAL(route(frame_to("10.3.0.1", 64)), XDPB_PASS);
	CU_ASSERT_EQUAL(route(frame_to("224.0.0.1", 64)), XDPB_PASS);
	CU_ASSERT_EQUAL(route(frame_to("192.0.2.1", 1)), XDPB_PASS);
	CU_ASSERT_EQUAL(route(frame_to("2001:db8::1", 1)), XDPB_PASS);
}

static void
without_a_network_a_lookup_aborts(void)
{
	xdpb_datapath_set_network(datapath, NULL);
	CU_ASSERT_EQUAL(route(frame_to("192.0.2.1", 64)), XDPB_ABORTED);
	CU_ASSERT_STRING_EQUAL(fault, "bpf_fib_lookup without a network");
	CU_ASSERT_EQUAL(route(frame_to("192.0.2.1", 1)), XDPB_PASS);
}

static bool is_interpreted;

/* The first bursts of a worker try every way of looking ahead. */
static void
look_ahead_covers_a_large_table(void)
{
	const struct xdpb_net_ahead *ahead = &datapath->workers[0]->run->routes;
	char prefix[32];

	connect_network();
	for (unsigned int i = 0; i < 5000; i++) {
		snprintf(prefix, sizeof(prefix), "20.%u.%u.0/24", i / 200, i % 200);
		ROUTE(prefix, VIA(EGRESS, "10.0.0.9"));
	}
	for (int i = 0; i < 100; i++)
		CU_ASSERT(is_forwarded("20.7.8.9") && ahead->count == 0);
	CU_ASSERT_EQUAL(is_address(ahead->descents[BURST - 1].address, "20.7.8.9"),
	                !is_interpreted);
}

int
main(int argc, char **argv)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(look_ahead_covers_a_large_table),
		UNIT_TEST(it_forwards_both_families),
		UNIT_TEST(it_leaves_the_rest_to_the_host),
		UNIT_TEST(without_a_network_a_lookup_aborts),
	};

	if (argc != 3 || !eal_start())
		return EXIT_FAILURE;

	const struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = argv[2]};
	const struct xdpb_datapath_opts simulated = {sizeof(simulated), .stand_in = note_frame};
	struct xdpb_object *object = xdpb_object_open(argv[1], &opts);

	if (object == NULL)
		return errno == ENOTSUP ? unit_skip(xdpb_last_error()) : EXIT_FAILURE;
	is_interpreted = strcmp(argv[2], "rte-interp") == 0;
	pool = xdpb_pool_create("router", SOCKET_ID_ANY, NULL);
	datapath = xdpb_datapath_create(&simulated);

	struct xdpb_port *port = xdpb_datapath_add_sink(datapath, INGRESS, note_frame, NULL, NULL);
	queue = xdpb_worker_add_queue(xdpb_datapath_add_worker(datapath, 0, NULL), port, 0, NULL);
	if (xdpb_port_attach(port, xdpb_object_find_program(object, "router")) != 0 ||
	    xdpb_watch_start(datapath, note_action, NULL, NULL) == NULL)
		return EXIT_FAILURE;

	const int status = UNIT_RUN("router", tests);
	xdpb_datapath_destroy(datapath);
	xdpb_object_close(object);
	return status;
}
