/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives Linux a TAP device in the place of DPDK's port 0. GRO merges both TCP and UDP for it. */
#include "serve.h"

int
main(int argc, char **argv)
{
	char **operands = start_eal(argc, argv, 2, "OBJ TAP-NAME");
	struct xdpb_devices *devices = create_devices();
	struct xdpb_device_opts opts = {.size = sizeof(opts), .flags = XDPB_DEVICE_GRO_UDP};
	struct xdpb_device *nic = xdpb_devices_add_ethdev(devices, 0, &opts);

	check(nic != NULL);

	struct xdpb_device *tap = xdpb_device_pass_to_tap(nic, operands[1], NULL);
	check(tap != NULL);
	return serve(devices, nic, tap, operands[0]);
}
