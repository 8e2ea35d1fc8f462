/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hints for tuned code's hash lookups, from the elements that recent packets have found.
 *
 * A lookup is a chain of dependent loads, and the rest of its packet waits for the last. So before
 * a burst runs, a quick hash of each frame's addresses and ports picks the element that this flow
 * found last time. That needs nothing of the program, and the packets' waits overlap. A hint is
 * only a guess, which the lookup checks. So the hashes need no secret, and any frame will do.
 */
#ifndef XDPB_ENGINE_LLVM_RECENT_H
#define XDPB_ENGINE_LLVM_RECENT_H

#include <stdalign.h>

#include "helper/run.h"
#include "map/key.h"

enum {
	XDPB_RECENT_BITS = 16,
	/* In packets. A way is left after a period in which one in so many has got a wrong hint. */
	XDPB_RECENT_PERIOD = 1 << 18,
	XDPB_RECENT_MISS_RATIO = 6,
	/* In periods, after which the first way is tried again. */
	XDPB_RECENT_RETRY = 128,
};

/* What picks the place of a lookup's hint. They are tried in this order. */
enum xdpb_recent_way {
	XDPB_RECENT_BY_FLOW,
	XDPB_RECENT_BY_KEY, /* for keys that the flow does not tell, as in a tunnel */
	XDPB_RECENT_UNUSED, /* too many keys are in use */
};

/* One worker's, for one lookup. Starts as zeros. */
struct xdpb_recent {
	uint32_t way;
	uint32_t periods;
	uint32_t packets; /* in this period */
	uint32_t misses;  /* likewise: keys found in spite of a wrong hint; none if it is unused */
};

/* One worker's, for all lookups. Starts as zeros. */
struct xdpb_recent_table {
	alignas(64) struct xdpb_recent sites[XDPB_MAX_HINTED_SITES];
	uint32_t numbers[]; /* by place and then by site, so that a flow has them together */
};

static inline size_t
xdpb_recent_table_size(uint32_t sites)
{
	return sizeof(struct xdpb_recent_table) + (sites * sizeof(uint32_t) << XDPB_RECENT_BITS);
}

/* The way for a burst of so many packets. */
static inline enum xdpb_recent_way
xdpb_recent_choose(struct xdpb_recent *recent, uint32_t packets)
{
	recent->packets += packets;
	if (__builtin_expect(recent->packets < XDPB_RECENT_PERIOD, true))
		return recent->way;
	if (recent->misses > XDPB_RECENT_PERIOD / XDPB_RECENT_MISS_RATIO)
		recent->way++;
	if (++recent->periods % XDPB_RECENT_RETRY == 0)
		recent->way = XDPB_RECENT_BY_FLOW;
	recent->packets = recent->misses = 0;
	return recent->way;
}

#ifdef XDPB_BITCODE
#include <nmmintrin.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

/* Whether so many bytes from the frame's start can be read, even if they are not the frame's. */
static inline bool
xdpb_mbuf_reaches(const struct rte_mbuf *mbuf, uint32_t bytes)
{
	return likely(mbuf->data_len >= bytes) || mbuf->data_off + bytes <= mbuf->buf_len;
}

/* It has no branch on the IP version, which mixed traffic would mispredict. */
static inline uint16_t
xdpb_recent_flow_place(const struct rte_mbuf *mbuf)
{
	enum {
		ETHER_TYPE = 12,
		/* These twelve bytes are IPv4's addresses and ports, or most of IPv6's source. */
		SOURCE = 26,
		IPV4_TAIL = 30,
		IPV6_TAIL = 50, /* the destination's last four bytes, and the ports */
		END = 58,
	};
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);

	if (!xdpb_mbuf_reaches(mbuf, END))
		return 0;

	const bool is_ipv6 = xdpb_load16(frame + ETHER_TYPE) == RTE_BE16(RTE_ETHER_TYPE_IPV6);
	const uint64_t sum =
		_mm_crc32_u64(xdpb_load32(frame + SOURCE), xdpb_load64(frame + IPV4_TAIL));

	return _mm_crc32_u64(sum, xdpb_load64(frame + (is_ipv6 ? IPV6_TAIL : IPV4_TAIL)));
}

static inline uint16_t
xdpb_recent_key_place(const void *bytes, uint32_t key_size)
{
	struct xdpb_key key;

	xdpb_key_init(&key, bytes, key_size);
	return xdpb_key_mix(&key) >> (64 - XDPB_RECENT_BITS);
}
#endif

#endif
