/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_BENCH_CLOCK_H
#define XDPB_BENCH_CLOCK_H

#include <time.h>

static inline double
now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

#endif
