/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives the kernel's copy of a program the clock, random numbers, SYN cookies and CPU id of ours.
 *
 * On the way into the kernel, each call of such a helper is replaced by other instructions. That
 * changes how libbpf loads in this whole process, so it is for a child process only.
 */
#ifndef XDPBURST_APP_KERNEL_SUBSTITUTE_H
#define XDPBURST_APP_KERNEL_SUBSTITUTE_H

#include <stdint.h>

#include "trial/trial.h"

enum substitution {
	SUBSTITUTE_CPU = 1 << 0,
	SUBSTITUTE_CLOCK = 1 << 1, /* and no timer expires */
	SUBSTITUTE_RANDOM = 1 << 2,
	SUBSTITUTE_COOKIES = 1 << 3,
};

/* Call it once, before kernel_start(). */
enum status substitute_helpers(const struct trial *trial, unsigned int substitutions);

/* What the clocks read from now on. */
void substitute_set_time(uint64_t time_ns);

#endif
