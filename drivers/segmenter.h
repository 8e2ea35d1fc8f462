/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Does what Linux left for a NIC to do, as a virtio-net header describes it: fills in checksums
 * and cuts TCP and UDP super-frames to the wire's size, also inside one tunnel of IP, UDP or GRE.
 * It works in place, in the frame's buffer.
 */
#ifndef XDPB_DRIVERS_SEGMENTER_H
#define XDPB_DRIVERS_SEGMENTER_H

#include <stdbool.h>
#include <stdint.h>

#include <linux/virtio_net.h>

/* From Linux 6.2. */
#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

#define SEGMENTER_MAX_HEADERS 512

/* An IP header, and the header that follows it. Positions count from the start of the frame. */
struct ip_layer {
	uint16_t l3;
	uint16_t l4;
	uint16_t destination; /* Of IPv6's last address, which the checksum covers. */
	uint8_t protocol;
	bool ipv6;
};

struct segmenter {
	uint8_t *frame;
	uint32_t length;
	uint32_t offset;        /* Of the next segment's payload. */
	uint32_t segment_size;  /* Of a full segment's payload. */
	uint16_t header_length; /* 0 for a frame that is already the wire's size. */
	struct ip_layer outer;
	struct ip_layer inner; /* The same, outside a tunnel. */
	uint8_t headers[SEGMENTER_MAX_HEADERS];
};

/*
 * Takes a frame. Returns false, leaving nothing to fetch, if it is malformed or needs an offload
 * other than those above.
 */
bool xdpb_segmenter_start(struct segmenter *segmenter, const struct virtio_net_hdr *offloads,
                          uint8_t *frame, uint32_t length);

static inline bool
xdpb_segmenter_is_empty(const struct segmenter *segmenter)
{
	return segmenter->offset >= segmenter->length;
}

/* The next wire frame, the same until xdpb_segmenter_advance(). It overwrites those before it. */
const uint8_t *xdpb_segmenter_peek(struct segmenter *segmenter, uint32_t *length);

static inline void
xdpb_segmenter_advance(struct segmenter *segmenter)
{
	segmenter->offset += segmenter->segment_size;
}

/*
 * For a frame without that header: finishes its TCP or UDP checksum, if the field holds just the
 * sum of the pseudo-header. A checksum that is right stays right.
 */
void xdpb_checksum_finish(uint8_t *frame, uint32_t length);

#endif
