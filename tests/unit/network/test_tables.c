/* SPDX-License-Identifier: BSD-3-Clause */
/* Random prefixes come and go, against a plain search and beside a reader. */
#include "common/rcu.h"
#include "dice.h"
#include "network/ahead.h"
#include "sketch.h"

enum {
	PREFIXES = 600,
	STEPS = 6000,
	LARGE = 6000, /* enough prefixes for look-ahead */
};

/* A route's metric is its number plus 1. */
static struct prefix {
	union xdpb_ip address;
	uint8_t length;
	bool is_present;
} prefixes[PREFIXES];

/* Few values for each byte, so that prefixes nest and share nodes. */
static union xdpb_ip
draw_address(struct dice *dice, unsigned int family)
{
	union xdpb_ip address;

	for (size_t i = 0; i < sizeof(address); i++)
		address.bytes[i] = chance(dice, 60) ? 0x40 : PICK(dice, 0, 0x3f, 0x41, 0x80, 0xfd);
	return xdpb_ip_of(family, address.bytes);
}

static int
change(unsigned int family, const struct prefix *prefix, uint32_t metric)
{
	struct xdpb_route route = {.size = sizeof(route),
	                           .family = family,
	                           .prefix_length = prefix->length,
	                           .metric = metric,
	                           VIA(3, NULL)};

	memcpy(route.destination, &prefix->address, sizeof(prefix->address));
	return prefix->is_present ? xdpb_network_add_route(network, &route, XDPB_ROUTE_APPEND)
	                          : xdpb_network_delete_route(network, &route);
}

static uint32_t
best_metric(union xdpb_ip address)
{
	uint32_t best = 0;

	for (uint32_t i = 0; i < PREFIXES; i++)
		if (prefixes[i].is_present &&
		    xdpb_ip_within(address, prefixes[i].address, prefixes[i].length) &&
		    (best == 0 || prefixes[i].length > prefixes[best - 1].length))
			best = i + 1;
	return best;
}

static struct xdpb_fib_query
query_of(unsigned int family, union xdpb_ip address)
{
	struct xdpb_fib_query query = {.family = family, .ifindex = INGRESS};

	memcpy(query.destination, &address, sizeof(address));
	return query;
}

static void
follow_the_plain_search(unsigned int family)
{
	struct dice dice = {setting("XDPB_TEST_SEED", 1)};

	begin();
	for (struct prefix *prefix = prefixes; prefix < prefixes + PREFIXES; prefix++)
		*prefix = (struct prefix){draw_address(&dice, family),
		                          roll(&dice, xdpb_ip_bits(family) + 1), false};
	for (uint32_t step = 0; step < STEPS + PREFIXES; step++) {
		const uint32_t i = step < STEPS ? roll(&dice, PREFIXES) : step - STEPS;

		if (step >= STEPS && !prefixes[i].is_present)
			continue;
		prefixes[i].is_present ^= true;
		REQUIRE(change(family, &prefixes[i], i + 1) == 0);
		for (int probe = 0; probe < 3; probe++) {
			const union xdpb_ip address =
				probe == 0 ? prefixes[i].address : draw_address(&dice, family);
			struct xdpb_fib_query query = query_of(family, address);

			ask(&query, 0);
			REQUIRE(query.metric == best_metric(address));
		}
	}
	CU_ASSERT_EQUAL(network->contents->families[family == AF_INET6].main->root, 0);
	CU_ASSERT_EQUAL(network->contents->prefixes.count + network->contents->shared.count, 0);
}

static void
the_longest_prefix_wins(void)
{
	follow_the_plain_search(AF_INET);
	follow_the_plain_search(AF_INET6);
}

struct reader {
	bool must_stop;
	uint64_t bursts;
	uint64_t wrong;
	uint64_t expected;
};

static void *
read_bursts(void *arg)
{
	static struct xdpb_net_ahead ahead;
	struct reader *reader = arg;
	struct xdpb_rcu_reader rcu;
	struct dice dice = {2};

	if (xdpb_rcu_register(&rcu) != 0)
		abort();
	while (!XDPB_NET_READ(reader->must_stop)) {
		xdpb_rcu_enter(&rcu);
		for (int i = 0; i <= XDPB_MAX_BURST; i++) {
			struct xdpb_fib_query query =
				query_of(AF_INET6, draw_address(&dice, AF_INET6));

			xdpb_net_expect(&ahead, network, &query, 0);
			reader->wrong += xdpb_net_lookup(network, &query, 0) != XDPB_FIB_NO_NEIGH ||
			                 query.ifindex != 3;
		}
		reader->expected += ahead.count;
		xdpb_net_fetch(&ahead);
		xdpb_rcu_leave(&rcu);
		XDPB_NET_PUBLISH(reader->bursts, reader->bursts + 1);
	}
	xdpb_rcu_unregister(&rcu);
	return NULL;
}

/* Every route leads to link 3, and a default route stays. */
static void
a_reader_never_loses_the_way(void)
{
	static struct prefix many[2 * LARGE];
	struct reader reader = {0};
	struct dice dice = {3};
	pthread_t thread;

	begin();
	ROUTE("::/0", VIA(3, NULL));
	for (uint32_t i = 0; i < RTE_DIM(many); i++) {
		many[i] =
			(struct prefix){draw_address(&dice, AF_INET6), 40 + roll(&dice, 89), true};
		REQUIRE(change(AF_INET6, &many[i], i + 1) == 0);
	}
	REQUIRE(pthread_create(&thread, NULL, read_bursts, &reader) == 0);
	for (uint32_t step = 0; step < STEPS || XDPB_NET_READ(reader.bursts) < 200; step++) {
		const uint32_t i = roll(&dice, LARGE);

		many[i].is_present ^= true;
		CU_ASSERT_EQUAL(change(AF_INET6, &many[i], i + 1), 0);
		if (step % 16 == 0)
			LINK(3, .flags = WORKING, .mtu = 1500 + step);
	}
	XDPB_NET_PUBLISH(reader.must_stop, true);
	pthread_join(thread, NULL);
	CU_ASSERT_EQUAL(reader.wrong, 0);
	CU_ASSERT(reader.expected > 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_longest_prefix_wins),
		UNIT_TEST(a_reader_never_loses_the_way),
	};

	return UNIT_RUN("network tables", tests);
}
