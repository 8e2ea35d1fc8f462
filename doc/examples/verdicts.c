/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a program over the application's own mbufs. The application decides what a verdict means. */
#include "example.h"

int
main(int argc, char **argv)
{
	char **operands = start_dpdk(argc, argv, 1, "OBJ [MAPS]");
	struct xdp xdp = start_xdp(operands[0], operands[1], NULL);
	unsigned int totals[XDPB_REDIRECT + 1] = {0};

	for (unsigned int seen = 0; seen < PACKETS;) {
		struct rte_mbuf *mbufs[BURST];
		uint8_t actions[BURST];
		uint16_t count = rte_eth_rx_burst(PORT, 0, mbufs, BURST);

		xdpb_queue_run(xdp.queue, mbufs, actions, count);
		for (uint16_t i = 0; i < count; i++)
			totals[actions[i]]++;
		rte_pktmbuf_free_bulk(mbufs, count);
		seen += count;
	}
	printf("aborted %u\ndrop %u\npass %u\ntx %u\nredirect %u\n", totals[XDPB_ABORTED],
	       totals[XDPB_DROP], totals[XDPB_PASS], totals[XDPB_TX], totals[XDPB_REDIRECT]);
	return stop(&xdp);
}
