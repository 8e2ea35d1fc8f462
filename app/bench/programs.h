/* SPDX-License-Identifier: BSD-3-Clause */
/* What the experiments that time a program alone have in common. */
#ifndef XDPBURST_APP_BENCH_PROGRAMS_H
#define XDPBURST_APP_BENCH_PROGRAMS_H

#include "measurement.h"
#include "trial/speed_here.h"

/* Opens each variant's timing on the job's traffic, calls `time`, and closes them. */
enum status programs_measure(struct measurement *measurement,
                             enum status (*time)(struct measurement *measurement, uint64_t pass));

static inline struct feed *
programs_feed(const struct measurement *measurement, size_t index)
{
	return measurement->timings[index].arg;
}

#endif
