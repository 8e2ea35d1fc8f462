/* SPDX-License-Identifier: BSD-3-Clause */
/* The Internet checksum (RFC 1071) of at most 64 KB. rte_raw_cksum() takes two bytes a step. */
#ifndef XDPB_DATAPATH_CHECKSUM_H
#define XDPB_DATAPATH_CHECKSUM_H

#include <rte_byteorder.h>

#include "datapath/simd.h"
#include "map/bytes.h"

enum {
	/* Below this, a call and a horizontal sum cost more than vectors save. */
	XDPB_SUM_BLOCK = 64
};

/* The sum of `count` times XDPB_SUM_BLOCK bytes, not folded. */
uint64_t xdpb_sum_blocks(enum xdpb_simd simd, const uint8_t *bytes, uint32_t count);

/* A sum that is not folded, so that more can be added to it. */
static __rte_always_inline uint64_t
xdpb_sum(enum xdpb_simd simd, const uint8_t *bytes, uint32_t length)
{
	uint64_t sum = 0;

	if (length >= XDPB_SUM_BLOCK) {
		sum = xdpb_sum_blocks(simd, bytes, length / XDPB_SUM_BLOCK);
		bytes += length - length % XDPB_SUM_BLOCK;
		length %= XDPB_SUM_BLOCK;
	}
	for (; length >= sizeof(uint64_t); length -= sizeof(uint64_t), bytes += sizeof(uint64_t))
		sum += (uint64_t)xdpb_load32(bytes) + xdpb_load32(bytes + sizeof(uint32_t));
	if ((length & 4) != 0)
		sum += xdpb_load32(bytes);
	if ((length & 2) != 0)
		sum += xdpb_load16(bytes + (length & 4));
	if ((length & 1) != 0)
		sum += rte_cpu_to_le_16(bytes[length - 1]);
	return sum;
}

static inline uint16_t
xdpb_sum_fold(uint64_t sum)
{
	sum = (sum & UINT32_MAX) + (sum >> 32);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (sum & UINT16_MAX) + (sum >> 16);
}

#endif
