/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ceilings share for reading and writing frames. */
#ifndef XDPBURST_APP_BENCH_CEILING_FRAMES_H
#define XDPBURST_APP_BENCH_CEILING_FRAMES_H

#include <netinet/in.h>

#include <rte_byteorder.h>
#include <rte_mbuf.h>

#include "map/bytes.h"

/* Offsets in a frame. */
enum {
	ETHER_SOURCE = 6,
	ETHER_TYPE = 12,
	IPV4_HEADER = 14,
	IPV4_LENGTH = 16,
	IPV4_FRAGMENT = 20,
	IPV4_TTL = 22,
	IPV4_CHECKSUM = 24,
	IPV4_SOURCE = 26,
	IPV4_DESTINATION = 30,
	TCP_PORTS = 34,
	TCP_DESTINATION = 36,
	TCP_FLAGS = 47,
	TCP_CHECKSUM = 50,
	TCP_END = 54,
};

/* As in the examples' traffic.h. */
struct traffic {
	uint64_t packets;
	uint64_t bytes;
};

XDPB_INLINE void
store16(void *bytes, uint16_t word)
{
	memcpy(bytes, &word, sizeof(word));
}

XDPB_INLINE void
store64(void *bytes, uint64_t word)
{
	memcpy(bytes, &word, sizeof(word));
}

/* No tag, no options, and no fragment. */
XDPB_INLINE bool
is_plain_tcp(const uint8_t *frame, uint32_t length)
{
	return length >= TCP_END &&
	       (xdpb_load32(frame + ETHER_TYPE) & RTE_BE32(0xffffff00)) == RTE_BE32(0x08004500) &&
	       (xdpb_load32(frame + IPV4_FRAGMENT) & RTE_BE32(0x3fff00ff)) == RTE_BE32(IPPROTO_TCP);
}

/* The second half of ::ffff:a.b.c.d. */
XDPB_INLINE uint64_t
mapped(const uint8_t *address)
{
	return RTE_BE32(0xffff) | (uint64_t)xdpb_load32(address) << 32;
}

XDPB_INLINE uint16_t
fold_checksum(uint32_t sum)
{
	return ~(sum + (sum << 16 | sum >> 16)) >> 16;
}

XDPB_INLINE void
add_traffic(struct traffic *traffic, uint64_t packets, uint64_t bytes)
{
	traffic->packets += packets;
	traffic->bytes += bytes;
}

#endif
