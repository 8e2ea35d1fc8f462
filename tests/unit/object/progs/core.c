/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct xdp_md___moved {
	__u32 imaginary;
	__u32 egress_ifindex;
	__u64 rx_queue_index;
	void *data_meta;
	__s64 ingress_ifindex;
};

struct iphdr___flat {
	__u32 daddr;
	__u32 tot_len;
	__s8 ttl;
};

struct ethhdr___long {
	unsigned char h_source[8];
};

struct ipv6hdr___part {
	struct {
		union {
			__u32 u6_addr32[4];
		} in6_u;
	} daddr;
};

struct tcphdr___bits {
	__u8 syn : 1, doff : 5;
};

/* Matching compares the names of integer types. gcc and clang agree on this one, not on short. */
struct xdp_md___same {
	__u32 data_end, data;
};

struct homemade {
	__u32 first, second;
};

struct bpf_ringbuf {
	int mask;
};

struct task_struct {
	int pid;
};

struct task_struct___old {
	long state;
};
#pragma clang attribute pop

enum xdp_action___own {
	XDP_TX___own = 77,
	XDP_IMAGINARY
};
enum bpf_func_id___own {
	BPF_FUNC_loop___own = 1
};

#define FIELD(type, field, kind) __builtin_preserve_field_info(((type *)0)->field, kind)
#define CASE(name, expected, expression)                \
	SEC("xdp") int name(struct xdp_md___moved *ctx) \
	{                                               \
		return expression;                      \
	}

#include "../core_cases.h"

CASE(narrowed_load, , ctx->rx_queue_index >> 32)
CASE(unresolved_signed_load, , ctx->ingress_ifindex >> 32)
CASE(unresolved_field, , ctx->imaginary)
CASE(unresolved_enumerator, , bpf_core_enum_value(enum xdp_action___own, XDP_IMAGINARY))
CASE(own_layout, , ((struct homemade *)ctx)->second)
CASE(own_local_id, , bpf_core_type_id_local(struct homemade))
CASE(own_target_id, , bpf_core_type_id_kernel(struct iphdr___flat))
