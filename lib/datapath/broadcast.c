/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/broadcast.h"

#include "datapath/recycle.h"
#include "datapath/stage.h"
#include "map/redirect.h"

/* Copies `before` bytes of headroom too, and keeps the place in the buffer if it can. */
static struct rte_mbuf *
copy_segment(struct rte_mbuf *segment, uint32_t before)
{
	/* The pool of a clone may have no buffers. */
	struct rte_mbuf *owner =
		RTE_MBUF_CLONED(segment) ? rte_mbuf_from_indirect(segment) : segment;
	struct rte_mbuf *copy = rte_pktmbuf_alloc(owner->pool);

	if (copy == NULL)
		return NULL;
	if (before + segment->data_len > copy->buf_len) {
		rte_pktmbuf_free(copy);
		return NULL;
	}
	copy->data_off = RTE_MIN((int)segment->data_off, copy->buf_len - segment->data_len);
	copy->data_len = segment->data_len;
	memcpy(rte_pktmbuf_mtod(copy, uint8_t *) - before,
	       rte_pktmbuf_mtod(segment, uint8_t *) - before, before + segment->data_len);
	return copy;
}

/* rte_pktmbuf_copy() would lose the metadata, and move bytes between segments. */
static struct rte_mbuf *
copy_frame(struct rte_mbuf *frame, struct xdpb_head head)
{
	/* An egress program may take back the headers that the first program cut off. */
	uint32_t before = RTE_MAX((int32_t)head.meta_length, -head.growth);
	struct rte_mbuf *copy = copy_segment(frame, before);
	struct rte_mbuf *last = copy;

	for (struct rte_mbuf *next = frame->next; next != NULL && last != NULL; next = next->next) {
		last->next = copy_segment(next, 0);
		last = last->next;
		copy->nb_segs += last != NULL;
	}
	if (last == NULL) {
		rte_pktmbuf_free(copy);
		return NULL;
	}
	copy->pkt_len = frame->pkt_len;
	copy->ol_flags |= frame->ol_flags & ~(RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL);
	copy->port = frame->port;
	copy->packet_type = frame->packet_type;
	copy->hash = frame->hash;
	copy->vlan_tci = frame->vlan_tci;
	copy->vlan_tci_outer = frame->vlan_tci_outer;
	copy->tx_offload = frame->tx_offload;
	rte_mbuf_dynfield_copy(copy, frame);
	return copy;
}

/* The next of the map's ports that can take the frame. Others are skipped, as in the kernel. */
static const struct xdpb_port *
next_port(const struct xdpb_burst *burst, const struct xdpb_redirect *record, uint32_t length,
          uint64_t *cursor, struct xdpb_redirect *to)
{
	struct xdpb_redirect_entry entry;

	while (xdpb_redirect_next(record->map, cursor, &entry)) {
		const struct xdpb_port *port = xdpb_port_find(burst->worker->datapath, entry.value);

		if (port == NULL || !xdpb_port_is_up(port) || length > port->max_length)
			continue;
		if (port == burst->port && (record->flags & BPF_F_EXCLUDE_INGRESS) != 0)
			continue;
		*to = (struct xdpb_redirect){
			.kind = XDPB_REDIRECT_DEVICE,
			.index = entry.value,
			.program = entry.program,
		};
		return port;
	}
	return NULL;
}

void
xdpb_broadcast(const struct xdpb_burst *burst, uint32_t packet, const struct xdpb_redirect *record)
{
	struct rte_mbuf *frame = burst->mbufs[packet];
	struct xdpb_head head = burst->heads[packet];
	uint64_t cursor = 0;
	struct xdpb_redirect next;
	const struct xdpb_port *port = next_port(burst, record, frame->pkt_len, &cursor, &next);

	if (port == NULL) {
		xdpb_drop(burst, burst->counts, &frame, 1, XDPB_COUNT_BROADCAST_EMPTY);
		return;
	}
	xdpb_count(burst->counts, XDPB_COUNT_BROADCAST, 1);
	while (port != NULL) {
		struct xdpb_counts *counts = &burst->worker->counts[port->slot];
		struct xdpb_redirect to = next;

		/* The last port gets the frame itself. */
		port = next_port(burst, record, frame->pkt_len, &cursor, &next);
		struct rte_mbuf *copy = port != NULL ? copy_frame(frame, head) : frame;

		xdpb_count(counts, XDPB_COUNT_COPIES, 1);
		if (copy != NULL)
			xdpb_stage_copy(burst, &to, copy, head);
		else
			xdpb_count(counts, XDPB_COUNT_COPIES_NO_MBUF, 1);
	}
}
