/* SPDX-License-Identifier: BSD-3-Clause */
/* A made-up table of the Internet's size and shape, and traffic for all of it. */
#ifndef XDPB_BENCH_ROUTES_INTERNET_H
#define XDPB_BENCH_ROUTES_INTERNET_H

#include <stdbool.h>
#include <stdint.h>

#include <xdpburst.h>

#include "feeder.h"

enum {
	ROUTES_IPV4 = 1000000,
	ROUTES_IPV6 = 200000,
	GATEWAYS = 16, /* of each family */
	INGRESS = 1,   /* where a test run's packets arrive */
	EGRESS = 10,
};

struct prefix {
	struct destination address;
	uint8_t length;
	uint8_t gateway;
};

/* Each array is by whether the family is IPv6. */
struct internet {
	struct prefix *prefixes[2];
	uint32_t counts[2];
	struct destination (*destinations)[DESTINATIONS];
};

/* Each prefix occurs once. Each destination is a random address of a random prefix. */
void internet_invent(struct internet *internet);

struct destination gateway_address(bool is_ipv6, unsigned int gateway);

/* The links and neighbours that kernel_start() makes. */
struct xdpb_network *network_start(void);

/* Adds or deletes the route. */
void network_change(struct xdpb_network *network, bool is_ipv6, const struct prefix *prefix,
                    bool adds);

/* in_kernel.c, in a namespace of its own. The paths are those of the router and the feeder. */
void kernel_start(const struct internet *internet, char *const *paths);
void kernel_load_routes(const struct internet *internet);

/* Routes the frame in place, and gives the verdict. */
uint32_t kernel_route(uint8_t *frame);

/* The nanoseconds for a packet like `frame`, over the next `count` destinations. */
double kernel_time(const uint8_t *frame, bool is_empty, int count);

#endif
