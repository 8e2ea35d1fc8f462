/* SPDX-License-Identifier: BSD-3-Clause */
/* The suite's frames: from many clients to one server. They are the same on every run. */
#ifndef XDPBURST_APP_BENCH_TRAFFIC_H
#define XDPBURST_APP_BENCH_TRAFFIC_H

#include <stdint.h>

#include "input.h"

#define TRAFFIC_SERVER_V4 "203.0.113.1"
#define TRAFFIC_SERVER_V6 "2001:db8::1"
#define TRAFFIC_PORT 80

enum traffic_kind {
	TRAFFIC_IPV4_TCP,
	TRAFFIC_IPV6_UDP,
	TRAFFIC_EVEN_MIX,    /* TCP and UDP, over IPv4 and IPv6. */
	TRAFFIC_MIXED_SIZES, /* TCP, a quarter IPv6. Seven small frames to four medium and one
	                        large. */
};

struct traffic_plan {
	uint32_t flows;
	enum traffic_kind kind;
};

/* A flow's IPv4 source address, in host order. No two are the same. */
uint32_t traffic_source(uint32_t flow);

/* Every flow as often as the others, in random order. Small frames have 64 or 74 bytes. */
struct packet_list traffic_make(const struct traffic_plan *plan);

#endif
