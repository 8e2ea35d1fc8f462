/* SPDX-License-Identifier: BSD-3-Clause */
/* Has the library set up a NIC or a bond by its profile. The application gets what passes. */
#include <rte_ethdev.h>

#include "serve.h"

static uint32_t
take_passed(const struct xdpb_batch *batch, void *bytes)
{
	for (uint32_t i = 0; i < batch->count; i++)
		*(uint64_t *)bytes += batch->mbufs[i]->pkt_len;
	rte_pktmbuf_free_bulk(batch->mbufs, batch->count);
	return batch->count;
}

int
main(int argc, char **argv)
{
	char **operands = start_eal(argc, argv, 1, "OBJ");
	struct xdpb_devices *devices = create_devices();
	struct xdpb_device_opts opts = {.size = sizeof(opts), .burst = BURST};
	struct xdpb_device *nic = NULL;
	uint64_t bytes = 0;
	uint16_t port_id;

	/* The first port that can be had: the members of a bond are refused. */
	RTE_ETH_FOREACH_DEV(port_id)
		if (nic == NULL)
			nic = xdpb_devices_add_ethdev(devices, port_id, &opts);
	check(nic != NULL && xdpb_device_pass_to_sink(nic, take_passed, &bytes) == 0);

	int status = serve(devices, nic, NULL, operands[0]);
	printf("passed_bytes %" PRIu64 "\n", bytes);
	return status;
}
