/* SPDX-License-Identifier: BSD-3-Clause */
/* Cheap tests come first, and checksums last. */
#include "datapath/merge.h"

#include <netinet/in.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "datapath/burst.h"
#include "datapath/checksum.h"

enum {
	MAX_FRAME_LENGTH = UINT16_MAX,
	/* A segment with one of these is a merge's last. */
	TCP_ENDING_FLAGS = RTE_TCP_PSH_FLAG | RTE_TCP_FIN_FLAG,
	/* A segment with one of these stays alone. */
	TCP_LONE_FLAGS = RTE_TCP_SYN_FLAG | RTE_TCP_RST_FLAG | RTE_TCP_URG_FLAG | RTE_TCP_CWR_FLAG,
};

#define VLAN_STRIPPED (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_QINQ_STRIPPED)
#define L3(type, mbuf, layout) rte_pktmbuf_mtod_offset(mbuf, struct type *, (layout).l3)
#define L4(type, mbuf, layout) rte_pktmbuf_mtod_offset(mbuf, struct type *, l4_offset(layout))

static inline uint32_t
l4_offset(struct xdpb_gro_layout layout)
{
	return layout.l3 + layout.ip_length;
}

static inline bool
is_ipv4(struct xdpb_gro_layout layout)
{
	return layout.ip_length == sizeof(struct rte_ipv4_hdr);
}

/* Both versions of IP end their header with the two addresses. */
static inline uint32_t
addresses_length(struct xdpb_gro_layout layout)
{
	return 2 * (is_ipv4(layout) ? sizeof(struct in_addr) : sizeof(struct in6_addr));
}

static inline uint32_t
addresses_offset(struct xdpb_gro_layout layout)
{
	return l4_offset(layout) - addresses_length(layout);
}

/* The sum of the pseudo-header, and of the frame from its L4 header up to `end`. */
static __rte_always_inline uint16_t
l4_sum(enum xdpb_simd simd, const struct rte_mbuf *mbuf, struct xdpb_gro_layout layout,
       uint32_t end)
{
	uint32_t start = addresses_offset(layout);

	return xdpb_sum_fold(
		xdpb_sum(simd, rte_pktmbuf_mtod_offset(mbuf, uint8_t *, start), end - start) +
		rte_cpu_to_be_16(layout.protocol) +
		rte_cpu_to_be_16(mbuf->pkt_len - l4_offset(layout)));
}

static __rte_always_inline uint16_t
ipv4_sum(const struct rte_mbuf *mbuf, struct xdpb_gro_layout layout)
{
	return xdpb_sum_fold(xdpb_sum(XDPB_SIMD_NONE,
	                              rte_pktmbuf_mtod_offset(mbuf, uint8_t *, layout.l3),
	                              sizeof(struct rte_ipv4_hdr)));
}

/* The NIC's word is not taken: a program may have written to the frame since. */
static __rte_always_inline bool
checksums_hold(enum xdpb_simd simd, const struct rte_mbuf *mbuf, struct xdpb_gro_layout layout)
{
	return (!is_ipv4(layout) || ipv4_sum(mbuf, layout) == UINT16_MAX) &&
	       l4_sum(simd, mbuf, layout, mbuf->data_len) == UINT16_MAX;
}

/* The length of all headers of a frame that is fit to merge, or 0. Checksums are not tested. */
static __rte_always_inline uint32_t
mergeable_headers(const struct rte_mbuf *mbuf, struct xdpb_gro_layout layout)
{
	uint32_t length = mbuf->data_len;
	uint32_t ip_end =
		is_ipv4(layout)
			? (uint32_t)layout.l3 +
				  rte_be_to_cpu_16(L3(rte_ipv4_hdr, mbuf, layout)->total_length)
			: l4_offset(layout) +
				  rte_be_to_cpu_16(L3(rte_ipv6_hdr, mbuf, layout)->payload_len);

	if (ip_end != length || mbuf->nb_segs != 1 || !xdpb_mbuf_is_private(mbuf))
		return 0;
	if (layout.protocol == IPPROTO_UDP) {
		const struct rte_udp_hdr *udp = L4(rte_udp_hdr, mbuf, layout);

		if (length <= l4_offset(layout) + sizeof(*udp) || udp->dgram_cksum == 0 ||
		    rte_be_to_cpu_16(udp->dgram_len) != length - l4_offset(layout))
			return 0;
		return l4_offset(layout) + sizeof(*udp);
	}

	const struct rte_tcp_hdr *tcp = L4(rte_tcp_hdr, mbuf, layout);
	if (length <= l4_offset(layout) + sizeof(*tcp) || (tcp->tcp_flags & TCP_LONE_FLAGS) != 0)
		return 0;

	uint32_t headers = l4_offset(layout) + (tcp->data_off >> 4) * sizeof(uint32_t);
	return headers >= l4_offset(layout) + sizeof(*tcp) && headers < length ? headers : 0;
}

