/* SPDX-License-Identifier: BSD-3-Clause */
#include "vnet.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>
#include <rte_tcp.h>
#include <rte_udp.h>

/* For a program to grow a frame, at each end of an external buffer. */
#define GROWTH_ROOM 256
#define MAX_EXTERNAL_FRAME 32768

static_assert(XDPB_MAX_BURST <= 64, "a batch's refused frames are the bits of one word");

void
xdpb_vnet_slot_prepare(struct vnet_slot *slot, struct iovec pieces[2])
{
	pieces[0] = (struct iovec){&slot->offloads, sizeof(slot->offloads)};
	pieces[1] = (struct iovec){slot->buffer + RTE_VLAN_HLEN, VNET_MAX_FRAME};
}

void
xdpb_vnet_slot_set_length(struct vnet_slot *slot, size_t length)
{
	length -= sizeof(slot->offloads);
	slot->start = RTE_VLAN_HLEN;
	slot->length = length < VNET_MAX_FRAME ? (uint32_t)length : 0;
}

static void
count_loss(uint64_t *counter)
{
	__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static struct rte_mbuf *
copy_to_mbufs(struct rte_mempool *pool, const uint8_t *data, uint32_t length)
{
	struct rte_mbuf *head = NULL;
	struct rte_mbuf **link = &head;
	uint16_t segments = 0;

	for (uint32_t copied = 0; copied < length; segments++) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

		if (mbuf == NULL) {
			rte_pktmbuf_free(head);
			return NULL;
		}
		mbuf->data_len =
			(uint16_t)RTE_MIN(length - copied, rte_pktmbuf_tailroom(mbuf) + 0U);
		memcpy(rte_pktmbuf_mtod(mbuf, void *), data + copied, mbuf->data_len);
		copied += mbuf->data_len;
		*link = mbuf;
		link = &mbuf->next;
		head->pkt_len = copied;
		head->nb_segs = segments + 1;
	}
	return head;
}

static void
free_buffer(void *buffer, void *arg __rte_unused)
{
	rte_free(buffer);
}

/* Aligned to its size, the buffer crosses no hugepage, and so a NIC can send from it. */
static struct rte_mbuf *
copy_to_external_buffer(struct rte_mempool *pool, const uint8_t *data, uint32_t length)
{
	uint16_t size =
		(uint16_t)(length + (2 * GROWTH_ROOM) + sizeof(struct rte_mbuf_ext_shared_info));
	void *buffer = rte_malloc(NULL, size, rte_align32pow2(size));
	struct rte_mbuf *mbuf = buffer != NULL ? rte_pktmbuf_alloc(pool) : NULL;

	if (mbuf == NULL) {
		rte_free(buffer);
		return NULL;
	}

	struct rte_mbuf_ext_shared_info *shared =
		rte_pktmbuf_ext_shinfo_init_helper(buffer, &size, free_buffer, NULL);
	rte_pktmbuf_attach_extbuf(mbuf, buffer, rte_malloc_virt2iova(buffer), size, shared);
	mbuf->data_off = GROWTH_ROOM;
	mbuf->pkt_len = mbuf->data_len = (uint16_t)length;
	memcpy(rte_pktmbuf_mtod(mbuf, void *), data, length);
	return mbuf;
}

/* Returns false once the slots have run out. */
static bool
find_frame(struct vnet_reader *reader)
{
	while (xdpb_segmenter_is_empty(&reader->segmenter)) {
		struct vnet_slot *slot;

		if (reader->taken == reader->filled)
			return false;
		slot = &reader->slots[reader->taken++];
		if (slot->length == 0 ||
		    !xdpb_segmenter_start(&reader->segmenter, &slot->offloads,
		                          slot->buffer + slot->start, slot->length))
			count_loss(&reader->errors);
	}
	return true;
}

uint16_t
xdpb_vnet_receive(struct vnet_reader *reader, struct rte_mbuf **mbufs, uint16_t count)
{
	uint32_t room = rte_pktmbuf_data_room_size(reader->opts.pool) - RTE_PKTMBUF_HEADROOM;
	uint16_t received = 0;

	if (!find_frame(reader)) {
		reader->taken = 0;
		reader->filled = reader->fill(reader);
	}
	while (received < count && find_frame(reader)) {
		uint32_t length;
		const uint8_t *data = xdpb_segmenter_peek(&reader->segmenter, &length);
		const bool fits = length <= room || reader->opts.chains;
		struct rte_mempool *pool = reader->opts.pool;

		if (!fits && (!reader->opts.external_buffers || length > MAX_EXTERNAL_FRAME)) {
			count_loss(&reader->errors);
		} else if ((mbufs[received] = fits ? copy_to_mbufs(pool, data, length)
		                                   : copy_to_external_buffer(pool, data, length))) {
			received++;
		} else {
			count_loss(&reader->no_mbuf);
			break;
		}
		xdpb_segmenter_advance(&reader->segmenter);
	}
	return received;
}

int
xdpb_vnet_take_over(struct vnet_reader *reader, const struct vnet_reader *fresh)
{
	return dup3(fresh->fd, reader->fd, O_CLOEXEC) >= 0 ? 0 : -errno;
}

void
xdpb_vnet_add_losses(const struct vnet_reader *reader, struct xdpb_device_counters *losses)
{
	losses->rx_no_mbuf += __atomic_load_n(&reader->no_mbuf, __ATOMIC_RELAXED);
	losses->rx_errors += __atomic_load_n(&reader->errors, __ATOMIC_RELAXED);
}

static void
describe_merged(const struct rte_mbuf *mbuf, struct virtio_net_hdr *offloads)
{
	offloads->flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
	offloads->gso_size = mbuf->tso_segsz;
	offloads->csum_start = mbuf->l2_len + mbuf->l3_len;
	offloads->hdr_len = offloads->csum_start + mbuf->l4_len;
	if (mbuf->ol_flags & RTE_MBUF_F_TX_UDP_SEG) {
		offloads->gso_type = VIRTIO_NET_HDR_GSO_UDP_L4;
		offloads->csum_offset = offsetof(struct rte_udp_hdr, dgram_cksum);
	} else {
		offloads->gso_type = mbuf->ol_flags & RTE_MBUF_F_TX_IPV6 ? VIRTIO_NET_HDR_GSO_TCPV6
		                                                         : VIRTIO_NET_HDR_GSO_TCPV4;
		offloads->csum_offset = offsetof(struct rte_tcp_hdr, cksum);
	}
}

unsigned int
xdpb_vnet_gather(const struct rte_mbuf *mbuf, struct virtio_net_hdr *offloads,
                 struct iovec pieces[VNET_MAX_PIECES])
{
	unsigned int count = 0;

	*offloads = (struct virtio_net_hdr){0};
	if (mbuf->ol_flags & (RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_UDP_SEG))
		describe_merged(mbuf, offloads);
	pieces[count++] = (struct iovec){offloads, sizeof(*offloads)};
	for (; mbuf != NULL; mbuf = mbuf->next) {
		if (count == VNET_MAX_PIECES)
			return 0;
		pieces[count++] = (struct iovec){rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len};
	}
	return count;
}

uint32_t
xdpb_vnet_settle(const struct xdpb_batch *batch, uint64_t refused)
{
	uint32_t sent = 0;

	for (uint32_t i = 0; i < batch->count; i++) {
		if (refused & RTE_BIT64(i))
			continue;
		RTE_SWAP(batch->mbufs[sent], batch->mbufs[i]);
		sent++;
	}
	rte_pktmbuf_free_bulk(batch->mbufs, sent);
	return sent;
}
