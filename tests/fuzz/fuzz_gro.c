/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives GRO one burst. The input is, for each frame: a byte of frame_flags, the length of its
 * metadata in words, its length with the metadata as two big-endian bytes, and those bytes.
 * Each frame has a buffer of just its size, so that a sanitizer sees any access beyond.
 */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "datapath/gro.h"
#include "fuzz.h"
#include "segment.h"

enum frame_flags {
	VLAN_TAGS = 3,
	SEAL = 1 << 2, /* Put lengths and checksums right, for a frame with that many tags. */
	STRIPPED_VLAN = 1 << 3,
	SHARED = 1 << 4,
	TCP_ONLY = 1 << 5, /* For the whole burst, as is the next: the first frame's count. */
	NO_SIMD = 1 << 6,
};

enum {
	PREFIX_SIZE = 4
};

struct frame {
	struct rte_mbuf mbuf;
	uint8_t *original;
	uint32_t length;
	bool delivered;
};

static void
seal(uint8_t *bytes, uint32_t length, uint32_t tags)
{
	uint32_t l3 = 14 + 4 * tags;

	if (length < l3 + 20)
		return;

	bool ipv6 = bytes[l3] >> 4 == 6;
	bool udp = bytes[l3 + (ipv6 ? 6 : 9)] == IPPROTO_UDP;
	uint32_t l4 = l3 + (ipv6 ? 40 : 20);
	if (length >= l4 + (udp ? 8 : 20))
		frame_seal(bytes, l3, l4, length, udp);
}

static void
make_frame(struct frame *frame, struct xdpb_head *head, const uint8_t *prefix, uint32_t size)
{
	uint32_t meta_length = RTE_MIN(prefix[1] % 9U, size / 4) * 4;
	uint8_t *buffer = malloc(size);

	*head = (struct xdpb_head){.meta_length = meta_length};
	*frame = (struct frame){.original = malloc(size), .length = size - meta_length};
	CHECK(buffer != NULL && frame->original != NULL);
	memcpy(buffer, prefix + PREFIX_SIZE, size);
	if ((prefix[0] & SEAL) != 0)
		seal(buffer + meta_length, frame->length, prefix[0] & VLAN_TAGS);
	memcpy(frame->original, buffer + meta_length, frame->length);

	struct rte_mbuf *mbuf = &frame->mbuf;
	mbuf->buf_addr = buffer;
	mbuf->buf_len = size;
	mbuf->data_off = meta_length;
	mbuf->pkt_len = mbuf->data_len = frame->length;
	mbuf->nb_segs = 1;
	mbuf->ol_flags = (prefix[0] & STRIPPED_VLAN) != 0 ? RTE_MBUF_F_RX_VLAN_STRIPPED : 0;
	mbuf->vlan_tci = prefix[1] / 9;
	rte_mbuf_refcnt_set(mbuf, (prefix[0] & SHARED) != 0 ? 2 : 1);
}

/* A merge must not lose, reorder or change payload, nor join different flows. */
static void
check_output(struct rte_mbuf *first)
{
	const struct frame *leader = container_of(first, struct frame, mbuf);
	bool merged = first->next != NULL;
	uint32_t l4 = merged ? first->l2_len + first->l3_len : 0;
	uint32_t headers = merged ? l4 + first->l4_len : 0;
	uint32_t addresses = first->l3_len == 20 ? 8 : 32;
	uint32_t total = headers;
	uint32_t count = 0;

	for (struct rte_mbuf *mbuf = first; mbuf != NULL; mbuf = mbuf->next, count++) {
		struct frame *frame = container_of(mbuf, struct frame, mbuf);
		uint32_t kept = mbuf == first ? headers : 0;
		uint32_t payload = mbuf->data_len - kept;

		CHECK(!frame->delivered && headers + payload == frame->length);
		CHECK(memcmp(rte_pktmbuf_mtod_offset(mbuf, void *, kept), frame->original + headers,
		             payload) == 0);
		frame->delivered = true;
		total += payload;
		if (!merged)
			continue;
		CHECK(rte_mbuf_refcnt_read(mbuf) == 1 && payload > 0);
		CHECK(mbuf->next == NULL ? payload <= first->tso_segsz
		                         : payload == first->tso_segsz && mbuf->next > mbuf);
		CHECK(memcmp(frame->original, leader->original, first->l2_len) == 0);
		CHECK(memcmp(frame->original + l4 - addresses, leader->original + l4 - addresses,
		             addresses + 4) == 0);
	}
	CHECK(total == first->pkt_len && total <= UINT16_MAX && count == first->nb_segs);
}

/* Accepts a burst in which something merges. */
bool
fuzz_one(const uint8_t *data, size_t size)
{
	static struct frame frames[XDPB_MAX_BURST];
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	struct xdpb_head heads[XDPB_MAX_BURST];
	uint8_t flags = size > 0 ? data[0] : 0;
	struct xdpb_gro gro = {.simd = (flags & NO_SIMD) != 0 ? XDPB_SIMD_NONE
	                                                      : xdpb_simd_choose()};
	uint32_t count = 0;
	uint64_t set = 0;

	for (size_t at = 0; count < XDPB_MAX_BURST && at + PREFIX_SIZE < size; count++) {
		uint32_t length = RTE_MIN(get_be(data + at + 2, 2), size - at - PREFIX_SIZE);

		make_frame(&frames[count], &heads[count], data + at, length);
		mbufs[count] = &frames[count].mbuf;
		set |= UINT64_C(1) << count;
		at += PREFIX_SIZE + length;
	}
	CHECK(xdpb_gro_add(&gro, mbufs, heads, set, (flags & TCP_ONLY) != 0) == 0);
	xdpb_gro_finish(&gro);
	CHECK(gro.frames == count);
	for (uint32_t i = 0; i < gro.count; i++)
		check_output(gro.mbufs[i]);
	for (uint32_t i = 0; i < count; i++) {
		CHECK(frames[i].delivered);
		free(frames[i].mbuf.buf_addr);
		free(frames[i].original);
	}
	return gro.count < count;
}