/* Compares `length` bytes of two frames, a multiple of 4, from `start` on. */
static __rte_always_inline bool
same_words(const struct rte_mbuf *first, const struct rte_mbuf *next, ptrdiff_t start,
           size_t length)
{
	const uint8_t *left = rte_pktmbuf_mtod_offset(first, const uint8_t *, start);
	const uint8_t *right = rte_pktmbuf_mtod_offset(next, const uint8_t *, start);
	uint64_t differences = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i + sizeof(uint64_t) <= length; i += sizeof(uint64_t))
		differences |= xdpb_load64(left + i) ^ xdpb_load64(right + i);
	if (length % sizeof(uint64_t) != 0)
		differences |= xdpb_load32(left + length - sizeof(uint32_t)) ^
		               xdpb_load32(right + length - sizeof(uint32_t));
	return differences == 0;
}

static __rte_always_inline bool
link_matches(struct xdpb_gro_layout layout, const struct rte_mbuf *first,
             const struct rte_mbuf *next)
{
	uint64_t stripped = first->ol_flags & VLAN_STRIPPED;

	if (stripped != (next->ol_flags & VLAN_STRIPPED) ||
	    (stripped != 0 && first->vlan_tci != next->vlan_tci) ||
	    ((stripped & RTE_MBUF_F_RX_QINQ_STRIPPED) != 0 &&
	     first->vlan_tci_outer != next->vlan_tci_outer))
		return false;
	/* Two bytes of IP complete the word: the version, and the TOS or traffic class. */
	if (likely(layout.meta_length == 0 && layout.l3 == RTE_ETHER_HDR_LEN))
		return same_words(first, next, 0, RTE_ETHER_HDR_LEN + 2);
	return same_words(first, next, -layout.meta_length, layout.meta_length + layout.l3 + 2);
}

static __rte_always_inline bool
ip_follows(const struct xdpb_gro_item *item, struct xdpb_gro_layout layout,
           const struct rte_mbuf *first, const struct rte_mbuf *next)
{
	/* The addresses, and the ports after them. */
	if (!same_words(first, next, addresses_offset(layout),
	                addresses_length(layout) + sizeof(uint32_t)))
		return false;
	if (!is_ipv4(layout)) {
		const struct rte_ipv6_hdr *ip = L3(rte_ipv6_hdr, first, layout);
		const struct rte_ipv6_hdr *next_ip = L3(rte_ipv6_hdr, next, layout);

		return ip->vtc_flow == next_ip->vtc_flow && ip->hop_limits == next_ip->hop_limits;
	}

	const struct rte_ipv4_hdr *ip = L3(rte_ipv4_hdr, first, layout);
	const struct rte_ipv4_hdr *next_ip = L3(rte_ipv4_hdr, next, layout);
	uint16_t id_step = rte_be_to_cpu_16(next_ip->packet_id) - rte_be_to_cpu_16(ip->packet_id);
	if (ip->time_to_live != next_ip->time_to_live ||
	    ip->fragment_offset != next_ip->fragment_offset)
		return false;
	/* With DF, the only bit that can be set here, the ID has no meaning (RFC 6864). */
	return ip->fragment_offset != 0 || id_step == item->frames;
}

static __rte_always_inline bool
tcp_follows(const struct xdpb_gro_item *item, struct xdpb_gro_layout layout,
            const struct rte_mbuf *first, const struct rte_mbuf *next)
{
	const struct rte_tcp_hdr *tcp = L4(rte_tcp_hdr, first, layout);
	const struct rte_tcp_hdr *next_tcp = L4(rte_tcp_hdr, next, layout);
	uint32_t payload = first->pkt_len - item->header_length;

	/* An ending flag of the first segment makes the flags differ. */
	return rte_be_to_cpu_32(next_tcp->sent_seq) == rte_be_to_cpu_32(tcp->sent_seq) + payload &&
	       (next_tcp->tcp_flags & ~TCP_ENDING_FLAGS) == tcp->tcp_flags &&
	       next_tcp->recv_ack == tcp->recv_ack && next_tcp->data_off == tcp->data_off &&
	       next_tcp->rx_win == tcp->rx_win && next_tcp->tcp_urp == tcp->tcp_urp &&
	       same_words(first, next, l4_offset(layout) + sizeof(*tcp),
	                  item->header_length - l4_offset(layout) - sizeof(*tcp));
}

