/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets the library act on the verdicts. The application gets the packets that pass. */
#include "example.h"

static uint32_t
take_passed(const struct xdpb_batch *batch, void *bytes)
{
	for (uint32_t i = 0; i < batch->count; i++)
		*(uint64_t *)bytes += batch->mbufs[i]->pkt_len;
	rte_pktmbuf_free_bulk(batch->mbufs, batch->count);
	return batch->count;
}

static void
print_counters(const struct xdpb_datapath *datapath)
{
	uint32_t count = xdpb_counter_count();
	uint64_t *values = calloc(count, sizeof(*values));

	if (values == NULL)
		rte_exit(EXIT_FAILURE, "out of memory\n");
	xdpb_datapath_read_counters(datapath, NULL, NULL, values, count);
	for (uint32_t i = 0; i < count; i++)
		if (values[i] != 0)
			printf("%s %" PRIu64 "\n", xdpb_counter_at(i)->name, values[i]);
	free(values);
}

int
main(int argc, char **argv)
{
	uint64_t bytes = 0;
	struct xdpb_port_opts opts = {
		.size = sizeof(opts), .pass = take_passed, .pass_arg = &bytes};
	char **operands = start_dpdk(argc, argv, 1, "OBJ [MAPS]");
	struct xdp xdp = start_xdp(operands[0], operands[1], &opts);

	process_packets(&xdp);
	print_counters(xdp.datapath);
	printf("passed_bytes %" PRIu64 "\n", bytes);
	return stop(&xdp);
}
