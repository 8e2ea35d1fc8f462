/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs a job in a child process. Each job so starts from the same maps, and what it sets up (the
 * EAL, CPU affinity, a network namespace, objects in the kernel) ends with it.
 */
#ifndef XDPBURST_APP_TRIAL_CHILD_H
#define XDPBURST_APP_TRIAL_CHILD_H

#include <stddef.h>
#include <stdio.h>

#include "message.h"

/* Prints why it fails. */
typedef enum status (*child_job)(const void *arg, FILE *out);

/* Returns the job's status, with what it wrote in `*bytes`. Free that, also on failure. */
enum status child_run(const char *name, child_job job, const void *arg, void **bytes, size_t *size);

#endif
