/* SPDX-License-Identifier: BSD-3-Clause */
/* The printf() of bpf_snprintf() and bpf_printk(). */
#ifndef XDPB_HELPER_FORMAT_H
#define XDPB_HELPER_FORMAT_H

#include "helper/run.h"

enum {
	XDPB_MAX_FORMAT_ARGS = 12
};

struct xdpb_format {
	const char *text;
	size_t length; /* without the NUL */
	uint64_t args[XDPB_MAX_FORMAT_ARGS];
	uint32_t arg_count;
};

/*
 * Writes as much as fits, then a NUL, unless `size` is 0. Pointers among the arguments are
 * followed only where xdpb_run_owns() allows. Nothing is written after an error.
 *
 * @return The length of the whole text; -EINVAL for a bad format or too few arguments; -ENOSPC
 * if the arguments, with their strings, take more than the kernel's 512 bytes.
 */
int xdpb_format(struct xdpb_run *run, const struct xdpb_format *format, char *out, size_t size);

#endif
