/* SPDX-License-Identifier: BSD-3-Clause */
#include "internet.h"

#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#include "dice.h"
#include "stopwatch.h"

enum {
	BLOCKS_IPV6 = 30000, /* the /29s that registries have handed out */
};

/* In thousandths, by length, rounded from what the Internet's tables had in 2024. */
static const uint16_t shares[2][49] = {
	{[12] = 1,
         [14] = 1,
         [15] = 2,
         [16] = 14,
         [17] = 9,
         [18] = 14,
         [19] = 26,
         [20] = 46,
         [21] = 53,
         [22] = 115,
         [23] = 104,
         [24] = 615},
	{[29] = 25,
         [30] = 4,
         [31] = 2,
         [32] = 120,
         [33] = 17,
         [34] = 17,
         [35] = 7,
         [36] = 38,
         [38] = 10,
         [40] = 90,
         [42] = 15,
         [44] = 100,
         [45] = 15,
         [46] = 30,
         [47] = 35,
         [48] = 475},
};

static uint8_t
draw_length(struct dice *dice, bool is_ipv6)
{
	uint32_t left = roll(dice, 1000);
	uint8_t length = 0;

	while (left >= shares[is_ipv6][length])
		left -= shares[is_ipv6][length++];
	return length;
}

/* The first 64 bits of an address. */
static uint64_t
draw_address(struct dice *dice, bool is_ipv6)
{
	static const uint64_t registries[] = {0x240, 0x260, 0x280, 0x2a0, 0x2a1, 0x2c0};

	if (is_ipv6) {
		const uint64_t block = derive(0, roll(dice, BLOCKS_IPV6));

		return registries[block % 6] << 52 | block >> 47 << 35 | roll64(dice) >> 29;
	}

	const uint64_t first = 11 + roll(dice, 212);
	return (first + (first >= 127)) << 56 | roll64(dice) >> 8;
}

static void
invent_prefixes(struct dice *dice, bool is_ipv6, struct prefix *prefixes, uint32_t count)
{
	const uint32_t slots = 4 * count;
	uint64_t *seen = calloc(slots, sizeof(*seen));

	must(seen != NULL);
	for (uint32_t made = 0; made < count;) {
		const uint8_t length = draw_length(dice, is_ipv6);
		const uint64_t start = draw_address(dice, is_ipv6) & ~(UINT64_MAX >> length);
		const uint64_t bytes = htobe64(start);
		uint32_t slot = derive(start, length) % slots;

		while (seen[slot] != 0 && seen[slot] != (start | length))
			slot = (slot + 1) % slots;
		if (seen[slot] != 0)
			continue;
		seen[slot] = start | length;
		prefixes[made] = (struct prefix){.length = length, .gateway = roll(dice, GATEWAYS)};
		memcpy(&prefixes[made++].address, &bytes, sizeof(bytes));
	}
	free(seen);
}

void
internet_invent(struct internet *internet)
{
	struct dice dice = {1};

	*internet = (struct internet){.counts = {ROUTES_IPV4, ROUTES_IPV6},
	                              .destinations = calloc(2, sizeof(*internet->destinations))};
	for (int family = 0; family < 2; family++) {
		struct prefix *prefixes = calloc(internet->counts[family], sizeof(*prefixes));

		must(prefixes != NULL && internet->destinations != NULL);
		invent_prefixes(&dice, family, prefixes, internet->counts[family]);
		internet->prefixes[family] = prefixes;
		for (uint32_t i = 0; i < DESTINATIONS; i++) {
			const struct prefix *prefix =
				&prefixes[roll(&dice, internet->counts[family])];
			uint64_t halves[2] = {0, roll64(&dice)};

			memcpy(halves, &prefix->address, sizeof(halves[0]));
			halves[0] |= htobe64(roll64(&dice) >> prefix->length);
			memcpy(&internet->destinations[family][i], halves, sizeof(halves));
		}
	}
}

struct destination
gateway_address(bool is_ipv6, unsigned int gateway)
{
	return is_ipv6 ? (struct destination){{0xfe, 0x80, [15] = 10 + gateway}}
	               : (struct destination){{10, 0, 0, 10 + gateway}};
}

/* What Linux puts in the local table, which every lookup tries first. */
static void
add_local_routes(struct xdpb_network *network)
{
	static const struct xdpb_route routes[] = {
		{.family = AF_INET, .destination = {127}, .prefix_length = 8},
		{.family = AF_INET, .destination = {10, 0, 0, 1}, .prefix_length = 32},
		{.family = AF_INET6, .destination = {[15] = 1}, .prefix_length = 128},
		{.family = AF_INET6, .destination = {0x2a, 0, [15] = 1}, .prefix_length = 128},
	};

	for (size_t i = 0; i < sizeof(routes) / sizeof(*routes); i++) {
		struct xdpb_route route = routes[i];

		route.size = sizeof(route);
		route.table = RT_TABLE_LOCAL;
		route.type = RTN_LOCAL;
		must(xdpb_network_add_route(network, &route, XDPB_ROUTE_APPEND) == 0);
	}
}

struct xdpb_network *
network_start(void)
{
	struct xdpb_network *network = xdpb_network_create(NULL);
	struct xdpb_link link = {
		.size = sizeof(link),
		.ifindex = INGRESS,
		.flags = XDPB_LINK_UP | XDPB_LINK_FORWARD_IPV4 | XDPB_LINK_FORWARD_IPV6,
		.mtu = 1500,
		.mac = {2, 0, 0, 0, 0, 1},
	};

	must(network != NULL && xdpb_network_set_link(network, &link) == 0);
	link.ifindex = EGRESS;
	must(xdpb_network_set_link(network, &link) == 0);
	for (unsigned int i = 0; i < 2 * GATEWAYS; i++) {
		const struct destination address = gateway_address(i % 2, i / 2);
		struct xdpb_neighbour neighbour = {.size = sizeof(neighbour),
		                                   .ifindex = EGRESS,
		                                   .family = i % 2 != 0 ? AF_INET6 : AF_INET,
		                                   .state = NUD_PERMANENT,
		                                   .mac = {2, 0, 0, 0, 1, i / 2}};

		memcpy(neighbour.address, &address, sizeof(address));
		must(xdpb_network_set_neighbour(network, &neighbour) == 0);
	}
	add_local_routes(network);
	return network;
}

void
network_change(struct xdpb_network *network, bool is_ipv6, const struct prefix *prefix, bool adds)
{
	const struct destination gateway = gateway_address(is_ipv6, prefix->gateway);
	struct xdpb_hop hop = {.size = sizeof(hop),
	                       .ifindex = EGRESS,
	                       .gateway_family = is_ipv6 ? AF_INET6 : AF_INET};
	struct xdpb_route route = {.size = sizeof(route),
	                           .family = hop.gateway_family,
	                           .prefix_length = prefix->length,
	                           .hops = &hop,
	                           .hop_count = 1};

	memcpy(hop.gateway, &gateway, sizeof(gateway));
	memcpy(route.destination, &prefix->address, sizeof(prefix->address));
	must((adds ? xdpb_network_add_route(network, &route, XDPB_ROUTE_REPLACE)
	           : xdpb_network_delete_route(network, &route)) == 0);
}
