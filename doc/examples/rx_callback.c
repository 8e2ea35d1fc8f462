/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts a program in front of a receive loop that knows nothing of it. */
#include "example.h"

static unsigned int
existing_loop(void)
{
	unsigned int seen = 0;

	for (int poll = 0; poll < PACKETS / BURST; poll++) {
		struct rte_mbuf *mbufs[BURST];
		uint16_t count = rte_eth_rx_burst(PORT, 0, mbufs, BURST);

		rte_pktmbuf_free_bulk(mbufs, count);
		seen += count;
	}
	return seen;
}

int
main(int argc, char **argv)
{
	char **operands = start_dpdk(argc, argv, 1, "OBJ [MAPS]");
	struct xdp xdp = start_xdp(operands[0], operands[1], NULL);
	const struct rte_eth_rxtx_callback *callback =
		rte_eth_add_rx_callback(PORT, 0, xdpb_queue_rx_callback, xdp.queue);

	if (callback == NULL)
		rte_exit(EXIT_FAILURE, "cannot add the callback: %s\n", rte_strerror(rte_errno));
	printf("seen %u\n", existing_loop());
	rte_eth_remove_rx_callback(PORT, 0, callback);
	return stop(&xdp);
}
