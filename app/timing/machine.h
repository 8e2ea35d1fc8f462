/* SPDX-License-Identifier: BSD-3-Clause */
/* What a timing needs to know of the machine, and to say about it. */
#ifndef XDPBURST_APP_MACHINE_H
#define XDPBURST_APP_MACHINE_H

#include <pthread.h>
#include <stdint.h>

#include <jansson.h>

#include "message.h"

/* The first CPU that this thread may use. */
uint32_t first_allowed_cpu(void);

/* Another that it may use and that is on another core, or -1. */
int second_allowed_core(void);

/* Binds this thread to the CPU. */
enum status pin_to_cpu(uint32_t cpu);

/* As pthread_create(), for a thread that never runs on another CPU. */
int start_thread_on(uint32_t cpu, pthread_t *thread, void *(*body)(void *), void *arg);

/* What the kernel says of a CPU vulnerability, such as "spectre_v2"; null if nothing. */
json_t *machine_vulnerability(const char *name);

/* The CPU, the kernel and the mitigations that are on. */
json_t *machine_report(void);

#endif
