/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_COMMON_CLOCK_H
#define XDPB_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

/* The monotonic clock. */
static inline uint64_t
xdpb_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((uint64_t)now.tv_sec * 1000000000) + (uint64_t)now.tv_nsec;
}

#endif
