/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a safe program in the kernel, with BPF_PROG_TEST_RUN. */
#ifndef XDPB_TEST_ON_KERNEL_H
#define XDPB_TEST_ON_KERNEL_H

#include "program.h"
#include "world.h"

/* As kernel_enter(), and reads the kernel's ids of the kfuncs. */
const char *kernel_prepare(void);

/*
 * Call kernel_prepare() first. Descriptors stay open until the process ends.
 *
 * @return False if the verifier refuses the program; `text` then has its reason.
 */
bool run_on_kernel(const struct program *program, struct world *world, char *text, size_t size);

#endif
