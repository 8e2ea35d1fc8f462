/* SPDX-License-Identifier: BSD-3-Clause */
/* The monotonic clock. */
#ifndef XDPBURST_APP_CLOCK_H
#define XDPBURST_APP_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t
clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
