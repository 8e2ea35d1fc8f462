/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for kernel XDP on a Linux interface. The host receives what passes, merged by GRO. */
#include "serve.h"

int
main(int argc, char **argv)
{
	char **operands = start_eal(argc, argv, 2, "OBJ INTERFACE");
	struct xdpb_devices *devices = create_devices();
	struct xdpb_device *interface = xdpb_devices_add_interface(devices, operands[1], NULL);

	check(interface != NULL && xdpb_device_pass_to_host(interface) == 0);
	return serve(devices, interface, NULL, operands[0]);
}
