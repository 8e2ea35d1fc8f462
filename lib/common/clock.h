/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_COMMON_CLOCK_H
#define XDPB_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

#define XDPB_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t
xdpb_timespec_ns(struct timespec time)
{
	return ((uint64_t)time.tv_sec * XDPB_NS_PER_SECOND) + (uint64_t)time.tv_nsec;
}

/* The monotonic clock. */
static inline uint64_t
xdpb_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return xdpb_timespec_ns(now);
}

#endif
