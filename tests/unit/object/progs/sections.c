/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define PROGRAM(section, name, context)            \
	SEC(section) int name(struct context *ctx) \
	{                                          \
		return __LINE__;                   \
	}

PROGRAM("xdp", first, xdp_md)
PROGRAM("xdp", second, xdp_md)
PROGRAM("xdp.frags", frags, xdp_md)
PROGRAM("xdp/devmap", devmap, xdp_md)
PROGRAM("xdp/cpumap", cpumap, xdp_md)
PROGRAM("xdp.frags/devmap", frags_devmap, xdp_md)
PROGRAM("xdp.frags/cpumap", frags_cpumap, xdp_md)
PROGRAM("?xdp", optional, xdp_md)
PROGRAM("xdp_pass", underscore, xdp_md)
PROGRAM("xdp/devmapper", slash, xdp_md)
PROGRAM("prog", iproute, xdp_md)
PROGRAM("xdp_devmap/egress", old_devmap, xdp_md)
PROGRAM("xdp_cpumap/remote", old_cpumap, xdp_md)
PROGRAM("dropper", any_name, xdp_md)
PROGRAM("xdp_companion", misnamed, __sk_buff)
PROGRAM("tc", classifier, __sk_buff)
PROGRAM("freplace/first", extension, xdp_md)
