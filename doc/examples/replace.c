/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs one object, replaces it by another that takes over its maps, and prints the maps. */
#include "example.h"

int
main(int argc, char **argv)
{
	const struct xdpb_object_opts opts = {.size = sizeof(opts),
	                                      .flags = XDPB_OBJECT_DEFER_MAPS};
	char **operands = start_dpdk(argc, argv, 2, "OLD-OBJ NEW-OBJ");
	struct xdp xdp = start_xdp(operands[0], NULL, NULL);

	process_packets(&xdp);

	/* Other threads could go on with packets during all of this. */
	struct xdpb_object *next = xdpb_object_open(operands[1], &opts);
	check(next != NULL && xdpb_object_replace(next, xdp.object, NULL) == 0);
	attach(&xdp, next);
	xdpb_object_close(xdp.object);
	xdp.object = next;

	process_packets(&xdp);
	check(xdpb_object_dump_maps(xdp.object, stdout, NULL) == 0);
	return stop(&xdp);
}
