/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves frames between mbufs and descriptors that put a virtio-net header before each frame, as
 * TAP devices and packet sockets do.
 *
 * One thread receives from a reader. Its loss counters may be read from any.
 */
#ifndef XDPB_DRIVERS_VNET_H
#define XDPB_DRIVERS_VNET_H

#include <sys/uio.h>

#include <rte_ether.h>
#include <rte_mbuf.h>
#include <xdpburst.h>

#include "segmenter.h"

#define VNET_SLOTS 32
/* The longest IP packet, behind an Ethernet header and its tags. */
#define VNET_MAX_FRAME (UINT16_MAX + 1 + 64)
#define VNET_MAX_PIECES (1 + XDPB_MAX_MERGED_SEGMENTS)

struct vnet_slot {
	struct virtio_net_hdr offloads;
	uint32_t start;  /* Of the frame in `buffer`, which has room for a VLAN tag before it. */
	uint32_t length; /* 0 for a frame that was cut short. */
	uint8_t buffer[RTE_VLAN_HLEN + VNET_MAX_FRAME];
};

struct vnet_reader;

/* Fills slots from the first, without waiting. Returns how many. */
typedef unsigned int (*vnet_fill_fn)(struct vnet_reader *reader);

struct vnet_reader_opts {
	struct rte_mempool *pool;
	/* Without either, a frame that does not fit one mbuf is an error. */
	bool chains;
	bool external_buffers;
};

/* Zero it, then set the first three members. */
struct vnet_reader {
	int fd;
	vnet_fill_fn fill;
	struct vnet_reader_opts opts;
	unsigned int filled;
	unsigned int taken;
	uint64_t no_mbuf;
	uint64_t errors;
	struct segmenter segmenter;
	struct vnet_slot slots[VNET_SLOTS];
};

/* Says where the system call puts a slot's header and frame. */
void xdpb_vnet_slot_prepare(struct vnet_slot *slot, struct iovec pieces[2]);

/* Records the system call's result, which counts the header and may exceed the slot. */
void xdpb_vnet_slot_set_length(struct vnet_slot *slot, size_t length);

/* Receives frames as they would be on a wire. While the pool is empty they wait. */
uint16_t xdpb_vnet_receive(struct vnet_reader *reader, struct rte_mbuf **mbufs, uint16_t count);

/*
 * Points the reader's descriptor at the file of `fresh` in one step, which other threads may be
 * using meanwhile. Returns 0 or a negative errno value.
 */
int xdpb_vnet_take_over(struct vnet_reader *reader, const struct vnet_reader *fresh);

void xdpb_vnet_add_losses(const struct vnet_reader *reader, struct xdpb_device_counters *losses);

/*
 * Describes a frame for writing, merged or not. Returns the number of pieces, or 0 for a chain
 * that is too long.
 */
unsigned int xdpb_vnet_gather(const struct rte_mbuf *mbuf, struct virtio_net_hdr *offloads,
                              struct iovec pieces[VNET_MAX_PIECES]);

/*
 * Ends a sink's call: frees the frames whose bit is clear in `refused`, and moves the others to
 * the end of the batch. Returns how many were freed.
 */
uint32_t xdpb_vnet_settle(const struct xdpb_batch *batch, uint64_t refused);

#endif
