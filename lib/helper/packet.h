/* SPDX-License-Identifier: BSD-3-Clause */
/* The head and the bytes of a packet that may be a chain. Offsets count from its data. */
#ifndef XDPB_HELPER_PACKET_H
#define XDPB_HELPER_PACKET_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

#include "helper/run.h"

/* Whether bpf_xdp_adjust_head() succeeds, and has no bytes to move. */
static inline bool
xdpb_packet_head_moves_alone(const struct rte_mbuf *packet, const struct xdpb_head *head,
                             int64_t delta)
{
	return likely(packet->data_len - delta >= RTE_ETHER_HDR_LEN) &&
	       likely(head->meta_length == 0) && likely(head->growth - delta <= XDPB_HEAD_ROOM) &&
	       likely(packet->data_off + delta >= 0);
}

static inline void
xdpb_packet_move_head(struct rte_mbuf *packet, struct xdpb_head *head, int64_t delta)
{
	head->growth -= (int32_t)delta;
	packet->data_off += delta;
	packet->data_len -= delta;
	packet->pkt_len -= delta;
}

/* 0 if programs may copy this range; else -EFAULT past 65535, or -EINVAL past the packet's end. */
static inline int
xdpb_packet_check(const struct rte_mbuf *packet, uint32_t offset, uint32_t length)
{
	if (offset > UINT16_MAX || length > UINT16_MAX)
		return -EFAULT;
	return offset + length > packet->pkt_len ? -EINVAL : 0;
}

/* Those below take only ranges within the packet. */

/* The byte at `offset`. Cuts `*length` down to what follows in the same segment. */
static inline uint8_t *
xdpb_packet_span(const struct rte_mbuf *packet, uint32_t offset, uint32_t *length)
{
	while (unlikely(offset >= packet->data_len) && packet->next != NULL) {
		offset -= packet->data_len;
		packet = packet->next;
	}
	*length = RTE_MIN(*length, packet->data_len - offset);
	return rte_pktmbuf_mtod_offset(packet, uint8_t *, offset);
}

/*
 * Copies one part of a range of `length` bytes. Where the two sides overlap, the kernel moves a
 * range that is in one piece, but copies any other forwards byte by byte, and so repeats bytes.
 */
static inline void
xdpb_packet_copy_part(uint8_t *to, const uint8_t *from, uint32_t part, uint64_t length)
{
	if (part == length || (uintptr_t)to - (uintptr_t)from >= part) {
		memmove(to, from, part);
		return;
	}
	for (uint32_t i = 0; i < part; i++)
		to[i] = from[i];
}

void xdpb_packet_read(const struct rte_mbuf *packet, uint32_t offset, void *to, uint32_t length);
void xdpb_packet_write(struct rte_mbuf *packet, uint32_t offset, const void *from, uint32_t length);

#endif
