/* SPDX-License-Identifier: BSD-3-Clause */
/* Header parsing shared by the example programs. */
#ifndef BPF_PROGS_PACKET_H
#define BPF_PROGS_PACKET_H

#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define MAX_VLAN_TAGS 2
#define MAX_IPV6_EXTENSIONS 4
#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV4_FRAGMENT_OFFSET 0x1fff
#define IPV6_FRAGMENT_OFFSET 0xfff8

struct vlan_tag {
	__be16 control;
	__be16 ethertype;
};

/* What every IPv6 extension header starts with, as the fragment header uses it. */
struct ipv6_extension {
	__u8 next_header;
	__u8 length; /* In units of 8 bytes, after the first. Not in a fragment header. */
	__be16 fragment_offset;
	__be32 fragment_id;
};

/* IPv4 addresses take their IPv6 form, ::ffff:a.b.c.d. */
struct flow {
	struct in6_addr source;
	struct in6_addr destination;
	/* Zero in later fragments, and in protocols other than TCP and UDP. */
	__be16 source_port;
	__be16 destination_port;
	__u32 protocol;
};

struct packet {
	struct flow flow;
	__u16 ip_length; /* As the IP header states it, that header included. */
	bool ipv6;
	bool tagged;
	bool fragment;
	bool later_fragment; /* Any but the first. */
};

enum parse_result {
	PARSE_IP,
	PARSE_NOT_IP,
	PARSE_MALFORMED,
};

struct cursor {
	void *next;
	void *end;
};

static __always_inline struct cursor
cursor_start(const struct xdp_md *ctx)
{
	return (struct cursor){(void *)(long)ctx->data, (void *)(long)ctx->data_end};
}

/* Steps over `size` bytes and returns their start, or NULL if the frame ends first. */
static __always_inline void *
cursor_take(struct cursor *cursor, __u32 size)
{
	void *header = cursor->next;

	if (header + size > cursor->end)
		return NULL;
	cursor->next = header + size;
	return header;
}

static __always_inline void
address_from_ipv4(struct in6_addr *address, __be32 ipv4)
{
	*address = (struct in6_addr){.s6_addr32 = {0, 0, bpf_htonl(0xffff), ipv4}};
}

static __always_inline bool
address_is_ipv4(const struct in6_addr *address)
{
	return (address->s6_addr32[0] | address->s6_addr32[1]) == 0 &&
	       address->s6_addr32[2] == bpf_htonl(0xffff);
}

static __always_inline __be32
address_to_ipv4(const struct in6_addr *address)
{
	return address->s6_addr32[3];
}

static __always_inline bool
parse_ipv4(struct cursor *cursor, struct packet *packet)
{
	struct iphdr *ip = cursor_take(cursor, sizeof(*ip));

	if (!ip || ip->version != 4 || ip->ihl < 5)
		return false;
	address_from_ipv4(&packet->flow.source, ip->saddr);
	address_from_ipv4(&packet->flow.destination, ip->daddr);
	packet->flow.protocol = ip->protocol;
	packet->ip_length = bpf_ntohs(ip->tot_len);
	packet->fragment = ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET);
	packet->later_fragment = ip->frag_off & bpf_htons(IPV4_FRAGMENT_OFFSET);
	cursor->next = (void *)ip + ip->ihl * 4;
	return true;
}

static __always_inline bool
is_ipv6_extension(__u32 protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static __always_inline bool
parse_ipv6(struct cursor *cursor, struct packet *packet)
{
	struct ipv6hdr *ip = cursor_take(cursor, sizeof(*ip));

	if (!ip || ip->version != 6)
		return false;

	__u32 protocol = ip->nexthdr;

	for (int i = 0; i < MAX_IPV6_EXTENSIONS && is_ipv6_extension(protocol); i++) {
		struct ipv6_extension *extension = cursor_take(cursor, sizeof(*extension));

		if (!extension)
			return false;
		if (protocol == IPPROTO_FRAGMENT) {
			packet->fragment = true;
			packet->later_fragment =
				extension->fragment_offset & bpf_htons(IPV6_FRAGMENT_OFFSET);
		} else {
			cursor->next += extension->length * 8;
		}
		protocol = extension->next_header;
		if (packet->later_fragment)
			break;
	}
	packet->flow.source = ip->saddr;
	packet->flow.destination = ip->daddr;
	packet->flow.protocol = protocol;
	packet->ip_length = bpf_ntohs(ip->payload_len) + sizeof(*ip);
	packet->ipv6 = true;
	/* A longer chain would hide the ports from a filter. */
	return packet->later_fragment || !is_ipv6_extension(protocol);
}

static __always_inline bool
parse_ports(struct cursor *cursor, struct packet *packet)
{
	struct flow *flow = &packet->flow;

	if (packet->later_fragment ||
	    (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP))
		return true;

	__be16 *ports = cursor_take(cursor, 2 * sizeof(*ports));

	if (!ports)
		return false;
	flow->source_port = ports[0];
	flow->destination_port = ports[1];
	return true;
}

static __always_inline bool
is_vlan(__be16 ethertype)
{
	return ethertype == bpf_htons(ETH_P_8021Q) || ethertype == bpf_htons(ETH_P_8021AD);
}

/* From the start of the frame. They are valid after PARSE_IP. */
struct offsets {
	__u32 ip;
	__u32 transport;
};

static __always_inline enum parse_result
parse_headers(const struct xdp_md *ctx, struct packet *packet, struct offsets *offsets)
{
	struct cursor cursor = cursor_start(ctx);
	struct ethhdr *eth = cursor_take(&cursor, sizeof(*eth));

	*packet = (struct packet){};
	if (!eth)
		return PARSE_MALFORMED;

	__be16 ethertype = eth->h_proto;

	for (int i = 0; i < MAX_VLAN_TAGS && is_vlan(ethertype); i++) {
		struct vlan_tag *tag = cursor_take(&cursor, sizeof(*tag));

		if (!tag)
			return PARSE_MALFORMED;
		ethertype = tag->ethertype;
		packet->tagged = true;
	}

	bool valid;

	offsets->ip = cursor.next - (void *)eth;
	if (ethertype == bpf_htons(ETH_P_IP))
		valid = parse_ipv4(&cursor, packet);
	else if (ethertype == bpf_htons(ETH_P_IPV6))
		valid = parse_ipv6(&cursor, packet);
	else if (is_vlan(ethertype)) /* Linux skips any number of tags with id 0. */
		return PARSE_MALFORMED;
	else
		return PARSE_NOT_IP;
	offsets->transport = cursor.next - (void *)eth;
	return valid && parse_ports(&cursor, packet) ? PARSE_IP : PARSE_MALFORMED;
}

static __always_inline enum parse_result
parse_packet(const struct xdp_md *ctx, struct packet *packet)
{
	struct offsets unused;

	return parse_headers(ctx, packet, &unused);
}

/* The same for both directions of a flow. It has no secret: a sender can predict it. */
static __always_inline __u32
flow_hash(const struct flow *flow)
{
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;
	__u64 hash = flow->protocol << 17 | (flow->source_port + flow->destination_port);

	for (int i = 0; i < 4; i++) {
		hash *= golden_ratio;
		hash ^= hash >> 32;
		hash += flow->source.s6_addr32[i] + flow->destination.s6_addr32[i];
	}
	return (hash * golden_ratio) >> 32;
}

#endif
