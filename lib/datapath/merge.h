/* SPDX-License-Identifier: BSD-3-Clause */
/* When two frames of a flow may merge, and the merging. */
#ifndef XDPB_DATAPATH_MERGE_H
#define XDPB_DATAPATH_MERGE_H

#include <stdbool.h>

#include <rte_mbuf.h>

#include "datapath/simd.h"

/* Where a frame's headers are. The ports lie within its first segment. */
struct xdpb_gro_layout {
	uint8_t l3;
	uint8_t ip_length;
	uint8_t protocol;
	uint8_t meta_length;
};

/* A waiting frame. */
struct xdpb_gro_item {
	struct xdpb_gro_layout layout;
	uint32_t hash;
	uint8_t older; /* the previous item in its bucket, plus one */
	uint8_t frames;
	bool closed;
	/* Set by the first attempt to merge. */
	uint8_t header_length;
	uint16_t segment_size;
	struct rte_mbuf *last;
};

/* Chains `next` to `first`, the frame of an item that is not closed, if the rules allow. */
bool xdpb_merge(enum xdpb_simd simd, struct xdpb_gro_item *item, struct rte_mbuf *first,
                struct rte_mbuf *next);

void xdpb_merge_finish(const struct xdpb_gro_item *item, struct rte_mbuf *first);

#endif
