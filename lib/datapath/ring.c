/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/ring.h"

#include <stdlib.h>

#include <rte_mbuf.h>

#include "common/arena.h"
#include "common/error.h"

enum {
	MAX_ELEMENT_SIZE = 16
};

struct rte_ring *
xdpb_ring_create(uint32_t capacity, uint32_t element_size, bool one_producer)
{
	unsigned int flags = RING_F_EXACT_SZ | RING_F_SC_DEQ | (one_producer ? RING_F_SP_ENQ : 0);
	ssize_t size = rte_ring_get_memsize_elem(element_size, rte_align32pow2(capacity + 1));
	struct rte_ring *ring = size > 0 ? xdpb_alloc_lines(size) : NULL;

	if (ring == NULL || rte_ring_init(ring, "xdpburst", capacity, flags) != 0) {
		free(ring);
		xdpb_set_error(ENOMEM, "no memory for a ring of %u frames", capacity);
		return NULL;
	}
	return ring;
}

void
xdpb_ring_destroy(struct rte_ring *ring, uint32_t element_size)
{
	struct rte_mbuf *element[MAX_ELEMENT_SIZE / sizeof(struct rte_mbuf *)];

	if (ring == NULL || element_size > sizeof(element))
		return;
	while (rte_ring_sc_dequeue_elem(ring, element, element_size) == 0)
		rte_pktmbuf_free(element[0]);
	free(ring);
}
