/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's timing: repeated test runs of feeder.bpf.c, which tail-calls the program. */
#ifndef XDPBURST_APP_KERNEL_SPEED_KERNEL_H
#define XDPBURST_APP_KERNEL_SPEED_KERNEL_H

#include "timing.h"
#include "trial/trial.h"
#include "trial/workload.h"

/* As speed_open_here(), but in a child process only, as kernel_start() says. */
enum status speed_open_kernel(struct timing *timing, const struct trial *trial,
                              const struct workload *workload);

#endif
