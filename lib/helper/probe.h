/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading at an address that nothing has proven. Only what xdpb_run_owns() is readable. */
#ifndef XDPB_HELPER_PROBE_H
#define XDPB_HELPER_PROBE_H

#include <errno.h>

#include "helper/table.h"

enum {
	XDPB_PROBES = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_SCOPED | XDPB_HELPER_USES_PACKET
};

struct xdpb_probe {
	struct xdpb_run *run;
	uint64_t start;
	uint64_t readable; /* bytes that are known to be so */
};

/* False for an address that the kernel refuses with ERANGE before it reads, such as NULL. */
bool xdpb_probe_open(struct xdpb_probe *probe, struct xdpb_run *run, uint64_t address);

/* Whether the first `size` bytes are readable. */
bool xdpb_probe_reach(struct xdpb_probe *probe, uint64_t size);

/* The byte, or -EFAULT. It is read once, since another worker may be writing it. */
static inline int
xdpb_probe_byte(struct xdpb_probe *probe, uint64_t index)
{
	if (index >= probe->readable && !xdpb_probe_reach(probe, index + 1))
		return -EFAULT;
	return __atomic_load_n((const uint8_t *)as_pointer(probe->start + index), __ATOMIC_RELAXED);
}

#endif
