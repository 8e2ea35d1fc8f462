/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_COMMON_ERROR_H
#define XDPB_COMMON_ERROR_H

#include <errno.h>
#include <string.h>

/*
 * Sets the message of xdpb_last_error(), errno and rte_errno. Arguments may hold any bytes, and
 * xdpb_last_error() itself, which is how a caller adds context.
 */
void xdpb_set_error(int code, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

/* xdpb_set_error() as an expression worth -code. `code` is evaluated once. */
#define xdpb_fail(code, ...)                               \
	({                                                 \
		int failure_code = (code);                 \
		xdpb_set_error(failure_code, __VA_ARGS__); \
		-failure_code;                             \
	})

#define xdpb_fail_memory() xdpb_fail(ENOMEM, "out of memory")

/* For a system call that has just failed. */
#define xdpb_fail_system() xdpb_fail(errno, "%s", strerror(errno))

/* Puts the name, if any, before the message of a failure, and returns `result`. */
int xdpb_blame(const char *name, int result);

#endif
