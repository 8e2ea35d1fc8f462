/* SPDX-License-Identifier: BSD-3-Clause */
/* GRO's list of waiting frames, and finding a frame's flow in it. */
#include "datapath/gro.h"

#include <netinet/if_ether.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "datapath/verdicts.h"
#include "map/bytes.h"

enum {
	VLAN_TAG_LENGTH = 4,
	MAX_VLAN_TAGS = 2,
	PLAIN_IPV4 = 0x45, /* the version and length of a header without options */
	PORTS_LENGTH = 4,
};

enum frame_class {
	FLOW,      /* TCP or UDP, straight after a plain IP header */
	UNRELATED, /* certainly of no such flow */
	OBSCURE,   /* perhaps of one: a fragment, options, extension headers, or cut short */
};

static __rte_always_inline uint64_t
mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash << 32 | hash >> 32;
}

/* Fills `layout` and `hash` for a FLOW. */
static __rte_always_inline enum frame_class
classify(const struct rte_mbuf *mbuf, struct xdpb_gro_layout *layout, uint32_t *hash)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	uint32_t length = mbuf->data_len;
	uint32_t l3 = ETH_HLEN;
	uint64_t sum = 0;

	/* Every frame that can merge is longer than this. */
	if (length < ETH_HLEN + MAX_VLAN_TAGS * VLAN_TAG_LENGTH + sizeof(struct iphdr))
		return OBSCURE;

	uint16_t type = xdpb_load16(frame + l3 - sizeof(type));
	while (type == RTE_BE16(ETH_P_8021Q) || type == RTE_BE16(ETH_P_8021AD)) {
		if (l3 == ETH_HLEN + MAX_VLAN_TAGS * VLAN_TAG_LENGTH)
			return UNRELATED;
		sum = mix(sum, xdpb_load32(frame + l3 - sizeof(type)));
		l3 += VLAN_TAG_LENGTH;
		type = xdpb_load16(frame + l3 - sizeof(type));
	}

	const uint8_t *ip = frame + l3;
	uint32_t l4 = l3;
	uint8_t protocol = 0;
	if (type == RTE_BE16(ETH_P_IP)) {
		l4 += sizeof(struct iphdr);
		if (length < l4 + PORTS_LENGTH || ip[0] != PLAIN_IPV4 ||
		    (xdpb_load16(ip + offsetof(struct iphdr, frag_off)) & ~RTE_BE16(IP_DF)) != 0)
			return OBSCURE;
		protocol = ip[offsetof(struct iphdr, protocol)];
		sum = mix(sum, xdpb_load64(ip + offsetof(struct iphdr, saddr)));
	} else if (type == RTE_BE16(ETH_P_IPV6)) {
		l4 += sizeof(struct ip6_hdr);
		if (length < l4 + PORTS_LENGTH || ip[0] >> 4 != 6)
			return OBSCURE;
		protocol = ip[offsetof(struct ip6_hdr, ip6_nxt)];
		for (size_t i = offsetof(struct ip6_hdr, ip6_src); i < sizeof(struct ip6_hdr);
		     i += 8)
			sum = mix(sum, xdpb_load64(ip + i));
	} else {
		return UNRELATED;
	}
	if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
		return type == RTE_BE16(ETH_P_IP) || protocol == IPPROTO_ICMPV6 ? UNRELATED
		                                                                : OBSCURE;

	*hash = mix(sum, (uint64_t)xdpb_load32(frame + l4) << 8 | protocol);
	layout->l3 = l3;
	layout->ip_length = l4 - l3;
	layout->protocol = protocol;
	return FLOW;
}

/* Whether the frame joined the newest item of its flow. `position` starts its bucket. */
static __rte_always_inline bool
join_flow(struct xdpb_gro *gro, uint32_t position, struct rte_mbuf *mbuf,
          struct xdpb_gro_layout layout, uint32_t hash)
{
	while (position != 0 && gro->items[position - 1].hash != hash)
		position = gro->items[position - 1].older;
	if (position-- == 0)
		return false;

	struct xdpb_gro_item *item = &gro->items[position];
	if (item->closed || memcmp(&item->layout, &layout, sizeof(layout)) != 0 ||
	    !xdpb_merge(gro->simd, item, gro->mbufs[position], mbuf))
		return false;
	gro->merged |= UINT64_C(1) << position;
	return true;
}

uint64_t
xdpb_gro_add(struct xdpb_gro *gro, struct rte_mbuf *const *mbufs, const struct xdpb_head *heads,
             uint64_t set, bool tcp_only)
{
	uint32_t count = gro->count;

	/* After a cpumap, or a program that read nothing, the headers are in no cache of ours. */
	for (uint64_t ahead = set; ahead != 0;) {
		const struct rte_mbuf *mbuf = mbufs[xdpb_set_take(&ahead)];

		rte_prefetch0(rte_pktmbuf_mtod(mbuf, void *));
	}
	gro->frames += xdpb_set_size(set);
	while (set != 0 && count < XDPB_MAX_BURST) {
		uint32_t i = xdpb_set_take(&set);
		struct rte_mbuf *mbuf = mbufs[i];
		struct xdpb_gro_layout layout = {.meta_length = heads[i].meta_length};
		uint32_t hash = 0;
		enum frame_class class = classify(mbuf, &layout, &hash);

		if (class == FLOW && !(tcp_only && layout.protocol == IPPROTO_UDP)) {
			uint8_t *bucket = &gro->buckets[hash >> 24];

			if (*bucket != 0 && join_flow(gro, *bucket, mbuf, layout, hash))
				continue;
			gro->items[count] = (struct xdpb_gro_item){
				.layout = layout,
				.hash = hash,
				.older = *bucket,
				.frames = 1,
			};
			*bucket = count + 1;
		} else if (class == OBSCURE) {
			/* No later frame may pass it by joining an earlier one. */
			memset(gro->buckets, 0, sizeof(gro->buckets));
		}
		gro->mbufs[count++] = mbuf;
	}
	gro->frames -= xdpb_set_size(set);
	gro->count = count;
	return set;
}

void
xdpb_gro_finish(struct xdpb_gro *gro)
{
	for (uint64_t merged = gro->merged; merged != 0;) {
		uint32_t i = xdpb_set_take(&merged);

		xdpb_merge_finish(&gro->items[i], gro->mbufs[i]);
	}
}

void
xdpb_gro_reset(struct xdpb_gro *gro)
{
	gro->count = 0;
	gro->frames = 0;
	gro->merged = 0;
	memset(gro->buckets, 0, sizeof(gro->buckets));
}
