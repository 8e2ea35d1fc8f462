/* SPDX-License-Identifier: BSD-3-Clause */
/* How much memory the process may use, however much of that is in use now. */
#ifndef XDPB_COMMON_MEMORY_LIMIT_H
#define XDPB_COMMON_MEMORY_LIMIT_H

#include <stdint.h>

struct xdpb_memory_limit {
	uint64_t bytes;
	const char *set_by; /* such as "the cgroup", for messages */
};

/* The least that the machine, the cgroups and the resource limits allow. It reads files. */
struct xdpb_memory_limit xdpb_memory_limit_find(void);

/* For what is held in one piece. Fails with ENOMEM past half of the limit, which it names. */
int xdpb_memory_check_half(uint64_t bytes);

/* The machine's `ram` and `swap`, narrowed by the cgroups under `root`: "" except in tests. */
struct xdpb_memory_limit xdpb_memory_limit_in_cgroups(const char *root, uint64_t ram,
                                                      uint64_t swap);

#endif
