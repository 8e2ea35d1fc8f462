/* SPDX-License-Identifier: BSD-3-Clause */
/* What helpers and engines use of a network. Callers are inside an RCU read section. */
#ifndef XDPB_NETWORK_QUERY_H
#define XDPB_NETWORK_QUERY_H

#include <stdbool.h>
#include <stdint.h>

struct xdpb_network;

/* struct bpf_fib_lookup as the newest kernels have it. A program's may lie at any address. */
struct __attribute__((packed, may_alias)) xdpb_fib_query {
	uint8_t family;
	uint8_t protocol;
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t length; /* in the answer, the MTU */
	uint32_t ifindex;
	union __attribute__((packed)) {
		uint8_t tos;
		uint32_t flow_info;
		uint32_t metric;
	};
	uint8_t source[16];
	uint8_t destination[16];
	union __attribute__((packed)) {
		uint32_t table;
		struct __attribute__((packed)) {
			uint16_t vlan_protocol;
			uint16_t vlan_control;
		};
	};
	union __attribute__((packed)) {
		uint32_t mark;
		uint8_t source_mac[6];
	};
	uint8_t destination_mac[6];
};

_Static_assert(sizeof(struct xdpb_fib_query) == 64, "the size of struct bpf_fib_lookup");

/* BPF_FIB_LOOKUP_* and BPF_FIB_LKUP_RET_*, of which older headers lack some. */
enum {
	XDPB_FIB_DIRECT = 1 << 0,
	XDPB_FIB_OUTPUT = 1 << 1,
	XDPB_FIB_SKIP_NEIGH = 1 << 2,
	XDPB_FIB_TBID = 1 << 3,
	XDPB_FIB_SRC = 1 << 4,
	XDPB_FIB_MARK = 1 << 5,
	XDPB_FIB_VLAN = 1 << 6,
	XDPB_FIB_VLAN_INPUT = 1 << 7,
	XDPB_FIB_FLAGS = (1 << 8) - 1,
};

enum xdpb_fib_result {
	XDPB_FIB_SUCCESS,
	XDPB_FIB_BLACKHOLE,
	XDPB_FIB_UNREACHABLE,
	XDPB_FIB_PROHIBIT,
	XDPB_FIB_NOT_FWDED,
	XDPB_FIB_FWD_DISABLED,
	XDPB_FIB_UNSUPP_LWT,
	XDPB_FIB_NO_NEIGH,
	XDPB_FIB_FRAG_NEEDED,
	XDPB_FIB_NO_SRC_ADDR,
	XDPB_FIB_VLAN_FAILURE,
};

/* bpf_fib_lookup() for a packet. Gives an xdpb_fib_result or a negative errno value. */
int xdpb_net_lookup(const struct xdpb_network *network, struct xdpb_fib_query *query,
                    uint32_t flags);

#endif
