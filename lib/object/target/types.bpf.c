/* SPDX-License-Identifier: BSD-3-Clause */
/* The types that CO-RE relocations resolve against. Only the BTF of this file is used. */

/* linux/icmp.h would pull in the C library through linux/if.h, for one constant. */
#define _LINUX_IF_H
#define IFNAMSIZ 16

#include <linux/bpf.h>
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/if_ether.h>
#include <linux/igmp.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

/* RFC 9293 with the accurate ECN bit, which older UAPI headers lack. */
struct tcphdr {
	__be16 source, dest;
	__be32 seq, ack_seq;
	__u16 ae : 1, res1 : 3, doff : 4;
	__u16 fin : 1, syn : 1, rst : 1, psh : 1, ack : 1, urg : 1, ece : 1, cwr : 1;
	__be16 window;
	__sum16 check;
	__be16 urg_ptr;
};

/* An IEEE 802.1Q tag, which the UAPI headers leave out. */
struct vlan_hdr {
	__be16 h_vlan_TCI, h_vlan_encapsulated_proto;
};

/* A type gets into BTF by being used. */
union {
	struct xdp_md xdp_md;
	struct bpf_devmap_val bpf_devmap_val;
	struct bpf_cpumap_val bpf_cpumap_val;
	struct bpf_spin_lock bpf_spin_lock;
	struct bpf_sock_tuple bpf_sock_tuple;
	enum xdp_action xdp_action;
	enum bpf_func_id bpf_func_id;
	enum bpf_map_type bpf_map_type;
	enum bpf_prog_type bpf_prog_type;
	enum bpf_attach_type bpf_attach_type;
	enum bpf_check_mtu_flags bpf_check_mtu_flags;
	enum bpf_check_mtu_ret bpf_check_mtu_ret;

	struct ethhdr ethhdr;
	struct vlan_hdr vlan_hdr;
	struct iphdr iphdr;
	struct in_addr in_addr;
	struct ipv6hdr ipv6hdr;
	struct ipv6_opt_hdr ipv6_opt_hdr;
	struct ipv6_rt_hdr ipv6_rt_hdr;
	struct ip_auth_hdr ip_auth_hdr;
	struct ip_esp_hdr ip_esp_hdr;
	struct icmphdr icmphdr;
	struct icmp6hdr icmp6hdr;
	struct igmphdr igmphdr;
	struct tcphdr tcphdr;
	struct udphdr udphdr;

	u8 u8;
	u16 u16;
	u32 u32;
	u64 u64;
	s8 s8;
	s16 s16;
	s32 s32;
	s64 s64;
} xdpb_target_types;
