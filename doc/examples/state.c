/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts from the maps that the last run saved, runs packets, then saves and prints the maps. */
#include "example.h"

int
main(int argc, char **argv)
{
	static const char name[] = "first";
	char **operands = start_dpdk(argc, argv, 2, "OBJ STATE");
	struct xdpb_statefile *state = xdpb_statefile_open(operands[1], NULL);

	check(state != NULL && xdpb_statefile_add_port(state, name, IFINDEX) == 0);

	struct xdp xdp = start_datapath(NULL);
	xdp.object = xdpb_object_open(operands[0], NULL);
	check(xdp.object != NULL && xdpb_statefile_restore(state, xdp.object, NULL) == 0);
	attach(&xdp, xdp.object);

	/* With a `path` too, clients could change the maps, and the journal would keep that. */
	const struct xdpb_control_opts opts = {.size = sizeof(opts), .state = state};
	struct xdpb_control *control = xdpb_control_create(xdp.datapath, &opts);
	check(control != NULL && xdpb_control_name_port(control, xdp.port, name, PORT) == 0);

	process_packets(&xdp);
	check(xdpb_control_save(control) == 0);
	check(xdpb_object_dump_maps(xdp.object, stdout, NULL) == 0);
	xdpb_control_destroy(control);
	xdpb_statefile_close(state);
	return stop(&xdp);
}
