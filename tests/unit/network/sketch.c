/* SPDX-License-Identifier: BSD-3-Clause */
#include "sketch.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

struct xdpb_network *network;

void
begin(void)
{
	xdpb_network_put(network);
	network = xdpb_network_create(NULL);
	REQUIRE(network != NULL);
	for (uint32_t i = 1; i <= LINKS; i++)
		LINK(i, .flags = WORKING);
}

uint8_t
parse(const char *text, uint8_t *address, uint8_t *length)
{
	const uint8_t family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET;
	const char *slash = strchrnul(text, '/');
	char head[INET6_ADDRSTRLEN];

	snprintf(head, sizeof(head), "%.*s", (int)(slash - text), text);
	REQUIRE(inet_pton(family, head, address) == 1);
	if (length != NULL)
		*length = *slash != '\0' ? strtoul(slash + 1, NULL, 10) : xdpb_ip_bits(family);
	return family;
}

void
set_link(struct xdpb_link link)
{
	link.size = sizeof(link);
	link.mtu = link.mtu ?: 1500;
	link.mac[0] = 2;
	link.mac[5] = link.ifindex;
	snprintf(link.name, sizeof(link.name), "eth%u", link.ifindex);
	REQUIRE(xdpb_network_set_link(network, &link) == 0);
}

struct xdpb_hop
hop(uint32_t ifindex, const char *gateway)
{
	struct xdpb_hop made = {.size = sizeof(made), .ifindex = ifindex};

	if (gateway != NULL)
		made.gateway_family = parse(gateway, made.gateway, NULL);
	return made;
}

int
put_route(const char *prefix, struct xdpb_route route, enum xdpb_route_place place)
{
	route.size = sizeof(route);
	route.family = parse(prefix, route.destination, &route.prefix_length);
	return xdpb_network_add_route(network, &route, place);
}

int
take_route(const char *prefix, struct xdpb_route route)
{
	route.size = sizeof(route);
	route.family = parse(prefix, route.destination, &route.prefix_length);
	return xdpb_network_delete_route(network, &route);
}

void
set_neighbour(uint32_t ifindex, const char *address, uint16_t state)
{
	struct xdpb_neighbour neighbour = {.size = sizeof(neighbour),
	                                   .ifindex = ifindex,
	                                   .state = state,
	                                   .mac = {2, 0, 0, 0, 1}};

	neighbour.family = parse(address, neighbour.address, NULL);
	neighbour.mac[5] = neighbour.address[(xdpb_ip_bits(neighbour.family) / 8) - 1];
	REQUIRE(xdpb_network_set_neighbour(network, &neighbour) == 0);
}

struct xdpb_address
address_on(uint32_t ifindex, const char *prefix)
{
	struct xdpb_address address = {.size = sizeof(address), .ifindex = ifindex};
	uint8_t length;

	address.family = parse(prefix, address.address, &length);
	address.prefix_length = length;
	return address;
}

void
add_address(struct xdpb_address address)
{
	REQUIRE(xdpb_network_set_address(network, &address) == 0);
}

struct xdpb_fib_query
query_for(const char *destination, struct xdpb_fib_query query)
{
	query.family = parse(destination, query.destination, NULL);
	query.ifindex = query.ifindex ?: INGRESS;
	return query;
}

int
ask(struct xdpb_fib_query *query, uint32_t flags)
{
	return xdpb_network_lookup(network, (struct bpf_fib_lookup *)query, flags);
}

int
way_of(struct xdpb_fib_query query, uint32_t flags)
{
	const int result = ask(&query, flags | XDPB_FIB_SKIP_NEIGH);

	REQUIRE(result >= 0);
	return result == XDPB_FIB_SUCCESS ? (int)query.ifindex : -result;
}

bool
is_address(const uint8_t *bytes, const char *text)
{
	uint8_t address[16];

	return memcmp(bytes, address, xdpb_ip_bits(parse(text, address, NULL)) / 8) == 0;
}

struct xdpb_network_info
info(void)
{
	struct xdpb_network_info got = {.size = sizeof(got)};

	REQUIRE(xdpb_network_info(network, &got) == 0);
	return got;
}
