/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libbpf trusts parts of an object that our loader has no use for, so a damaged one can make it
 * crash or loop. While the watch is on, either ends the process with a message and STATUS_MACHINE.
 */
#ifndef XDPBURST_APP_KERNEL_LIBBPF_WATCH_H
#define XDPBURST_APP_KERNEL_LIBBPF_WATCH_H

#include <stddef.h>

/* For a child process, on the thread that calls libbpf. */
void libbpf_watch_start(const char *path, size_t object_size);
void libbpf_watch_stop(void);

#endif
