/* SPDX-License-Identifier: BSD-3-Clause */
/* What the maps of gateway.c hold, for the program and for whatever controls it. */
#ifndef BPF_PROGS_GATEWAY_H
#define BPF_PROGS_GATEWAY_H

#include <stdbool.h>

#include <linux/if_ether.h>
#include <linux/in6.h>
#include <linux/types.h>

#define MAX_NEXT_HOPS 256

enum direction {
	INBOUND,
	OUTBOUND,
	DIRECTIONS,
};

enum counter {
	COUNT_RECEIVED,
	COUNT_IPV4,
	COUNT_IPV6,
	COUNT_TCP,
	COUNT_UDP,
	COUNT_NEW_SESSION,
	/* Each frame ends in one of these. */
	COUNT_INBOUND,
	COUNT_OUTBOUND,
	COUNT_FOR_HOST,
	COUNT_MALFORMED,
	COUNT_DENIED,
	COUNT_NO_SESSION,
	COUNT_NO_NEXT_HOP,
	COUNTERS,
};

struct settings {
	__u32 uplink; /* The next hop of replies. */
	__u8 mac[ETH_ALEN];
	bool filtering;   /* Drop the sources in denied_v4 and denied_v6. */
	bool require_syn; /* Only a SYN opens a TCP session. */
	bool accounting;  /* Count each session's traffic. */
};

struct endpoint {
	struct in6_addr address;
	__be16 port;
	__u16 protocol;
};

/* Its address has the IP version of its service. */
struct server {
	struct endpoint endpoint;
	__u32 next_hop;
};

struct session {
	struct server server;
	__u64 packets[DIRECTIONS];
	__u64 bytes[DIRECTIONS];
};

struct next_hop {
	__u8 mac[ETH_ALEN];
	__u16 mtu; /* 0: the slot is not in use. */
};

#endif
