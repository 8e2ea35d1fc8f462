/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire.h"

#include <stdlib.h>

#include <rte_ether.h>
#include <rte_ip.h>

#include <xdpburst.h>

#include "eal.h"
#include "traffic.h"

enum {
	EAL_MEGABYTES = 256
};

static void
fill_buffer(struct rte_mempool *pool, void *arg, void *object, unsigned int index)
{
	const struct capture_packet *frame = arg;
	struct rte_mbuf *mbuf = object;

	(void)pool;
	(void)index;
	memcpy((uint8_t *)mbuf->buf_addr + RTE_PKTMBUF_HEADROOM, frame->data, frame->length);
}

static void
take(const struct wire *wire, struct rte_mbuf **mbufs, uint32_t count)
{
	if (unlikely(rte_mempool_get_bulk(wire->pool, (void **)mbufs, count) < 0))
		out_of_memory();
}

enum status
wire_open(struct wire *wire, uint32_t ring_slots)
{
	const struct xdpb_pool_opts opts = {
		.size = sizeof(opts),
		.ring_slots = ring_slots,
		.workers = 2,
	};
	enum status status = eal_start_private(EAL_MEGABYTES);

	*wire = (struct wire){.ring_slots = ring_slots};
	if (status != STATUS_OK)
		return status;
	wire->pool = xdpb_pool_create("wire", SOCKET_ID_ANY, &opts);
	if (wire->pool == NULL)
		return FAIL_LIBRARY(STATUS_MACHINE);

	struct packet_list traffic = traffic_make(&(struct traffic_plan){.flows = 1});

	wire->frame_length = traffic.packets[0].length;
	rte_mempool_obj_iter(wire->pool, fill_buffer, &traffic.packets[0]);
	packet_list_free(&traffic);
	if (ring_slots > 0) {
		wire->ring = must(calloc(ring_slots, sizeof(struct rte_mbuf *)));
		take(wire, wire->ring, ring_slots);
	}
	return STATUS_OK;
}

void
wire_close(struct wire *wire)
{
	rte_mempool_free(wire->pool);
	free(wire->ring);
	*wire = (struct wire){0};
}

static void
trade_with_ring(struct wire *wire, struct rte_mbuf **mbufs, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf **slot = &wire->ring[(wire->next + i) & (wire->ring_slots - 1)];
		struct rte_mbuf *fresh = mbufs[i];

		mbufs[i] = *slot;
		*slot = fresh;
	}
	wire->next += count;
}

void
wire_receive(struct wire *wire, struct rte_mbuf **mbufs, uint32_t count)
{
	const uint32_t length = wire->frame_length;

	take(wire, mbufs, count);
	if (wire->ring != NULL)
		trade_with_ring(wire, mbufs, count);
	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];

		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
		mbuf->packet_type = 0;
		mbuf->pkt_len = length;
		mbuf->data_len = length;
	}
}

void
wire_spoof(struct rte_mbuf *const *mbufs, uint32_t count, uint64_t *state)
{
	for (uint32_t i = 0; i < count; i++) {
		*state = *state * UINT64_C(6364136223846793005) + 1;
		rte_pktmbuf_mtod_offset(mbufs[i], struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN)
			->src_addr = (uint32_t)(*state >> 32);
	}
}
