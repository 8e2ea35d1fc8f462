/* SPDX-License-Identifier: BSD-3-Clause */
/* A small network, described with addresses as text. */
#ifndef XDPB_TEST_SKETCH_H
#define XDPB_TEST_SKETCH_H

#include "harness.h"
#include "network/lookup.h"

enum {
	/* Link N is called ethN, has the MAC address 02:00:00:00:00:N, and an MTU of 1,500. */
	LINKS = 4,
	INGRESS = 2,
	WORKING = XDPB_LINK_UP | XDPB_LINK_FORWARD_IPV4 | XDPB_LINK_FORWARD_IPV6,
};

extern struct xdpb_network *network;

/* Replaces `network` with one that has only the links. */
void begin(void);

/* Reads "address" or "address/length", and gives the family. `length` may be NULL. */
uint8_t parse(const char *text, uint8_t *address, uint8_t *length);

void set_link(struct xdpb_link link);
#define LINK(...) set_link((struct xdpb_link){.ifindex = __VA_ARGS__})

/* `gateway` may be NULL. */
struct xdpb_hop hop(uint32_t ifindex, const char *gateway);
#define HOPS(...)                                 \
	.hops = (struct xdpb_hop[]){__VA_ARGS__}, \
	.hop_count = RTE_DIM(((struct xdpb_hop[]){__VA_ARGS__}))
#define VIA(ifindex, gateway) HOPS(hop(ifindex, gateway))

int put_route(const char *prefix, struct xdpb_route route, enum xdpb_route_place place);
int take_route(const char *prefix, struct xdpb_route route);
#define PUT(place, prefix, ...) \
	CU_ASSERT_EQUAL(put_route(prefix, (struct xdpb_route){__VA_ARGS__}, XDPB_ROUTE_##place), 0)
#define ROUTE(...) PUT(APPEND, __VA_ARGS__)
#define DELETE(prefix, ...) take_route(prefix, (struct xdpb_route){__VA_ARGS__})

#define NEXTHOP(...)              \
	xdpb_network_set_nexthop( \
		network, &(struct xdpb_nexthop){sizeof(struct xdpb_nexthop), .id = __VA_ARGS__})
#define MEMBER(id, share) {sizeof(struct xdpb_hop), .nexthop_id = (id), .weight = (share)}

/* Its MAC address is 02:00:00:00:01 and the last byte of its IP address. */
void set_neighbour(uint32_t ifindex, const char *address, uint16_t state);

struct xdpb_address address_on(uint32_t ifindex, const char *prefix);
void add_address(struct xdpb_address address);

/* Fills in the family, the destination and, if it is 0, the ifindex. */
struct xdpb_fib_query query_for(const char *destination, struct xdpb_fib_query query);
#define QUERY(destination, ...) query_for(destination, (struct xdpb_fib_query){__VA_ARGS__})

int ask(struct xdpb_fib_query *query, uint32_t flags);

/* Without looking at neighbours: the ifindex that the packet leaves by, or the result, negated. */
int way_of(struct xdpb_fib_query query, uint32_t flags);
#define WAY(destination) way_of(QUERY(destination, 0), 0)

bool is_address(const uint8_t *bytes, const char *text);
struct xdpb_network_info info(void);

#endif