static __rte_always_inline bool
follows(const struct xdpb_gro_item *item, struct xdpb_gro_layout layout,
        const struct rte_mbuf *first, const struct rte_mbuf *next)
{
	uint32_t payload = next->data_len - item->header_length;

	return payload <= item->segment_size && first->pkt_len + payload <= MAX_FRAME_LENGTH &&
	       mergeable_headers(next, layout) == item->header_length &&
	       (layout.protocol != IPPROTO_TCP || tcp_follows(item, layout, first, next)) &&
	       ip_follows(item, layout, first, next) && link_matches(layout, first, next);
}

static __rte_always_inline void
append(struct xdpb_gro_item *item, struct xdpb_gro_layout layout, struct rte_mbuf *first,
       struct rte_mbuf *next)
{
	if (layout.protocol == IPPROTO_TCP)
		L4(rte_tcp_hdr, first, layout)->tcp_flags =
			L4(rte_tcp_hdr, next, layout)->tcp_flags;
	rte_pktmbuf_adj(next, item->header_length);
	item->last->next = next;
	item->last = next;
	item->frames++;
	item->closed =
		next->data_len < item->segment_size || item->frames == XDPB_MAX_MERGED_SEGMENTS;
	first->pkt_len += next->data_len;
	first->nb_segs++;
}

/* The last two arguments repeat the item's layout as constants. */
static __rte_always_inline bool
merge(enum xdpb_simd simd, struct xdpb_gro_item *item, struct rte_mbuf *first,
      struct rte_mbuf *next, uint8_t ip_length, uint8_t protocol)
{
	struct xdpb_gro_layout layout = {item->layout.l3, ip_length, protocol,
	                                 item->layout.meta_length};
	bool alone = item->frames == 1;

	if (alone) {
		item->header_length = mergeable_headers(first, layout);
		if (item->header_length == 0)
			return false;
		item->segment_size = first->data_len - item->header_length;
		item->last = first;
	}
	if (!follows(item, layout, first, next) || !checksums_hold(simd, next, layout) ||
	    (alone && !checksums_hold(simd, first, layout)))
		return false;
	append(item, layout, first, next);
	return true;
}

bool
xdpb_merge(enum xdpb_simd simd, struct xdpb_gro_item *item, struct rte_mbuf *first,
           struct rte_mbuf *next)
{
	bool tcp = item->layout.protocol == IPPROTO_TCP;

	if (is_ipv4(item->layout))
		return tcp ? merge(simd, item, first, next, sizeof(struct rte_ipv4_hdr),
		                   IPPROTO_TCP)
		           : merge(simd, item, first, next, sizeof(struct rte_ipv4_hdr),
		                   IPPROTO_UDP);
	return tcp ? merge(simd, item, first, next, sizeof(struct rte_ipv6_hdr), IPPROTO_TCP)
	           : merge(simd, item, first, next, sizeof(struct rte_ipv6_hdr), IPPROTO_UDP);
}

void
xdpb_merge_finish(const struct xdpb_gro_item *item, struct rte_mbuf *first)
{
	struct xdpb_gro_layout layout = item->layout;
	rte_be16_t l4_length = rte_cpu_to_be_16(first->pkt_len - l4_offset(layout));
	uint16_t pseudo_sum = l4_sum(XDPB_SIMD_NONE, first, layout, l4_offset(layout));

	if (is_ipv4(layout)) {
		struct rte_ipv4_hdr *ip = L3(rte_ipv4_hdr, first, layout);

		ip->total_length = rte_cpu_to_be_16(first->pkt_len - layout.l3);
		ip->hdr_checksum = 0;
		ip->hdr_checksum = ~ipv4_sum(first, layout);
		first->ol_flags |= RTE_MBUF_F_TX_IPV4;
	} else {
		L3(rte_ipv6_hdr, first, layout)->payload_len = l4_length;
		first->ol_flags |= RTE_MBUF_F_TX_IPV6;
	}
	if (layout.protocol == IPPROTO_TCP) {
		L4(rte_tcp_hdr, first, layout)->cksum = pseudo_sum;
		first->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
	} else {
		L4(rte_udp_hdr, first, layout)->dgram_len = l4_length;
		L4(rte_udp_hdr, first, layout)->dgram_cksum = pseudo_sum;
		first->ol_flags |= RTE_MBUF_F_TX_UDP_SEG;
	}
	first->tx_offload = rte_mbuf_tx_offload(layout.l3, layout.ip_length,
	                                        item->header_length - l4_offset(layout),
	                                        item->segment_size, 0, 0, 0);
}
